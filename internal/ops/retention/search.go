package retention

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// A person lists every place in the database that holds one person's details. An address can appear anywhere in a
// sale or a payload, so the search reads all of them. It uses a reader, and so does not hold up webhooks.
type person struct {
	address   Address
	customers map[stripe.ID]bool // that go by the address
	sales     map[int64]bool
	objects   map[stripe.ID]bool // of those sales
	events    []event            // whose payloads tell of the person
	notes     notes              // that quote the address
}

type event struct {
	seq, sale int64
	kind      stripe.EventType
	object    stripe.ID
	ownSale   bool // it is of the person's own sale, and does not merely mention them
}

func find(q db.Querier, address Address) (*person, error) {
	p := &person{
		address:   address,
		customers: map[stripe.ID]bool{},
		sales:     map[int64]bool{},
		objects:   map[stripe.ID]bool{},
	}
	steps := []func(db.Querier) error{p.findCustomers, p.findSales, p.findSubscriptions, p.findEvents, p.findNotes}
	for _, step := range steps {
		if err := step(q); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *person) is(buyer stripe.Buyer) bool { return Address(ledger.Fold(buyer.Email)) == p.address }

// belongsToAnother reports whether the objects name a buyer's address and none of them names this person's. A
// matching customer ID is not enough, because several people can buy as one customer, such as a company.
func (p *person) belongsToAnother(objects *stripe.Objects) (other bool) {
	for _, object := range objects.All() {
		if p.is(object.Buyer) {
			return false
		}
		other = other || object.Buyer.Email != ""
	}
	return other
}

// mentions reports whether some JSON holds the address, and whether it holds
// the ID of one of the person's customers or objects.
func (p *person) mentions(body []byte) (address, id bool) {
	for text := range stringsOf(body) {
		address = address || p.address.in(text)
		id = id || p.customers[stripe.ID(text)] || p.objects[stripe.ID(text)]
	}
	return address, id
}

func (p *person) findCustomers(q db.Querier) error {
	customers, err := db.All(q, db.Self[stripe.ID], `
		SELECT customer FROM orders WHERE email_key = ?1 AND customer IS NOT NULL
		UNION SELECT customer FROM subscriptions WHERE email_key = ?1 AND customer IS NOT NULL
		UNION SELECT body ->> 'customer' FROM unmatched_payments
			WHERE email_key = ?1 AND body ->> 'customer' IS NOT NULL`, string(p.address))
	if err != nil {
		return db.Wrap(err, "find the buyer's customer IDs")
	}
	current, err := ledger.CustomersAt(q, string(p.address))
	if err != nil {
		return err
	}
	for _, id := range slices.Concat(customers, current) {
		p.customers[id] = true
	}
	return eachPayload(q, `sale IS NULL`, func(e event, body []byte) {
		if strings.HasPrefix(string(e.object), "cus_") {
			if p.is(customerOf(body)) {
				p.customers[e.object] = true
			}
			return
		}
		for _, object := range objectsOf(body).All() {
			if p.is(object.Buyer) && object.Buyer.Customer != "" {
				p.customers[object.Buyer.Customer] = true
			}
		}
	})
}

func (p *person) findSales(q db.Querier) error {
	type sale struct {
		seq   int64
		facts string
	}
	var ids []stripe.ID
	fields := func(s *sale) []any { return []any{&s.seq, &s.facts} }
	err := db.Each(q, fields, `SELECT seq, facts FROM sales`, func(s sale) error {
		address, id := p.mentions([]byte(s.facts))
		if !address && !id {
			return nil
		}
		var objects stripe.Objects
		if err := (db.JSON{V: &objects}).Scan(s.facts); err != nil {
			return err
		}
		if address || !p.belongsToAnother(&objects) {
			p.sales[s.seq] = true
			ids = append(ids, objects.IDs()...)
		}
		return nil
	})
	for _, id := range ids {
		p.objects[id] = true
	}
	return err
}

// findSubscriptions adds the other sales of the person's subscriptions, which may be under another of their addresses.
func (p *person) findSubscriptions(q db.Querier) error {
	for _, found := range slices.Collect(maps.Keys(p.sales)) {
		related, err := ledger.SalesOfSubscription(q, found)
		if err != nil {
			return err
		}
		for _, sale := range related {
			if p.sales[sale] {
				continue
			}
			objects, err := ledger.ObjectsOf(q, sale)
			if err != nil {
				return err
			}
			p.sales[sale] = true
			for _, id := range objects.IDs() {
				p.objects[id] = true
			}
		}
	}
	return nil
}

func (p *person) findEvents(q db.Querier) error {
	return eachPayload(q, `true`, func(e event, body []byte) {
		address, id := p.mentions(body)
		if !address && !id && !p.sales[e.sale] {
			return
		}
		objects := objectsOf(body)
		e.ownSale = p.sales[e.sale] || p.objects[e.object] || e.sale == 0 && address
		for _, object := range objects.All() {
			e.ownSale = e.ownSale || p.is(object.Buyer) || e.sale == 0 && !p.belongsToAnother(objects)
		}
		// An event with nothing that the ledger reads may be about someone else who buys as the same customer. Its
		// payload is deleted anyway, since nothing needs it.
		if e.ownSale || address || len(objects.All()) == 0 {
			p.events = append(p.events, e)
		}
	})
}

// findNotes finds the texts that quote another server, such as the mail server that refused an address.
func (p *person) findNotes(q db.Querier) (err error) {
	p.notes.History, err = keysQuoting[int64](q, p.address, `SELECT seq, text FROM history`)
	if err != nil {
		return err
	}
	p.notes.Alerts, err = keysQuoting[alert.ID](q, p.address, `SELECT id, text FROM alerts`)
	if err != nil {
		return err
	}
	// An app may name a device after its user, who need not be the licence's buyer.
	p.notes.Devices, err = keysQuoting[int64](q, p.address, `SELECT seq, name FROM devices WHERE name IS NOT NULL`)
	if err != nil {
		return err
	}
	p.notes.Jobs, err = keysQuoting[string](q, p.address,
		`SELECT kind || '-' || subject, last_error FROM jobs WHERE attempts > 0`)
	return err
}

// keysQuoting returns the key of each row whose text holds the address. The query selects a key and a text.
func keysQuoting[Key any](q db.Querier, address Address, query string) (keys []Key, err error) {
	type row struct {
		key  Key
		text string
	}
	err = db.Each(q, func(r *row) []any { return []any{&r.key, &r.text} }, query, func(r row) error {
		if address.in(r.text) {
			keys = append(keys, r.key)
		}
		return nil
	})
	return keys, err
}

// eachPayload visits the events that still have a payload and meet a condition.
func eachPayload(q db.Querier, condition string, visit func(event, []byte)) error {
	type row struct {
		event
		stored []byte
	}
	return db.Each(
		q,
		func(r *row) []any { return []any{&r.seq, &r.sale, &r.kind, &r.object, &r.stored} },
		`SELECT seq, coalesce(sale, 0), type, object, body FROM events CROSS JOIN payloads ON event = seq WHERE `+condition,
		func(r row) error {
			body, err := inbox.Unpack(r.stored)
			if err == nil {
				visit(r.event, body)
			}
			return err
		},
	)
}

// objectsOf returns what the ledger reads in a payload, which may be nothing.
func objectsOf(body []byte) *stripe.Objects {
	if e, err := stripe.ReadEvent(body, ledger.KindOf); err == nil {
		return &e.Objects
	}
	return new(stripe.Objects)
}

// customerOf returns the customer that a customer.* event carries, if it can be read.
func customerOf(body []byte) stripe.Buyer {
	var e struct {
		Data struct {
			Object stripe.Buyer `json:"object"`
		} `json:"data"`
	}
	if json.Unmarshal(body, &e, stripe.Lenient) != nil {
		return stripe.Buyer{}
	}
	return e.Data.Object
}
