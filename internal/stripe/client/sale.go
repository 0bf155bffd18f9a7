package client

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"paidonce/internal/stripe"
)

// Resource is where a kind of object lives, and what to expand to save reads.
type Resource struct {
	Path   string
	Expand []string
}

// Resources has each kind of object that the key must be able to read. See also Extras.
var Resources = map[stripe.Kind]Resource{
	stripe.KindSession: {
		"/v1/checkout/sessions",
		[]string{"line_items", "payment_intent.latest_charge", "invoice.payments", "subscription"},
	},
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
	Kind     stripe.Kind
	ID       stripe.ID
	Links    stripe.Links // what the object is known to name
	Refunds  bool         // list the refunds, even if the charge shows none
	Alone    bool         // its sale was read before, so read only this object
	Invoiced bool         // it is probably an invoice's payment, or an invoice that has one

	// Found is what Renewals brought of the sale, or nil. Sale reads only the rest.
	Found *stripe.Objects
}

// Sale reads the current state of an object and of all that it belongs to: the
// session, invoice and payment of one purchase, with its line items, refunds
// and disputes. A purchase through Checkout takes one to three requests, apart
// from Catalogue. The object itself can be missing from the result if it is not among Resources.
func (c *Client) Sale(ctx context.Context, want Want) (*stripe.Objects, error) {
	r := &saleReader{client: c, ctx: ctx, hints: want.Links}
	if want.Found != nil {
		r.found = *want.Found
	} else if want.Invoiced && !want.Alone {
		r.findInvoicePayments()
	}
	if !want.Alone {
		r.findSessionAndInvoice(want)
		r.findPayments(want)
	}
	r.get(want.Kind, want.ID)
	if r.err != nil {
		return nil, r.err
	}
	if err := c.Complete(ctx, &r.found); err != nil {
		return nil, err
	}
	return &r.found, c.ExplainRemainder(ctx, r.found.Refunds, r.found.Charges)
}

// A saleReader collects the objects of one sale from Stripe. It keeps the first error in err, and its methods do
// nothing from then on, so the caller checks once at the end.
type saleReader struct {
	client *Client
	ctx    context.Context
	hints  stripe.Links
	found  stripe.Objects
	err    error

	soughtInvoice bool // the invoice payments have been listed
}

func (r *saleReader) links() stripe.Links { return r.found.Links().Or(r.hints) }

// findInvoicePayments reads an invoice, its PaymentIntents and their charges in one request, starting from either
// end. It finds nothing for a payment without an invoice, or an invoice without a payment.
func (r *saleReader) findInvoicePayments() {
	if r.soughtInvoice {
		return
	}
	switch links := r.links(); {
	case links.Invoice != "":
		r.list(stripe.KindInvoicePayment, url.Values{"invoice": {string(links.Invoice)}})
	case links.Intent != "":
		filter := url.Values{"payment[type]": {"payment_intent"}, "payment[payment_intent]": {string(links.Intent)}}
		r.list(stripe.KindInvoicePayment, filter)
	default:
		return
	}
	r.soughtInvoice = true
}

// findSessionAndInvoice reads the session and the invoice that a payment belongs to. A PaymentIntent has no field
// that names either of them, so they are found by filtering Stripe's lists.
func (r *saleReader) findSessionAndInvoice(want Want) {
	switch {
	case want.Kind == stripe.KindSession:
		r.get(want.Kind, want.ID)
	case r.hints.Intent == "":
		r.get(stripe.KindCharge, r.hints.Charge)
	}
	r.get(stripe.KindInvoice, r.links().Invoice)

	renews := slices.ContainsFunc(r.found.Invoices, func(i *stripe.Invoice) bool { return i.Subscription != "" })
	if intent := r.links().Intent; intent != "" && !renews && len(r.found.Sessions) == 0 {
		r.list(stripe.KindSession, url.Values{"payment_intent": {string(intent)}})
		if len(r.found.Sessions) == 0 && r.links().Invoice == "" {
			r.findInvoicePayments()
		}
	}
	r.get(stripe.KindInvoice, r.links().Invoice)

	switch links := r.links(); {
	case len(r.found.Sessions) > 0:
	case links.Begins != "":
		r.list(stripe.KindSession, url.Values{"subscription": {string(links.Begins)}})
		r.get(stripe.KindInvoice, r.links().Invoice)
	case links.Intent == "" && !renews && len(r.found.Invoices) > 0:
		r.findFreeSession(r.found.Invoices[0])
	}
}

// findFreeSession looks for the session behind an invoice with nothing to pay, such as one with a 100% coupon.
// There is no payment to filter by, so it looks through the customer's latest sessions.
func (r *saleReader) findFreeSession(invoice *stripe.Invoice) {
	if r.err != nil || invoice.Total.Amount > 0 || invoice.Buyer.Customer == "" {
		return
	}
	filter := url.Values{"customer": {string(invoice.Buyer.Customer)}}
	var page []Answer
	page, _, r.err = r.client.Page(r.ctx, Resources[stripe.KindSession].Path, filter, "")
	for _, answer := range page {
		var candidate stripe.Objects
		err := candidate.Read(stripe.KindSession, answer.JSON, answer.AsOf)
		if err == nil && candidate.Links().Invoice == invoice.ID {
			r.get(stripe.KindSession, candidate.Sessions[0].ID)
		}
	}
}

// findPayments reads the sale's PaymentIntents, and their refunds and disputes.
func (r *saleReader) findPayments(want Want) {
	r.get(stripe.KindIntent, r.links().Intent)
	r.get(stripe.KindIntent, r.hints.Intent)
	for _, p := range slices.Clone(r.found.Payments) {
		if p.Status == stripe.Paid {
			r.get(stripe.KindIntent, p.Links.Intent)
		}
	}
	refunds := want.Refunds || want.Kind == stripe.KindRefund ||
		slices.ContainsFunc(r.found.Charges, func(c *stripe.Charge) bool { return c.Refunded > 0 })
	disputes := want.Kind == stripe.KindDispute ||
		slices.ContainsFunc(r.found.Charges, func(c *stripe.Charge) bool { return c.Disputed })

	var filters []url.Values
	for _, intent := range r.found.Intents {
		filters = append(filters, url.Values{"payment_intent": {string(intent.ID)}})
	}
	if charge := r.links().Charge; len(filters) == 0 && charge != "" {
		filters = append(filters, url.Values{"charge": {string(charge)}})
	}
	for _, filter := range filters {
		if refunds {
			r.list(stripe.KindRefund, filter)
		}
		if disputes {
			r.list(stripe.KindDispute, filter)
		}
	}
}

// get reads an object, unless there is none to read or an expansion brought it.
func (r *saleReader) get(kind stripe.Kind, id stripe.ID) {
	resource, isRead := Resources[kind]
	if r.err != nil || id == "" || !isRead || r.found.Find(id) != nil {
		return
	}
	if kind == stripe.KindSession {
		r.err = r.client.ifAllowed(sessionsWithProducts, func() error {
			return r.client.readOne(r.ctx, kind, sessionsWithProducts, id, &r.found)
		})
		if r.err != nil || r.found.Find(id) != nil {
			return
		}
	}
	r.err = r.client.readOne(r.ctx, kind, resource, id, &r.found)
}

func (r *saleReader) list(kind stripe.Kind, filter url.Values) {
	if r.err == nil {
		r.err = r.client.readList(r.ctx, kind, Resources[kind], filter, &r.found)
	}
}

// readOne adds an object to into, with its expansions.
func (c *Client) readOne(ctx context.Context, kind stripe.Kind, from Resource, id stripe.ID, into *stripe.Objects) error {
	answer, err := c.Get(ctx, from.path(id), url.Values{"expand[]": from.Expand})
	if err != nil {
		return err
	}
	return into.Read(kind, answer.JSON, answer.AsOf)
}

// readList adds every object that matches a filter to into, with its expansions.
func (c *Client) readList(
	ctx context.Context,
	kind stripe.Kind,
	from Resource,
	filter url.Values,
	into *stripe.Objects,
) error {
	query := from.ListQuery()
	maps.Copy(query, filter)
	for answer, err := range c.List(ctx, from.Path, query) {
		if err != nil {
			return err
		}
		if err := into.Read(kind, answer.JSON, answer.AsOf); err != nil {
			return err
		}
	}
	return nil
}

// Complete reads what expansions cannot bring with a sale's objects. Most sales need no request.
func (c *Client) Complete(ctx context.Context, objects *stripe.Objects) error {
	if err := c.allItems(ctx, objects); err != nil {
		return err
	}
	return c.creditNotes(ctx, objects)
}

// allItems reads the rest of the line items of objects that hold only the first few.
func (c *Client) allItems(ctx context.Context, objects *stripe.Objects) error {
	for _, s := range objects.Sessions {
		path := Resources[stripe.KindSession].path(s.ID) + "/line_items"
		if err := c.items(ctx, objects, stripe.KindSession, &s.Object, path, nil); err != nil {
			return err
		}
	}
	for _, i := range objects.Invoices {
		if len(objects.Sessions) > 0 {
			break // The order takes its items from the session, so the invoice's are not needed.
		}
		path := Resources[stripe.KindInvoice].path(i.ID) + "/lines"
		if err := c.items(ctx, objects, stripe.KindInvoice, &i.Object, path, nil); err != nil {
			return err
		}
	}
	for _, s := range objects.Subscriptions {
		filter := url.Values{"subscription": {string(s.ID)}}
		err := c.items(ctx, objects, stripe.KindSubscription, &s.Object, "/v1/subscription_items", filter)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) items(
	ctx context.Context,
	objects *stripe.Objects,
	kind stripe.Kind,
	object *stripe.Object,
	path string,
	query url.Values,
) error {
	if !object.MoreItems {
		return nil
	}
	object.Items, object.MoreItems = nil, false
	for answer, err := range c.List(ctx, path, query) {
		if err != nil {
			return err
		}
		if err := objects.ReadItem(kind, object, answer.JSON, answer.AsOf); err != nil {
			return err
		}
	}
	return nil
}
