package ledger

import (
	"maps"
	"slices"

	"paidonce/internal/stripe"
)

// says is what an event vouches for, beyond the state of its object.
type says int

const (
	saysNothing says = iota
	saysPaid
	saysPaidIfSettled // a session completes unpaid if its method is delayed; a charge succeeds before its capture
	saysFailed
	saysRefund
	saysDispute
)

type eventRule struct {
	kind stripe.Kind
	says says
}

// eventTypes is the one list of the events that we act on. The docs, the
// `stripe listen` line, catch-up and doctor all derive from it.
var eventTypes = map[stripe.EventType]eventRule{
	"checkout.session.completed":               {stripe.KindSession, saysPaidIfSettled},
	"checkout.session.async_payment_succeeded": {stripe.KindSession, saysPaid},
	"checkout.session.async_payment_failed":    {stripe.KindSession, saysFailed},

	"payment_intent.succeeded":                 {stripe.KindIntent, saysPaid},
	"payment_intent.processing":                {stripe.KindIntent, saysNothing},
	"payment_intent.amount_capturable_updated": {stripe.KindIntent, saysNothing},
	"payment_intent.payment_failed":            {stripe.KindIntent, saysFailed},
	"payment_intent.canceled":                  {stripe.KindIntent, saysNothing},
	"charge.succeeded":                         {stripe.KindCharge, saysPaidIfSettled},
	"charge.captured":                          {stripe.KindCharge, saysPaid},

	"invoice.paid":                 {stripe.KindInvoice, saysPaid},
	"invoice.payment_succeeded":    {stripe.KindInvoice, saysPaid},
	"invoice.payment_failed":       {stripe.KindInvoice, saysFailed},
	"invoice.voided":               {stripe.KindInvoice, saysNothing},
	"invoice.marked_uncollectible": {stripe.KindInvoice, saysNothing},
	"invoice_payment.paid":         {stripe.KindInvoicePayment, saysPaid},

	"charge.refunded":       {stripe.KindCharge, saysRefund},
	"charge.refund.updated": {stripe.KindRefund, saysRefund},
	"refund.created":        {stripe.KindRefund, saysRefund},
	"refund.updated":        {stripe.KindRefund, saysRefund},
	"refund.failed":         {stripe.KindRefund, saysRefund},

	"charge.dispute.created":          {stripe.KindDispute, saysDispute},
	"charge.dispute.updated":          {stripe.KindDispute, saysDispute},
	"charge.dispute.closed":           {stripe.KindDispute, saysDispute},
	"charge.dispute.funds_withdrawn":  {stripe.KindDispute, saysDispute},
	"charge.dispute.funds_reinstated": {stripe.KindDispute, saysDispute},

	"customer.subscription.created": {stripe.KindSubscription, saysNothing},
	"customer.subscription.updated": {stripe.KindSubscription, saysNothing},
	"customer.subscription.deleted": {stripe.KindSubscription, saysNothing},
	"customer.subscription.paused":  {stripe.KindSubscription, saysNothing},
	"customer.subscription.resumed": {stripe.KindSubscription, saysNothing},
}

// EventTypes returns the types of event that we act on, sorted.
func EventTypes() []stripe.EventType { return slices.Sorted(maps.Keys(eventTypes)) }

// KindOf returns the kind of object that a type of event carries, or "" if we do not act on it.
func KindOf(t stripe.EventType) stripe.Kind { return eventTypes[t].kind }

// heard is what events have vouched for. State alone ships nothing, since an
// import or a late refund also brings the state of sales that are long done.
type heard struct {
	Paid     bool        `json:"paid,omitzero"`
	FailedAt stripe.Time `json:"failed_at,omitzero"`
	Refund   bool        `json:"refund,omitzero"`
	Dispute  bool        `json:"dispute,omitzero"`
	Rest     rest        `json:"rest,omitzero"`
}

// rest says how Stripe booked the part of a payment that was not captured. A
// capture before basil books it as a refund, although the buyer never paid it.
// The capture's own event shows which it was, and outranks the event's version.
type rest int

const (
	restPresumedRefunded rest = iota + 1
	restReleased
	restRefunded
)

func heardFrom(e *stripe.Event) heard {
	says := eventTypes[e.Type].says
	h := heard{Paid: says == saysPaid, Refund: says == saysRefund, Dispute: says == saysDispute}
	switch says {
	case saysPaidIfSettled:
		h.Paid = slices.ContainsFunc(e.Sessions, func(s *stripe.Session) bool { return s.Settled }) ||
			slices.ContainsFunc(e.Charges, func(c *stripe.Charge) bool { return c.Captured > 0 })
	case saysFailed:
		h.FailedAt = e.Subject.AsOf.Time()
	}
	switch {
	case uncaptured(&e.Objects) == 0 && e.Kind != stripe.KindRefund:
	case e.Type == "charge.captured" && slices.ContainsFunc(e.Charges, func(c *stripe.Charge) bool { return c.Refunded > 0 }):
		h.Rest = restRefunded
	case e.Type == "charge.captured":
		h.Rest = restReleased
	case e.APIVersion != "" && e.APIVersion < "2025-03-31":
		h.Rest = restPresumedRefunded
	}
	return h
}

func (h heard) and(other heard) heard {
	return heard{h.Paid || other.Paid, max(h.FailedAt, other.FailedAt), h.Refund || other.Refund,
		h.Dispute || other.Dispute, max(h.Rest, other.Rest)}
}
