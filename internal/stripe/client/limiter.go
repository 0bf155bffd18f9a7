package client

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"paidonce/internal/clock"
)

const (
	// burst is how many requests can begin at once after a pause.
	burst = 5
	// reserve is how many of those the backlog leaves unused: the reads of one purchase.
	reserve = 3
)

// A priority says who is waiting for a request.
type priority int

const (
	backlog priority = iota // nobody
	buyer                   // someone who has paid
	caller                  // a call to our API
)

type priorityKey struct{}

// Urgent marks the reads under ctx as ones that a call to our API is waiting for. They pass all other reads.
func Urgent(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, caller)
}

// ForBuyer marks the reads under ctx as ones that a buyer's order is waiting for. They pass the backlog.
func ForBuyer(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, buyer)
}

func priorityOf(ctx context.Context) priority {
	p, _ := ctx.Value(priorityKey{}).(priority)
	return p
}

// A limiter keeps requests within the rate limit, and decides which goes first.
//
// The backlog and the buyers each have a queue, and only the first of each waits at the bucket. So a request never
// has more than two reads of those queues ahead of it.
type limiter struct {
	bucket          *rate.Limiter
	backlog, buyers chan struct{}
}

func newLimiter(perSecond int) *limiter {
	return &limiter{
		bucket:  rate.NewLimiter(rate.Limit(perSecond), min(burst, perSecond)),
		backlog: make(chan struct{}, 1),
		buyers:  make(chan struct{}, 1),
	}
}

// wait blocks until a request may begin.
func (l *limiter) wait(ctx context.Context, p priority) error {
	if p == caller {
		return l.bucket.Wait(ctx)
	}
	queue := l.backlog
	if p == buyer {
		queue = l.buyers
	}
	select {
	case queue <- struct{}{}:
		defer func() { <-queue }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if p == backlog {
		if err := l.giveWay(ctx); err != nil {
			return err
		}
	}
	return l.bucket.Wait(ctx)
}

// giveWay waits until the bucket holds a token beyond the reserve. It does not look again afterwards, so the
// backlog keeps a share of the limit however many buyers there are.
func (l *limiter) giveWay(ctx context.Context) error {
	lacking := float64(min(reserve+1, l.bucket.Burst())) - max(l.bucket.Tokens(), 0)
	if lacking <= 0 {
		return nil
	}
	return clock.Sleep(ctx, time.Duration(lacking/float64(l.bucket.Limit())*float64(time.Second)))
}
