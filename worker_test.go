package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

// onSaleReads sets a fault for the worker's reads. Catch-up gets 403, so that
// only the test brings events.
func (s *testShop) onSaleReads(fault func(stripesim.Request) stripesim.Fault) {
	s.stripe.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Path == "/v1/events" {
			return stripesim.Forbidden
		}
		return fault(r)
	})
}

func always(f stripesim.Fault) func(stripesim.Request) stripesim.Fault {
	return func(stripesim.Request) stripesim.Fault { return f }
}

// webhooksOnly starts a shop whose catch-up finds nothing.
func webhooksOnly(t tb, with setup) *testShop {
	s := stoppedShop(t, with)
	s.onSaleReads(always(stripesim.NoFault))
	s.start()
	return s
}

func TestWorkWaitsOutTroubleAtStripe(t *testing.T) {
	for name, fault := range map[string]stripesim.Fault{"429": stripesim.RateLimited, "500": stripesim.ErrorBefore, "dropped": stripesim.AnswerLost} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := webhooksOnly(t, setup{key: true})
			s.onSaleReads(always(fault))
			e := s.payment("order-1")
			s.deliver(e)
			wantText(t, string(s.waitForFailure(e).LastError), "Stripe")
			if len(s.orders()) != 0 {
				t.Error("the payload was used in place of a read")
			}
			s.onSaleReads(always(stripesim.NoFault))
			s.wantOnePurchase(e, 1)
		})
	}
}

func TestFailingWorkIsShownAfterAnHourAndDeadAfterThreeDays(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{key: true})
	s.onSaleReads(always(stripesim.Forbidden))
	e := s.payment("order-1")
	s.deliver(e)
	s.waitForFailure(e)
	if alerts := s.alerts(alert.Failing); len(alerts) != 0 {
		t.Errorf("shown too soon: %+v", alerts)
	}
	s.advance(warnAfter)
	wantText(t, fmt.Sprint(s.alerts(alert.Failing)), "403", "permission")

	s.advance(deadAfter)
	s.drain()
	if status := must(s.Status(s.read())); status.JobsDead != 1 || s.event(e.ID).State != inbox.Dead || len(s.alerts(alert.Dead)) != 1 || len(s.alerts(alert.Failing)) != 0 {
		t.Errorf("want one dead job and its alert, have %+v", status)
	}

	s.onSaleReads(always(stripesim.NoFault))
	s.deliver(e)
	s.wantOnePurchase(e, 2)
	if alerts := s.alerts(alert.Dead); len(alerts) != 0 {
		t.Errorf("still shown: %+v", alerts)
	}
}

func TestObjectOfAnotherAccountIsAVisibleFailure(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{key: true})
	e := stripesim.New(stripesim.Options{Seed: 99}).Pay(stripesim.Payment{OrderID: "order-1"}).Events.First("payment_intent.succeeded")
	s.deliver(e)
	s.drain()
	wantText(t, fmt.Sprint(s.event(e.ID).State, s.alerts(alert.Dead)), "dead", "another account")
}

func TestRestartResumesAtOnce(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{vars: config.Vars{"PAIDONCE_RETRY_BASE": "1h"}})
	mend := s.breakTable("orders")
	e := s.payment("order-1")
	s.deliver(e)
	s.waitForFailure(e)
	mend()
	s.restart()
	s.wantOnePurchase(e, 1)
}

func TestPanicFailsOneJob(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	const kind job.Kind = "test"
	w := &worker{store: s.store, log: s.Log, retryBase: time.Hour, kinds: job.Table{{Kind: kind, Slots: 1,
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
		s.write(func(tx *db.Tx) error { return job.Add(tx, job.Key{Kind: kind, Subject: subject}, tx.Now) })
	}
	s.waitFor("all but the panicking job to finish", func() bool {
		jobs := s.jobs()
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
	s := webhooksOnly(t, setup{key: true})
	var reads atomic.Int64
	s.onSaleReads(func(stripesim.Request) stripesim.Fault { reads.Add(1); return stripesim.NoFault })
	s.stripe.SetLatency(2 * time.Millisecond)
	plan := s.stripe.AddPrice(stripesim.Price{Amount: 900, Interval: stripesim.Monthly})
	for name, checkout := range map[string]stripesim.Checkout{
		"payment": {}, "with an invoice": {InvoiceCreation: true}, "subscription": {Items: []stripesim.Item{{Price: plan}}},
	} {
		// Each of its events takes a turn at coming first.
		for first, events := 0, 1; first < events; first++ {
			reads.Store(0)
			r := s.stripe.Checkout(checkout)
			events = len(r.Events)
			s.deliver(r.Events[first])
			s.deliverAtOnce(r.Events...)
			s.drain()
			order := s.orderOf(r.Session)
			if reads.Load() > 3 || order.Status != ledger.Paid || len(order.Items) != 1 {
				t.Errorf("%s, %s first: %d reads for %+v", name, r.Events[first].Type, reads.Load(), order)
			}
			s.wantTold(order, outbox.OrderPaid)
		}
	}
}

func TestSignalDrainsRunningWork(t *testing.T) {
	need(t, runtime.GOOS != "windows", "signals")
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := stoppedShop(t, setup{key: true})
			reading, answer := make(chan struct{}), make(chan struct{})
			started := sync.OnceFunc(func() { close(reading) })
			s.onSaleReads(func(stripesim.Request) stripesim.Fault { started(); <-answer; return stripesim.NoFault })
			cmd := s.command()
			url := s.serveProcess(cmd)
			if status, body, err := s.stripe.Deliver(t.Context(), url+"/webhooks/stripe", s.payment("order-1")); status != http.StatusOK {
				t.Fatal(status, body, err)
			}
			<-reading
			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			close(answer)
			if err := cmd.Wait(); err != nil {
				t.Fatalf("%v\n%s", err, s.logs.String())
			}
			wantText(t, s.logs.String(), url+"/webhooks/stripe", "stripe listen --forward-to "+strings.TrimPrefix(url, "http://"))

			st := must(openStore(t.Context(), s.vars["PAIDONCE_DB"], slog.New(slog.DiscardHandler), time.Now))
			defer st.Close()
			if orders := must(ledger.Orders(st.Read(t.Context()), ledger.OrderFilter{}, db.Page{})).Data; len(orders) != 1 {
				t.Errorf("the running job was not finished: %+v", orders)
			}
		})
	}
}
