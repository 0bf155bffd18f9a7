package billing

import (
	"context"
	"net/url"
	"strconv"

	"paidonce/internal/stripe"
)

// A listing is one of Stripe's lists with a filter.
type listing struct {
	path  string
	query url.Values
}

// listings returns where an object of the reference could be.
func (a *attempt) listings() []listing {
	// Stripe can finish a request long after answering it with 500.
	window := url.Values{
		"created[gte]": {strconv.FormatInt(a.rec.since.Unix(), 10)},
		"created[lte]": {strconv.FormatInt(a.rec.sent.Add(keyLife).Unix(), 10)},
	}
	ofPayment := listing{refundsPath, url.Values{"payment_intent": {a.payment}}}
	// After a refusal the reference's earlier body may have been for another
	// payment, or for the other kind of object.
	anyBody := a.rec.state == refused
	switch {
	case a.scope == refundScope && anyBody:
		return []listing{ofPayment, {refundsPath, window}}
	case a.scope == refundScope:
		return []listing{ofPayment}
	case anyBody:
		return []listing{{sessionsPath, window}, {intentsPath, window}}
	case a.rec.state == unsent:
		return nil
	}
	return []listing{{a.path, window}}
}

// search returns the reference's object, or nil if Stripe has none that counts.
// It uses lists, because Stripe's search API lags behind writes.
func (a *attempt) search(ctx context.Context) (*object, error) {
	if a.scope == captureScope {
		o, err := read(a.Stripe.Get(ctx, a.objectPath(stripe.ID(a.payment)), nil))
		if err != nil || !a.owns(o) {
			return nil, err
		}
		return &o, nil
	}
	for _, list := range a.listings() {
		for answer, err := range a.Stripe.List(ctx, list.path, list.query) {
			o, err := read(answer, err)
			if err != nil {
				return nil, err
			}
			if a.owns(o) && o.Status != stripe.Expired {
				return &o, nil
			}
		}
	}
	return nil, nil
}

// owns reports whether an object was made for this request's reference.
func (a *attempt) owns(o object) bool {
	reference, digest := a.scope.marksOf(o)
	// A session's own PaymentIntent has the reference too, but no digest.
	return reference == a.reference && (digest != "" || a.scope != saleScope)
}
