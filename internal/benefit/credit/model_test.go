package credit_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"paidonce/internal/benefit/credit"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
)

// The model knows nothing of sums. Each whole credit is a coin that belongs to a
// purchase, and each credit that was spent is a claim that holds one coin or none.

type purchase struct {
	buyer          string
	payment        string
	price, credits int64
	refunded       int64
	dispute        string // its ID while it is open
	disputed, lost bool
	expires        time.Time // zero for never
	held           int64     // coins that claims hold, or more than there are after a refund
	lent           []*purchase
}

func (p *purchase) coins() int64 {
	if p.lost {
		return 0
	}
	return p.credits * (p.price - p.refunded) / p.price
}

func (p *purchase) hasFreeCoin(now time.Time) bool {
	return p.held < p.coins() && p.dispute == "" && (p.expires.IsZero() || now.Before(p.expires))
}

type model struct {
	now       func() time.Time
	purchases []*purchase
}

// nextCoin returns the purchase whose coin a buyer spends next, or nil.
func (m *model) nextCoin(buyer string) (next *purchase) {
	for _, p := range m.purchases {
		if p.buyer != buyer || !p.hasFreeCoin(m.now()) {
			continue
		}
		if next == nil || !p.expires.IsZero() && (next.expires.IsZero() || p.expires.Before(next.expires)) {
			next = p
		}
	}
	return next
}

func (m *model) balance(buyer string) (balance int64) {
	for _, p := range m.purchases {
		if p.buyer == buyer && (p.held > p.coins() || p.hasFreeCoin(m.now())) {
			balance += p.coins() - p.held
		}
	}
	return balance
}

// tidy returns borrowed coins that are no longer needed, and borrows for the claims that have none.
func (m *model) tidy() {
	spare := func(p *purchase) bool { return len(p.lent) > 0 && p.held < p.coins() }
	for i := slices.IndexFunc(m.purchases, spare); i >= 0; i = slices.IndexFunc(m.purchases, spare) {
		p := m.purchases[i]
		p.lent[len(p.lent)-1].held--
		p.lent = p.lent[:len(p.lent)-1]
		p.held++
	}
	for _, p := range m.purchases {
		for p.held > p.coins() {
			lender := m.nextCoin(p.buyer)
			if lender == nil {
				break
			}
			lender.held++
			p.held--
			p.lent = append(p.lent, lender)
		}
	}
}

type claim struct {
	request credit.Request
	answer  credit.Spend
	coins   []*purchase
}

// story plays random steps on both the model and the real thing.
type story struct {
	*books
	model
	random        *rand.Rand
	claims        []*claim
	subscriptions map[string]string // by buyer
	monthly       string
}

var buyers = []string{"user_1", "user_2"}

func pick[T any](s *story, list []T) (chosen T) {
	if len(list) == 0 {
		return chosen
	}
	return list[s.random.IntN(len(list))]
}

// deliver plays events in any order, and one of them twice.
func (s *story) deliver(r sim.Result) sim.Result {
	events := slices.Clone(r.Events)
	s.random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	s.play(sim.Result{Events: append(events, pick(s, events))})
	return r
}

func (s *story) buy(buyer string) {
	p := &purchase{buyer: buyer, price: 1000, credits: 10 * (1 + s.random.Int64N(3))}
	metadata := sim.Metadata{"paidonce_credits": fmt.Sprint(p.credits)}
	if days := s.random.IntN(3) * 20; days > 0 {
		metadata["paidonce_credits_expire"] = fmt.Sprint(days, "d")
		p.expires = s.now().AddDate(0, 0, days)
	}
	checkout := sim.Checkout{Items: []sim.Item{{Name: "Pack", Amount: p.price}}, Metadata: metadata, ClientReferenceID: buyer}
	checkout.Buyer.Email = buyer + "@example.com"
	p.payment = s.deliver(s.stripe.Checkout(checkout)).PaymentIntent
	s.purchases = append(s.purchases, p)
}

func (s *story) subscribeOrRenew(buyer string) {
	var r sim.Result
	if id := s.subscriptions[buyer]; id != "" {
		r = s.deliver(s.stripe.Renew(id, sim.Succeeds))
	} else {
		checkout := sim.Checkout{Items: []sim.Item{{Price: s.monthly}}, ClientReferenceID: buyer}
		checkout.Buyer.Email = buyer + "@example.com"
		r = s.play(s.stripe.Checkout(checkout))
		s.subscriptions[buyer] = r.Subscription
	}
	// The period's end is Stripe's to say.
	end := must(ledger.GetOrder(s.read(), ledger.OrderID(r.Invoice))).PeriodEnd.UTC()
	s.purchases = append(s.purchases, &purchase{buyer: buyer, payment: r.PaymentIntent, price: 1000, credits: 20, expires: end})
}

func (s *story) spendSome(buyer string) {
	amount := 1 + s.random.Int64N(15)
	c := &claim{request: credit.Request{
		ClientReferenceID: buyer,
		Reference:         fmt.Sprint("job_", len(s.claims)),
		Amount:            credit.Amount(amount * 100),
	}}
	var err error
	c.answer, err = s.spend(c.request)
	had := s.model.balance(buyer)
	if refusal, _ := errors.AsType[*credit.Error](err); had < amount && refusal != nil && refusal.Code == credit.Insufficient {
		return
	}
	if err != nil || c.answer.Balance != credit.Amount((had-amount)*100) || had < amount {
		s.Fatalf("spending %d of %d gave %+v and %v", amount, had, c.answer, err)
	}
	for range amount {
		p := s.nextCoin(buyer)
		p.held++
		c.coins = append(c.coins, p)
	}
	s.claims = append(s.claims, c)
}

func (s *story) repeatOrReverse(c *claim) {
	again, err := s.spend(c.request)
	if err != nil || again.ID != c.answer.ID || again.Balance != c.answer.Balance {
		s.Fatalf("a repeat of %+v gave %+v and %v", c.answer, again, err)
	}
	if s.random.IntN(2) == 0 {
		return
	}
	s.reverse(c.answer.ID)
	for _, p := range c.coins {
		p.held--
	}
	c.coins = nil
}

func (s *story) trouble(p *purchase) {
	switch {
	case p.dispute != "":
		p.lost = s.random.IntN(2) == 0
		s.deliver(s.stripe.UpdateDispute(p.dispute, map[bool]sim.DisputeStatus{true: sim.Lost, false: sim.Won}[p.lost]))
		p.dispute = ""
	case p.lost || p.refunded == p.price:
	case !p.disputed && p.refunded == 0 && s.random.IntN(2) == 0:
		p.dispute, p.disputed = s.deliver(s.stripe.Dispute(p.payment)).Dispute, true
	default:
		amount := min(p.price-p.refunded, 100*(1+s.random.Int64N(12)))
		s.deliver(s.stripe.Refund(p.payment, amount))
		p.refunded += amount
	}
}

func (s *story) step() {
	buyer := pick(s, buyers)
	switch n := s.random.IntN(20); {
	case n < 3:
		s.buy(buyer)
	case n < 5:
		s.subscribeOrRenew(buyer)
	case n < 11:
		s.spendSome(buyer)
	case n < 13 && len(s.claims) > 0:
		s.repeatOrReverse(pick(s, s.claims))
	case n < 17 && len(s.purchases) > 0:
		s.trouble(pick(s, s.purchases))
	case n < 19:
		s.stripe.Advance(time.Duration(s.random.IntN(15*24)) * time.Hour)
	default:
		s.restartAndRebuild()
	}
	s.tidy()
}

func TestBalancesAlwaysEqualTheModel(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &story{books: openBooks(t), random: rand.New(rand.NewPCG(seed, 0)), subscriptions: map[string]string{}}
			s.now = s.stripe.Now
			s.monthly = s.play(s.stripe.CreatePrice(sim.Price{
				Amount:          1000,
				Interval:        sim.Monthly,
				ProductMetadata: sim.Metadata{"paidonce_credits": "20", "paidonce_credits_expire": "period"},
			})).Price
			for step := range 80 {
				s.step()
				for _, buyer := range buyers {
					want := credit.Amount(100 * s.model.balance(buyer))
					for _, party := range []ledger.Party{{ClientReferenceID: buyer}, {Email: buyer + "@example.com"}} {
						if got := s.books.balance(party); got != want {
							t.Fatalf("after step %d the balance of %+v is %v, want %v", step, party, got, want)
						}
					}
				}
				s.stripe.Advance(time.Minute)
			}
		})
	}
}
