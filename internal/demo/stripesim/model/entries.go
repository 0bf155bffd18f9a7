package model

import (
	"errors"
	"fmt"
	"slices"
)

// EntryKind is what moved an entry's money.
type EntryKind string

// The kinds of entry that the model predicts. Fees are Stripe's to say.
const (
	SaleEntry         EntryKind = "sale"
	RefundEntry       EntryKind = "refund"
	RefundFailedEntry EntryKind = "refund_failed"
	DisputeEntry      EntryKind = "dispute"
	DisputeWonEntry   EntryKind = "dispute_won"
)

// Entry is one movement of money.
type Entry struct {
	Kind          EntryKind
	Amount        int64 // Negative if it left the shop.
	Currency      string
	At            int64
	OutsideStripe bool // It did not pass through Stripe's balance.
}

// ExpectedEntry is an entry, with the ways in which a correct ledger may differ from it.
type ExpectedEntry struct {
	Entry
	Sale string // The ID of the sale's invoice, PaymentIntent or session.

	// Optional means that a ledger with no key cannot tell it from the same money under another ID.
	Optional bool
}

func (s *sale) move(kind EntryKind, amount, at int64) {
	s.addEntry(Entry{Kind: kind, Amount: amount, At: at})
}

func (s *sale) moveOutsideStripe(kind EntryKind, amount, at int64) {
	s.addEntry(Entry{Kind: kind, Amount: amount, At: at, OutsideStripe: true})
}

func (s *sale) addEntry(e Entry) {
	if e.Amount != 0 {
		e.Currency = s.Currency
		s.entries = append(s.entries, ExpectedEntry{Entry: e})
	}
}

func (s *sale) expectedEntries(withKey bool) []ExpectedEntry {
	entries := slices.Clone(s.entries)
	for i := range entries {
		entries[i].Sale, entries[i].Optional = s.key(), !withKey && !s.isOrder(withKey)
	}
	return entries
}

// CheckEntries names every way in which a real ledger's entries, without its fees, depart from the model's.
func (l Ledger) CheckEntries(observed []Entry) error {
	var errs []error
	unexpected := slices.Clone(observed)
	take := func(want ExpectedEntry) bool {
		i := slices.Index(unexpected, want.Entry)
		if i >= 0 {
			unexpected = slices.Delete(unexpected, i, i+1)
		}
		return i >= 0
	}
	var optional []ExpectedEntry
	for _, want := range l.Entries {
		if want.Optional {
			optional = append(optional, want)
		} else if found := take(want); !found {
			errs = append(errs, fmt.Errorf("missing entry %+v", want))
		}
	}
	for _, want := range optional {
		take(want)
	}
	for _, got := range unexpected {
		errs = append(errs, fmt.Errorf("unexpected entry %+v", got))
	}
	return errors.Join(errs...)
}

// IsForeign reports whether a PaymentIntent paid for a sale of another app.
func (h *History) IsForeign(paymentIntent string) bool {
	return slices.ContainsFunc(h.sales, func(s *sale) bool {
		return s.foreign && (s.PaymentIntent == paymentIntent || slices.Contains(s.parts, paymentIntent))
	})
}
