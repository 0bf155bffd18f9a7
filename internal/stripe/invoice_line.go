package stripe

import (
	"cmp"

	"paidonce/internal/money"
)

// invoiceLineWire is a line of an invoice.
type invoiceLineWire struct {
	Description Text  `json:"description"`
	Quantity    int64 `json:"quantity"`
	Amount      int64 `json:"amount"`
	Period      struct {
		Start Time `json:"start"`
		End   Time `json:"end"`
	} `json:"period"`

	DiscountAmounts     []portionWire `json:"discount_amounts"`
	PretaxCreditAmounts []portionWire `json:"pretax_credit_amounts"` // the discounts, and billing credits
	TaxAmounts          []portionWire `json:"tax_amounts"`           // before basil
	Taxes               []portionWire `json:"taxes"`                 // from basil

	Plan    *planWire  `json:"plan"`  // before basil
	Price   *priceWire `json:"price"` // before basil
	Pricing struct {
		PriceDetails struct {
			Price   ID `json:"price"`
			Product ID `json:"product"`
		} `json:"price_details"`
	} `json:"pricing"` // from basil

	Type      string `json:"type"`      // before basil
	Proration bool   `json:"proration"` // before basil
	Parent    struct {
		Type                    string `json:"type"`
		SubscriptionItemDetails struct {
			Proration bool `json:"proration"`
		} `json:"subscription_item_details"`
		InvoiceItemDetails struct {
			Proration bool `json:"proration"`
		} `json:"invoice_item_details"`
	} `json:"parent"` // from basil
}

func (w invoiceLineWire) item(r reading, _ money.Currency) Item {
	item := r.newItem(w.Description, priceOrPlan(w.Price, w.Plan), w.Quantity)
	item.Price = cmp.Or(item.Price, w.Pricing.PriceDetails.Price)
	item.Product = cmp.Or(item.Product, w.Pricing.PriceDetails.Product)
	item.Plan = cmp.Or(item.Plan, Text(item.Price))
	item.Billed = cmp.Or(item.Billed, w.billed())
	item.PeriodStart, item.PeriodEnd = w.Period.Start, w.Period.End
	item.Proration = w.isProration()

	b := &Breakdown{Subtotal: w.Amount, Discount: max(sumOf(w.DiscountAmounts), sumOf(w.PretaxCreditAmounts))}
	b.Tax, b.TaxIncluded = taxesOf(w.Taxes, w.TaxAmounts)
	b.Total = b.Subtotal - b.Discount + b.added()
	item.Amount, item.Breakdown = w.Amount, b
	return item
}

// billed tells from where the line came from whether it recurs. A proration can
// come as an invoice item, although it is for a recurring price.
func (w invoiceLineWire) billed() Billed {
	switch {
	case w.Type == "subscription" || w.Parent.Type == "subscription_item_details" || w.isProration():
		return Recurring
	case w.Type == "invoiceitem" || w.Parent.Type == "invoice_item_details":
		return OneTime
	}
	return ""
}

func (w invoiceLineWire) isProration() bool {
	return w.Proration || w.Parent.SubscriptionItemDetails.Proration || w.Parent.InvoiceItemDetails.Proration
}
