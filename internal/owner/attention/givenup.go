package attention

import (
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner/timeline"
)

// reminderTime is how long the owner is reminded of an order.paid that they gave up on. It was their own decision,
// so it raises no alert. The order's own page says so for as long as it is true.
const reminderTime = 7 * 24 * time.Hour

// Undelivered returns the newest paid orders whose order.paid the owner has lately given up on.
func (r Reader) Undelivered(q db.Querier, now time.Time, limit int) (db.List[Item], error) {
	filter := outbox.MessageFilter{Type: outbox.OrderPaid, Callback: outbox.Dismissed, NewestFirst: true}
	messages, err := outbox.Messages(q, filter, db.Page{})
	if err != nil {
		return db.List[Item]{}, err
	}
	isRecentAction := func(h history.Entry) bool { return h.Kind == history.Action && now.Sub(h.At) < reminderTime }
	var items []Item
	for _, m := range messages.Data {
		past, err := history.Of(q, history.Topic(job.Callback), m.Seq)
		if err != nil {
			return db.List[Item]{}, err
		}
		if !slices.ContainsFunc(past, isRecentAction) {
			continue
		}
		found, err := undelivered(q, m.Sale, timeline.Ref{Message: m.ID}, m.Timestamp)
		if err != nil {
			return db.List[Item]{}, err
		}
		items = append(items, found...)
	}
	return first(limit, items, false), nil
}

// undeliveredIn returns the item about a sale's order.paid, if that was given up on.
func undeliveredIn(q db.Querier, sale int64, t *timeline.Timeline) ([]Item, error) {
	for _, d := range t.Deliveries {
		if d.Type == outbox.OrderPaid && d.State == outbox.Dismissed {
			return undelivered(q, sale, d.Ref, d.At)
		}
	}
	return nil, nil
}

// undelivered returns the item about an order.paid that was given up on, or none if the buyer is owed nothing now.
func undelivered(q db.Querier, sale int64, message timeline.Ref, recorded time.Time) ([]Item, error) {
	o, err := db.Maybe(ledger.OrderOf(q, sale))
	if o == nil || o.Status != ledger.Paid {
		return nil, err
	}
	item := Item{
		Kind:  alert.Unfulfilled,
		Title: "A buyer paid, and your app was never told",
		Text: "The message that has this order fulfilled was given up on. " +
			"The buyer gets nothing from your app, unless you send it after all or deliver by hand.",
		Since:   recorded,
		GivenUp: true,
		Ref:     message,
	}
	err = item.addSale(q, sale)
	return []Item{item}, err
}
