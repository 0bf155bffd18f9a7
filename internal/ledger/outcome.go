package ledger

import (
	"fmt"
	"strings"

	"paidonce/internal/stripe"
)

// outcome says in plain words what the change did, or why it made no order.
func (c *change) outcome() string {
	if other := c.after.other; other != nil {
		return fmt.Sprintf("no order: the sale belongs to %s, and is kept apart (see: paidonce sources)", other.Source)
	}
	var parts []string
	if sub := c.after.subscription; sub != nil && (c.event == nil || len(c.event.Subscriptions) > 0) {
		parts = append(parts, c.subscriptionOutcome(sub))
	}
	if order := c.orderOutcome(len(parts) > 0); order != "" {
		parts = append(parts, order)
	}
	if c.waitsFor != noCompanion {
		parts = append(parts, "its messages wait for "+c.waitsFor.String())
	}
	return strings.Join(parts, "; ")
}

func (c *change) subscriptionOutcome(sub *Subscription) string {
	outcome := fmt.Sprintf("subscription %s is %s", sub.ID, sub.Status)
	if c.before.subscription == nil {
		return outcome
	}
	if changes := sub.ChangesSince(c.before.subscription); changes != "" {
		return outcome + ": it " + changes
	}
	return outcome + ", as was already known"
}

func (c *change) orderOutcome(onlyIfChanged bool) string {
	before, o := c.before.order, c.after.order
	switch {
	case o != nil && before == nil:
		return fmt.Sprintf("made order %s: %s, %s", o.ID, o.Total, o.Status)
	case o != nil && o.Status != before.Status:
		return fmt.Sprintf("order %s is now %s", o.ID, o.Status)
	case o != nil && o.AmountRefunded != before.AmountRefunded:
		return fmt.Sprintf("order %s now has %s refunded", o.ID, o.Total.Currency.Of(o.AmountRefunded))
	case o != nil && o.Fulfilled != before.Fulfilled:
		return fmt.Sprintf("order %s is ready to fulfil", o.ID)
	case onlyIfChanged:
		return ""
	case o != nil:
		return fmt.Sprintf("belongs to order %s, which stays %s", o.ID, o.Status)
	}
	return "no order: " + c.whyNoOrder()
}

func (c *change) whyNoOrder() string {
	s := c.sale
	switch p := c.after.unmatched; {
	case len(s.Disputes) > 0:
		return "the dispute is kept and shown to the owner, and joins its order if one appears"
	case len(s.FraudWarnings) > 0:
		return "the fraud warning is kept and shown to the owner, and joins its order if one appears"
	case len(s.CreditNotes) > 0:
		return "the credit note is kept, and joins its order if one appears"
	case len(s.Refunds) > 0 || s.EventsSeen.Refund:
		return "the refund is kept, and joins its order if one appears"
	case p != nil && p.ID == p.PaymentIntent && p.Invoice == "":
		return "the payment names no order, so it is kept as unmatched until a Checkout Session or invoice names it. " +
			"To make a direct payment an order, give it metadata.order_id, as in: " +
			"stripe trigger payment_intent.succeeded --add payment_intent:metadata.order_id=order-1"
	case p != nil:
		return "kept as an unmatched payment. " + p.Reason
	case s.invoice() != nil:
		return "the invoice was not paid, and no attempt to pay it has failed"
	case len(s.Payments) > 0:
		return "it links a payment to its invoice, which is yet to arrive"
	case len(s.Sessions) > 0 && s.Sessions[0].Status != stripe.Complete:
		return "the Checkout Session is not complete"
	}
	return "it is kept until a Checkout Session, an invoice or a PaymentIntent with metadata.order_id names this payment"
}
