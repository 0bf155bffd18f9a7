package demo

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
)

const (
	day         = 24 * time.Hour
	earlierDays = 13
)

// A scene is something that happens at Stripe.
type scene struct {
	ago    time.Duration
	what   string // scenes in a row with the same words are shown as one
	orders int    // how many it must make
	act    func()
}

// What the story leaves for a visitor to mend. Each is one order's.
const (
	stuckCallbacks = 1
	deadReceipts   = 1
	doublePayments = 1
)

// story is the script of a tea shop, and the state that its scenes share.
type story struct {
	*stage
	random *rand.Rand
	sales  int

	teapot, sencha, cups, club, euroTin string // prices
	guide, timer, lessons               string // prices that declare a benefit
	subscription                        string
	debit                               string // a PaymentIntent that settles later
	paid                                []stripesim.Result
}

func (s *stage) scenes(random *rand.Rand) []scene {
	price := s.stripe.AddPrice
	t := &story{stage: s, random: random,
		teapot:  price(stripesim.Price{Name: "Cast-iron teapot", Amount: 5800}),
		sencha:  price(stripesim.Price{Name: "Sencha, 100 g", Amount: 1450}),
		cups:    price(stripesim.Price{Name: "Stoneware cup", Amount: 1200}),
		club:    price(stripesim.Price{Name: "Tea club", LookupKey: "tea_club", Amount: 1900, Interval: stripesim.Monthly}),
		euroTin: price(stripesim.Price{Name: "Gift tin", Amount: 2400, Currency: "eur"}),
		guide: price(stripesim.Price{Name: "Brewing guide", Amount: 900,
			ProductMetadata: stripesim.Metadata{"paidonce_files": guideFile}}),
		timer: price(stripesim.Price{Name: "Tea timer app", Amount: 1500,
			ProductMetadata: stripesim.Metadata{"paidonce_license": "3"}}),
		lessons: price(stripesim.Price{Name: "Tasting lessons", Amount: 12000,
			ProductMetadata: stripesim.Metadata{"paidonce_credits": "4 hours", "paidonce_credits_expire": "90d"}}),
	}
	var scenes []scene
	earlier := fmt.Sprintf("The %d days before today, in dollars and euros", earlierDays)
	for ago := earlierDays * day; ago > 0; ago -= day {
		n := 1 + random.IntN(3)
		scenes = append(scenes, scene{ago, earlier, n, func() { t.ordinarySales(n) }})
	}
	return append(scenes, []scene{
		{9 * time.Hour, "A teapot and two cups are bought and shipped", 1, t.buyTeapot},
		{8 * time.Hour, "A buyer joins the tea club", 1, t.subscribe},
		{7 * time.Hour, "A sale that the shop's app fails to take", 1, t.saleWhileAppFails},
		{6 * time.Hour, "A bank debit begins, and settles later", 1, t.beginDebit},
		{5 * time.Hour, "A bank debit begins, and settles later", 0, func() { s.stripe.Settle(t.debit) }},
		{4 * time.Hour, "A buyer pays twice for one basket", 1, t.payForBasket},
		{4*time.Hour - time.Minute, "A buyer pays twice for one basket", 1, t.payForBasket},
		{3 * time.Hour, "A sale whose receipt bounces", 1, t.saleToFullMailbox},
		{150 * time.Minute, "A payment that names no order", 0, func() { s.stripe.Pay(stripesim.Payment{Amount: 3500, Buyer: sample(90)}) }},
		{2 * time.Hour, "An earlier order is refunded in part", 0, func() { s.stripe.Refund(t.paid[len(t.paid)-2].PaymentIntent, 500) }},
		{time.Hour, "Another is disputed", 0, func() { s.stripe.Dispute(t.paid[len(t.paid)/2].PaymentIntent) }},
		{30 * time.Minute, "A download, a licence key and hours are sold", 1, t.buyBenefits},
		{10 * time.Minute, "The tea club membership renews", 1, func() { s.stripe.Renew(t.subscription, stripesim.Succeeds) }},
	}...)
}

func sample(n int) stripesim.Buyer {
	return stripesim.Buyer{Name: fmt.Sprint("Sample Buyer ", n), Email: fmt.Sprintf("buyer%d@example.com", n)}
}

// basket returns the next buyer's checkout.
func (t *story) basket(items ...stripesim.Item) stripesim.Checkout {
	t.sales++
	buyer := sample(t.sales)
	buyer.Shipping = &stripesim.Shipping{Name: buyer.Name, Address: stripesim.Address{
		Line1: fmt.Sprint(t.sales, " Example Street"), City: "Sampleton", State: "OR", PostalCode: "97000", Country: "US"}}
	return stripesim.Checkout{Items: items, Buyer: buyer, OrderID: fmt.Sprint("TEA-", 1000+t.sales)}
}

func (t *story) ordinarySales(n int) {
	prices := []string{t.sencha, t.euroTin, t.cups, t.sencha, t.euroTin, t.teapot}
	for range n {
		item := stripesim.Item{Price: prices[t.sales%len(prices)], Quantity: 1 + t.random.Int64N(2)}
		t.paid = append(t.paid, t.stripe.Checkout(t.basket(item)))
	}
}

func (t *story) buyTeapot() {
	c := t.basket(stripesim.Item{Price: t.teapot}, stripesim.Item{Price: t.cups, Quantity: 2})
	c.InvoiceCreation = true
	t.stripe.Checkout(c)
}

func (t *story) subscribe() {
	c := t.basket(stripesim.Item{Price: t.club})
	c.ClientReferenceID = fmt.Sprint("user_", t.sales)
	t.subscription = t.stripe.Checkout(c).Subscription
}

func (t *story) buyBenefits() {
	c := t.basket(stripesim.Item{Price: t.guide}, stripesim.Item{Price: t.timer}, stripesim.Item{Price: t.lessons})
	c.Buyer.Shipping = nil
	t.benefitsSession = t.stripe.Checkout(c).Session
}

func (t *story) beginDebit() {
	c := t.basket(stripesim.Item{Price: t.euroTin, Quantity: 3})
	c.Outcome = stripesim.Processing
	t.debit = t.stripe.Checkout(c).PaymentIntent
}

func (t *story) payForBasket() {
	t.stripe.Checkout(stripesim.Checkout{Items: []stripesim.Item{{Price: t.teapot}}, Buyer: sample(80), OrderID: "TEA-1080"})
}

// saleWhileAppFails has the app refuse one order up to the present, and then ask
// for a day's rest. It would take the next attempt, which is left to a visitor.
func (t *story) saleWhileAppFails() {
	intent := t.stripe.Checkout(t.basket(stripesim.Item{Price: t.sencha, Quantity: 2})).PaymentIntent
	t.app.SetFault(func(c standin.Callback, answer http.Header) int {
		if !strings.HasSuffix(c.Data.ID, intent) {
			return 0
		}
		if t.behind.Load() == 0 {
			answer.Set("Retry-After", fmt.Sprint(day.Seconds()))
			t.app.SetFault(nil)
		}
		return http.StatusServiceUnavailable
	})
}

// saleToFullMailbox has the mail server refuse one receipt. It would take a retry.
func (t *story) saleToFullMailbox() {
	const mailboxFull = 552
	c := t.basket(stripesim.Item{Price: t.cups, Quantity: 4})
	t.mail.SetFault(func(to string) int {
		if to != c.Buyer.Email {
			return 0
		}
		t.mail.SetFault(nil)
		return mailboxFull
	})
	t.stripe.Checkout(c)
}
