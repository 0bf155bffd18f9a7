package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
)

func eagerCatchUp() config.Vars { return config.Vars{"PAIDONCE_CATCHUP_EVERY": "20ms"} }

func (s *testShop) shopState() shop.State { return must(shop.ReadState(s.Read())) }

// catchUpPasses counts the passes that have asked Stripe for their first page.
func (s *testShop) catchUpPasses() int {
	return len(slices.DeleteFunc(s.Sim.Requests(), func(r stripesim.Request) bool {
		return r.Params.Get("types[]") != string(ledger.EventTypes()[0]) || r.Params.Has("starting_after") || r.Params.Has("ending_before")
	}))
}

// awaitCatchUp waits until a pass has begun and ended, and for its work.
func (s *testShop) awaitCatchUp() {
	s.T.Helper()
	before := s.catchUpPasses()
	s.WaitFor("a pass of catch-up", func() bool { return s.catchUpPasses() >= before+2 })
	s.Drain()
}

// stopSince stops the server, as one that was installed and last caught up some time ago.
func (s *testShop) stopSince(ago time.Duration) {
	s.WaitFor("the install", func() bool { return s.shopState().CaughtUp != 0 })
	s.Write(func(tx *db.Tx) error {
		return tx.Exec(`UPDATE shop SET installed = ?1, caught_up = ?1`, time.Now().Add(-ago).Unix())
	})
	s.Stop()
}

func (s *testShop) sellUnheard(n int) (events stripesim.Events) {
	for range n {
		events = append(events, s.Sim.Checkout(stripesim.Checkout{}).Events...)
	}
	return slices.DeleteFunc(events, func(e stripesim.Event) bool { return !actedOn(e) })
}

func (s *testShop) wantCatchUpAlerts(n int, parts ...string) {
	s.T.Helper()
	alerts := s.OpenAlerts(alert.CatchUp)
	if len(alerts) != n {
		s.T.Fatalf("want %d alerts from catch-up, have %+v", n, alerts)
	}
	for _, a := range alerts {
		wantText(s.T, a.Text, parts...)
	}
}

func TestCatchUpAtStartTakesManyPagesOldestFirst(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.stopSince(48 * time.Hour)
	s.Sim.SetNow(time.Now().Add(-49 * time.Hour))
	s.sellUnheard(1) // before the install
	s.Sim.Advance(2 * time.Hour)
	var events stripesim.Events
	for range 205 {
		s.Sim.Advance(time.Minute)
		events = append(events, s.Sim.Pay(stripesim.Payment{Outcome: stripesim.Processing}).Events.First("payment_intent.processing"))
	}

	s.Start()
	s.WaitFor("the pass", func() bool { return time.Since(s.shopState().CaughtUp.UTC()) < time.Hour })
	if status := must(s.Status(s.Read())); status.Events != 205 || status.Recovered != 205 || status.Repeats != 0 {
		t.Errorf("want 205 events, all recovered: %+v", status)
	}
	seq := func(i int) int64 { return must(inbox.Get(s.Read(), stripe.ID(events[i].ID))).Seq }
	if seq(0) > seq(100) || seq(100) > seq(204) {
		t.Errorf("the oldest, middle and newest events came in as %d, %d and %d", seq(0), seq(100), seq(204))
	}
	s.wantCatchUpAlerts(0)
}

func TestCatchUpAndALateWebhookMakeOneOrder(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Vars: eagerCatchUp()})
	events := s.sellUnheard(1)
	s.awaitCatchUp()
	s.OnlyOrder(ledger.Paid)
	s.Deliver(events...)
	s.awaitCatchUp()
	s.WantMessages(outbox.OrderPaid)
	if state := s.shopState(); int(state.Recovered) != len(events) || int(state.Repeats) != len(events) {
		t.Errorf("want %d events recovered, and as many repeats: %+v", len(events), state)
	}
}

func TestCatchUpKeepsItsWindowByStripesClock(t *testing.T) {
	t.Parallel()
	t.Run("ours jumps ahead", func(t *testing.T) {
		s := newTestShop(t, setup{Key: true, Vars: eagerCatchUp()})
		s.Advance(40 * 24 * time.Hour)
		s.awaitCatchUp()
		s.sellUnheard(1)
		s.awaitCatchUp()
		s.OnlyOrder(ledger.Paid)
		s.wantCatchUpAlerts(0)
	})
	t.Run("ours is slow at the install", func(t *testing.T) {
		s := stoppedShop(t, setup{Key: true, Vars: eagerCatchUp()})
		s.Advance(-4 * time.Minute)
		s.Sim.SetNow(time.Now().Add(-time.Minute))
		s.sellUnheard(1)
		s.Sim.SetNow(time.Time{})
		s.Start()
		s.sellUnheard(1)
		s.awaitCatchUp()
		s.OnlyOrder(ledger.Paid)
	})
}

func TestFailingCatchUpKeepsItsWindowRetriesAndIsTold(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Vars: config.Vars{"PAIDONCE_RETRY_BASE": "1ms"}})
	s.stopSince(5 * time.Hour)
	s.Sim.SetNow(time.Now().Add(-4 * time.Hour))
	s.Sim.Pay(stripesim.Payment{OrderID: "order-1"})
	var refusals atomic.Int64
	var mended atomic.Bool
	s.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if mended.Load() || !slices.Contains(r.Params["types[]"], "payment_intent.succeeded") {
			return stripesim.NoFault
		}
		if refusals.Add(1) == 2 {
			s.Advance(time.Hour)
		}
		return stripesim.Forbidden
	})
	s.Start()
	s.WaitFor("the alert", func() bool { return len(s.OpenAlerts(alert.CatchUp)) > 0 })
	s.wantCatchUpAlerts(1, "keeps failing", "403")
	if since := time.Since(s.shopState().CaughtUp.UTC()); since < 5*time.Hour {
		t.Errorf("half a pass moved the window to %s ago", since)
	}

	mended.Store(true)
	s.WaitFor("the alert to end", func() bool { return len(s.OpenAlerts(alert.CatchUp)) == 0 })
	s.Drain()
	s.WantMessages(outbox.OrderPaid)
}

func TestGapBeyondStripesThirtyDaysIsTold(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.stopSince(35 * 24 * time.Hour)
	s.Start()
	s.WaitFor("the alert", func() bool { return len(s.OpenAlerts(alert.CatchUp)) > 0 })
	s.wantCatchUpAlerts(1, "paidonce import --since "+s.shopState().Installed.UTC().Format(time.DateOnly))
}

func TestBrokenEndpointIsToldOnceAndMendsItself(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Mail: true, Vars: eagerCatchUp()})
	missThenWait := func(wait time.Duration) {
		s.awaitCatchUp()
		s.Advance(wait)
		s.awaitCatchUp()
	}

	late := s.sellUnheard(2)
	missThenWait(5 * time.Second)
	s.wantCatchUpAlerts(0)
	s.Deliver(late...)
	missThenWait(2 * time.Minute)
	s.wantCatchUpAlerts(0)

	s.Stop()
	s.sellUnheard(2)
	s.Start()
	missThenWait(2 * time.Minute)
	s.wantCatchUpAlerts(0)

	sleep := sync.OnceFunc(func() { s.Advance(8 * time.Hour); s.sellUnheard(2) })
	s.Sim.SetFault(func(stripesim.Request) stripesim.Fault { sleep(); return stripesim.NoFault })
	s.awaitCatchUp()
	missThenWait(2 * time.Minute)
	s.wantCatchUpAlerts(0)

	s.sellUnheard(2)
	missThenWait(2 * time.Minute)
	s.wantCatchUpAlerts(1, "endpoint seems broken")
	missThenWait(time.Minute)
	s.Restart()
	s.sellUnheard(2)
	missThenWait(2 * time.Minute)
	s.wantCatchUpAlerts(1)
	if told := must(db.Value[int](s.Read(), `SELECT count(*) FROM mails WHERE kind = 'digest'`)); told != 1 {
		t.Errorf("the owner got %d mails, want 1", told)
	}

	s.Deliver(s.sellUnheard(1)...)
	s.awaitCatchUp()
	s.wantCatchUpAlerts(0)
}

func TestOverdueSubscriptionsAreRereadSparingly(t *testing.T) {
	t.Parallel()
	sim := newStripe(t, stripesim.Options{Now: time.Now().AddDate(0, 0, -40)})
	s := newTestShop(t, setup{Key: true, Sim: sim})
	plan := stripesim.Subscription{Items: []stripesim.Item{{Price: sim.AddPrice(stripesim.Price{Amount: 900, Interval: stripesim.Monthly})}}}
	ended, stuck, missing := s.Play(sim.Subscribe(plan)).Subscription, s.Play(sim.Subscribe(plan)).Subscription, s.Play(sim.Subscribe(plan)).Subscription
	sim.CancelSubscription(ended)
	sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if strings.HasSuffix(r.Path, missing) {
			return stripesim.Missing
		}
		return stripesim.NoFault
	})
	before := len(sim.Requests())
	wantReads := func(want map[string]int) {
		t.Helper()
		s.awaitCatchUp()
		s.awaitCatchUp()
		for id, n := range want {
			reads := slices.DeleteFunc(sim.Requests()[before:], func(r stripesim.Request) bool {
				return r.Method != http.MethodGet || r.Path != "/v1/subscriptions/"+id
			})
			if len(reads) != n {
				t.Errorf("%s was read %d times, want %d", id, len(reads), n)
			}
		}
	}

	s.Vars["PAIDONCE_CATCHUP_EVERY"] = "20ms"
	s.Restart()
	wantReads(map[string]int{ended: 1, stuck: 1, missing: 1})
	changes := s.Messages(outbox.SubscriptionChanged)
	if len(changes) != 4 {
		t.Fatalf("want three beginnings and one end, have %d changes", len(changes))
	}
	wantText(t, string(changes[3].Data), ended, `"status":"canceled"`)

	s.Advance(61 * time.Minute)
	wantReads(map[string]int{ended: 1, stuck: 2, missing: 2})
	s.Advance(61 * time.Minute)
	s.Restart()
	wantReads(map[string]int{ended: 1, stuck: 2, missing: 2})
}
