package stripe

import "paidonce/internal/money"

// Related are the objects that belong to no one sale. They come in events of their
// own, inside the lines of a sale, and from reads.
type Related struct {
	Prices       []*Price
	Products     []*Product
	Customers    []*Customer
	PaymentLinks []*PaymentLink
}

// Empty reports whether there are none.
func (r Related) Empty() bool {
	return len(r.Prices)+len(r.Products)+len(r.Customers)+len(r.PaymentLinks) == 0
}

// Add appends other's objects.
func (r *Related) Add(other Related) {
	r.Prices = append(r.Prices, other.Prices...)
	r.Products = append(r.Products, other.Products...)
	r.Customers = append(r.Customers, other.Customers...)
	r.PaymentLinks = append(r.PaymentLinks, other.PaymentLinks...)
}

// Price is one state of a price.
type Price struct {
	ID        ID       `json:"id"`
	AsOf      Stamp    `json:"as_of"`
	Product   ID       `json:"product,omitzero"`
	LookupKey Text     `json:"lookup_key,omitzero"`
	Nickname  Text     `json:"nickname,omitzero"`
	Metadata  Metadata `json:"metadata,omitempty"`

	// FormerLookupKey is the key that price.updated says it had until then.
	FormerLookupKey Text `json:"former_lookup_key,omitzero"`

	// FromPlan is set if it was read from a plan, which does not show the lookup key.
	FromPlan bool `json:"from_plan,omitzero"`

	Billed   Billed   `json:"billed,omitzero"`
	Interval Interval `json:"interval,omitzero"`
	Metered  bool     `json:"metered,omitzero"`
	Tiered   bool     `json:"tiered,omitzero"`
	Package  Package  `json:"package,omitzero"`

	Currency   money.Currency `json:"currency,omitzero"`
	UnitAmount *int64         `json:"unit_amount,omitzero"` // nil for tiers, a fraction of a cent, or the buyer's choice

	// Options holds the unit amounts in other currencies. Only a read of the price itself has them.
	Options map[money.Currency]int64 `json:"options,omitempty"`
}

// Package is a price's transform_quantity: the unit amount is for this many.
type Package struct {
	Size    int64 `json:"size"`
	RoundUp bool  `json:"round_up,omitzero"`
}

// Cost returns what a quantity costs before discounts and tax, if the price says so.
func (p *Price) Cost(quantity int64, currency money.Currency) (amount int64, known bool) {
	unit, known := p.Options[currency]
	if p.UnitAmount != nil && (currency == p.Currency || currency == "" || p.Currency == "") {
		unit, known = *p.UnitAmount, true
	}
	if !known || p.Metered || p.Tiered || unit < 0 || quantity < 0 {
		return 0, false
	}
	if size := p.Package.Size; size > 0 {
		quantity = quantity/size + flag(p.Package.RoundUp && quantity%size > 0)
	}
	if quantity > 0 && unit > MaxAmount/quantity {
		return 0, false
	}
	return unit * quantity, true
}

// Product is one state of a product.
type Product struct {
	ID       ID       `json:"id"`
	AsOf     Stamp    `json:"as_of"`
	Updated  Time     `json:"updated,omitzero"` // when it was last edited
	Name     Text     `json:"name,omitzero"`
	Metadata Metadata `json:"metadata,omitempty"`
}

// PaymentLink is one state of a Payment Link.
type PaymentLink struct {
	ID       ID       `json:"id"`
	AsOf     Stamp    `json:"as_of"`
	Metadata Metadata `json:"metadata,omitempty"`
}

// Customer is one state of a customer.
type Customer struct {
	ID    ID    `json:"id"`
	AsOf  Stamp `json:"as_of"`
	Email Text  `json:"email,omitzero"`
	Name  Text  `json:"name,omitzero"`
}
