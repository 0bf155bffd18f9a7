package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// saleReads returns the requests for sales and their products, which leaves out catch-up and fees.
func (s *testShop) saleReads() []stripesim.Request {
	return slices.DeleteFunc(s.Sim.Requests(), func(r stripesim.Request) bool {
		return slices.Contains([]string{"/v1/events", "/v1/balance_transactions", "/v1/webhook_endpoints"}, r.Path)
	})
}

// readsDuring returns the reads of sales that Stripe gets while do runs.
func (s *testShop) readsDuring(do func()) []stripesim.Request {
	before := len(s.saleReads())
	do()
	return s.saleReads()[before:]
}

func isPageOfRenewals(r stripesim.Request) bool {
	return strings.HasPrefix(r.Path, "/v1/invoice") && (r.Params.Has("ending_before") || r.Params.Has("starting_after"))
}

func countPages(reads []stripesim.Request) (pages int) {
	for _, r := range reads {
		if isPageOfRenewals(r) {
			pages++
		}
	}
	return pages
}

// subscribers imports n subscribers to a plan of an amount, and returns their subscriptions.
func (s *testShop) subscribers(n int, amount int64) (ids []string) {
	items := []stripesim.Item{{Price: s.Sim.AddPrice(stripesim.Price{Amount: amount, Interval: stripesim.Monthly})}}
	for range n {
		ids = append(ids, s.Sim.Checkout(stripesim.Checkout{Items: items}).Subscription)
	}
	s.importSince(0)
	return ids
}

// renewAll renews subscriptions, and returns the events that the ledger acts on.
func (s *testShop) renewAll(ids []string) (events stripesim.Events) {
	for _, id := range ids {
		events = append(events, s.Sim.Renew(id, stripesim.Succeeds).Events...)
	}
	return slices.DeleteFunc(events, func(e stripesim.Event) bool { return !actedOn(e) })
}

// deliverAsBacklog lets Stripe answer only when all the events have arrived, and waits for their work.
func (s *testShop) deliverAsBacklog(events stripesim.Events, fault func(stripesim.Request) stripesim.Fault) {
	var delivered sync.WaitGroup
	delivered.Add(1)
	s.OnSaleReads(func(r stripesim.Request) stripesim.Fault {
		delivered.Wait()
		return fault(r)
	})
	s.Deliver(events...)
	delivered.Done()
	s.Drain()
}

func noFault(stripesim.Request) stripesim.Fault { return stripesim.NoFault }

func (s *testShop) wantFulfilled(n int) {
	s.T.Helper()
	if paid := len(s.Messages(outbox.OrderPaid)); paid != n {
		s.T.Errorf("%d orders were fulfilled, want %d", paid, n)
	}
}

func TestLoneRenewalTakesTwoReads(t *testing.T) {
	t.Parallel()
	for _, version := range versions {
		s := webhooksOnly(t, setup{Key: true, Sim: newStripe(t, stripesim.Options{Version: version})})
		ids := []string{s.subscribeMonthly().Subscription}
		renewals := 0
		// Each of its events takes a turn at coming first.
		for count := 1; renewals < count; renewals++ {
			events := s.renewAll(ids)
			count = len(events)
			events[0], events[renewals] = events[renewals], events[0]
			if reads := s.readsDuring(func() { s.deliverAsBacklog(events, noFault) }); len(reads) > 2 {
				t.Errorf("%s, %s first: %v", version, events[0].Type, reads)
			}
		}
		s.wantFulfilled(1 + renewals)
	}
}

func TestBurstOfRenewalsIsReadInPages(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		renewals int
		amount   int64
		arrange  func(stripesim.Events)
	}{
		"in order":     {400, 900, func(stripesim.Events) {}},
		"newest first": {120, 900, slices.Reverse[stripesim.Events]},
		"free":         {120, 0, func(stripesim.Events) {}},
		"shuffled": {120, 900, func(e stripesim.Events) {
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(e), func(i, j int) { e[i], e[j] = e[j], e[i] })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := webhooksOnly(t, setup{Key: true})
			ids := s.subscribers(c.renewals, c.amount)
			events := s.renewAll(ids)
			c.arrange(events)
			reads := s.readsDuring(func() { s.deliverAsBacklog(events, noFault) })
			t.Logf("%d reads, %d of them pages", len(reads), countPages(reads))
			if len(reads) > 100 {
				t.Errorf("%d renewals took %d reads", c.renewals, len(reads))
			}
			s.wantFulfilled(c.renewals)
			if changed := len(s.Messages(outbox.SubscriptionChanged)); changed != c.renewals {
				t.Errorf("the app heard of %d subscriptions", changed)
			}
		})
	}
}

func TestBacklogThatIsReadInPagesEqualsModel(t *testing.T) {
	t.Parallel()
	var pages atomic.Int64
	eachSeed(t, max(*histories/8, 1), func(t *testing.T, seed uint64) {
		version := versions[seed%uint64(len(versions))]
		sim := newStripe(t, stripesim.Options{Seed: seed, Version: version, Now: time.Now().Add(-12 * time.Hour)})
		h := model.Play(sim, rand.New(rand.NewPCG(seed, 0)), 25)
		s := webhooksOnly(t, setup{Key: true, Sim: sim})
		s.deliverAsBacklog(h.Events, noFault)
		pages.Add(int64(countPages(s.saleReads())))
		want := h.Expect(true)
		if err := cmp.Or(s.compareWith(want), s.compareAccess(want), s.compareMessages(h, true)); err != nil {
			t.Fatalf("%v\n%s", err, strings.Join(h.Steps, "\n"))
		}
	})
	if pages.Load() == 0 {
		t.Error("no history was read in pages")
	}
}

func TestRenewalsAreReadSinglyWhenPagesFail(t *testing.T) {
	t.Parallel()
	const renewals = 30
	s := webhooksOnly(t, setup{Key: true})
	events := s.renewAll(s.subscribers(renewals, 900))
	reads := s.readsDuring(func() {
		s.deliverAsBacklog(events, func(r stripesim.Request) stripesim.Fault {
			if isPageOfRenewals(r) {
				return stripesim.Missing
			}
			return stripesim.NoFault
		})
	})
	if pages := countPages(reads); pages == 0 || pages > 4 || len(reads)-pages > 2*renewals {
		t.Errorf("%d reads, %d of them pages", len(reads), pages)
	}
	s.wantFulfilled(renewals)
}

func TestPageServesNoEventThatArrivedAfterItWasRead(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	ids := s.subscribers(31, 900)
	events := s.renewAll(ids[:30])
	late := s.Sim.Renew(ids[30], stripesim.Succeeds)
	if reads := s.readsDuring(func() { s.deliverAsBacklog(events, noFault) }); countPages(reads) == 0 {
		t.Fatal("no page was read")
	}

	// The pages hold the last renewal as it was before this.
	s.Sim.Refund(late.PaymentIntent, 900)
	s.Sim.CancelSubscription(ids[30])
	s.Play(late)
	if o := s.OrderOf(late.Invoice); o.Status != ledger.Refunded {
		t.Errorf("the order is %s", o.Status)
	}
	s.wantSubscriptionStatus(ids[30], stripe.Canceled)
}

func TestPagesLeaveOutNoPartOfARenewal(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	ids := s.subscribers(42, 900)
	events := s.renewAll(ids[:40])
	refunded := s.Sim.Renew(ids[40], stripesim.Succeeds)
	s.Sim.Refund(refunded.PaymentIntent, 300)
	inParts := s.Sim.Renew(ids[41], stripesim.Declined)
	s.Sim.PayPart(inParts.Invoice, 400)
	paid := s.Sim.PayInvoice(inParts.Invoice, stripesim.Succeeds)

	s.deliverAsBacklog(append(events, refunded.Events.First("invoice.paid"), paid.Events.First("invoice.paid")), noFault)
	if o := s.OrderOf(refunded.Invoice); o.AmountRefunded != 300 {
		t.Errorf("%d was refunded", o.AmountRefunded)
	}
	if stored := must(ledger.Stored(s.Read(), stripe.ID(inParts.Invoice))); len(stored.Charges) != 2 {
		t.Errorf("the invoice that was paid in two parts has %d charges", len(stored.Charges))
	}
}

func TestBuyerPassesRenewalsThatFillEverySlot(t *testing.T) {
	t.Parallel()
	const renewals = 80
	s := webhooksOnly(t, setup{Key: true})
	events := s.renewAll(s.subscribers(renewals, 900))
	plan := s.monthly("pro")
	purchases := []stripesim.Result{s.Sim.Checkout(stripesim.Checkout{}), s.Sim.Checkout(stripesim.Checkout{Items: plan})}

	// Stripe answers only the reads about these purchases.
	hold := make(chan struct{})
	release := sync.OnceFunc(func() { close(hold) })
	defer release()
	s.OnSaleReads(func(r stripesim.Request) stripesim.Fault {
		request := fmt.Sprint(r.Path, r.Params)
		names := func(id string) bool { return id != "" && strings.Contains(request, id) }
		forBuyer := slices.ContainsFunc(purchases, func(p stripesim.Result) bool {
			return slices.ContainsFunc([]string{p.Session, p.PaymentIntent, p.Invoice, p.Subscription, "prod_"}, names)
		})
		if !forBuyer {
			<-hold
		}
		return stripesim.NoFault
	})
	s.Deliver(events...)
	for i, purchase := range purchases {
		s.Deliver(purchase.Events...)
		s.WaitFor("the buyer's order", func() bool { return len(s.Messages(outbox.OrderPaid)) == i+1 })
	}
	release()
	s.Drain()
	s.wantFulfilled(renewals + len(purchases))
}

func TestOnlyABuyersCallbacksAreUrgent(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true, Callbacks: true})
	s.App.SetFault(func(standin.Callback, http.Header) int { return http.StatusServiceUnavailable })
	s.Deliver(s.renewAll(s.subscribers(1, 900))...)
	purchase := s.Sim.Checkout(stripesim.Checkout{})
	s.Deliver(purchase.Events...)
	s.WaitFor("the events", func() bool { return must(job.CountKind(s.Read(), job.Event)) == 0 })

	s.wantFulfilled(2)
	for _, m := range s.Messages() {
		urgent := must(job.Get(s.Read(), m.Job())).Urgent
		if urgent != (m.Sale == s.OrderOf(purchase.Session).Sale) {
			t.Errorf("%s is urgent: %t", m.ID, urgent)
		}
	}
}

func TestNewProductsTakeAtMostOneMoreRead(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	cart := stripesim.Checkout{Items: []stripesim.Item{{Name: "A", Amount: 100}, {Name: "B", Amount: 200}, {Name: "C", Amount: 300}}}
	for first, want := range map[string]int{"checkout.session.completed": 1, "payment_intent.succeeded": 2} {
		purchase := s.Sim.Checkout(cart)
		reads := s.readsDuring(func() {
			s.Play(stripesim.Result{Events: stripesim.Events{purchase.Events.First(first)}})
			s.Play(purchase)
		})
		if items := s.OrderOf(purchase.Session).Items; len(reads) != want || len(items) != 3 {
			t.Errorf("%s first: %d items after %v", first, len(items), reads)
		}
	}
}

// refuseProducts answers with a fault each request that reads or expands a product.
func (s *testShop) refuseProducts(fault stripesim.Fault) {
	s.OnSaleReads(func(r stripesim.Request) stripesim.Fault {
		if strings.Contains(fmt.Sprint(r.Path, r.Params), "product") {
			return fault
		}
		return stripesim.NoFault
	})
}

func TestCheckoutIsReadWithoutProductsThatTheKeyMayNotRead(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.refuseProducts(stripesim.Forbidden)
	var reads []stripesim.Request
	for range 2 {
		completed := s.Sim.Checkout(stripesim.Checkout{}).Events.First("checkout.session.completed")
		reads = s.readsDuring(func() { s.Play(stripesim.Result{Events: stripesim.Events{completed}}) })
	}
	if len(reads) != 1 {
		t.Errorf("the second purchase took %v", reads)
	}
	s.wantFulfilled(2)
}
