package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// ObservedOrder is an order as a real ledger shows it.
type ObservedOrder struct {
	Order
	Breakdown    Breakdown
	PaidMessages int // How many order.paid it has had.
}

// A contest is what became of the orders that paid for one purchase.
type contest struct {
	owed      bool // One of them stays paid.
	fulfilled int
	knowingly int // How many were fulfilled with their reference known.
	paid      int // How many have the status paid.
}

// CheckOrders names every way in which a real ledger's orders depart from the model's.
func (l Ledger) CheckOrders(observed []ObservedOrder) error {
	var errs []error
	contests := map[string]contest{}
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
		if want.Breakdown != nil && got.Breakdown != *want.Breakdown {
			errs = append(errs, fmt.Errorf("order %s has %+v, want %+v", want.key(), got.Breakdown, *want.Breakdown))
		}
		if want.Contested {
			contests[want.Purchase] = contests[want.Purchase].with(want, got)
		}
	}
	for _, got := range unexpected {
		errs = append(errs, fmt.Errorf("unexpected order %+v", got))
	}
	for purchase, c := range contests {
		if c.knowingly > 1 || c.paid > 1 || c.fulfilled == 0 && c.owed {
			errs = append(errs, fmt.Errorf("reference %s had order.paid %d times, and has %d paid orders", purchase, c.fulfilled, c.paid))
		}
	}
	return errors.Join(errs...)
}

func (c contest) with(want ExpectedOrder, got ObservedOrder) contest {
	c.owed = c.owed || want.Status == Paid
	c.fulfilled += got.PaidMessages
	if !want.Hasty {
		c.knowingly += got.PaidMessages
	}
	if got.Status == Paid {
		c.paid++
	}
	return c
}

func (o ExpectedOrder) allows(got ObservedOrder) bool {
	if o.Abandoned {
		got.Session, got.Email = cmp.Or(got.Session, o.Session), cmp.Or(got.Email, o.Email)
		got.ClientReferenceID = cmp.Or(got.ClientReferenceID, o.ClientReferenceID)
	}
	if o.Uncollected && slices.Contains(o.PaymentIntents, got.PaymentIntent) {
		got.PaymentIntent = o.PaymentIntent
	}
	if o.Contested && o.Status == Paid && (got.PaidMessages == 0 || got.Status == Duplicate) {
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
