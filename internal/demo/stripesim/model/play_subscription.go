package model

import (
	"slices"
	"time"

	"paidonce/internal/demo/stripesim"
)

const setupFee = 5000

// A subscriber is the record of what was done to one subscription.
type subscriber struct {
	Subscription // As it is now.

	customer          string
	email             string
	emailChanged      bool
	clientReferenceID string
	currency          string
	extras            stripesim.Extras
	plan              *plan
	metered           bool     // It also has an item that is billed by use.
	scheduled         bool     // It has been put on a schedule.
	next              *seating // What its schedule gives it at the next renewal.
	first             *sale
	period            *sale               // Of its current period.
	states            []subscriptionState // Every state that it has been in, oldest first.
}

// A seating is a plan and a number of seats on it.
type seating struct {
	plan  *plan
	seats int64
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

func (sub *subscriber) isLive() bool {
	return sub.Status == "active" || sub.Status == "trialing" || sub.Status == "past_due"
}

func (sub *subscriber) seat(to seating) {
	sub.plan, sub.Plan, sub.Seats = to.plan, to.plan.name(), to.seats
}

// choosePlan returns a choice for a subscriber, and the items that stand for it.
func (p *player) choosePlan(sub *subscriber) (seating, []stripesim.Item) {
	plans := p.seatPlans
	if sub.currency == "usd" {
		plans = slices.Concat(plans, p.dollarPlans)
	}
	choice := seating{pick(p, plans...), int64(1 + p.IntN(4))}
	items := []stripesim.Item{{Price: choice.plan.price, Quantity: choice.seats}}
	if sub.metered {
		items = append(items, stripesim.Item{Price: p.usagePlan.price})
	}
	return choice, items
}

// bill starts the sale of a subscription's next period, whose items come to the amount before tax.
func (p *player) bill(sub *subscriber, amount int64) *sale {
	sub.period = p.newSale(amount, sub.currency, sub.email)
	sub.period.ClientReferenceID = sub.clientReferenceID
	sub.period.addTax(sub.extras)
	return sub.period
}

func monthAfter(start int64) int64 { return time.Unix(start, 0).UTC().AddDate(0, 1, 0).Unix() }

func (p *player) subscription() {
	p.stockCatalogue()
	sub := p.subscribe()
	if sub.ID == "" {
		return
	}
	if p.app == "" {
		p.subscriptions = append(p.subscriptions, sub)
	}
	steps := []func(*subscriber){
		p.renew, p.changePlan, p.toggleCancellation, p.cancelSubscription, p.togglePause, p.changeEmail, p.schedule,
		func(*subscriber) { p.raisePrice() },
	}
	for range p.IntN(7) {
		if !sub.isLive() {
			return
		}
		steps[pick(p, 0, 0, 0, 0, 0, 1, 1, 2, 2, 3, 4, 4, 5, 6, 7)](sub)
	}
}

// subscribe returns a subscriber with no ID if the buyer gave up in Checkout.
func (p *player) subscribe() *subscriber {
	b := p.buyer()
	sub := &subscriber{email: b.Email, currency: pick(p, "usd", "usd", "eur"), clientReferenceID: pick(p, "", "user-1", "user-2")}
	sub.extras = stripesim.Extras{TaxPercent: pick[int64](p, 0, 0, 25), TaxInclusive: p.oneIn(2)}
	sub.metered = sub.currency == "usd" && p.oneIn(5)
	choice, items := p.choosePlan(sub)
	sub.seat(choice)

	var amount int64
	trialDays, oneTime := pick[int64](p, 0, 0, 14), p.oneIn(5)
	if trialDays == 0 {
		amount = sub.plan.cost(sub.Seats, sub.currency)
	}
	if oneTime && trialDays == 0 {
		items, amount = append(items, stripesim.Item{Name: "Sample course", Amount: setupFee}), amount+setupFee
	}
	s := p.bill(sub, amount)
	sub.first, s.oneTime = s, oneTime && trialDays == 0

	var outcome stripesim.Outcome
	if p.oneIn(2) {
		outcome = p.subscribeDirectly(sub, stripesim.Subscription{Items: items, Buyer: b, TrialDays: trialDays})
	} else {
		if p.oneIn(2) {
			s.Reference = p.reference(true)
		}
		outcome = p.payCheckout(s, stripesim.Checkout{
			Items: items, Currency: sub.currency, Extras: sub.extras, Buyer: b, TrialDays: trialDays,
			OrderID: s.Reference, ClientReferenceID: sub.clientReferenceID, Application: p.application(),
		}, false)
	}

	sub.ID, sub.customer = s.Subscription, s.customer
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

// subscribeDirectly starts a subscription through the API, where its metadata has to say whose it is.
func (p *player) subscribeDirectly(sub *subscriber, spec stripesim.Subscription) stripesim.Outcome {
	s := sub.period
	spec.Currency, spec.Extras, spec.Application, spec.Outcome = sub.currency, sub.extras, p.application(), p.outcome(false)
	if sub.clientReferenceID != "" {
		spec.Metadata = stripesim.Metadata{"client_reference_id": sub.clientReferenceID}
	}
	if spec.Outcome == stripesim.Succeeds && s.Amount > 0 && p.oneIn(2) {
		s.Reference, s.named = p.reference(true), true
		spec.PaymentOrderID = s.Reference
	}
	p.didFor(s, "subscribe", p.stripe.Subscribe(spec))
	p.follow(s, spec.Outcome)
	return spec.Outcome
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
	if sub.Pause != "" {
		s := p.issueRenewal(sub)
		if sub.Pause == stripesim.PauseVoid {
			s.Status = Canceled
		}
		s.writtenOff = sub.Pause == stripesim.PauseUncollectible
		return
	}
	s, outcome := p.issueRenewal(sub), p.outcome(false)
	if outcome == stripesim.Succeeds && p.oneIn(4) {
		s.Reference, s.named = p.reference(false), true
		p.didFor(s, "name the payment", p.stripe.NamePayment(s.Invoice, s.Reference))
	} else if p.challenge(s, outcome, p.stripe.PayInvoice, s.Invoice); s.challenged {
		sub.become("past_due", p.actedAt)
	}
	p.attempt(s, outcome, p.stripe.PayInvoice, s.Invoice)
	if s.Status == Failed {
		sub.become("past_due", p.actedAt)
	}
	p.retryInvoice(s)
	if s.Status == Paid {
		sub.become("active", p.actedAt)
	}
	p.aftermath(s)
}

// issueRenewal begins the next period, and leaves its invoice untried.
func (p *player) issueRenewal(sub *subscriber) *sale {
	var amount int64
	if sub.metered {
		used := int64(p.IntN(3))
		p.stripe.ReportUsage(sub.ID, used)
		if sub.Status != "trialing" {
			amount = p.usagePlan.cost(used, sub.currency)
		}
	}
	if sub.next != nil {
		sub.seat(*sub.next)
		sub.next = nil
	}
	s := p.bill(sub, amount+sub.plan.cost(sub.Seats, sub.currency))
	p.didFor(s, "renew", p.stripe.Renew(sub.ID, stripesim.NotTried))
	sub.PeriodEnd = monthAfter(sub.PeriodEnd)
	sub.become("active", s.billedAt)
	return s
}

func (p *player) changePlan(sub *subscriber) {
	choice, items := p.choosePlan(sub)
	p.did("change plan", p.stripe.ChangeSubscription(sub.ID, items...))
	sub.seat(choice)
	sub.record(p.actedAt)
}

// schedule has the next renewal change the plan.
func (p *player) schedule(sub *subscriber) {
	if sub.scheduled {
		return
	}
	choice, items := p.choosePlan(sub)
	p.did("schedule", p.stripe.Schedule(sub.ID, stripesim.Schedule{Phases: []stripesim.Phase{{Items: items}}}))
	sub.scheduled, sub.next = true, &choice
}

func (p *player) togglePause(sub *subscriber) {
	if sub.Pause != "" {
		sub.Pause = ""
		p.did("resume collection", p.stripe.ResumeCollection(sub.ID))
	} else {
		sub.Pause = pick(p, stripesim.PauseVoid, stripesim.PauseVoid, stripesim.PauseKeepAsDraft, stripesim.PauseUncollectible)
		p.did("pause collection: "+string(sub.Pause), p.stripe.PauseCollection(sub.ID, sub.Pause, 0))
	}
	sub.record(p.actedAt)
}

// changeEmail takes a second of its own, so that it is clear which address is the newest.
func (p *player) changeEmail(sub *subscriber) {
	if sub.emailChanged {
		return
	}
	sub.email, sub.emailChanged = changedEmail(sub.email), true
	p.tick()
	p.did("change email", p.stripe.UpdateCustomer(sub.customer, stripesim.Buyer{Email: sub.email}))
	p.tick()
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

// cancelSubscription may leave a renewal open, which then fails or is paid after the end.
func (p *player) cancelSubscription(sub *subscriber) {
	var open *sale
	if sub.Status == "active" && sub.Pause == "" && sub.CancelAt == 0 && p.oneIn(2) {
		open = p.issueRenewal(sub)
	}
	p.did("cancel subscription", p.stripe.CancelSubscription(sub.ID))
	sub.CancelAt = 0
	sub.become("canceled", p.actedAt)
	if open != nil {
		p.attempt(open, pick(p, stripesim.Succeeds, stripesim.Declined), p.stripe.PayInvoice, open.Invoice)
	}
}
