package client

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, so their times are exact and take none.

// crowd keeps 100 requests of a priority waiting until stop is called, and counts those that began.
func crowd(l *limiter, p priority) (began *atomic.Int64, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	began = new(atomic.Int64)
	var readers sync.WaitGroup
	for range 100 {
		readers.Go(func() {
			for l.wait(ctx, p) == nil {
				began.Add(1)
			}
		})
	}
	return began, func() {
		cancel()
		readers.Wait()
	}
}

func TestBacklogUsesTheLimitAndLeavesAPurchaseItsReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(20)
		began, stop := crowd(l, backlog)
		defer stop()
		time.Sleep(10*time.Second + time.Millisecond)
		if n := began.Load(); n < 200 || n > 200+burst {
			t.Errorf("%d reads in ten seconds", n)
		}
		start := time.Now()
		for range reserve {
			if err := l.wait(t.Context(), buyer); err != nil {
				t.Fatal(err)
			}
		}
		if waited := time.Since(start); waited > 0 {
			t.Errorf("the buyer waited %v", waited)
		}
	})
}

func TestCrowdOfBuyersHoldsUpNeitherTheAPINorTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(20)
		forBacklog, stopBacklog := crowd(l, backlog)
		defer stopBacklog()
		forBuyers, stopBuyers := crowd(l, buyer)
		defer stopBuyers()
		time.Sleep(10 * time.Second)
		if few, many := forBacklog.Load(), forBuyers.Load(); few < 25 || many < 150 {
			t.Errorf("%d reads for the backlog and %d for buyers", few, many)
		}
		start := time.Now()
		if err := l.wait(t.Context(), caller); err != nil || time.Since(start) > 150*time.Millisecond {
			t.Errorf("the API waited %v: %v", time.Since(start), err)
		}
	})
}
