package stripesim

import (
	"cmp"
	"slices"
)

const maxItems = 100

// Item is one line of a sale: a Price from the catalogue, or else a Name and a unit Amount.
// A sale with no items has one of 2000 minor units.
type Item struct {
	Price    string
	Name     string
	Amount   int64
	Quantity int64 // Default: 1. A metered price has none.
	Discount int64 // Taken off this line alone. A subscription's item has it on the first invoice only.
}

// A basket is the lines of a sale, all in one currency.
type basket []line

type line struct {
	price    *price
	currency string
	quantity int64
	discount int64
}

// A step is a number of a line's units that share one unit amount.
type step struct{ quantity, unit, amount int64 }

// steps prices a line. Only a graduated price gives more than one step.
func (l line) steps() []step {
	spec := l.price.spec
	if len(spec.Tiers) == 0 {
		unit, units := spec.Amount, l.quantity
		if l.currency != l.price.Currency {
			unit = spec.CurrencyOptions[l.currency]
		}
		if spec.PackageSize > 0 {
			units = (units + spec.PackageSize - 1) / spec.PackageSize
		}
		return []step{{l.quantity, unit, unit * units}}
	}
	var steps []step
	var below int64
	for _, t := range spec.Tiers {
		upTo := min(l.quantity, cmp.Or(t.UpTo, l.quantity))
		steps = append(steps, step{upTo - below, t.Amount, t.Amount * (upTo - below)})
		below = upTo
		if upTo < l.quantity {
			continue
		}
		if spec.Volume {
			return []step{{l.quantity, t.Amount, t.Amount * l.quantity}}
		}
		break
	}
	return steps
}

func (l line) amount() (total int64) {
	for _, s := range l.steps() {
		total += s.amount
	}
	return total
}

// shownQuantity is nil for a metered price.
func (l line) shownQuantity() *int64 {
	if l.price.spec.Metered {
		return nil
	}
	return &l.quantity
}

func (b basket) currency() string { return b[0].currency }

func (b basket) recurring() basket {
	return slices.DeleteFunc(slices.Clone(b), func(l line) bool { return l.price.Recurring == nil })
}

// newBasket uses the currency for items with no price, and for prices that have it as an option.
func (s *Stripe) newBasket(items []Item, currency string) basket {
	require(len(items) <= maxItems, "%d items, but Stripe allows %d", len(items), maxItems)
	if len(items) == 0 {
		items = []Item{{Amount: defaultAmount}}
	}
	b := make(basket, len(items))
	for i, item := range items {
		l := &b[i]
		if item.Price != "" {
			l.price = get[*price](s, item.Price)
		} else {
			l.price = s.newPrice(Price{Name: item.Name, Amount: item.Amount, Currency: currency})
		}
		l.currency, l.discount = l.price.Currency, item.Discount
		if _, offered := l.price.spec.CurrencyOptions[currency]; offered {
			l.currency = currency
		}
		if !l.price.spec.Metered {
			l.quantity = cmp.Or(item.Quantity, 1)
		}
		require(l.currency == b.currency(), "the items differ in currency")
	}
	return b
}
