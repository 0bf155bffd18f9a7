package stripe

import (
	"cmp"

	"paidonce/internal/money"
)

// sessionWire is a Checkout Session.
type sessionWire struct {
	commonWire
	Mode              string            `json:"mode"`
	PaymentStatus     Status            `json:"payment_status"`
	AmountTotal       int64             `json:"amount_total"`
	ClientReferenceID Text              `json:"client_reference_id"`
	PaymentLink       ID                `json:"payment_link"`
	CustomFields      []customFieldWire `json:"custom_fields"`
	InvoiceCreation   struct {
		Enabled bool `json:"enabled"`
	} `json:"invoice_creation"`

	AmountSubtotal *int64 `json:"amount_subtotal"`
	TotalDetails   struct {
		AmountDiscount int64 `json:"amount_discount"`
		AmountShipping int64 `json:"amount_shipping"`
		AmountTax      int64 `json:"amount_tax"`
	} `json:"total_details"`
	ShippingRate       ID               `json:"shipping_rate"` // before 2022-08-01
	ShippingCost       shippingCostWire `json:"shipping_cost"` // from 2022-08-01
	CurrencyConversion struct {
		AmountTotal    int64          `json:"amount_total"`
		SourceCurrency money.Currency `json:"source_currency"`
	} `json:"currency_conversion"` // before basil

	PaymentIntent ref[*intentWire]       `json:"payment_intent"`
	Invoice       ref[*invoiceWire]      `json:"invoice"`
	Subscription  ref[*subscriptionWire] `json:"subscription"`
	LineItems     *list[sessionLineWire] `json:"line_items"` // only if expanded

	CustomerEmail        Text        `json:"customer_email"`
	CustomerDetails      contactWire `json:"customer_details"`
	Shipping             *Shipping   `json:"shipping"`         // before 2022-08-01
	ShippingDetails      *Shipping   `json:"shipping_details"` // from 2022-08-01
	CollectedInformation struct {
		ShippingDetails *Shipping `json:"shipping_details"`
	} `json:"collected_information"` // from basil
}

func (w *sessionWire) read(r reading) *Object {
	s := &Session{
		Object:            r.object(&w.commonWire, w.AmountTotal),
		Setup:             w.Mode == "setup",
		ClientReferenceID: w.ClientReferenceID,
		PaymentLink:       w.PaymentLink,
		Invoiced:          w.InvoiceCreation.Enabled || w.Mode == "subscription",
	}
	s.Links.Intent = w.PaymentIntent.follow(r)
	s.Links.Invoice = w.Invoice.follow(r)
	s.Links.Begins = w.Subscription.follow(r)

	// Before sessions had a status, Stripe only sent events about completed ones.
	s.Status = cmp.Or(s.Status, Complete)
	s.Settled = s.Status == Complete && (w.PaymentStatus == Paid || w.PaymentStatus == "no_payment_required")

	s.Buyer.Email = cmp.Or(w.CustomerDetails.Email, w.CustomerEmail)
	s.Buyer.Name = w.CustomerDetails.Name
	s.Shipping = firstShipping(w.CollectedInformation.ShippingDetails, w.ShippingDetails, w.Shipping)
	if s.Shipping != nil {
		s.Shipping.Phone = cmp.Or(s.Shipping.Phone, w.CustomerDetails.Phone)
	}

	s.Billing = w.CustomerDetails.billing()
	for _, field := range w.CustomFields {
		s.CustomFields = append(s.CustomFields, field.answer())
	}

	s.ShippingRate = cmp.Or(w.ShippingCost.ShippingRate, w.ShippingRate)
	s.Breakdown = checkoutBreakdown(w.AmountSubtotal, Breakdown{
		Discount: w.TotalDetails.AmountDiscount,
		Shipping: w.TotalDetails.AmountShipping,
		Tax:      w.TotalDetails.AmountTax,
		Total:    w.AmountTotal,
	})
	if source := lower(w.CurrencyConversion.SourceCurrency); source != "" && source != s.Total.Currency {
		s.ConvertedFrom = source.Of(w.CurrencyConversion.AmountTotal)
		s.Presentment = s.Total
	}

	if w.LineItems == nil {
		// Events never include a session's lines, so all of them are still to be fetched.
		s.MoreItems = true
	} else {
		s.Items, s.MoreItems = itemsOf(r, *w.LineItems, s.Total.Currency)
	}
	return put(&r.into.Sessions, s)
}

// sessionLineWire is a line item of a Checkout Session.
type sessionLineWire struct {
	Description    Text       `json:"description"`
	Quantity       int64      `json:"quantity"`
	AmountTotal    int64      `json:"amount_total"`
	AmountSubtotal *int64     `json:"amount_subtotal"`
	AmountDiscount int64      `json:"amount_discount"`
	AmountTax      int64      `json:"amount_tax"`
	Price          *priceWire `json:"price"`
}

func (w sessionLineWire) item(r reading, _ money.Currency) Item {
	item := r.newItem(w.Description, w.Price, w.Quantity)
	item.Amount = w.AmountTotal
	item.Breakdown = checkoutBreakdown(w.AmountSubtotal, Breakdown{
		Discount: w.AmountDiscount,
		Tax:      w.AmountTax,
		Total:    w.AmountTotal,
	})
	return item
}

// customFieldWire is a question at Checkout. The answer is under the name of its type.
type customFieldWire struct {
	Key   Text `json:"key"`
	Label struct {
		Custom Text `json:"custom"`
	} `json:"label"`
	Text     answerWire `json:"text"`
	Numeric  answerWire `json:"numeric"`
	Dropdown answerWire `json:"dropdown"`
}

type answerWire struct {
	Value   Text `json:"value"`
	Options []struct {
		Label Text `json:"label"`
		Value Text `json:"value"`
	} `json:"options"`
}

func (w customFieldWire) answer() CustomField {
	field := CustomField{
		Key:   w.Key,
		Label: cmp.Or(w.Label.Custom, w.Key),
		Value: cmp.Or(w.Text.Value, w.Numeric.Value, w.Dropdown.Value),
	}
	for _, option := range w.Dropdown.Options {
		if option.Value == field.Value {
			field.Choice = option.Label
		}
	}
	return field
}
