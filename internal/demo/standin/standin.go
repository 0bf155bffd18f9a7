// Package standin has a shop's app and a mail server on loopback, for the demo
// and for tests. They speak real HTTP and SMTP, and keep what they accept.
package standin

import (
	"slices"
	"sync"
)

// inbox keeps what a stand-in has accepted.
type inbox[T any] struct {
	mu       sync.Mutex
	accepted []T
}

func (in *inbox[T]) accept(v T) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.accepted = append(in.accepted, v)
}

// Accepted returns all that was accepted so far, in order, repeats included.
func (in *inbox[T]) Accepted() []T {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.accepted)
}

const loopback = "127.0.0.1:0"
