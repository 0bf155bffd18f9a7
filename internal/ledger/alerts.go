package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// patience is how long a payment may lack its order, or an order its
// order.paid, before the owner hears of it. Most mend themselves in seconds.
const patience = time.Hour

// concerns gathers what the owner should know of one sale.
type concerns struct {
	*change
	list []alert.Alert
}

// add notes an alert that is shown and mailed at once, and returns it for the caller to adjust.
func (c *concerns) add(kind alert.Kind, about stripe.ID, format string, args ...any) *alert.Alert {
	c.list = append(c.list, alert.Alert{
		Kind:   kind,
		About:  string(about),
		Sale:   c.sale.seq,
		Text:   fmt.Sprintf(format, args...),
		ShowAt: c.tx.Now,
		MailAt: c.tx.Now,
	})
	return &c.list[len(c.list)-1]
}

// alerts returns what the owner should know of the sale as it now is.
func (c *change) alerts() []alert.Alert {
	if !c.sale.ours() {
		return nil
	}
	found := concerns{change: c}
	found.ofDisputes()
	found.ofFraud()
	found.ofRefunds()
	found.ofUnmatched()
	if o := c.after.order; o != nil {
		found.ofFulfilment(o)
		found.ofLatePayment(o)
		found.ofDeclarations(o)
	}
	if twin := c.twin; twin != nil {
		found.add(alert.SecondSubscription, c.after.subscription.ID,
			"A buyer has two live subscriptions to one product: %s, and now %s. Unless they want both, cancel one at Stripe.",
			twin.ID, c.after.subscription.ID)
	}
	return found.list
}

func (c *concerns) ofDisputes() {
	for _, d := range c.sale.Disputes {
		if d.Closed() && !c.isNews(d) {
			continue
		}
		// A dispute that is lost is news again, even if the owner dismissed it while it was open.
		kind := alert.Dispute
		if d.Status == stripe.Lost {
			kind = alert.DisputeLost
		}
		a := c.add(kind, d.ID, "%s", describeDispute(d))
		a.Over = d.Closed() && d.Status != stripe.Lost
		if !d.Closed() && !underReview(d) {
			a.Deadline = int64(d.DueBy)
		}
	}
}

// ofFraud tells of a fraud warning for as long as a refund could still head off a chargeback.
func (c *concerns) ofFraud() {
	s := c.sale
	if s.refundedInFull() || slices.ContainsFunc(s.Disputes, func(d *stripe.Dispute) bool { return !IsInquiry(d) }) {
		return
	}
	for _, w := range s.FraudWarnings {
		if w.Actionable {
			c.add(alert.FraudWarning, w.ID, "The card's issuer believes that this payment was fraud%s. "+
				"Hold the goods back if you can. Refunding it in full now usually avoids a chargeback and its fee.", aside(w.FraudType))
		}
	}
}

func (c *concerns) ofRefunds() {
	for _, r := range c.sale.unrepaid() {
		if c.sale.EventsSeen.Refund || c.sinceInstall(r.Created) {
			c.add(alert.RefundFailed, r.ID,
				"A refund of %s failed, so the buyer has not had the money back. Arrange another way to repay them.", r.Total)
		}
	}
}

func (c *concerns) ofUnmatched() {
	p := c.after.unmatched
	if p == nil || p.AmountRefunded >= max(p.Total.Amount, 1) || !c.paymentIsNews(p.Created) {
		return
	}
	if status := c.sale.status(); status == Disputed || status == ChargedBack {
		return // An order of it would not be fulfilled, and the dispute has an alert of its own.
	}
	a := c.add(alert.Unmatched, p.ID,
		"%s came in, and nothing says which order it is for. Make an order of it if the buyer is owed something.", p.Total)
	if p.Invoice != "" && p.Invoice != p.ID {
		a.Text = fmt.Sprintf("%s came in for the invoice %s, which is not known to be paid in full. "+
			"Nothing is fulfilled until it is, unless you make an order of this payment.", p.Total, p.Invoice)
	}
	a.MailAt = c.tx.Now.Add(patience)
}

func (c *concerns) ofFulfilment(o *Order) {
	s, id := c.sale, stripe.ID(o.ID)
	if s.FulfilledTwice {
		c.add(alert.FulfilledTwice, id, "One payment of %s looked like two orders until Stripe linked them, "+
			"and your shop was told to fulfil both. Check that only one went out.", o.Total)
		return
	}
	if advice := c.duplicateAdvice(); advice != "" {
		c.add(alert.Duplicate, id, "%s", advice)
		return
	}
	if c.waitsFor != noCompanion && o.Status != Paid && o.Status != Pending && o.Status != Canceled {
		a := c.add(alert.Unfulfilled, id, "An order of %s has the status %s, but your shop has not been told. "+
			"It is still waiting for %s.", o.Total, o.Status, c.waitsFor)
		a.ShowAt = c.tx.Now.Add(patience)
		a.MailAt = a.ShowAt
		return
	}
	if o.Status != Paid || o.Fulfilled {
		return
	}
	if s.LeftToOwner {
		a := c.add(alert.Unfulfilled, id, "An order of %s was held as a duplicate, and is none. "+
			"Your shop was never told to fulfil it. Fulfil it now, unless you have dealt with it.", o.Total)
		a.MailAt = time.Time{}
		return
	}
	if !c.paymentIsNews(o.Created) && !s.Owner.Adopted {
		return
	}
	missing := "the event that completes it never arrived"
	if c.waitsFor != noCompanion {
		missing = "it is still waiting for " + c.waitsFor.String()
	}
	a := c.add(alert.Unfulfilled, id, "An order of %s is paid, but %s, so your shop was not told to fulfil it.", o.Total, missing)
	a.ShowAt = c.tx.Now.Add(patience)
	a.MailAt = a.ShowAt
}

// ofLatePayment tells of money that came in for a subscription after it had ended, and so bought nothing.
func (c *concerns) ofLatePayment(o *Order) {
	s, invoice := c.sale, c.sale.invoice()
	state := cmp.Or(c.began, s).Subscription()
	if invoice == nil || state == nil || !state.Ended() || o.Status != Paid || o.Total.Amount == 0 {
		return
	}
	ended := cmp.Or(state.EndedAt, state.AsOf.Time())
	if invoice.When.Paid <= ended || !c.paymentIsNews(invoice.When.Paid) {
		return
	}
	c.add(alert.PaidAfterEnd, stripe.ID(o.ID), "A buyer paid %s for the subscription %s after it had ended. That does not "+
		"start it again. Unless they owed this for the past, refund it or give them a new subscription.", o.Total, state.ID)
}

// ofDeclarations tells of a benefit that the buyer has paid for and not had.
func (c *concerns) ofDeclarations(o *Order) {
	if faults := c.sale.unreadableDeclarations(); faults != "" && o.Fulfilled && o.Denial() == "" {
		c.add(alert.Declaration, stripe.ID(o.ID), "%s", faults)
	}
}

// paymentIsNews reports whether the owner should hear of a payment, which may be an old one that an import brought.
func (c *change) paymentIsNews(made stripe.Time) bool {
	return c.sale.EventsSeen.Paid || c.sinceInstall(made)
}

// IsInquiry reports whether the buyer's bank only asks about a payment, and has not taken the money.
func IsInquiry(d *stripe.Dispute) bool { return strings.HasPrefix(string(d.Status), "warning_") }

func underReview(d *stripe.Dispute) bool { return strings.HasSuffix(string(d.Status), "under_review") }

// aside returns one of Stripe's codes as words in brackets, or "" for none.
func aside(code stripe.Text) string {
	if code == "" {
		return ""
	}
	return " (" + strings.ReplaceAll(string(code), "_", " ") + ")"
}

func describeDispute(d *stripe.Dispute) string {
	what := fmt.Sprintf("A dispute over %s", d.Total)
	if IsInquiry(d) {
		what = fmt.Sprintf("A bank's inquiry about %s", d.Total)
	}
	what += aside(d.Reason)
	switch {
	case d.Status == stripe.Lost:
		return what + " was lost, and the money has gone back to the buyer."
	case settledByRefund(d):
		return what + " was settled by refunding it, and there is nothing more to do."
	case d.Closed():
		return what + " is closed, and there is nothing more to do."
	case underReview(d):
		return what + " is with the bank for review."
	case d.DueBy == 0:
		return what + " is open. The bank takes no evidence for it."
	}
	return what + " is open. Send your evidence in Stripe's Dashboard by " + d.DueBy.UTC().Local().Format("2 January 2006, 15:04 MST") + "."
}

// inquiries lists the sale's disputes that are only inquiries.
func (s *sale) inquiries() (ids []stripe.ID) {
	for _, d := range s.Disputes {
		if IsInquiry(d) {
			ids = append(ids, d.ID)
		}
	}
	return ids
}

// escalated reports whether this change made a chargeback of an inquiry. That
// is news again, whatever the owner did with the alert about the inquiry.
func (c *change) escalated(dispute stripe.ID) bool {
	return slices.Contains(c.before.inquiries, dispute) && !slices.Contains(c.after.inquiries, dispute)
}

// alertOwner raises the sale's alerts and resolves those whose cause is gone.
func (c *change) alertOwner(isNew bool) error {
	wanted := c.alerts()
	for _, a := range wanted {
		if c.silent {
			a.MailAt = time.Time{}
		}
		raise := c.Alerts.Raise
		if a.Kind == alert.Dispute && !a.Over && c.escalated(stripe.ID(a.About)) {
			raise = c.Alerts.Renew
		}
		if err := raise(c.tx, a); err != nil {
			return err
		}
	}
	if isNew {
		return nil
	}
	open, err := alert.OfSale(c.tx, c.sale.seq)
	if err != nil {
		return err
	}
	for _, a := range open {
		_, aboutJob := a.Job()
		if !aboutJob && !slices.ContainsFunc(wanted, func(w alert.Alert) bool { return w.ID() == a.ID() }) {
			if err := alert.Resolve(c.tx, a.ID()); err != nil {
				return err
			}
		}
	}
	return nil
}
