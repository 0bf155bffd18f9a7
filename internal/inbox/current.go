package inbox

import (
	"context"
	"errors"
	"slices"
	"sync"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// current returns the state at Stripe of the sale that an event is about. It does not read the sale if the ledger
// already holds a state that was fetched after the event happened.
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
	trusted := !replayed && stored != nil && stored.AsOf.Fetched && stored.Reader == stripe.ReaderVersion
	upToDate := trusted && (stored.AsOf.NextEvent > received.Seq || alreadyReflects(objects, e))
	if !upToDate {
		objects, err = p.Stripe.Sale(ctx, client.Want{
			Kind:    e.Kind,
			ID:      subject.ID,
			Links:   subject.Links,
			Refunds: e.Type == "charge.refunded" || len(objects.Refunds) > 0,
			Alone:   e.Kind == stripe.KindSubscription && trusted,
		})
		if err != nil {
			return nil, err
		}
		objects.ReadAfter(subject.AsOf)
		// The order waits for its products, because their metadata says what it gives.
		if err := p.Stripe.Catalogue(ctx, objects, Uncatalogued(p.DB.Read(ctx))); err != nil {
			return nil, err
		}
	}
	if ledger.Supplementary(e.Type) {
		// A fraud warning is not read, and the key may not read a credit note. A state that was read is newer.
		objects.Merge(&e.Objects)
	}
	objects.Fill(&e.Objects)
	// A fetched subscription has a status but not the time when it entered it, so that time comes from the event.
	for _, s := range objects.Subscriptions {
		if s.ID == subject.ID && s.Status == subject.Status && s.PeriodStart == e.Subscriptions[0].PeriodStart {
			s.Since = min(s.Since, subject.AsOf.Time())
		}
	}
	return objects, nil
}

// origin reads the sale that began a renewal's subscription, if the ledger has never heard of that subscription.
// Only that sale says whose the renewal is. It returns nil if there is nothing to read.
func (p *Processor) origin(ctx context.Context, sale *stripe.Objects) (*stripe.Objects, error) {
	if len(sale.Invoices) == 0 || sale.Invoices[0].Subscription == "" || sale.Links().Begins != "" {
		return nil, nil
	}
	id := sale.Invoices[0].Subscription
	if _, err := ledger.SaleOf(p.DB.Read(ctx), id); !errors.Is(err, db.ErrNotFound) {
		return nil, err
	}
	want := client.Want{Kind: stripe.KindSubscription, ID: id, Links: stripe.Links{Begins: id}}
	origin, err := p.Stripe.Sale(ctx, want)
	if refusal, ok := errors.AsType[*client.Error](err); ok && !refusal.Passing {
		return nil, nil // The renewal is paid all the same.
	}
	return origin, err
}

// Uncatalogued tells the client which prices and products the ledger's catalogue lacks.
func Uncatalogued(q db.Querier) client.Unknown {
	return func(sale *stripe.Objects) (prices, products []stripe.ID, err error) {
		return ledger.Uncatalogued(q, sale)
	}
}

// alreadyReflects reports whether the stored state includes the change that an event announces. It can tell only
// for changes that happen once and are never undone. For example, if the event is invoice.paid and the stored
// invoice is paid, the invoice was fetched after the payment. Any later change will bring its own event.
func alreadyReflects(stored *stripe.Objects, e *stripe.Event) bool {
	subject := e.Subject
	status := stored.Find(subject.ID).Status
	switch e.Type {
	case "checkout.session.completed", "checkout.session.async_payment_succeeded":
		return slices.ContainsFunc(stored.Sessions, func(s *stripe.Session) bool { return s.Settled })
	case "payment_intent.succeeded":
		return status == stripe.Succeeded
	case "invoice.paid", "invoice.payment_succeeded", "invoice_payment.paid":
		return status == stripe.Paid
	case "charge.succeeded", "customer.subscription.created":
		return true
	case "customer.subscription.updated":
		return subject.Was == stripe.Incomplete && status != stripe.Incomplete
	}
	return false
}

// reads makes the events of one purchase take turns at fetching from Stripe, so that the later ones can use what
// the first one fetched. This only saves requests: the ledger is correct in any order.
type reads struct {
	mu      sync.Mutex
	running []*read
}

// A read describes an event that is being processed, by the fields that can tie it to other events.
type read struct {
	ids                []stripe.ID
	customer           stripe.ID
	beginsSubscription bool
	isInvoicePayment   bool // Such an event names no customer.
	done               chan struct{}
}

// overlaps reports whether two events may belong to the same purchase.
func (a *read) overlaps(b *read) bool {
	shareID := slices.ContainsFunc(a.ids, func(id stripe.ID) bool { return slices.Contains(b.ids, id) })
	return shareID || a.mayBePaidBy(b) || b.mayBePaidBy(a)
}

// mayBePaidBy reports whether a begins a subscription and b may be about its first payment. That payment names
// neither the subscription nor its invoice, so the customer is the only clue.
func (a *read) mayBePaidBy(b *read) bool {
	sameCustomer := a.customer != "" && a.customer == b.customer
	return a.beginsSubscription && (b.isInvoicePayment || sameCustomer)
}

// wait blocks until no other event that may belong to the same purchase is being processed. The caller must
// call release when it has finished with the event.
func (r *reads) wait(ctx context.Context, e *stripe.Event) (release func(), err error) {
	mine := &read{
		ids:                e.IDs(),
		customer:           e.Subject.Buyer.Customer,
		beginsSubscription: e.Subject.Links.Begins != "",
		isInvoicePayment:   e.Type == "invoice_payment.paid",
		done:               make(chan struct{}),
	}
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
