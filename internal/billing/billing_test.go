package billing_test

import (
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/internal/billing"
	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const reference = "ref-1"

// till is a Writer with a database and a simulated Stripe of its own.
type till struct {
	*testing.T
	stripe *sim.Stripe
	writer *billing.Writer

	path  string                                // where Stripe lists what write creates
	write func(amount int64) (stripe.ID, error) // always under the same reference
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newTill(t *testing.T) *till {
	t.Parallel()
	account := must(sim.Start(sim.Options{}))
	t.Cleanup(account.Close)
	api := client.New(client.Options{
		Key: account.Key, BaseURL: account.URL, PerSecond: 100_000, Now: time.Now, Observe: func(string, int) {},
	})
	writer := &billing.Writer{DB: dbtest.New(t), Stripe: api, Log: slog.New(slog.DiscardHandler)}
	return &till{T: t, stripe: account, writer: writer}
}

func (t *till) sessions() *till {
	t.path = "/v1/checkout/sessions"
	t.write = func(amount int64) (stripe.ID, error) {
		session, err := t.writer.Session(t.Context(), billing.SessionRequest{
			Reference:  reference,
			Items:      []billing.Item{{PriceData: &billing.PriceData{Name: "Mug", UnitAmount: &amount, Currency: "usd"}}},
			SuccessURL: "https://example.com/thanks",
		})
		return session.ID, err
	}
	return t
}

func (t *till) intents() *till {
	t.path = "/v1/payment_intents"
	t.write = func(amount int64) (stripe.ID, error) {
		request := billing.IntentRequest{Reference: reference, Amount: billing.Positive(amount), Currency: "usd"}
		intent, err := t.writer.Intent(t.Context(), request)
		return intent.ID, err
	}
	return t
}

func (t *till) refunds() *till {
	payment := t.stripe.Pay(sim.Payment{Amount: 5000}).PaymentIntent
	t.path = "/v1/refunds"
	t.write = func(amount int64) (stripe.ID, error) {
		request := billing.RefundRequest{Reference: reference, PaymentIntent: payment, Amount: billing.Positive(amount)}
		refund, err := t.writer.Refund(t.Context(), request)
		return refund.ID, err
	}
	return t
}

// eachWrite runs a test for each kind of write.
func eachWrite(t *testing.T, test func(t *till)) {
	t.Run("session", func(t *testing.T) { test(newTill(t).sessions()) })
	t.Run("intent", func(t *testing.T) { test(newTill(t).intents()) })
	t.Run("refund", func(t *testing.T) { test(newTill(t).refunds()) })
}

func (t *till) wantWritten(amount int64) stripe.ID {
	t.Helper()
	id, err := t.write(amount)
	if err != nil {
		t.Fatalf("write %d: %v", amount, err)
	}
	return id
}

func (t *till) wantCode(amount int64, want billing.Code) {
	t.Helper()
	_, err := t.write(amount)
	if failure, ok := errors.AsType[*billing.Error](err); !ok || failure.Code != want {
		t.Fatalf("write %d: have %#v, want the code %s", amount, err, want)
	}
}

// wantAtStripe expects Stripe to hold exactly these objects, newest first.
func (t *till) wantAtStripe(want ...stripe.ID) {
	t.Helper()
	var have []stripe.ID
	for answer, err := range t.writer.Stripe.List(t.Context(), t.path, nil) {
		var id stripe.ID
		if err := errors.Join(err, json.Unmarshal(answer.JSON, &id)); err != nil {
			t.Fatal(err)
		}
		have = append(have, id)
	}
	if !slices.Equal(have, want) {
		t.Errorf("Stripe has %v, want %v", have, want)
	}
}

// failOnce gives the next POST a fault. If outage is set, every request after it fails too.
func (t *till) failOnce(fault sim.Fault, outage bool) {
	var struck atomic.Bool
	t.stripe.SetFault(func(r sim.Request) sim.Fault {
		switch {
		case r.Method == http.MethodPost && !struck.Swap(true):
			return fault
		case outage && struck.Load():
			return sim.ErrorBefore
		}
		return sim.NoFault
	})
}

// loseRecord leaves the database as a backup from before the write would.
func (t *till) loseRecord() {
	dbtest.Write(t, t.writer.DB, func(tx *db.Tx) error { return tx.Exec(`DELETE FROM writes`) })
}

var passingFaults = map[string]sim.Fault{
	"lost answer":    sim.AnswerLost,
	"500 before":     sim.ErrorBefore,
	"500 afterwards": sim.ErrorAfter,
	"rate limit":     sim.RateLimited,
}

func TestOnePassingFaultIsRiddenOut(t *testing.T) {
	for name, fault := range passingFaults {
		t.Run(name, func(t *testing.T) {
			eachWrite(t, func(t *till) {
				t.failOnce(fault, false)
				t.wantAtStripe(t.wantWritten(1000))
			})
		})
	}
}

func TestAnUnknownOutcomeIsSettledAfterTheKeyHasExpired(t *testing.T) {
	for name, fault := range passingFaults {
		if fault == sim.RateLimited {
			continue // it leaves no doubt
		}
		t.Run(name, func(t *testing.T) {
			eachWrite(t, func(t *till) {
				t.failOnce(fault, true)
				t.wantCode(1000, billing.OutcomeUnknown)
				t.wantCode(1200, billing.ReferenceConflict)

				t.stripe.SetFault(nil)
				t.stripe.ForgetIdempotencyKeys()
				t.writer.DB.Now = func() time.Time { return time.Now().AddDate(0, 1, 0) }
				t.wantAtStripe(t.wantWritten(1000))
			})
		})
	}
}

func TestARepeatFindsTheFirstObjectAndAnotherBodyConflicts(t *testing.T) {
	for name, mishap := range map[string]func(*till){
		"nothing lost": func(*till) {},
		"expired key":  func(t *till) { t.stripe.ForgetIdempotencyKeys() },
		"lost record":  (*till).loseRecord,
	} {
		t.Run(name, func(t *testing.T) {
			eachWrite(t, func(t *till) {
				first := t.wantWritten(1000)
				mishap(t)
				t.wantCode(1200, billing.ReferenceConflict)
				mishap(t)
				t.wantAtStripe(t.wantWritten(1000))
				t.wantAtStripe(first)
			})
		})
	}
}

func TestARefundIsFoundWithNeitherRecordNorKey(test *testing.T) {
	t := newTill(test).refunds()
	first := t.wantWritten(1000)
	t.loseRecord()
	t.stripe.ForgetIdempotencyKeys()
	t.wantAtStripe(t.wantWritten(1000))
	t.wantAtStripe(first)
}

// restore leaves the database as a backup from before the write would, under a new server.
func (t *till) restore() {
	t.loseRecord()
	t.writer = &billing.Writer{DB: t.writer.DB, Stripe: t.writer.Stripe, Log: t.writer.Log}
}

func TestARestoredDatabaseMakesNoSecondObjectAfterTheKeyHasExpired(t *testing.T) {
	eachWrite(t, func(t *till) {
		first := t.wantWritten(1000)
		t.restore()
		t.stripe.ForgetIdempotencyKeys()
		t.wantCode(1200, billing.ReferenceConflict)
		t.wantAtStripe(t.wantWritten(1000))
		t.wantAtStripe(first)
	})
}

func TestARestoredDatabaseFindsTheSessionThatReplacedAnExpiredOne(test *testing.T) {
	t := newTill(test).sessions()
	first := t.wantWritten(1000)
	t.stripe.ExpireCheckout(string(first))
	second := t.wantWritten(1000)
	t.restore()
	t.stripe.ForgetIdempotencyKeys()
	t.wantAtStripe(t.wantWritten(1000), first)

	t.stripe.ExpireCheckout(string(second))
	t.wantAtStripe(t.wantWritten(1000), second, first)
}

func TestForgottenSalesAreListedOncePerStart(test *testing.T) {
	t := newTill(test)
	for _, reference := range []string{"a", "b", "c"} {
		must(t.writer.Intent(t.Context(), billing.IntentRequest{Reference: reference, Amount: 900, Currency: "usd"}))
	}
	if reads := t.stripe.Reads(); reads != 1 {
		t.Errorf("three sales took %d reads", reads)
	}
}

func TestACaptureHappensOnce(t *testing.T) {
	for name, fault := range passingFaults {
		t.Run(name, func(test *testing.T) {
			t := newTill(test)
			payment := t.stripe.Pay(sim.Payment{Amount: 5000, Outcome: sim.Authorised}).PaymentIntent
			request := billing.CaptureRequest{Reference: reference, PaymentIntent: payment, Amount: 3000}
			t.failOnce(fault, false)
			first := must(t.writer.Capture(t.Context(), request))
			t.restore()
			t.stripe.ForgetIdempotencyKeys()
			sent := t.stripe.Writes()
			again := must(t.writer.Capture(t.Context(), request))
			if first.Amount != 3000 || first.Status != stripe.Succeeded || again != first || t.stripe.Writes() != sent {
				t.Errorf("have %+v, then %+v after %d more requests", first, again, t.stripe.Writes()-sent)
			}
			request.Amount = 2000
			_, err := t.writer.Capture(t.Context(), request)
			if failure, ok := errors.AsType[*billing.Error](err); !ok || failure.Code != billing.ReferenceConflict {
				t.Errorf("another amount gave %v", err)
			}
		})
	}
}

func TestCallersAtOnceCauseOneSend(t *testing.T) {
	eachWrite(t, func(t *till) {
		ids := make([]stripe.ID, 8)
		var callers sync.WaitGroup
		for i := range ids {
			callers.Go(func() { ids[i] = must(t.write(1000)) })
		}
		callers.Wait()
		t.wantAtStripe(slices.Compact(ids)...)
		if sent := t.stripe.Writes(); sent != 1 {
			t.Errorf("%d requests were sent", sent)
		}
	})
}

func TestNothingIsSentThatCouldNotBeRecorded(t *testing.T) {
	eachWrite(t, func(t *till) {
		dbtest.Write(t, t.writer.DB, func(tx *db.Tx) error {
			return tx.Exec(`CREATE TRIGGER broken BEFORE INSERT ON writes BEGIN SELECT raise(ABORT, 'out of order'); END`)
		})
		if _, err := t.write(1000); err == nil || !strings.Contains(err.Error(), "out of order") {
			t.Errorf("the write gave %v", err)
		}
		t.wantAtStripe()
	})
}

func TestAFailureThatCreatedNothingLeavesTheReferenceFree(t *testing.T) {
	eachWrite(t, func(t *till) {
		t.failOnce(sim.Forbidden, false)
		t.wantCode(1000, billing.StripeUnavailable)
		t.wantAtStripe(t.wantWritten(1200))
	})
}

func TestAMalformedRequestIsNotSent(test *testing.T) {
	t := newTill(test).intents()
	t.wantCode(0, billing.InvalidParameter)
	if sent := t.stripe.Requests(); len(sent) > 0 {
		t.Errorf("Stripe was asked %v", sent)
	}
}

func TestARefusedRequestCanBeCorrected(test *testing.T) {
	t := newTill(test).refunds()
	t.wantCode(9000, billing.StripeRefused)
	t.wantAtStripe(t.wantWritten(1000))
}

func TestAnObjectThatCannotBeReadIsNotCreatedAgain(t *testing.T) {
	eachWrite(t, func(t *till) {
		first := t.wantWritten(1000)
		t.stripe.SetFault(func(sim.Request) sim.Fault { return sim.Missing })
		t.wantCode(1000, billing.StripeUnavailable)
		t.stripe.SetFault(nil)
		t.wantAtStripe(first)
	})
}

func TestWritesAreOffWithoutAKey(t *testing.T) {
	eachWrite(t, func(t *till) {
		t.writer.Stripe = nil
		t.wantCode(1000, billing.NoStripeKey)
	})
}

func TestAnExpiredSessionIsReplacedOnce(test *testing.T) {
	t := newTill(test).sessions()
	first := t.wantWritten(1000)
	t.stripe.ExpireCheckout(string(first))
	second := t.wantWritten(1000)
	t.loseRecord()
	t.wantAtStripe(t.wantWritten(1000), first)
	t.wantAtStripe(second, first)
}

func TestAPaidReferenceCannotBePaidAgain(test *testing.T) {
	t := newTill(test).sessions()
	body := t.stripe.Pay(sim.Payment{OrderID: reference}).Events.First("payment_intent.succeeded").Body
	event := must(stripe.ReadEvent(body, ledger.KindOf))
	dbtest.Write(t, t.writer.DB, func(tx *db.Tx) error {
		_, err := new(ledger.Ledger).Apply(tx, ledger.Update{Objects: &event.Objects, Event: event})
		return err
	})
	t.wantCode(1000, billing.AlreadyPaid)
	t.wantAtStripe()
}
