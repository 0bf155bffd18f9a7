package catchup

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// In live mode, Stripe allows an account 500 reads for each payment of the last 30 days, and at least 10,000. A shop
// without sales spends 2,880 on passes, 2,880 on one poll between them, 720 on its endpoint, and up to 2,000 on
// buyers. As it sells more, it spends half of what each sale adds.
const (
	month = 30 * 24 * time.Hour

	pollsPerSale = 200
	slowestPoll  = 8 * time.Minute
	fastestPoll  = 5 * time.Second
	// enoughSales is as many as earn fastestPoll, so there is no need to count further.
	enoughSales = int64(month/fastestPoll) / pollsPerSale

	hurriesPerSale = 50
	leastHurries   = 2000 // in a month
	savedHurries   = 120  // The most that a quiet time saves up.

	testPoll = 2 * time.Second

	waitingPoll  = 2 * time.Second
	waitingLasts = 5 * time.Second
	payingPoll   = 15 * time.Second
	payingLasts  = 10 * time.Minute
)

// Buyers makes a polling server ask Stripe sooner. Its methods cost next to nothing, any goroutine may call them,
// and they have no effect on a server that gets webhooks. No number of calls exceeds Stripe's read allocation.
type Buyers struct {
	Now func() time.Time

	waiting, paying atomic.Int64 // when each was last called, in Unix milliseconds
}

// Waiting says that a buyer is looking at a page that waits for their order. Call it every few seconds while they are.
func (b *Buyers) Waiting() { b.waiting.Store(b.Now().UnixMilli()) }

// Paying says that a buyer has been sent to pay, and so may have an order within minutes.
func (b *Buyers) Paying() { b.paying.Store(b.Now().UnixMilli()) }

func within(stamp *atomic.Int64, lasts time.Duration, now time.Time) bool {
	return now.Sub(time.UnixMilli(stamp.Load())).Abs() < lasts
}

// A pace decides when to poll.
type pace struct {
	buyers  *Buyers
	live    bool
	every   time.Duration // when no buyer waits
	hurries *rate.Limiter // the polls that buyers may cause
	last    time.Time     // when Stripe was last asked for events
}

func newPace(buyers *Buyers, live bool) *pace {
	p := &pace{buyers: buyers, live: live, hurries: rate.NewLimiter(rate.Every(month/leastHurries), savedHurries)}
	p.earn(0, buyers.Now())
	return p
}

// earn sets the pace by the number of sales in the last 30 days.
func (p *pace) earn(sales int64, now time.Time) {
	p.every = testPoll
	if p.live {
		p.every = min(max(month/time.Duration(max(sales*pollsPerSale, 1)), fastestPoll), slowestPoll)
	}
	p.hurries.SetLimitAt(now, rate.Every(month/time.Duration(max(sales*hurriesPerSale, leastHurries))))
}

// take reports whether to poll now, and if so counts the poll.
func (p *pace) take(now time.Time) bool {
	since := now.Sub(p.last).Abs()
	var due bool
	switch {
	case since >= p.every:
		due = true
	case since >= waitingPoll && within(&p.buyers.waiting, waitingLasts, now):
		due = p.hurries.AllowN(now, 1)
	case since >= payingPoll && within(&p.buyers.paying, payingLasts, now):
		// Many checkouts are abandoned, so half is kept back for the buyers who have paid.
		if p.hurries.TokensAt(now) > savedHurries/2 {
			due = p.hurries.AllowN(now, 1)
		}
	}
	if due {
		p.last = now
	}
	return due
}
