package ledger

// This file is the rule of access: whether a subscription or an order lets its
// buyer use what they bought. Package access applies it to all that a buyer has.

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/stripe"
)

// Denial says why there is no access. It is one of these, or the status of
// the subscription or order, such as canceled, past_due or refunded.
type Denial string

// The denials that are not a status.
const (
	NoPurchase       Denial = "no_purchase"       // nothing is known of the buyer
	OtherPlan        Denial = "other_plan"        // they have bought only other things
	CollectionPaused Denial = "collection_paused" // the current period was not billed
	InvoiceCanceled  Denial = "invoice_canceled"  // the current period's invoice was voided or credited away
)

// periodDenials come from the current period's bill, and not from the subscription's own state.
var periodDenials = []Denial{CollectionPaused, InvoiceCanceled, Denial(Disputed), Denial(ChargedBack)}

// MarshalJSONTo writes null for no denial.
func (d Denial) MarshalJSONTo(enc *jsontext.Encoder) error { return stripe.Text(d).MarshalJSONTo(enc) }

// Access says whether a subscription may be used.
type Access struct {
	Granted bool        `json:"access"`
	Until   stripe.Time `json:"access_until"` // when a cancellation or the end of grace will take it away
	Denial  Denial      `json:"no_access_reason" erase:"keep"`
}

// AccessAt returns the subscription's access at a time. grace is how long a past_due subscription still grants.
func (sub *Subscription) AccessAt(now time.Time, grace time.Duration) Access {
	if !slices.Contains([]stripe.Status{stripe.Trialing, stripe.Active, stripe.PastDue}, sub.Status) {
		return Access{Denial: Denial(sub.Status)}
	}
	if slices.Contains(periodDenials, sub.Denial) {
		return Access{Denial: sub.Denial}
	}
	until, then := sub.CancelAt, Denial(stripe.Canceled)
	graceEnd := sub.PastDueSince + stripe.Time(grace.Seconds())
	if sub.Status == stripe.PastDue && (until == 0 || graceEnd < until) {
		until, then = graceEnd, Denial(stripe.PastDue)
	}
	if until != 0 && int64(until) <= now.Unix() {
		return Access{Denial: then}
	}
	return Access{Granted: true, Until: until}
}

// Denial returns why an order's one-time items may not be used, or "" if they may.
// An inquiry takes no money, so the order counts as it would without it.
func (o *Order) Denial() Denial {
	openChargeback := slices.ContainsFunc(o.Disputes, func(d Dispute) bool {
		dispute := &stripe.Dispute{Object: stripe.Object{Status: d.Status}}
		return !IsInquiry(dispute) && !dispute.Closed()
	})
	switch {
	case o.Status == Paid:
		return ""
	case o.Status != Disputed || openChargeback:
		return Denial(o.Status)
	case slices.ContainsFunc(o.Disputes, func(d Dispute) bool { return d.Status == stripe.Lost }):
		return Denial(ChargedBack)
	case o.AmountRefunded > 0 && o.AmountRefunded >= o.Total.Amount:
		return Denial(Refunded)
	case o.DuplicateOf != "" && !o.Fulfilled:
		return Denial(Duplicate)
	}
	return ""
}

// periodDenial returns why the period that an order bills gives no access, or "". Stripe can leave a
// subscription active after any of these. A refund is not among them: a shop that means to end access cancels.
func periodDenial(o *Order) Denial {
	switch denial := o.Denial(); Status(denial) {
	case Canceled:
		return InvoiceCanceled
	case Disputed, ChargedBack:
		return denial
	}
	return ""
}

// readAccess works out the access of the subscription that the sale began.
func (c *change) readAccess() error {
	s := c.sale
	state := s.Subscription()
	if state == nil {
		return nil
	}
	b, err := c.latestPeriodBill(state)
	if err != nil {
		return err
	}
	// A session is older than the first period, and without its invoice has no end.
	forEarlierPeriod := renewed(state) && b.periodEnd <= state.PeriodStart && b.created < state.PeriodStart
	// A shop that waives an invoice by hand, with no pause, gives the period away.
	waived := b.unpaid == CollectionPaused && state.Pause.Behavior == "" && s.PausedUntil <= b.created

	// A period begins before Stripe voids its invoice, and a pause that goes on must not grant access in between.
	stillVoiding := b.unpaid == CollectionPaused && state.Pause.Behavior != "" && state.Pause.Behavior != "keep_as_draft"

	s.Context.Access = Access{}
	if stillVoiding || !forEarlierPeriod && !waived {
		s.Context.Access.Denial = b.unpaid
	}
	s.Context.Access = s.subscription().AccessAt(c.tx.Now, c.Grace)
	return nil
}

// notePauses records how far the pauses that some states show may have reached. The
// subscription's newest state does not show a pause that has ended, but its period was voided all the same.
func (s *sale) notePauses(objects *stripe.Objects) {
	for _, state := range objects.Subscriptions {
		if state.Pause.Behavior != "" {
			s.PausedUntil = max(s.PausedUntil, state.PeriodEnd, state.Pause.ResumesAt)
		}
	}
}

// scheduleAccess has the subscription derived again when its access runs out, since no event need come then.
func (c *change) scheduleAccess() error {
	before, after := c.before.subscription, c.after.subscription
	key := job.Key{Kind: job.Access, Subject: c.sale.seq}
	switch {
	case after != nil && after.Until != 0:
		return job.Add(c.tx, key, after.Until.UTC())
	case before != nil && before.Until != 0 && c.telling.onward() == tellChanges:
		_, err := job.Remove(c.tx, job.Job{Key: key})
		return err
	}
	return nil
}

// AccessJob describes the job that records the end of a subscription's access.
func (l *Ledger) AccessJob() job.Descriptor {
	return job.Descriptor{
		Kind:       job.Access,
		Title:      "Ending a subscription's access",
		StuckTitle: "The end of a subscription's access could not be recorded",
		Slots:      1,
		Forever:    true,
		About:      func(_ db.Querier, sale int64) (job.About, error) { return job.About{Sale: sale}, nil },
		Run: func(_ context.Context, j job.Job, finish job.Finish) error {
			return finish(func(tx *db.Tx) error { return l.rederive(tx, j.Subject, tellChanges) })
		},
	}
}

// graceSetting is what a past_due subscription depends on.
const graceSetting dependency = "setting:grace"

// Resume is for a server that is starting, perhaps with another grace period than the last one had.
func (l *Ledger) Resume(tx *db.Tx) error { return l.refresh(tx, graceSetting, tellChanges) }
