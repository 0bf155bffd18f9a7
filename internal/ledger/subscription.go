package ledger

import (
	"fmt"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/money"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// Subscription is a subscription as it now is.
type Subscription struct {
	Sale int64 `json:"-"` // shared with its first order

	ID                 stripe.ID       `json:"id"`
	Status             stripe.Status   `json:"status"`
	Customer           stripe.ID       `json:"customer"`
	Email              stripe.Text     `json:"email"`
	ClientReferenceID  stripe.Text     `json:"client_reference_id" erase:"address"`
	Plan               stripe.Text     `json:"plan" erase:"keep"` // of the first item
	Quantity           int64           `json:"quantity"`          // its seats
	Items              []stripe.Item   `json:"items" erase:"keep"`
	Currency           money.Currency  `json:"currency"`
	CurrentPeriodStart stripe.Time     `json:"current_period_start"`
	CurrentPeriodEnd   stripe.Time     `json:"current_period_end"`
	CancelAt           stripe.Time     `json:"cancel_at"`
	EndedAt            stripe.Time     `json:"ended_at"`
	PastDueSince       stripe.Time     `json:"past_due_since"`
	Metadata           stripe.Metadata `json:"metadata"`
	Livemode           bool            `json:"livemode"`
	Created            stripe.Time     `json:"created"`
}

// subscription returns the subscription that this sale began, or nil.
func (s *sale) subscription() *Subscription {
	state := s.Subscription()
	if state == nil {
		return nil
	}
	sub := &Subscription{Sale: s.seq, ID: state.ID, Status: state.Status, Customer: state.Buyer.Customer, Email: s.buyer().Email,
		Items: state.Items, Currency: state.Total.Currency, CurrentPeriodStart: state.PeriodStart, CurrentPeriodEnd: state.PeriodEnd,
		CancelAt: state.CancelAt, EndedAt: state.EndedAt, Metadata: state.Metadata, Livemode: s.Livemode, Created: state.Created}
	if len(state.Items) > 0 {
		sub.Plan, sub.Quantity = state.Items[0].Plan, state.Items[0].Quantity
	}
	if state.Status == stripe.PastDue {
		sub.PastDueSince = state.Since
	}
	if session := s.session(); session != nil {
		sub.ClientReferenceID = session.ClientReferenceID
	}
	return sub
}

// oweSubscription reports whether the subscription owes a subscription.changed,
// and marks the sale as having been notified of it.
func (c *change) oweSubscription() bool {
	state, notified := c.sale.Subscription(), &c.sale.Notified
	if state == nil {
		return false
	}
	if c.silent {
		if notified.Terms == "" {
			notified.Terms, notified.Imported = state.Terms(), true
		}
		return false
	}
	// An import can record a change before the event about it arrives. The shop must still hear of it.
	overtaken := notified.Imported && c.event != nil && slices.ContainsFunc(c.event.Subscriptions,
		func(s *stripe.Subscription) bool { return s.Before != s.Terms() && c.sinceInstall(s.AsOf.Time()) })
	if state.Terms() == notified.Terms && !overtaken {
		return false
	}
	notified.Terms, notified.Imported = state.Terms(), false
	return true
}

// tellSubscription records subscription.changed under an ID from the new terms.
// A subscription can return to earlier terms; the ID then adds what brought it back.
func (c *change) tellSubscription() error {
	sub := c.after.subscription
	terms := fmt.Sprintf("%s_%s", sub.ID, c.sale.Notified.Terms)
	names := []string{terms, fmt.Sprint(terms, "_", c.sale.Subscription().AsOf.Micro)}
	if c.event != nil {
		names = slices.Insert(names, 1, terms+"_"+string(c.event.ID))
	}
	for _, about := range names {
		if recorded, err := c.Outbox.Tell(c.tx, outbox.SubscriptionChanged, about, c.sale.seq, db.JSON{V: sub}); recorded || err != nil {
			return err
		}
	}
	return nil
}

func insertSubscription(tx *db.Tx, seq int64, sub *Subscription) error {
	return tx.Exec(`INSERT INTO subscriptions
		(sale, id, status, created, current_period_end, customer, client_reference_id, email_key, body)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		seq, sub.ID, sub.Status, sub.Created, sub.CurrentPeriodEnd,
		db.Null(sub.Customer), db.Null(sub.ClientReferenceID), db.Null(Fold(sub.Email)), db.JSON{V: sub})
}

// SelectSubscriptions begins a query whose rows SubscriptionFields scans.
const SelectSubscriptions = `SELECT sale, body FROM subscriptions`

// SubscriptionFields lists where the columns of SelectSubscriptions go.
func SubscriptionFields(s *Subscription) []any { return []any{&s.Sale, db.JSON{V: s}} }

// GetSubscription returns a subscription, or db.ErrNotFound.
func GetSubscription(q db.Querier, id stripe.ID) (Subscription, error) {
	return db.One(q, SubscriptionFields, SelectSubscriptions+` WHERE id = ?`, id)
}

// SubscriptionFilter selects subscriptions. Empty fields match all.
type SubscriptionFilter struct {
	Party
	Status stripe.Status
}

// Subscriptions returns a page of subscriptions, newest first, or db.ErrNotFound if page.After names none.
func Subscriptions(q db.Querier, f SubscriptionFilter, page db.Page) (db.List[Subscription], error) {
	var where db.Where
	f.Match(&where)
	if len(where.Args) > 0 {
		where.Equal("+status", string(f.Status)) // the plus keeps SQLite on the narrower index
	} else {
		where.Equal("status", string(f.Status))
	}
	return newestFirst(q, SubscriptionFields, "subscriptions", SelectSubscriptions, where, page)
}
