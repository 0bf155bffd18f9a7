package ledger

// A sale is derived from its own objects and from a few things outside it: its
// subscription, its prices and products, and its customer. Each change copies
// what it needs of those into the sale's context, so the rules stay functions
// of one sale. When one of them changes, the sales that depend on it are derived again.

import (
	"context"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/stripe"
)

// saleContext is what a sale knew of the things outside it when it was last derived.
type saleContext struct {
	Listings     []listing    `json:"listings,omitzero" erase:"keep"`
	Inherited    inheritance  `json:"inherited,omitzero"`  // of a subscription's later invoice
	Subscriber   subscriber   `json:"subscriber,omitzero"` // of the subscription that it began
	Access       Access       `json:"access,omitzero"`     // of that subscription
	Dependencies []dependency `json:"dependencies,omitzero" erase:"keep"`
}

// A dependency names something outside a sale that the sale is derived from.
type dependency string

// dependencies lists what the sale must be derived again for. A payment with no
// items has none, and so costs no statement here.
func (s *sale) dependencies() []dependency {
	var all []dependency
	for _, item := range s.items() {
		all = append(all, dependency(item.Price))
		if item.Description == "" || len(s.Subscriptions) > 0 {
			all = append(all, dependency(s.listingOf(item.Price).Product))
		}
	}
	all = append(all, s.Benefits.Waiting...)
	all = append(all, dependency(s.continues()))
	if state := s.Subscription(); state != nil {
		all = append(all, dependency(state.Buyer.Customer))
		if state.Status == stripe.PastDue {
			all = append(all, graceSetting)
		}
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(d dependency) bool { return d == "" })
}

// readContext brings the sale's context up to date.
func (c *change) readContext() error {
	for _, read := range []func() error{c.readListings, c.readInheritance, c.readSubscriber, c.readAccess, c.readDeclarations} {
		if err := read(); err != nil {
			return err
		}
	}
	if c.sale.Owner.Erased {
		c.sale.Context = stripe.Erased(c.sale.Context)
	}
	c.dependedOn = c.sale.Context.Dependencies
	c.sale.Context.Dependencies = c.sale.dependencies()
	return nil
}

// saveLinks writes what ties the sale to others.
func (c *change) saveLinks() error {
	for _, other := range c.sale.absorbed {
		if err := unlink(c.tx, other); err != nil {
			return err
		}
	}
	if err := c.saveBill(); err != nil {
		return err
	}
	return c.saveDependencies()
}

// saveDependencies writes the difference between what the sale depended on and what it depends on now.
func (c *change) saveDependencies() error {
	current := c.sale.Context.Dependencies
	ended := slices.DeleteFunc(slices.Clone(c.dependedOn), func(d dependency) bool { return slices.Contains(current, d) })
	if err := deleteDependencies(c.tx, c.sale.seq, ended); err != nil {
		return err
	}
	for _, d := range current {
		if slices.Contains(c.dependedOn, d) && c.telling != tellNobody {
			continue
		}
		err := c.tx.Exec(`INSERT INTO dependencies (dependency, sale) VALUES (?, ?) ON CONFLICT DO NOTHING`, d, c.sale.seq)
		if err != nil {
			return db.Wrap(err, "record that sale %d depends on %s", c.sale.seq, d)
		}
	}
	return nil
}

func deleteDependencies(tx *db.Tx, sale int64, dependencies []dependency) error {
	for _, d := range dependencies {
		if err := tx.Exec(`DELETE FROM dependencies WHERE dependency = ? AND sale = ?`, d, sale); err != nil {
			return db.Wrap(err, "forget that sale %d depends on %s", sale, d)
		}
	}
	return nil
}

// telling says who hears of what a change does. It is stored with a refresh that is under way.
type telling string

const (
	// tellAll records everything that the sale owes, as an event does.
	tellAll telling = "all"
	// tellChanges records only subscription.changed and order.updated. An edit
	// of a price must not be what announces the refund of an imported sale.
	tellChanges telling = "changes"
	// tellLater records nothing, as for an import. The next event tells what is then owed.
	tellLater telling = "later"
	// tellNobody is for a rebuild, whose changes come from new rules and are no news.
	tellNobody telling = "nobody"
)

func (c *change) impliedTelling() telling {
	switch {
	case c.rebuilding:
		return tellNobody
	case c.silent:
		return tellLater
	}
	return tellAll
}

// onward returns the telling for the sales that depend on one that changed with t.
func (t telling) onward() telling {
	if t == tellAll {
		return tellChanges
	}
	return t
}

// rederive derives a sale again from its stored objects and today's context.
func (l *Ledger) rederive(tx *db.Tx, seq int64, t telling) error {
	c, err := l.reopen(tx, seq, t)
	if err != nil {
		return err
	}
	return db.Wrap(c.commit(), "derive sale %d again", seq)
}

// reopen begins a change that adds no object to a sale.
func (l *Ledger) reopen(tx *db.Tx, seq int64, t telling) (*change, error) {
	seq, err := Surviving(tx, seq)
	if err != nil {
		return nil, err
	}
	s, err := loadSale(tx, seq)
	if err != nil {
		return nil, err
	}
	c := &change{Ledger: l, tx: tx, sale: s, before: s.view(), telling: t}
	if t == tellAll {
		return c, nil
	}
	c.silent, c.rebuilding = true, true
	c.keepID, err = storedOrderID(tx, seq)
	return c, err
}

func storedOrderID(q db.Querier, sale int64) (OrderID, error) {
	id, err := db.Value[OrderID](q, `SELECT coalesce((SELECT id FROM orders WHERE sale = ?), '')`, sale)
	return id, db.Wrap(err, "read the order of sale %d", sale)
}

// refreshBatch is how many sales are derived again for one dependency in one transaction.
const refreshBatch = 32

// refresh derives again the sales that depend on something. It does the first
// few at once, and leaves the others to a job.
func (l *Ledger) refresh(tx *db.Tx, d dependency, t telling) error {
	return l.refreshAfter(tx, d, t, 0)
}

func (l *Ledger) refreshAll(tx *db.Tx, changed []dependency, t telling) error {
	slices.Sort(changed)
	for _, d := range slices.Compact(changed) {
		if err := l.refresh(tx, d, t); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) refreshAfter(tx *db.Tx, d dependency, t telling, after int64) error {
	sales, err := db.All(tx, db.Self[int64],
		`SELECT sale FROM dependencies WHERE dependency = ? AND sale > ? ORDER BY sale LIMIT ? + 0`, d, after, refreshBatch+1)
	if err != nil {
		return db.Wrap(err, "list the sales that depend on %s", d)
	}
	for _, seq := range sales[:min(len(sales), refreshBatch)] {
		if err := l.rederive(tx, seq, t); err != nil {
			return err
		}
	}
	if len(sales) <= refreshBatch {
		return nil
	}
	seq, err := tx.Insert(`INSERT INTO refreshes (dependency, telling, after_sale) VALUES (?, ?, ?)`,
		d, t, sales[refreshBatch-1])
	if err != nil {
		return db.Wrap(err, "record how far the sales that depend on %s are done", d)
	}
	return job.Add(tx, job.Key{Kind: job.Refresh, Subject: seq}, tx.Now)
}

// RefreshJob describes the job that goes on with a refresh. Each run does one batch and queues the next.
func (l *Ledger) RefreshJob() job.Descriptor {
	type refresh struct {
		dependency dependency
		telling    telling
		after      int64
	}
	take := func(tx *db.Tx, seq int64) (refresh, error) {
		r, err := db.One(tx, func(r *refresh) []any { return []any{&r.dependency, &r.telling, &r.after} },
			`DELETE FROM refreshes WHERE seq = ? RETURNING dependency, telling, after_sale`, seq)
		return r, db.Wrap(err, "take refresh %d", seq)
	}
	return job.Descriptor{
		Kind:       job.Refresh,
		Title:      "Bringing orders and subscriptions up to date",
		StuckTitle: "Some orders and subscriptions could not be brought up to date",
		Slots:      1,
		Forever:    true,
		Run: func(_ context.Context, j job.Job, finish job.Finish) error {
			return finish(func(tx *db.Tx) error {
				r, err := take(tx, j.Subject)
				if err != nil {
					return err
				}
				return l.refreshAfter(tx, r.dependency, r.telling, r.after)
			})
		},
		GiveUp: func(tx *db.Tx, j job.Job) error {
			_, err := take(tx, j.Subject)
			return err
		},
	}
}

// passOn derives again the other sales of a subscription, if this change concerns them.
func (c *change) passOn() error {
	if begun := c.sale.Links().Begins; begun != "" {
		if c.before.bequest.equal(c.after.bequest) {
			return nil
		}
		return c.refresh(c.tx, dependency(begun), c.telling.onward())
	}
	if c.after.bill == nil {
		return nil
	}
	aboutDispute := c.event != nil && len(c.event.Disputes) > 0
	sameBill := c.before.bill != nil && *c.before.bill == *c.after.bill
	if sameBill && !aboutDispute && c.telling != tellNobody {
		return nil
	}
	first, err := db.Maybe(SaleOf(c.tx, c.after.bill.subscription))
	if first == nil {
		return db.Wrap(err, "find subscription %s", c.after.bill.subscription)
	}
	began, err := c.reopen(c.tx, *first, c.telling.onward())
	if err != nil {
		return err
	}
	if announced := &began.sale.Notified.Announced; aboutDispute && c.mayHaveForgotten(*announced) {
		announced.Digest = unknownDigest
	}
	return db.Wrap(began.commit(), "derive subscription %s again", c.after.bill.subscription)
}
