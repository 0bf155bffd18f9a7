package stripesim

type fraudWarning struct {
	header
	Actionable    bool   `json:"actionable"`
	Charge        ref    `json:"charge"`
	FraudType     string `json:"fraud_type"`
	PaymentIntent ref    `json:"payment_intent"`

	intent *paymentIntent
}

func (w *fraudWarning) render(v view) any {
	out := *w
	out.Charge, out.PaymentIntent = link(v, "charge", w.intent.charge), link(v, "payment_intent", w.intent)
	return &out
}

// WarnOfFraud has the card's issuer report a payment as fraud. The warning is actionable until the
// payment is disputed or fully refunded.
func (s *Stripe) WarnOfFraud(paymentIntentID string) Result {
	return s.act(func() Result {
		pi := get[*paymentIntent](s, paymentIntentID)
		pi.requireStatus("succeeded")
		w := store(s, &fraudWarning{
			header: s.newHeader("issfr", "radar.early_fraud_warning"), Actionable: pi.canAvertDispute(),
			FraudType: "made_with_stolen_card", intent: pi,
		}, &s.fraudWarnings, &pi.fraudWarnings)
		s.emit("radar.early_fraud_warning.created", w)
		r := pi.result()
		r.FraudWarning = w.ID
		return r
	})
}

func (pi *paymentIntent) canAvertDispute() bool { return len(pi.disputes) == 0 && !pi.charge.Refunded }

func (s *Stripe) reviewFraudWarnings(pi *paymentIntent) {
	for _, w := range pi.fraudWarnings {
		s.update("radar.early_fraud_warning.updated", w, func() { w.Actionable = w.Actionable && pi.canAvertDispute() })
	}
}

func (s *Stripe) listFraudWarnings(c *call) any {
	return pageOfPayment(c, s.fraudWarnings, func(pi *paymentIntent) []*fraudWarning { return pi.fraudWarnings })
}
