package stripesim

import "slices"

type invoicePayment struct {
	header
	AmountPaid        *int64             `json:"amount_paid"`
	AmountRequested   int64              `json:"amount_requested"`
	Currency          string             `json:"currency"`
	Invoice           ref                `json:"invoice"`
	IsDefault         bool               `json:"is_default"`
	Payment           paymentSource      `json:"payment"`
	Status            string             `json:"status"`
	StatusTransitions paymentTransitions `json:"status_transitions"`

	invoice *invoice
	intent  *paymentIntent
}

type paymentSource struct {
	PaymentIntent ref    `json:"payment_intent"`
	Type          string `json:"type"`
}

type paymentTransitions struct {
	CanceledAt moment `json:"canceled_at"`
	PaidAt     moment `json:"paid_at"`
}

func (p *invoicePayment) render(v view) any {
	out := *p
	out.Invoice = link(v, "invoice", p.invoice)
	out.Payment = paymentSource{PaymentIntent: link(v.into("payment"), "payment_intent", p.intent), Type: "payment_intent"}
	return &out
}

// PayInvoice tries to collect what remains of an unpaid invoice, one-off or of a subscription, even one that has ended.
func (s *Stripe) PayInvoice(invoiceID string, outcome Outcome) Result {
	return s.onUnpaidInvoice(invoiceID, func(in *invoice) { s.collect(in, outcome) })
}

// PayPart pays an amount of an invoice with a PaymentIntent of its own, which the result names. The
// invoice stays open until its parts add up.
func (s *Stripe) PayPart(invoiceID string, amount int64) Result {
	return s.act(func() Result {
		in := get[*invoice](s, invoiceID)
		in.requireUnpaid()
		require(amount > 0 && amount <= in.AmountRemaining, "cannot pay %d of %d", amount, in.AmountRemaining)
		p := Payment{Amount: amount, Currency: in.Currency, Buyer: Buyer{Customer: in.customer.ID}, Application: string(in.Application)}
		pi := s.createPayment(p, nil)
		s.addPayment(in, pi)
		s.attempt(pi, Succeeds)
		return pi.result()
	})
}

// NamePayment sets metadata.order_id on the PaymentIntent of an unpaid invoice, as a shop does before
// its buyer pays. Stripe has no event for that.
func (s *Stripe) NamePayment(invoiceID, orderID string) Result {
	return s.onUnpaidInvoice(invoiceID, func(in *invoice) {
		pi := s.paymentOf(in)
		pi.Metadata = pi.Metadata.with(Metadata{"order_id": orderID})
	})
}

// collect does nothing if nothing is due.
func (s *Stripe) collect(in *invoice, outcome Outcome) {
	if in.unpaid() && outcome != NotTried {
		s.attempt(s.paymentOf(in), outcome)
	}
}

// paymentOf returns the invoice's own PaymentIntent, and makes it if need be.
func (s *Stripe) paymentOf(in *invoice) *paymentIntent {
	if in.intent != nil {
		return in.intent
	}
	pi := s.createPayment(Payment{
		Amount: in.AmountRemaining, Currency: in.Currency, Description: in.paymentDescription(),
		Buyer: Buyer{Customer: in.customer.ID}, Application: string(in.Application), OrderReference: in.ID,
	}, func(pi *paymentIntent) {
		s.attachPayment(in, pi)
	})
	pi.Metadata = pi.Metadata.withOrderID(in.paymentOrderID)
	return pi
}

func (in *invoice) paymentDescription() string {
	switch {
	case in.subscription == nil:
		return "Payment for Invoice"
	case in.BillingReason == "subscription_create":
		return "Subscription creation"
	}
	return "Subscription update"
}

// attachPayment makes pi the invoice's own PaymentIntent.
func (s *Stripe) attachPayment(in *invoice, pi *paymentIntent) {
	in.intent = pi
	s.addPayment(in, pi).IsDefault = true
}

func (s *Stripe) addPayment(in *invoice, pi *paymentIntent) *invoicePayment {
	pi.invoice = in
	pi.invoicePayment = store(s, &invoicePayment{
		header: s.newHeader("inpay", "invoice_payment"), AmountRequested: pi.Amount, Currency: in.Currency,
		Status: "open", invoice: in, intent: pi,
	}, &s.invoicePayments, &in.payments)
	return pi.invoicePayment
}

// setRemaining keeps the invoice's own PaymentIntent asking for what is left.
func (in *invoice) setRemaining(amount int64) {
	in.AmountRemaining = amount
	if pi := in.intent; pi != nil && pi.awaitsBuyer() && amount > 0 {
		pi.Amount, pi.invoicePayment.AmountRequested = amount, amount
	}
}

// applyPayment credits a payment that has succeeded to its invoice.
func (s *Stripe) applyPayment(pi *paymentIntent) {
	in, p := pi.invoice, pi.invoicePayment
	p.Status, p.AmountPaid, p.StatusTransitions.PaidAt = "paid", new(pi.AmountReceived), moment(s.now())
	credit := func() {
		in.AmountPaid += pi.AmountReceived
		in.setRemaining(in.AmountRemaining - pi.AmountReceived)
		if p.IsDefault {
			in.AttemptCount++
		}
	}
	if pi.AmountReceived < in.AmountRemaining {
		s.update("invoice.updated", in, credit)
	} else {
		s.cancelInvoicePayment(in, "duplicate")
		s.closeInvoice(in, credit)
	}
	if !s.version.BeforeBasil() {
		s.emit("invoice_payment.paid", p)
	}
	s.restoreSubscription(in)
}

// cancelInvoicePayment cancels the invoice's own PaymentIntent, if that is still open.
func (s *Stripe) cancelInvoicePayment(in *invoice, reason text) {
	i := slices.IndexFunc(in.payments, func(p *invoicePayment) bool { return p.Status == "open" })
	if i < 0 {
		return
	}
	p := in.payments[i]
	p.Status, p.StatusTransitions.CanceledAt = "canceled", moment(s.now())
	s.cancelPayment(p.intent, reason)
}
