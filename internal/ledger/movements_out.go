package ledger

import (
	"cmp"
	"slices"
	"strconv"

	"paidonce/internal/stripe"
)

// refundedTotal is how much of a charge had been refunded at some time. Before the
// API version acacia most refunds have no event of their own, so without a key
// these totals are all that tells a refund in December from one in January.
type refundedTotal struct {
	Charge stripe.ID   `json:"charge"`
	Amount int64       `json:"amount"`
	At     stripe.Time `json:"at"`
}

// noteRefundedTotals keeps the totals that an event announces.
func (s *sale) noteRefundedTotals(e *stripe.Event) {
	if e.Type != "charge.refunded" {
		return
	}
	for _, c := range e.Charges {
		s.RefundedTotals = mergeTotals(s.RefundedTotals, refundedTotal{c.ID, c.Refunded, c.AsOf.Time()})
	}
}

// mergeTotals returns all the totals, oldest first and each once.
func mergeTotals(totals []refundedTotal, more ...refundedTotal) []refundedTotal {
	all := slices.Concat(totals, more)
	slices.SortFunc(all, func(a, b refundedTotal) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Amount, b.Amount), cmp.Compare(a.Charge, b.Charge))
	})
	return slices.Compact(all)
}

// repayments returns what was given back to the buyer, and what of that failed.
// They add up to the order's refunded amount. The refunds themselves say most,
// and other objects serve for what those leave unexplained.
func (s *sale) repayments(installed stripe.Time) (moves []*movement) {
	unexplained := s.refunded()
	if unexplained == 0 && len(s.Refunds)+len(s.CreditNotes) == 0 {
		return nil
	}
	repay := func(amount int64, at stripe.Time, source stripe.ID) *movement {
		m := s.move(RefundEntry, -amount, max(at, s.firstPaidAt()), source)
		m.detail = strconv.FormatInt(amount, 10)
		moves = append(moves, m)
		unexplained -= amount
		return m
	}
	undo := func(m *movement, at stripe.Time) {
		moves = append(moves, m.undo(RefundFailedEntry, at))
		unexplained -= m.Total.Amount
	}

	remainder, remainderRefund := s.remainderBookedAsRefund()
	for _, r := range s.Refunds {
		if r == remainderRefund || r.Total.Amount == 0 {
			continue
		}
		m := repay(r.Total.Amount, cmp.Or(r.Created, r.AsOf.Time()), r.ID)
		m.since = m.At
		if r.Undone() {
			undo(m, s.undoneAt(r, installed))
		}
	}
	for _, note := range s.CreditNotes {
		for _, part := range note.Refunds {
			if amount := min(part.Amount, unexplained); amount > 0 && s.Find(part.Refund) == nil {
				repay(amount, note.Created, part.Refund)
			}
		}
	}
	throughStripe := slices.Clone(moves)

	for _, note := range s.CreditNotes {
		amount := note.OutOfBand + note.ToBalance
		if note.Status != stripe.Void {
			amount = min(amount, unexplained)
		}
		if amount <= 0 {
			continue
		}
		m := repay(amount, note.Created, note.ID)
		m.detail, m.OutsideStripe = string(note.ID), true
		if note.Status == stripe.Void {
			undo(m, cmp.Or(note.When.Undone, reportedAt(&note.Object)))
		}
	}

	for _, total := range s.refundedTotals() {
		amount := min(total.Amount-remainder-s.refundedBy(throughStripe, total), unexplained)
		if amount > 0 {
			throughStripe = append(throughStripe, repay(amount, total.At, total.Charge))
		}
	}

	if unexplained > 0 {
		source, at, outside := s.otherRepayment()
		repay(unexplained, at, source).OutsideStripe = outside
	}
	return moves
}

// firstPaidAt returns when the first money came in, or zero. No refund is dated
// before it, although the event that dates a payment can be a moment late.
func (s *sale) firstPaidAt() stripe.Time {
	if payments := s.payments(); len(payments) > 0 {
		return payments[0].At
	}
	return 0
}

// undoneAt returns when a refund failed. If nothing says, that was when it was
// first seen to have failed, unless it is an old one that an import brought.
func (s *sale) undoneAt(r *stripe.Refund, installed stripe.Time) stripe.Time {
	switch known := cmp.Or(r.When.Undone, s.Fees.incomingAt(r.ID)); {
	case known != 0:
		return known
	case r.AsOf.Fetched && r.Created <= installed:
		return r.Created
	}
	return r.AsOf.Time()
}

// remainderBookedAsRefund returns the uncaptured part of the payment if Stripe
// calls it a refund, and that refund if it is known. The buyer never paid it.
func (s *sale) remainderBookedAsRefund() (int64, *stripe.Refund) {
	remainder := uncaptured(&s.Objects)
	if remainder == 0 {
		return 0, nil
	}
	listed := sum(s.Refunds, func(r *stripe.Refund) int64 { return when(!r.Undone(), r.Total.Amount) })
	if leftOut := max(listed, sum(s.Charges, s.refundedOf)) - s.refunded(); leftOut < remainder {
		return 0, nil
	}
	var oldest *stripe.Refund
	for _, r := range s.Refunds {
		if r.Total.Amount == remainder && (oldest == nil || r.Created < oldest.Created) {
			oldest = r
		}
	}
	return remainder, oldest
}

// refundedTotals returns the totals that events announced, and those of the charges as they now are.
func (s *sale) refundedTotals() []refundedTotal {
	totals := s.RefundedTotals
	for _, c := range s.Charges {
		if c.Refunded > 0 {
			totals = mergeTotals(totals, refundedTotal{c.ID, c.Refunded, c.AsOf.Time()})
		}
	}
	return totals
}

// refundedBy returns how much of a charge's total some movements explain. A
// refund that failed in the very second of the total may be part of it.
func (s *sale) refundedBy(moves []*movement, total refundedTotal) int64 {
	return -sum(moves, func(m *movement) int64 {
		source := s.Find(m.Source)
		ofOtherCharge := len(s.Charges) > 1 && source != nil && source.Links.Charge != total.Charge
		counted := m.At <= max(total.At, s.firstPaidAt())
		if m.undoes != nil {
			counted = m.At < total.At
		}
		return when(counted && !ofOtherCharge, m.Total.Amount)
	})
}

// otherRepayment says what repaid the buyer when no refund, credit note or charge
// shows it: a dispute that was prevented, or a credit note that only its invoice tells of.
func (s *sale) otherRepayment() (source stripe.ID, at stripe.Time, outsideStripe bool) {
	if d := first(s.Disputes, func(d *stripe.Dispute) bool { return d.Status == "prevented" }); d != nil {
		return d.ID, cmp.Or(d.When.Withdrawn, d.When.Closed, d.Created), false
	}
	principal := s.principal()
	return principal.ID, reportedAt(principal), s.invoice() != nil && s.invoice().CreditedAfter > 0
}
