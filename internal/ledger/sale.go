package ledger

import (
	"cmp"
	"slices"

	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// A sale is all that is known of a set of Stripe objects that name one another.
// Its JSON is stored: add fields freely, but rename none without a migration.
type sale struct {
	seq      int64   // 0 until it is stored
	absorbed []*sale // the sales that have been joined to it since it was loaded

	stripe.Objects
	Livemode    bool       `json:"livemode,omitzero"`
	EventsSeen  eventsSeen `json:"heard,omitzero"`
	Notified    notified   `json:"told,omitzero"`
	Owner       decisions  `json:"owner,omitzero"`
	DuplicateOf OrderID    `json:"duplicate_of,omitzero"`
	Apart       apart      `json:"apart,omitzero"`
	Marks       marks      `json:"marks,omitzero"`

	// EverRefunded is the least that its refunds add up to, failed ones included. See noteRefunds.
	EverRefunded int64 `json:"ever_refunded,omitzero"`

	// LeftToOwner is set if it stopped being a duplicate when nobody could be told. Only the owner then fulfils it.
	LeftToOwner bool `json:"left_to_owner,omitzero"`

	Context     saleContext `json:"context,omitzero"`
	PausedUntil stripe.Time `json:"paused_until,omitzero"` // see notePauses

	Benefits benefitFacts `json:"benefits,omitzero"`

	RefundedTotals []refundedTotal `json:"refunded_totals,omitempty"`
	Fees           feeFacts        `json:"fees,omitzero"`

	// FulfilledTwice is set if it was two orders until an event linked them, and each had order.paid.
	FulfilledTwice bool `json:"fulfilled_twice,omitzero"`
}

// decisions is what the owner has decided by hand.
type decisions struct {
	Adopted bool `json:"adopted,omitzero"` // this unmatched payment is an order
	Fulfil  bool `json:"fulfil,omitzero"`  // fulfil it, although it is a duplicate or no event said it was paid
	Erased  bool `json:"erased,omitzero"`  // keep nothing about the buyer

	Shipment       *Shipment   `json:"shipment,omitzero" erase:"keep"`
	SetAside       bool        `json:"set_aside,omitzero"` // leave it off the list of orders to ship
	CorrectedEmail stripe.Text `json:"corrected_email,omitzero"`
}

// absorb takes in a sale that has turned out to be the same one.
func (s *sale) absorb(other *sale) {
	s.Merge(&other.Objects)
	s.absorbed = append(s.absorbed, other)
	s.PausedUntil = max(s.PausedUntil, other.PausedUntil)
	if len(other.Subscriptions) > 0 {
		s.Context.Subscriber = other.Context.Subscriber
	}
	s.FulfilledTwice = s.FulfilledTwice || other.FulfilledTwice || s.Notified.PaidAs != "" && other.Notified.PaidAs != ""
	s.EventsSeen = s.EventsSeen.merge(other.EventsSeen)
	s.RefundedTotals = mergeTotals(s.RefundedTotals, other.RefundedTotals...)
	s.Fees = s.Fees.merge(other.Fees)
	s.Benefits = s.Benefits.merge(other.Benefits)
	s.Notified = s.Notified.merge(other.Notified)
	s.Marks = s.Marks.merge(other.Marks)
	s.Apart.Owed = s.Apart.Owed || other.Apart.Owed
	s.EverRefunded = max(s.EverRefunded, other.EverRefunded)
	s.LeftToOwner = s.LeftToOwner || other.LeftToOwner
	s.Owner = decisions{
		Adopted: s.Owner.Adopted || other.Owner.Adopted,
		Fulfil:  s.Owner.Fulfil || other.Owner.Fulfil,
		Erased:  s.Owner.Erased || other.Owner.Erased,

		Shipment:       cmp.Or(s.Owner.Shipment, other.Owner.Shipment),
		SetAside:       s.Owner.SetAside || other.Owner.SetAside,
		CorrectedEmail: cmp.Or(s.Owner.CorrectedEmail, other.Owner.CorrectedEmail),
	}
	s.DuplicateOf = cmp.Or(s.DuplicateOf, other.DuplicateOf)
	// If one half was marked as a duplicate of the other, there was only one payment after all.
	if slices.Contains(s.IDs(), s.DuplicateOf.stripeID()) {
		s.DuplicateOf = ""
	}
}

// session returns the completed Checkout Session, or nil.
func (s *sale) session() *stripe.Session {
	return first(s.Sessions, func(s *stripe.Session) bool { return s.Status == stripe.Complete && !s.Setup })
}

func (s *sale) sessionID() stripe.ID {
	if session := s.session(); session != nil {
		return session.ID
	}
	return ""
}

func (s *sale) invoice() *stripe.Invoice {
	return first(s.Invoices, func(*stripe.Invoice) bool { return true })
}

func (s *sale) intent() *stripe.Intent {
	id := s.Intent()
	return first(s.Intents, func(i *stripe.Intent) bool { return i.ID == id })
}

func first[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}

// principal returns the object that says what the sale costs and when it was
// made. An invoice comes first, as its amount due allows for a credit balance.
func (s *sale) principal() *stripe.Object {
	priced := stripe.Objects{Invoices: s.Invoices}
	all := append(priced.All(), s.All()...)
	return cmp.Or(first(all, func(o *stripe.Object) bool { return o.Total.Currency != "" }), all[0])
}

// total is what the buyer pays: after a partial capture, what was captured.
func (s *sale) total() money.Money {
	total := s.principal().Total
	if uncaptured(&s.Objects) > 0 && s.received() < total.Amount {
		total.Amount = s.received()
	}
	return total
}

func (s *sale) buyer() (buyer stripe.Buyer) {
	for _, object := range s.All() {
		buyer = buyer.Or(object.Buyer)
	}
	return buyer
}
