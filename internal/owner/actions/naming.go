package actions

import (
	"cmp"
	"errors"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
)

// A result names what was acted on, so that an owner who pressed the wrong button can see that.

// forBuyer returns words such as " for Ada Sample", or none if a sale has no known buyer.
func forBuyer(q db.Querier, sale int64) (string, error) {
	order, orderErr := db.Maybe(ledger.OrderOf(q, sale))
	payment, paymentErr := db.Maybe(ledger.UnmatchedOf(q, sale))
	var words string
	switch {
	case order != nil:
		words = " for " + cmp.Or(string(order.Name), string(order.Email), string(order.ID))
	case payment != nil:
		words = " for " + cmp.Or(string(payment.Name), string(payment.Email), string(payment.ID))
	}
	return words, errors.Join(orderErr, paymentErr)
}

// nameWork returns words such as "the mail for Ada Sample".
func (a Actions) nameWork(q db.Querier, key job.Key) (string, error) {
	about, err := a.Jobs.About(q, key)
	if err != nil {
		return "", err
	}
	work := "the job " + key.String()
	switch {
	case about.Event != "":
		work = "the event " + about.Event
	case about.Message != "":
		work = "the message to your app"
	case about.Mail != 0:
		work = "the mail"
	}
	buyer, err := forBuyer(q, about.Sale)
	return work + buyer, err
}

// nameAlert returns an alert's headline, and whom or what it is about.
func (a Actions) nameAlert(q db.Querier, named alert.Alert) (string, error) {
	title := "“" + named.Kind.Title() + "”"
	if key, ok := named.Job(); ok {
		work, err := a.nameWork(q, key)
		return title + " about " + work, err
	}
	buyer, err := forBuyer(q, named.Sale)
	return title + buyer, err
}
