package stripe

import (
	"slices"

	"paidonce/internal/money"
)

// priceWire is a price.
type priceWire struct {
	commonWire
	LookupKey         Text              `json:"lookup_key"`
	Nickname          Text              `json:"nickname"`
	Product           ref[*productWire] `json:"product"`
	Type              Billed            `json:"type"`
	Recurring         recurringWire     `json:"recurring"`
	BillingScheme     string            `json:"billing_scheme"`
	TransformQuantity transformWire     `json:"transform_quantity"`
	UnitAmount        *int64            `json:"unit_amount"`
	CurrencyOptions   map[money.Currency]struct {
		UnitAmount *int64 `json:"unit_amount"`
	} `json:"currency_options"` // only if expanded

	fromPlan bool
}

type recurringWire struct {
	Interval      Text   `json:"interval"`
	IntervalCount int64  `json:"interval_count"`
	UsageType     string `json:"usage_type"`
}

type transformWire struct {
	DivideBy int64  `json:"divide_by"`
	Round    string `json:"round"`
}

func (w *priceWire) read(r reading) *Object {
	w.Product.follow(r)
	price := w.state()
	price.AsOf = r.asOf
	prices := &r.into.Related.Prices
	i := slices.IndexFunc(*prices, func(p *Price) bool { return p.ID == w.ID })
	if i < 0 {
		*prices = append(*prices, price)
	} else if !price.FromPlan {
		(*prices)[i] = price
	}
	return nil
}

// state converts the price without adding it to a reading.
func (w *priceWire) state() *Price {
	p := &Price{
		ID:         w.ID,
		Product:    w.Product.id,
		LookupKey:  w.LookupKey,
		Nickname:   w.Nickname,
		Metadata:   w.Metadata,
		FromPlan:   w.fromPlan,
		Billed:     w.Type,
		Metered:    w.Recurring.UsageType == "metered",
		Tiered:     w.BillingScheme == "tiered",
		Package:    Package{Size: w.TransformQuantity.DivideBy, RoundUp: w.TransformQuantity.Round == "up"},
		Currency:   lower(w.Currency),
		UnitAmount: w.UnitAmount,
	}
	if w.Recurring.Interval != "" {
		p.Billed = Recurring
		p.Interval = Interval{Unit: w.Recurring.Interval, Count: max(w.Recurring.IntervalCount, 1)}
	}
	for currency, option := range w.CurrencyOptions {
		if option.UnitAmount == nil {
			continue
		}
		if p.Options == nil {
			p.Options = map[money.Currency]int64{}
		}
		p.Options[lower(currency)] = *option.UnitAmount
	}
	return p
}

// planWire is a plan, which is what Stripe had before it had prices.
type planWire struct {
	commonWire
	recurringWire
	Nickname       Text              `json:"nickname"`
	Product        ref[*productWire] `json:"product"`
	BillingScheme  string            `json:"billing_scheme"`
	TransformUsage transformWire     `json:"transform_usage"`
	Amount         *int64            `json:"amount"`
}

// price returns the plan as the price that it stands for.
func (w *planWire) price() *priceWire {
	return &priceWire{
		commonWire:        w.commonWire,
		Nickname:          w.Nickname,
		Product:           w.Product,
		Recurring:         w.recurringWire,
		BillingScheme:     w.BillingScheme,
		TransformQuantity: w.TransformUsage,
		UnitAmount:        w.Amount,
		fromPlan:          true,
	}
}

// priceOrPlan returns a line's price, or its plan in a payload from before
// prices. It returns nil if the line has neither.
func priceOrPlan(price *priceWire, plan *planWire) *priceWire {
	switch {
	case price != nil && price.ID != "":
		return price
	case plan != nil && plan.ID != "":
		return plan.price()
	}
	return nil
}

// productWire is a product.
type productWire struct {
	commonWire
	Name    Text `json:"name"`
	Updated Time `json:"updated"`
	Deleted bool `json:"deleted"`
}

func (w *productWire) read(r reading) *Object {
	if w.Deleted {
		return nil // Stripe shows nothing of it but the ID.
	}
	products := slices.DeleteFunc(r.into.Related.Products, func(p *Product) bool { return p.ID == w.ID })
	product := &Product{ID: w.ID, AsOf: r.asOf, Updated: w.Updated, Name: w.Name, Metadata: w.Metadata}
	r.into.Related.Products = append(products, product)
	return nil
}
