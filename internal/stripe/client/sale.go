package client

import (
	"context"
	"net/url"
	"slices"

	"paidonce/internal/stripe"
)

// Resource is where a kind of object lives, and what to expand to save reads.
type Resource struct {
	Path   string
	Expand []string
}

// Resources has each kind of object that is read.
var Resources = map[stripe.Kind]Resource{
	stripe.KindSession:        {"/v1/checkout/sessions", []string{"line_items", "payment_intent.latest_charge", "invoice.payments", "subscription"}},
	stripe.KindIntent:         {"/v1/payment_intents", []string{"latest_charge"}},
	stripe.KindCharge:         {"/v1/charges", nil},
	stripe.KindInvoice:        {"/v1/invoices", []string{"payments"}},
	stripe.KindInvoicePayment: {"/v1/invoice_payments", []string{"invoice", "payment.payment_intent.latest_charge"}},
	stripe.KindRefund:         {"/v1/refunds", nil},
	stripe.KindDispute:        {"/v1/disputes", nil},
	stripe.KindSubscription:   {"/v1/subscriptions", nil},
}

// ListQuery returns the query that lists the resource with its expansions.
func (r Resource) ListQuery() url.Values {
	query := url.Values{}
	for _, field := range r.Expand {
		query.Add("expand[]", "data."+field)
	}
	return query
}

// path returns where one of the resource's objects lives.
func (r Resource) path(id stripe.ID) string { return r.Path + "/" + url.PathEscape(string(id)) }

// Want says which object a read of a sale must include, and where to look.
type Want struct {
	Kind    stripe.Kind
	ID      stripe.ID
	Links   stripe.Links // what the object is known to name
	Refunds bool         // list the refunds, even if the charge shows none
	Alone   bool         // its sale was read before, so read only this object
}

// Sale reads the current state of an object and of all that it belongs to: the
// session, invoice and payment of one purchase, with its line items, refunds
// and disputes. A purchase through Checkout takes one to three requests.
func (c *Client) Sale(ctx context.Context, want Want) (*stripe.Objects, error) {
	w := &walk{client: c, ctx: ctx, hints: want.Links}
	if !want.Alone {
		w.owners(want)
		w.payments(want)
	}
	w.get(want.Kind, want.ID)
	if w.err != nil {
		return nil, w.err
	}
	return &w.found, c.AllItems(ctx, &w.found)
}

// walk gathers a sale. After an error its steps do nothing.
type walk struct {
	client *Client
	ctx    context.Context
	hints  stripe.Links
	found  stripe.Objects
	err    error
}

func (w *walk) links() stripe.Links { return w.found.Links().Or(w.hints) }

// owners finds the session and the invoice. No field of a PaymentIntent names
// either, so they are searched for.
func (w *walk) owners(want Want) {
	switch {
	case want.Kind == stripe.KindSession:
		w.get(want.Kind, want.ID)
	case w.hints.Intent == "":
		w.get(stripe.KindCharge, w.hints.Charge)
	}
	w.get(stripe.KindInvoice, w.links().Invoice)

	renews := slices.ContainsFunc(w.found.Invoices, func(i *stripe.Invoice) bool { return i.Subscription != "" })
	if intent := w.links().Intent; intent != "" && !renews && len(w.found.Sessions) == 0 {
		w.list(stripe.KindSession, url.Values{"payment_intent": {string(intent)}})
		if len(w.found.Sessions) == 0 && w.links().Invoice == "" {
			w.list(stripe.KindInvoicePayment, url.Values{"payment[type]": {"payment_intent"}, "payment[payment_intent]": {string(intent)}})
		}
	}
	w.get(stripe.KindInvoice, w.links().Invoice)

	switch links := w.links(); {
	case len(w.found.Sessions) > 0:
	case links.Begins != "":
		w.list(stripe.KindSession, url.Values{"subscription": {string(links.Begins)}})
		w.get(stripe.KindInvoice, w.links().Invoice)
	case links.Intent == "" && !renews && len(w.found.Invoices) > 0:
		w.freeSession(w.found.Invoices[0])
	}
}

// freeSession looks for the session behind an invoice with nothing to pay. It
// has no payment to search by, so it is sought among the customer's latest.
func (w *walk) freeSession(invoice *stripe.Invoice) {
	if w.err != nil || invoice.Total.Amount > 0 || invoice.Buyer.Customer == "" {
		return
	}
	var page []Answer
	page, _, w.err = w.client.Page(w.ctx, Resources[stripe.KindSession].Path, url.Values{"customer": {string(invoice.Buyer.Customer)}}, "")
	for _, answer := range page {
		var one stripe.Objects
		if one.Read(stripe.KindSession, answer.JSON, answer.AsOf) == nil && one.Links().Invoice == invoice.ID {
			w.get(stripe.KindSession, one.Sessions[0].ID)
		}
	}
}

// payments reads the sale's PaymentIntents, and their refunds and disputes.
func (w *walk) payments(want Want) {
	w.get(stripe.KindIntent, w.links().Intent)
	w.get(stripe.KindIntent, w.hints.Intent)
	for _, p := range slices.Clone(w.found.Payments) {
		if p.Status == stripe.Paid {
			w.get(stripe.KindIntent, p.Links.Intent)
		}
	}
	refunds := want.Refunds || want.Kind == stripe.KindRefund ||
		slices.ContainsFunc(w.found.Charges, func(c *stripe.Charge) bool { return c.Refunded > 0 })
	disputes := want.Kind == stripe.KindDispute || slices.ContainsFunc(w.found.Charges, func(c *stripe.Charge) bool { return c.Disputed })

	var filters []url.Values
	for _, intent := range w.found.Intents {
		filters = append(filters, url.Values{"payment_intent": {string(intent.ID)}})
	}
	if charge := w.links().Charge; len(filters) == 0 && charge != "" {
		filters = append(filters, url.Values{"charge": {string(charge)}})
	}
	for _, filter := range filters {
		if refunds {
			w.list(stripe.KindRefund, filter)
		}
		if disputes {
			w.list(stripe.KindDispute, filter)
		}
	}
}

// get reads an object, unless there is none to read or an expansion brought it.
func (w *walk) get(kind stripe.Kind, id stripe.ID) {
	if w.err != nil || id == "" || w.found.Find(id) != nil {
		return
	}
	resource := Resources[kind]
	var answer Answer
	if answer, w.err = w.client.Get(w.ctx, resource.path(id), url.Values{"expand[]": resource.Expand}); w.err == nil {
		w.err = w.found.Read(kind, answer.JSON, answer.AsOf)
	}
}

func (w *walk) list(kind stripe.Kind, filter url.Values) {
	if w.err != nil {
		return
	}
	resource := Resources[kind]
	query := resource.ListQuery()
	for name, values := range filter {
		query[name] = values
	}
	for answer, err := range w.client.List(w.ctx, resource.Path, query) {
		if w.err = err; err == nil {
			w.err = w.found.Read(kind, answer.JSON, answer.AsOf)
		}
		if w.err != nil {
			return
		}
	}
}

// AllItems reads the rest of the line items of objects that hold only the first few.
func (c *Client) AllItems(ctx context.Context, objects *stripe.Objects) error {
	for _, s := range objects.Sessions {
		if err := c.items(ctx, stripe.KindSession, &s.Object, Resources[stripe.KindSession].path(s.ID)+"/line_items", nil); err != nil {
			return err
		}
	}
	for _, i := range objects.Invoices {
		if len(objects.Sessions) > 0 {
			break // the order takes the session's
		}
		if err := c.items(ctx, stripe.KindInvoice, &i.Object, Resources[stripe.KindInvoice].path(i.ID)+"/lines", nil); err != nil {
			return err
		}
	}
	for _, s := range objects.Subscriptions {
		if err := c.items(ctx, stripe.KindSubscription, &s.Object, "/v1/subscription_items", url.Values{"subscription": {string(s.ID)}}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) items(ctx context.Context, kind stripe.Kind, object *stripe.Object, path string, query url.Values) error {
	if !object.MoreItems {
		return nil
	}
	object.Items, object.MoreItems = nil, false
	for answer, err := range c.List(ctx, path, query) {
		if err != nil {
			return err
		}
		item, err := stripe.ReadItem(kind, answer.JSON)
		if err != nil {
			return err
		}
		object.Items = append(object.Items, item)
	}
	return nil
}
