package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// told is what the shop's app and the buyer have been told of a sale. A change
// owes them the difference between this and the facts.
type told struct {
	PaidAs   OrderID `json:"paid_as,omitzero"` // the ID under which it had order.paid
	Known    known   `json:"known,omitzero"`
	Failed   bool    `json:"failed,omitzero"`
	Refunded int64   `json:"refunded,omitzero"`

	Terms    stripe.Terms `json:"terms,omitzero"`    // of the subscription
	Imported bool         `json:"imported,omitzero"` // Terms came from an import, which told nobody

	Receipt      bool  `json:"receipt,omitzero"`
	RefundNotice int64 `json:"refund_notice,omitzero"` // the refunded total that the buyer knows of
}

func (t told) and(other told) told {
	return told{cmp.Or(t.PaidAs, other.PaidAs), t.Known | other.Known, t.Failed || other.Failed, max(t.Refunded, other.Refunded),
		cmp.Or(t.Terms, other.Terms), t.Imported || other.Imported, t.Receipt || other.Receipt, max(t.RefundNotice, other.RefundNotice)}
}

// known has a bit for each detail whose late arrival owes an order.updated.
type known uint8

func knownOf(o *Order) (k known) {
	for bit, has := range []bool{o.Email != "", o.Customer != "", o.ClientReferenceID != "", o.Reference != "", o.Shipping != nil} {
		if has {
			k |= 1 << bit
		}
	}
	return k
}

// failureNoticeDelay gives a buyer time to try another card.
const failureNoticeDelay = time.Hour

// change is one sale being changed in one transaction.
type change struct {
	*Ledger
	tx       *db.Tx
	sale     *sale
	event    *stripe.Event // nil if no event is behind it
	silent   bool          // an import: nobody is told
	before   view          // zero for a new sale
	after    view
	messages []message
	mails    []mail
}

type message struct {
	kind  outbox.MessageType
	about string
}

type mail struct {
	outbox.Mail
	delay time.Duration
}

// owe works out which messages and mails the sale's order owes, and marks them told.
func (c *change) owe(o *Order) {
	s, told, id := c.sale, &c.sale.Told, string(o.ID.stripeID())
	tell := func(kind outbox.MessageType, about string) { c.messages = append(c.messages, message{kind, about}) }
	send := func(kind outbox.MailKind, about string, amount int64, delay time.Duration) {
		c.mails = append(c.mails, mail{outbox.Mail{ID: string(kind) + "." + about, Kind: kind, Amount: amount}, delay})
	}

	switch details := knownOf(o); {
	case !o.Fulfilled && o.Status == Paid && s.readyToFulfil():
		tell(outbox.OrderPaid, id)
		o.Fulfilled, told.PaidAs, told.Known = true, o.ID, details
	case o.Fulfilled && details&^told.Known != 0:
		told.Known |= details
		tell(outbox.OrderUpdated, fmt.Sprintf("%s_%d", id, told.Known))
	}
	if o.Fulfilled && o.Email != "" && !told.Receipt {
		told.Receipt = true
		if renewal := o.Subscription != "" && s.Links().Begins == ""; !renewal || o.Total.Amount > 0 {
			send(outbox.Receipt, id, 0, 0)
		}
	}

	if o.Status == Failed && !told.Failed && (s.Heard.FailedAt != 0 || c.sinceInstall(o.Created)) {
		told.Failed = true
		tell(outbox.OrderPaymentFailed, id)
		send(outbox.FailureNotice, id, 0, failureNoticeDelay)
	}

	if s.Heard.Refund || slices.ContainsFunc(o.Refunds, func(r Refund) bool { return c.sinceInstall(r.Created) }) {
		// A total can come round again after a refund fails, so the ID counts failures too.
		failures := sum(s.Refunds, func(r *stripe.Refund) int64 { return when(r.Undone(), 1) })
		state := fmt.Sprintf("%s_%d_%d", id, o.AmountRefunded, failures)
		// An import may have recorded a total that nobody was told of.
		switch before := c.before.order; {
		case o.AmountRefunded < told.Refunded || before != nil && o.AmountRefunded < before.AmountRefunded:
			tell(outbox.OrderRefundFailed, state)
		case o.AmountRefunded > told.Refunded:
			tell(outbox.OrderRefunded, state)
		}
		told.Refunded = o.AmountRefunded
		if o.Email != "" {
			if more := o.AmountRefunded - max(told.RefundNotice, c.refundedBeforeInstall()); more > 0 {
				send(outbox.RefundNotice, state, more, 0)
			}
			told.RefundNotice = o.AmountRefunded
		}
	}

	// These IDs never change, so the outbox drops all but the first of each.
	for _, d := range s.Disputes {
		if c.isNews(d) {
			tell(outbox.OrderDisputed, string(d.ID))
			if d.Closed() {
				tell(outbox.OrderDisputeClosed, string(d.ID))
			}
		}
	}
}

// readyToFulfil: order.paid needs an event that says it was paid, and waits for
// what is sure to follow and would change its ID or name its buyer.
func (s *sale) readyToFulfil() bool {
	checkingOut := slices.ContainsFunc(s.Sessions, func(s *stripe.Session) bool { return s.Status == stripe.Open })
	paymentUnnamed := s.unplacedInvoice() && s.invoice().Collected > 0
	return s.Owner.Fulfil || s.Owner.Adopted || s.Heard.Paid && !checkingOut && !paymentUnnamed
}

// refundedBeforeInstall is what the buyer had back too long ago to be told of it.
// The latest refund is news in any case, as something has just spoken of it.
func (c *change) refundedBeforeInstall() int64 {
	var latest stripe.Time
	for _, r := range c.sale.Refunds {
		latest = max(latest, r.Created)
	}
	return sum(c.sale.Refunds, func(r *stripe.Refund) int64 {
		return when(!r.Undone() && r.AsOf.Fetched && r.Created < min(c.Installed, latest), r.Total.Amount)
	})
}

func (c *change) isNews(d *stripe.Dispute) bool {
	return c.sale.Heard.Dispute || c.sinceInstall(d.Created)
}

// oweSubscription reports whether the subscription owes a subscription.changed,
// and marks it told.
func (c *change) oweSubscription() bool {
	state, told := c.sale.Subscription(), &c.sale.Told
	if state == nil {
		return false
	}
	if c.silent {
		if told.Terms == "" {
			told.Terms, told.Imported = state.Terms(), true
		}
		return false
	}
	// An import can get to a change before the event that tells of it.
	overtaken := told.Imported && c.event != nil && slices.ContainsFunc(c.event.Subscriptions,
		func(s *stripe.Subscription) bool { return s.Before != s.Terms() && c.sinceInstall(s.AsOf.Time()) })
	if state.Terms() == told.Terms && !overtaken {
		return false
	}
	told.Terms, told.Imported = state.Terms(), false
	return true
}

// tellSubscription records subscription.changed under an ID from the new terms.
// A subscription can return to earlier terms; the ID then adds what brought it back.
func (c *change) tellSubscription() error {
	sub := c.after.subscription
	terms := fmt.Sprintf("%s_%s", sub.ID, c.sale.Told.Terms)
	names := []string{terms, fmt.Sprint(terms, "_", c.sale.Subscription().AsOf.Micro)}
	if c.event != nil {
		names = slices.Insert(names, 1, terms+"_"+string(c.event.ID))
	}
	for _, about := range names {
		if recorded, err := c.Outbox.Tell(c.tx, outbox.SubscriptionChanged, about, c.sale.seq, db.JSON{V: sub}); recorded || err != nil {
			return err
		}
	}
	return nil
}

// post records what owe found, and holds or releases an order.paid that has not gone out.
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
