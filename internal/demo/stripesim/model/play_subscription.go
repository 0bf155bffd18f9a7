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

// A subscriber is the record of what was done to one subscription.
type subscriber struct {
	Subscription // As it is now.

	email  string
	plan   plan
	states []subscriptionState // Every state that it has been in, oldest first.
}

// A subscriptionState is a subscription's terms, and the second in which it got them.
type subscriptionState struct {
	Subscription
	at int64
}

// record adds the subscription's present terms to its states, unless nothing has changed.
func (sub *subscriber) record(at int64) {
	if len(sub.states) == 0 || sub.states[len(sub.states)-1].Subscription != sub.Subscription {
		sub.states = append(sub.states, subscriptionState{sub.Subscription, at})
	}
}

func (sub *subscriber) become(status string, at int64) {
	sub.Status = status
	sub.record(at)
}

func (p *player) choosePlan(sub *subscriber) stripesim.Item {
	if p.plans == nil {
		for i, lookupKey := range []string{"basic", "pro", ""} {
			amount := int64(1000 * (i + 1))
			id := p.stripe.AddPrice(stripesim.Price{
				Name: "Sample plan", LookupKey: lookupKey, Amount: amount, Currency: planCurrency, Interval: stripesim.Monthly,
			})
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
	p.subscriptions = append(p.subscriptions, sub)
	steps := []func(*subscriber){p.renew, p.changePlan, p.toggleCancellation, p.cancelSubscription}
	lastTaken := map[int]time.Time{}
	for range p.IntN(6) {
		if sub.Status != "active" && sub.Status != "trialing" && sub.Status != "past_due" {
			return
		}
		step := pick(p, 0, 0, 0, 1, 1, 2, 2, 3)
		if lastTaken[step].Equal(p.stripe.Now()) {
			p.tick() // Taking a step twice in one second could bring back an earlier state.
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
		spec := stripesim.Subscription{Items: items, Buyer: b, TrialDays: trialDays, Outcome: outcome}
		p.didFor(s, "subscribe", p.stripe.Subscribe(spec))
		p.follow(s, outcome)
	} else {
		if p.oneIn(2) {
			s.Reference = p.reference(false)
		}
		c := stripesim.Checkout{Items: items, Buyer: b, TrialDays: trialDays, OrderID: s.Reference, ClientReferenceID: "user-1"}
		outcome = p.payCheckout(s, c, false)
	}

	sub.ID = s.Subscription
	switch {
	case sub.ID == "":
	case trialDays > 0:
		sub.PeriodEnd = s.billedAt + trialDays*24*60*60
		sub.become("trialing", s.billedAt)
	default:
		sub.PeriodEnd = monthAfter(s.billedAt)
		sub.become("incomplete", s.billedAt)
		p.followFirstInvoice(sub, s, outcome)
	}
	p.aftermath(s)
	return sub
}

// followFirstInvoice plays what the first payment's outcome means for an incomplete subscription.
func (p *player) followFirstInvoice(sub *subscriber, s *sale, outcome stripesim.Outcome) {
	switch {
	case outcome != stripesim.Declined:
		sub.become("active", s.billedAt)
		if s.Status == Failed {
			s.Status = Canceled // When a debit fails, Stripe voids the invoice and leaves the subscription active.
		}
	case p.oneIn(3): // The buyer does nothing, so the subscription stays incomplete.
	case p.oneIn(2):
		p.void(s)
		sub.become("incomplete_expired", p.actedAt)
	default:
		p.attempt(s, stripesim.Succeeds, p.stripe.PayInvoice, s.Invoice)
		sub.become("active", p.actedAt)
	}
}

func (p *player) renew(sub *subscriber) {
	if sub.CancelAt != 0 {
		p.did("end with the period", p.stripe.Renew(sub.ID, stripesim.Succeeds))
		sub.become("canceled", p.actedAt)
		return
	}
	if sub.Status == "past_due" {
		return
	}
	s := p.bill(sub)
	p.attempt(s, p.outcome(false), p.stripe.Renew, sub.ID)
	sub.PeriodEnd = monthAfter(sub.PeriodEnd)
	sub.become("active", s.billedAt)
	if s.Status == Failed {
		sub.become("past_due", p.actedAt)
	}
	p.retryInvoice(s)
	if s.Status == Paid {
		sub.become("active", p.actedAt)
	}
	p.aftermath(s)
}

func (p *player) changePlan(sub *subscriber) {
	p.did("change plan", p.stripe.ChangeSubscription(sub.ID, p.choosePlan(sub)))
	sub.record(p.actedAt)
}

func (p *player) toggleCancellation(sub *subscriber) {
	cancel := sub.CancelAt == 0
	p.did("toggle cancellation", p.stripe.CancelAtPeriodEnd(sub.ID, cancel))
	sub.CancelAt = 0
	if cancel {
		sub.CancelAt = sub.PeriodEnd
	}
	sub.record(p.actedAt)
}

func (p *player) cancelSubscription(sub *subscriber) {
	p.did("cancel subscription", p.stripe.CancelSubscription(sub.ID))
	sub.CancelAt = 0
	sub.become("canceled", p.actedAt)
}
