package model

import (
	"cmp"
	"time"

	"paidonce/internal/demo/stripesim"
)

const planCurrency = "usd"

type plan struct {
	price  string
	name   string
	amount int64
}

// A subscriber is a subscription's story in progress.
type subscriber struct {
	Subscription
	email string
	plan  plan
}

func (p *player) choosePlan(sub *subscriber) stripesim.Item {
	if p.plans == nil {
		for i, lookupKey := range []string{"basic", "pro", ""} {
			amount := int64(1000 * (i + 1))
			id := p.stripe.AddPrice(stripesim.Price{Name: "Sample plan", LookupKey: lookupKey, Amount: amount, Currency: planCurrency, Interval: stripesim.Monthly})
			p.plans = append(p.plans, plan{price: id, name: cmp.Or(lookupKey, id), amount: amount})
		}
	}
	sub.plan = pick(p, p.plans...)
	sub.Plan, sub.Seats = sub.plan.name, int64(1+p.IntN(4))
	return stripesim.Item{Price: sub.plan.price, Quantity: sub.Seats}
}

func (p *player) bill(sub *subscriber) *sale {
	return p.newSale(sub.plan.amount*sub.Seats, planCurrency, sub.email)
}

func monthAfter(start int64) int64 { return time.Unix(start, 0).UTC().AddDate(0, 1, 0).Unix() }

func (p *player) subscription() {
	sub := p.subscribe()
	if sub.ID == "" {
		return
	}
	p.subscriptions = append(p.subscriptions, &sub.Subscription)
	steps := []func(*subscriber){p.renew, p.changePlan, p.toggleCancellation, p.cancelSubscription}
	lastTaken := map[int]time.Time{}
	for range p.IntN(6) {
		if sub.Status != "active" && sub.Status != "trialing" && sub.Status != "past_due" {
			return
		}
		step := pick(p, 0, 0, 0, 1, 1, 2, 2, 3)
		if lastTaken[step].Equal(p.stripe.Now()) {
			p.tick() // The same step again could undo itself.
		}
		lastTaken[step] = p.stripe.Now()
		steps[step](sub)
	}
}

// subscribe returns a subscriber with no ID if the buyer gave up in Checkout.
func (p *player) subscribe() *subscriber {
	b := p.buyer()
	sub := &subscriber{email: b.Email}
	items := []stripesim.Item{p.choosePlan(sub)}
	s := p.bill(sub)
	trialDays := pick[int64](p, 0, 0, 14)
	if trialDays > 0 {
		s.Amount = 0
	}

	var outcome stripesim.Outcome
	if p.oneIn(2) {
		outcome = p.outcome(false)
		p.didFor(s, "subscribe", p.stripe.Subscribe(stripesim.Subscription{Items: items, Buyer: b, TrialDays: trialDays, Outcome: outcome}))
		p.follow(s, outcome)
	} else {
		if p.oneIn(2) {
			s.Reference = p.reference(false)
		}
		outcome = p.payCheckout(s, stripesim.Checkout{Items: items, Buyer: b, TrialDays: trialDays, OrderID: s.Reference, ClientReferenceID: "user-1"}, false)
	}

	sub.ID, sub.Status, sub.PeriodEnd = s.Subscription, "active", monthAfter(s.subscribedAt)
	switch {
	case sub.ID == "":
	case trialDays > 0:
		sub.Status, sub.PeriodEnd = "trialing", s.subscribedAt+trialDays*24*60*60
	case s.Status != Failed:
	case outcome == stripesim.Processing:
		s.Status = Canceled // Stripe voids the invoice and leaves the subscription active.
	case p.oneIn(3):
		sub.Status = "incomplete"
	case p.oneIn(2):
		p.void(s)
		sub.Status = "incomplete_expired"
	default:
		p.attempt(s, stripesim.Succeeds, p.stripe.PayInvoice, s.Invoice)
	}
	p.aftermath(s)
	return sub
}

func (p *player) renew(sub *subscriber) {
	if sub.CancelAt != 0 {
		p.did("end with the period", p.stripe.Renew(sub.ID, stripesim.Succeeds))
		sub.Status = "canceled"
		return
	}
	if sub.Status == "past_due" {
		return
	}
	s := p.bill(sub)
	p.attempt(s, p.outcome(false), p.stripe.Renew, sub.ID)
	p.retryInvoice(s)
	sub.Status, sub.PeriodEnd = "active", monthAfter(sub.PeriodEnd)
	if s.Status == Failed {
		sub.Status = "past_due"
	}
	p.aftermath(s)
}

func (p *player) changePlan(sub *subscriber) {
	p.did("change plan", p.stripe.ChangeSubscription(sub.ID, p.choosePlan(sub)))
}

func (p *player) toggleCancellation(sub *subscriber) {
	cancel := sub.CancelAt == 0
	p.did("toggle cancellation", p.stripe.CancelAtPeriodEnd(sub.ID, cancel))
	if sub.CancelAt = 0; cancel {
		sub.CancelAt = sub.PeriodEnd
	}
}

func (p *player) cancelSubscription(sub *subscriber) {
	p.did("cancel subscription", p.stripe.CancelSubscription(sub.ID))
	sub.Status, sub.CancelAt = "canceled", 0
}
