package ledger

// This file is the ledger's rules: what is an order, and what its status is.
// Each is a pure function of a sale's facts, so the order in which
// events arrived cannot matter. messages.go has what each change owes.

import (
	"cmp"
	"slices"

	"paidonce/internal/stripe"
)

// isOrder reports whether the sale is an order: a completed Checkout Session, an
// invoice that was paid, part paid, credited away or failed to be paid, or a
// PaymentIntent that carries metadata.order_id. Once the shop has been told of
// an order, it stays one.
func (s *sale) isOrder() bool {
	if s.session() != nil || s.Owner.Adopted || s.Notified.PaidAs != "" || s.Notified.Failed {
		return true
	}
	if slices.ContainsFunc(s.Intents, func(i *stripe.Intent) bool { return i.Reference() != "" && (attempted(i) || s.hasFailed()) }) {
		return true
	}
	if s.invoice() == nil {
		return false
	}
	return s.hasFailed() || s.creditedAway() || s.partPaid() || s.settled() && !s.unplacedInvoice()
}

// partPaid reports whether some of an invoice has been paid, and not all.
func (s *sale) partPaid() bool {
	i := s.invoice()
	return i != nil && !s.settled() && max(i.Collected, s.received()) > 0
}

// creditedAway reports whether credit notes brought the invoice to nothing. Stripe
// calls such an invoice paid, although the shop has only withdrawn its claim.
func (s *sale) creditedAway() bool {
	i := s.invoice()
	if i == nil || i.Collected > 0 || s.received() > 0 {
		return false
	}
	noted := sum(s.CreditNotes, func(n *stripe.CreditNote) int64 { return when(n.Status != stripe.Void, n.BeforePayment) })
	credited := max(i.CreditedBefore, noted)
	if credited == 0 {
		return false
	}
	if i.Status == stripe.Paid && i.Total.Amount == 0 {
		return true
	}
	// The amount due already allows for the credit that the invoice itself tells of.
	price := i.Total.Amount + i.CreditedBefore
	if i.Breakdown != nil {
		price = i.Breakdown.Total - i.BalanceApplied
	}
	return credited >= price
}

func attempted(i *stripe.Intent) bool {
	return i.Declined || slices.Contains([]stripe.Status{stripe.Processing, stripe.RequiresCapture, stripe.Succeeded, stripe.Canceled}, i.Status)
}

// unplacedInvoice reports whether the sale is an invoice that may yet turn out to
// belong to a Checkout Session: it bills no subscription, and its payload names no payment.
func (s *sale) unplacedInvoice() bool {
	i := s.invoice()
	return i != nil && i.Subscription == "" && !i.AsOf.Fetched &&
		s.session() == nil && len(s.Payments) == 0 && s.Intent() == "" && i.Links.Charge == ""
}

// orderID derives from Stripe's IDs, so that a rebuilt database repeats it. It
// is fixed once order.paid has carried it.
func (s *sale) orderID() OrderID {
	links := s.Links()
	from := links.Begins
	if i := s.invoice(); i != nil && i.Subscription != "" {
		from = cmp.Or(from, i.ID)
	}
	from = cmp.Or(from, links.Intent, links.Invoice, s.sessionID(), links.Charge)
	return cmp.Or(s.Notified.PaidAs, OrderID(orderPrefix+from))
}

// status ranks what has happened to an order, the most pressing first.
func (s *sale) status() Status {
	settled := s.settled()
	switch {
	case slices.ContainsFunc(s.Disputes, func(d *stripe.Dispute) bool { return !d.Closed() }):
		return Disputed
	case slices.ContainsFunc(s.Disputes, func(d *stripe.Dispute) bool { return d.Status == stripe.Lost }):
		return ChargedBack
	case settled && s.refundedInFull():
		return Refunded
	case settled && s.DuplicateOf != "" && !s.Owner.Fulfil:
		return Duplicate
	case settled:
		return Paid
	case s.abandoned():
		return Canceled
	case s.hasFailed() && !s.retrying() && !s.challenged():
		return Failed
	}
	return Pending
}

// settled reports whether the sale was paid, or had nothing to pay. No later state undoes that.
func (s *sale) settled() bool {
	if s.creditedAway() {
		return false
	}
	if session := s.session(); session != nil && session.Settled && !s.onlyAuthorised() {
		return true
	}
	if i := s.invoice(); i != nil {
		// An invoice can be paid in parts.
		return i.Status == stripe.Paid || s.received() >= max(i.Total.Amount, 1)
	}
	return s.received() > 0
}

// onlyAuthorised reports whether a read from Stripe shows that the card was not
// captured. A Checkout Session can call itself paid all the same.
func (s *sale) onlyAuthorised() bool {
	i := s.intent()
	return i != nil && i.AsOf.Fetched && (i.Status == stripe.RequiresCapture || i.Status == stripe.Canceled)
}

// received is the money that came in. Intents, charges and invoice payments all
// tell of the same money, and any of them may be yet to arrive.
func (s *sale) received() int64 {
	return max(
		sum(s.Intents, func(i *stripe.Intent) int64 { return i.Received }),
		sum(s.Charges, func(c *stripe.Charge) int64 { return c.Captured }),
		sum(s.Payments, func(p *stripe.InvoicePayment) int64 { return p.Total.Amount }))
}

func (s *sale) abandoned() bool {
	if i := s.invoice(); i != nil {
		return i.Status == stripe.Void || s.creditedAway()
	}
	i := s.intent()
	return i != nil && i.Status == stripe.Canceled
}

// hasFailed reports whether any attempt to pay has failed, whatever came after.
func (s *sale) hasFailed() bool {
	if i := s.invoice(); i != nil && i.Attempts > 0 && (i.Status == stripe.Void || i.Status == stripe.Uncollectible) {
		return true
	}
	return s.EventsSeen.FailedAt != 0 || slices.ContainsFunc(s.Intents, func(i *stripe.Intent) bool { return i.Declined })
}

// retrying reports whether a payment is under way that began after the last failure.
func (s *sale) retrying() bool {
	seen := s.EventsSeen
	return slices.ContainsFunc(s.Intents, func(i *stripe.Intent) bool {
		otherCharge := i.Links.Charge != "" && len(seen.FailedCharges) > 0 && !slices.Contains(seen.FailedCharges, i.Links.Charge)
		later := i.AsOf.Fetched || i.AsOf.Time() > seen.FailedAt || i.AsOf.Time() == seen.FailedAt && otherCharge
		return i.Status == stripe.RequiresCapture || i.Status == stripe.Processing && later
	})
}

// challenged reports whether the payment waits for the buyer to pass 3-D Secure.
// Stripe reports that as a failure of the invoice, although nothing was declined.
func (s *sale) challenged() bool {
	const sameAttempt = 5 // seconds between the events of one attempt to pay
	if i := s.invoice(); i != nil && i.Status == stripe.Uncollectible {
		return false
	}
	seen := s.EventsSeen
	lastAttempt := func(at stripe.Time) bool { return at+sameAttempt >= seen.FailedAt }
	byInvoice := seen.ChallengedAt != 0 && lastAttempt(seen.ChallengedAt) && seen.ChallengedCount >= seen.FailedCount
	for _, i := range s.Intents {
		switch {
		case i.Challenged() && (i.AsOf.Fetched || lastAttempt(i.AsOf.Time())):
			return true
		case i.AsOf.Fetched, i.Declined && i.AsOf.Time() >= seen.ChallengedAt:
			byInvoice = false // The payment itself knows better than the invoice's events.
		}
	}
	return byInvoice
}

// reference is the shop's own name for the sale. An invoice's metadata does not
// count: a subscription can copy its own to every renewal.
func (s *sale) reference() (reference stripe.Text) {
	session := s.session()
	if session != nil {
		reference = session.Reference()
	}
	for _, i := range s.Intents {
		reference = cmp.Or(reference, i.Reference())
	}
	if session != nil && len(s.Intents) == 0 && len(s.Charges) > 0 {
		reference = cmp.Or(reference, s.Charges[0].Reference()) // a charge has a copy of its PaymentIntent's metadata
	}
	return reference
}

func sum[T any](list []T, amount func(T) int64) (total int64) {
	for _, v := range list {
		total += amount(v)
	}
	return total
}

func when(condition bool, amount int64) int64 {
	if condition {
		return amount
	}
	return 0
}
