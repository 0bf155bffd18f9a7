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

// MaxMatches is how many sales each way of matching gives. It keeps a search
// for one letter as quick as any other.
const MaxMatches = 500

// Found is everything that a search matched.
type Found struct {
	Term    string  // what was looked for
	Sales   []int64 // never nil; ledger.OrderFilter turns them into orders
	TooMany bool    // some matches were left out
	Single  bool    // all that matched is about one sale

	Subscriptions []ledger.Subscription
	Unmatched     []ledger.UnmatchedPayment
	Others        []ledger.OtherSale // other apps' sales
	Events        []inbox.Event      // the one with this ID, or the unfinished ones that match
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
	// Events come before sales, so that one that is handled in between is found by its sale.
	if isID := len(f.Sales)+len(f.Events) > 0; !isID {
		if err := f.byWords(q); err != nil {
			return nil, err
		}
	}
	if err := f.byReference(q, visible(text)); err != nil {
		return nil, err
	}
	f.Sales = newestFirst(f.Sales)
	if err := f.addLists(q); err != nil {
		return nil, err
	}
	return f, f.checkSingle(q)
}

// keep returns at most limit of some matches, and notes if that leaves any out.
func keep[T any](f *Found, matches []T, limit int) []T {
	f.TooMany = f.TooMany || len(matches) > limit
	return matches[:min(len(matches), limit)]
}

func (f *Found) byWords(q db.Querier) error {
	ways := parseQuery(f.Term)
	if len(ways) == 0 {
		return nil
	}
	events, err := matchingEvents(q, ways, db.MaxLimit+1)
	if err != nil {
		return err
	}
	f.Events = keep(f, events, db.MaxLimit)
	sales, err := matchingSales(q, ways, MaxMatches+1)
	f.Sales = append(f.Sales, keep(f, sales, MaxMatches)...)
	return err
}

// byReference adds the sales that carry the term as a reference, or as their customer or subscription.
func (f *Found) byReference(q db.Querier, asPasted string) error {
	errs := []error{
		f.selectSales(q, `orders WHERE customer = ?`, f.Term),
		f.selectSales(q, `orders WHERE subscription = ?`, f.Term),
		f.selectSales(q, `subscriptions WHERE customer = ?`, f.Term),
	}
	// The shop's own references are stored as they were given, punctuation and all.
	spellings := []string{asPasted, f.Term, strings.ToLower(f.Term), strings.ToUpper(f.Term)}
	slices.Sort(spellings)
	for _, reference := range slices.Compact(spellings) {
		errs = append(errs,
			f.selectSales(q, `orders WHERE reference = ?`, reference),
			f.selectSales(q, `orders WHERE client_reference_id = ?`, reference),
			f.selectSales(q, `subscriptions WHERE client_reference_id = ?`, reference))
	}
	return errors.Join(errs...)
}

// selectSales adds the newest sales of a table that meet a condition, which one index must answer.
func (f *Found) selectSales(q db.Querier, from, value string) error {
	sales, err := db.All(q, db.Self[int64], `SELECT sale FROM `+from+` ORDER BY created DESC LIMIT ? + 0`, value, MaxMatches+1)
	f.Sales = append(f.Sales, keep(f, sales, MaxMatches)...)
	return db.Wrap(err, "search by reference")
}

// addLists reads what the sales are, other than orders.
func (f *Found) addLists(q db.Querier) error {
	lists, err := ledger.ListsOf(q, f.Sales)
	f.Subscriptions, f.Unmatched, f.Others = lists.Subscriptions.Data, lists.Unmatched.Data, lists.Others.Data
	f.TooMany = f.TooMany || lists.Subscriptions.HasMore || lists.Unmatched.HasMore || lists.Others.HasMore
	return err
}

// checkSingle sets Single. An unfinished event may be about another purchase by the same buyer.
func (f *Found) checkSingle(q db.Querier) error {
	if len(f.Sales) != 1 || f.TooMany {
		return nil
	}
	for _, event := range f.Events {
		sale, err := db.Maybe(ledger.SaleOf(q, event.Object))
		if err != nil || sale == nil || *sale != f.Sales[0] {
			return err
		}
	}
	f.Single = true
	return nil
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
	if order == nil && sub == nil && payment == nil {
		f.Stray = id
	}
	return errors.Join(orderErr, subErr, paymentErr)
}

// Sale returns the sale that an order's ID or any Stripe ID belongs to, or db.ErrNotFound.
func Sale(q db.Querier, id string) (int64, error) {
	order, err := ledger.GetOrder(q, ledger.OrderID(id))
	if errors.Is(err, db.ErrNotFound) {
		return ledger.SaleOf(q, stripe.ID(id))
	}
	return order.Sale, err
}
