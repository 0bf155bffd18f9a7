package ledger

import (
	"cmp"
	"slices"

	"paidonce/internal/stripe"
)

// A listing is what the catalogue says of one of a sale's prices.
type listing struct {
	Price    stripe.ID       `json:"price"`
	Product  stripe.ID       `json:"product,omitzero"`
	Plan     stripe.Text     `json:"plan,omitzero" erase:"keep"`
	Name     stripe.Text     `json:"name,omitzero" erase:"address"`
	Billed   stripe.Billed   `json:"billed,omitzero" erase:"keep"`
	Interval stripe.Interval `json:"interval,omitzero"`

	Metered  bool `json:"metered,omitzero"`
	Declares bool `json:"declares,omitzero"` // it or its product has declared a benefit at some time

	// Cost is what the subscription's item with this price costs, or nil if the price does not say.
	Cost *int64 `json:"cost,omitzero" erase:"keep"`
}

// items returns the items of the sale's session, invoice and subscription as it now is.
func (s *sale) items() []stripe.Item {
	current := stripe.Objects{Sessions: s.Sessions, Invoices: s.Invoices}
	if state := s.Subscription(); state != nil {
		current.Subscriptions = []*stripe.Subscription{state}
	}
	return itemsIn(&current)
}

// readListings looks the sale's prices up in the catalogue.
func (c *change) readListings() error {
	s := c.sale
	s.Context.Listings = nil
	for _, item := range s.items() {
		if item.Price == "" || s.listingOf(item.Price).Price != "" {
			continue
		}
		price, err := loadPrice(c.tx, item.Price)
		if err != nil {
			return err
		}
		l := listing{
			Price:    item.Price,
			Product:  cmp.Or(item.Product, price.Product),
			Plan:     price.Plan,
			Billed:   price.Billed,
			Interval: price.Interval,
			Metered:  price.Metered,
			Cost:     s.costOf(&price.Price),
		}
		product, err := loadProduct(c.tx, l.Product)
		if err != nil {
			return err
		}
		l.Declares = price.Declares || product.Declares
		if item.Description == "" || len(s.Subscriptions) > 0 {
			l.Name = product.Name
		}
		s.Context.Listings = append(s.Context.Listings, l)
	}
	return nil
}

// costOf returns what the subscription's item with a price costs, or nil.
func (s *sale) costOf(price *stripe.Price) *int64 {
	state := s.Subscription()
	if state == nil {
		return nil
	}
	for _, item := range state.Items {
		cost, known := price.Cost(item.Quantity, state.Total.Currency)
		if item.Price == price.ID && known {
			return &cost
		}
	}
	return nil
}

// listingOf returns the zero listing for a price that is not the sale's.
func (s *sale) listingOf(price stripe.ID) listing {
	for _, l := range s.Context.Listings {
		if l.Price == price {
			return l
		}
	}
	return listing{}
}

// catalogued returns items with the catalogue's plan, and with whatever else they lack and it knows.
func (s *sale) catalogued(items []stripe.Item) []stripe.Item {
	items = slices.Clone(items)
	for i := range items {
		item := &items[i]
		l := s.listingOf(item.Price)
		item.Plan = cmp.Or(l.Plan, item.Plan)
		item.Product = cmp.Or(item.Product, l.Product)
		item.Description = cmp.Or(item.Description, l.Name)
		item.Billed = cmp.Or(item.Billed, l.Billed)
		item.Interval = cmp.Or(item.Interval, l.Interval)
	}
	return items
}
