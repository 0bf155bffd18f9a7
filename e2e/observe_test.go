package e2e

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
	"paidonce/internal/ledger"
	"paidonce/internal/ledger/access"
	"paidonce/internal/outbox"
)

// This file puts a real ledger into the model's terms, and compares the two.

// compareWith names the ways in which the ledger departs from the model.
func (s *testShop) compareWith(want model.Ledger) error {
	paid := map[int64]int{}
	for _, m := range s.Messages(outbox.OrderPaid) {
		paid[m.Sale]++
	}
	var orders []model.ObservedOrder
	var items []model.Item
	for _, o := range s.Orders() {
		orders = append(orders, model.ObservedOrder{PaidMessages: paid[o.Sale], Order: modelOrder(o), Breakdown: breakdownOf(o)})
		for _, item := range o.Items {
			items = append(items, model.Item{Price: string(item.Price), Plan: string(item.Plan)})
		}
	}
	if err := want.CheckOrders(orders); err != nil {
		return err
	}
	if counted := must(s.Status(s.Read())).Orders; counted != int64(len(orders)) {
		return fmt.Errorf("the running total counts %d orders, and there are %d", counted, len(orders))
	}

	var subscriptions []model.Subscription
	for _, sub := range must(ledger.Subscriptions(s.Read(), ledger.SubscriptionFilter{}, db.Page{})).Data {
		subscriptions = append(subscriptions, modelSubscription(sub, want.Plans))
		for _, item := range sub.Items {
			items = append(items, model.Item{Price: string(item.Price), Plan: string(item.Plan)})
		}
	}
	return errors.Join(
		sameSet("unmatched payments", s.modelUnmatched(), want.Unmatched),
		sameSet("subscriptions", subscriptions, want.Subscriptions),
		want.Plans.CheckItems(items),
		want.CheckEntries(s.modelEntries()),
	)
}

func modelOrder(o ledger.Order) model.Order {
	return model.Order{
		Session: string(o.CheckoutSession), PaymentIntent: string(o.PaymentIntent), Invoice: string(o.Invoice),
		Subscription: string(o.Subscription), Status: model.Status(o.Status), Amount: o.Total.Amount,
		AmountRefunded: o.AmountRefunded, Currency: string(o.Total.Currency), Email: string(o.Email),
		Reference: string(o.Reference), ClientReferenceID: string(o.ClientReferenceID),
	}
}

func breakdownOf(o ledger.Order) model.Breakdown {
	var public struct {
		Discount int64 `json:"amount_discount"`
		Tax      int64 `json:"amount_tax"`
		Shipping int64 `json:"amount_shipping"`
	}
	must(0, json.Unmarshal(must(json.Marshal(o)), &public))
	return model.Breakdown(public)
}

func modelSubscription(sub ledger.Subscription, plans model.Plans) model.Subscription {
	terms := model.Subscription{
		ID: string(sub.ID), Status: string(sub.Status), Plan: plans.Usual(string(sub.Plan)),
		Seats: sub.Quantity, PeriodEnd: int64(sub.CurrentPeriodEnd), CancelAt: int64(sub.CancelAt),
	}
	if sub.PauseCollection != nil {
		terms.Pause = stripesim.PauseBehavior(sub.PauseCollection.Behavior)
	}
	return terms
}

func (s *testShop) modelUnmatched() (unmatched []model.Unmatched) {
	for _, p := range must(ledger.UnmatchedPayments(s.Read(), "", db.Page{})).Data {
		u := model.Unmatched{PaymentIntent: string(p.ID), Amount: p.Total.Amount, Currency: string(p.Total.Currency)}
		if p.ID == p.Invoice {
			u.PaymentIntent, u.Invoice = "", string(p.ID)
		}
		unmatched = append(unmatched, u)
	}
	return unmatched
}

// compareAccess asks for the access of every buyer, and names the ways in which the answers depart from the model.
func (s *testShop) compareAccess(want model.Ledger) error {
	var grants []model.Grant
	orders := map[ledger.OrderID]model.Order{}
	for _, o := range s.Orders() {
		orders[o.ID] = modelOrder(o)
	}
	for _, email := range model.Emails() {
		answer := must(access.Check(s.Read(), access.Question{Party: ledger.Party{Email: email}}, s.Now(), s.Config.Grace))
		for _, g := range answer.Grants {
			if g.Order != "" {
				grants = append(grants, model.OrderGrant(email, orders[g.Order]))
			} else {
				grants = append(grants, model.Grant{Email: email, Subscription: string(g.Subscription)})
			}
		}
	}
	return want.CheckGrants(grants)
}

// allEntries returns every entry, newest first.
func (s *testShop) allEntries() (all []ledger.Entry) {
	for page := (db.Page{}); ; page.After = string(all[len(all)-1].ID) {
		list := must(ledger.Entries(s.Read(), ledger.EntryFilter{}, page))
		all = append(all, list.Data...)
		if !list.HasMore {
			return all
		}
	}
}

func (s *testShop) modelEntries() (entries []model.Entry) {
	for _, e := range s.allEntries() {
		if e.Kind != ledger.FeeEntry {
			entries = append(entries, model.Entry{
				Kind: model.EntryKind(e.Kind), Amount: e.Total.Amount, Currency: string(e.Total.Currency),
				At: int64(e.At), OutsideStripe: e.OutsideStripe,
			})
		}
	}
	return entries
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
