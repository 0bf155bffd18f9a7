package ledger

// This file finds what was declared for a sale, and keeps it with the sale, so
// that neither an edit at Stripe nor an erasure changes what an order gave.

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/ledger/declaration"
	"paidonce/internal/stripe"
)

// declared is the declarations that hold for a sale. It is empty for most sales.
type declared struct {
	Whole  declaration.Values               `json:"whole,omitempty"`  // for the whole order
	Prices map[stripe.ID]declaration.Values `json:"prices,omitempty"` // for the order's lines

	// Current is for the items that the subscription has in its current period.
	Current map[stripe.ID]declaration.Values `json:"current,omitempty"`
}

func (d declared) empty() bool { return len(d.Whole)+len(d.Prices)+len(d.Current) == 0 }

// declarationsOf is what a sale depends on if an edit of a price, product or Payment Link may yet reach it.
func declarationsOf(id stripe.ID) dependency { return dependency("declarations:" + id) }

// readDeclarations brings the sale's declarations up to date. It costs a sale with none no statement.
func (c *change) readDeclarations() error {
	facts := &c.sale.Benefits
	facts.Waiting = nil
	if c.sale.isOrder() {
		if err := c.readWholeDeclaration(); err != nil {
			return err
		}
		if err := c.readLineDeclarations(); err != nil {
			return err
		}
	}
	return c.readCurrentDeclarations()
}

// readWholeDeclaration reads the metadata of the sale's own objects, and for a renewal that of its checkout.
func (c *change) readWholeDeclaration() error {
	s := c.sale
	session := s.session()
	if declaration.In(s.Context.Inherited.Metadata) != nil {
		objects, err := Stored(c.tx, s.continues())
		if err != nil {
			return db.Wrap(err, "read subscription %s", s.continues())
		}
		session = (&sale{Objects: *objects}).session()
	}
	var found declaration.Values
	if session != nil {
		found = declaration.In(session.Metadata)
	}
	if i := s.invoice(); i != nil {
		found = beneath(beneath(found, declaration.In(i.Metadata)), declaration.In(i.SubscriptionMetadata))
	}
	if i := s.intent(); i != nil {
		found = beneath(found, declaration.In(i.Metadata))
	}
	whole := &s.Benefits.Declared.Whole
	*whole = mended(beneath(*whole, found), found)
	if session == nil || session.PaymentLink == "" || *whole == nil {
		return nil
	}

	// A session keeps the metadata that its Payment Link had. A value that is put right shows in
	// the link's own event, or in its next sale if the shop's endpoint does not send that event.
	isNew := c.before.order == nil || c.before.order.CheckoutSession == ""
	if isNew && s.continues() == "" {
		if err := c.rememberLink(session); err != nil {
			return err
		}
	}
	var err error
	*whole, err = c.mend(*whole, session.PaymentLink)
	return err
}

// rememberLink records what a session shows of its Payment Link's declarations.
func (c *change) rememberLink(session *stripe.Session) error {
	newest, err := editAt(c.tx, session.PaymentLink, math.MaxInt64)
	if err != nil {
		return err
	}
	values := declaration.In(session.Metadata)
	if newest != nil && (newest.since > session.Created || maps.Equal(declaration.In(newest.metadata), values)) {
		return nil
	}
	c.edited = append(c.edited, declarationsOf(session.PaymentLink))
	return rememberMetadata(c.tx, session.PaymentLink, edit{session.Created, onlyDeclarations(session.Metadata)})
}

// rememberLinkEdit records a Payment Link's declarations as its event shows them. It records even
// an edit that seems to change nothing, because the event of the one before it may be late.
func rememberLinkEdit(tx *db.Tx, link *stripe.PaymentLink) ([]dependency, error) {
	err := storeEdit(tx, link.ID, edit{link.AsOf.Time(), onlyDeclarations(link.Metadata)})
	return []dependency{declarationsOf(link.ID)}, err
}

func onlyDeclarations(all stripe.Metadata) stripe.Metadata {
	metadata := stripe.Metadata{}
	for key, value := range declaration.In(all) {
		metadata[string(key)] = value
	}
	return metadata
}

// readLineDeclarations reads what the order's prices and products declared when it was paid.
func (c *change) readLineDeclarations() error {
	s := c.sale
	d := &s.Benefits.Declared
	known := d.Prices
	d.Prices = nil
	for _, l := range s.Context.Listings {
		if !l.Declares {
			continue
		}
		before := c.before.order
		given := before != nil && before.Fulfilled &&
			slices.ContainsFunc(before.Items, func(item stripe.Item) bool { return item.Price == l.Price })
		paid := s.principal().Created
		if s.settled() {
			paid = s.paidAt()
		}
		values, err := c.declaredFor(l, paid, known[l.Price], given)
		if err != nil {
			return err
		}
		setValues(&d.Prices, l.Price, values)
	}
	return nil
}

// readCurrentDeclarations reads what the subscription's items declared when its period began, or when they were added.
func (c *change) readCurrentDeclarations() error {
	s, state := c.sale, c.sale.Subscription()
	if state == nil {
		return nil
	}
	d := &s.Benefits.Declared
	known, before := d.Current, c.before.subscription
	d.Current = nil
	samePeriod := before != nil && before.CurrentPeriodStart == state.PeriodStart
	for _, item := range state.Items {
		l := s.listingOf(item.Price)
		if !l.Declares {
			continue
		}
		given := samePeriod && slices.ContainsFunc(before.Items, func(had SubscriptionItem) bool { return had.Price == l.Price })
		at := state.PeriodStart
		if samePeriod && !given {
			at = state.AsOf.Time()
		}
		var values declaration.Values
		var err error
		if given && known[l.Price] != nil { // The item may be younger than the period, so that time says nothing more.
			values, err = c.mend(known[l.Price], l.Price, l.Product)
		} else {
			values, err = c.declaredFor(l, at, nil, given)
		}
		if err != nil {
			return err
		}
		setValues(&d.Current, l.Price, values)
	}
	return nil
}

func setValues(byPrice *map[stripe.ID]declaration.Values, price stripe.ID, values declaration.Values) {
	if len(values) == 0 {
		return
	}
	if *byPrice == nil {
		*byPrice = map[stripe.ID]declaration.Values{}
	}
	(*byPrice)[price] = values
}

// declaredFor returns what a price, or else its product, declared at a time. Once the line has been
// given, only an edit that was surely made before that time, and whose event came late, changes what was known.
func (c *change) declaredFor(l listing, at stripe.Time, known declaration.Values, given bool) (declaration.Values, error) {
	values := declaration.Values{}
	for _, id := range []stripe.ID{l.Price, l.Product} {
		e, err := editAt(c.tx, id, at)
		if err != nil {
			return nil, err
		}
		if e == nil {
			continue
		}
		for key, value := range declaration.In(e.metadata) {
			switch {
			case !given:
			case e.since >= at:
				value = known[key]
			case declaration.Check(key, value) != nil:
				value = cmp.Or(known[key], value) // It may have been mended.
			}
			if values[key] == "" && value != "" {
				values[key] = value
			}
		}
	}
	if given {
		values = beneath(values, known)
	}
	return c.mend(values, l.Price, l.Product)
}

// mend replaces the values that cannot be read with the newest of some prices, products
// or Payment Links. If one still cannot be read, the sale waits for their next edit.
func (c *change) mend(values declaration.Values, sources ...stripe.ID) (declaration.Values, error) {
	if !unreadable(values) {
		return values, nil
	}
	var newest declaration.Values
	seen := false
	for _, id := range sources {
		e, err := editAt(c.tx, id, math.MaxInt64)
		if err != nil {
			return nil, err
		}
		if e != nil {
			newest, seen = beneath(newest, declaration.In(e.metadata)), true
		}
	}
	values = mended(values, newest)
	for key, value := range values {
		if seen && newest[key] == "" && declaration.Check(key, value) != nil {
			values[key] = "none" // The owner has taken it away.
		}
	}
	if unreadable(values) {
		for _, id := range sources {
			c.sale.Benefits.Waiting = append(c.sale.Benefits.Waiting, declarationsOf(id))
		}
	}
	return values, nil
}

// mended returns values with each one that cannot be read replaced by a newer one, if there is one.
func mended(values, newer declaration.Values) declaration.Values {
	values = maps.Clone(values)
	for key, value := range values {
		if declaration.Check(key, value) != nil {
			values[key] = cmp.Or(newer[key], value)
		}
	}
	return values
}

func unreadable(values declaration.Values) bool {
	return slices.ContainsFunc(declaration.Keys, func(key declaration.Key) bool { return declaration.Check(key, values[key]) != nil })
}

// beneath returns values, and those of others for the keys that values lack.
func beneath[M ~map[K]V, K comparable, V any](values, others M) M {
	if len(others) == 0 {
		return values
	}
	all := maps.Clone(others)
	maps.Copy(all, values)
	return all
}

// noteDeclarations returns what the sales depend on that a sighting of a price or
// product may reach, if it alters the declarations. The sighting is not recorded yet.
func noteDeclarations(tx *db.Tx, id stripe.ID, seen edit) ([]dependency, error) {
	known, err := editAt(tx, id, seen.since)
	if err != nil {
		return nil, err
	}
	if known != nil && known.since <= seen.since && maps.Equal(declaration.In(known.metadata), declaration.In(seen.metadata)) {
		return nil, nil
	}
	// There are orders from after the edit only if its event is late. One that was paid then can be a checkout's life older.
	const checkoutLife = 24 * 60 * 60
	err = tx.Exec(`INSERT INTO dependencies (dependency, sale) SELECT ?1, sale FROM orders
		WHERE created > ?2 - ?3 AND instr(details, ?4)
			AND max(created, coalesce(details ->> 'paid_at', 0)) > ?2
		ON CONFLICT DO NOTHING`, declarationsOf(id), seen.since, checkoutLife, id)
	return []dependency{declarationsOf(id)}, db.Wrap(err, "find the orders that followed an edit of %s", id)
}
