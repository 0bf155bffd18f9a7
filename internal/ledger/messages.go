package ledger

import (
	"fmt"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// failureNoticeDelay gives a buyer time to try another card.
const failureNoticeDelay = time.Hour

// message is a message that a change owes. about becomes part of its ID.
type message struct {
	kind  outbox.MessageType
	about string
}

// mail is a mail that a change owes.
type mail struct {
	outbox.Mail
	delay time.Duration
}

func (c *change) oweMessage(kind outbox.MessageType, about string) {
	c.messages = append(c.messages, message{kind, about})
}

func (c *change) oweMail(kind outbox.MailKind, about string, amount int64, delay time.Duration) {
	c.mails = append(c.mails, mail{outbox.Mail{ID: string(kind) + "." + about, Kind: kind, Amount: amount}, delay})
}

// oweForOrder works out which messages and mails the sale's order owes, and
// marks the sale as having been notified of them. A silent change owes none,
// but it still finds out what the order waits for.
func (c *change) oweForOrder(o *Order) error {
	if err := c.findCompanion(o); err != nil {
		return err
	}
	if c.silent || c.waitsFor != noCompanion {
		return nil
	}
	if !o.Fulfilled && o.Status == Paid && c.sale.readyToFulfil() {
		c.owePaid(o)
	}
	c.oweForPayment(o)
	c.oweForFailure(o)
	if err := c.oweForRefunds(o); err != nil {
		return err
	}
	c.oweForDisputes()
	return nil
}

func (c *change) owePaid(o *Order) {
	notified := &c.sale.Notified
	o.Fulfilled = true
	notified.PaidAs, notified.Known, notified.Screened = o.ID, knownDetailsOf(o), true
	c.oweMessage(outbox.OrderPaid, string(o.ID.stripeID()))
}

// oweForPayment works out what a fulfilled order owes once its buyer is known: the receipt, and order.updated.
func (c *change) oweForPayment(o *Order) {
	s, notified, id := c.sale, &c.sale.Notified, string(o.ID.stripeID())
	if known := knownDetailsOf(o); o.Fulfilled && known&^notified.Known != 0 {
		notified.Known |= known
		c.oweMessage(outbox.OrderUpdated, fmt.Sprintf("%s_%d", id, notified.Known))
	}
	if o.Fulfilled && o.Email != "" && !notified.Receipt {
		notified.Receipt = true
		freeRenewal := o.Subscription != "" && s.Links().Begins == "" && o.Total.Amount == 0
		if !freeRenewal {
			c.oweMail(outbox.Receipt, id, 0, 0)
		}
	}
}

func (c *change) oweForFailure(o *Order) {
	s, id := c.sale, string(o.ID.stripeID())
	if o.Status != Failed || s.Notified.Failed {
		return
	}
	if s.EventsSeen.FailedAt != 0 || c.sinceInstall(o.Created) {
		s.Notified.Failed = true
		c.oweMessage(outbox.OrderPaymentFailed, id)
		c.oweMail(outbox.FailureNotice, id, 0, failureNoticeDelay)
	}
}

func (c *change) oweForRefunds(o *Order) error {
	notified := &c.sale.Notified
	if !c.refundIsNews() {
		return nil
	}
	// An import may have recorded a total that nobody was told of, so the total can fall below that too.
	fellSinceImport := c.before.order != nil && o.AmountRefunded < c.before.order.AmountRefunded
	var kind outbox.MessageType
	switch {
	case o.AmountRefunded < notified.Refunded || fellSinceImport:
		kind = outbox.OrderRefundFailed
	case o.AmountRefunded > notified.Refunded:
		kind = outbox.OrderRefunded
	}
	about, err := c.nameRefundTotal(o, kind)
	if err != nil {
		return err
	}
	if kind != "" {
		c.oweMessage(kind, about)
	}
	notified.Refunded = o.AmountRefunded

	if o.MailTo() == "" {
		return nil
	}
	if more := o.AmountRefunded - max(notified.RefundNotice, c.refundedBeforeInstall()); more > 0 {
		c.oweMail(outbox.RefundNotice, about, more, 0)
	}
	notified.RefundNotice = o.AmountRefunded
	return nil
}

// refundIsNews reports whether the shop should hear of the refunded total, which may be an old one that an import brought.
func (c *change) refundIsNews() bool {
	s := c.sale
	return s.EventsSeen.Refund ||
		slices.ContainsFunc(s.Refunds, func(r *stripe.Refund) bool { return c.sinceInstall(r.Created) }) ||
		slices.ContainsFunc(s.CreditNotes, func(n *stripe.CreditNote) bool { return c.sinceInstall(n.Created) }) ||
		slices.ContainsFunc(s.Disputes, func(d *stripe.Dispute) bool { return settledByRefund(d) && c.isNews(d) })
}

// nameRefundTotal returns what the IDs of a message and a mail about the refunded
// total derive from. The same total can be reached again after a refund fails, so
// the name counts the failures. One may not be known yet, so a name that a message
// of this kind has used is numbered.
func (c *change) nameRefundTotal(o *Order, kind outbox.MessageType) (string, error) {
	failures := sum(c.sale.Refunds, func(r *stripe.Refund) int64 { return when(r.Undone(), 1) })
	base := fmt.Sprintf("%s_%d_%d", o.ID.stripeID(), o.AmountRefunded, failures)
	if kind == "" {
		return base, nil
	}
	name := base
	for n := 2; ; n++ {
		used, err := db.Maybe(outbox.GetMessage(c.tx, outbox.MessageID(kind, name)))
		if used == nil {
			return name, err
		}
		name = fmt.Sprintf("%s_%d", base, n)
	}
}

// oweForDisputes needs no record of what was sent. The IDs of these messages
// never change, so the outbox drops all but the first of each.
func (c *change) oweForDisputes() {
	for _, d := range c.sale.Disputes {
		if !c.isNews(d) {
			continue
		}
		c.oweMessage(outbox.OrderDisputed, string(d.ID))
		if d.Closed() {
			c.oweMessage(outbox.OrderDisputeClosed, string(d.ID))
		}
	}
}

// refundedBeforeInstall totals the refunds that are too old for a notice to the
// buyer. It never counts the latest refund, which is what the current event is about.
func (c *change) refundedBeforeInstall() int64 {
	var latest stripe.Time
	for _, r := range c.sale.Refunds {
		latest = max(latest, r.Created)
	}
	return sum(c.sale.Refunds, func(r *stripe.Refund) int64 {
		return when(!r.Undone() && r.AsOf.Fetched && r.Created < min(c.Installed, latest), r.Total.Amount)
	})
}

// isNews reports whether the shop should hear of a dispute, which may be an old one that an import brought.
func (c *change) isNews(d *stripe.Dispute) bool {
	return c.sale.EventsSeen.Dispute || c.sinceInstall(d.Created)
}

// post records the messages and mails that are owed, and holds or releases an order.paid that has not gone out.
func (c *change) post() error {
	for _, m := range c.messages {
		if _, err := c.Outbox.Tell(c.tx, m.kind, m.about, c.sale.seq, db.JSON{V: c.after.order.inMessage()}); err != nil {
			return err
		}
	}
	for _, m := range c.mails {
		m.Sale = c.sale.seq
		if _, err := c.Outbox.Mail(c.tx, m.Mail, c.tx.Now.Add(m.delay)); err != nil {
			return err
		}
	}
	if c.sale.Notified.PaidAs == "" || c.before.order == nil && c.before.other == nil {
		return nil
	}
	return outbox.HoldPaid(c.tx, c.sale.seq, c.after.order == nil || c.after.order.Status != Paid)
}
