package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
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
	return must(db.Value[int](s.Read(), `SELECT count(*) FROM `+from))
}

func TestPruningKeepsWhatIsUnfinishedAndWhatPreventsARepeat(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Vars: map[string]string{"PAIDONCE_CATCHUP_EVERY": "7d"}})
	var sold stripesim.Events
	for range 25 {
		sold = append(sold, s.Sim.Checkout(stripesim.Checkout{}).Events...)
	}
	s.Deliver(slices.Concat(sold, sold)...)
	stranger := stripesim.New(stripesim.Options{Seed: 99}).Pay(stripesim.Payment{OrderID: "a"}).Events.First("payment_intent.succeeded")
	s.Play(stripesim.Result{Events: stripesim.Events{stranger}}) // its job dies: this account has no such payment
	s.Write(func(tx *db.Tx) error { return history.Add(tx, history.Sale, 1, history.Action, "The owner did this.") })
	dead := must(inbox.Get(s.Read(), stripe.ID(stranger.ID)))
	attempts := len(must(history.Of(s.Read(), history.Topic(job.Event), dead.Seq)))

	s.Advance(89 * 24 * time.Hour)
	if n := must(retention.Prune(t.Context(), s.DB, s.Now().Add(-s.Config.Keep))); n != 0 {
		t.Fatalf("%d rows went a day early", n)
	}
	young := s.Play(s.Sim.CreateCustomer(stripesim.Buyer{})).Events
	s.Advance(2 * 24 * time.Hour)
	s.Restart()
	s.WaitFor("pruning", func() bool { return s.rowsIn("payloads") == 1+len(young) && s.rowsIn("history") == 1+attempts })
	if _, err := inbox.Payload(s.Read(), dead.Seq); err != nil || attempts == 0 {
		t.Errorf("the dead job has %d attempts, and its payload: %v", attempts, err)
	}
	s.Play(stripesim.Result{Events: sold})
	if orders, paid := len(s.Orders()), len(s.Messages(outbox.OrderPaid)); orders != 25 || paid != 25 {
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
		text, err := exec.Command("cat", s.Vars["PAIDONCE_DB"]+suffix).Output()
		if err != nil && (suffix == "" || s.Server != nil) {
			s.T.Fatalf("read the database's files: %v", err)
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
		sale := s.Sim.Checkout(stripesim.Checkout{Buyer: buyer})
		events = append(events, sale.Events.Only("checkout.session.completed")...)
		if i%4 == 0 {
			events = append(events, s.Sim.Refund(sale.PaymentIntent, 100).Events.Only("charge.refunded")...)
		}
	}
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	s.Play(stripesim.Result{Events: events})
	takings := must(ledger.NetSales(s.Read(), time.Time{}))
	if s.tracesOnDisk() == 0 {
		t.Fatal("the search finds nothing even before the erasure")
	}

	if erased := jsonFrom[retention.Erased](s, "erase", " BOB@example.COM "); erased.Sales != theirs || !erased.LogEmptied {
		t.Errorf("want %d sales erased: %+v", theirs, erased)
	}
	if n := s.tracesOnDisk(); n > 0 {
		t.Errorf("the files hold %d traces", n)
	}
	if !slices.Equal(takings, must(ledger.NetSales(s.Read(), time.Time{}))) || s.rowsIn("orders WHERE email IS NOT NULL") != 240-theirs {
		t.Error("amounts or other buyers changed")
	}
	s.Play(s.Sim.Checkout(stripesim.Checkout{}))
	if verdict := must(db.Value[string](s.Read(), `PRAGMA integrity_check`)); verdict != "ok" {
		t.Error(verdict)
	}
}

func TestErasedDetailsDoNotComeBack(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := stoppedShop(t, setup{Key: key, Callbacks: true, Mail: true})
		s.Sim.SetNow(time.Now().Add(-time.Hour))
		unheardOf := s.Sim.Checkout(stripesim.Checkout{Buyer: erasedBuyer})
		s.Sim.SetNow(time.Time{})
		s.Start()
		s.App.SetFault(func(standin.Callback, http.Header) int { return http.StatusServiceUnavailable })
		s.SMTP.SetFault(func(string) int { return 451 })

		customer := s.Sim.CreateCustomer(erasedBuyer)
		plan := s.Sim.AddPrice(stripesim.Price{Name: "Plan", Amount: 900, Interval: stripesim.Monthly})
		sale := s.Sim.Checkout(stripesim.Checkout{Buyer: erasedBuyer, OrderID: "order-1", ClientReferenceID: "bob@example.com", Metadata: stripesim.Metadata{"for": "Quillfeather"}})
		s.Sim.Checkout(stripesim.Checkout{Buyer: stripesim.Buyer{Customer: customer.Customer}, Items: []stripesim.Item{{Price: plan}}})
		s.Sim.Pay(stripesim.Payment{Buyer: erasedBuyer})
		s.Sim.Pay(stripesim.Payment{OrderID: "order-2", Metadata: stripesim.Metadata{"note": "for\nbob@example.com"}})
		s.Sim.Checkout(stripesim.Checkout{Buyer: neighbourBuyer})
		events := s.Sim.Events()[len(unheardOf.Events):]
		s.Deliver(events...)
		s.WaitFor("the events", func() bool { return s.rowsIn("jobs WHERE kind = 'event'") == 0 })
		s.Write(func(tx *db.Tx) error {
			return history.Add(tx, history.Sale, 0, history.Failed, "550 <BOB@example.com> is unknown")
		})

		if erased := jsonFrom[retention.Erased](s, "erase", "bob@example.com"); erased.Sales < 4 || s.tracesOnDisk() > 0 {
			t.Errorf("%+v left %d traces", erased, s.tracesOnDisk())
		}
		s.App.SetFault(nil)
		s.SMTP.SetFault(nil)
		must(s.Actions().RetryAll(context.Background()))
		s.Drain()
		for _, m := range s.Messages() {
			if m.Callback != outbox.Sent {
				t.Errorf("%s is %s", m.ID, m.Callback)
			}
		}

		s.Deliver(events...)
		s.Play(s.Sim.Refund(sale.PaymentIntent, 500))
		s.Play(s.Sim.DeleteCustomer(customer.Customer))
		if key {
			if out := s.Run("import"); out.Code != 0 {
				t.Errorf("%+v", out)
			}
		} else {
			s.Play(stripesim.Result{Events: unheardOf.Events.Only("checkout.session.completed")})
		}
		must(ledger.GetOrder(s.Read(), ledger.OrderID(unheardOf.Session)))
		if o := must(ledger.GetOrder(s.Read(), ledger.OrderID(sale.Session))); o.AmountRefunded != 500 || o.Reference != "order-1" || o.Total.Amount != 2000 {
			t.Errorf("%+v", o)
		}
		if s.rowsIn("orders WHERE email = 'jimbob@example.com'") != 1 {
			t.Error("the neighbour was erased")
		}
		s.Stop()
		if n := s.tracesOnDisk(); n > 0 {
			t.Errorf("%d traces came back", n)
		}

		s.Start()
		s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: erasedBuyer}))
		if s.rowsIn("orders WHERE email_key = 'bob@example.com'") != 1 {
			t.Error("a new purchase lost its buyer")
		}
	})
}

func TestEraseSparesAColleagueWhoBuysAsTheSameCustomer(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	company := s.Play(s.Sim.CreateCustomer(erasedBuyer)).Customer
	colleague := neighbourBuyer
	colleague.Customer = company
	payment := s.Play(s.Sim.CreatePayment(stripesim.Payment{OrderID: "order-1", Buyer: colleague}))
	s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: colleague}))

	if erased := jsonFrom[retention.Erased](s, "erase", erasedBuyer.Email); erased.Sales > 0 || erased.Payloads == 0 {
		t.Errorf("%+v", erased)
	}
	s.Play(s.Sim.Confirm(payment.PaymentIntent, stripesim.Succeeds))
	if n := s.rowsIn("orders WHERE email = 'jimbob@example.com'"); n != 2 {
		t.Errorf("%d of the colleague's 2 orders name them", n)
	}
}

// stopWithUntouchedEvents leaves the shop as a crash does that comes after some
// events are stored and before their work begins.
func (s *testShop) stopWithUntouchedEvents(events stripesim.Events) {
	s.T.Helper()
	// Doubling a job's time puts it off by decades, and is easy to undo.
	s.Write(func(tx *db.Tx) error {
		return tx.Exec(`CREATE TRIGGER put_off AFTER INSERT ON jobs BEGIN
			UPDATE jobs SET run_ms = run_ms * 2 WHERE kind = NEW.kind AND subject = NEW.subject; END`)
	})
	s.Deliver(events...)
	wantEqual(s.T, "the number of orders before any work", len(s.Orders()), 0)
	s.Stop()
	file := must(dbtest.Open(s.Vars["PAIDONCE_DB"], time.Now))
	err := file.Write(context.Background(), func(tx *db.Tx) error {
		return errors.Join(tx.Exec(`DROP TRIGGER put_off`), tx.Exec(`UPDATE jobs SET run_ms = run_ms / 2`))
	})
	if err := errors.Join(err, file.Close()); err != nil {
		s.T.Fatalf("make the jobs due: %v", err)
	}
}

func TestAnUnfinishedEventBecomesAnOrderWithoutItsBuyer(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		sale := s.Sim.Checkout(stripesim.Checkout{Buyer: erasedBuyer, OrderID: "order-1", InvoiceCreation: true})
		s.stopWithUntouchedEvents(sale.Events)
		s.Sim.SetFault(nil)

		wantText(t, s.Run("erase", "bob@example.com").Stdout, "Erased.")
		if n := s.tracesOnDisk(); n > 0 {
			t.Errorf("the payloads keep %d traces", n)
		}
		s.Start()
		s.Drain()
		if o := s.OnlyOrder(ledger.Paid); o.Email != "" || o.Reference != "order-1" || o.Total.Amount != 2000 || !strings.HasPrefix(string(o.Invoice), "in_") {
			t.Errorf("%+v", o)
		}
		if paid := len(s.Messages(outbox.OrderPaid)); paid != 1 || s.tracesOnDisk() > 0 {
			t.Errorf("%d order.paid and %d traces", paid, s.tracesOnDisk())
		}
		s.wantRun(2, "erase example.com", "not one mail address")
	})
}
