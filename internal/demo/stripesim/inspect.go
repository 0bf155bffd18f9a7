package stripesim

import (
	"slices"
	"time"
)

// Standing names the objects around one ID, and gives their statuses. A subscription's invoice is its latest.
type Standing struct {
	Result
	SessionStatus      string
	PaymentStatus      string
	InvoiceStatus      string
	SubscriptionStatus string
}

// Inspect looks up a session, PaymentIntent, charge, invoice, subscription, or a
// price by its ID or lookup key. It reports false if there is none.
func (s *Stripe) Inspect(id string) (Standing, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found Standing
	switch o := s.objects[id].(type) {
	case *session:
		found.Result = o.result()
	case *paymentIntent:
		found.Result = o.result()
	case *charge:
		found.Result = o.intent.result()
	case *invoice:
		found.Result = o.result()
	case *subscription:
		found.Result = o.invoice.result()
	case *price:
		found.Result = o.result()
	default:
		i := slices.IndexFunc(s.prices, func(p *price) bool { return id != "" && string(p.LookupKey) == id })
		if i < 0 {
			return Standing{}, false
		}
		found.Result = s.prices[i].result()
	}
	if cs, ok := s.objects[found.Session].(*session); ok {
		found.SessionStatus = cs.Status
	}
	if pi, ok := s.objects[found.PaymentIntent].(*paymentIntent); ok {
		found.PaymentStatus = pi.Status
	}
	if in, ok := s.objects[found.Invoice].(*invoice); ok {
		found.InvoiceStatus = in.Status
	}
	if sub, ok := s.objects[found.Subscription].(*subscription); ok {
		found.SubscriptionStatus = sub.Status
	}
	return found, true
}

// NextDue returns the next thing that time alone brings about, and when: an open
// session expires, or a subscription's period ends. It returns nil if there is none.
// A subscription that is past due fails to renew again.
func (s *Stripe) NextDue() (at time.Time, happen func() Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	consider := func(unix int64, action func() Result) {
		if due := time.Unix(unix, 0); happen == nil || due.Before(at) {
			at, happen = due, action
		}
	}
	for _, cs := range s.sessions {
		if cs.Status == "open" {
			consider(cs.ExpiresAt, func() Result { return s.ExpireCheckout(cs.ID) })
		}
	}
	for _, sub := range s.subscriptions {
		switch sub.Status {
		case "active", "trialing":
			consider(sub.period.End, func() Result { return s.Renew(sub.ID, Succeeds) })
		case "past_due":
			consider(sub.period.End, func() Result { return s.Renew(sub.ID, Declined) })
		}
	}
	return at, happen
}
