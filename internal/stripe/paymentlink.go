package stripe

// paymentLinkWire is a Payment Link.
type paymentLinkWire struct {
	commonWire
}

func (w *paymentLinkWire) read(r reading) *Object {
	link := &PaymentLink{ID: w.ID, AsOf: r.asOf, Metadata: w.Metadata}
	r.into.Related.PaymentLinks = append(r.into.Related.PaymentLinks, link)
	return nil
}
