// Package search finds what an email, a name, a reference or any ID stands for.
package search

import (
	"errors"
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// MaxMatches is how many orders each way of matching gives. It keeps a search
// for one letter as quick as any other.
const MaxMatches = 500

// Found is everything that a search matched.
type Found struct {
	Term    string  // what was looked for
	Sales   []int64 // never nil; ledger.OrderFilter turns them into orders
	TooMany bool    // some matches were left out

	Subscriptions []ledger.Subscription
	Unmatched     []ledger.UnmatchedPayment
	Others        []ledger.OtherSale // other apps' sales
	Events        []inbox.Event      // the one with this ID, or the unfinished ones about this object
	Message       string             // the ID of a message
	Stray         stripe.ID          // an object that is kept, but is no order, subscription or unmatched payment
}

// Find searches for text as it was pasted.
func Find(q db.Querier, text string) (*Found, error) {
	f := &Found{Term: Clean(text), Sales: []int64{}}
	if f.Term == "" {
		return f, nil
	}
	if stripeID.MatchString(f.Term) {
		if err := f.byID(q, stripe.ID(f.Term)); err != nil {
			return nil, err
		}
	}
	// The shop's own names are stored as they were given, punctuation and all.
	names := []string{visible(text), f.Term, strings.ToLower(f.Term), strings.ToUpper(f.Term)}
	slices.Sort(names)
	names = slices.Compact(names)
	filters := []ledger.SubscriptionFilter{
		{Party: ledger.Party{Customer: stripe.ID(f.Term)}},
		{Party: ledger.Party{Email: f.Term}},
		{Name: f.Term},
	}
	var errs []error
	for _, name := range names {
		filters = append(filters, ledger.SubscriptionFilter{Party: ledger.Party{ClientReferenceID: name}})
		errs = append(errs, f.orders(q, `reference = ? ORDER BY created DESC`, name))
		errs = append(errs, f.orders(q, `client_reference_id = ? ORDER BY created DESC`, name))
	}
	for _, filter := range filters {
		list, err := ledger.Subscriptions(q, filter, db.Page{})
		errs = append(errs, err)
		f.Subscriptions = append(f.Subscriptions, list.Data...)
		f.TooMany = f.TooMany || list.HasMore
	}
	slices.SortFunc(f.Subscriptions, func(a, b ledger.Subscription) int { return int(b.Sale - a.Sale) })
	f.Subscriptions = slices.CompactFunc(f.Subscriptions, func(a, b ledger.Subscription) bool { return a.ID == b.ID })

	unmatched, err := ledger.UnmatchedPayments(q, f.Term, db.Page{})
	f.Unmatched = append(f.Unmatched, unmatched.Data...)
	f.TooMany = f.TooMany || unmatched.HasMore

	others, othersErr := ledger.OtherSales(q, f.Term, db.Page{})
	f.Others = append(f.Others, others.Data...)
	f.TooMany = f.TooMany || others.HasMore
	errs = append(errs, othersErr)

	key := ledger.Fold(f.Term)
	// Every text that begins with key sorts between key and last, which lets an index match a prefix.
	last := key + "\U0010FFFF"
	return f, errors.Join(append(errs, err,
		f.orders(q, `customer = ? ORDER BY created DESC`, f.Term),
		f.orders(q, `subscription = ? ORDER BY created DESC`, f.Term),
		f.orders(q, `email_key = ? ORDER BY created DESC`, key),
		f.orders(q, `name_key BETWEEN ? AND ? ORDER BY name_key DESC`, key, last),
		f.orders(q, `surname_key BETWEEN ? AND ? ORDER BY surname_key DESC`, key, last))...)
}

// orders adds the orders that meet a condition, which one index must answer.
func (f *Found) orders(q db.Querier, condition string, args ...any) error {
	sales, err := db.All(
		q,
		db.Self[int64],
		`SELECT sale FROM orders WHERE `+condition+` LIMIT ?`,
		append(args, MaxMatches+1)...)
	f.Sales = append(f.Sales, sales[:min(len(sales), MaxMatches)]...)
	f.TooMany = f.TooMany || len(sales) > MaxMatches
	return db.Wrap(err, "search the orders")
}

func (f *Found) byID(q db.Querier, id stripe.ID) error {
	event, err := db.Maybe(inbox.Get(q, id))
	if err != nil {
		return err
	}
	if event != nil {
		f.Events = append(f.Events, *event)
		f.Sales = append(f.Sales, event.Sale)
		return nil
	}
	message, err := db.Maybe(outbox.GetMessage(q, string(id)))
	if err != nil {
		return err
	}
	if message != nil {
		f.Message = message.ID
		f.Sales = append(f.Sales, message.Sale)
		return nil
	}

	// A payment whose events are stuck has no order yet, which is why someone looks for it.
	f.Events, err = inbox.UnfinishedAbout(q, id)
	if err != nil {
		return err
	}
	sale, err := Sale(q, string(id))
	if errors.Is(err, db.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	f.Sales = append(f.Sales, sale)
	order, orderErr := db.Maybe(ledger.OrderOf(q, sale))
	sub, subErr := db.Maybe(ledger.GetSubscription(q, id))
	payment, paymentErr := db.Maybe(ledger.UnmatchedOf(q, sale))
	other, otherErr := db.Maybe(ledger.OtherSaleOf(q, sale))
	switch {
	case other != nil:
		f.Others, f.Stray = append(f.Others, *other), id
	case sub != nil:
		f.Subscriptions = append(f.Subscriptions, *sub)
	case payment != nil:
		f.Unmatched = append(f.Unmatched, *payment)
	case order == nil:
		f.Stray = id
	}
	return errors.Join(orderErr, subErr, paymentErr, otherErr)
}

// Sale returns the sale that an order's ID or any Stripe ID belongs to, or db.ErrNotFound.
func Sale(q db.Querier, id string) (int64, error) {
	order, err := ledger.GetOrder(q, ledger.OrderID(id))
	if errors.Is(err, db.ErrNotFound) {
		return ledger.SaleOf(q, stripe.ID(id))
	}
	return order.Sale, err
}
