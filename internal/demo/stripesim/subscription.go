package stripesim

import (
	"maps"
	"slices"
)

// Subscription describes a subscription that the shop makes through the API.
type Subscription struct {
	Items     []Item // At least one has a recurring Price. The first invoice bills the others once.
	Currency  string // Of items with no Price, or with that among its options.
	Extras    Extras
	Buyer     Buyer
	TrialDays int64
	Metadata  Metadata
	Outcome   Outcome // Of the first invoice. Declined leaves the subscription incomplete.

	Application    string // The Connect app that made it, such as "ca_123".
	PaymentOrderID string // Becomes metadata.order_id of the first invoice's PaymentIntent.
}

type subscription struct {
	header
	Application       text             `json:"application"`
	CancelAt          moment           `json:"cancel_at"`
	CancelAtPeriodEnd bool             `json:"cancel_at_period_end"`
	CanceledAt        moment           `json:"canceled_at"`
	CollectionMethod  string           `json:"collection_method"`
	Currency          string           `json:"currency"`
	*currentPeriod                     // Before basil.
	Customer          ref              `json:"customer"`
	EndedAt           moment           `json:"ended_at"`
	Items             *list            `json:"items"`
	LatestInvoice     ref              `json:"latest_invoice"`
	Metadata          Metadata         `json:"metadata"`
	PauseCollection   *pauseCollection `json:"pause_collection"`
	Schedule          text             `json:"schedule"`
	StartDate         int64            `json:"start_date"`
	Status            string           `json:"status"`
	TrialEnd          moment           `json:"trial_end"`
	TrialStart        moment           `json:"trial_start"`

	period   period
	items    []*subscriptionItem
	customer *customer
	session  *session
	invoice  *invoice // The latest.
	invoices []*invoice

	extras     Extras
	schedule   *schedule
	prorations []*invoiceLine // For the next invoice.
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
		b = append(b, item.line)
	}
	return b
}

func (sub *subscription) startPeriod(start int64) {
	sub.period = period{Start: start, End: sub.items[0].line.price.Recurring.Interval.After(start)}
}

type subscriptionItem struct {
	identity
	Created        int64    `json:"created"`
	*currentPeriod          // From basil.
	Metadata       Metadata `json:"metadata"`
	Price          ref      `json:"price"`
	Quantity       *int64   `json:"quantity,omitzero"`
	Subscription   string   `json:"subscription"`

	owner *subscription
	line  line
	usage int64 // Of a metered price, in this period.
}

func (item *subscriptionItem) render(v view) any {
	out := *item
	out.Price, out.Quantity = ref{item.line.price.render(v.into("price"))}, item.line.shownQuantity()
	if !v.legacy {
		out.currentPeriod = new(currentPeriod(item.owner.period))
	}
	return &out
}

// Subscribe starts a subscription without Checkout and tries to collect its first invoice.
func (s *Stripe) Subscribe(spec Subscription) Result {
	return s.act(func() Result {
		sub := s.startSubscription(s.customerFor(spec.Buyer), s.newBasket(spec.Items, spec.Currency), spec)
		s.collect(sub.invoice, spec.Outcome)
		return sub.invoice.result()
	})
}

// ChangeSubscription sets the plan and seats, with no proration: the next renewal bills them.
func (s *Stripe) ChangeSubscription(subscriptionID string, items ...Item) Result {
	return s.changeSubscription(subscriptionID, func(sub *subscription) { s.setItems(sub, s.newBasket(items, sub.Currency)) })
}

// SetSubscriptionMetadata replaces a subscription's metadata. Its earlier invoices keep their copy.
func (s *Stripe) SetSubscriptionMetadata(subscriptionID string, metadata Metadata) Result {
	return s.changeSubscription(subscriptionID, func(sub *subscription) { sub.Metadata = maps.Clone(metadata) })
}

// MarkUnpaid gives up on a past_due subscription, as Stripe can be set to do after the last retry.
func (s *Stripe) MarkUnpaid(subscriptionID string) Result {
	return s.changeSubscription(subscriptionID, func(sub *subscription) {
		require(sub.Status == "past_due", "%s is %s", sub.ID, sub.Status)
		sub.Status = "unpaid"
	})
}

// CancelAtPeriodEnd schedules a cancellation, or with false takes it back.
func (s *Stripe) CancelAtPeriodEnd(subscriptionID string, cancel bool) Result {
	return s.changeSubscription(subscriptionID, func(sub *subscription) {
		sub.CancelAtPeriodEnd, sub.CancelAt, sub.CanceledAt = cancel, 0, 0
		if cancel {
			sub.CancelAt, sub.CanceledAt = moment(sub.period.End), moment(s.now())
		}
	})
}

// CancelSubscription ends a subscription at once. An invoice that is open stays so, and can still fail or be paid.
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

// changeSubscription is onSubscription for a change that one customer.subscription.updated tells of.
func (s *Stripe) changeSubscription(id string, change func(*subscription)) Result {
	return s.onSubscription(id, func(sub *subscription) { s.updateSubscription(sub, func() { change(sub) }) })
}

// startSubscription issues the first invoice and leaves it to the caller to collect. The customer and
// the basket stand in for the buyer and the items of spec.
func (s *Stripe) startSubscription(c *customer, b basket, spec Subscription) *subscription {
	now, trial := s.now(), spec.TrialDays > 0
	sub := &subscription{
		header: s.newHeader("sub", "subscription"), Application: text(spec.Application),
		CollectionMethod: "charge_automatically", Currency: b.currency(), Metadata: maps.Clone(spec.Metadata),
		StartDate: now, Status: "incomplete", customer: c, extras: spec.Extras,
	}
	s.setItems(sub, b)
	sub.startPeriod(now)
	if trial {
		sub.period.End = now + spec.TrialDays*day
		sub.Status, sub.TrialStart, sub.TrialEnd = "trialing", moment(now), moment(sub.period.End)
	}
	// Stripe lists one-time charges before the subscription's own lines.
	lines := s.oneTimeLines(slices.DeleteFunc(slices.Clone(b), func(l line) bool { return l.price.Recurring != nil }))
	for i, l := range b.recurring() {
		lines = append(lines, s.periodLines(sub.items[i], l, sub.period, trial)...)
	}
	in := s.draftSubscriptionInvoice(sub, lines, "subscription_create")
	in.paymentOrderID = spec.PaymentOrderID
	if in.AmountDue == 0 && !trial {
		sub.Status = "active"
	}
	s.emit("customer.subscription.created", store(s, sub, &s.subscriptions, &c.subscriptions))
	s.issueInvoice(in)
	return sub
}

func (s *Stripe) draftSubscriptionInvoice(sub *subscription, lines []*invoiceLine, reason string) *invoice {
	in := s.draftInvoice(sub.customer, lines, sub.extras, reason)
	in.Application, in.subscription, in.subscriptionMetadata = sub.Application, sub, sub.Metadata
	sub.invoice = store(s, in, &sub.invoices)
	return in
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
		l.discount = 0
		sub.items[i].line = l
	}
	sub.items = sub.items[:len(b)]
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
	s.followSchedule(sub)
}
