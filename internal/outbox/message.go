package outbox

import (
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/outbox/alert"
)

// MessageType is what a message tells the shop's app.
type MessageType string

// The types of message.
const (
	OrderPaid           MessageType = "order.paid"
	OrderUpdated        MessageType = "order.updated"
	OrderPaymentFailed  MessageType = "order.payment_failed"
	OrderRefunded       MessageType = "order.refunded"
	OrderRefundFailed   MessageType = "order.refund_failed"
	OrderDisputed       MessageType = "order.disputed"
	OrderDisputeClosed  MessageType = "order.dispute_closed"
	OrderShipped        MessageType = "order.shipped"
	OrderUnshipped      MessageType = "order.unshipped"
	SubscriptionChanged MessageType = "subscription.changed"
	BalanceDepleted     MessageType = "balance.depleted"
)

// MessageTypes lists every type.
var MessageTypes = []MessageType{OrderPaid, OrderUpdated, OrderPaymentFailed, OrderRefunded, OrderRefundFailed,
	OrderDisputed, OrderDisputeClosed, OrderShipped, OrderUnshipped, SubscriptionChanged, BalanceDepleted}

// MessageID derives a message's ID from its type and what it tells of. It has
// no dots, which Standard Webhooks uses as a separator.
func MessageID(t MessageType, about string) string {
	return strings.ReplaceAll("msg_"+about+"_"+strings.TrimPrefix(string(t), "order."), ".", "_")
}

// Lane names the queue that keeps callbacks about one order, or about one
// subscription, in order.
func Lane(t MessageType, sale int64) string {
	subject, _, _ := strings.Cut(string(t), ".")
	return subject + "-" + strconv.FormatInt(sale, 10)
}

// Tell records a message that carries data, and queues its callback. It reports
// false if a message with that ID was recorded before.
func (o Outbox) Tell(tx *db.Tx, t MessageType, about string, sale int64, data db.JSON) (bool, error) {
	state := Off
	if o.Callbacks {
		state = Owed
	}
	seq, err := tx.Insert(`INSERT INTO messages (id, type, sale, created_ms, callback, data) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT DO NOTHING`, MessageID(t, about), string(t), sale, tx.Now.UnixMilli(), string(state), data)
	if err != nil {
		return false, db.Wrap(err, "record message %s", MessageID(t, about))
	}
	if seq == 0 || !o.Callbacks {
		return seq != 0, nil
	}
	return true, job.AddToLane(tx, job.Key{Kind: job.Callback, Subject: seq}, Lane(t, sale))
}

// HoldPaid holds or releases a sale's order.paid, if that has not gone out yet.
func HoldPaid(tx *db.Tx, sale int64, held bool) error {
	owed, err := db.All(
		tx,
		db.Self[int64],
		`SELECT seq FROM messages WHERE sale = ? AND type = ? AND callback = 'owed'`,
		sale,
		OrderPaid,
	)
	if err != nil {
		return db.Wrap(err, "find the order.paid of sale %d", sale)
	}
	for _, seq := range owed {
		key := job.Key{Kind: job.Callback, Subject: seq}
		if err := job.Hold(tx, key, held); err != nil {
			return err
		}
		if held { // A held job is not tried, so it is no longer failing.
			if err := alert.ResolveJob(tx, key); err != nil {
				return err
			}
		}
	}
	return nil
}

// SettleMessage records how far a message's callback has come.
func SettleMessage(tx *db.Tx, seq int64, state State) error {
	err := tx.Exec(`UPDATE messages SET callback = ? WHERE seq = ?`, state, seq)
	return db.Wrap(err, "mark message %d as %s", seq, state)
}

// ReplaceData replaces what a message carries. Only an erasure does this.
func ReplaceData(tx *db.Tx, seq int64, data db.JSON) error {
	err := tx.Exec(`UPDATE messages SET data = ? WHERE seq = ?`, data, seq)
	return db.Wrap(err, "replace the data of message %d", seq)
}

// Message is what the shop's app acts on. Its JSON is a callback's body.
type Message struct {
	ID        string         `json:"id"`
	Type      MessageType    `json:"type"`
	Timestamp time.Time      `json:"timestamp"`
	Livemode  bool           `json:"livemode"`
	Data      jsontext.Value `json:"data"`

	Seq      int64 `json:"-"`
	Sale     int64 `json:"-"`
	Callback State `json:"-"`
}

// Job names the job that delivers the message.
func (m Message) Job() job.Key { return job.Key{Kind: job.Callback, Subject: m.Seq} }

const selectMessages = `SELECT id, type, created_ms, data ->> 'livemode', data, seq, sale, callback FROM messages`

func messageFields(m *Message) []any {
	return []any{&m.ID, &m.Type, db.Time(&m.Timestamp), &m.Livemode, (*[]byte)(&m.Data), &m.Seq, &m.Sale, &m.Callback}
}

// GetMessage returns a message by its ID, or db.ErrNotFound.
func GetMessage(q db.Querier, id string) (Message, error) {
	m, err := db.One(q, messageFields, selectMessages+` WHERE id = ?`, id)
	return m, db.Wrap(err, "read message %s", id)
}

// MessageAt returns a message by its seq, or db.ErrNotFound.
func MessageAt(q db.Querier, seq int64) (Message, error) {
	m, err := db.One(q, messageFields, selectMessages+` WHERE seq = ?`, seq)
	return m, db.Wrap(err, "read message %d", seq)
}

// MessageFilter selects messages. Its zero value is all of them, oldest first.
type MessageFilter struct {
	Type        MessageType
	Sale        int64
	Callback    State // Owed or Dismissed
	NewestFirst bool
}

// Messages returns a page of messages, or db.ErrNotFound if page.After names none.
func Messages(q db.Querier, f MessageFilter, page db.Page) (db.List[Message], error) {
	var where db.Where
	where.Equal("type", string(f.Type))
	if f.Sale != 0 {
		where.Add("sale = ?", f.Sale)
	}
	from, key := selectMessages, "seq"
	switch f.Callback {
	case Owed:
		// Paging through the jobs' index reads only one page of the backlog, and none of the delivered messages.
		from += ` JOIN jobs ON kind = 'callback' AND subject = seq`
		key = "subject"
	case Dismissed:
		where.Add("callback = 'dismissed'")
	}
	beyond, order := key+" > ?", key
	if f.NewestFirst {
		beyond, order = key+" < ?", key+" DESC"
	}
	if page.After != "" {
		last, err := GetMessage(q, page.After)
		if err != nil {
			return db.List[Message]{}, err
		}
		where.Add(beyond, last.Seq)
	}
	list, err := db.Paged(q, messageFields, from, where, order, page)
	return list, db.Wrap(err, "list messages")
}

// MessagesOf returns all the messages about a sale, oldest first.
func MessagesOf(q db.Querier, sale int64) ([]Message, error) {
	messages, err := db.All(q, messageFields, selectMessages+` WHERE sale = ? ORDER BY seq`, sale)
	return messages, db.Wrap(err, "read the messages of sale %d", sale)
}
