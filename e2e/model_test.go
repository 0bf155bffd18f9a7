package e2e

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

var versions = []stripesim.Version{stripesim.Basil, stripesim.V2023, stripesim.Clover}

// By default the histories are few and always the same. -rapid.checks and
// -rapid.seed explore further.
func init() {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

func TestLedgerEqualsModel(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		rapid.Check(t, func(t *rapid.T) {
			sim := newStripe(t, stripesim.Options{Version: rapid.SampledFrom(versions).Draw(t, "version"), Now: time.Now().Add(-time.Hour)})
			source := model.SourceFunc(func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") })
			h := model.Play(sim, source, rapid.IntRange(1, 4).Draw(t, "stories"))
			t.Log(strings.Join(h.Steps, "\n"))

			deliveries := slices.DeleteFunc(slices.Clone(h.Events), func(e stripesim.Event) bool { return !actedOn(e) })
			for _, e := range deliveries {
				if rapid.IntRange(0, 4).Draw(t, "repeat") == 4 {
					deliveries = append(deliveries, e)
				}
			}
			s := newTestShop(t, setup{Key: key, Sim: sim})
			for _, i := range rapid.Permutation(indexes(len(deliveries))).Draw(t, "order") {
				t.Log("deliver ", deliveries[i].Type, " ", deliveries[i].Created)
				s.Deliver(deliveries[i])
				if !key { // with a key, the jobs are left to race
					s.Drain()
				}
			}
			s.Drain()
			if err := cmp.Or(s.compareWith(h.Expect(key)), s.compareMessages(h, key)); err != nil {
				t.Fatal(err)
			}
		})
	})
}

func indexes(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

func actedOn(e stripesim.Event) bool {
	return slices.ContainsFunc(ledger.EventTypes(), func(t stripe.EventType) bool { return string(t) == e.Type })
}

// compareWith names the ways in which the ledger departs from the model.
func (s *testShop) compareWith(want model.Ledger) error {
	paid := map[int64]int{}
	for _, m := range s.Messages(outbox.OrderPaid) {
		paid[m.Sale]++
	}
	var orders []model.ObservedOrder
	for _, o := range s.Orders() {
		orders = append(orders, model.ObservedOrder{PaidMessages: paid[o.Sale], Order: modelOrder(o)})
	}
	if err := want.CheckOrders(orders); err != nil {
		return err
	}
	if counted := must(s.Status(s.Read())).Orders; counted != int64(len(orders)) {
		return fmt.Errorf("the running total counts %d orders, and there are %d", counted, len(orders))
	}

	var unmatched []model.Unmatched
	for _, p := range must(ledger.UnmatchedPayments(s.Read(), "", db.Page{})).Data {
		u := model.Unmatched{PaymentIntent: string(p.ID), Amount: p.Total.Amount, Currency: string(p.Total.Currency)}
		if p.ID == p.Invoice {
			u.PaymentIntent, u.Invoice = "", string(p.ID)
		}
		unmatched = append(unmatched, u)
	}
	var subscriptions []model.Subscription
	for _, sub := range must(ledger.Subscriptions(s.Read(), ledger.SubscriptionFilter{}, db.Page{})).Data {
		subscriptions = append(subscriptions, model.Subscription{ID: string(sub.ID), Status: string(sub.Status), Plan: string(sub.Plan),
			Seats: sub.Quantity, PeriodEnd: int64(sub.CurrentPeriodEnd), CancelAt: int64(sub.CancelAt)})
	}
	return cmp.Or(sameSet("unmatched payments", unmatched, want.Unmatched), sameSet("subscriptions", subscriptions, want.Subscriptions))
}

func modelOrder(o ledger.Order) model.Order {
	return model.Order{
		Session: string(o.CheckoutSession), PaymentIntent: string(o.PaymentIntent), Invoice: string(o.Invoice),
		Subscription: string(o.Subscription), Status: model.Status(o.Status), Amount: o.Total.Amount,
		AmountRefunded: o.AmountRefunded, Currency: string(o.Total.Currency), Email: string(o.Email),
		Reference: string(o.Reference),
	}
}

// compareMessages names the ways in which the recorded messages depart from the model.
// It reads each message from its JSON, as the shop's app would.
func (s *testShop) compareMessages(h *model.History, key bool) error {
	orders := map[int64]model.Order{}
	for _, o := range s.Orders() {
		orders[o.Sale] = modelOrder(o)
	}
	var messages []model.Message
	for _, m := range s.Messages() {
		message := model.Message{Type: model.MessageType(m.Type), Order: orders[m.Sale]}
		if err := json.Unmarshal(m.Data, &message.Data); err != nil {
			return fmt.Errorf("read message %s: %w", m.ID, err)
		}
		messages = append(messages, message)
	}
	return h.CheckMessages(messages, key)
}

func sameSet[T comparable](what string, have, want []T) error {
	if len(have) != len(want) || slices.ContainsFunc(want, func(v T) bool { return !slices.Contains(have, v) }) {
		return fmt.Errorf("%s are %+v, want %+v", what, have, want)
	}
	return nil
}
