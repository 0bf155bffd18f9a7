package ledger

import (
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

// alerts returns what the owner should know of the sale as it now is.
func (c *change) alerts() []alert.Alert {
	s, o, now := c.sale, c.after.order, c.tx.Now
	var alerts []alert.Alert
	add := func(kind alert.Kind, about string, showIn, mailIn time.Duration, format string, args ...any) *alert.Alert {
		alerts = append(alerts, alert.Alert{Kind: kind, About: about, Sale: s.seq, Text: fmt.Sprintf(format, args...),
			ShowAt: now.Add(showIn), MailAt: now.Add(mailIn)})
		return &alerts[len(alerts)-1]
	}

	for _, d := range s.Disputes {
		if c.isNews(d) || !d.Closed() {
			// A dispute that is lost is news again, even if the owner dismissed it while it was open.
			kind := alert.Dispute
			if d.Status == stripe.Lost {
				kind = alert.DisputeLost
			}
			a := add(kind, string(d.ID), 0, 0, "%s", describeDispute(d))
			a.Over = d.Closed() && d.Status != stripe.Lost
			if !d.Closed() {
				a.Deadline = int64(d.DueBy)
			}
		}
	}
	for _, r := range s.Refunds {
		if r.Status == stripe.Failed && (s.EventsSeen.Refund || c.sinceInstall(r.Created)) {
			add(alert.RefundFailed, string(r.ID), 0, 0,
				"A refund of %s failed, so the buyer has not had the money back. Arrange another way to repay them.", r.Total)
		}
	}
	if p := c.after.unmatched; p != nil && p.AmountRefunded < max(p.Total.Amount, 1) && (s.EventsSeen.Paid || c.sinceInstall(p.Created)) {
		add(alert.Unmatched, string(p.ID), 0, patience,
			"%s came in, and nothing says which order it is for. Make an order of it if the buyer is owed something.", p.Total)
	}
	switch {
	case o == nil:
	case s.FulfilledTwice:
		add(alert.FulfilledTwice, string(o.ID), 0, 0,
			"One payment of %s looked like two orders until Stripe linked them, and your shop was told to fulfil both. Check that only one went out.", o.Total)
	case o.Status == Duplicate:
		add(alert.Duplicate, string(o.ID), 0, 0,
			"A buyer paid %s a second time for the same purchase. Refund this payment at Stripe, or fulfil it too.", o.Total)
	case o.Status == Paid && !o.Fulfilled && (s.EventsSeen.Paid || c.sinceInstall(o.Created)):
		add(alert.Unfulfilled, string(o.ID), patience, patience,
			"An order of %s is paid, but the event that completes it never arrived, so your shop was not told to fulfil it.", o.Total)
	}
	return alerts
}

func describeDispute(d *stripe.Dispute) string {
	what := fmt.Sprintf("A dispute over %s", d.Total)
	if strings.HasPrefix(string(d.Status), "warning_") {
		what = fmt.Sprintf("A bank's inquiry about %s", d.Total)
	}
	if d.Reason != "" {
		what += " (" + strings.ReplaceAll(string(d.Reason), "_", " ") + ")"
	}
	switch {
	case d.Status == stripe.Lost:
		return what + " was lost, and the money has gone back to the buyer."
	case d.Closed():
		return what + " is closed, and there is nothing more to do."
	case strings.HasSuffix(string(d.Status), "under_review"):
		return what + " is with the bank for review."
	case d.DueBy == 0:
		return what + " is open. The bank takes no evidence for it."
	}
	return what + " is open. Send your evidence in Stripe's Dashboard by " + d.DueBy.UTC().Format("2 January 2006, 15:04 MST") + "."
}

// alertOwner raises the sale's alerts and resolves those whose cause is gone.
func (c *change) alertOwner(isNew bool) error {
	wanted := c.alerts()
	for _, a := range wanted {
		if c.silent {
			a.MailAt = time.Time{}
		}
		if err := c.Alerts.Raise(c.tx, a); err != nil {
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
