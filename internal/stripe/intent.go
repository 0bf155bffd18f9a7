package stripe

import "cmp"

// intentWire is a PaymentIntent.
type intentWire struct {
	commonWire
	Amount         int64 `json:"amount"`
	AmountReceived int64 `json:"amount_received"`
	PaymentDetails struct {
		OrderReference Text `json:"order_reference"`
	} `json:"payment_details"`

	Invoice      ref[*invoiceWire] `json:"invoice"`       // before basil
	Charges      list[chargeWire]  `json:"charges"`       // before 2022-11-15
	LatestCharge ref[*chargeWire]  `json:"latest_charge"` // from 2022-11-15

	ReceiptEmail     Text      `json:"receipt_email"`
	Shipping         *Shipping `json:"shipping"`
	LastPaymentError *struct {
		PaymentMethod struct {
			BillingDetails contactWire `json:"billing_details"`
		} `json:"payment_method"`
	} `json:"last_payment_error"`
}

func (w *intentWire) read(r reading) *Object {
	i := &Intent{
		Object:   r.object(&w.commonWire, w.Amount),
		Declined: w.Status == RequiresPaymentMethod && w.LastPaymentError != nil,

		OrderReference: w.PaymentDetails.OrderReference,
	}
	if i.Status == Succeeded {
		i.Received = cmp.Or(w.AmountReceived, w.Amount)
	}

	i.Links.Intent = i.ID
	i.Links.Invoice = w.Invoice.follow(r)
	i.Links.Charge = w.LatestCharge.id
	for charge := range w.Charges.all {
		w.addCharge(r, charge)
	}
	if w.LatestCharge.expanded != nil {
		w.addCharge(r, w.LatestCharge.expanded)
	}

	i.Buyer.Email = w.ReceiptEmail
	if w.LastPaymentError != nil {
		// Failed charges are not kept, so this may be the only place that names the buyer.
		details := w.LastPaymentError.PaymentMethod.BillingDetails
		i.Buyer = i.Buyer.Or(Buyer{Email: details.Email, Name: details.Name})
	}
	i.Shipping = firstShipping(w.Shipping)
	return put(&r.into.Intents, i)
}

// addCharge reads a charge that came inside the PaymentIntent, and links it to
// the PaymentIntent whether or not the charge names it.
func (w *intentWire) addCharge(r reading, charge wire) {
	added := r.add(charge)
	if added != nil {
		added.Links.Intent = w.ID
	}
}
