package stripesim

import (
	"fmt"

	"paidonce/internal/money"
)

type invoiceLine struct {
	identity
	Amount          int64            `json:"amount"`
	Currency        string           `json:"currency"`
	Description     string           `json:"description"`
	DiscountAmounts []discountAmount `json:"discount_amounts"`
	Discountable    bool             `json:"discountable"`
	Discounts       []string         `json:"discounts"`
	Invoice         string           `json:"invoice"`
	Livemode        bool             `json:"livemode"`
	Metadata        Metadata         `json:"metadata"`
	Period          period           `json:"period"`
	Quantity        int64            `json:"quantity"`
	*basilLine
	*legacyLine

	invoice     *invoice
	price       *price
	unit        int64
	row         billRow
	item        *subscriptionItem // Nil for a one-time charge.
	invoiceItem string            // Empty for a subscription's period.
	proration   bool
}

type basilLine struct {
	Parent  lineParent  `json:"parent"`
	Pricing linePricing `json:"pricing"`
	Taxes   []tax       `json:"taxes"`
}

type legacyLine struct {
	lineOrigin
	Price      ref         `json:"price"`
	TaxAmounts []legacyTax `json:"tax_amounts"`
	Type       string      `json:"type"`
}

type lineParent struct {
	InvoiceItemDetails      *lineOrigin `json:"invoice_item_details"`
	SubscriptionItemDetails *lineOrigin `json:"subscription_item_details"`
	Type                    string      `json:"type"`
}

type lineOrigin struct {
	InvoiceItem      text   `json:"invoice_item"`
	Proration        bool   `json:"proration"`
	Subscription     text   `json:"subscription"`
	SubscriptionItem string `json:"subscription_item,omitzero"`
}

type period struct {
	End   int64 `json:"end"`
	Start int64 `json:"start"`
}

type linePricing struct {
	PriceDetails      priceDetails `json:"price_details"`
	Type              string       `json:"type"`
	UnitAmountDecimal text         `json:"unit_amount_decimal"`
}

type priceDetails struct {
	Price   string `json:"price"`
	Product string `json:"product"`
}

func (l *invoiceLine) render(v view) any {
	out, in := *l, l.invoice
	out.DiscountAmounts = in.discountAmounts(l.row)
	if l.row.itemDiscount > 0 {
		out.Discounts = []string{in.itemDiscountID()}
	}
	origin := lineOrigin{
		InvoiceItem: text(l.invoiceItem), Proration: l.proration,
		Subscription: text(idOf(in.subscription)), SubscriptionItem: idOf(l.item),
	}
	taxable := in.bill.totalOf(l.row) - l.row.tax
	if v.legacy {
		out.legacyLine = &legacyLine{
			lineOrigin: origin, Price: ref{l.price.render(view{legacy: true})},
			TaxAmounts: in.legacyTaxes(l.row.tax, taxable), Type: "invoiceitem",
		}
		if l.invoiceItem == "" {
			out.Type = "subscription"
		}
		return &out
	}
	out.basilLine = &basilLine{
		Parent:  lineParent{InvoiceItemDetails: &origin, Type: "invoice_item_details"},
		Pricing: linePricing{PriceDetails: priceDetails{Price: l.price.ID, Product: l.price.product.ID}, Type: "price_details"},
		Taxes:   in.taxes(l.row.tax, taxable),
	}
	if l.item != nil {
		out.Parent = lineParent{SubscriptionItemDetails: &origin, Type: "subscription_item_details"}
	}
	if !l.proration && l.price.UnitAmount != nil {
		out.Pricing.UnitAmountDecimal = unitAmountOf(l.unit).UnitAmountDecimal
	}
	return &out
}

func (s *Stripe) newInvoiceLine(l line, part step) *invoiceLine {
	return &invoiceLine{
		identity: s.newLineIdentity("il", "line_item"), Amount: part.amount, Currency: l.currency,
		Description: l.price.product.Name, Discountable: true, Livemode: s.Livemode,
		Period: period{Start: s.now(), End: s.now()}, Quantity: part.quantity, price: l.price, unit: part.unit,
	}
}

// oneTimeLines bills each line of a basket once.
func (s *Stripe) oneTimeLines(b basket) (lines []*invoiceLine) {
	for _, l := range b {
		made := s.newInvoiceLine(l, step{quantity: l.quantity, unit: l.steps()[0].unit, amount: l.amount()})
		made.invoiceItem, made.row.itemDiscount = s.newID("ii"), l.discount
		lines = append(lines, made)
	}
	return lines
}

// periodLines bills a subscription's item for a period. A graduated price gets a line for each tier that it reaches.
func (s *Stripe) periodLines(item *subscriptionItem, l line, billed period, trial bool) (lines []*invoiceLine) {
	name, steps := l.price.product.Name, l.steps()
	if trial {
		steps = []step{{quantity: l.quantity}}
	}
	for i, part := range steps {
		made := s.newInvoiceLine(l, part)
		made.item, made.Period, made.Metadata = item, billed, item.owner.Metadata
		rate := money.Currency(l.currency).Of(part.unit).String()
		if size := l.price.spec.PackageSize; size > 0 {
			rate += fmt.Sprintf(" per %d", size)
		}
		switch {
		case trial:
			made.Description = "Trial period for " + name
		case l.price.TiersMode == "graduated":
			made.Description = fmt.Sprintf("%d × %s (Tier %d at %s / %s)", part.quantity, name, i+1, rate, l.price.Recurring.Interval)
		default:
			made.Description = fmt.Sprintf("%d × %s (at %s / %s)", part.quantity, name, rate, l.price.Recurring.Interval)
		}
		lines = append(lines, made)
	}
	if !trial {
		lines[0].row.itemDiscount = l.discount
	}
	return lines
}
