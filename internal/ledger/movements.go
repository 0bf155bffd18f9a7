package ledger

// This file derives a sale's entries. Each entry depends only on what had
// happened by its own time, so that nothing later changes a month that is over.

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"paidonce/internal/stripe"
)

// A movement is an entry in the making.
type movement struct {
	Entry
	detail string      // tells it from the sale's other entries of its kind
	since  stripe.Time // the earliest that Stripe can have booked it; 0 if no fee is to be looked for
	undoes *movement   // the refund or dispute whose money it brings back
}

func (s *sale) move(kind EntryKind, amount int64, at stripe.Time, source stripe.ID) *movement {
	return &movement{Entry: Entry{Kind: kind, Total: s.principal().Total.Currency.Of(amount), At: at, Source: source}}
}

// undo returns the movement that brings m's money back.
func (m *movement) undo(kind EntryKind, at stripe.Time) *movement {
	back := *m
	back.Kind, back.Total.Amount, back.At, back.undoes = kind, -m.Total.Amount, max(at, m.At), m
	if m.since != 0 {
		back.since = back.At
	}
	return &back
}

// entries returns the sale's entries, oldest first. installed is when a server first ran.
func (s *sale) entries(installed stripe.Time) []Entry {
	if !s.hasEntries() {
		return nil
	}
	moves := s.payments()
	if len(moves) > 0 || s.settled() {
		moves = append(moves, s.repayments(installed)...)
	}
	moves = append(moves, s.chargebacks()...)
	sortByTime(moves)
	s.shareTax(moves)
	s.name(moves)
	moves = append(moves, s.fees(moves)...)
	sortByTime(moves)

	entries := make([]Entry, len(moves))
	for i, m := range moves {
		entries[i] = m.Entry
		entries[i].sale, entries[i].position = s.seq, i
	}
	return entries
}

func sortByTime(moves []*movement) {
	slices.SortStableFunc(moves, func(a, b *movement) int { return cmp.Compare(a.At, b.At) })
}

// hasEntries reports whether the sale's money is the shop's, and cannot be that of another sale too.
func (s *sale) hasEntries() bool {
	switch {
	case !s.ours():
		return false
	case s.isOrder() || len(s.Payments) > 0:
		return true
	case s.unmatched() == nil || s.unplacedInvoice():
		return false
	}
	// An invoice's payment does not name the invoice, but it has a customer. Only a
	// read from Stripe can rule an invoice out, and not even that for a checkout's
	// subscription, whose invoice is made just after the payment.
	payment := s.principal()
	return s.buyer().Customer == "" || payment.AsOf.Fetched && payment.Description != "Subscription creation"
}

// name gives each movement its ID. The ID is made of what every source of the
// same news agrees on: a refund may be known by its amount before its own ID is.
func (s *sale) name(moves []*movement) {
	prefix := entryPrefix + string(s.entryKey()) + "."
	counts := map[string]int{}
	for _, m := range moves {
		if m.undoes != nil {
			m.ID = EntryID(prefix + string(m.Kind) + strings.TrimPrefix(string(m.undoes.ID), prefix+string(m.undoes.Kind)))
			continue
		}
		id := prefix + string(m.Kind)
		if m.detail != "" {
			id += "." + m.detail
		}
		counts[id]++
		if counts[id] > 1 {
			id = fmt.Sprintf("%s.%d", id, counts[id])
		}
		m.ID = EntryID(id)
	}
}

// entryKey returns the Stripe ID that the sale's entries are named after. It is
// the one that is known first: a purchase's PaymentIntent, or else the invoice.
func (s *sale) entryKey() stripe.ID {
	links, session := s.Links(), s.session()
	if links.Begins == "" && len(s.Intents) <= 1 && (session != nil || s.reference() != "") {
		return cmp.Or(links.Intent, links.Invoice, s.sessionID(), links.Charge)
	}
	return cmp.Or(links.Invoice, links.Begins, links.Intent, links.Charge, s.sessionID())
}

// shareTax works out how much of each movement is tax. The tax comes in with the
// payment that completes the sale, because until then a credit note can change
// it. It leaves in proportion, so that a full refund leaves none.
func (s *sale) shareTax(moves []*movement) {
	if completing := s.completing(moves); completing != nil {
		completing.AmountTax = s.taxPaid()
	}
	var held, tax int64
	for _, m := range moves {
		switch {
		case m.Total.Currency != moves[0].Total.Currency:
			continue
		case m.undoes != nil:
			m.AmountTax = -m.undoes.AmountTax
		case m.Total.Amount < 0:
			m.AmountTax = -share(tax, -m.Total.Amount, held)
		}
		held += m.Total.Amount
		tax += m.AmountTax
	}
}

// taxPaid is the sale's tax, less the share of whatever was credited or not captured.
func (s *sale) taxPaid() int64 {
	b := s.breakdown()
	if b == nil {
		return 0
	}
	a := s.amounts()
	return share(b.Tax, b.Total-a.AmountCredited-a.AmountUncaptured, b.Total)
}

// share returns amount × part / whole, to the nearest unit and at most amount.
func share(amount, part, whole int64) int64 {
	if amount == 0 || part <= 0 {
		return 0
	}
	if part >= whole {
		return amount
	}
	product := new(big.Int).Mul(big.NewInt(amount), big.NewInt(part))
	product.Add(product, big.NewInt(whole/2))
	return product.Div(product, big.NewInt(whole)).Int64()
}

// chargebacks returns what disputes took and gave back. An inquiry moves no money.
func (s *sale) chargebacks() (moves []*movement) {
	for _, d := range s.Disputes {
		tookMoney := d.When.Withdrawn != 0 || !IsInquiry(d) && d.Status != "prevented" && d.Status != "charge_refunded"
		if !tookMoney || d.Status == "prevented" && s.refunded() > 0 {
			continue
		}
		taken := s.move(DisputeEntry, -d.Total.Amount, cmp.Or(d.When.Withdrawn, d.Created), d.ID)
		taken.Total.Currency = cmp.Or(d.Total.Currency, taken.Total.Currency)
		taken.detail, taken.since = string(d.ID), taken.At
		moves = append(moves, taken)

		if d.Status != "won" && d.When.Reinstated == 0 {
			continue
		}
		won := taken.undo(DisputeWonEntry, cmp.Or(d.When.Reinstated, d.When.Closed, reportedAt(&d.Object), d.Created))
		moves = append(moves, won)
		if d.Status == stripe.Lost {
			// It was won and then lost on appeal.
			again := *taken
			again.At = max(won.At, lastWithdrawal(d))
			again.since = again.At
			moves = append(moves, &again)
		}
	}
	return moves
}

func lastWithdrawal(d *stripe.Dispute) stripe.Time {
	if n := len(d.Transactions); n > 0 && d.Transactions[n-1].Amount.Amount < 0 {
		return d.Transactions[n-1].Created
	}
	return d.AsOf.Time()
}

// reportedAt returns the time of the event that brought an object's state. It is
// zero for a state that was read from Stripe, which may have been so for years.
func reportedAt(o *stripe.Object) stripe.Time {
	if o.AsOf.Fetched {
		return 0
	}
	return o.AsOf.Time()
}

// earliest returns the earliest of the times that are known, or zero.
func earliest(times ...stripe.Time) (at stripe.Time) {
	for _, t := range times {
		if t != 0 && (at == 0 || t < at) {
			at = t
		}
	}
	return at
}
