package main

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/ops/retention"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

func (s *testShop) rowsIn(from string) int {
	return must(db.Value[int](s.read(), `SELECT count(*) FROM `+from))
}

func TestPruningKeepsWhatIsUnfinishedAndWhatPreventsARepeat(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{key: true, vars: map[string]string{"PAIDONCE_CATCHUP_EVERY": "7d"}})
	var sold stripesim.Events
	for range 25 {
		sold = append(sold, s.stripe.Checkout(stripesim.Checkout{}).Events...)
	}
	s.deliver(slices.Concat(sold, sold)...)
	stranger := stripesim.New(stripesim.Options{Seed: 99}).Pay(stripesim.Payment{OrderID: "a"}).Events.First("payment_intent.succeeded")
	s.play(stripesim.Result{Events: stripesim.Events{stranger}}) // its job dies: this account has no such payment
	s.write(func(tx *db.Tx) error { return history.Add(tx, history.Sale, 1, history.Action, "The owner did this.") })
	dead := must(inbox.Get(s.read(), stripe.ID(stranger.ID)))
	attempts := len(must(history.Of(s.read(), history.Topic(job.Event), dead.Seq)))

	s.advance(89 * 24 * time.Hour)
	if n := must(retention.Prune(t.Context(), s.DB, s.now().Add(-s.Config.Keep))); n != 0 {
		t.Fatalf("%d rows went a day early", n)
	}
	young := s.play(s.stripe.CreateCustomer(stripesim.Buyer{})).Events
	s.advance(2 * 24 * time.Hour)
	s.restart()
	s.waitFor("pruning", func() bool { return s.rowsIn("payloads") == 1+len(young) && s.rowsIn("history") == 1+attempts })
	if _, err := inbox.Payload(s.read(), dead.Seq); err != nil || attempts == 0 {
		t.Errorf("the dead job has %d attempts, and its payload: %v", attempts, err)
	}
	s.play(stripesim.Result{Events: sold})
	if orders, paid := len(s.orders()), len(s.messages(outbox.OrderPaid)); orders != 25 || paid != 25 {
		t.Errorf("after a redelivery there are %d orders and %d order.paid", orders, paid)
	}
}

// erasedBuyer's details are in no other text, so that any of them in a file is a trace.
var (
	erasedBuyer = stripesim.Buyer{Email: "Bob@Example.com", Name: "Sample Quillfeather",
		Shipping: &stripesim.Shipping{Name: "Sample Quillfeather", Address: stripesim.Address{Line1: "7 Zanzibar Row", City: "Sampleton", Country: "GB"}}}
	neighbourBuyer = stripesim.Buyer{Email: "jimbob@example.com", Name: "Sample Neighbour"}
)

// tracesOnDisk counts what the database's files hold of erasedBuyer.
func (s *testShop) tracesOnDisk() (n int) {
	for _, suffix := range []string{"", "-wal"} {
		// Closing the file in this process would drop the locks that the server holds on it.
		text, err := exec.Command("cat", s.vars["PAIDONCE_DB"]+suffix).Output()
		if err != nil && (suffix == "" || s.server != nil) {
			s.t.Fatalf("read the database's files: %v", err)
		}
		text = bytes.ReplaceAll(bytes.ToLower(text), []byte("mbob@example.com"), nil)
		for _, trace := range []string{"bob@example.com", "quillfeather", "zanzibar"} {
			n += bytes.Count(text, []byte(trace))
		}
	}
	return n
}

func TestEraseLeavesNoTraceAfterABusyHistory(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	random := rand.New(rand.NewPCG(1, 2))
	var events stripesim.Events
	theirs := 0
	for i := range 240 {
		buyer := stripesim.Buyer{Email: fmt.Sprintf("%c%d@example.com", 'a'+random.IntN(4), i), Name: fmt.Sprintf("Sample %x", random.Int())}
		if i%3 == 0 {
			buyer, theirs = erasedBuyer, theirs+1
		}
		sale := s.stripe.Checkout(stripesim.Checkout{Buyer: buyer})
		events = append(events, sale.Events.Only("checkout.session.completed")...)
		if i%4 == 0 {
			events = append(events, s.stripe.Refund(sale.PaymentIntent, 100).Events.Only("charge.refunded")...)
		}
	}
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	s.play(stripesim.Result{Events: events})
	takings := must(ledger.NetSales(s.read(), 0))
	if s.tracesOnDisk() == 0 {
		t.Fatal("the search finds nothing even before the erasure")
	}

	if erased := jsonFrom[retention.Erased](s, "erase", " BOB@example.COM "); erased.Sales != theirs || !erased.LogEmptied {
		t.Errorf("want %d sales erased: %+v", theirs, erased)
	}
	if n := s.tracesOnDisk(); n > 0 {
		t.Errorf("the files hold %d traces", n)
	}
	if !slices.Equal(takings, must(ledger.NetSales(s.read(), 0))) || s.rowsIn("orders WHERE email IS NOT NULL") != 240-theirs {
		t.Error("amounts or other buyers changed")
	}
	s.play(s.stripe.Checkout(stripesim.Checkout{}))
	if verdict := must(db.Value[string](s.read(), `PRAGMA integrity_check`)); verdict != "ok" {
		t.Error(verdict)
	}
}

func TestErasedDetailsDoNotComeBack(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := stoppedShop(t, setup{key: key, callbacks: true, mail: true})
		s.stripe.SetNow(time.Now().Add(-time.Hour))
		unheardOf := s.stripe.Checkout(stripesim.Checkout{Buyer: erasedBuyer})
		s.stripe.SetNow(time.Time{})
		s.start()
		s.app.SetFault(func(standin.Callback, http.Header) int { return http.StatusServiceUnavailable })
		s.smtp.SetFault(func(string) int { return 451 })

		customer := s.stripe.CreateCustomer(erasedBuyer)
		plan := s.stripe.AddPrice(stripesim.Price{Name: "Plan", Amount: 900, Interval: stripesim.Monthly})
		sale := s.stripe.Checkout(stripesim.Checkout{Buyer: erasedBuyer, OrderID: "order-1", ClientReferenceID: "bob@example.com", Metadata: stripesim.Metadata{"for": "Quillfeather"}})
		s.stripe.Checkout(stripesim.Checkout{Buyer: stripesim.Buyer{Customer: customer.Customer}, Items: []stripesim.Item{{Price: plan}}})
		s.stripe.Pay(stripesim.Payment{Buyer: erasedBuyer})
		s.stripe.Pay(stripesim.Payment{OrderID: "order-2", Metadata: stripesim.Metadata{"note": "for\nbob@example.com"}})
		s.stripe.Checkout(stripesim.Checkout{Buyer: neighbourBuyer})
		events := s.stripe.Events()[len(unheardOf.Events):]
		s.deliver(events...)
		s.waitFor("the events", func() bool { return s.rowsIn("jobs WHERE kind = 'event'") == 0 })
		s.write(func(tx *db.Tx) error {
			return history.Add(tx, history.Sale, 0, history.Failed, "550 <BOB@example.com> is unknown")
		})

		if erased := jsonFrom[retention.Erased](s, "erase", "bob@example.com"); erased.Sales < 4 || s.tracesOnDisk() > 0 {
			t.Errorf("%+v left %d traces", erased, s.tracesOnDisk())
		}
		s.app.SetFault(nil)
		s.smtp.SetFault(nil)
		must(s.Actions().RetryAll(context.Background()))
		s.drain()
		for _, m := range s.messages() {
			if m.Callback != outbox.Sent {
				t.Errorf("%s is %s", m.ID, m.Callback)
			}
		}

		s.deliver(events...)
		s.play(s.stripe.Refund(sale.PaymentIntent, 500))
		s.play(s.stripe.DeleteCustomer(customer.Customer))
		if key {
			if out := s.run("import"); out.code != 0 {
				t.Errorf("%+v", out)
			}
		} else {
			s.play(stripesim.Result{Events: unheardOf.Events.Only("checkout.session.completed")})
		}
		must(ledger.GetOrder(s.read(), ledger.OrderID(unheardOf.Session)))
		if o := must(ledger.GetOrder(s.read(), ledger.OrderID(sale.Session))); o.AmountRefunded != 500 || o.Reference != "order-1" || o.Total.Amount != 2000 {
			t.Errorf("%+v", o)
		}
		if s.rowsIn("orders WHERE email = 'jimbob@example.com'") != 1 {
			t.Error("the neighbour was erased")
		}
		s.stop()
		if n := s.tracesOnDisk(); n > 0 {
			t.Errorf("%d traces came back", n)
		}

		s.start()
		s.play(s.stripe.Checkout(stripesim.Checkout{Buyer: erasedBuyer}))
		if s.rowsIn("orders WHERE email_key = 'bob@example.com'") != 1 {
			t.Error("a new purchase lost its buyer")
		}
	})
}

func TestEraseSparesAColleagueWhoBuysAsTheSameCustomer(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	company := s.play(s.stripe.CreateCustomer(erasedBuyer)).Customer
	colleague := neighbourBuyer
	colleague.Customer = company
	payment := s.play(s.stripe.CreatePayment(stripesim.Payment{OrderID: "order-1", Buyer: colleague}))
	s.play(s.stripe.Checkout(stripesim.Checkout{Buyer: colleague}))

	if erased := jsonFrom[retention.Erased](s, "erase", erasedBuyer.Email); erased.Sales > 0 || erased.Payloads == 0 {
		t.Errorf("%+v", erased)
	}
	s.play(s.stripe.Confirm(payment.PaymentIntent, stripesim.Succeeds))
	if n := s.rowsIn("orders WHERE email = 'jimbob@example.com'"); n != 2 {
		t.Errorf("%d of the colleague's 2 orders name them", n)
	}
}

func TestAnUnfinishedEventBecomesAnOrderWithoutItsBuyer(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := newTestShop(t, setup{key: key})
		sale := s.stripe.Checkout(stripesim.Checkout{Buyer: erasedBuyer, OrderID: "order-1", InvoiceCreation: true})
		s.stop()
		// The events are stored, as a crash leaves them, and no worker runs.
		c := must(config.Parse(s.vars))
		opened, closer, err := openShop(context.Background(), c, false, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range sale.Events {
			must(newIntake(opened.DB, opened.Alerts, nil, opened.Log).record(t.Context(), must(stripe.ReadEnvelope(e.Body)), e.Body, inbox.Webhook))
		}
		closer.Close()

		wantText(t, s.run("erase", "bob@example.com").stdout, "Erased.")
		if n := s.tracesOnDisk(); n > 0 {
			t.Errorf("the payloads keep %d traces", n)
		}
		s.start()
		s.drain()
		if o := s.onlyOrder(ledger.Paid); o.Email != "" || o.Reference != "order-1" || o.Total.Amount != 2000 || !strings.HasPrefix(string(o.Invoice), "in_") {
			t.Errorf("%+v", o)
		}
		if paid := len(s.messages(outbox.OrderPaid)); paid != 1 || s.tracesOnDisk() > 0 {
			t.Errorf("%d order.paid and %d traces", paid, s.tracesOnDisk())
		}
		s.wantRun(2, "erase example.com", "not one mail address")
	})
}
