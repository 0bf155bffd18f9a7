package shoptest

import (
	"sync/atomic"
	"time"
)

// clock runs ahead of the real time by as much as a test asks.
type clock struct{ nanoseconds atomic.Int64 }

func (c *clock) ahead() time.Duration         { return time.Duration(c.nanoseconds.Load()) }
func (c *clock) setAhead(ahead time.Duration) { c.nanoseconds.Store(int64(ahead)) }
func (c *clock) now() time.Time               { return time.Now().Add(c.ahead()) }

// Now returns the time on the server's clock.
func (s *Shop) Now() time.Time { return s.clock.now() }

// Advance moves the server's clock on, and wakes the worker. Stripe has a clock
// of its own. Any goroutine may call it.
func (s *Shop) Advance(d time.Duration) {
	s.T.Helper()
	s.changing.Lock()
	defer s.changing.Unlock()
	s.clock.setAhead(s.clock.ahead() + d)
	if s.Server == nil {
		return
	}
	if err := s.wake(); err != nil {
		s.T.Errorf("advance the clock: %v", err)
	}
}
