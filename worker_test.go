package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

func TestWorkWaitsOutTroubleAtStripe(t *testing.T) {
	for name, fault := range map[string]stripesim.Fault{"429": stripesim.RateLimited, "500": stripesim.ErrorBefore, "dropped": stripesim.AnswerLost} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := webhooksOnly(t, setup{Key: true})
			s.OnSaleReads(shoptest.Always(fault))
			e := s.Payment("order-1")
			s.Deliver(e)
			wantText(t, string(s.WaitForFailure(e).LastError), "Stripe")
			if len(s.Orders()) != 0 {
				t.Error("the payload was used in place of a read")
			}
			s.OnSaleReads(shoptest.Always(stripesim.NoFault))
			s.WantOnePurchase(e, 1)
		})
	}
}

func TestFailingWorkIsShownAfterAnHourAndDeadAfterThreeDays(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.OnSaleReads(shoptest.Always(stripesim.Forbidden))
	e := s.Payment("order-1")
	s.Deliver(e)
	s.WaitForFailure(e)
	if alerts := s.OpenAlerts(alert.Failing); len(alerts) != 0 {
		t.Errorf("shown too soon: %+v", alerts)
	}
	s.KeepTrying(warnAfter + time.Minute)
	wantText(t, fmt.Sprint(s.OpenAlerts(alert.Failing)), "403", "permission")

	s.KeepTrying(deadAfter)
	s.Drain()
	if status := must(s.Status(s.Read())); status.JobsDead != 1 || s.Event(e.ID).State != inbox.Dead || len(s.OpenAlerts(alert.Dead)) != 1 || len(s.OpenAlerts(alert.Failing)) != 0 {
		t.Errorf("want one dead job and its alert, have %+v", status)
	}

	s.OnSaleReads(shoptest.Always(stripesim.NoFault))
	s.Deliver(e)
	s.WantOnePurchase(e, 2)
	if alerts := s.OpenAlerts(alert.Dead); len(alerts) != 0 {
		t.Errorf("still shown: %+v", alerts)
	}
}

func TestObjectOfAnotherAccountIsAVisibleFailure(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	e := stripesim.New(stripesim.Options{Seed: 99}).Pay(stripesim.Payment{OrderID: "order-1"}).Events.First("payment_intent.succeeded")
	s.Deliver(e)
	s.Drain()
	wantText(t, fmt.Sprint(s.Event(e.ID).State, s.OpenAlerts(alert.Dead)), "dead", "another account")
}

func TestRestartResumesAtOnce(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Vars: config.Vars{"PAIDONCE_RETRY_BASE": "1h"}})
	mend := s.BreakTable("orders")
	e := s.Payment("order-1")
	s.Deliver(e)
	s.WaitForFailure(e)
	mend()
	s.Restart()
	s.WantOnePurchase(e, 1)
}

func TestTwoJobsThatKillTheProcessBothBackOff(t *testing.T) {
	t.Parallel()
	const kind job.Kind = "test"
	d := dbtest.New(t)
	keys := []job.Key{{Kind: kind, Subject: 1}, {Kind: kind, Subject: 2}}
	for _, key := range keys {
		dbtest.Write(t, d, func(tx *db.Tx) error { return job.Add(tx, key, tx.Now) })
	}
	for _, killer := range keys {
		dbtest.Write(t, d, func(tx *db.Tx) error { return job.MarkStarted(tx, killer) })
		restarted := &worker{retryBase: time.Hour, kinds: job.Table{{Kind: kind}}}
		dbtest.Write(t, d, restarted.resume)
	}
	for _, key := range keys {
		j := shoptest.Must(job.Get(d.Read(t.Context()), key))
		if j.Attempts != 1 || !j.RunAt.After(d.Now()) {
			t.Errorf("want a job that has failed once and waits, have %+v", j)
		}
	}
}

func TestPanicFailsOneJob(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{})
	var started *server
	err := s.TryStartWith(func(c *config.Config, log *slog.Logger, now func() time.Time) (*shoptest.Server, error) {
		var err error
		if started, err = startServer(c, log, now); err != nil {
			return nil, err
		}
		return underTest(started), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	const kind job.Kind = "test"
	w := &worker{store: started.store, log: s.Log, retryBase: time.Hour, kinds: job.Table{{Kind: kind, Slots: 1,
		Run: func(_ context.Context, j job.Job, finish job.Finish) error {
			if j.Subject == 1 {
				panic("boom")
			}
			return finish(func(*db.Tx) error { return nil })
		}}}}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { w.run(ctx) })
	defer running.Wait()
	defer stop()

	for subject := range int64(3) {
		s.Write(func(tx *db.Tx) error { return job.Add(tx, job.Key{Kind: kind, Subject: subject}, tx.Now) })
	}
	s.WaitFor("all but the panicking job to finish", func() bool {
		jobs := s.AllJobs()
		return len(jobs) == 1 && jobs[0].Subject == 1 && jobs[0].LastError == "panic: boom"
	})
}

func TestBackoffDoublesWithJitterUpToAnHour(t *testing.T) {
	for failures, most := range map[int]time.Duration{0: 2 * time.Second, 3: 16 * time.Second, 11: time.Hour, 100_000: time.Hour} {
		waits := map[time.Duration]bool{}
		for range 20 {
			wait := backoff(2*time.Second, failures)
			if waits[wait] = true; wait > most || wait < most*4/5 {
				t.Errorf("after %d failures the wait is %v, want just under %v", failures, wait, most)
			}
		}
		if len(waits) == 1 {
			t.Errorf("after %d failures there is no jitter", failures)
		}
	}
}

func TestOnePurchaseTakesAtMostThreeReads(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	var reads atomic.Int64
	s.OnSaleReads(func(r stripesim.Request) stripesim.Fault {
		// A product that is new to the catalogue takes a read of its own, and is then remembered.
		if !strings.HasPrefix(r.Path, "/v1/products/") {
			reads.Add(1)
		}
		return stripesim.NoFault
	})
	s.Sim.SetLatency(2 * time.Millisecond)
	plan := s.Sim.AddPrice(stripesim.Price{Amount: 900, Interval: stripesim.Monthly})
	for name, checkout := range map[string]stripesim.Checkout{
		"payment": {}, "with an invoice": {InvoiceCreation: true}, "subscription": {Items: []stripesim.Item{{Price: plan}}},
	} {
		// Each of its events takes a turn at coming first.
		for first, events := 0, 1; first < events; first++ {
			reads.Store(0)
			r := s.Sim.Checkout(checkout)
			events = len(r.Events)
			// A buyer's events never wait for an invoice payment, so one that races them repeats their reads.
			isInvoicePayment := func(e stripesim.Event) bool { return e.Type == "invoice_payment.paid" }
			s.Deliver(r.Events[first])
			if isInvoicePayment(r.Events[first]) {
				s.Drain()
			}
			s.DeliverAtOnce(slices.DeleteFunc(slices.Clone(r.Events), isInvoicePayment)...)
			s.Drain()
			s.Play(r)
			order := s.OrderOf(r.Session)
			if reads.Load() > 3 || order.Status != ledger.Paid || len(order.Items) != 1 {
				t.Errorf("%s, %s first: %d reads for %+v", name, r.Events[first].Type, reads.Load(), order)
			}
			s.WantTold(order, outbox.OrderPaid)
		}
	}
}
