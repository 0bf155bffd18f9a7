package inbox

import (
	"context"
	"slices"
	"sync"

	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// current returns the state at Stripe of what an event tells of. If a read
// since the event has brought that already, it makes no request.
func (p *Processor) current(ctx context.Context, e *stripe.Event, j job.Job) (*stripe.Objects, error) {
	subject := e.Subject
	objects, err := ledger.Stored(p.DB.Read(ctx), subject.ID)
	if err != nil {
		return nil, err
	}
	received, err := At(p.DB.Read(ctx), j.Subject)
	if err != nil {
		return nil, err
	}
	replayed := received.Outcome != ""
	stored := objects.Find(subject.ID)
	wasRead := stored != nil && stored.AsOf.Fetched
	if !wasRead || stored.AsOf.Micro/1000 <= j.QueuedAt.UnixMilli() && (replayed || !shows(objects, e)) {
		objects, err = p.Stripe.Sale(ctx, client.Want{Kind: e.Kind, ID: subject.ID, Links: subject.Links,
			Refunds: e.Type == "charge.refunded" || len(objects.Refunds) > 0,
			Alone:   e.Kind == stripe.KindSubscription && wasRead && !replayed})
		if err != nil {
			return nil, err
		}
	}
	// A read says what the status is, and only the event says since when.
	for _, s := range objects.Subscriptions {
		if s.ID == subject.ID && s.Status == subject.Status && s.PeriodStart == e.Subscriptions[0].PeriodStart {
			s.Since = min(s.Since, subject.AsOf.Time())
		}
	}
	return objects, nil
}

// shows reports whether an event tells of a step that is taken once and never
// undone, and the stored state has taken it. That state was then read after the
// event happened, even if before it arrived, and any later step has its own event.
func shows(stored *stripe.Objects, e *stripe.Event) bool {
	subject := e.Subject
	now := stored.Find(subject.ID).Status
	switch e.Type {
	case "checkout.session.completed", "checkout.session.async_payment_succeeded":
		return slices.ContainsFunc(stored.Sessions, func(s *stripe.Session) bool { return s.Settled })
	case "payment_intent.succeeded":
		return now == stripe.Succeeded
	case "invoice.paid", "invoice.payment_succeeded", "invoice_payment.paid":
		return now == stripe.Paid
	case "charge.succeeded", "customer.subscription.created":
		return true
	case "customer.subscription.updated":
		return subject.Was == stripe.Incomplete && now != stripe.Incomplete
	}
	return false
}

// reads makes the events of one purchase take turns at Stripe, so that the
// first one's read serves the others. It only saves requests: the ledger is
// right in any order.
type reads struct {
	mu      sync.Mutex
	running []*read
}

type read struct {
	ids          []stripe.ID
	customer     stripe.ID
	subscription bool // it names one
	link         bool // it is an invoice payment, which names no customer
	done         chan struct{}
}

// overlaps: a subscription's payment names neither it nor its invoice, so only
// the customer suggests that they are one purchase.
func (a *read) overlaps(b *read) bool {
	near := func(a, b *read) bool {
		return a.subscription && (b.link || a.customer != "" && a.customer == b.customer)
	}
	return near(a, b) || near(b, a) || slices.ContainsFunc(a.ids, func(id stripe.ID) bool { return slices.Contains(b.ids, id) })
}

// wait blocks until no event that may be of the same purchase is at work.
func (r *reads) wait(ctx context.Context, e *stripe.Event) (release func(), err error) {
	mine := &read{e.IDs(), e.Subject.Buyer.Customer, e.Subject.Links.Begins != "", e.Type == "invoice_payment.paid", make(chan struct{})}
	for {
		r.mu.Lock()
		i := slices.IndexFunc(r.running, mine.overlaps)
		if i < 0 {
			break
		}
		other := r.running[i]
		r.mu.Unlock()
		select {
		case <-other.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer r.mu.Unlock()
	r.running = append(r.running, mine)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running = slices.DeleteFunc(r.running, func(other *read) bool { return other == mine })
		close(mine.done)
	}, nil
}
