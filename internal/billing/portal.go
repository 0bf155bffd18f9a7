package billing

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const portalPath = "/v1/billing_portal/sessions"

// PortalRequest asks for a link to Stripe's customer portal. Its JSON is the public API.
type PortalRequest struct {
	Customer          string `json:"customer,omitzero"`
	ClientReferenceID string `json:"client_reference_id,omitzero"`
	ReturnURL         string `json:"return_url"`
}

// Portal is a short-lived link on which a customer manages their subscriptions. Its JSON is the public API.
type Portal struct {
	ID       stripe.ID   `json:"id"`
	URL      stripe.Text `json:"url"`
	Customer stripe.ID   `json:"customer"`
}

// Portal creates a link to the customer portal. That moves no money, so it needs no reference and is not recorded.
func (w *Writer) Portal(ctx context.Context, r PortalRequest) (Portal, error) {
	var c checker
	c.text("customer", &r.Customer, maxName)
	c.text("client_reference_id", &r.ClientReferenceID, maxName)
	c.require((r.Customer == "") != (r.ClientReferenceID == ""), "customer", "or else client_reference_id is required, but not both")
	c.url("return_url", &r.ReturnURL)
	c.require(r.ReturnURL != "", "return_url", "is required")
	if err := c.err(); err != nil {
		return Portal{}, err
	}
	if w.Stripe == nil {
		return Portal{}, errNoKey
	}
	customer := stripe.ID(r.Customer)
	if customer == "" {
		var err error
		if customer, err = customerOf(w.DB.Read(ctx), r.ClientReferenceID); err != nil {
			return Portal{}, err
		}
	}

	form := url.Values{"customer": {string(customer)}, "return_url": {r.ReturnURL}}
	o, err := read(w.Stripe.Post(ctx, portalPath, form.Encode(), rand.Text()))
	if failure, ok := errors.AsType[*client.Error](err); ok {
		if refusedForContent(failure) {
			return Portal{}, errorf(StripeRefused, "%s", failure)
		}
		return Portal{}, errorf(StripeUnavailable, "%s. Repeat the request later.", strings.TrimSuffix(failure.Error(), "."))
	}
	return Portal{ID: o.ID, URL: o.URL, Customer: customer}, err
}

// customerOf returns the Stripe customer of one of the shop's users. Each
// checkout may have made another customer, so it prefers the one with a live
// subscription, and then the newest.
func customerOf(q db.Querier, clientReferenceID string) (stripe.ID, error) {
	customer, err := db.Value[stripe.ID](q, `SELECT coalesce(
		(SELECT customer FROM subscriptions WHERE client_reference_id = ?1 AND customer IS NOT NULL
			ORDER BY status IN ('canceled', 'incomplete_expired', 'incomplete'), created DESC LIMIT 1),
		(SELECT customer FROM orders WHERE client_reference_id = ?1 AND customer IS NOT NULL ORDER BY created DESC LIMIT 1),
		'')`, clientReferenceID)
	if err != nil {
		return "", db.Wrap(err, "find the customer")
	}
	if customer == "" {
		return "", errorf(NoCustomer, "No subscription or order with the client_reference_id %q has a Stripe customer. "+
			"A guest's checkout makes none, and so has no portal.", clientReferenceID)
	}
	return customer, nil
}
