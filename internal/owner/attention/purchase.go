package attention

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner/search"
	"paidonce/internal/stripe"
)

// This file finds the purchase that an item is about, and gathers the stuck work of one purchase into one item.

// jobsPerPurchase is how many stuck jobs are read for each purchase that is to be shown.
const jobsPerPurchase = 8

// OpenByPurchase is Open, with all the stuck work of a purchase in one item.
func (r Reader) OpenByPurchase(q db.Querier, now time.Time, limit int, kinds ...alert.Kind) ([]Group, error) {
	stuck, err := r.Open(q, now, limit*jobsPerPurchase, alert.Dead, alert.Failing)
	if err != nil {
		return nil, err
	}
	var work []Item
	hasMore := map[alert.Kind]bool{}
	for _, group := range stuck {
		work = append(work, group.Data...)
		hasMore[group.Kind] = group.HasMore
	}
	work = byPurchase(work)

	var groups []Group
	for _, kind := range kinds {
		if kind != alert.Dead && kind != alert.Failing {
			others, err := r.Open(q, now, limit, kind)
			if err != nil {
				return nil, err
			}
			groups = append(groups, others...)
			continue
		}
		items := slices.DeleteFunc(slices.Clone(work), func(item Item) bool { return item.Kind != kind })
		if len(items) > 0 {
			groups = append(groups, Group{kind, first(limit, items, hasMore[kind])})
		}
	}
	return groups, nil
}

// StuckByPurchase is Stuck, with all the work of a purchase in one item.
func (r Reader) StuckByPurchase(q db.Querier, limit int) (db.List[Item], error) {
	work, err := r.Stuck(q, limit*jobsPerPurchase)
	return first(limit, byPurchase(work.Data), work.HasMore), err
}

func first(limit int, items []Item, hasMore bool) db.List[Item] {
	return db.List[Item]{Data: items[:min(limit, len(items))], HasMore: hasMore || len(items) > limit}
}

// byPurchase puts each item into the first one that is about the same purchase.
func byPurchase(items []Item) (gathered []Item) {
	for _, item := range items {
		gathered = append(gathered, item)
		// An item can be the link between two that had nothing in common so far, so every earlier one is tried.
		at := len(gathered) - 1
		for i := at - 1; i >= 0; i-- {
			if gathered[i].sharesPurchase(gathered[at]) {
				gathered[i].absorb(gathered[at])
				gathered, at = slices.Delete(gathered, at, at+1), i
			}
		}
	}
	return gathered
}

func (item *Item) sharesPurchase(other Item) bool {
	return slices.ContainsFunc(other.purchase, func(name string) bool { return slices.Contains(item.purchase, name) })
}

func (item *Item) absorb(other Item) {
	item.purchase = append(item.purchase, other.purchase...)
	item.Order = cmp.Or(item.Order, other.Order)
	item.Buyer = cmp.Or(item.Buyer, other.Buyer)
	item.Total = cmp.Or(item.Total, other.Total)
	rest := other.Also
	other.Also = nil
	item.Also = append(append(item.Also, other), rest...)
}

// addSale says who bought, and for how much, as far as the ledger knows.
func (item *Item) addSale(q db.Querier, sale int64) error {
	if sale == 0 {
		return nil
	}
	item.purchase = append(item.purchase, fmt.Sprint("sale ", sale))
	o, err := db.Maybe(ledger.OrderOf(q, sale))
	if err != nil {
		return err
	}
	if o != nil {
		item.Order, item.Buyer, item.Total = o.ID, cmp.Or(o.Name, o.Email, item.Buyer), &o.Total
		return nil
	}
	p, err := db.Maybe(ledger.UnmatchedOf(q, sale))
	if p != nil {
		item.Buyer, item.Total = cmp.Or(p.Name, p.Email, item.Buyer), &p.Total
	}
	return err
}

// These are where Stripe's objects give their amount, and name the other objects of their purchase.
var (
	amountPaths = []string{"amount_total", "amount_due", "amount", "amount_paid"}
	linkPaths   = []string{"id", "payment_intent", "payment.payment_intent", "charge", "invoice", "latest_invoice"}
)

// addPayload does for a stuck event what addSale does, since its purchase may not be in the ledger yet. The payload
// is not read as the ledger reads it, which may be the very thing that fails.
func (item *Item) addPayload(q db.Querier, e inbox.Event) error {
	payload, err := inbox.Payload(q, e.Seq)
	if errors.Is(err, inbox.ErrPruned) {
		return nil
	} else if err != nil {
		return err
	}
	item.Buyer = stripe.Text(search.BuyerIn(payload))
	object := gjson.GetBytes(payload, "data.object")
	currency := money.Currency(object.Get("currency").Str)
	for _, path := range amountPaths {
		if amount := object.Get(path); amount.Type == gjson.Number && currency != "" {
			item.Total = new(currency.Of(amount.Int()))
			break
		}
	}
	var sale int64
	for _, path := range linkPaths {
		id := object.Get(path).Str
		if id == "" {
			continue
		}
		item.purchase = append(item.purchase, id)
		known, err := ledger.SaleOf(q, stripe.ID(id))
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
		sale = cmp.Or(sale, known)
	}
	return item.addSale(q, sale)
}
