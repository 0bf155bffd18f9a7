// Package outbox records what is owed to the world outside, in the transaction
// that causes it: messages to the shop's app, and mail. Packages callback and
// mail deliver them.
package outbox

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/outbox/alert"
)

// Outbox says which deliveries are switched on. What is recorded while one is
// off is never queued, so switching it on does not send the past.
type Outbox struct {
	Callbacks bool
	Mails     []MailKind
}

// State is how far the delivery of a message or mail has come.
type State string

// The states of a delivery.
const (
	Off       State = "off"       // no callback URL was set
	Owed      State = "owed"      // its job says more
	Sent      State = "sent"      // accepted by the other side
	Skipped   State = "skipped"   // a mail that was no longer true when its time came
	Dismissed State = "dismissed" // the owner gave up on it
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
	SubscriptionChanged MessageType = "subscription.changed"
)

// MessageTypes lists every type.
var MessageTypes = []MessageType{OrderPaid, OrderUpdated, OrderPaymentFailed, OrderRefunded, OrderRefundFailed,
	OrderDisputed, OrderDisputeClosed, SubscriptionChanged}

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
	if seq == 0 || !o.Callbacks {
		return seq != 0, err
	}
	return true, job.AddToLane(tx, job.Key{Kind: job.Callback, Subject: seq}, Lane(t, sale))
}

// HoldPaid holds or releases a sale's order.paid, if that has not gone out yet.
func HoldPaid(tx *db.Tx, sale int64, held bool) error {
	owed, err := db.All(tx, db.Self[int64], `SELECT seq FROM messages WHERE sale = ? AND type = ? AND callback = 'owed'`, sale, OrderPaid)
	if err != nil {
		return err
	}
	for _, seq := range owed {
		key := job.Key{Kind: job.Callback, Subject: seq}
		if err := job.Hold(tx, key, held); err != nil {
			return err
		}
		if held { // it is not tried, so it does not keep failing
			if err := alert.ResolveJob(tx, key); err != nil {
				return err
			}
		}
	}
	return nil
}

// MailKind is what a mail is for. It also names the mail's templates.
type MailKind string

// The kinds of mail.
const (
	Receipt       MailKind = "receipt"
	RefundNotice  MailKind = "refund"
	FailureNotice MailKind = "payment_failed"
	Digest        MailKind = "digest" // to the owner
)

// BuyerMails lists the kinds that go to buyers.
var BuyerMails = []MailKind{Receipt, RefundNotice, FailureNotice}

// Mail is a mail that is or was owed. It is written when it is sent, from the
// order as it then is.
type Mail struct {
	Seq       int64
	ID        string // the Message-ID's local part
	Kind      MailKind
	Sale      int64 // 0 for a digest
	Amount    int64 // of a refund notice, in the order's currency
	CreatedAt time.Time
	State     State
}

// Job names the job that sends the mail.
func (m Mail) Job() job.Key {
	if m.Kind == Digest {
		return job.Key{Kind: job.OwnerMail, Subject: m.Seq}
	}
	return job.Key{Kind: job.Mail, Subject: m.Seq}
}

// Mail queues a mail to be sent at a time and returns its seq. It returns 0 if
// its kind is off or a mail with its ID was queued before.
func (o Outbox) Mail(tx *db.Tx, m Mail, at time.Time) (int64, error) {
	if !slices.Contains(o.Mails, m.Kind) {
		return 0, nil
	}
	var err error
	m.Seq, err = tx.Insert(`INSERT INTO mails (id, kind, sale, amount, created_ms, state) VALUES (?, ?, nullif(?, 0), ?, ?, 'owed')
		ON CONFLICT DO NOTHING`, m.ID, m.Kind, m.Sale, m.Amount, tx.Now.UnixMilli())
	if m.Seq == 0 {
		return 0, err
	}
	return m.Seq, job.Add(tx, m.Job(), at)
}

// Move gives one sale's messages and mails to another.
func Move(tx *db.Tx, from, to int64) error {
	if err := tx.Exec(`UPDATE messages SET sale = ? WHERE sale = ?`, to, from); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE mails SET sale = ? WHERE sale = ?`, to, from); err != nil {
		return err
	}
	for _, t := range []MessageType{OrderPaid, SubscriptionChanged} {
		if err := job.JoinLanes(tx, Lane(t, from), Lane(t, to)); err != nil {
			return err
		}
	}
	return nil
}

// Settle records how the delivery behind a callback or mail job ended.
func Settle(tx *db.Tx, key job.Key, state State) error {
	if key.Kind == job.Callback {
		return tx.Exec(`UPDATE messages SET callback = ? WHERE seq = ?`, state, key.Subject)
	}
	return tx.Exec(`UPDATE mails SET state = ? WHERE seq = ?`, state, key.Subject)
}
