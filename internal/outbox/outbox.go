// Package outbox records the messages and mails that must be sent, in the same transaction as the change that
// causes them. The packages under delivery send them.
package outbox

import (
	"slices"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/outbox/alert"
)

// Outbox says which deliveries are owed. What is recorded while one is off is
// never queued, so switching it on does not send the past.
type Outbox struct {
	Callbacks bool
	Mails     []MailKind
	Channels  Channels // as the server has them, which a command's own settings may not show

	mailsOwner bool
}

// New returns the outbox of a shop with these settings and channels.
func New(c *config.Config, channels Channels) Outbox {
	owes := func(s config.Switch) bool { return c.Has(s) || channels.Owes(s) }
	o := Outbox{Callbacks: owes(config.CallbackSwitch), Channels: channels}
	if !owes(config.MailSwitch) {
		return o
	}
	o.mailsOwner = owes(config.AlertSwitch)
	o.Mails = []MailKind{Digest}
	for _, kind := range BuyerMails {
		if !slices.Contains(c.MailsOff, config.MailName(kind)) {
			o.Mails = append(o.Mails, kind)
		}
	}
	return o
}

// Board returns what raises the shop's alerts.
func (o Outbox) Board(c *config.Config) alert.Board {
	return alert.Board{Mail: o.mailsOwner, Gather: 2 * c.RetryBase}
}

// State is how far the delivery of a message or mail has come.
type State string

// The states of a delivery.
const (
	Off       State = "off"       // callbacks were off
	Owed      State = "owed"      // not yet delivered; its job has the attempts and the last error
	Sent      State = "sent"      // accepted by the other side
	Skipped   State = "skipped"   // it was no longer true, or no longer wanted, when its time came
	Dismissed State = "dismissed" // the owner gave up on it
)

// Move gives one sale's messages, mails and alerts to another.
func Move(tx *db.Tx, from, to int64) error {
	if err := tx.Exec(`UPDATE messages SET sale = ? WHERE sale = ?`, to, from); err != nil {
		return db.Wrap(err, "move the messages of sale %d", from)
	}
	if err := tx.Exec(`UPDATE mails SET sale = ? WHERE sale = ?`, to, from); err != nil {
		return db.Wrap(err, "move the mails of sale %d", from)
	}
	for _, t := range []MessageType{OrderPaid, SubscriptionChanged, BalanceDepleted} {
		if err := job.JoinLanes(tx, Lane(t, from), Lane(t, to)); err != nil {
			return err
		}
	}
	return alert.Move(tx, from, to)
}
