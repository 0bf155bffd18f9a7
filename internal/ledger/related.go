package ledger

import (
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// rememberAlone takes in prices, products, customers and Payment Links that came without a sale, and
// derives again the sales that depend on them.
func (l *Ledger) rememberAlone(tx *db.Tx, t telling, seen ...*stripe.Objects) (Result, error) {
	changed, err := remember(tx, seen...)
	if err != nil {
		return Result{}, err
	}
	result := Result{Outcome: "remembered for the orders and subscriptions that name it"}
	for _, objects := range seen {
		for _, customer := range objects.Related.Customers {
			erased, err := isErasedCustomer(tx, customer)
			if err != nil {
				return Result{}, err
			}
			result.Erased = result.Erased || erased
		}
	}
	return result, l.refreshAll(tx, changed, t)
}

// remember stores what some objects show of prices, products, customers and Payment Links. It
// returns those whose change can make a difference to a sale.
func remember(tx *db.Tx, seen ...*stripe.Objects) ([]dependency, error) {
	var changed []dependency
	for _, objects := range seen {
		prices, err := rememberEach(tx, pricesIn(objects), rememberPrice)
		if err != nil {
			return nil, err
		}
		products, err := rememberEach(tx, productsIn(objects), rememberProduct)
		if err != nil {
			return nil, err
		}
		customers, err := rememberEach(tx, objects.Related.Customers, rememberCustomer)
		if err != nil {
			return nil, err
		}
		links, err := rememberEach(tx, objects.Related.PaymentLinks, rememberLinkEdit)
		if err != nil {
			return nil, err
		}
		changed = slices.Concat(changed, prices, products, customers, links)
	}
	return changed, nil
}

// rememberEach stores states with a function that returns what each one changes.
func rememberEach[T any](tx *db.Tx, states []T, store func(*db.Tx, T) ([]dependency, error)) ([]dependency, error) {
	var changed []dependency
	for _, state := range states {
		more, err := store(tx, state)
		if err != nil {
			return nil, err
		}
		changed = append(changed, more...)
	}
	return changed, nil
}
