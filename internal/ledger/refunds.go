package ledger

import "paidonce/internal/stripe"

// refunded is the total of the refunds that have not failed.
func (s *sale) refunded() int64 {
	if !s.settled() {
		return 0 // releasing a card's authorisation can be booked as a refund
	}
	total := sum(s.Refunds, func(r *stripe.Refund) int64 { return when(!r.Undone(), r.Total.Amount) })
	total = max(total, sum(s.Charges, s.refundedOf))
	// Stripe may have booked the uncaptured remainder as a refund. It must have, if
	// the total is more than the buyer paid.
	if s.EventsSeen.Remainder == remainderRefunded || s.EventsSeen.Remainder == remainderPresumedRefunded || total > s.received() {
		total -= uncaptured(&s.Objects)
	}
	return max(total, 0)
}

// refundedOf returns a charge's own refunded total, adjusted for the refunds that
// were made or failed after the charge's state. Without a key that total matters,
// because it covers refunds whose own events have not come and may never come.
// A read from Stripe lists every refund, so the total is then not needed.
func (s *sale) refundedOf(c *stripe.Charge) int64 {
	if c.AsOf.Fetched && len(s.Refunds) > 0 {
		return 0
	}
	counted := c.AsOf.Time()
	return c.Refunded + sum(s.Refunds, func(r *stripe.Refund) int64 {
		switch {
		case len(s.Charges) > 1 && r.Links.Charge != c.ID:
		case !r.Undone() && r.Created > counted:
			return r.Total.Amount
		case r.Undone() && r.Created <= counted && r.AsOf.Time() >= counted:
			return -r.Total.Amount
		}
		return 0
	})
}

// uncaptured is the part of an authorised amount that the shop let go.
func uncaptured(o *stripe.Objects) int64 {
	return max(
		sum(o.Intents, func(i *stripe.Intent) int64 { return when(i.Received > 0, i.Total.Amount-i.Received) }),
		sum(o.Charges, func(c *stripe.Charge) int64 { return when(c.Captured > 0, c.Total.Amount-c.Captured) }))
}
