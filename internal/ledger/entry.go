package ledger

import (
	"fmt"
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// EntryKind says why money moved.
type EntryKind string

// The kinds of entry.
const (
	SaleEntry         EntryKind = "sale"
	RefundEntry       EntryKind = "refund"
	RefundFailedEntry EntryKind = "refund_failed"
	DisputeEntry      EntryKind = "dispute"
	DisputeWonEntry   EntryKind = "dispute_won"
	FeeEntry          EntryKind = "fee"
)

// EntryKinds lists every kind of entry.
var EntryKinds = []EntryKind{SaleEntry, RefundEntry, RefundFailedEntry, DisputeEntry, DisputeWonEntry, FeeEntry}

const entryPrefix = "ent_"

// EntryID is ent_, one of the sale's Stripe IDs, a dot and the entry's kind. Where
// a sale can have several of a kind, more follows: ent_pi_123.refund.500.
type EntryID string

func (id EntryID) stripeID() stripe.ID {
	object, _, _ := strings.Cut(strings.TrimPrefix(string(id), entryPrefix), ".")
	return stripe.ID(object)
}

// Entry is one movement of money. Its JSON is the public API. movements.go derives it.
type Entry struct {
	ID        EntryID     `json:"id"`
	Kind      EntryKind   `json:"kind"`
	Order     OrderID     `json:"order"`  // empty while the money has no order
	Total     money.Money `json:",embed"` // negative if it left the shop
	AmountTax int64       `json:"amount_tax"`
	At        stripe.Time `json:"at"`
	Source    stripe.ID   `json:"source"` // the Stripe object that tells of it

	// OutsideStripe is set if Stripe's balance did not change: the invoice was
	// paid by other means, or a credit note was settled without a refund.
	OutsideStripe bool `json:"outside_stripe"`

	sale     int64
	position int         // among the sale's entries
	feeSince stripe.Time // while its fee is unknown, the earliest that Stripe can have booked it
}

const entryColumns = `sale, position, id, kind, amount, amount_tax, currency, at, source, outside_stripe, fee_since`

func entryFields(e *Entry) []any {
	return []any{&e.sale, &e.position, &e.ID, &e.Kind, &e.Total.Amount, &e.AmountTax, &e.Total.Currency, &e.At,
		&e.Source, &e.OutsideStripe, &e.feeSince}
}

// replaceEntries makes these the entries of a sale that was stored before. Most
// events move no money, so it writes nothing if the entries are the same.
func replaceEntries(tx *db.Tx, sale int64, entries []Entry) error {
	stored, err := db.All(tx, entryFields, `SELECT `+entryColumns+` FROM entries WHERE sale = ? ORDER BY position`, sale)
	if err != nil {
		return fmt.Errorf("read the entries of sale %d: %w", sale, err)
	}
	if slices.Equal(stored, entries) {
		return nil
	}
	if len(stored) > 0 {
		if err := deleteEntries(tx, sale); err != nil {
			return err
		}
	}
	return insertEntries(tx, entries)
}

func deleteEntries(tx *db.Tx, sale int64) error {
	return db.Wrap(tx.Exec(`DELETE FROM entries WHERE sale = ?`, sale), "delete the entries of sale %d", sale)
}

func insertEntries(tx *db.Tx, entries []Entry) error {
	for _, e := range entries {
		err := tx.Exec(`INSERT INTO entries (`+entryColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			e.sale, e.position, string(e.ID), string(e.Kind), e.Total.Amount, e.AmountTax, string(e.Total.Currency),
			int64(e.At), string(e.Source), e.OutsideStripe, int64(e.feeSince))
		if err != nil {
			return fmt.Errorf("save entry %s: %w", e.ID, err)
		}
	}
	return nil
}

// EntryFilter selects entries. Empty fields match all.
type EntryFilter struct {
	Order        OrderID     // or the ID of any of its Stripe objects
	From, Before stripe.Time // bounds on when the money moved
}

// Entries returns a page of entries, newest first, or db.ErrNotFound if page.After names none.
func Entries(q db.Querier, f EntryFilter, page db.Page) (db.List[Entry], error) {
	if page.After == "" {
		return EntriesAfter(q, f, nil, page.Limit)
	}
	last, err := db.One(q, entryFields,
		`SELECT `+entryColumns+` FROM entries WHERE sale = (SELECT sale FROM sale_ids WHERE id = ?) AND id = ?`,
		EntryID(page.After).stripeID(), page.After)
	if err != nil {
		return db.List[Entry]{}, err
	}
	return EntriesAfter(q, f, &last, page.Limit)
}

// EntriesAfter returns the page that follows an entry, whether or not that entry still exists. Nil gives the first.
func EntriesAfter(q db.Querier, f EntryFilter, last *Entry, limit int) (db.List[Entry], error) {
	var where db.Where
	if f.Order != "" {
		where.Add("sale = (SELECT sale FROM sale_ids WHERE id = ?)", f.Order.stripeID())
	}
	if f.From != 0 {
		where.Add("at >= ?", f.From)
	}
	// Only the tighter of the two upper bounds is given, so that SQLite seeks by it.
	if last != nil && (f.Before == 0 || last.At < f.Before) {
		where.Add("(at, sale, position) < (?, ?, ?)", last.At, last.sale, last.position)
	} else if f.Before != 0 {
		where.Add("at < ?", f.Before)
	}
	fields := func(e *Entry) []any { return append(entryFields(e), db.Text(&e.Order)) }
	const query = `SELECT ` + entryColumns + `, (SELECT id FROM orders WHERE orders.sale = entries.sale) FROM entries`
	list, err := db.Paged(q, fields, query, where, "at DESC, sale DESC, position DESC", db.Page{Limit: limit})
	return list, db.Wrap(err, "list the entries")
}
