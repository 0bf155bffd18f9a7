package db

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// Commits by another process, such as a command, do not signal this one, so a waiting request also polls.
	pollEvery = time.Second
	// After each query, a request pauses this long for every request that is waiting. For example, 100 requests
	// pause for 200 ms each. Together they then make at most 500 queries a second, however busy the writer is.
	pausePerWaiter = 2 * time.Millisecond
)

// Waiter holds requests until the database has what they want.
type Waiter struct {
	DB      *DB
	waiting atomic.Int64
}

// Until returns once holds reports true, the time is up, ctx ends or stop is
// closed. It asks after each commit, and its only error is one from holds.
func (w *Waiter) Until(ctx context.Context, stop <-chan struct{}, timeout time.Duration, holds func() (bool, error)) error {
	w.waiting.Add(1)
	defer w.waiting.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// pause reports whether to go on waiting.
	pause := func(longest time.Duration, wake <-chan struct{}) bool {
		select {
		case <-time.After(longest):
		case <-wake:
		case <-ctx.Done():
			return false
		case <-stop:
			return false
		}
		return true
	}

	for {
		// Get the channel before the query, so that a commit just after the query still wakes this request.
		changed := w.DB.Changed()
		done, err := holds()
		if done || err != nil {
			return err
		}
		keepWaiting := pause(time.Duration(w.waiting.Load())*pausePerWaiter, nil)
		if keepWaiting {
			keepWaiting = pause(pollEvery, changed)
		}
		if !keepWaiting {
			return nil
		}
	}
}
