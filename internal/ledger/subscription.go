package ledger

import (
	"cmp"

	"paidonce/internal/db"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// Subscription is a subscription as it now is.
type Subscription struct {
	Sale int64 `json:"-"` // shared with its first order

	ID                 stripe.ID     `json:"id"`
	Status             stripe.Status `json:"status"`
	Access             `json:",embed"`
	Customer           stripe.ID          `json:"customer"`
	Email              stripe.Text        `json:"email"`
	Name               stripe.Text        `json:"name"`
	ClientReferenceID  stripe.Text        `json:"client_reference_id" erase:"address"`
	Plan               stripe.Text        `json:"plan" erase:"keep"` // of the first item
	Quantity           int64              `json:"quantity"`          // its seats
	Interval           stripe.Text        `json:"interval" erase:"keep"`
	IntervalCount      *int64             `json:"interval_count" erase:"keep"`
	Items              []SubscriptionItem `json:"items" erase:"keep"`
	Currency           money.Currency     `json:"currency"`
	Discount           *Discount          `json:"discount" erase:"keep"`
	CurrentPeriodStart stripe.Time        `json:"current_period_start"`
	CurrentPeriodEnd   stripe.Time        `json:"current_period_end"`
	TrialEnd           stripe.Time        `json:"trial_end"`
	PauseCollection    *stripe.Pause      `json:"pause_collection" erase:"keep"`
	CancelAt           stripe.Time        `json:"cancel_at"`
	EndedAt            stripe.Time        `json:"ended_at"`
	PastDueSince       stripe.Time        `json:"past_due_since"`
	Benefits           Benefits           `json:"benefits" erase:"keep"` // its licence and files; its orders give the credits
	Metadata           stripe.Metadata    `json:"metadata"`
	Livemode           bool               `json:"livemode"`
	Created            stripe.Time        `json:"created"`
}

// SubscriptionItem is one price that a subscription bills.
type SubscriptionItem struct {
	Name        stripe.Text `json:"name" erase:"address"` // of its product
	Description stripe.Text `json:"description" erase:"address"`
	Price       stripe.ID   `json:"price"`
	Plan        stripe.Text `json:"plan" erase:"keep"`
	Product     stripe.ID   `json:"product"`
	Quantity    int64       `json:"quantity"`
	Amount      *int64      `json:"amount" erase:"keep"` // before discounts and tax; nil if the price does not say
}

// Discount is what comes off a subscription's amounts. Stripe often names
// a discount only by its ID, and then none of these is known.
type Discount struct {
	AmountOff  *int64      `json:"amount_off" erase:"keep"`
	PercentOff *float64    `json:"percent_off" erase:"keep"`
	Duration   stripe.Text `json:"duration" erase:"keep"` // once, repeating or forever
	End        stripe.Time `json:"end"`
}

// subscription returns the subscription that this sale began, or nil.
func (s *sale) subscription() *Subscription {
	state := s.Subscription()
	if state == nil {
		return nil
	}
	sub := &Subscription{
		Sale:               s.seq,
		ID:                 state.ID,
		Status:             state.Status,
		Access:             s.Context.Access,
		Customer:           state.Buyer.Customer,
		Email:              s.Context.Subscriber.Email,
		Name:               s.Context.Subscriber.Name,
		Currency:           state.Total.Currency,
		Discount:           discountOf(state),
		CurrentPeriodStart: state.PeriodStart,
		CurrentPeriodEnd:   state.PeriodEnd,
		TrialEnd:           state.TrialEnd,
		PauseCollection:    unlessZero(state.Pause),
		CancelAt:           state.CancelAt,
		EndedAt:            state.EndedAt,
		Metadata:           state.Metadata,
		Livemode:           s.Livemode,
		Created:            state.Created,
	}
	bequest := s.bequest()
	sub.ClientReferenceID = cmp.Or(bequest.ClientReferenceID, stripe.Text(bequest.Metadata[clientReferenceKey]))
	if state.Status == stripe.PastDue {
		sub.PastDueSince = state.Since
	}
	items := s.catalogued(state.Items)
	for _, item := range items {
		sub.Items = append(sub.Items, s.subscriptionItem(item))
	}
	if len(items) > 0 {
		sub.Plan, sub.Quantity = items[0].Plan, items[0].Quantity
		sub.Interval, sub.IntervalCount = items[0].Interval.Unit, unlessZero(items[0].Interval.Count)
	}
	return sub
}

func (s *sale) subscriptionItem(item stripe.Item) SubscriptionItem {
	listed := s.listingOf(item.Price)
	amount := &item.Amount
	if item.AmountUnknown {
		amount = listed.Cost
	}
	return SubscriptionItem{
		Name:        cmp.Or(listed.Name, item.Description),
		Description: item.Description,
		Price:       item.Price,
		Plan:        item.Plan,
		Product:     item.Product,
		Quantity:    item.Quantity,
		Amount:      amount,
	}
}

func discountOf(state *stripe.Subscription) *Discount {
	if c := state.Coupon; c != nil {
		return &Discount{unlessZero(c.AmountOff.Amount), unlessZero(c.PercentOff), c.Duration, c.End}
	}
	if state.Discounted {
		return new(Discount)
	}
	return nil
}

// unlessZero returns nil for the zero value, which is null in JSON.
func unlessZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func insertSubscription(tx *db.Tx, seq int64, sub *Subscription) error {
	return tx.Exec(`INSERT INTO subscriptions
		(sale, id, status, created, current_period_end, customer, client_reference_id, email_key, body)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		seq, sub.ID, sub.Status, sub.Created, sub.CurrentPeriodEnd, db.Null(sub.Customer), db.Null(sub.ClientReferenceID),
		db.Null(Fold(sub.Email)), db.JSON{V: sub})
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
