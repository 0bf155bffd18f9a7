package model

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v82"
	"pgregory.net/rapid"

	"paidonce/internal/demo/stripesim"
)

var epoch = time.Unix(1_760_000_000, 0)

func seeded(s *stripesim.Stripe, stories int) *History {
	return Play(s, rand.New(rand.NewPCG(1, 2)), stories)
}

func TestModelAgreesWithTheAPI(t *testing.T) {
	sim, err := stripesim.Start(stripesim.Options{Now: epoch})
	if err != nil {
		t.Fatal(err)
	}
	defer sim.Close()
	client := stripe.NewClient(sim.Key, stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{URL: &sim.URL})))
	ledger := seeded(sim, 400).Expect(true)

	seen := map[Status]bool{}
	for _, want := range ledger.Orders {
		seen[want.Status] = true
		seen[Duplicate] = seen[Duplicate] || want.Contested
		if want.PaymentIntent == "" || want.Uncollected {
			continue
		}
		pi, err := client.V1PaymentIntents.Retrieve(t.Context(), want.PaymentIntent, nil)
		if err != nil {
			t.Fatal(err)
		}
		paid := pi.Status == stripe.PaymentIntentStatusSucceeded
		if paid != (want.OrderPaid != MustNot) || paid && pi.AmountReceived != want.Amount {
			t.Errorf("Stripe has %s\nthe model has %+v", pi.LastResponse.RawJSON, want)
		}
	}
	if len(seen) != 8 || !seen[Duplicate] || len(ledger.Unmatched) == 0 || len(ledger.Subscriptions) == 0 {
		t.Errorf("a thin history: %v, %d unmatched, %d subscriptions", seen, len(ledger.Unmatched), len(ledger.Subscriptions))
	}
	for _, want := range ledger.Subscriptions {
		sub, err := client.V1Subscriptions.Retrieve(t.Context(), want.ID, nil)
		if err != nil {
			t.Fatal(err)
		}
		item := sub.Items.Data[0]
		plan := ledger.Plans.Usual(cmp.Or(item.Price.LookupKey, item.Price.ID))
		got := Subscription{sub.ID, string(sub.Status), plan, item.Quantity, item.CurrentPeriodEnd, sub.CancelAt, ""}
		if sub.PauseCollection != nil {
			got.Pause = stripesim.PauseBehavior(sub.PauseCollection.Behavior)
		}
		if got != want {
			t.Errorf("Stripe has %+v, the model has %+v", got, want)
		}
	}
}

// The model's entries come from the actions, and Stripe's balance transactions from the simulator's own books.
func TestEntriesAreWhatStripeHolds(t *testing.T) {
	sim := stripesim.New(stripesim.Options{Now: epoch})
	sim.SetSilent(true)
	h := seeded(sim, 1000)
	type movement struct {
		currency string
		at       int64
	}
	difference, kinds := map[movement]int64{}, map[EntryKind]bool{}
	for _, e := range h.Expect(true).Entries {
		kinds[e.Kind] = true
		if !e.OutsideStripe {
			difference[movement{e.Currency, e.At}] += e.Amount
		}
	}
	for _, moved := range sim.BalanceTransactions() {
		if !h.IsForeign(moved.PaymentIntent) {
			difference[movement{moved.Currency, moved.Created}] -= moved.Amount
		}
	}
	for m, amount := range difference {
		if amount != 0 {
			t.Errorf("the model has %d more than Stripe in %+v", amount, m)
		}
	}
	if len(kinds) != 5 {
		t.Errorf("a thin history: %v", kinds)
	}
}

func TestASeedRepeatsItsHistory(t *testing.T) {
	play := func() *History { return seeded(stripesim.New(stripesim.Options{Now: epoch}), 30) }
	if a, b := play(), play(); !reflect.DeepEqual(a.Events, b.Events) || !reflect.DeepEqual(a.Expect(true), b.Expect(true)) {
		t.Error("two plays differ")
	}
}

func TestCheckOrdersAcceptsEitherWinnerAndNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sim := stripesim.New(stripesim.Options{Now: epoch, Version: rapid.SampledFrom([]stripesim.Version{stripesim.Basil, stripesim.V2023}).Draw(t, "version")})
		h := Play(sim, SourceFunc(func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") }), 8)
		ledger := h.Expect(rapid.Bool().Draw(t, "key"))

		var observed []ObservedOrder
		fulfilled := map[string]bool{}
		for _, want := range rapid.Permutation(ledger.Orders).Draw(t, "arrival") {
			got := ObservedOrder{Order: want.Order}
			if want.Breakdown != nil {
				got.Breakdown = *want.Breakdown
			}
			if want.Status == Paid && want.Contested && fulfilled[want.Purchase] {
				got.Status = Duplicate
			} else if want.Status == Paid {
				got.PaidMessages, fulfilled[want.Purchase] = 1, true
			}
			observed = append(observed, got)
		}
		if err := ledger.CheckOrders(observed); err != nil {
			t.Fatal(err)
		}
		for i, got := range observed {
			wrong := slices.Clone(observed)
			if wrong[i].PaidMessages++; got.Status == Duplicate {
				wrong[i].Status = Paid
			}
			mayShip := got.Status == Refunded || got.Status == Disputed || got.Status == ChargedBack
			if !mayShip && ledger.CheckOrders(wrong) == nil {
				t.Fatalf("accepted one order.paid too many for %+v", got)
			}
			if ledger.CheckOrders(slices.Delete(slices.Clone(observed), i, i+1)) == nil {
				t.Fatalf("accepted the loss of %+v", got)
			}
		}
	})
}
