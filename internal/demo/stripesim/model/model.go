// Package model plays random shop histories on the simulated Stripe, and predicts the ledger that each
// must end in and the messages that it must record. The model is kept from the actions taken and never
// reads an event, so it shares no code and no mistakes with the ledger.
//
// The histories leave out two things, because no ledger could get them right from payloads alone:
//
//   - An object that returns to an earlier state within one second.
//   - A second payment under the reference of a sale that can be fulfilled before its reference is known.
//     Such a sale has an invoice, or is a Checkout Session whose reference is only on its PaymentIntent.
package model

import (
	"cmp"
	"errors"
	"fmt"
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
}

// ExpectedOrder is an order, with the ways in which a correct ledger may differ from it.
type ExpectedOrder struct {
	Order
	OrderPaid Need

	// Contested means that another payment under this reference succeeded too. Only one of
	// them gets order.paid, and any other that would be paid is a duplicate.
	Contested bool
	// Abandoned means that the session never completed, so Session and Email may be unknown.
	Abandoned bool
	// Uncollected means that the invoice's PaymentIntent never succeeded, so its ID may be unknown.
	Uncollected bool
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
	CancelAt  int64 // 0 for none.
}

// Ledger is the state that a history must end in.
type Ledger struct {
	Orders        []ExpectedOrder
	Unmatched     []Unmatched
	Subscriptions []Subscription
}

// A sale is the record of what was done in one attempt to sell something.
type sale struct {
	Order // Status is that of the payment alone: pending, paid, failed or canceled.

	completed bool // Its session completed.
	named     bool // Its PaymentIntent carries the reference.
	failed    bool // Some attempt to pay failed.
	outOfBand bool // Its invoice was paid outside Stripe.

	refunds       int                       // How many refunds were made, including those that then failed.
	failedRefunds int                       // How many of them failed.
	failedAmount  int64                     // The total of those that failed.
	disputes      []stripesim.DisputeStatus // The last status of each dispute.

	billedAt int64 // For a subscription's invoice, the second in which it was issued.
}

// collected reports whether Stripe took money for the sale.
func (s *sale) collected() bool { return s.Status == Paid && s.PaymentIntent != "" && !s.outOfBand }

func (s *sale) isOrder(withKey bool) bool {
	switch {
	case s.completed || s.named:
		return true
	case s.Invoice == "":
		return false
	case s.failed:
		return true
	}
	return s.Status == Paid && (withKey || s.Subscription != "" || s.PaymentIntent != "")
}

func (s *sale) status() Status {
	switch {
	case slices.ContainsFunc(s.disputes, func(d stripesim.DisputeStatus) bool { return !d.Closed() }):
		return Disputed
	case slices.Contains(s.disputes, stripesim.Lost):
		return ChargedBack
	case s.AmountRefunded > 0 && s.AmountRefunded == s.Amount:
		return Refunded
	}
	return s.Status
}

// Expect returns the end state of a ledger that runs with or without a Stripe key.
func (h *History) Expect(withKey bool) Ledger {
	payments := map[string]int{}
	for _, s := range h.sales {
		if s.Status == Paid && s.Reference != "" {
			payments[s.Reference]++
		}
	}
	var l Ledger
	for _, s := range h.sales {
		switch {
		case s.isOrder(withKey):
			l.Orders = append(l.Orders, s.expected(payments[s.Reference] > 1))
		case s.Status == Paid:
			l.Unmatched = append(l.Unmatched, Unmatched{s.PaymentIntent, s.Invoice, s.Amount, s.Currency})
		}
	}
	for _, sub := range h.subscriptions {
		l.Subscriptions = append(l.Subscriptions, sub.Subscription)
	}
	return l
}

func (s *sale) expected(sharedReference bool) ExpectedOrder {
	o := ExpectedOrder{
		Order: s.Order, Contested: sharedReference && s.Status == Paid,
		Abandoned: s.Session != "" && !s.completed, Uncollected: s.Invoice != "" && !s.collected(),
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

// ObservedOrder is an order as a real ledger shows it.
type ObservedOrder struct {
	Order
	PaidMessages int // How many order.paid it has had.
}

// CheckOrders names every way in which a real ledger's orders depart from the model's.
func (l Ledger) CheckOrders(observed []ObservedOrder) error {
	var errs []error
	fulfilled, owed := map[string]int{}, map[string]bool{}
	unexpected := slices.Clone(observed)
	for _, want := range l.Orders {
		i := slices.IndexFunc(unexpected, func(got ObservedOrder) bool { return got.key() == want.key() })
		if i < 0 {
			errs = append(errs, fmt.Errorf("missing order %+v", want))
			continue
		}
		got := unexpected[i]
		unexpected = slices.Delete(unexpected, i, i+1)
		if !want.allows(got) {
			errs = append(errs, fmt.Errorf("wrong order:\n got %+v\nwant %+v", got, want))
		}
		if want.Contested {
			fulfilled[want.Reference] += got.PaidMessages
			owed[want.Reference] = owed[want.Reference] || want.Status == Paid
		}
	}
	for _, got := range unexpected {
		errs = append(errs, fmt.Errorf("unexpected order %+v", got))
	}
	for reference, n := range fulfilled {
		if n > 1 || n == 0 && owed[reference] {
			errs = append(errs, fmt.Errorf("reference %s had order.paid %d times", reference, n))
		}
	}
	return errors.Join(errs...)
}

// key returns the ID by which orders are matched. A ledger knows this one whatever the order of delivery.
func (o Order) key() string { return cmp.Or(o.Invoice, o.PaymentIntent, o.Session) }

func (o ExpectedOrder) allows(got ObservedOrder) bool {
	if o.Abandoned {
		got.Session, got.Email = cmp.Or(got.Session, o.Session), cmp.Or(got.Email, o.Email)
	}
	if o.Uncollected {
		got.PaymentIntent = cmp.Or(got.PaymentIntent, o.PaymentIntent)
	}
	if o.Contested && o.Status == Paid && got.PaidMessages == 0 {
		o.Status = Duplicate
	}
	switch got.PaidMessages {
	case 0:
		return got.Order == o.Order && o.OrderPaid != Must
	case 1:
		return got.Order == o.Order && o.OrderPaid != MustNot
	}
	return false
}
