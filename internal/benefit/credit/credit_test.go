package credit_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"paidonce/internal/benefit/credit"
	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// books is a ledger and its credits, which take events straight from a simulated Stripe.
type books struct {
	*testing.T
	stripe   *sim.Stripe
	file     *dbtest.File
	ledger   *ledger.Ledger
	accounts credit.Accounts
}

func openBooks(t *testing.T) *books {
	t.Parallel()
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	b := &books{T: t, stripe: sim.New(sim.Options{Now: now})}
	path := filepath.Join(t.TempDir(), "shop.db")
	if err := db.Migrate(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	b.file = must(dbtest.Open(path, b.stripe.Now))
	t.Cleanup(func() { b.file.Close() })
	b.ledger = &ledger.Ledger{
		Installed: stripe.Time(now.Unix() - 1),
		Joined:    credit.Move,
		Granted:   b.accounts.Grant,
	}
	return b
}

func (b *books) read() db.Querier { return b.file.Read(b.Context()) }

func (b *books) write(fn func(*db.Tx) error) { dbtest.Write(b, b.file.DB, fn) }

func (b *books) play(r sim.Result) sim.Result {
	for _, event := range r.Events {
		e := must(stripe.ReadEvent(event.Body, ledger.KindOf))
		if ledger.KindOf(e.Type) == "" {
			continue
		}
		b.write(func(tx *db.Tx) error {
			_, err := b.ledger.Apply(tx, ledger.Update{Objects: &e.Objects, Event: e})
			return err
		})
	}
	return r
}

func (b *books) restartAndRebuild() {
	b.file.Close()
	b.file = must(dbtest.Open(b.file.Path, b.stripe.Now))
	b.write(func(tx *db.Tx) error {
		for _, sale := range must(ledger.SalesAfter(tx, 0, 1000)) {
			must(b.ledger.Rebuild(tx, ledger.Rereading{Sale: sale}))
		}
		return nil
	})
}

func (b *books) spend(r credit.Request) (s credit.Spend, err error) {
	err = b.file.Write(b.Context(), func(tx *db.Tx) (err error) {
		s, err = b.accounts.Spend(tx, r)
		return err
	})
	return s, err
}

func (b *books) reverse(id string) {
	b.write(func(tx *db.Tx) error {
		_, err := b.accounts.Reverse(tx, id)
		return err
	})
}

func (b *books) balance(buyer ledger.Party) (total credit.Amount) {
	for _, balance := range must(credit.Balances(b.read(), buyer, b.stripe.Now())) {
		total += balance.Balance
	}
	return total
}

func (b *books) buyAs(email, clientReference string) sim.Result {
	return b.play(b.stripe.Checkout(sim.Checkout{
		Buyer:             sim.Buyer{Email: email},
		ClientReferenceID: clientReference,
		Metadata:          sim.Metadata{"paidonce_credits": "10"},
	}))
}

func TestTypingAStrangersAddressReachesNoneOfTheirCredits(t *testing.T) {
	b := openBooks(t)
	b.buyAs("owner@example.com", "user_1")
	stranger := b.buyAs("owner@example.com", "user_2")
	if _, err := b.spend(credit.Request{ClientReferenceID: "user_2", Reference: "a", Amount: 1001}); err == nil {
		t.Fatal("the stranger spent more than they bought")
	}
	must(b.spend(credit.Request{ClientReferenceID: "user_2", Reference: "a", Amount: 1000}))
	b.play(b.stripe.Refund(stranger.PaymentIntent, 2000))
	for buyer, want := range map[ledger.Party]credit.Amount{
		{ClientReferenceID: "user_1"}: 1000,
		{Email: " Owner@Example.com"}: 1000,
		{ClientReferenceID: "user_2"}: -1000,
	} {
		if got := b.balance(buyer); got != want {
			t.Errorf("the balance of %+v is %v, want %v", buyer, got, want)
		}
	}
}

func TestAFailedRefundReturnsCreditsToTheLotThatPaidTheDebt(t *testing.T) {
	b := openBooks(t)
	buyer := ledger.Party{ClientReferenceID: "user_1"}
	first := b.buyAs("", "user_1")
	must(b.spend(credit.Request{ClientReferenceID: "user_1", Reference: "a", Amount: 1000}))
	refund := b.play(b.stripe.Refund(first.PaymentIntent, 2000)).Refund
	second := b.buyAs("", "user_1")
	if got := b.balance(buyer); got != 0 {
		t.Errorf("the balance is %v", got)
	}
	b.stripe.Advance(time.Hour)
	b.play(b.stripe.FailRefund(refund))
	lots := must(credit.Balances(b.read(), buyer, b.stripe.Now()))[0].Lots
	if len(lots) != 1 || lots[0].Order != ledger.OrderID("ord_"+second.PaymentIntent) || lots[0].Remaining != 1000 {
		t.Errorf("the lots are %+v", lots)
	}
}

func TestASubscriptionsCheckoutDeclaresForEachPeriod(t *testing.T) {
	b := openBooks(t)
	began := b.play(b.stripe.Checkout(sim.Checkout{
		Items:             []sim.Item{{Price: b.stripe.AddPrice(sim.Price{Amount: 1000, Interval: sim.Monthly})}},
		Metadata:          sim.Metadata{"paidonce_credits": "4 lessons"},
		ClientReferenceID: "user_1",
	}))
	b.play(b.stripe.Renew(began.Subscription, sim.Succeeds))
	b.play(b.stripe.Renew(began.Subscription, sim.Declined))
	if got := b.balance(ledger.Party{ClientReferenceID: "user_1"}); got != 800 {
		t.Errorf("the balance is %v", got)
	}
}

// BenchmarkAfterAMillionSpends has one buyer make them all, which is the worst case for that buyer's reads.
func BenchmarkAfterAMillionSpends(b *testing.B) {
	d, accounts := dbtest.New(b), credit.Accounts{}
	buyer, count := ledger.Party{ClientReferenceID: "user_1"}, 0
	spend := func(n int) {
		dbtest.Write(b, d, func(tx *db.Tx) error {
			for range n {
				count++
				must(accounts.Spend(tx, credit.Request{ClientReferenceID: "user_1", Reference: fmt.Sprint("job_", count), Amount: 1}))
			}
			return nil
		})
	}
	dbtest.Write(b, d, func(tx *db.Tx) error {
		for i := range 100 {
			must(accounts.Give(tx, credit.Request{ClientReferenceID: "user_1", Reference: fmt.Sprint(i), Amount: 10_000}, 0))
		}
		_, err := accounts.Give(tx, credit.Request{ClientReferenceID: "user_1", Reference: "last", Amount: 1e9}, 0)
		return err
	})
	// Spending from a hundred open lots would make this slow to set up, so their rows are written directly.
	dbtest.Write(b, d, func(tx *db.Tx) error {
		return tx.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
			INSERT INTO spends (seq, reference, digest, unit, amount, balance, created, note, spent_as)
				SELECT i, 'earlier_' || i, 0, 'credits', 1, 0, 1, '', 4 FROM n;
			INSERT INTO draws (spend, lot, amount) SELECT seq, 1 + (seq - 1) / 10000, 1 FROM spends;
			UPDATE lots SET remaining = 0, open_until = 0 WHERE seq <= 100`)
	})
	b.Run("balance", func(b *testing.B) {
		for b.Loop() {
			must(credit.Balances(d.Read(b.Context()), buyer, time.Now()))
		}
	})
	b.Run("history", func(b *testing.B) {
		for b.Loop() {
			must(credit.Spends(d.Read(b.Context()), buyer, db.Page{Limit: 50}))
		}
	})
	b.Run("100 spends", func(b *testing.B) {
		for b.Loop() {
			spend(100)
		}
	})
}
