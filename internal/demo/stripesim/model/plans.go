package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"paidonce/internal/demo/stripesim"
)

const (
	unitsInPackage = 3
	usagePrice     = 100
)

// A plan is a recurring price, and what the model knows that it costs.
type plan struct {
	price     string
	lookupKey string // That it was made with.
	lostKey   bool   // The key has since moved to another price.
	cost      func(seats int64, currency string) int64
}

func (pl *plan) name() string { return cmp.Or(pl.lookupKey, pl.price) }

// Plans says by which names a ledger may know each price. The first is the model's own.
type Plans map[string][]string

// A ledger that never saw a price with its lookup key can only know it by its ID.
func (h *History) plans() Plans {
	plans := Plans{}
	for _, pl := range h.catalogue {
		plans[pl.price] = []string{pl.name()}
		if pl.lostKey {
			plans[pl.price] = append(plans[pl.price], pl.price)
		}
	}
	return plans
}

// Usual returns the model's name for a plan that a ledger may rightly call by another.
func (plans Plans) Usual(name string) string {
	if slices.Contains(plans[name], name) {
		return plans[name][0]
	}
	return name
}

// Item is a line of an order or a subscription in a real ledger.
type Item struct{ Price, Plan string }

// CheckItems expects each of the catalogue's prices to have one plan wherever it appears.
func (plans Plans) CheckItems(items []Item) error {
	var errs []error
	seen := map[string]string{}
	for _, item := range items {
		names, listed := plans[item.Price]
		seen[item.Price] = cmp.Or(seen[item.Price], item.Plan)
		if listed && (!slices.Contains(names, item.Plan) || item.Plan != seen[item.Price]) {
			errs = append(errs, fmt.Errorf("%s has the plan %q, want one of %q everywhere", item.Price, item.Plan, names))
		}
	}
	return errors.Join(errs...)
}

// addPlan lists a monthly price.
func (p *player) addPlan(price stripesim.Price, cost func(seats int64, currency string) int64) *plan {
	price.Name, price.Interval = "Sample plan", stripesim.Monthly
	pl := &plan{price: p.stripe.AddPrice(price), lookupKey: price.LookupKey, cost: cost}
	p.catalogue = append(p.catalogue, pl)
	return pl
}

func (p *player) addSeatPlan(lookupKey string, dollars int64) *plan {
	euros := dollars - 100
	price := stripesim.Price{LookupKey: lookupKey, Amount: dollars, CurrencyOptions: map[string]int64{"eur": euros}}
	return p.addPlan(price, func(seats int64, currency string) int64 {
		if currency == "eur" {
			return euros * seats
		}
		return dollars * seats
	})
}

// stockCatalogue lists the plans when the first subscriber comes.
func (p *player) stockCatalogue() {
	if p.seatPlans != nil {
		return
	}
	p.seatPlans = []*plan{p.addSeatPlan("basic", 1000), p.addSeatPlan("pro", 2000), p.addSeatPlan("", 3000)}
	tiers := []stripesim.Tier{{UpTo: 2, Amount: 1500}, {Amount: 700}}
	p.dollarPlans = []*plan{
		p.addPlan(stripesim.Price{LookupKey: "team", Tiers: tiers}, func(seats int64, _ string) int64 {
			return 1500*min(seats, 2) + 700*max(seats-2, 0)
		}),
		p.addPlan(stripesim.Price{LookupKey: "pack", Amount: 2500, PackageSize: unitsInPackage}, func(seats int64, _ string) int64 {
			return 2500 * ((seats + unitsInPackage - 1) / unitsInPackage)
		}),
	}
	usage := stripesim.Price{LookupKey: "usage", Amount: usagePrice, Metered: true}
	p.usagePlan = p.addPlan(usage, func(units int64, _ string) int64 { return usagePrice * units })
}

// raisePrice moves the lookup key pro to a dearer price, which later subscribers get. It happens once at most.
func (p *player) raisePrice() {
	old := p.seatPlans[1]
	if old != p.catalogue[1] {
		return
	}
	dearer := p.addSeatPlan("", 2400)
	p.tick()
	p.did("move the lookup key", p.stripe.MoveLookupKey(old.lookupKey, dearer.price))
	p.tick()
	old.lostKey, dearer.lookupKey, p.seatPlans[1] = true, old.lookupKey, dearer
}
