package stripe

import "cmp"

// sessionWire is a Checkout Session.
type sessionWire struct {
	commonWire
	Mode              string `json:"mode"`
	PaymentStatus     Status `json:"payment_status"`
	AmountTotal       int64  `json:"amount_total"`
	ClientReferenceID Text   `json:"client_reference_id"`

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

	if w.LineItems == nil {
		// Events never include a session's lines, so all of them are still to be fetched.
		s.MoreItems = true
	} else {
		s.Items, s.MoreItems = itemsOf(*w.LineItems)
	}
	return put(&r.into.Sessions, s)
}

// sessionLineWire is a line item of a Checkout Session.
type sessionLineWire struct {
	Description Text      `json:"description"`
	Quantity    int64     `json:"quantity"`
	AmountTotal int64     `json:"amount_total"`
	Price       priceWire `json:"price"`
}

func (w sessionLineWire) item() Item {
	return newItem(w.Description, w.Price, w.Quantity, w.AmountTotal)
}
