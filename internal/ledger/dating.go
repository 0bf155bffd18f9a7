package ledger

import (
	"cmp"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// dateFromEvents finds out when a sale's money moved, if its states were stored
// without that and their payloads have been pruned. An event's type and time are kept for ever.
func (s *sale) dateFromEvents(q db.Querier) error {
	type event struct {
		kind    stripe.EventType
		object  stripe.ID
		created stripe.Time
	}
	events, err := db.All(q, func(e *event) []any { return []any{&e.kind, &e.object, &e.created} },
		`SELECT type, object, created FROM events
		WHERE sale = ? AND state = 'done' AND NOT EXISTS (SELECT 1 FROM payloads WHERE event = seq) ORDER BY created`, s.seq)
	if err != nil {
		return db.Wrap(err, "list the pruned events of sale %d", s.seq)
	}
	for _, e := range events {
		object := s.Find(e.object)
		if object == nil {
			continue
		}
		switch when := &object.When; e.kind {
		case "payment_intent.succeeded", "charge.captured", "checkout.session.async_payment_succeeded",
			"invoice.paid", "invoice.payment_succeeded", "invoice_payment.paid":
			when.Paid = cmp.Or(when.Paid, e.created)
		case "refund.failed":
			when.Undone = cmp.Or(when.Undone, e.created)
		case "charge.dispute.funds_withdrawn":
			when.Withdrawn = cmp.Or(when.Withdrawn, e.created)
		case "charge.dispute.funds_reinstated":
			when.Reinstated = cmp.Or(when.Reinstated, e.created)
		case "charge.dispute.closed":
			when.Closed = cmp.Or(when.Closed, e.created)
		}
	}
	return nil
}
