package billing

import "paidonce/internal/stripe"

// scope is a set of references. Sessions and PaymentIntents share one, since
// either takes the money for a sale.
type scope string

const (
	saleScope    scope = "sale"
	refundScope  scope = "refund"
	captureScope scope = "capture"
)

// markKeys are the metadata keys that paidonce writes on an object, beside the
// shop's own. They let it recognise the object without the record.
type markKeys struct {
	reference string
	digest    string // tells the same request from another
}

// A capture marks the PaymentIntent that it captures, so it needs other keys than the sale has.
var scopeKeys = map[scope]markKeys{
	saleScope:    {stripe.ReferenceKey, stripe.RequestKey},
	refundScope:  {"paidonce_refund", stripe.RequestKey},
	captureScope: {"paidonce_capture", "paidonce_capture_request"},
}

// marks returns the metadata that marks an object as a request's.
func (s scope) marks(reference, digest string) stripe.Metadata {
	return stripe.Metadata{scopeKeys[s].reference: reference, scopeKeys[s].digest: digest}
}

// marksOf reads what marks wrote.
func (s scope) marksOf(o object) (reference, digest string) {
	return o.Metadata[scopeKeys[s].reference], o.Metadata[scopeKeys[s].digest]
}

// isMarkKey reports whether a metadata key is one that paidonce writes.
func isMarkKey(key string) bool {
	for _, keys := range scopeKeys {
		if key == keys.reference || key == keys.digest {
			return true
		}
	}
	return false
}
