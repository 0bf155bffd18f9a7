package model

import (
	"cmp"
	"fmt"
	"time"

	"paidonce/internal/demo/stripesim"
)

const (
	maxTries     = 3
	buyers       = 5
	shippingCost = 500

	connectApp = "ca_sample"
	wooSite    = "https://woo.example.com"
)

// Source makes the random choices; *rand.Rand is one. Zero is always the plainest choice, so that
// shrinking leads to simple histories.
type Source interface{ IntN(n int) int }

// SourceFunc makes a Source of a function, such as one that draws from rapid.
type SourceFunc func(n int) int

// IntN returns a number from 0 to n-1.
func (f SourceFunc) IntN(n int) int { return f(n) }

// History is what happened in a shop.
type History struct {
	Events stripesim.Events
	Steps  []string // One line for each action, which a failing test prints.

	// Restarted says that the ledger's server restarted on the way. It cannot tell that from a
	// restore, so it may then repeat a subscription.changed.
	Restarted bool

	sales         []*sale
	subscriptions []*subscriber // Of this shop alone.
	catalogue     []*plan
	known         bool // The ledger learned the shop's habits before the stories began.
}

// Play plays a number of stories. A story is one sale or subscription and what became of it. Play stops
// the simulator's clock and moves it forward by a few seconds in each story, so start that clock in the past.
func Play(s *stripesim.Stripe, source Source, stories int) *History {
	p := &player{Source: source, stripe: s}
	s.Advance(0)
	return p.play(stories)
}

// PlayKnown is Play in a shop whose habits a ledger has seen: other apps use its account, and it puts order_id on a
// Checkout's PaymentIntent alone. It first plays sales that show this, and learn must have the ledger take their
// events in order. After that, not even a ledger with no key has an excuse to fulfil such a sale wrongly.
func PlayKnown(s *stripesim.Stripe, source Source, stories int, learn func(stripesim.Events)) *History {
	p := &player{Source: SourceFunc(func(int) int { return 0 }), stripe: s}
	s.Advance(0)
	p.showHabits()
	learn(p.Events)
	p.Source, p.known = source, true
	return p.play(stories)
}

func (p *player) play(stories int) *History {
	for range stories {
		pick(p, p.checkout, p.checkout, p.directPayment, p.invoice, p.subscription, p.subscription, p.noSale, p.paymentLink, p.otherApp)()
	}
	return &p.History
}

func (p *player) showHabits() {
	b := p.buyer()
	items, s := p.goods(b, false)
	s.Reference, s.named = p.reference(true), true
	p.payCheckout(s, stripesim.Checkout{Items: items, Buyer: b, PaymentOrderID: s.Reference}, false)
	p.asApp(connectApp, p.directPayment)
	p.asApp(wooSite, p.directPayment)
}

// otherApp plays a sale that another app makes on the shop's account, perhaps under one of the shop's references.
func (p *player) otherApp() {
	if p.oneIn(3) {
		p.asApp(wooSite, pick(p, p.directPayment, p.checkout))
	} else {
		p.asApp(connectApp, pick(p, p.directPayment, p.checkout, p.invoice, p.subscription))
	}
}

func (p *player) asApp(app string, story func()) {
	p.app = app
	story()
	p.app = ""
}

// application returns the Connect app whose story is being played, if any.
func (p *player) application() string {
	if p.app == connectApp {
		return connectApp
	}
	return ""
}

// paymentMetadata returns the mark of the app whose story is being played, if it leaves one there.
func (p *player) paymentMetadata() stripesim.Metadata {
	if p.app == wooSite {
		return stripesim.Metadata{"site_url": wooSite}
	}
	return nil
}

type player struct {
	Source
	History
	stripe        *stripesim.Stripe
	references    []string // The references that a later sale may use again.
	lastReference int
	actedAt       int64  // The second of the latest action.
	app           string // The other app whose story is being played, if any.
	link          *sharedLink

	seatPlans   []*plan // In dollars and in euros.
	dollarPlans []*plan
	usagePlan   *plan
}

func pick[T any](p *player, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *player) oneIn(n int) bool { return p.IntN(n) == n-1 }

func (p *player) tick() { p.stripe.Advance(time.Second) }

// did records an action. Half of the time it then moves the clock on, so that some actions share a second.
func (p *player) did(action string, r stripesim.Result) stripesim.Result {
	p.actedAt = p.stripe.Now().Unix()
	p.Events = append(p.Events, r.Events...)
	p.Steps = append(p.Steps, fmt.Sprintf("%d %s %s: %v", p.actedAt, action,
		cmp.Or(r.Invoice, r.PaymentIntent, r.Session, r.Customer), r.Events.Types()))
	if p.oneIn(2) {
		p.tick()
	}
	return r
}

func (p *player) newSale(amount int64, currency, email string) *sale {
	s := &sale{Order: Order{Status: Pending, Amount: amount, Currency: currency, Email: email}, foreign: p.app != ""}
	p.sales = append(p.sales, s)
	return s
}

// didFor records an action on a sale, and notes the IDs of any objects that the action made for it.
func (p *player) didFor(s *sale, action string, r stripesim.Result) {
	if s.Subscription == "" {
		s.billedAt = p.stripe.Now().Unix()
	}
	p.did(action, r)
	s.Session, s.PaymentIntent = cmp.Or(s.Session, r.Session), cmp.Or(s.PaymentIntent, r.PaymentIntent)
	s.Invoice, s.Subscription = cmp.Or(s.Invoice, r.Invoice), cmp.Or(s.Subscription, r.Subscription)
	s.customer = cmp.Or(s.customer, r.Customer)
}

func buyerEmail(n int) string { return fmt.Sprintf("buyer%d@example.com", n) }

func changedEmail(email string) string { return "new." + email }

func (p *player) buyer() stripesim.Buyer {
	n := p.IntN(buyers)
	b := stripesim.Buyer{Email: buyerEmail(n), Name: fmt.Sprintf("Sample Buyer %d", n)}
	if p.oneIn(3) {
		address := stripesim.Address{Line1: "1 Sample Street", City: "Sampleton", PostalCode: "00000", Country: "US"}
		b.Shipping = &stripesim.Shipping{Name: b.Name, Address: address}
		b.Billing, b.Phone, b.TaxID = &address, "+15555550100", &stripesim.TaxID{Type: "eu_vat", Value: "DE123456789"}
	}
	if p.oneIn(4) {
		b.Customer = p.did("create customer", p.stripe.CreateCustomer(b)).Customer
	}
	return b
}

// goods chooses what the buyer buys, and starts a sale for it.
func (p *player) goods(b stripesim.Buyer, mayBeFree bool) ([]stripesim.Item, *sale) {
	s := p.newSale(0, pick(p, "usd", "eur", "jpy"), b.Email)
	s.oneTime = true
	// Another app's free session has no object that could bear its mark.
	free := mayBeFree && !s.foreign && p.oneIn(10)
	items := make([]stripesim.Item, pick(p, 1, 1, 1, 2, 3, 12))
	unit := int64(500 + 100*p.IntN(50))
	for i := range items {
		items[i] = stripesim.Item{Name: fmt.Sprintf("Sample product %d", i+1), Quantity: int64(1 + i%3)}
		if !free {
			items[i].Amount = unit
		}
		s.Amount += items[i].Amount * items[i].Quantity
	}
	return items, s
}

// extras adds a discount, shipping and tax to a sale of these items.
func (p *player) extras(s *sale, items []stripesim.Item) (extras stripesim.Extras) {
	if s.Amount == 0 || !p.oneIn(2) {
		return extras
	}
	s.breakdown.Discount = pick[int64](p, 0, 100, 300)
	if len(items) == 1 {
		extras.Discount = s.breakdown.Discount
	} else {
		items[0].Discount = s.breakdown.Discount // Sharing it among the items would make the tax hard to foretell.
	}
	if p.oneIn(2) {
		extras.ShippingRate, s.breakdown.Shipping = p.stripe.AddShippingRate("Post", shippingCost, s.Currency), shippingCost
	}
	s.Amount += s.breakdown.Shipping - s.breakdown.Discount
	extras.TaxPercent, extras.TaxInclusive = pick[int64](p, 0, 25), p.oneIn(2)
	s.addTax(extras)
	return extras
}

// addTax needs no rounding, since every price is a multiple of 100 and the only rate is 25%.
func (s *sale) addTax(extras stripesim.Extras) {
	if extras.TaxInclusive {
		s.breakdown.Tax = s.Amount * extras.TaxPercent / (100 + extras.TaxPercent)
		return
	}
	s.breakdown.Tax = s.Amount * extras.TaxPercent / 100
	s.Amount += s.breakdown.Tax
}

func (p *player) reference(shareable bool) string {
	if shareable && len(p.references) > 0 && p.oneIn(3) {
		return pick(p, p.references...)
	}
	p.lastReference++
	reference := fmt.Sprintf("order-%d", p.lastReference)
	if shareable {
		p.references = append(p.references, reference)
	}
	return reference
}
