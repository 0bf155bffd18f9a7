package callback

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// currentData returns a message's order or subscription as it now is.
func currentData(q db.Querier, m outbox.Message) (jsontext.Value, error) {
	if m.Type == outbox.BalanceDepleted {
		return m.Data, nil // It tells of a moment, and holds no state that an app could store.
	}
	var current any
	var err error
	if m.Type == outbox.SubscriptionChanged {
		current, err = db.One(q, ledger.SubscriptionFields, ledger.SelectSubscriptions+` WHERE sale = ?`, m.Sale)
	} else {
		current, err = currentOrder(q, m)
	}
	if err != nil {
		return nil, fmt.Errorf("read the present state for message %s: %w", m.ID, err)
	}
	return json.Marshal(current, stripe.Lenient, json.Deterministic(true))
}

// currentOrder keeps the message's own url, since that is not stored with the order.
func currentOrder(q db.Querier, m outbox.Message) (ledger.Order, error) {
	var told struct {
		URL stripe.Text `json:"url"`
	}
	if err := json.Unmarshal(m.Data, &told, stripe.Lenient); err != nil {
		return ledger.Order{}, err
	}
	o, err := ledger.OrderOf(q, m.Sale)
	o.URL = told.URL
	return o, err
}
