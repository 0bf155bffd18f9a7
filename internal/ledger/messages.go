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
// marks the sale as having been notified of them.
func (c *change) oweForOrder(o *Order) {
	c.oweForPayment(o)
	c.oweForFailure(o)
	c.oweForRefunds(o)
	c.oweForDisputes()
}

func (c *change) oweForPayment(o *Order) {
	s, notified, id := c.sale, &c.sale.Notified, string(o.ID.stripeID())
	known := knownDetailsOf(o)
	switch {
	case !o.Fulfilled && o.Status == Paid && s.readyToFulfil():
		o.Fulfilled = true
		notified.PaidAs, notified.Known = o.ID, known
		c.oweMessage(outbox.OrderPaid, id)
	case o.Fulfilled && known&^notified.Known != 0:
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

func (c *change) oweForRefunds(o *Order) {
	s, notified := c.sale, &c.sale.Notified
	recent := slices.ContainsFunc(o.Refunds, func(r Refund) bool { return c.sinceInstall(r.Created) })
	if !s.EventsSeen.Refund && !recent {
		return
	}
	// The same total can be reached again after a refund fails, so the ID counts the failures too.
	failures := sum(s.Refunds, func(r *stripe.Refund) int64 { return when(r.Undone(), 1) })
	about := fmt.Sprintf("%s_%d_%d", o.ID.stripeID(), o.AmountRefunded, failures)

	// An import may have recorded a total that nobody was told of, so the total can fall below that too.
	fellSinceImport := c.before.order != nil && o.AmountRefunded < c.before.order.AmountRefunded
	switch {
	case o.AmountRefunded < notified.Refunded || fellSinceImport:
		c.oweMessage(outbox.OrderRefundFailed, about)
	case o.AmountRefunded > notified.Refunded:
		c.oweMessage(outbox.OrderRefunded, about)
	}
	notified.Refunded = o.AmountRefunded

	if o.Email == "" {
		return
	}
	if more := o.AmountRefunded - max(notified.RefundNotice, c.refundedBeforeInstall()); more > 0 {
		c.oweMail(outbox.RefundNotice, about, more, 0)
	}
	notified.RefundNotice = o.AmountRefunded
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

// readyToFulfil reports whether a paid order can have its order.paid. That needs
// an event that reports the payment. It also waits for any event that is sure to
// follow and would change the order's ID or name its buyer.
func (s *sale) readyToFulfil() bool {
	checkingOut := slices.ContainsFunc(s.Sessions, func(s *stripe.Session) bool { return s.Status == stripe.Open })
	paymentUnnamed := s.unplacedInvoice() && s.invoice().Collected > 0
	return s.Owner.Fulfil || s.Owner.Adopted || s.EventsSeen.Paid && !checkingOut && !paymentUnnamed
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
		if _, err := c.Outbox.Tell(c.tx, m.kind, m.about, c.sale.seq, db.JSON{V: c.after.order}); err != nil {
			return err
		}
	}
	for _, m := range c.mails {
		m.Sale = c.sale.seq
		if _, err := c.Outbox.Mail(c.tx, m.Mail, c.tx.Now.Add(m.delay)); err != nil {
			return err
		}
	}
	if before, after := c.before.order, c.after.order; before != nil && after != nil && after.Fulfilled {
		return outbox.HoldPaid(c.tx, c.sale.seq, after.Status != Paid)
	}
	return nil
}
