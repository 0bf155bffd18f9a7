package credit

// An erasure keeps the amounts. The credits can still be spent by customer or client_reference_id.

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// Erase removes a mail address from the lots that the owner gave, and deletes every
// note that quotes it. An order's lots are erased with its sale.
func Erase(tx *db.Tx, email string) error {
	address := ledger.Fold(email)
	gifts, err := db.All(tx, lotFields, selectLots+` WHERE sale = 0
		AND (email_key = ?1 OR lower(client_reference_id) = ?1)`, address)
	if err != nil {
		return db.Wrap(err, "find the credits that were given to an address")
	}
	for _, query := range []string{
		`UPDATE lots SET note = '' WHERE note <> '' AND instr(lower(note), ?)`,
		`UPDATE spends SET note = '' WHERE note <> '' AND instr(lower(note), ?)`,
	} {
		if err := tx.Exec(query, address); err != nil {
			return db.Wrap(err, "erase the notes that quote an address")
		}
	}
	return eraseLots(tx, gifts)
}

// eraseSale erases a sale's lots, and those that the owner gave to its buyer under no address.
func eraseSale(tx *db.Tx, lots []Lot) error {
	for _, buyer := range Each((byCustomer | byClientReference).only(lots[0].Buyer)) {
		var where db.Where
		buyer.Match(&where)
		where.Add("sale = 0 AND +email_key IS NULL")
		gifts, err := db.All(tx, lotFields, selectLots+where.String(), where.Args...)
		if err != nil {
			return db.Wrap(err, "find the credits that were given to a buyer")
		}
		if err := eraseLots(tx, gifts); err != nil {
			return err
		}
	}
	return eraseLots(tx, lots)
}

func eraseLots(tx *db.Tx, lots []Lot) error {
	for _, l := range lots {
		err := tx.Exec(`UPDATE lots SET email_key = NULL, client_reference_id = ?, note = '', erased = TRUE WHERE seq = ?`,
			db.Null(stripe.Anonymous(stripe.Text(l.Buyer.ClientReferenceID))), l.Seq)
		if err != nil {
			return db.Wrap(err, "erase lot %d", l.Seq)
		}
		err = tx.Exec(`UPDATE spends SET note = '' WHERE note <> '' AND seq IN (SELECT spend FROM draws WHERE lot = ?)`, l.Seq)
		if err != nil {
			return db.Wrap(err, "erase the notes of the spends of lot %d", l.Seq)
		}
		if err := eraseMessages(tx, l); err != nil {
			return err
		}
	}
	return nil
}

func eraseMessages(tx *db.Tx, l Lot) error {
	messages, err := outbox.MessagesOf(tx, l.Sale)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if m.Type != outbox.BalanceDepleted {
			continue
		}
		var d depletion
		if err := json.Unmarshal(m.Data, &d); err != nil {
			return fmt.Errorf("read message %s: %w", m.ID, err)
		}
		// The messages about all gifts have the sale 0.
		told := ledger.Party{Customer: d.Customer, Email: string(d.Email), ClientReferenceID: string(d.ClientReferenceID)}
		if l.Sale == 0 && identifiersOf(told).only(l.Buyer) != told {
			continue
		}
		if err := outbox.ReplaceData(tx, m.Seq, db.JSON{V: stripe.Erased(d)}); err != nil {
			return err
		}
	}
	return nil
}
