package ledger

// This file gives an order the address of its buyer's page, which package buyer serves.

import (
	"crypto/hmac"
	"encoding/hex"
	"fmt"
	"net/url"
	"sync/atomic"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
)

// pageSecretSize is how many bytes of an address cannot be guessed.
const pageSecretSize = 16

// Pages makes and checks the addresses of buyers' pages.
//
// An address is the order's ID and a secret that derives from it. It is not stored with the
// order, so it follows the settings, old orders have one too, and a restore repeats it.
// It changes when a licence key on the page is replaced, since the address may be how that key leaked.
type Pages struct {
	mode      config.Toggle
	publicURL string
	secret    shop.Secret // nil if no server has run yet

	declared atomic.Bool  // the table benefits_declared is known to have its row
	localURL atomic.Value // the string that ListeningAt was given
}

// NewPages returns the pages of a shop.
func NewPages(q db.Querier, c *config.Config) (*Pages, error) {
	p := &Pages{mode: c.BuyerPages, publicURL: c.PublicURL}
	secret, err := db.Maybe(shop.ReadSecret(q))
	if secret == nil {
		p.mode = config.Off
		return p, err
	}
	p.secret = *secret
	_, err = p.On(q)
	return p, err
}

// ListeningAt tells where this machine reaches the server.
func (p *Pages) ListeningAt(address string) { p.localURL.Store(address) }

// Origin returns where buyers reach the server, or "" if that is not known. Only
// in test mode may the server's own address stand in, since no real buyer could open it.
func (p *Pages) Origin(live bool) string {
	if p.publicURL != "" || live {
		return p.publicURL
	}
	local, _ := p.localURL.Load().(string)
	return local
}

// On reports whether the shop has buyers' pages.
func (p *Pages) On(q db.Querier) (bool, error) {
	if p.mode == config.Auto && !p.declared.Load() {
		// Another process, such as an import, may have seen the first declaration.
		declared, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM benefits_declared)`)
		if !declared {
			return false, db.Wrap(err, "check whether a benefit has been declared")
		}
		p.declared.Store(true)
	}
	return p.knownOn(), nil
}

func (p *Pages) knownOn() bool {
	return p.mode == config.On || p.mode == config.Auto && p.declared.Load()
}

// An edition counts how often the keys on an order's page have been replaced.
type edition int

// editionOf returns the edition of an order's page. It reports false if there is no page, as after an erasure.
func (p *Pages) editionOf(q db.Querier, o *Order) (_ edition, has bool, _ error) {
	on, err := p.On(q)
	if !on {
		return 0, false, err
	}
	var own edition
	_, err = db.One(q, func(*struct{}) []any { return []any{&has, &own} },
		`SELECT facts ->> '$.owner.erased' IS NULL, `+sumReplaced+` FROM sales WHERE seq = ?`, o.Sale)
	if err != nil {
		return 0, false, db.Wrap(err, "read the page of order %s", o.ID)
	}
	inherited, err := inheritedEdition(q, o.Subscription, o.Sale)
	return own + inherited, has && err == nil, err
}

const sumReplaced = `(SELECT coalesce(sum(value), 0) FROM json_each(facts, '$.benefits.replaced'))`

// inheritedEdition is for a subscription's later orders, whose pages show the key of its first sale.
func inheritedEdition(q db.Querier, subscription stripe.ID, sale int64) (edition, error) {
	if subscription == "" {
		return 0, nil
	}
	e, err := db.Value[edition](q, `SELECT coalesce((SELECT `+sumReplaced+`
		FROM sale_ids JOIN sales ON seq = sale WHERE id = ? AND sale <> ?), 0)`, subscription, sale)
	return e, db.Wrap(err, "count the replaced keys of %s", subscription)
}

// Path returns the path of an order's page, or "" if it has none. Whoever has it can open the page.
func (p *Pages) Path(q db.Querier, o *Order) (string, error) {
	e, has, err := p.editionOf(q, o)
	if !has {
		return "", err
	}
	return p.pathOf(o.ID, e), nil
}

func (p *Pages) pathOf(id OrderID, e edition) string {
	return "/orders/" + url.PathEscape(string(id)) + "/" + p.secretOf(id, e)
}

func (p *Pages) secretOf(id OrderID, e edition) string {
	return hex.EncodeToString(p.secret.Derive("buyer's page", fmt.Sprintf("%s %d", id, e))[:pageSecretSize])
}

func (p *Pages) urlOf(o *Order, path string) stripe.Text {
	origin := p.Origin(o.Livemode)
	if origin == "" {
		return ""
	}
	return stripe.Text(origin + path)
}

// Link sets the URL of an order that was read from the database, if it has a page.
func (p *Pages) Link(q db.Querier, o *Order) error {
	path, err := p.Path(q, o)
	if path != "" {
		o.URL = p.urlOf(o, path)
	}
	return err
}

// LinkAll is Link for a list.
func (p *Pages) LinkAll(q db.Querier, orders []Order) error {
	for i := range orders {
		if err := p.Link(q, &orders[i]); err != nil {
			return err
		}
	}
	return nil
}

// GetOrder is GetOrder and then Link.
func (p *Pages) GetOrder(q db.Querier, id OrderID) (Order, error) {
	o, err := GetOrder(q, id)
	if err == nil {
		err = p.Link(q, &o)
	}
	return o, err
}

// Open returns the order whose path has these two parts, or db.ErrNotFound. The
// ID may be one that the order had before it was paid.
func (p *Pages) Open(q db.Querier, id OrderID, secret string) (Order, error) {
	o, err := GetOrder(q, id)
	if err != nil {
		return Order{}, db.Wrap(err, "read order %s", id)
	}
	e, has, err := p.editionOf(q, &o)
	if err != nil {
		return Order{}, err
	}
	if !has || !hmac.Equal([]byte(secret), []byte(p.secretOf(id, e))) {
		return Order{}, db.ErrNotFound
	}
	return o, nil
}

// linkPage sets the URL that the order's messages carry. It costs a one-off sale that declares nothing no statement.
func (c *change) linkPage() error {
	p, o := c.Pages, c.after.order
	if p == nil || o == nil {
		return nil
	}
	if !c.sale.Benefits.Declared.empty() {
		if err := c.tx.Exec(`INSERT INTO benefits_declared (id) VALUES (1) ON CONFLICT DO NOTHING`); err != nil {
			return db.Wrap(err, "record that a benefit has been declared")
		}
		p.declared.Store(true)
	}
	if !p.knownOn() || c.sale.Owner.Erased {
		return nil
	}
	e, err := inheritedEdition(c.tx, c.sale.continues(), c.sale.seq)
	for _, times := range c.sale.Benefits.Replaced {
		e += edition(times)
	}
	o.URL = p.urlOf(o, p.pathOf(o.ID, e))
	return err
}
