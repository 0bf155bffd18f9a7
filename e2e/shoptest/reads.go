package shoptest

import (
	"context"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner"
	"paidonce/internal/stripe"
)

// Read returns the database's read pool.
func (s *Shop) Read() db.Querier { return s.DB.Read(context.Background()) }

// Status reads the shop's figures.
func (s *Shop) Status(q db.Querier) (owner.Status, error) { return owner.ReadStatus(q, s.Now()) }

// AllJobs returns every job.
func (s *Shop) AllJobs() []job.Job { return Must(db.All(s.Read(), job.Fields, job.Select)) }

// Orders returns every order, oldest first.
func (s *Shop) Orders() []ledger.Order {
	return Must(db.All(s.Read(), ledger.OrderFields, ledger.SelectOrders+` ORDER BY created, sale`))
}

// OrderOf returns the order that a Stripe object belongs to.
func (s *Shop) OrderOf(id string) ledger.Order {
	s.T.Helper()
	order, err := ledger.GetOrder(s.Read(), ledger.OrderID(id))
	if err != nil {
		s.T.Errorf("order of %s: %v", id, err)
	}
	return order
}

// Event returns a stored event.
func (s *Shop) Event(id string) inbox.Event { return Must(inbox.Get(s.Read(), stripe.ID(id))) }

// Messages returns the messages of the given types, or of all, oldest first.
func (s *Shop) Messages(types ...outbox.MessageType) (all []outbox.Message) {
	for page := (db.Page{}); ; {
		list := Must(outbox.Messages(s.Read(), outbox.MessageFilter{}, page))
		if all = append(all, list.Data...); !list.HasMore {
			return slices.DeleteFunc(all, func(m outbox.Message) bool { return len(types) > 0 && !slices.Contains(types, m.Type) })
		}
		page.After = all[len(all)-1].ID
	}
}

// Told returns the types of an order's messages.
func (s *Shop) Told(o ledger.Order) (types []outbox.MessageType) {
	for _, m := range Must(outbox.Messages(s.Read(), outbox.MessageFilter{Sale: o.Sale}, db.Page{})).Data {
		if m.Type != outbox.SubscriptionChanged {
			types = append(types, m.Type)
		}
	}
	return types
}

// OpenAlerts returns the open alerts of a kind that are due to show.
func (s *Shop) OpenAlerts(kind alert.Kind) []alert.Alert {
	return Must(alert.Open(s.Read(), kind, s.Now(), db.MaxLimit))
}
