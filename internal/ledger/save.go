package ledger

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/job/history"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

func loadSale(q db.Querier, seq int64) (*sale, error) {
	s, err := db.One(q, func(s *sale) []any { return []any{&s.seq, db.JSON{V: s}} }, `SELECT seq, facts FROM sales WHERE seq = ?`, seq)
	return &s, err
}

// SaleOf returns the seq of the sale that any Stripe ID belongs to, or db.ErrNotFound.
func SaleOf(q db.Querier, id stripe.ID) (int64, error) {
	return db.Value[int64](q, `SELECT sale FROM sale_ids WHERE id = ?`, string(id))
}

// Stored returns the stored states of the sale that a Stripe ID belongs to. There may be none.
func Stored(q db.Querier, id stripe.ID) (*stripe.Objects, error) {
	s, err := db.Value[string](q, `SELECT facts FROM sale_ids JOIN sales ON seq = sale WHERE id = ?`, string(id))
	objects := new(stripe.Objects)
	if errors.Is(err, db.ErrNotFound) {
		return objects, nil
	} else if err != nil {
		return nil, err
	}
	return objects, db.JSON{V: objects}.Scan(s)
}

// ObjectsOf returns the stored states of a sale, or db.ErrNotFound.
func ObjectsOf(q db.Querier, seq int64) (*stripe.Objects, error) {
	s, err := loadSale(q, seq)
	return &s.Objects, err
}

// gather loads the sale that some objects belong to. If they tie several
// together, those become one. It returns the IDs that no sale lists yet.
func (c *change) gather(objects *stripe.Objects) (unlisted []stripe.ID, err error) {
	var sales []*sale
	for _, id := range objects.IDs() {
		seq, err := SaleOf(c.tx, id)
		if errors.Is(err, db.ErrNotFound) {
			unlisted = append(unlisted, id)
			continue
		} else if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(sales, func(s *sale) bool { return s.seq == seq }) {
			continue
		}
		s, err := loadSale(c.tx, seq)
		if err != nil {
			return nil, err
		}
		// A charge alone never joins two payments: hand-made test events often share one.
		if links := objects.Links(); id != links.Charge || links.Intent == "" || s.Intent() == "" || s.Intent() == links.Intent {
			sales = append(sales, s)
		}
	}
	if len(sales) == 0 {
		c.sale = new(sale)
		return unlisted, nil
	}
	// The one that lives on is the one with most to show for itself.
	slices.SortFunc(sales, func(a, b *sale) int { return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(a.seq, b.seq)) })
	c.sale, c.before = sales[0], sales[0].view()
	for _, other := range sales[1:] {
		if err := c.join(other); err != nil {
			return nil, err
		}
	}
	return unlisted, nil
}

func (s *sale) weight() int64 { return when(s.Told.PaidAs != "", 2) + when(s.isOrder(), 1) }

func (c *change) join(other *sale) error {
	if err := dropView(c.tx, other.seq, other.view()); err != nil {
		return err
	}
	for _, id := range other.IDs() {
		if err := c.tx.Exec(`UPDATE sale_ids SET sale = ? WHERE id = ? AND sale = ?`, c.sale.seq, id, other.seq); err != nil {
			return err
		}
	}
	// The emptied row stays, so that its seq is never given to another sale.
	if err := c.tx.Exec(`UPDATE sales SET facts = json_object('joined', ?) WHERE seq = ?`, c.sale.seq, other.seq); err != nil {
		return err
	}
	c.sale.absorb(other)
	if err := history.Move(c.tx, history.Sale, other.seq, c.sale.seq); err != nil {
		return err
	}
	if err := outbox.Move(c.tx, other.seq, c.sale.seq); err != nil {
		return err
	}
	return c.Joined(c.tx, other.seq, c.sale.seq)
}

// Surviving returns the seq of a sale, or of the sale that it has since been joined to.
func Surviving(q db.Querier, seq int64) (int64, error) {
	for {
		joined, err := db.Value[int64](q, `SELECT coalesce(facts ->> 'joined', 0) FROM sales WHERE seq = ?`, seq)
		if err != nil || joined == 0 {
			return seq, db.Wrap(err, "read sale %d", seq)
		}
		seq = joined
	}
}

func listIDs(tx *db.Tx, seq int64, ids []stripe.ID) error {
	for _, id := range ids {
		if err := tx.Exec(`INSERT INTO sale_ids (id, sale) VALUES (?, ?)`, string(id), seq); err != nil {
			return err
		}
	}
	return nil
}

// save writes the sale, and replaces the rows that are derived from it.
func (c *change) save() (err error) {
	s := c.sale
	if s.seq == 0 {
		s.seq, err = c.tx.Insert(`INSERT INTO sales (facts) VALUES (?)`, db.JSON{V: s})
	} else {
		err = c.tx.Exec(`UPDATE sales SET facts = ? WHERE seq = ?`, db.JSON{V: s}, s.seq)
	}
	if err != nil {
		return err
	}
	if err := dropView(c.tx, s.seq, c.before); err != nil {
		return err
	}
	if o := c.after.order; o != nil {
		o.Sale = s.seq
		if err := insertOrder(c.tx, o); err != nil {
			return err
		}
	}
	if sub := c.after.subscription; sub != nil {
		err := c.tx.Exec(`INSERT INTO subscriptions (sale, id, status, created, current_period_end, customer, client_reference_id, email_key, body)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`, s.seq, sub.ID, sub.Status, sub.Created, sub.CurrentPeriodEnd,
			db.Null(sub.Customer), db.Null(sub.ClientReferenceID), db.Null(Fold(sub.Email)), db.JSON{V: sub})
		if err != nil {
			return err
		}
	}
	if p := c.after.unmatched; p != nil {
		return c.tx.Exec(`INSERT INTO unmatched_payments (sale, created, email_key, body) VALUES (?, ?, ?, ?)`,
			s.seq, p.Created, db.Null(Fold(p.Email)), db.JSON{V: p})
	}
	return nil
}

func insertOrder(tx *db.Tx, o *Order) error {
	name, net := Fold(o.Name), o.Net().Amount
	var surname string
	if i := strings.LastIndexByte(name, ' '); i >= 0 {
		surname = name[i+1:]
	}
	err := tx.Exec(`INSERT INTO orders (`+orderColumns+`, net, email_key, name_key, surname_key)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		o.Sale, string(o.ID), string(o.Status), o.Total.Amount, o.AmountRefunded, string(o.Total.Currency), o.Livemode, int64(o.Created), o.Fulfilled,
		db.Null(o.DuplicateOf), db.Null(o.PaymentIntent), db.Null(o.CheckoutSession), db.Null(o.Invoice), db.Null(o.Subscription),
		db.Null(o.Customer), db.Null(o.Reference), db.Null(o.ClientReferenceID), db.Null(o.Email), db.Null(o.Name), db.JSON{V: &o.Details},
		net, db.Null(Fold(o.Email)), db.Null(name), db.Null(surname))
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO daily_sales (day, currency, orders, net) VALUES (? / 86400, ?, 1, ?)
		ON CONFLICT DO UPDATE SET orders = orders + 1, net = net + excluded.net`, int64(o.Created), string(o.Total.Currency), net)
}

// dropView deletes the rows that were derived from a sale.
func dropView(tx *db.Tx, seq int64, v view) error {
	var queries []string
	if v.order != nil {
		queries = append(queries, `UPDATE daily_sales AS d SET orders = d.orders - 1, net = d.net - o.net FROM orders AS o
			WHERE o.sale = ? AND d.day = o.created / 86400 AND d.currency = o.currency`, `DELETE FROM orders WHERE sale = ?`)
	}
	if v.subscription != nil {
		queries = append(queries, `DELETE FROM subscriptions WHERE sale = ?`)
	}
	if v.unmatched != nil {
		queries = append(queries, `DELETE FROM unmatched_payments WHERE sale = ?`)
	}
	for _, query := range queries {
		if err := tx.Exec(query, seq); err != nil {
			return err
		}
	}
	return nil
}
