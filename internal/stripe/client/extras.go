package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"paidonce/internal/stripe"
)

// Extras has the kinds of object that are read if the key may read them. An order
// never depends on one, so a restricted key without these permissions still works.
var Extras = map[stripe.Kind]Resource{
	stripe.KindCreditNote: {"/v1/credit_notes", nil},
	stripe.KindPrice:      {"/v1/prices", []string{"currency_options"}},
	stripe.KindProduct:    {"/v1/products", nil},
}

var transactions = Resource{Path: "/v1/balance_transactions"}

// sessionsWithProducts saves reading the products that a shop makes for each checkout. It is too deep for a list.
var sessionsWithProducts = Resource{
	Path:   Resources[stripe.KindSession].Path,
	Expand: append([]string{"line_items.data.price.product"}, Resources[stripe.KindSession].Expand...),
}

// refusalPause is how long an extra is left alone after the key was refused it.
const refusalPause = 5 * time.Minute

// Refused reports whether the key has just been refused one of Extras.
func (c *Client) Refused(resource Resource) bool {
	at, ok := c.refusals.Load(resource.Path)
	return ok && c.Now().Sub(at.(time.Time)).Abs() < refusalPause
}

// ifAllowed runs a read of a resource that we can do without. It returns an error
// only if trying again may help, and none if Stripe refuses or lacks the object.
func (c *Client) ifAllowed(resource Resource, read func() error) error {
	if c.Refused(resource) {
		return nil
	}
	err := read()
	refusal, ok := errors.AsType[*Error](err)
	if !ok || refusal.Passing {
		return err
	}
	if refusal.Status == http.StatusForbidden {
		c.refusals.Store(resource.Path, c.Now())
	}
	return nil
}

// creditNotes reads the credit notes of the invoices that show any.
func (c *Client) creditNotes(ctx context.Context, objects *stripe.Objects) error {
	resource := Extras[stripe.KindCreditNote]
	for _, invoice := range objects.Invoices {
		if invoice.CreditedBefore+invoice.CreditedAfter == 0 {
			continue
		}
		err := c.ifAllowed(resource, func() error {
			return c.readList(ctx, stripe.KindCreditNote, resource, url.Values{"invoice": {string(invoice.ID)}}, objects)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ExplainRemainder reads the balance transaction of any refund that may be only the
// uncaptured remainder of one of a sale's charges. Nothing else tells the two apart.
func (c *Client) ExplainRemainder(ctx context.Context, refunds []*stripe.Refund, charges []*stripe.Charge) error {
	for _, refund := range refunds {
		if refund.Transaction.ID == "" || !refund.MatchesRemainder(charges) {
			continue
		}
		err := c.ifAllowed(transactions, func() error {
			answer, err := c.Get(ctx, transactions.path(refund.Transaction.ID), nil)
			if err != nil {
				return err
			}
			refund.Transaction, err = stripe.ReadTransaction(answer.JSON)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Unknown returns the prices and products of a sale that are still to be read.
type Unknown func(*stripe.Objects) (prices, products []stripe.ID, err error)

// Catalogue adds a sale's unknown prices and products to its related objects.
func (c *Client) Catalogue(ctx context.Context, objects *stripe.Objects, unknown Unknown) error {
	prices, products, err := unknown(objects)
	if err != nil {
		return err
	}
	if len(products) > 1 && len(objects.Sessions) > 0 {
		if err := c.productsOf(ctx, objects.Sessions[0], objects); err != nil {
			return err
		}
		if prices, products, err = unknown(objects); err != nil {
			return err
		}
	}
	if len(prices) > 0 {
		if err := c.readExtras(ctx, stripe.KindPrice, prices, objects); err != nil {
			return err
		}
		// The prices may have named more products.
		if _, products, err = unknown(objects); err != nil {
			return err
		}
	}
	return c.readExtras(ctx, stripe.KindProduct, products, objects)
}

// productsOf reads the products of all of a session's lines in one request.
func (c *Client) productsOf(ctx context.Context, session *stripe.Session, into *stripe.Objects) error {
	return c.ifAllowed(sessionsWithProducts, func() error {
		path := sessionsWithProducts.path(session.ID) + "/line_items"
		again := &stripe.Object{MoreItems: true} // The session keeps the lines that it has.
		return c.items(ctx, into, stripe.KindSession, again, path, url.Values{"expand[]": {"data.price.product"}})
	})
}

func (c *Client) readExtras(ctx context.Context, kind stripe.Kind, ids []stripe.ID, into *stripe.Objects) error {
	resource := Extras[kind]
	for _, id := range ids {
		err := c.ifAllowed(resource, func() error { return c.readOne(ctx, kind, resource, id, into) })
		if err != nil {
			return err
		}
	}
	return nil
}
