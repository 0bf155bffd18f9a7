package stripesim

import "maps"

// Subscription describes a subscription that the shop makes through the API.
type Subscription struct {
	Items     []Item // At least one has a recurring Price.
	Buyer     Buyer
	TrialDays int64
	Metadata  Metadata
	Outcome   Outcome // Of the first invoice. Declined leaves the subscription incomplete.
}

type subscription struct {
	header
	CancelAt          moment   `json:"cancel_at"`
	CancelAtPeriodEnd bool     `json:"cancel_at_period_end"`
	CanceledAt        moment   `json:"canceled_at"`
	CollectionMethod  string   `json:"collection_method"`
	Currency          string   `json:"currency"`
	*currentPeriod             // Before basil.
	Customer          ref      `json:"customer"`
	EndedAt           moment   `json:"ended_at"`
	Items             *list    `json:"items"`
	LatestInvoice     ref      `json:"latest_invoice"`
	Metadata          Metadata `json:"metadata"`
	StartDate         int64    `json:"start_date"`
	Status            string   `json:"status"`
	TrialEnd          moment   `json:"trial_end"`
	TrialStart        moment   `json:"trial_start"`

	period   period
	items    []*subscriptionItem
	customer *customer
	session  *session
	invoice  *invoice // The latest.
	invoices []*invoice
}

type currentPeriod struct {
	End   int64 `json:"current_period_end"`
	Start int64 `json:"current_period_start"`
}

func (sub *subscription) render(v view) any {
	out := *sub
	out.Customer = link(v, "customer", sub.customer)
	out.LatestInvoice = link(v, "latest_invoice", sub.invoice)
	out.Items = embeddedList(v.into("items"), sub.items, "/v1/subscription_items?subscription="+sub.ID)
	if v.legacy {
		out.currentPeriod = new(currentPeriod(sub.period))
	}
	return &out
}

func (sub *subscription) basket() (b basket) {
	for _, item := range sub.items {
		b = append(b, line{price: item.Price, quantity: item.Quantity})
	}
	return b
}

func (sub *subscription) startPeriod(start int64) {
	sub.period = period{Start: start, End: sub.items[0].Price.Recurring.Interval.After(start)}
}

type subscriptionItem struct {
	identity
	Created        int64    `json:"created"`
	*currentPeriod          // From basil.
	Metadata       Metadata `json:"metadata"`
	Price          *price   `json:"price"`
	Quantity       int64    `json:"quantity"`
	Subscription   string   `json:"subscription"`

	owner *subscription
}

func (item *subscriptionItem) render(v view) any {
	out := *item
	if !v.legacy {
		out.currentPeriod = new(currentPeriod(item.owner.period))
	}
	return &out
}

// Subscribe starts a subscription without Checkout and tries to collect its first invoice.
func (s *Stripe) Subscribe(spec Subscription) Result {
	return s.act(func() Result {
		sub := s.startSubscription(s.customerFor(spec.Buyer), s.newBasket(spec.Items, ""), spec.TrialDays, maps.Clone(spec.Metadata))
		s.collect(sub.invoice, spec.Outcome)
		return sub.invoice.result()
	})
}

// Renew ends the current period or trial, without moving the clock, and bills the next one.
// A failure makes the subscription past_due until PayInvoice succeeds. A subscription that is set
// to cancel at the period's end is canceled instead.
func (s *Stripe) Renew(subscriptionID string, outcome Outcome) Result {
	return s.onSubscription(subscriptionID, func(sub *subscription) {
		require(sub.Status != "incomplete", "%s was never paid", sub.ID)
		if sub.CancelAtPeriodEnd {
			s.endSubscription(sub)
			return
		}
		ended := sub.period
		s.updateSubscription(sub, func() {
			if sub.Status == "trialing" {
				sub.Status = "active"
			}
			sub.startPeriod(ended.End)
			in := s.draftInvoice(sub.customer, sub.basket(), sub, "subscription_cycle")
			in.PeriodStart, in.PeriodEnd = ended.Start, ended.End
		})
		s.issueInvoice(sub.invoice)
		s.collect(sub.invoice, outcome)
	})
}

// ChangeSubscription sets the plan and seats, with no proration: the next renewal bills them.
func (s *Stripe) ChangeSubscription(subscriptionID string, items ...Item) Result {
	return s.onSubscription(subscriptionID, func(sub *subscription) {
		s.updateSubscription(sub, func() { s.setItems(sub, s.newBasket(items, "")) })
	})
}

// CancelAtPeriodEnd schedules a cancellation, or with false takes it back.
func (s *Stripe) CancelAtPeriodEnd(subscriptionID string, cancel bool) Result {
	return s.onSubscription(subscriptionID, func(sub *subscription) {
		s.updateSubscription(sub, func() {
			sub.CancelAtPeriodEnd, sub.CancelAt, sub.CanceledAt = cancel, 0, 0
			if cancel {
				sub.CancelAt, sub.CanceledAt = moment(sub.period.End), moment(s.now())
			}
		})
	})
}

// CancelSubscription ends a subscription at once.
func (s *Stripe) CancelSubscription(subscriptionID string) Result {
	return s.onSubscription(subscriptionID, func(sub *subscription) {
		sub.CancelAtPeriodEnd, sub.CancelAt, sub.CanceledAt = false, 0, 0
		s.endSubscription(sub)
	})
}

// onSubscription's result names the latest invoice.
func (s *Stripe) onSubscription(id string, action func(*subscription)) Result {
	return s.act(func() Result {
		sub := get[*subscription](s, id)
		require(sub.EndedAt == 0, "%s is %s", sub.ID, sub.Status)
		action(sub)
		return sub.invoice.result()
	})
}

// startSubscription issues the first invoice and leaves it to the caller to collect.
func (s *Stripe) startSubscription(c *customer, b basket, trialDays int64, metadata Metadata) *subscription {
	now := s.now()
	sub := &subscription{
		header: s.newHeader("sub", "subscription"), CollectionMethod: "charge_automatically", Currency: b.currency(),
		Metadata: metadata, StartDate: now, Status: "incomplete", customer: c,
	}
	s.setItems(sub, b)
	sub.startPeriod(now)
	if trialDays > 0 {
		sub.period.End = now + trialDays*day
		sub.Status, sub.TrialStart, sub.TrialEnd = "trialing", moment(now), moment(sub.period.End)
	} else if b.total() == 0 {
		sub.Status = "active"
	}
	in := s.draftInvoice(c, b, sub, "subscription_create")
	s.emit("customer.subscription.created", store(s, sub, &s.subscriptions, &c.subscriptions))
	s.issueInvoice(in)
	return sub
}

// setItems changes items in place, so that they keep their IDs.
func (s *Stripe) setItems(sub *subscription, b basket) {
	b = b.recurring()
	require(len(b) > 0, "a subscription needs a recurring price")
	for i, l := range b {
		if i == len(sub.items) {
			sub.items = append(sub.items, store(s, &subscriptionItem{
				identity: s.newLineIdentity("si", "subscription_item"), Created: s.now(), Subscription: sub.ID, owner: sub,
			}))
		}
		sub.items[i].Price, sub.items[i].Quantity = l.price, l.quantity
	}
	sub.items = sub.items[:len(b)]
}

func (s *Stripe) collect(in *invoice, outcome Outcome) {
	if in.Status == "open" {
		s.attempt(s.paymentOf(in), outcome)
	}
}

func (s *Stripe) updateSubscription(sub *subscription, change func()) {
	s.update("customer.subscription.updated", sub, change)
}

func (s *Stripe) setSubscriptionStatus(sub *subscription, status string) {
	s.updateSubscription(sub, func() { sub.Status = status })
}

func (s *Stripe) endSubscription(sub *subscription) {
	sub.Status, sub.EndedAt = "canceled", moment(s.now())
	if sub.CanceledAt == 0 {
		sub.CanceledAt = sub.EndedAt
	}
	s.emit("customer.subscription.deleted", sub)
}
