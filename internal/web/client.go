package web

import (
	"net/http"
	"net/netip"
)

// ClientOf returns where a request comes from: an IPv4 address, or the /64 that
// one IPv6 customer has. Anyone can send Fly-Client-IP, unless Fly's proxy is there to overwrite it.
func ClientOf(r *http.Request, onFly bool) netip.Prefix {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // a TCP listener always gives one
	addr := peer.Addr()
	if forwarded, err := netip.ParseAddr(r.Header.Get("Fly-Client-IP")); onFly && err == nil {
		addr = forwarded
	}
	addr = addr.Unmap()
	return netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked()
}
