package ledger

// This file says whose a subscription and its orders are.

import (
	"cmp"
	"maps"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// clientReferenceKey is the key of a subscription's metadata that stands in for a checkout's client_reference_id.
const clientReferenceKey = "client_reference_id"

// ownKeys are the metadata keys that name one sale, and so are never inherited.
var ownKeys = []string{stripe.ReferenceKey, stripe.RequestKey}

// An inheritance is what a subscription passes on to its orders.
type inheritance struct {
	ClientReferenceID stripe.Text      `json:"client_reference_id,omitzero" erase:"address"` // of its checkout
	Metadata          stripe.Metadata  `json:"metadata,omitempty"`
	Shipping          *stripe.Shipping `json:"shipping,omitzero"` // of its checkout, which Stripe does not always give the customer
}

func (i inheritance) equal(other inheritance) bool {
	sameAddress := i.Shipping == other.Shipping || i.Shipping != nil && other.Shipping != nil && *i.Shipping == *other.Shipping
	return i.ClientReferenceID == other.ClientReferenceID && maps.Equal(i.Metadata, other.Metadata) && sameAddress
}

// bequest returns what the subscription that this sale began passes on.
func (s *sale) bequest() (bequest inheritance) {
	if s.Links().Begins == "" {
		return bequest
	}
	bequest.Metadata = stripe.Metadata{}
	if session := s.session(); session != nil {
		bequest.ClientReferenceID = session.ClientReferenceID
		bequest.Shipping = session.Shipping
		maps.Copy(bequest.Metadata, session.Metadata)
	}
	if state := s.Subscription(); state != nil {
		maps.Copy(bequest.Metadata, state.Metadata)
	}
	return bequest
}

// continues returns the subscription of which this sale is a later invoice, or "".
func (s *sale) continues() stripe.ID {
	if i := s.invoice(); i != nil && s.Links().Begins == "" {
		return i.Subscription
	}
	return ""
}

// readInheritance reads what the sale inherits from its subscription, which may be yet to arrive.
func (c *change) readInheritance() error {
	c.sale.Context.Inherited = inheritance{}
	if c.began != nil {
		c.sale.Context.Inherited = c.began.bequest()
	}
	return nil
}

// inheritance returns what the sale has from its subscription. An invoice holds the
// subscription's metadata as it was then, which a later edit does not change.
func (s *sale) inheritance() inheritance {
	from := s.Context.Inherited
	if s.continues() == "" {
		from = s.bequest()
	}
	metadata := stripe.Metadata{}
	maps.Copy(metadata, from.Metadata)
	if i := s.invoice(); i != nil {
		maps.Copy(metadata, i.SubscriptionMetadata)
	}
	for _, key := range ownKeys {
		delete(metadata, key)
	}
	return inheritance{cmp.Or(from.ClientReferenceID, stripe.Text(metadata[clientReferenceKey])), metadata, from.Shipping}
}

// inherit puts what an order has from its subscription beneath the order's own details.
func (s *sale) inherit(o *Order) {
	if o.Subscription == "" {
		return
	}
	inherited := s.inheritance()
	o.ClientReferenceID = cmp.Or(o.ClientReferenceID, inherited.ClientReferenceID)
	o.Shipping = cmp.Or(o.Shipping, inherited.Shipping)
	maps.Copy(inherited.Metadata, o.Metadata)
	o.Metadata = inherited.Metadata
}

// followInheritance deals with an order that had order.paid before its subscription said whose it is.
func (c *change) followInheritance(o *Order) {
	before := c.before.order
	if before == nil || !o.Fulfilled || o.Subscription == "" {
		return
	}
	inherited := &Order{ClientReferenceID: o.ClientReferenceID}
	inherited.Shipping = c.sale.Context.Inherited.Shipping
	learned := knownDetailsOf(inherited) &^ c.sale.Notified.Known
	switch {
	case learned == 0:
	case c.telling == tellChanges:
		c.oweForPayment(o)
	case c.telling == tellNobody && (before.ClientReferenceID == "" || c.sale.sessionID() == ""):
		c.sale.Notified.Known |= learned
	}
}

// subscriber is the newest that is known of who holds a subscription.
type subscriber struct {
	Email stripe.Text `json:"email,omitzero"`
	Name  stripe.Text `json:"name,omitzero"`

	// FormerEmails may be in messages that were recorded. An erasure finds the sale by them.
	FormerEmails []stripe.Text `json:"former_emails,omitzero"`
}

// A contact is an email and a name as they were at a time. Either may be empty.
type contact struct {
	at          stripe.Time
	email, name stripe.Text
}

// readSubscriber finds the subscriber's newest email and name among the sale itself, the
// subscription's later invoices and its customer. Of two from the same second, the later in that list wins.
func (c *change) readSubscriber() error {
	state := c.sale.Subscription()
	if state == nil {
		return nil
	}
	buyer := c.sale.buyer()
	billed, err := billedContacts(c.tx, state.ID, c.sale.seq)
	if err != nil {
		return err
	}
	customer, err := customerContact(c.tx, state.Buyer.Customer)
	if err != nil {
		return err
	}
	contacts := slices.Concat([]contact{{state.Created, buyer.Email, buyer.Name}}, billed, []contact{customer})
	for i := range billed {
		contacts[1+i].at = max(billed[i].at, state.Created)
	}
	slices.SortStableFunc(contacts, func(a, b contact) int { return cmp.Compare(a.at, b.at) })

	known := c.sale.Context.Subscriber
	newest := subscriber{FormerEmails: known.FormerEmails}
	for _, contact := range contacts {
		newest.Email = cmp.Or(contact.email, newest.Email)
		newest.Name = cmp.Or(contact.name, newest.Name)
	}
	if known.Email != "" && known.Email != newest.Email && !slices.Contains(known.FormerEmails, known.Email) {
		newest.FormerEmails = append(newest.FormerEmails, known.Email)
	}
	c.sale.Context.Subscriber = newest
	return nil
}

func contactFields(c *contact) []any { return []any{&c.at, db.Text(&c.email), db.Text(&c.name)} }

func customerContact(q db.Querier, id stripe.ID) (contact, error) {
	found, err := db.Maybe(db.One(q, contactFields, `SELECT as_of_us / 1000000, email, name FROM customers WHERE id = ?`, id))
	if found == nil {
		return contact{}, db.Wrap(err, "read customer %s", id)
	}
	return *found, nil
}

// rememberCustomer keeps a customer's newest email and name, unless the owner has erased them.
func rememberCustomer(tx *db.Tx, seen *stripe.Customer) (changed []dependency, err error) {
	if seen.Email == "" && seen.Name == "" {
		return nil, nil // Stripe keeps only the ID of a deleted customer
	}
	erased, err := isErasedCustomer(tx, seen)
	if erased || err != nil {
		return nil, err
	}
	written, err := tx.Change(`INSERT INTO customers (id, as_of_us, email, name, email_key) VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT DO UPDATE SET as_of_us = ?2, email = ?3, name = ?4, email_key = ?5 WHERE ?2 >= as_of_us`,
		seen.ID, seen.AsOf.Micro, db.Null(seen.Email), db.Null(seen.Name), db.Null(Fold(seen.Email)))
	if written == 0 {
		return nil, db.Wrap(err, "remember customer %s", seen.ID)
	}
	return []dependency{dependency(seen.ID)}, nil
}

// isErasedCustomer reports whether the owner erased a customer, or has erased their address since this state.
func isErasedCustomer(q db.Querier, c *stripe.Customer) (bool, error) {
	erased, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM erasures WHERE id = ? OR id = ? AND at >= ?)`,
		c.ID, addressKey(c.Email), c.AsOf.Time())
	return erased, db.Wrap(err, "look for an erasure of customer %s", c.ID)
}

// CustomersAt returns the customers whose newest known email is an address.
func CustomersAt(q db.Querier, email string) ([]stripe.ID, error) {
	ids, err := db.All(q, db.Self[stripe.ID], `SELECT id FROM customers WHERE email_key = ?`, Fold(email))
	return ids, db.Wrap(err, "find the customers of an address")
}

// SalesOfSubscription returns all the sales of the subscription that a sale belongs to, if it belongs to one.
func SalesOfSubscription(q db.Querier, sale int64) ([]int64, error) {
	sales, err := db.All(q, db.Self[int64], `WITH own (id) AS (
			SELECT id FROM subscriptions WHERE sale = ?1 UNION SELECT subscription FROM bills WHERE sale = ?1
			UNION SELECT subscription FROM orders WHERE sale = ?1)
		SELECT sale FROM sale_ids WHERE id IN own UNION SELECT sale FROM bills WHERE subscription IN own`, sale)
	return sales, db.Wrap(err, "list the sales that share a subscription with sale %d", sale)
}
