package ledger

import (
	"maps"
	"slices"

	"paidonce/internal/stripe"
)

// report is what an event says has happened, beyond the state of its object.
type report int

const (
	reportsNothing report = iota
	reportsPaid
	reportsPaidIfSettled // a session can complete unpaid, and a charge succeeds before it is captured
	reportsFailed
	reportsChallenge
	reportsRefund
	reportsDispute
	reportsFraudWarning
)

type eventRule struct {
	kind    stripe.Kind
	reports report
}

// eventTypes is the one list of the events that we act on. The docs, the
// `stripe listen` line, catch-up and doctor all derive from it. A type that is added needs
// a row in the table added_event_types, if it is among CatchUpTypes.
var eventTypes = map[stripe.EventType]eventRule{
	"checkout.session.completed":               {stripe.KindSession, reportsPaidIfSettled},
	"checkout.session.async_payment_succeeded": {stripe.KindSession, reportsPaid},
	"checkout.session.async_payment_failed":    {stripe.KindSession, reportsFailed},

	"payment_intent.succeeded":                 {stripe.KindIntent, reportsPaid},
	"payment_intent.processing":                {stripe.KindIntent, reportsNothing},
	"payment_intent.amount_capturable_updated": {stripe.KindIntent, reportsNothing},
	"payment_intent.payment_failed":            {stripe.KindIntent, reportsFailed},
	"payment_intent.canceled":                  {stripe.KindIntent, reportsNothing},
	"charge.succeeded":                         {stripe.KindCharge, reportsPaidIfSettled},
	"charge.captured":                          {stripe.KindCharge, reportsPaid},

	"invoice.paid":                    {stripe.KindInvoice, reportsPaid},
	"invoice.payment_succeeded":       {stripe.KindInvoice, reportsPaid},
	"invoice.payment_failed":          {stripe.KindInvoice, reportsFailed},
	"invoice.payment_action_required": {stripe.KindInvoice, reportsChallenge},
	"invoice.voided":                  {stripe.KindInvoice, reportsNothing},
	"invoice.marked_uncollectible":    {stripe.KindInvoice, reportsNothing},
	"invoice_payment.paid":            {stripe.KindInvoicePayment, reportsPaid},

	"charge.refunded":       {stripe.KindCharge, reportsRefund},
	"charge.refund.updated": {stripe.KindRefund, reportsRefund},
	"refund.created":        {stripe.KindRefund, reportsRefund},
	"refund.updated":        {stripe.KindRefund, reportsRefund},
	"refund.failed":         {stripe.KindRefund, reportsRefund},

	"charge.dispute.created":          {stripe.KindDispute, reportsDispute},
	"charge.dispute.updated":          {stripe.KindDispute, reportsDispute},
	"charge.dispute.closed":           {stripe.KindDispute, reportsDispute},
	"charge.dispute.funds_withdrawn":  {stripe.KindDispute, reportsDispute},
	"charge.dispute.funds_reinstated": {stripe.KindDispute, reportsDispute},

	"credit_note.created": {stripe.KindCreditNote, reportsRefund},
	"credit_note.voided":  {stripe.KindCreditNote, reportsRefund},

	"radar.early_fraud_warning.created": {stripe.KindFraudWarning, reportsFraudWarning},
	"radar.early_fraud_warning.updated": {stripe.KindFraudWarning, reportsFraudWarning},

	"customer.updated": {stripe.KindCustomer, reportsNothing},
	"price.created":    {stripe.KindPrice, reportsNothing},
	"price.updated":    {stripe.KindPrice, reportsNothing},
	"product.created":  {stripe.KindProduct, reportsNothing},
	"product.updated":  {stripe.KindProduct, reportsNothing},

	"payment_link.updated": {stripe.KindPaymentLink, reportsNothing},

	"customer.subscription.created": {stripe.KindSubscription, reportsNothing},
	"customer.subscription.updated": {stripe.KindSubscription, reportsNothing},
	"customer.subscription.deleted": {stripe.KindSubscription, reportsNothing},
	"customer.subscription.paused":  {stripe.KindSubscription, reportsNothing},
	"customer.subscription.resumed": {stripe.KindSubscription, reportsNothing},
}

// EventTypes returns the types of event that we act on, sorted.
func EventTypes() []stripe.EventType { return slices.Sorted(maps.Keys(eventTypes)) }

// CatchUpTypes returns the types that a server with a key must not miss. It needs no event about a challenge,
// because it reads the payment, and no invoice.payment_succeeded, because invoice.paid always comes with that.
// Stripe lists twenty types in a request, so a forty-first would cost a third one.
func CatchUpTypes() []stripe.EventType {
	return slices.DeleteFunc(EventTypes(), func(t stripe.EventType) bool {
		return eventTypes[t].reports == reportsChallenge || t == "invoice.payment_succeeded"
	})
}

// KindOf returns the kind of object that a type of event carries, or "" if we do not act on it.
func KindOf(t stripe.EventType) stripe.Kind { return eventTypes[t].kind }

// Supplementary reports whether orders are made and fulfilled without a type of
// event. An endpoint that lacks such types is incomplete, but not broken.
func Supplementary(t stripe.EventType) bool {
	switch KindOf(t) {
	case stripe.KindCreditNote, stripe.KindFraudWarning, stripe.KindCustomer, stripe.KindPrice, stripe.KindProduct,
		stripe.KindPaymentLink:
		return true
	}
	return eventTypes[t].reports == reportsChallenge
}

// eventsSeen is what a sale's events have reported. An order is fulfilled only
// once an event reports its payment. A paid state is not enough, because an
// import or a late refund also brings the state of sales that shipped long ago.
type eventsSeen struct {
	Paid         bool        `json:"paid,omitzero"`
	FailedAt     stripe.Time `json:"failed_at,omitzero"`
	Refund       bool        `json:"refund,omitzero"`
	Dispute      bool        `json:"dispute,omitzero"`
	FraudWarning bool        `json:"fraud_warning,omitzero"`
	Remainder    remainder   `json:"rest,omitzero"`

	// These tell apart attempts to pay that are too close for their times to do so.
	FailedCharges []stripe.ID `json:"failed_charges,omitzero"` // declined in the second FailedAt
	FailedCount   int         `json:"failed_count,omitzero"`   // the invoice's attempts at its last failure

	// These are of the last time that an invoice's payment waited for 3-D Secure.
	ChallengedAt    stripe.Time `json:"challenged_at,omitzero"`
	ChallengedCount int         `json:"challenged_count,omitzero"`
}

// remainder says how Stripe booked the part of a payment that the shop did not
// capture. Before the API version basil it is booked as a refund, although the
// buyer never paid it. A larger value is better evidence: the capture's own
// event shows what was done, while an event's API version only suggests it.
type remainder int

const (
	remainderPresumedRefunded remainder = iota + 1
	remainderReleased
	remainderRefunded
)

// basil is the date of the API version of that name.
const basil = "2025-03-31"

func seenIn(e *stripe.Event) eventsSeen {
	var seen eventsSeen
	switch eventTypes[e.Type].reports {
	case reportsPaid:
		seen.Paid = true
	case reportsPaidIfSettled:
		seen.Paid = slices.ContainsFunc(e.Sessions, func(s *stripe.Session) bool { return s.Settled }) ||
			slices.ContainsFunc(e.Charges, func(c *stripe.Charge) bool { return c.Captured > 0 })
	case reportsFailed:
		seen.FailedAt, seen.FailedCount = e.Subject.AsOf.Time(), attemptsIn(e)
		if e.Kind == stripe.KindIntent && e.Subject.Links.Charge != "" {
			seen.FailedCharges = []stripe.ID{e.Subject.Links.Charge}
		}
	case reportsChallenge:
		seen.ChallengedAt, seen.ChallengedCount = e.Subject.AsOf.Time(), attemptsIn(e)
	case reportsRefund:
		seen.Refund = true
	case reportsDispute:
		seen.Dispute = true
	case reportsFraudWarning:
		seen.FraudWarning = true
	}
	seen.Remainder = remainderIn(e)
	return seen
}

// attemptsIn returns how often an event's invoice has been tried, or zero if it is about something else.
func attemptsIn(e *stripe.Event) int {
	if e.Kind != stripe.KindInvoice {
		return 0
	}
	return e.Invoices[0].Attempts
}

func remainderIn(e *stripe.Event) remainder {
	if uncaptured(&e.Objects) == 0 && e.Kind != stripe.KindRefund {
		return 0
	}
	if e.Type == "charge.captured" {
		if slices.ContainsFunc(e.Charges, func(c *stripe.Charge) bool { return c.Refunded > 0 }) {
			return remainderRefunded
		}
		return remainderReleased
	}
	if e.APIVersion != "" && e.APIVersion < basil {
		return remainderPresumedRefunded
	}
	return 0
}

// remainder returns the best evidence of how the uncaptured part of the sale was booked.
func (s *sale) remainder() remainder {
	return max(s.EventsSeen.Remainder, remainderInReads(&s.Objects))
}

// remainderInReads judges by a sale's refunds as they were read from Stripe, which
// is all that an import has. A refund of exactly the remainder is presumed to be it,
// unless its balance transaction could be read and says otherwise.
func remainderInReads(o *stripe.Objects) (found remainder) {
	for _, r := range o.Refunds {
		if !r.AsOf.Fetched || !r.MatchesRemainder(o.Charges) {
			continue
		}
		switch r.Transaction.Category {
		case "partial_capture_reversal":
			return remainderRefunded
		case "":
			if r.Reason == "" && len(r.Metadata) == 0 { // Only the shop gives a refund either of these.
				found = remainderPresumedRefunded
			}
		}
	}
	return found
}

func (s eventsSeen) merge(other eventsSeen) eventsSeen {
	var failedCharges []stripe.ID
	if s.FailedAt >= other.FailedAt {
		failedCharges = append(failedCharges, s.FailedCharges...)
	}
	if other.FailedAt >= s.FailedAt {
		failedCharges = append(failedCharges, other.FailedCharges...)
	}
	slices.Sort(failedCharges)
	return eventsSeen{
		Paid:         s.Paid || other.Paid,
		FailedAt:     max(s.FailedAt, other.FailedAt),
		Refund:       s.Refund || other.Refund,
		Dispute:      s.Dispute || other.Dispute,
		FraudWarning: s.FraudWarning || other.FraudWarning,
		Remainder:    max(s.Remainder, other.Remainder),

		FailedCharges:   slices.Compact(failedCharges),
		FailedCount:     max(s.FailedCount, other.FailedCount),
		ChallengedAt:    max(s.ChallengedAt, other.ChallengedAt),
		ChallengedCount: max(s.ChallengedCount, other.ChallengedCount),
	}
}
