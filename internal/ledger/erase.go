package ledger

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// EraseAddress erases any sale that turns up later and was made before now
// under a mail address. Only a digest of the address is kept.
func EraseAddress(tx *db.Tx, email string) error {
	return tx.Exec(`INSERT INTO erasures (id, at) VALUES (?, ?) ON CONFLICT DO UPDATE SET at = excluded.at`, addressKey(email), tx.Now.Unix())
}

// EraseID erases the sale of any later event about a Stripe object.
func EraseID(tx *db.Tx, id stripe.ID) error {
	if id == "" {
		return nil
	}
	return tx.Exec(`INSERT INTO erasures (id, at) VALUES (?, ?) ON CONFLICT DO NOTHING`, string(id), tx.Now.Unix())
}

// IsErased reports whether EraseID was called for an object.
func IsErased(q db.Querier, id stripe.ID) (bool, error) {
	return db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM erasures WHERE id = ?)`, string(id))
}

func addressKey[S ~string](email S) string { return string(Anonymous(stripe.Text(Fold(email)))) }

// checkErased marks a sale that an erasure has asked for ahead of its arrival.
// known is the buyer's address before this change.
func (c *change) checkErased(known stripe.Text) (err error) {
	s := c.sale
	if s.Owner.Erased {
		return nil
	}
	if some, err := db.Value[bool](c.tx, `SELECT EXISTS (SELECT 1 FROM erasures)`); !some {
		return err
	}
	var address string
	if email := s.buyer().Email; email != known {
		address = addressKey(email)
	}
	made := s.principal().Created
	if c.event != nil && heardFrom(c.event).Paid {
		made = c.event.Subject.AsOf.Time() // a checkout can be opened before and paid after
	}
	s.Owner.Erased, err = db.Value[bool](c.tx, `SELECT EXISTS (SELECT 1 FROM json_each(?) CROSS JOIN erasures ON erasures.id = value)
		OR EXISTS (SELECT 1 FROM erasures WHERE id = ? AND at > ?)`, db.JSON{V: s.IDs()}, address, int64(made))
	return err
}

// forgetMessages takes the buyer's details out of a sale's messages. They keep
// their IDs and shape, so those still owed go out as usual.
func forgetMessages(tx *db.Tx, sale int64) error {
	messages, err := outbox.MessagesOf(tx, sale)
	if err != nil {
		return err
	}
	for _, m := range messages {
		var data interface{ forget() } = new(Order)
		if m.Type == outbox.SubscriptionChanged {
			data = new(Subscription)
		}
		if err := (db.JSON{V: data}).Scan(string(m.Data)); err != nil {
			return err
		}
		data.forget()
		if err := outbox.ReplaceData(tx, m.Seq, db.JSON{V: data}); err != nil {
			return err
		}
	}
	return nil
}

// forget drops what could identify the buyer. Stripe's IDs and the shop's own
// names for the sale and the user stay, because repeats and access rest on them.
func (s *sale) forget() {
	for _, object := range s.All() {
		object.Buyer, object.Shipping, object.Metadata = stripe.Buyer{Customer: object.Buyer.Customer}, nil, onlyReference(object.Metadata)
		forgetItems(object.Items)
	}
	for _, session := range s.Sessions {
		session.ClientReferenceID = Anonymous(session.ClientReferenceID)
	}
}

func (o *Order) forget() {
	o.Email, o.Name, o.Shipping, o.Metadata = "", "", nil, onlyReference(o.Metadata)
	o.Reference, o.ClientReferenceID = Anonymous(o.Reference), Anonymous(o.ClientReferenceID)
	forgetItems(o.Items)
}

func (s *Subscription) forget() {
	s.Email, s.ClientReferenceID, s.Metadata = "", Anonymous(s.ClientReferenceID), onlyReference(s.Metadata)
	forgetItems(s.Items)
}

func onlyReference(m stripe.Metadata) stripe.Metadata {
	if m[stripe.ReferenceKey] == "" {
		return nil
	}
	return stripe.Metadata{stripe.ReferenceKey: string(Anonymous(stripe.Text(m[stripe.ReferenceKey])))}
}

func forgetItems(items []stripe.Item) {
	for i := range items {
		items[i].Description = Anonymous(items[i].Description)
	}
}

// Anonymous replaces a name that holds a mail address with a digest of it.
func Anonymous(name stripe.Text) stripe.Text {
	if !strings.Contains(string(name), "@") {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return stripe.Text(fmt.Sprintf("erased_%x", digest[:12]))
}
