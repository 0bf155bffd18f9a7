package ledger

import (
	"cmp"
	"slices"

	"paidonce/internal/stripe"
)

// A payment is money that came in at one time. A PaymentIntent, its charge and an
// invoice payment all tell of the same payment, and any of them may be missing.
type payment struct {
	id, charge stripe.ID
	amount     int64
	outside    bool

	// The best of these that is known dates it.
	paid     stripe.Time // as a field or an event said
	reported stripe.Time // of an event that showed it as paid
	charged  stripe.Time // the charge's creation
	begun    stripe.Time // the PaymentIntent's or the invoice payment's creation
}

// knownPayments returns the payments that have objects of their own.
func (s *sale) knownPayments() (known []*payment) {
	add := func(o *stripe.Object, amount int64) *payment {
		id := cmp.Or(o.Links.Intent, o.Links.Charge, o.ID)
		p := first(known, func(p *payment) bool { return p.id == id || p.charge != "" && p.charge == id })
		if p == nil {
			p = &payment{id: id}
			known = append(known, p)
		}
		p.charge = cmp.Or(p.charge, o.Links.Charge)
		p.amount = max(p.amount, amount)
		p.paid = earliest(p.paid, o.When.Paid)
		p.begun = earliest(p.begun, o.Created)
		return p
	}
	for _, i := range s.Intents {
		if i.Received > 0 {
			add(&i.Object, i.Received).reported = reportedAt(&i.Object)
		}
	}
	for _, c := range s.Charges {
		if c.Captured > 0 {
			p := add(&c.Object, c.Captured)
			p.charge, p.charged = c.ID, c.Created
		}
	}
	for _, ip := range s.Payments {
		if ip.Total.Amount > 0 {
			p := add(&ip.Object, ip.Total.Amount)
			p.reported = earliest(p.reported, reportedAt(&ip.Object))
			p.outside = p.id == ip.ID // it names no PaymentIntent and no charge
		}
	}
	return known
}

// payments returns the money that came in, oldest first.
func (s *sale) payments() (moves []*movement) {
	known := s.knownPayments()
	var rest int64
	if s.settled() && !s.awaitsCapture() {
		rest = s.total().Amount - sum(known, func(p *payment) int64 { return p.amount })
	}
	for _, p := range known {
		at := p.paid
		if at == 0 && len(known) == 1 && rest <= 0 {
			at = s.settledAt()
		}
		at = cmp.Or(at, p.reported, s.Fees.incomingAt(p.charge), p.charged, p.begun)
		m := s.move(SaleEntry, p.amount, at, cmp.Or(p.charge, p.id))
		m.OutsideStripe = p.outside
		if p.charge != "" {
			m.since = earliest(m.At, cmp.Or(p.charged, p.begun))
		}
		moves = append(moves, m)
	}
	// The session or the invoice says that more was paid than the known payments explain.
	if rest > 0 {
		principal := s.principal()
		m := s.move(SaleEntry, rest, cmp.Or(s.settledAt(), reportedAt(principal), principal.Created), principal.ID)
		m.OutsideStripe = s.invoice() != nil && s.invoice().OutOfBand
		moves = append(moves, m)
	}
	sortByTime(moves)
	return moves
}

// awaitsCapture reports whether the card was only authorised, although the session may call itself paid.
func (s *sale) awaitsCapture() bool {
	if s.received() > 0 || s.invoice() != nil {
		return false
	}
	return len(s.Charges) > 0 || slices.ContainsFunc(s.Intents, func(i *stripe.Intent) bool {
		return i.Status == stripe.RequiresCapture || i.Status == stripe.Canceled
	})
}

// settledAt returns when the invoice or the session was paid, or zero if that is not known.
func (s *sale) settledAt() (at stripe.Time) {
	if invoice := s.invoice(); invoice != nil {
		at = invoice.When.Paid
	}
	if session := s.session(); session != nil {
		at = cmp.Or(at, session.When.Paid)
	}
	return at
}

// completing returns the payment with which the sale was paid in full, or nil. moves are oldest first.
func (s *sale) completing(moves []*movement) *movement {
	if !s.settled() {
		return nil
	}
	owed := s.total().Amount
	return first(moves, func(m *movement) bool {
		owed -= when(m.Kind == SaleEntry, m.Total.Amount)
		return m.Kind == SaleEntry && owed <= 0
	})
}

// paidAt returns when a sale that has been paid was paid.
func (s *sale) paidAt() stripe.Time {
	if m := s.completing(s.payments()); m != nil {
		return m.At
	}
	return cmp.Or(s.settledAt(), s.principal().Created) // there was nothing to pay
}
