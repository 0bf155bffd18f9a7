package ledger

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"paidonce/internal/db"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// EraseAddress erases any sale that turns up later and was made before now
// under a mail address. Only a digest of the address is kept.
func EraseAddress(tx *db.Tx, email string) error {
	err := tx.Exec(`INSERT INTO erasures (id, at) VALUES (?, ?) ON CONFLICT DO UPDATE SET at = excluded.at`,
		addressKey(email), tx.Now.Unix())
	if err != nil {
		return db.Wrap(err, "record the erasure of an address")
	}
	// The key stays until EraseID, so that the search can still find the customer by it.
	if err := tx.Exec(`UPDATE customers SET email = NULL, name = NULL WHERE email_key = ?`, Fold(email)); err != nil {
		return db.Wrap(err, "erase the customers of an address")
	}
	return eraseFromCatalogue(tx, email)
}

// EraseID erases the sale of any later event about a Stripe object.
func EraseID(tx *db.Tx, id stripe.ID) error {
	if id == "" {
		return nil
	}
	err := tx.Exec(`INSERT INTO erasures (id, at) VALUES (?, ?) ON CONFLICT DO NOTHING`, string(id), tx.Now.Unix())
	if err != nil {
		return db.Wrap(err, "record the erasure of %s", id)
	}
	return db.Wrap(tx.Exec(`DELETE FROM customers WHERE id = ?`, id), "erase customer %s", id)
}

// IsErased reports whether EraseID was called for an object.
func IsErased(q db.Querier, id stripe.ID) (bool, error) {
	return db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM erasures WHERE id = ?)`, string(id))
}

func addressKey[S ~string](email S) string { return string(stripe.Anonymous(stripe.Text(Fold(email)))) }

// checkErased marks the sale as erased if the owner erased its buyer before the
// sale reached us. known is the buyer's address before this change, which has been checked already.
func (c *change) checkErased(known stripe.Text) (err error) {
	s := c.sale
	if s.Owner.Erased {
		return nil
	}
	anyErasure, err := db.Value[bool](c.tx, `SELECT EXISTS (SELECT 1 FROM erasures)`)
	if err != nil || !anyErasure {
		return db.Wrap(err, "look for erasures")
	}
	var address string
	if email := s.buyer().Email; email != known {
		address = addressKey(email)
	}
	made := s.principal().Created
	if c.event != nil && seenIn(c.event).Paid {
		made = c.event.Subject.AsOf.Time() // a checkout can be opened before and paid after
	}
	s.Owner.Erased, err = db.Value[bool](c.tx, `SELECT EXISTS (SELECT 1 FROM json_each(?) CROSS JOIN erasures ON erasures.id = value)
		OR EXISTS (SELECT 1 FROM erasures WHERE id = ? AND at > ?)`, db.JSON{V: s.IDs()}, address, int64(made))
	return db.Wrap(err, "look for an erasure of the buyer")
}

// eraseMessages takes the buyer's details out of a sale's messages. They keep
// their IDs and their shape, so those that are still owed go out as usual.
func eraseMessages(tx *db.Tx, sale int64) error {
	messages, err := outbox.MessagesOf(tx, sale)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if m.Type == outbox.BalanceDepleted {
			continue // It is erased with the credits.
		}
		erase := eraseMessage[Order]
		if m.Type == outbox.SubscriptionChanged {
			erase = eraseMessage[Subscription]
		}
		if err := erase(tx, m); err != nil {
			return err
		}
	}
	return nil
}

func eraseMessage[Data any](tx *db.Tx, m outbox.Message) error {
	var data Data
	if err := json.Unmarshal(m.Data, &data); err != nil {
		return fmt.Errorf("read message %s: %w", m.ID, err)
	}
	return outbox.ReplaceData(tx, m.Seq, db.JSON{V: stripe.Erased(data)})
}
