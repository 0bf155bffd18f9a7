// Package web is the HTTP plumbing that the webhook, the API and the pages share:
// JSON answers, and limits that keep slow or huge senders from using up
// connections or memory.
package web

import (
	"container/list"
	"context"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// MaxConnections is how many connections a server keeps open.
const MaxConnections = 1024

// readTimeout is how long a sender has for a whole request.
const readTimeout = 30 * time.Second

// NewServer returns a server with limits on time, headers and connections.
// When stopping ends, requests that are only waiting are told through Stopping.
func NewServer(stopping context.Context, h http.Handler, log *slog.Logger) *http.Server {
	open := &connections{at: map[net.Conn]*list.Element{}}
	return &http.Server{
		Handler:           h,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       readTimeout,
		IdleTimeout:       90 * time.Second,
		MaxHeaderBytes:    24 << 10,
		BaseContext: func(net.Listener) context.Context {
			return context.WithValue(context.Background(), stoppingKey{}, stopping.Done())
		},
		ConnState: open.track,
		ErrorLog:  slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

type stoppingKey struct{}

// Stopping returns a channel that is closed when the request's server begins to shut down.
func Stopping(r *http.Request) <-chan struct{} {
	done, _ := r.Context().Value(stoppingKey{}).(<-chan struct{})
	return done
}

// URL returns the address at which this machine reaches a listener on addr.
func URL(addr string, listener net.Listener) string {
	host, _, _ := net.SplitHostPort(addr)
	port := listener.Addr().(*net.TCPAddr).Port
	return LocalURL(net.JoinHostPort(host, strconv.Itoa(port)))
}

// LocalURL returns the address at which this machine reaches a server that listens on a host and a port.
func LocalURL(addr string) string {
	host, port, _ := net.SplitHostPort(addr) // The settings have been checked.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// connections makes room for a new connection by closing the one that has gone
// longest without progress. Refusing the new one would let idle strangers shut Stripe out.
type connections struct {
	mu    sync.Mutex
	byAge list.List
	at    map[net.Conn]*list.Element
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch element, known := c.at[conn]; {
	case state == http.StateNew:
		if c.byAge.Len() >= MaxConnections {
			stalest := c.byAge.Remove(c.byAge.Front()).(net.Conn)
			delete(c.at, stalest)
			go stalest.Close() // Close waits for the connection's reader, which may be waiting for mu
		}
		c.at[conn] = c.byAge.PushBack(conn)
	case !known:
	case state == http.StateClosed || state == http.StateHijacked:
		c.byAge.Remove(element)
		delete(c.at, conn)
	default:
		c.byAge.MoveToBack(element)
	}
}

// Route is a pattern of http.ServeMux with its handler.
type Route struct {
	Pattern string
	Handler http.Handler
}
