package inbox

import (
	"context"
	"errors"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// current returns the state at Stripe of the sale that an event is about, and whether it read that. It does not if
// the ledger already holds a state that was fetched after the event happened.
func (p *Processor) current(ctx context.Context, e *stripe.Event, j job.Job) (_ *stripe.Objects, read bool, _ error) {
	subject := e.Subject
	objects, err := ledger.Stored(p.DB.Read(ctx), subject.ID)
	if err != nil {
		return nil, false, err
	}
	received, err := At(p.DB.Read(ctx), j.Subject)
	if err != nil {
		return nil, false, err
	}
	replayed := received.Outcome != ""
	stored := objects.Find(subject.ID)
	fetched := !replayed && stored != nil && stored.AsOf.Fetched
	trusted := fetched && stored.Reader == stripe.ReaderVersion
	upToDate := trusted && (stored.AsOf.NextEvent > received.Seq || alreadyReflects(objects, e))
	if !upToDate {
		want := client.Want{
			Kind:     e.Kind,
			ID:       subject.ID,
			Links:    subject.Links,
			Refunds:  e.Type == "charge.refunded" || len(objects.Refunds) > 0,
			Alone:    e.Kind == stripe.KindSubscription && (trusted || fetched && e.Renews()),
			Invoiced: e.PaysInvoice(),
		}
		if j.Urgent || replayed {
			objects, err = p.Stripe.Sale(ctx, want)
		} else {
			objects, err = p.readBacklog(ctx, e, j, want)
		}
		if err != nil {
			return nil, false, err
		}
		objects.ReadAfter(subject.AsOf)
		// The order waits for its products, because their metadata says what it gives.
		if err := p.Stripe.Catalogue(ctx, objects, Uncatalogued(p.DB.Read(ctx))); err != nil {
			return nil, false, err
		}
	}
	if _, alwaysRead := client.Resources[e.Kind]; !alwaysRead {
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
	return objects, !upToDate, nil
}

// readBacklog reads the sale of an event that no buyer is waiting for. In a burst of renewals, pages bring most.
func (p *Processor) readBacklog(
	ctx context.Context,
	e *stripe.Event,
	j job.Job,
	want client.Want,
) (*stripe.Objects, error) {
	var list *readAhead
	switch {
	case want.Invoiced:
		list = p.payments
	case want.Alone, e.Kind == stripe.KindInvoice && e.Renews():
		list = p.invoices
	default:
		return p.Stripe.Sale(ctx, want)
	}
	burst, err := job.AtLeastDue(p.DB.Read(ctx), job.Event, p.DB.Now(), burstEvents)
	if err != nil {
		return nil, err
	}
	return list.sale(ctx, need{want: want, seq: j.Subject, burst: burst, place: e.LatestInvoice})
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
