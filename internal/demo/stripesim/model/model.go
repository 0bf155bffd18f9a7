// Package model plays random shop histories on the simulated Stripe, and predicts the ledger that each
// must end in and the messages that it must record. The model is kept from the actions taken and never
// reads an event, so it shares no code and no mistakes with the ledger.
//
// Where a ledger with no key cannot know a fact in time, the model allows each outcome that some order of
// delivery leads to, and says so beside the rule. [PlayKnown] takes most of those allowances away.
package model

import (
	"cmp"
	"slices"

	"paidonce/internal/demo/stripesim"
)

// Status is an order's status in the ledger.
type Status string

// The statuses of orders.
const (
	Pending     Status = "pending"
	Paid        Status = "paid"
	Failed      Status = "failed"
	Canceled    Status = "canceled"
	Refunded    Status = "refunded"
	Disputed    Status = "disputed"
	ChargedBack Status = "charged_back"
	Duplicate   Status = "duplicate"
)

// Need says whether order.paid has been recorded for an order once all events are in.
type Need int

// The needs. May means that it depends on the order in which the events are delivered.
const (
	MustNot Need = iota
	May
	Must
)

// Order is what the model knows of an order.
type Order struct {
	Session        string
	PaymentIntent  string
	Invoice        string
	Subscription   string
	Status         Status
	Amount         int64
	AmountRefunded int64
	Currency       string
	Email          string
	Reference      string

	ClientReferenceID string
}

// Breakdown is what an order's total holds besides its items.
type Breakdown struct{ Discount, Tax, Shipping int64 }

// ExpectedOrder is an order, with the ways in which a correct ledger may differ from it.
type ExpectedOrder struct {
	Order
	OrderPaid Need
	Breakdown *Breakdown // Nil where a ledger may not know it.

	// Contested means that another payment for this Purchase succeeded too. Only one of
	// them gets order.paid, and any other that would be paid is a duplicate.
	Contested bool
	// Purchase is the reference, and for a Payment Link also the buyer.
	Purchase string
	// Hasty means that order.paid may have gone before the reference was known, so even a duplicate may have had it.
	Hasty bool
	// Abandoned means that the session never completed, so what only the session says may be unknown.
	Abandoned bool
	// Uncollected means that no one PaymentIntent paid the invoice, so any of its PaymentIntents, or none, may be shown.
	Uncollected bool
	// PaymentIntents lists them.
	PaymentIntents []string
}

// Unmatched is money that no order claims. One of its IDs is set.
type Unmatched struct {
	PaymentIntent string
	Invoice       string
	Amount        int64
	Currency      string
}

// Subscription is what the model knows of a subscription.
type Subscription struct {
	ID        string
	Status    string
	Plan      string // The price's lookup key, else its ID.
	Seats     int64
	PeriodEnd int64
	CancelAt  int64                   // 0 for none.
	Pause     stripesim.PauseBehavior // Empty unless collection is paused.
}

// Ledger is the state that a history must end in.
type Ledger struct {
	Orders        []ExpectedOrder
	Unmatched     []Unmatched
	Subscriptions []Subscription
	Entries       []ExpectedEntry
	Grants        []ExpectedGrant
	Plans         Plans
}

// A sale is the record of what was done in one attempt to sell something.
type sale struct {
	Order // Status is that of the payment alone: pending, paid, failed or canceled.

	customer   string
	breakdown  Breakdown
	foreign    bool     // It is another app's.
	linked     bool     // Its session came from a Payment Link.
	completed  bool     // Its session completed.
	named      bool     // Its PaymentIntent carries the reference.
	onSession  bool     // Its session carries the reference.
	failed     bool     // Some attempt to pay failed.
	challenged bool     // Some attempt to pay waited for 3-D Secure.
	outOfBand  bool     // Its invoice was paid outside Stripe.
	credited   bool     // A credit note brought its invoice to nothing.
	writtenOff bool     // Paused collection marked its invoice uncollectible.
	reduced    bool     // Less was taken than the items, tax and shipping come to.
	adopted    bool     // The owner made an order of it.
	oneTime    bool     // It has an item that no subscription renews.
	parts      []string // The PaymentIntents that each paid a part of its invoice.

	refunds       int                       // How many refunds and credits were made, including those that then failed.
	failedRefunds int                       // How many of them failed.
	failedAmount  int64                     // The total of those that failed.
	disputes      []stripesim.DisputeStatus // The last status of each dispute.
	entries       []ExpectedEntry

	billedAt int64 // For a subscription's invoice, the second in which it was issued.
}

// collected reports whether one PaymentIntent took the money for the sale.
func (s *sale) collected() bool {
	return s.Status == Paid && s.PaymentIntent != "" && !s.outOfBand && s.parts == nil
}

func (s *sale) isOrder(withKey bool) bool {
	switch {
	case s.foreign:
		return false
	case s.completed || s.named || s.adopted:
		return true
	case s.Invoice == "":
		return false
	case s.failed || s.credited:
		return true
	case s.parts != nil: // Until the last part, no event that a shop listens to carries the invoice.
		return withKey || s.Status == Paid
	}
	return s.Status == Paid && (withKey || s.Subscription != "" || s.PaymentIntent != "")
}

func (s *sale) status() Status {
	switch {
	case slices.ContainsFunc(s.disputes, func(d stripesim.DisputeStatus) bool { return !d.Closed() }):
		return Disputed
	case slices.Contains(s.disputes, stripesim.Lost):
		return ChargedBack
	case s.wholeRefunded():
		return Refunded
	}
	return s.Status
}

func (s *sale) wholeRefunded() bool { return s.AmountRefunded > 0 && s.AmountRefunded == s.Amount }

// purchase is the same for two sales if the buyer of the second has paid twice. It is empty if that cannot be told.
func (s *sale) purchase() string {
	if s.linked && s.Reference != "" {
		return s.Reference + " of " + s.Email
	}
	return s.Reference
}

// Adopt records that the owner makes an order of the unmatched PaymentIntent or invoice with this ID. It
// reports false for a part of an invoice, which an owner who knows their sales leaves alone.
func (h *History) Adopt(id string) bool {
	i := slices.IndexFunc(h.sales, func(s *sale) bool { return s.PaymentIntent == id || s.Invoice == id })
	if i < 0 || h.sales[i].parts != nil {
		return false
	}
	h.sales[i].adopted = true
	return true
}

// Expect returns the end state of a ledger that runs with or without a Stripe key.
func (h *History) Expect(withKey bool) Ledger {
	l := Ledger{Plans: h.plans()}
	for _, s := range h.sales {
		switch {
		case s.foreign:
			continue
		case s.isOrder(withKey):
			l.Orders = append(l.Orders, h.expectedOrder(s, withKey))
		case s.Status == Paid:
			l.Unmatched = append(l.Unmatched, Unmatched{s.PaymentIntent, s.Invoice, s.Amount, s.Currency})
		case s.parts != nil:
			l.Unmatched = append(l.Unmatched, Unmatched{PaymentIntent: s.parts[0], Amount: s.entries[0].Amount, Currency: s.Currency})
		}
		l.Entries = append(l.Entries, s.expectedEntries(withKey)...)
	}
	for _, sub := range h.subscriptions {
		l.Subscriptions = append(l.Subscriptions, sub.Subscription)
	}
	l.Grants = h.expectedGrants(withKey)
	return l
}

func (h *History) contested(s *sale) bool {
	return s.Status == Paid && s.Reference != "" && slices.ContainsFunc(h.sales, func(other *sale) bool {
		return other != s && !other.foreign && other.Status == Paid && other.purchase() == s.purchase()
	})
}

// hasty reports whether a ledger with no key may fulfil a sale before it sees the reference. Nothing in an
// invoice says that a session will follow, and nothing in a session says that its PaymentIntent has a
// reference, until the shop is known to put it there.
func (h *History) hasty(s *sale) bool {
	return s.adopted || s.Invoice != "" || s.Session != "" && !s.onSession && !h.known
}

func (h *History) expectedOrder(s *sale, withKey bool) ExpectedOrder {
	o := ExpectedOrder{
		Order: s.Order, Contested: h.contested(s), Purchase: s.purchase(), Hasty: !withKey && h.hasty(s),
		Abandoned: s.Session != "" && !s.completed, Uncollected: s.Invoice != "" && !s.collected(),
		PaymentIntents: append([]string{"", s.PaymentIntent}, s.parts...),
	}
	if !o.Abandoned && !s.reduced {
		o.Breakdown = &s.breakdown
	}
	o.Status = s.status()
	switch {
	case o.Status == Paid && !o.Contested:
		o.OrderPaid = Must
	case s.Status == Paid:
		o.OrderPaid = May
	}
	return o
}

// key returns the ID by which orders are matched. A ledger knows this one whatever the order of delivery.
func (o Order) key() string { return cmp.Or(o.Invoice, o.PaymentIntent, o.Session) }
