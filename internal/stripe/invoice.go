package stripe

import "cmp"

// invoiceWire is an invoice.
type invoiceWire struct {
	commonWire
	Date          Time  `json:"date"` // the name of created before 2019
	Paid          bool  `json:"paid"` // read only if the invoice has no status
	AmountDue     int64 `json:"amount_due"`
	AmountPaid    int64 `json:"amount_paid"`
	BillingReason Text  `json:"billing_reason"`
	AttemptCount  int   `json:"attempt_count"`

	PaymentIntent ref[*intentWire]         `json:"payment_intent"` // before basil
	Charge        ref[*chargeWire]         `json:"charge"`         // before basil
	Payments      list[invoicePaymentWire] `json:"payments"`       // from basil
	Subscription  ID                       `json:"subscription"`   // before basil
	Parent        struct {
		SubscriptionDetails struct {
			Subscription ID `json:"subscription"`
		} `json:"subscription_details"`
	} `json:"parent"` // from basil
	Lines list[invoiceLineWire] `json:"lines"`

	CustomerEmail    Text      `json:"customer_email"`
	CustomerName     Text      `json:"customer_name"`
	CustomerShipping *Shipping `json:"customer_shipping"`
	ShippingDetails  *Shipping `json:"shipping_details"`
}

func (w *invoiceWire) read(r reading) *Object {
	i := &Invoice{
		Object:       r.object(&w.commonWire, max(w.AmountDue, w.AmountPaid)),
		Subscription: cmp.Or(w.Subscription, w.Parent.SubscriptionDetails.Subscription),
		Collected:    w.AmountPaid,
		Reason:       w.BillingReason,
		Attempts:     w.AttemptCount,
		Proration:    w.onlyProrates(),
	}
	i.Created = cmp.Or(w.Created, w.Date, i.Created)
	if i.Status == "" && w.Paid {
		i.Status = Paid
	}

	i.Links.Invoice = i.ID
	i.Links.Intent = w.PaymentIntent.follow(r)
	i.Links.Charge = w.Charge.follow(r)
	if w.BillingReason == "subscription_create" {
		i.Links.Begins = i.Subscription
	}
	for payment := range w.Payments.all {
		payment.Invoice = ref[*invoiceWire]{id: i.ID}
		r.add(payment)
	}

	i.Buyer.Email = w.CustomerEmail
	i.Buyer.Name = w.CustomerName
	i.Shipping = firstShipping(w.ShippingDetails, w.CustomerShipping)

	i.Items, i.MoreItems = itemsOf(w.Lines)
	for line := range w.Lines.all {
		i.PeriodEnd = max(i.PeriodEnd, line.Period.End)
	}
	return put(&r.into.Invoices, i)
}

// onlyProrates reports whether the invoice is for a change to a subscription
// and all of its lines are prorations, so that it bills no new period.
func (w *invoiceWire) onlyProrates() bool {
	for line := range w.Lines.all {
		if !line.isProration() {
			return false
		}
	}
	return w.BillingReason == "subscription_update"
}

// invoiceLineWire is a line of an invoice.
type invoiceLineWire struct {
	Description Text  `json:"description"`
	Quantity    int64 `json:"quantity"`
	Amount      int64 `json:"amount"`
	Period      struct {
		End Time `json:"end"`
	} `json:"period"`

	Plan    planWire  `json:"plan"`  // before basil
	Price   priceWire `json:"price"` // before basil
	Pricing struct {
		PriceDetails struct {
			Price   ID `json:"price"`
			Product ID `json:"product"`
		} `json:"price_details"`
	} `json:"pricing"` // from basil

	Proration bool `json:"proration"` // before basil
	Parent    struct {
		SubscriptionItemDetails struct {
			Proration bool `json:"proration"`
		} `json:"subscription_item_details"`
		InvoiceItemDetails struct {
			Proration bool `json:"proration"`
		} `json:"invoice_item_details"`
	} `json:"parent"` // from basil
}

func (w invoiceLineWire) item() Item {
	return newItem(w.Description, w.price(), w.Quantity, w.Amount)
}

// price returns the line's price from wherever its API version keeps it.
func (w invoiceLineWire) price() priceWire {
	if w.Price.ID != "" {
		return w.Price
	}
	if details := w.Pricing.PriceDetails; details.Price != "" {
		return priceWire{ID: details.Price, Product: details.Product}
	}
	return w.Plan.price()
}

func (w invoiceLineWire) isProration() bool {
	return w.Proration || w.Parent.SubscriptionItemDetails.Proration || w.Parent.InvoiceItemDetails.Proration
}
