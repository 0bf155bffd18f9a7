package ledger

// This file holds what the owner records about getting an order to its buyer. It is kept among the sale's facts, so
// a rebuild keeps it and an erasure reaches it.

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/job/history"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// Shipment says that the owner has marked an order as shipped.
type Shipment struct {
	ShippedAt   stripe.Time `json:"shipped_at"`
	TrackingURL stripe.Text `json:"tracking_url"` // http or https; may be empty
}

// ErrErased reports that something personal cannot be recorded, because the sale's buyer was erased.
var ErrErased = errors.New("the buyer was erased")

// MailTo returns the address that the order's mails go to, or "".
func (o *Order) MailTo() stripe.Text {
	return stripe.Text(strings.TrimSpace(string(cmp.Or(o.CorrectedEmail, o.Email))))
}

// ShippingNoticeID returns the ID of the mail that tells of the order's shipment, or "" if it has none. The ID
// depends on the tracking link, so each link is mailed once, however often the order is marked.
func (o *Order) ShippingNoticeID() string {
	if o.Shipment == nil {
		return ""
	}
	digest := sha256.Sum256([]byte(o.Shipment.TrackingURL))
	return fmt.Sprintf("%s.%s.%x", outbox.ShippingNotice, o.ID.stripeID(), digest[:4])
}

// Ship marks an order as shipped, or gives one that is shipped another tracking link, and records order.shipped.
func (l *Ledger) Ship(tx *db.Tx, seq int64, trackingURL stripe.Text) error {
	return l.amend(tx, seq, func(c *change) (string, error) {
		owner := &c.sale.Owner
		if owner.Erased && trackingURL != "" {
			return "", ErrErased
		}
		shipment := Shipment{ShippedAt: stripe.Time(tx.Now.Unix()), TrackingURL: trackingURL}
		note := "The owner marked this as shipped."
		if owner.Shipment != nil {
			shipment.ShippedAt = owner.Shipment.ShippedAt
			note = "The owner changed the tracking link."
		}
		owner.Shipment = &shipment
		c.oweShipping(outbox.OrderShipped)
		return note, nil
	})
}

// Unship takes back Ship, and records order.unshipped.
func (l *Ledger) Unship(tx *db.Tx, seq int64) error {
	return l.amend(tx, seq, func(c *change) (string, error) {
		c.sale.Owner.Shipment = nil
		c.oweShipping(outbox.OrderUnshipped)
		return "The owner marked this as not shipped after all.", nil
	})
}

// oweShipping names its message by the time. A count would begin again after a restore, and the app would then
// drop a new message as one that it has had.
func (c *change) oweShipping(kind outbox.MessageType) {
	id := cmp.Or(c.keepID, c.before.order.ID)
	c.oweMessage(kind, fmt.Sprintf("%s_%d", id.stripeID(), c.tx.Now.UnixMicro()))
}

// SetAside takes an order off the list of those to ship, or puts it back. It tells nobody.
func (l *Ledger) SetAside(tx *db.Tx, seq int64, aside bool) error {
	return l.amend(tx, seq, func(c *change) (string, error) {
		c.sale.Owner.SetAside = aside
		if aside {
			return "The owner took this off the list of orders to ship.", nil
		}
		return "The owner put this back on the list of orders to ship.", nil
	})
}

// CorrectEmail sends an order's mails to another address from now on, or with "" to the buyer's own again. The
// order's email stays as Stripe has it, because the shop's app may know the buyer by that.
func (l *Ledger) CorrectEmail(tx *db.Tx, seq int64, email stripe.Text) error {
	return l.amend(tx, seq, func(c *change) (string, error) {
		if c.sale.Owner.Erased {
			return "", ErrErased
		}
		c.sale.Owner.CorrectedEmail = email
		return "The owner changed the address that this order’s mails go to.", nil
	})
}

// amend changes what the owner has recorded about an order. Unlike decide, it sets off nothing else that the sale
// might owe, so that shipping an imported order does not announce its past. The edit returns its line for the
// timeline, which must hold nothing personal.
func (l *Ledger) amend(tx *db.Tx, seq int64, edit func(*change) (string, error)) error {
	c, err := l.reopen(tx, seq, tellLater)
	if err != nil {
		return err
	}
	if c.before.order == nil {
		return fmt.Errorf("%w: this is no order", ErrNotApplicable)
	}
	note, err := edit(c)
	if err != nil {
		return err
	}
	if err := c.commit(); err != nil {
		return err
	}
	return history.Add(tx, history.Sale, c.sale.seq, history.Action, note)
}
