package ledger

import (
	"cmp"
	"errors"
	"fmt"

	"paidonce/internal/db"
	"paidonce/internal/money"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// Source names another app that sells through the same Stripe account. It is a
// Connect application's ID, WooCommerce's site_url, or an entry of PAIDONCE_IGNORE.
type Source string

// Decision is what the owner has said of a source.
type Decision string

// The decisions on a source.
const (
	Undecided Decision = "undecided"
	Accepted  Decision = "accepted"
	Ignored   Decision = "ignored"
	Listed    Decision = "listed" // in PAIDONCE_IGNORE
)

// KnownSource is a source, and where it stands.
type KnownSource struct {
	Name      Source   `json:"name"`
	Decision  Decision `json:"decision"`
	KeptApart int64    `json:"sales_kept_apart"`
}

// Sources returns every source, those that wait for a decision first.
func (l *Ledger) Sources(q db.Querier) ([]KnownSource, error) {
	sources, err := db.All(q, func(s *KnownSource) []any { return []any{&s.Name, &s.Decision, &s.KeptApart} },
		`SELECT name, decision, (SELECT count(*) FROM other_sales WHERE source = name)
		FROM (SELECT name, decision FROM sources UNION SELECT value, ? FROM json_each(?))
		ORDER BY decision <> ?, name`, Listed, db.JSON{V: l.Ignore}, Undecided)
	return sources, db.Wrap(err, "list the sources")
}

// DecideSource records that a source is Accepted or Ignored, and ends the question.
// Its sales follow, some in this transaction and the rest by a job. Nobody is told
// of that, except of what a sale came to owe while it was kept apart.
func (l *Ledger) DecideSource(tx *db.Tx, source Source, decision Decision) error {
	if err := recordDecision(tx, source, decision); err != nil {
		return err
	}
	return l.refresh(tx, sourceKey(source), tellNobody)
}

func sourceKey(source Source) dependency { return dependency("source:" + source) }

func decisionOn(q db.Querier, source Source) (Decision, error) {
	decision, err := db.Value[Decision](q, `SELECT decision FROM sources WHERE name = ?`, source)
	if errors.Is(err, db.ErrNotFound) {
		return Undecided, nil
	}
	return decision, db.Wrap(err, "read the decision on %s", source)
}

func recordDecision(tx *db.Tx, source Source, decision Decision) error {
	err := tx.Exec(`INSERT INTO sources (name, decision) VALUES (?, ?)
		ON CONFLICT DO UPDATE SET decision = excluded.decision`, source, decision)
	if err != nil || decision == Undecided {
		return db.Wrap(err, "record the source %s", source)
	}
	return alert.Resolve(tx, alert.Source.For(string(source)))
}

// forgetIfUnused drops a source that is undecided and has no sale. That happens
// when its only sale turns out to have been made through our API.
func forgetIfUnused(tx *db.Tx, source Source) error {
	dropped, err := tx.Change(`DELETE FROM sources WHERE name = ?1 AND decision = ?2
		AND NOT EXISTS (SELECT 1 FROM other_sales WHERE source = ?1)`, source, Undecided)
	if err != nil || dropped == 0 {
		return db.Wrap(err, "forget the source %s", source)
	}
	return alert.Resolve(tx, alert.Source.For(string(source)))
}

// ask puts the question about a source to the owner. Asking again changes
// nothing, except that a question that was only shown can still be mailed.
func (l *Ledger) ask(tx *db.Tx, source Source, byMail bool) error {
	question := alert.Alert{
		Kind:  alert.Source,
		About: string(source),
		Text: fmt.Sprintf("%s sells through your Stripe account, and its sales are kept apart: they get no order, "+
			"callback or receipt. Accept it if they are this shop's to fulfil. Ignore it if that app looks after them.", source),
		ShowAt: tx.Now,
	}
	if byMail {
		question.MailAt = tx.Now
	}
	return l.Alerts.Raise(tx, question)
}

// AskAboutSources puts the questions that were held back during a rebuild, which must have ended, and sets
// those sources' remaining sales apart. It mails the questions about a source with a sale that waits for the answer.
func (l *Ledger) AskAboutSources(tx *db.Tx) error {
	sources, err := db.All(tx, db.Self[Source], `SELECT name FROM sources WHERE decision = ?`, Undecided)
	if err != nil {
		return db.Wrap(err, "list the undecided sources")
	}
	for _, source := range sources {
		owed, err := db.Value[bool](tx, `SELECT EXISTS (SELECT 1 FROM other_sales JOIN sales ON seq = sale
			WHERE source = ? AND facts ->> '$.apart.owed')`, source)
		if err != nil {
			return db.Wrap(err, "look for a waiting sale of %s", source)
		}
		if err := l.ask(tx, source, owed); err != nil {
			return err
		}
		if err := l.refresh(tx, sourceKey(source), tellNobody); err != nil {
			return err
		}
	}
	return nil
}

// OtherSale is a sale that is kept apart, because it is another app's.
type OtherSale struct {
	Sale int64 `json:"-"`

	ID      stripe.ID   `json:"id"` // of one of its objects
	Source  Source      `json:"source"`
	Total   money.Money `json:",embed"`
	Paid    bool        `json:"paid"`
	Email   stripe.Text `json:"email"`
	Name    stripe.Text `json:"name"`
	Created stripe.Time `json:"created"`
}

func (s *sale) otherSale() *OtherSale {
	buyer, principal := s.buyer(), s.principal()
	return &OtherSale{
		Sale:    s.seq,
		ID:      cmp.Or(s.Links().Begins, s.Intent(), principal.ID),
		Source:  s.Apart.Source,
		Total:   s.total(),
		Paid:    s.settled(),
		Email:   buyer.Email,
		Name:    buyer.Name,
		Created: principal.Created,
	}
}

// saveOtherSale writes or deletes the sale's row among those that are kept apart.
func (c *change) saveOtherSale() error {
	if was := c.before.other; was != nil && c.after.other == nil {
		return deleteOtherSale(c.tx, c.sale.seq)
	}
	o := c.after.other
	if o == nil {
		return nil
	}
	err := c.tx.Exec(`REPLACE INTO other_sales (sale, source, created, email_key, body) VALUES (?, ?, ?, ?, ?)`,
		c.sale.seq, o.Source, o.Created, db.Null(Fold(o.Email)), db.JSON{V: o})
	return db.Wrap(err, "keep sale %d apart", c.sale.seq)
}

func deleteOtherSale(tx *db.Tx, seq int64) error {
	return db.Wrap(tx.Exec(`DELETE FROM other_sales WHERE sale = ?`, seq), "take sale %d from those kept apart", seq)
}

const selectOtherSales = `SELECT sale, body FROM other_sales`

func otherSaleFields(o *OtherSale) []any { return []any{&o.Sale, db.JSON{V: o}} }

// OtherSaleOf returns a sale that is kept apart, or db.ErrNotFound.
func OtherSaleOf(q db.Querier, sale int64) (OtherSale, error) {
	return db.One(q, otherSaleFields, selectOtherSales+` WHERE sale = ?`, sale)
}

// OtherSales returns a page of the sales that are kept apart, newest first, or
// db.ErrNotFound if page.After names none. An empty email matches all.
func OtherSales(q db.Querier, email string, page db.Page) (db.List[OtherSale], error) {
	var where db.Where
	where.Equal("email_key", Fold(email))
	return newestFirst(q, otherSaleFields, "other_sales", selectOtherSales, where, page)
}
