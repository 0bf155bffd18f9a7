// Package access answers "what may this customer use?" from the ledger alone.
package access

import (
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// MaxGrants is the most grants that an answer lists. Filters apply before the
// limit, so it never changes Active.
const MaxGrants = 100

// Question names a buyer, and optionally the one thing that they want to use.
type Question struct {
	ledger.Party
	Plan    string // a price's lookup key or ID
	Product stripe.ID
}

// Answer is what a buyer may use. Its JSON is the public API.
type Answer struct {
	Active  bool    `json:"active"`
	Grants  []Grant `json:"grants"` // of subscriptions and then of orders, each newest first
	HasMore bool    `json:"has_more"`
}

// Grant is one item of a subscription or of a one-off order.
type Grant struct {
	Subscription stripe.ID      `json:"subscription"`
	Order        ledger.OrderID `json:"order"`
	Status       string         `json:"status"` // of whichever of the two it comes from
	Plan         stripe.Text    `json:"plan"`
	Price        stripe.ID      `json:"price"`
	Product      stripe.ID      `json:"product"`
	Quantity     int64          `json:"quantity"`
	ExpiresAt    stripe.Time    `json:"expires_at"` // when a cancellation or the end of grace will take it away
}

// Check answers a question as of now. grace is how long a past_due subscription still grants.
func Check(q db.Querier, ask Question, now time.Time, grace time.Duration) (Answer, error) {
	grants, err := ask.subscriptionGrants(q, stripe.Time(now.Unix()), stripe.Time(grace.Seconds()))
	if err != nil {
		return Answer{}, err
	}
	// Each order that matches has a grant, so one more than the limit shows whether there are more.
	where := ask.where("details")
	where.Add("status = 'paid' AND subscription IS NULL")
	orders, err := db.All(q, ledger.OrderFields, ledger.SelectOrders+where.String()+` ORDER BY created DESC, sale DESC LIMIT ?`,
		append(where.Args, MaxGrants+1)...)
	if err != nil {
		return Answer{}, err
	}
	for _, o := range orders {
		grants = append(grants, ask.grants(Grant{Order: o.ID, Status: string(o.Status)}, o.Items)...)
	}
	return Answer{len(grants) > 0, grants[:min(len(grants), MaxGrants)], len(grants) > MaxGrants}, nil
}

func (ask Question) subscriptionGrants(q db.Querier, now, grace stripe.Time) (grants []Grant, err error) {
	where := ask.where("body")
	where.Add("+status IN ('trialing', 'active', 'past_due')") // the plus keeps SQLite on the buyer's index
	subscriptions, err := db.All(q, ledger.SubscriptionFields, ledger.SelectSubscriptions+where.String()+` ORDER BY created DESC, sale DESC`, where.Args...)
	if err != nil {
		return nil, err
	}
	for _, sub := range subscriptions {
		end := sub.CancelAt
		if graceEnd := sub.PastDueSince + grace; sub.Status == stripe.PastDue && (end == 0 || graceEnd < end) {
			end = graceEnd
		}
		if end != 0 && end <= now {
			continue
		}
		if undone, err := periodUndone(q, sub); err != nil {
			return nil, err
		} else if !undone {
			grants = append(grants, ask.grants(Grant{Subscription: sub.ID, Status: string(sub.Status), ExpiresAt: end}, sub.Items)...)
		}
	}
	return grants, nil
}

// periodUndone reports whether the payment for the current period was voided or
// taken back. Stripe can leave a subscription active after either. An update pays
// for the period only if it took effect: Stripe voids a declined upgrade and keeps the old plan.
func periodUndone(q db.Querier, sub ledger.Subscription) (bool, error) {
	o, err := db.Maybe(db.One(q, ledger.OrderFields, ledger.SelectOrders+` WHERE subscription = ? AND details ->> 'proration' IS NOT TRUE
		AND CASE details ->> 'billing_reason' WHEN 'subscription_update' THEN details ->> 'period_end' = ?
			WHEN 'subscription_threshold' THEN FALSE WHEN 'manual' THEN FALSE ELSE TRUE END
		ORDER BY created DESC, details ->> 'period_end' DESC, sale DESC LIMIT 1`, sub.ID, sub.CurrentPeriodEnd))
	if o == nil {
		return false, err
	}
	// A session is older than the first period, and without its invoice has no end.
	renewed := sub.CurrentPeriodStart > sub.Created
	if renewed && o.PeriodEnd <= sub.CurrentPeriodStart && o.Created < sub.CurrentPeriodStart {
		return false, nil // it paid for an earlier period
	}
	return slices.Contains([]ledger.Status{ledger.Canceled, ledger.Refunded, ledger.Disputed, ledger.ChargedBack}, o.Status), nil
}

// where selects the buyer's rows that have a wanted item in a JSON column.
func (ask Question) where(column string) (where db.Where) {
	ask.Match(&where)
	var item db.Where
	item.Equal("value ->> 'product'", string(ask.Product))
	if ask.Plan != "" {
		item.Add("? IN (value ->> 'plan', value ->> 'price')", ask.Plan)
	}
	if len(item.Args) > 0 {
		where.Add("EXISTS (SELECT 1 FROM json_each("+column+", '$.items')"+item.String()+")", item.Args...)
	}
	return where
}

// grants returns a grant like from for each wanted item. A sale whose items are
// not known counts as one item that is nothing in particular.
func (ask Question) grants(from Grant, items []stripe.Item) (grants []Grant) {
	if len(items) == 0 {
		items = []stripe.Item{{Quantity: 1}}
	}
	for _, item := range items {
		if (ask.Plan == "" || ask.Plan == string(item.Plan) || ask.Plan == string(item.Price)) && (ask.Product == "" || ask.Product == item.Product) {
			from.Plan, from.Price, from.Product, from.Quantity = item.Plan, item.Price, item.Product, item.Quantity
			grants = append(grants, from)
		}
	}
	return grants
}
