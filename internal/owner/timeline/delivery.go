package timeline

import (
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
)

// DeliveryOf returns where a message stands, without the history that its timeline has.
func DeliveryOf(q db.Querier, m outbox.Message) (Delivery, error) {
	d := Delivery{
		Ref:   Ref{Message: m.ID},
		Title: "To your app: " + MessageName(m.Type),
		Type:  m.Type,
		At:    m.Timestamp,
		State: m.Callback,
	}
	var err error
	if m.Callback == outbox.Owed {
		d.Job, err = db.Maybe(job.Get(q, m.Job()))
	}
	if err == nil && m.Type == outbox.SubscriptionChanged {
		d.News, err = subscriptionNews(q, m)
	}
	return d, err
}

// subscriptionNews says what a subscription.changed tells the app that the one before it did not.
func subscriptionNews(q db.Querier, m outbox.Message) (string, error) {
	filter := outbox.MessageFilter{Type: m.Type, Sale: m.Sale, NewestFirst: true}
	earlier, err := outbox.Messages(q, filter, db.Page{Limit: 1, After: m.ID})
	if err != nil {
		return "", err
	}
	var now, before ledger.Subscription
	if err := (db.JSON{V: &now}).Scan(string(m.Data)); err != nil {
		return "", db.Wrap(err, "read message %s", m.ID)
	}
	if len(earlier.Data) == 0 {
		return "Its first state: " + Words(now.Status), nil
	}
	if err := (db.JSON{V: &before}).Scan(string(earlier.Data[0].Data)); err != nil {
		return "", db.Wrap(err, "read message %s", earlier.Data[0].ID)
	}
	if changes := now.ChangesSince(&before); changes != "" {
		return "It " + changes, nil
	}
	return "Told again, in case the app missed a change", nil
}
