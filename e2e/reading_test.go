package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

func (s *testShop) subscribeMonthly() stripesim.Result {
	price := s.Sim.AddPrice(stripesim.Price{Amount: 900, Interval: stripesim.Monthly})
	return s.Play(s.Sim.Checkout(stripesim.Checkout{Items: []stripesim.Item{{Price: price}}}))
}

func (s *testShop) wantSubscriptionStatus(id string, want stripe.Status) {
	s.T.Helper()
	if have := must(ledger.GetSubscription(s.Read(), stripe.ID(id))).Status; have != want {
		s.T.Errorf("the subscription is %s, want %s", have, want)
	}
}

// invoiceFor bills a price and has the invoice paid.
func (s *testShop) invoiceFor(price string) stripesim.Result {
	invoice := s.Sim.Invoice(stripesim.Invoice{Items: []stripesim.Item{{Price: price}}})
	paid := s.Sim.PayInvoice(invoice.Invoice, stripesim.Succeeds)
	paid.Invoice = invoice.Invoice
	return paid
}

func (s *testShop) requestsTo(prefix string) int {
	others := func(r stripesim.Request) bool { return !strings.HasPrefix(r.Path, prefix) }
	return len(slices.DeleteFunc(s.Sim.Requests(), others))
}

// refuse answers requests under some paths with a fault, and keeps catch-up from finding anything.
func (s *testShop) refuse(fault stripesim.Fault, prefixes ...string) {
	s.OnSaleReads(func(r stripesim.Request) stripesim.Fault {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(r.Path, prefix) }) {
			return fault
		}
		return stripesim.NoFault
	})
}

func TestChangeIsReadAfterTheClockWentBack(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	id := s.subscribeMonthly().Subscription

	s.Advance(-30 * time.Second)
	s.Play(s.Sim.Renew(id, stripesim.Declined))
	s.wantSubscriptionStatus(id, stripe.PastDue)

	// The import runs in another process, whose clock is now ahead of the server's.
	if out := s.Run("import"); out.Code != 0 {
		t.Fatal(out.Stderr)
	}
	s.Stop()
	s.Advance(-time.Minute)
	s.Start()
	s.Play(s.Sim.CancelSubscription(id))
	s.wantSubscriptionStatus(id, stripe.Canceled)
}

func TestPayloadOvertakesReadMadeByFastClock(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.Advance(4 * time.Minute)
	id := s.subscribeMonthly().Subscription

	s.Stop()
	delete(s.Vars, "STRIPE_SECRET_KEY")
	s.Start()
	s.Sim.Advance(5 * time.Second)
	s.Play(s.Sim.ChangeSubscription(id, stripesim.Item{Price: s.Sim.AddPrice(stripesim.Price{
		Amount: 900, Interval: stripesim.Monthly, LookupKey: "team",
	})}))
	if plan := must(ledger.GetSubscription(s.Read(), stripe.ID(id))).Plan; plan != "team" {
		t.Errorf("the plan is %s", plan)
	}
}

func TestUnknownPriceIsReadAndRemembered(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	price := s.Sim.AddPrice(stripesim.Price{Amount: 5000, LookupKey: "lifetime"})
	var reads []int
	for range 2 {
		paid := s.Play(s.invoiceFor(price))
		if plan := s.OrderOf(paid.Invoice).Items[0].Plan; plan != "lifetime" {
			t.Errorf("the plan is %s", plan)
		}
		reads = append(reads, s.requestsTo("/v1/prices")+s.requestsTo("/v1/products"))
	}
	if reads[1] != reads[0] {
		t.Errorf("the second sale took %d more reads of the catalogue", reads[1]-reads[0])
	}
}

func TestOrderNeedsNoneOfTheOptionalReads(t *testing.T) {
	t.Parallel()
	faults := map[string]stripesim.Fault{
		"forbidden": stripesim.Forbidden,
		"missing":   stripesim.Missing,
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{Key: true})
			s.refuse(fault, "/v1/prices", "/v1/products")
			paid := s.Play(s.invoiceFor(s.Sim.AddPrice(stripesim.Price{Amount: 5000, LookupKey: "lifetime"})))
			if !s.OrderOf(paid.Invoice).Fulfilled {
				t.Error("the order is not fulfilled")
			}
		})
	}
}

func TestImportHalvesPageThatStripeCannotAnswer(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	for i := range 30 {
		s.Payment(fmt.Sprint(i))
	}
	s.OnSaleReads(func(r stripesim.Request) stripesim.Fault {
		if limit, _ := strconv.Atoi(r.Params.Get("limit")); r.Path == "/v1/payment_intents" && limit > 25 {
			return stripesim.AnswerLost
		}
		return stripesim.NoFault
	})
	if orders := s.importSince(0).Orders; orders != 30 {
		t.Errorf("imported %d orders", orders)
	}
}

func TestEndpointWithoutTheSupplementaryTypesIsNotBroken(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Vars: eagerCatchUp()})
	var last stripesim.Result
	for range 6 {
		last = s.Sim.CreatePrice(stripesim.Price{Amount: 500})
	}
	s.awaitCatchUp()
	s.Advance(2 * time.Minute)
	s.awaitCatchUp()
	s.Drain()
	if e := s.Event(last.Events.First("price.created").ID); e.State != inbox.Done {
		t.Errorf("the event is %s", e.State)
	}
	s.wantCatchUpAlerts(0)
}

func TestImpossibleNumberFailsOnlyItsOwnEvent(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	for _, field := range []string{"amount", "created"} {
		name := strconv.Quote(field) + ":"
		bad := shoptest.Edited(t, s.Payment(field), `"amount":`, name+`9223372036854775807, "amount":`)
		s.Deliver(bad)
		wantText(t, string(s.WaitForFailure(bad).LastError), "/data/object/"+field+" is 9223372036854775807")
	}
	s.Deliver(s.Payment("good"))
	s.Drain()
	s.OnlyOrder(ledger.Paid)
}

func TestRebuildClearsImpossibleNumbersThatWereStored(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Deliver(s.Payment("first"), s.Payment("second"))
	s.Drain()
	s.Write(func(tx *db.Tx) error {
		if err := tx.Exec(`DELETE FROM payloads`); err != nil {
			return err
		}
		return tx.Exec(`UPDATE sales SET facts = json_set(facts, '$.intents[0].total.amount', ?1,
			'$.intents[0].received', ?1, '$.intents[0].created', ?1)`, int64(1<<63-1))
	})
	if out := s.Run("rebuild"); out.Code != 0 {
		t.Fatal(out.Stderr)
	}
	for _, o := range s.Orders() {
		if o.Total.Amount != 0 || o.Created != 0 {
			t.Errorf("the order is %s, made at %d", o.Total, o.Created)
		}
	}
	if status, _ := s.Call(http.MethodGet, "/api/status", ""); status != http.StatusOK {
		t.Errorf("the status answers %d", status)
	}
}

func TestRebuildCompletesWhatTheFirstReaderFetched(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Callbacks: true})
	s.refuse(stripesim.Missing, "/v1/prices", "/v1/products")
	invoice := s.Play(s.invoiceFor(s.Sim.AddPrice(stripesim.Price{Amount: 5000, LookupKey: "lifetime"}))).Invoice
	stored := func() *stripe.Invoice { return must(ledger.Stored(s.Read(), stripe.ID(invoice))).Invoices[0] }
	before, messages := stored(), len(s.Messages())
	s.Write(func(tx *db.Tx) error {
		return tx.Exec(`UPDATE sales SET facts = json_remove(facts,
			'$.invoices[0].reader', '$.invoices[0].number', '$.invoices[0].breakdown', '$.invoices[0].when')`)
	})

	s.refuse(stripesim.NoFault)
	s.rebuild(false)
	s.Drain()
	after := stored()
	if after.Number == "" || after.Breakdown == nil || after.When != before.When || after.AsOf != before.AsOf {
		t.Errorf("the invoice is %+v, and was %+v", after, before)
	}
	if plan := s.OrderOf(invoice).Items[0].Plan; plan != "lifetime" || len(s.Messages()) != messages {
		t.Errorf("the plan is %s, after %d more messages", plan, len(s.Messages())-messages)
	}
}

func TestRenewalOfUnknownSubscriptionSaysWhoseItIs(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.refuse(stripesim.NoFault)
	bought := s.Sim.Checkout(stripesim.Checkout{Items: s.monthly("pro"), ClientReferenceID: "user_7"})
	renewal := s.Sim.Renew(bought.Subscription, stripesim.Succeeds)
	s.Deliver(renewal.Events.First("invoice.paid"))
	s.Drain()

	paid := s.Messages(outbox.OrderPaid)
	if len(paid) != 1 {
		t.Fatalf("%d orders were fulfilled", len(paid))
	}
	wantText(t, string(paid[0].Data), `"client_reference_id":"user_7"`)
	s.Play(bought)
	if !s.OrderOf(bought.Session).Fulfilled {
		t.Error("the first order was not fulfilled when its events came")
	}
}

func TestCreditNoteCountsWithoutPermissionToReadIt(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.refuse(stripesim.Forbidden, "/v1/credit_notes", "/v1/radar")
	paid := s.Play(s.invoiceFor(s.Sim.AddPrice(stripesim.Price{Amount: 5000})))
	s.Play(s.Sim.WarnOfFraud(paid.PaymentIntent))
	s.Play(s.Sim.Credit(paid.Invoice, stripesim.CreditNote{OutOfBand: 5000}))

	stored := must(ledger.Stored(s.Read(), stripe.ID(paid.Invoice)))
	if len(stored.CreditNotes) != 1 || len(stored.FraudWarnings) != 1 {
		t.Errorf("the sale has %d credit notes and %d warnings", len(stored.CreditNotes), len(stored.FraudWarnings))
	}
	s.OnlyOrder(ledger.Refunded)
	wantText(t, s.Run("doctor").Stdout, "may not read /v1/credit_notes")
}

func TestImportTellsUncapturedRemainderFromRefund(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]stripesim.Fault{"readable": stripesim.NoFault, "forbidden": stripesim.Forbidden} {
		t.Run("balance "+name, func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{Key: true})
			s.refuse(fault, "/v1/balance_transactions")
			authorise := func(reference string) string {
				return s.Sim.Pay(stripesim.Payment{Amount: 10000, OrderID: reference, Outcome: stripesim.Authorised}).PaymentIntent
			}
			old, refunded := authorise("old"), authorise("refunded")
			s.Sim.CaptureBeforeBasil(old, 6000)
			s.Sim.Capture(refunded, 6000)
			s.Sim.Refund(refunded, 4000)
			s.importSince(0)

			if o := s.OrderOf(old); o.Total.Amount != 6000 || o.AmountRefunded != 0 {
				t.Errorf("the order is %s with %d refunded", o.Total, o.AmountRefunded)
			}
			if o := s.OrderOf(refunded); fault == stripesim.NoFault && o.AmountRefunded != 4000 {
				t.Errorf("a real refund of the same amount counts as %d", o.AmountRefunded)
			}
		})
	}
}

func TestCatchUpTakesInThePastOfAddedTypesSilently(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Callbacks: true, Mail: true})
	price := s.Sim.AddPrice(stripesim.Price{Amount: 5000})
	past, recent := s.Play(s.invoiceFor(price)), s.Play(s.invoiceFor(price))

	// The earlier version ran for another day, and heard of neither credit note.
	s.Sim.SetFault(func(stripesim.Request) stripesim.Fault { return stripesim.Forbidden })
	s.Sim.Credit(past.Invoice, stripesim.CreditNote{OutOfBand: 5000})
	s.Sim.Advance(24 * time.Hour)
	lastPass := s.Sim.Now().Unix()
	s.Write(func(tx *db.Tx) error {
		if err := tx.Exec(`UPDATE shop SET caught_up = ?`, lastPass); err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO added_event_types VALUES ('credit_note.created', ?, 0)`, lastPass)
	})
	s.Stop()
	s.Sim.Advance(time.Minute)
	s.Sim.Credit(recent.Invoice, stripesim.CreditNote{OutOfBand: 5000})
	s.Sim.SetFault(nil)
	s.Advance(24*time.Hour + time.Minute)
	s.Start()

	s.WaitFor("the pass", func() bool { return len(must(inbox.AddedTypes(s.Read()))) == 0 })
	s.Drain()
	for invoice, messages := range map[string]int{past.Invoice: 1, recent.Invoice: 2} {
		if o := s.OrderOf(invoice); o.Status != ledger.Refunded || len(s.Told(o)) != messages {
			t.Errorf("the order is %s after %v, want it refunded after %d messages", o.Status, s.Told(o), messages)
		}
	}
}
