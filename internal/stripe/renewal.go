package stripe

// From basil on, a payment names neither its invoice nor its subscription. These descriptions, which Stripe writes
// on the PaymentIntent and its charge, are the only sign of them. Anyone can write the same words, so they may
// decide what is read first, and never what an order is.
const (
	paysFirstInvoice Text = "Subscription creation"
	paysLaterInvoice Text = "Subscription update"
)

// Renews reports whether the payload shows that the event is part of a subscription's renewal. The payment for
// a change of plan looks the same, but its invoice and its subscription do not.
func (e *Event) Renews() bool {
	if e.Subject == nil {
		return false
	}
	switch e.Kind {
	case KindInvoice:
		return e.Invoices[0].Reason == "subscription_cycle"
	case KindIntent, KindCharge:
		return e.Subject.Description == paysLaterInvoice
	case KindSubscription:
		return e.nextPeriod
	}
	return false
}

// PaysInvoice reports whether the payload suggests that the event's sale is an invoice with a payment.
func (e *Event) PaysInvoice() bool {
	if e.Subject == nil {
		return false
	}
	switch e.Kind {
	case KindInvoice:
		return e.Renews() && e.Subject.Total.Amount > 0
	case KindIntent, KindCharge:
		return e.Renews() || e.Subject.Description == paysFirstInvoice
	}
	return e.Kind == KindInvoicePayment
}
