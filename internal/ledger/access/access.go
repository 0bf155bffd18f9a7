// Package access answers "what may this customer use?" from the ledger alone.
package access

import (
	"cmp"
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

	prices []stripe.ID // that Plan stands for today
}

// Answer is what a buyer may use. Its JSON is the public API.
type Answer struct {
	Active  bool          `json:"active"`
	Reason  ledger.Denial `json:"reason"` // why not, going by the newest purchase that matches
	Grants  []Grant       `json:"grants"` // of subscriptions and then of orders, each newest first
	HasMore bool          `json:"has_more"`
}

// Grant is one item of a subscription, or one item that an order bought once.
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

// A purchase is a subscription or an order, with the items that were asked about.
type purchase struct {
	created stripe.Time
	denial  ledger.Denial
	grants  []Grant
}

// Check answers a question as of now. grace is how long a past_due subscription still grants.
func Check(q db.Querier, ask Question, now time.Time, grace time.Duration) (Answer, error) {
	if ask.Plan != "" {
		renamed, err := ledger.PricesWithKey(q, ask.Plan)
		if err != nil {
			return Answer{}, err
		}
		ask.prices = append(renamed, stripe.ID(ask.Plan))
	}
	var buyer db.Where
	ask.Match(&buyer)
	subscriptions, err := db.All(q, ledger.SubscriptionFields,
		ledger.SelectSubscriptions+buyer.String()+` ORDER BY created DESC, sale DESC`, buyer.Args...)
	if err != nil {
		return Answer{}, db.Wrap(err, "read the buyer's subscriptions")
	}
	var purchases []purchase
	for _, sub := range subscriptions {
		purchases = append(purchases, ask.ofSubscription(sub, sub.AccessAt(now, grace)))
	}
	// Each order that matches has a grant, so one more than the limit shows whether there are more.
	orders, err := ask.orders(q, subscriptions, `+status IN ('paid', 'disputed')`, MaxGrants+1)
	if err != nil {
		return Answer{}, err
	}
	purchases = append(purchases, orders...)

	var grants []Grant
	for _, p := range purchases {
		if p.denial == "" {
			grants = append(grants, p.grants...)
		}
	}
	if len(grants) > 0 {
		return Answer{Active: true, Grants: grants[:min(len(grants), MaxGrants)], HasMore: len(grants) > MaxGrants}, nil
	}

	latest, err := ask.orders(q, subscriptions, `TRUE`, 1)
	if err != nil {
		return Answer{}, err
	}
	reason, err := ask.whyNot(q, append(purchases, latest...))
	return Answer{Reason: reason}, err
}

// whyNot explains why none of a buyer's purchases grants what was asked about.
func (ask Question) whyNot(q db.Querier, purchases []purchase) (ledger.Denial, error) {
	anyPurchase := len(purchases) > 0
	matching := slices.DeleteFunc(purchases, func(p purchase) bool { return len(p.grants) == 0 })
	if len(matching) > 0 {
		return slices.MaxFunc(matching, func(a, b purchase) int { return cmp.Compare(a.created, b.created) }).denial, nil
	}
	var buyer db.Where
	ask.Match(&buyer)
	buyer.Add("subscription IS NULL")
	anyOrder, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM orders`+buyer.String()+`)`, buyer.Args...)
	if anyPurchase || anyOrder {
		return ledger.OtherPlan, nil
	}
	return ledger.NoPurchase, db.Wrap(err, "look for the buyer's orders")
}

func (ask Question) ofSubscription(sub ledger.Subscription, access ledger.Access) purchase {
	var items []Grant
	for _, item := range sub.Items {
		items = append(items, Grant{Plan: item.Plan, Price: item.Price, Product: item.Product, Quantity: item.Quantity})
	}
	from := Grant{Subscription: sub.ID, Status: string(sub.Status), ExpiresAt: access.Until}
	return purchase{sub.Created, access.Denial, ask.grants(from, items)}
}

// oneTimeSQL selects the items of a subscription's order that were bought once. A credit buys nothing.
const oneTimeSQL = `value ->> 'billed' = 'one_time' AND value ->> 'amount' >= 0`

func (ask Question) ofOrder(o ledger.Order) purchase {
	var items []Grant
	for _, item := range o.Items {
		if o.Subscription == "" || item.Billed == stripe.OneTime && item.Amount >= 0 {
			items = append(items, Grant{Plan: item.Plan, Price: item.Price, Product: item.Product, Quantity: item.Quantity})
		}
	}
	return purchase{o.Created, o.Denial(), ask.grants(Grant{Order: o.ID, Status: string(o.Status)}, items)}
}

// orders returns the buyer's newest orders that meet a condition and bought a wanted item once. The
// orders of the buyer's subscriptions are theirs too, under whatever address they were made.
func (ask Question) orders(q db.Querier, subs []ledger.Subscription, condition string, limit int) ([]purchase, error) {
	var own, subscribed db.Where
	ask.Match(&own)
	ids := []stripe.ID{}
	for _, sub := range subs {
		ids = append(ids, sub.ID)
	}
	subscribed.Add("subscription IN (SELECT value FROM json_each(?))", db.JSON{V: ids})

	var orders []ledger.Order
	for _, where := range []db.Where{own, subscribed} {
		where.Add(condition)
		ask.matchItems(&where)
		found, err := db.All(q, ledger.OrderFields, ledger.SelectOrders+where.String()+` ORDER BY created DESC, sale DESC LIMIT ?`,
			append(where.Args, limit)...)
		if err != nil {
			return nil, db.Wrap(err, "read the buyer's orders")
		}
		orders = append(orders, found...)
	}
	slices.SortFunc(orders, func(a, b ledger.Order) int {
		return cmp.Or(cmp.Compare(b.Created, a.Created), cmp.Compare(b.Sale, a.Sale))
	})
	var purchases []purchase
	for _, o := range slices.CompactFunc(orders, func(a, b ledger.Order) bool { return a.Sale == b.Sale }) {
		purchases = append(purchases, ask.ofOrder(o))
	}
	return purchases, nil
}

// matchItems selects the orders that have a wanted item.
func (ask Question) matchItems(where *db.Where) {
	var item db.Where
	item.Add("(subscription IS NULL OR " + oneTimeSQL + ")")
	item.Equal("value ->> 'product'", string(ask.Product))
	if ask.Plan != "" {
		item.Add("(value ->> 'plan' = ? OR value ->> 'price' IN (SELECT atom FROM json_each(?)))",
			ask.Plan, db.JSON{V: ask.prices})
	}
	hasItem := "EXISTS (SELECT 1 FROM json_each(details, '$.items')" + item.String() + ")"
	if len(item.Args) == 0 {
		hasItem = "(subscription IS NULL OR " + hasItem + ")"
	}
	where.Add(hasItem, item.Args...)
}

// grants returns the wanted items, each as a grant like from. A sale whose items are
// not known counts as one item that is nothing in particular.
func (ask Question) grants(from Grant, items []Grant) (grants []Grant) {
	if len(items) == 0 {
		items = []Grant{{Quantity: 1}}
	}
	for _, item := range items {
		wantedPlan := ask.Plan == "" || ask.Plan == string(item.Plan) || slices.Contains(ask.prices, item.Price)
		if wantedPlan && (ask.Product == "" || ask.Product == item.Product) {
			from.Plan, from.Price, from.Product, from.Quantity = item.Plan, item.Price, item.Product, item.Quantity
			grants = append(grants, from)
		}
	}
	return grants
}
