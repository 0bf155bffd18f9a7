package outbox

import (
	"paidonce/internal/db"
)

// undoneBy gives, for each type of message that can stop being true, the type that says so. It leaves out
// order.paid, which is held for as long as it is not true.
var undoneBy = map[MessageType]MessageType{
	OrderPaymentFailed: OrderPaid,
	OrderRefunded:      OrderRefundFailed,
	OrderRefundFailed:  OrderRefunded,
	OrderDisputed:      OrderDisputeClosed,
	OrderDisputeClosed: OrderDisputed,
	OrderShipped:       OrderUnshipped,
	OrderUnshipped:     OrderShipped,
}

// Sequel is what became of a message's order or subscription after the message was recorded.
type Sequel struct {
	// Overtaken is set if a later message has had its turn: it was tried, given up on, or never queued. The app
	// may then hear nothing new after this one, so this one must not carry the state of its own time.
	Overtaken bool
	// Undone is set if a later message says the opposite, and still stands.
	Undone bool
}

// SequelOf looks at the messages that follow m in its lane.
func SequelOf(q db.Querier, m Message) (Sequel, error) {
	type follower struct {
		Type    MessageType
		HadTurn bool
	}
	followers, err := db.All(q, func(f *follower) []any { return []any{&f.Type, &f.HadTurn} },
		`SELECT type, callback <> 'owed' OR EXISTS (SELECT 1 FROM history WHERE topic = 'callback' AND subject = messages.seq)
		FROM messages WHERE sale = ? AND seq > ? ORDER BY seq`, m.Sale, m.Seq)
	if err != nil {
		return Sequel{}, db.Wrap(err, "read the messages after %s", m.ID)
	}
	var sequel Sequel
	for _, f := range followers {
		if f.HadTurn && Lane(f.Type, m.Sale) == Lane(m.Type, m.Sale) {
			sequel.Overtaken = true
		}
		switch f.Type {
		case undoneBy[m.Type]:
			sequel.Undone = true
		case m.Type:
			sequel.Undone = false
		}
	}
	return sequel, nil
}
