package admin

import (
	"hash/maphash"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	freeGuesses = 5
	guessEvery  = time.Minute
)

// throttle limits how often each client address may try a wrong password. Addresses are hashed into a fixed number
// of rate limiters, which bounds both the memory used and the guesses of all addresses together. The hash has a
// random seed, so a stranger cannot choose an address that shares the owner's limiter. Requests that are already
// signed in are never throttled.
type throttle struct {
	mu         sync.Mutex
	seed       maphash.Seed
	allowances [1024]*rate.Limiter
}

func newThrottle() *throttle { return &throttle{seed: maphash.MakeSeed()} }

// admit reports whether a client's guess may be answered. Only a wrong one is counted.
func (t *throttle) admit(client netip.Prefix, right bool, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	allowance := &t.allowances[maphash.Comparable(t.seed, client)%uint64(len(t.allowances))]
	if *allowance == nil {
		*allowance = rate.NewLimiter(rate.Every(guessEvery), freeGuesses)
	}
	if right {
		return (*allowance).TokensAt(now) >= 1
	}
	return (*allowance).AllowN(now, 1)
}

// clientOf returns where a request comes from: an IPv4 address, or the /64 that
// one IPv6 customer has. Anyone can send Fly-Client-IP, unless Fly's proxy is there to overwrite it.
func clientOf(r *http.Request, onFly bool) netip.Prefix {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // a TCP listener always gives one
	addr := peer.Addr()
	if forwarded, err := netip.ParseAddr(r.Header.Get("Fly-Client-IP")); onFly && err == nil {
		addr = forwarded
	}
	addr = addr.Unmap()
	return netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked()
}
