package buyer

// This file puts an order's state into a buyer's words.

import (
	"fmt"
	"time"

	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// preparingLasts is how long a paid order may be waiting for Stripe's other events, and so for its benefits.
const preparingLasts = 15 * time.Minute

// These statuses of a subscription mean nothing special to the ledger, and do to a buyer.
const (
	unpaid stripe.Status = "unpaid"
	paused stripe.Status = "paused"
)

// headline returns a page with the title, text and tone that say where an order stands.
func headline(o *ledger.Order, now time.Time) page {
	says := func(t tone, title, text string) page { return page{Tone: t, Title: title, Text: text} }
	switch o.Status {
	case ledger.Pending:
		return says(waiting, "Your payment is pending", "It has not been confirmed yet, which for a bank payment "+
			"can take several days. You need not pay again. What you bought will be here once it is confirmed.")
	case ledger.Failed:
		return says(bad, "Your payment did not go through", "This order has not been paid.")
	case ledger.Canceled:
		return says("", "This order was cancelled", "There is nothing to pay.")
	case ledger.Refunded:
		return says("", "This order was refunded", "A refund usually reaches your account within ten working days.")
	case ledger.Disputed:
		return says(waiting, "This payment is disputed", "Your bank has questioned it, and has not decided yet.")
	case ledger.ChargedBack:
		return says("", "This payment was reversed", "Your bank took it back after a dispute.")
	case ledger.Duplicate:
		return says(waiting, "This looks like a second payment", "The same order had been paid already, so we are "+
			"holding this payment for the shop to look at. What you bought comes with the first one.")
	}
	switch {
	case !o.Fulfilled && now.Sub(o.PaidAt.UTC()) < preparingLasts:
		return says(busy, "We have your payment", "Your order is being prepared, and will be here in a moment.")
	case o.AmountRefunded > 0:
		return says(good, "Thank you for your order",
			fmt.Sprintf("We have refunded %s of your payment.", o.Total.Currency.Of(o.AmountRefunded)))
	case o.Total.Amount == 0:
		return says(good, "Thank you for your order", "There was nothing to pay.")
	}
	return says(good, "Thank you for your order", "We have received your payment.")
}

const onHoldForDispute = "On hold until the dispute is decided."

// whyNot says why a benefit cannot be used, or returns "" if it can.
func whyNot(s ledger.Standing) string {
	switch {
	case s.Active():
		return ""
	case s.Status == ledger.BenefitFrozen:
		return onHoldForDispute
	case s.Reason == ledger.Denial(ledger.Refunded):
		return "Ended with the refund."
	case s.Reason == ledger.Denial(ledger.ChargedBack):
		return "Ended when the payment was reversed."
	case s.Reason == ledger.Denial(stripe.PastDue), s.Reason == ledger.Denial(unpaid):
		return "On hold until the subscription is paid."
	case s.Reason == ledger.Denial(paused), s.Reason == ledger.CollectionPaused:
		return "On hold while the subscription is paused."
	}
	return "No longer available."
}

// describeSubscription says where a subscription stands, and what happens next.
func describeSubscription(sub *ledger.Subscription) string {
	switch {
	case sub.Status == stripe.Canceled && sub.EndedAt != 0:
		return fmt.Sprintf("It ended on %s.", date(sub.EndedAt))
	case sub.Status == stripe.Canceled, sub.Status == stripe.IncompleteExpired:
		return "It has ended."
	case sub.Status == stripe.Incomplete:
		return "It begins once its first payment is confirmed."
	case sub.Status == stripe.PastDue, sub.Status == unpaid:
		return "Its latest payment is overdue. Please check your payment method."
	case sub.CancelAt != 0:
		return fmt.Sprintf("It ends on %s.", date(sub.CancelAt))
	case sub.Status == paused, sub.PauseCollection != nil:
		return "It is paused."
	case sub.Status == stripe.Trialing:
		return fmt.Sprintf("Your free trial ends on %s.", date(sub.TrialEnd))
	case sub.CurrentPeriodEnd != 0:
		return fmt.Sprintf("It renews on %s.", date(sub.CurrentPeriodEnd))
	}
	return "It is active."
}
