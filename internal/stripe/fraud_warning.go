package stripe

// fraudWarningWire is an early fraud warning.
type fraudWarningWire struct {
	commonWire
	FraudType  Text  `json:"fraud_type"`
	Actionable *bool `json:"actionable"`

	PaymentIntent ref[*intentWire] `json:"payment_intent"`
	Charge        ref[*chargeWire] `json:"charge"`
}

func (w *fraudWarningWire) read(r reading) *Object {
	warning := &FraudWarning{
		Object:     r.object(&w.commonWire, 0),
		FraudType:  w.FraudType,
		Actionable: w.Actionable == nil || *w.Actionable,
	}
	warning.Links.Intent = w.PaymentIntent.follow(r)
	warning.Links.Charge = w.Charge.follow(r)
	return put(&r.into.FraudWarnings, warning)
}
