package importer

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const sessionLife stripe.Time = 24 * 60 * 60 // at the longest

// A list is one of Stripe's, and the rule for what to take from it.
type list struct {
	name   string
	kind   stripe.Kind
	filter func() url.Values
	// choose returns what to save for a listed object: nothing, the object, or more.
	choose func(context.Context, candidate) ([]*stripe.Objects, error)
}

// lists returns the lists in the order of import. Sessions and invoices come before their payments, so that no
// payment shows as unmatched while the import runs.
func (im *importer) lists() []list {
	// A payment made after the import began is left to its webhooks, because its session may have been missed.
	beforeNow := func() url.Values {
		return createdSince(
			im.since,
			url.Values{"created[lte]": {fmt.Sprint(im.started.Add(im.Stripe.Skew()).Unix() + 1)}},
		)
	}
	ofLoadedSales := func() url.Values { return createdSince(im.oldest, url.Values{}) }
	return []list{
		{"checkout_sessions", stripe.KindSession, func() url.Values {
			return createdSince(im.since-sessionLife, url.Values{"status": {string(stripe.Complete)}})
		}, im.session},
		{"invoices", stripe.KindInvoice, beforeNow, im.invoice},
		{
			"subscriptions",
			stripe.KindSubscription,
			func() url.Values { return url.Values{"status": {"all"}} },
			im.subscription,
		},
		{"payment_intents", stripe.KindIntent, beforeNow, im.intent},
		{"refunds", stripe.KindRefund, ofLoadedSales, im.refund},
		{"disputes", stripe.KindDispute, func() url.Values { return nil }, im.dispute},
	}
}

func createdSince(t stripe.Time, filter url.Values) url.Values {
	if t > 0 {
		filter.Set("created[gte]", fmt.Sprint(t))
	}
	return filter
}

// keptIf returns the candidate if it is wanted, or if the ledger has its sale already.
func (c candidate) keptIf(wanted bool) []*stripe.Objects {
	if wanted || c.stored != nil {
		return []*stripe.Objects{c.Objects}
	}
	return nil
}

// session keeps a session if any part of it is recent enough, such as one opened before the start date and paid
// after it.
func (im *importer) session(_ context.Context, c candidate) ([]*stripe.Objects, error) {
	recent := slices.ContainsFunc(c.All(), func(o *stripe.Object) bool { return o.Created >= im.since })
	return c.keptIf(recent && !c.Sessions[0].Setup), nil
}

func (im *importer) invoice(_ context.Context, c candidate) ([]*stripe.Objects, error) {
	return c.keptIf(billed(c)), nil
}

// billed reports whether an invoice was paid, or someone tried to pay it. A subscription's invoice
// that was given up untried counts too, because that decides whether its period gives access.
func billed(c candidate) bool {
	i := c.Invoices[0]
	givenUp := i.Subscription != "" && (i.Status == stripe.Void || i.Status == stripe.Uncollectible)
	return i.Status == stripe.Paid || i.Attempts > 0 || givenUp ||
		slices.ContainsFunc(c.Payments, func(p *stripe.InvoicePayment) bool { return p.Status == stripe.Paid })
}

// subscription keeps a subscription that was alive at any time since the start date. For a live one that began
// earlier, it also fetches what access checks need: the session that names its user, and its current invoice.
func (im *importer) subscription(ctx context.Context, c candidate) ([]*stripe.Objects, error) {
	s := c.Subscriptions[0]
	sales := c.keptIf(!s.Ended() || max(s.Created, s.EndedAt) >= im.since)
	if s.Ended() || s.Created >= im.since {
		return sales, nil
	}
	if c.stored == nil || len(c.stored.Sessions) == 0 {
		sessions, _, err := im.listPage(ctx, stripe.KindSession, url.Values{"subscription": {string(s.ID)}}, "")
		if err != nil {
			return nil, err
		}
		for _, session := range sessions {
			sales = append(sales, session.Objects)
		}
	}
	if s.PeriodStart < im.since {
		invoices, _, err := im.listPage(
			ctx,
			stripe.KindInvoice,
			createdSince(s.PeriodStart, url.Values{"subscription": {string(s.ID)}}),
			"",
		)
		if err != nil {
			return nil, err
		}
		for _, invoice := range invoices {
			sales = append(sales, invoice.keptIf(billed(invoice))...)
		}
	}
	return sales, nil
}

// intent keeps successful payments, and attempted payments that carry the shop's reference.
func (im *importer) intent(ctx context.Context, c candidate) ([]*stripe.Objects, error) {
	i := c.Intents[0]
	succeeded, named := i.Status == stripe.Succeeded, i.Reference() != ""
	if c.stored == nil && im.since > 0 && succeeded && !named && i.Buyer.Customer != "" {
		return im.wholeSale(ctx, stripe.KindIntent, c) // it may pay an invoice from before the date
	}
	attempted := i.Links.Charge != "" || i.Declined || i.Status == stripe.Processing
	return c.keptIf(succeeded || named && attempted), nil
}

func (im *importer) refund(ctx context.Context, c candidate) ([]*stripe.Objects, error) {
	if c.stored == nil {
		return nil, nil
	}
	return c.keptIf(true), im.Stripe.ExplainRemainder(ctx, c.Refunds, c.stored.Charges)
}

// dispute fetches the whole sale behind an open or recent dispute, even if the sale is from before the start date.
func (im *importer) dispute(ctx context.Context, c candidate) ([]*stripe.Objects, error) {
	if d := c.Disputes[0]; c.stored == nil && (!d.Closed() || d.Created >= im.since) {
		return im.wholeSale(ctx, stripe.KindDispute, c)
	}
	return c.keptIf(false), nil
}

func (im *importer) wholeSale(ctx context.Context, kind stripe.Kind, c candidate) ([]*stripe.Objects, error) {
	sale, err := im.Stripe.Sale(ctx, client.Want{Kind: kind, ID: c.subject.ID, Links: c.subject.Links})
	return []*stripe.Objects{sale}, err
}
