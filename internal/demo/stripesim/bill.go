package stripesim

import "cmp"

// Extras is what changes a sale's total beyond its items. A subscription has the same tax and discount on
// every invoice.
type Extras struct {
	Discount     int64  // Taken off the items before tax, as far as they reach.
	TaxPercent   int64  // Of the discounted items and the shipping. It is rounded for each line.
	TaxInclusive bool   // The prices already hold the tax.
	ShippingRate string // From [Stripe.AddShippingRate].
}

// A bill is what a sale comes to. Sessions and invoices each show it in their own way.
type bill struct {
	rows     []billRow
	shipping billRow // Its amount is zero when there is no rate.
	rate     *shippingRate
	extras   Extras
}

type billRow struct {
	amount       int64 // Before any discount or exclusive tax.
	itemDiscount int64
	discount     int64 // With the item's own.
	tax          int64
}

// newBill shares the discount among the rows in proportion to their amounts, and then taxes each.
func (s *Stripe) newBill(rows []billRow, extras Extras) bill {
	b := bill{rows: rows, extras: extras}
	var base int64
	for _, row := range rows {
		base += max(row.amount-row.itemDiscount, 0)
	}
	left := min(extras.Discount, base)
	for i := range rows {
		row := &rows[i]
		row.discount = row.itemDiscount
		if own := row.amount - row.itemDiscount; own > 0 {
			share := left * own / base
			row.discount += share
			left, base = left-share, base-own
		}
		row.tax = extras.taxOn(row.amount - row.discount)
	}
	if extras.ShippingRate != "" {
		b.rate = get[*shippingRate](s, extras.ShippingRate)
		b.shipping = billRow{amount: b.rate.FixedAmount.Amount, tax: extras.taxOn(b.rate.FixedAmount.Amount)}
	}
	return b
}

func (e Extras) taxOn(amount int64) int64 {
	if amount < 0 {
		return -e.taxOn(-amount)
	}
	whole := int64(100)
	if e.TaxInclusive {
		whole += e.TaxPercent
	}
	return (amount*e.TaxPercent + whole/2) / whole
}

// items adds up the rows, without the shipping.
func (b bill) items() (sum billRow) {
	for _, row := range b.rows {
		sum.amount += row.amount
		sum.itemDiscount += row.itemDiscount
		sum.discount += row.discount
		sum.tax += row.tax
	}
	return sum
}

func (b bill) totalOf(row billRow) int64 {
	if b.extras.TaxInclusive {
		return row.amount - row.discount
	}
	return row.amount - row.discount + row.tax
}

func (b bill) tax() int64 { return b.items().tax + b.shipping.tax }

func (b bill) total() int64 { return b.totalOf(b.items()) + b.totalOf(b.shipping) }

// converted returns the bill in another currency, in which it comes to total. The first row takes up the rounding.
func (b bill) converted(total int64) bill {
	was := b.total()
	scale := func(r billRow) billRow {
		return billRow{r.amount * total / was, r.itemDiscount * total / was, r.discount * total / was, r.tax * total / was}
	}
	out := b
	out.rows, out.shipping = nil, scale(b.shipping)
	for _, row := range b.rows {
		out.rows = append(out.rows, scale(row))
	}
	out.rows[0].amount += total - out.total()
	return out
}

type shippingRate struct {
	header
	Active      bool        `json:"active"`
	DisplayName string      `json:"display_name"`
	FixedAmount fixedAmount `json:"fixed_amount"`
	Metadata    Metadata    `json:"metadata"`
	Type        string      `json:"type"`
}

type fixedAmount struct {
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

func (r *shippingRate) render(view) any { return r }

// AddShippingRate adds a way of shipping and returns its ID. The currency defaults to usd.
func (s *Stripe) AddShippingRate(name string, amount int64, currency string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return store(s, &shippingRate{
		header: s.newHeader("shr", "shipping_rate"), Active: true, DisplayName: name,
		FixedAmount: fixedAmount{Amount: amount, Currency: cmp.Or(currency, defaultCurrency)}, Type: "fixed_amount",
	}).ID
}

type shippingCost struct {
	AmountSubtotal int64 `json:"amount_subtotal"`
	AmountTax      int64 `json:"amount_tax"`
	AmountTotal    int64 `json:"amount_total"`
	ShippingRate   ref   `json:"shipping_rate"`
}

// shippingCost renders the field of that name, of the session or invoice that v shows.
func (b bill) shippingCost(v view) *shippingCost {
	if b.rate == nil {
		return nil
	}
	return &shippingCost{
		AmountSubtotal: b.shipping.amount, AmountTax: b.shipping.tax, AmountTotal: b.totalOf(b.shipping),
		ShippingRate: link(v.into("shipping_cost"), "shipping_rate", b.rate),
	}
}
