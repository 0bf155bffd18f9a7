package ledger

import (
	"cmp"
	"slices"

	"paidonce/internal/stripe"
)

// refunded is all that the buyer has been given back: by a refund that has not
// failed, by a credit note, or to settle a dispute. It is never more than the total.
func (s *sale) refunded() int64 {
	if !s.settled() && s.received() == 0 {
		return 0 // releasing a card's authorisation can be booked as a refund
	}
	// A credit note and a dispute can each tell of a refund that Stripe also reports by itself.
	byRefund, otherwise := s.credited()
	total := max(s.refundedToCard(), byRefund, s.refundedForDisputes()) + otherwise
	return max(min(total, s.total().Amount), 0)
}

// refundedInFull reports whether the buyer has had everything back. An invoice
// that the customer's balance paid has a total of zero, so its price is what counts.
func (s *sale) refundedInFull() bool {
	if total := s.total().Amount; total > 0 {
		return s.refunded() >= total
	}
	i := s.invoice()
	byRefund, otherwise := s.credited()
	return i != nil && i.BalanceApplied > 0 && byRefund+otherwise >= i.BalanceApplied
}

// refundedToCard is the total of Stripe's refunds that have not failed.
func (s *sale) refundedToCard() int64 {
	total := max(s.refundsShown(), s.EverRefunded-s.refundsUndone())
	// Stripe may have booked the uncaptured remainder as a refund. It must have, if
	// the total is more than the buyer paid.
	booked := s.remainder() == remainderRefunded || s.remainder() == remainderPresumedRefunded
	if booked || total > s.received() {
		total -= uncaptured(&s.Objects)
	}
	return total
}

// refundsShown is the least that the stored refunds and charges show to be refunded.
func (s *sale) refundsShown() int64 {
	listed := sum(s.Refunds, func(r *stripe.Refund) int64 { return when(!r.Undone(), r.Total.Amount) })
	return max(listed, sum(s.Charges, s.refundedOf))
}

func (s *sale) refundsUndone() int64 {
	return sum(s.Refunds, func(r *stripe.Refund) int64 { return when(r.Undone(), r.Total.Amount) })
}

// chargesRefunded is what the charges themselves say is refunded.
func (s *sale) chargesRefunded() int64 {
	return sum(s.Charges, func(c *stripe.Charge) int64 { return c.Refunded })
}

// noteRefunds keeps EverRefunded up to date. chargesSaid is chargesRefunded before the change.
//
// Events are dated to the second, so a charge's total may or may not cover a
// refund of its own second. A newer charge can therefore show less than an older
// one did together with that refund. Only a failure may lower the total.
func (s *sale) noteRefunds(chargesSaid int64) {
	if slices.ContainsFunc(s.Charges, func(c *stripe.Charge) bool { return c.AsOf.Fetched }) {
		s.EverRefunded = 0 // a read from Stripe is complete
		return
	}
	if s.chargesRefunded() < chargesSaid {
		s.EverRefunded = 0 // a refund has failed, whether or not its event ever comes
	}
	s.EverRefunded = max(s.EverRefunded, s.refundsShown()+s.refundsUndone())
}

// credited returns what credit notes gave back after payment: the part that
// refunds repaid or may have repaid, and the part that was repaid in another way.
func (s *sale) credited() (byRefund, otherwise int64) {
	var explained int64
	for _, note := range s.CreditNotes {
		explained += note.AfterPayment
		if note.Status == stripe.Void {
			continue
		}
		otherwise += note.AfterPayment
		for _, part := range note.Refunds {
			otherwise -= part.Amount
			undone := slices.ContainsFunc(s.Refunds, func(r *stripe.Refund) bool { return r.ID == part.Refund && r.Undone() })
			byRefund += when(!undone, part.Amount)
		}
	}
	// The invoice has the sum of its notes, which covers those that we have not seen.
	if i := s.invoice(); i != nil {
		byRefund += max(i.CreditedAfter-explained-s.refundsUndone(), 0)
	}
	return byRefund, otherwise
}

// settledByRefund reports whether a dispute was prevented by giving the money back.
// A payload without the type of its case still shows that, if the money left and has not returned.
func settledByRefund(d *stripe.Dispute) bool {
	moneyLeft := d.When.Withdrawn != 0 && d.When.Reinstated == 0
	return d.Status == "prevented" && (d.CaseType == "resolution" || moneyLeft)
}

// refundedForDisputes is the least that is refunded if a dispute was settled by
// refund, and otherwise zero. Stripe may or may not make a Refund for that, so
// one of the same amount that is no older than the dispute is taken to be it.
func (s *sale) refundedForDisputes() int64 {
	const sameMoment = 60 // seconds
	d := first(s.Disputes, settledByRefund)
	if d == nil {
		return 0
	}
	others := sum(s.Refunds, func(r *stripe.Refund) int64 {
		itsOwn := r.Total.Amount == d.Total.Amount && r.Created >= d.Created-sameMoment
		return when(!r.Undone() && !itsOwn, r.Total.Amount)
	})
	return others + sum(s.Disputes, func(d *stripe.Dispute) int64 { return when(settledByRefund(d), d.Total.Amount) })
}

// unrepaid returns the failed refunds that no later refund or credit has made good.
func (s *sale) unrepaid() []*stripe.Refund {
	var failed []*stripe.Refund
	for _, r := range s.Refunds {
		if r.Status == stripe.Failed {
			failed = append(failed, r)
		}
	}
	underWay := slices.ContainsFunc(s.Refunds, func(r *stripe.Refund) bool { return !r.Undone() && r.Status != stripe.Succeeded })
	if len(failed) == 0 || s.refundedInFull() && !underWay {
		return nil
	}
	// The latest failure is repaid first, because the fewest repayments can be meant for it.
	slices.SortFunc(failed, func(a, b *stripe.Refund) int { return cmp.Compare(failedAt(b), failedAt(a)) })
	var unrepaid []*stripe.Refund
	var used int64
	for _, r := range failed {
		if s.repaidSince(failedAt(r))-used >= r.Total.Amount {
			used += r.Total.Amount
		} else {
			unrepaid = append(unrepaid, r)
		}
	}
	return unrepaid
}

// failedAt is when a refund failed, or else the earliest that it can have.
func failedAt(r *stripe.Refund) stripe.Time { return cmp.Or(r.When.Undone, r.Created) }

// repaidSince totals what has reached the buyer from a time on.
func (s *sale) repaidSince(t stripe.Time) int64 {
	refunds := sum(s.Refunds, func(r *stripe.Refund) int64 {
		return when(r.Status == stripe.Succeeded && r.Created >= t, r.Total.Amount)
	})
	credits := sum(s.CreditNotes, func(n *stripe.CreditNote) int64 {
		return when(n.Status != stripe.Void && n.Created >= t, n.OutOfBand+n.ToBalance)
	})
	chargebacks := sum(s.Disputes, func(d *stripe.Dispute) int64 { return when(d.Status == stripe.Lost, d.Total.Amount) })
	return refunds + credits + chargebacks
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
