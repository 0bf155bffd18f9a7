package stripesim

import "cmp"

// Schedule describes what a subscription does after its current period.
type Schedule struct {
	Phases []Phase
	Cancel bool // The subscription ends with the last phase. Otherwise it goes on as that left it.
}

// Phase is a run of periods on the same items.
type Phase struct {
	Items   []Item
	Periods int // Default: 1.
}

type schedule struct {
	header
	Application          text        `json:"application"`
	CanceledAt           moment      `json:"canceled_at"`
	CompletedAt          moment      `json:"completed_at"`
	CurrentPhase         *phaseDates `json:"current_phase"`
	Customer             string      `json:"customer"`
	EndBehavior          string      `json:"end_behavior"`
	Metadata             Metadata    `json:"metadata"`
	Phases               []phase     `json:"phases"`
	ReleasedAt           moment      `json:"released_at"`
	ReleasedSubscription text        `json:"released_subscription"`
	Status               string      `json:"status"`
	Subscription         text        `json:"subscription"`
}

type phaseDates struct {
	EndDate   int64 `json:"end_date"`
	StartDate int64 `json:"start_date"`
}

type phase struct {
	phaseDates
	Currency          string      `json:"currency"`
	Items             []phaseItem `json:"items"`
	ProrationBehavior string      `json:"proration_behavior"`

	basket basket
}

type phaseItem struct {
	Price    string `json:"price"`
	Quantity *int64 `json:"quantity,omitzero"`
}

func (sc *schedule) render(view) any { return sc }

func (sc *schedule) addPhase(b basket, start, end int64) {
	p := phase{phaseDates: phaseDates{StartDate: start, EndDate: end}, Currency: b.currency(), ProrationBehavior: "none", basket: b}
	for _, l := range b {
		p.Items = append(p.Items, phaseItem{Price: l.price.ID, Quantity: l.shownQuantity()})
	}
	sc.Phases = append(sc.Phases, p)
}

// phaseAt returns nil once the last phase has ended.
func (sc *schedule) phaseAt(at int64) *phase {
	for i := range sc.Phases {
		if at < sc.Phases[i].EndDate {
			return &sc.Phases[i]
		}
	}
	return nil
}

// Schedule puts a subscription on a schedule whose first phase is the current period. Renew moves through the rest.
func (s *Stripe) Schedule(subscriptionID string, spec Schedule) Result {
	return s.onSubscription(subscriptionID, func(sub *subscription) {
		require(sub.Schedule == "", "%s already has a schedule", sub.ID)
		sc := &schedule{
			header: s.newHeader("sub_sched", "subscription_schedule"), Application: sub.Application,
			Customer: sub.customer.ID, EndBehavior: "release", Status: "active", Subscription: text(sub.ID),
		}
		end := sub.period.End
		sc.addPhase(sub.basket(), sub.period.Start, end)
		for _, p := range spec.Phases {
			b, start := s.newBasket(p.Items, sub.Currency), end
			for range cmp.Or(p.Periods, 1) {
				end = b[0].price.spec.Interval.After(end)
			}
			sc.addPhase(b, start, end)
		}
		sc.CurrentPhase = &sc.Phases[0].phaseDates
		if spec.Cancel {
			sc.EndBehavior = "cancel"
		}
		s.emit("subscription_schedule.created", store(s, sc))
		s.updateSubscription(sub, func() {
			sub.schedule, sub.Schedule = sc, text(sc.ID)
			if spec.Cancel {
				sub.CancelAt, sub.CanceledAt = moment(end), moment(s.now())
			}
		})
	})
}

// enterPhase gives a subscription the items that its schedule, if it has one, sets for a period.
func (s *Stripe) enterPhase(sub *subscription, periodStart int64) {
	if sub.schedule == nil {
		return
	}
	if p := sub.schedule.phaseAt(periodStart); p != nil {
		s.setItems(sub, p.basket)
	} else {
		sub.Schedule = ""
	}
}

// followSchedule brings a schedule up to date with its subscription, which has renewed or ended.
func (s *Stripe) followSchedule(sub *subscription) {
	sc, now := sub.schedule, moment(s.now())
	if sc == nil {
		return
	}
	current := sc.phaseAt(sub.period.Start)
	switch {
	case sub.EndedAt != 0 && sc.EndBehavior == "cancel" && sc.phaseAt(sub.period.End) == nil:
		sc.Status, sc.CompletedAt = "completed", now
	case sub.EndedAt != 0:
		sc.Status, sc.CanceledAt = "canceled", now
	case current == nil:
		sc.Status, sc.ReleasedAt, sc.ReleasedSubscription, sc.Subscription = "released", now, sc.Subscription, ""
	default:
		s.update("subscription_schedule.updated", sc, func() { sc.CurrentPhase = &current.phaseDates })
		return
	}
	sc.CurrentPhase, sub.schedule = nil, nil
	s.emit("subscription_schedule."+sc.Status, sc)
}
