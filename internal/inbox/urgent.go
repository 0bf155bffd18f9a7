package inbox

import (
	"time"

	"paidonce/internal/stripe"
)

const (
	// buyersPatience is how old an event can be while its buyer may still be waiting. Older ones
	// are Stripe's retries, which come in thousands after an outage.
	buyersPatience = 10 * time.Minute
	// largestRenewal bounds the payloads that are parsed before they are acknowledged.
	largestRenewal = 128 << 10
)

// Urgent reports whether a buyer may be waiting for the event in a webhook's body. That is so
// unless it is old, or one of those that Stripe sends in bulk when subscriptions renew.
func Urgent(envelope stripe.Envelope, body []byte, now time.Time) bool {
	if now.Sub(time.Unix(int64(envelope.Created), 0)) > buyersPatience {
		return false
	}
	if len(body) > largestRenewal {
		return true
	}
	e, err := parse(body)
	return err == nil && !comesInBulk(e)
}

func comesInBulk(e *stripe.Event) bool {
	if e.Kind == stripe.KindSubscription && e.Subject != nil {
		lapsed := e.Subject.Status == stripe.PastDue && e.Subject.Was != ""
		return e.Renews() || lapsed || e.Subscriptions[0].Ended()
	}
	// An invoice payment does not show what it is for, and a buyer's purchase has other events that do.
	return e.Renews() || e.Kind == stripe.KindInvoicePayment
}
