package client

import (
	"context"
	"fmt"
	"maps"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/stripe"
)

// Listed is an object on a page, with those that were expanded in it.
type Listed struct {
	*stripe.Objects
	Subject *stripe.Object
	answer  Answer
}

// ReadPage reads a page of one of the Resources with its expansions, and with any that the filter adds. It returns
// the value of starting_after for the next page, or "" after the last.
func (c *Client) ReadPage(
	ctx context.Context,
	kind stripe.Kind,
	filter url.Values,
	after stripe.ID,
) (listed []Listed, next stripe.ID, err error) {
	resource := Resources[kind]
	query := resource.ListQuery()
	for name, values := range filter {
		query[name] = append(query[name], values...)
	}
	answers, next, err := c.Page(ctx, resource.Path, query, after)
	if err != nil {
		return nil, "", err
	}
	for _, answer := range answers {
		objects := new(stripe.Objects)
		if err := objects.Read(kind, answer.JSON, answer.AsOf); err != nil {
			return nil, "", err
		}
		subjects := objects.OfKind(kind)
		if len(subjects) == 0 {
			return nil, "", fmt.Errorf("Stripe listed a %s with no ID", kind)
		}
		listed = append(listed, Listed{Objects: objects, Subject: subjects[0], answer: answer})
	}
	return listed, next, nil
}

// subscribers is the list of subscriptions with their customers, which takes a permission of its own.
var subscribers = Resource{Path: Resources[stripe.KindSubscription].Path}

// ReadSubscribers is ReadPage for subscriptions, each with its customer if the key may read customers.
func (c *Client) ReadSubscribers(
	ctx context.Context,
	filter url.Values,
	after stripe.ID,
) (listed []Listed, next stripe.ID, err error) {
	expanded := url.Values{"expand[]": {"data.customer"}}
	maps.Copy(expanded, filter)
	allowed := false
	err = c.ifAllowed(subscribers, func() (err error) {
		listed, next, err = c.ReadPage(ctx, stripe.KindSubscription, expanded, after)
		allowed = err == nil
		return err
	})
	if err != nil {
		return nil, "", err
	}
	if !allowed {
		return c.ReadPage(ctx, stripe.KindSubscription, filter, after)
	}
	for _, row := range listed {
		if err := row.readCustomer(); err != nil {
			return nil, "", err
		}
	}
	return listed, next, nil
}

// readCustomer adds the customer that is expanded in the object, if any.
func (l Listed) readCustomer() error {
	var object struct {
		Customer jsontext.Value `json:"customer"`
	}
	if err := json.Unmarshal(l.answer.JSON, &object, stripe.Lenient); err != nil {
		return fmt.Errorf("read the customer of %s: %w", l.Subject.ID, err)
	}
	if object.Customer.Kind() != '{' {
		return nil
	}
	return l.Read(stripe.KindCustomer, object.Customer, l.answer.AsOf)
}

// A Cursor names the page next to an object, in the list of invoices or of invoice payments. Both lists have
// renewals in the order in which they happened.
type Cursor struct {
	Kind  stripe.Kind
	ID    stripe.ID
	Newer bool // the page is of newer objects, and not of older ones
}

// Renewals reads the page at a cursor, and returns what can each stand as a Want's Found. It also returns the
// cursor of the page beyond, or nil at the end of the list.
//
// Invoice payments bring the invoices that had something to pay, with their payments. Invoices bring the
// others, and the subscriptions, which Stripe's own list has in the order in which they began.
func (c *Client) Renewals(ctx context.Context, at Cursor) (found []*stripe.Objects, onward *Cursor, err error) {
	filter, after := url.Values{}, at.ID
	if at.Newer {
		filter.Set("ending_before", string(at.ID))
		after = ""
	}
	if at.Kind == stripe.KindInvoice {
		filter.Set("expand[]", "data.parent.subscription_details.subscription")
	}
	page, next, err := c.ReadPage(ctx, at.Kind, filter, after)
	if err != nil {
		return nil, nil, err
	}
	for _, listed := range page {
		if listed.hasEveryPayment() {
			found = append(found, listed.Objects)
		}
		if at.Kind != stripe.KindInvoice {
			continue
		}
		subscription, err := listed.subscription()
		if err != nil {
			return nil, nil, err
		}
		found = append(found, subscription)
	}
	if next == "" {
		return found, nil, nil
	}
	if at.Newer {
		next = page[0].Subject.ID
	}
	return found, &Cursor{Kind: at.Kind, ID: next, Newer: at.Newer}, nil
}

// hasEveryPayment reports whether there is an invoice, and all the money that it collected is accounted for.
// One that was paid in parts has a row for each among the invoice payments, and no row tells the whole.
func (l Listed) hasEveryPayment() bool {
	if len(l.Invoices) != 1 {
		return false
	}
	invoice := l.Invoices[0]
	if len(l.Payments) == 0 {
		return invoice.Total.Amount == 0
	}
	payment := l.Payments[0]
	return len(l.Intents) == 1 && payment.Default && payment.Total.Amount == invoice.Collected
}

// subscription returns the subscription that is expanded in an invoice, if any. It is kept apart from
// the invoice, because it belongs to the sale that began it.
func (l Listed) subscription() (*stripe.Objects, error) {
	var invoice struct {
		Parent struct {
			Details struct {
				Subscription jsontext.Value `json:"subscription"`
			} `json:"subscription_details"`
		} `json:"parent"`
	}
	if err := json.Unmarshal(l.answer.JSON, &invoice, stripe.Lenient); err != nil {
		return nil, fmt.Errorf("read the subscription of %s: %w", l.Subject.ID, err)
	}
	objects := new(stripe.Objects)
	expanded := invoice.Parent.Details.Subscription
	if expanded.Kind() != '{' {
		return objects, nil
	}
	return objects, objects.Read(stripe.KindSubscription, expanded, l.answer.AsOf)
}
