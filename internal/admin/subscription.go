package admin

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"paidonce/internal/ledger"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/stripe"
)

// subscriptionText puts a subscription into words, for its page and its row in a list.
type subscriptionText struct{ ledger.Subscription }

func describeSubscription(sub ledger.Subscription) subscriptionText { return subscriptionText{sub} }

// Products names what is subscribed to.
func (s subscriptionText) Products() string {
	var names []string
	for _, item := range s.Items {
		name := string(cmp.Or(item.Name, item.Description, item.Plan))
		if item.Quantity > 1 {
			name = fmt.Sprintf("%s × %d", name, item.Quantity)
		}
		names = append(names, name)
	}
	return cmp.Or(strings.Join(names, ", "), "Subscription")
}

// Cost says what an item costs each period.
func (s subscriptionText) Cost(item ledger.SubscriptionItem) string {
	if item.Amount == nil {
		return "see its invoices for the amount"
	}
	return s.Currency.Of(*item.Amount).String()
}

// Every says how often it is billed, or is empty if that is not known.
func (s subscriptionText) Every() string {
	switch {
	case s.Interval == "":
		return ""
	case s.IntervalCount != nil && *s.IntervalCount > 1:
		return "every " + count(int(*s.IntervalCount), string(s.Interval))
	}
	return "every " + string(s.Interval)
}

// RenewsOn returns when the next period begins, or 0 if none will.
func (s subscriptionText) RenewsOn() stripe.Time {
	running := s.Status == stripe.Active || s.Status == stripe.Trialing || s.Status == stripe.PastDue
	if !running || s.CancelAt != 0 && s.CancelAt <= s.CurrentPeriodEnd {
		return 0
	}
	return s.CurrentPeriodEnd
}

// Off says what its discount takes off.
func (s subscriptionText) Off() string {
	var off string
	switch d := s.Discount; {
	case d.PercentOff != nil:
		off = strconv.FormatFloat(*d.PercentOff, 'f', -1, 64) + "% off"
	case d.AmountOff != nil:
		off = s.Currency.Of(*d.AmountOff).String() + " off"
	default:
		return "Yes; its invoices show how much"
	}
	if s.Discount.Duration == "once" {
		return off + " one invoice"
	}
	return off
}

var pauses = map[stripe.Text]string{
	"void":               "its invoices are voided",
	"mark_uncollectible": "its invoices are written off",
	"keep_as_draft":      "its invoices are kept as drafts",
}

// WhilePaused says what becomes of its invoices while collection is paused.
func (s subscriptionText) WhilePaused() string {
	return cmp.Or(pauses[s.PauseCollection.Behavior], "its invoices are not collected")
}

var denials = map[ledger.Denial]string{
	ledger.CollectionPaused:           "This period was not billed, because payments were paused",
	ledger.InvoiceCanceled:            "This period’s invoice was cancelled",
	ledger.Denial(ledger.Disputed):    "This period’s payment is disputed",
	ledger.Denial(ledger.ChargedBack): "This period’s payment was charged back",
	ledger.Denial(stripe.PastDue):     "It is unpaid, and the grace period is over",
}

// WhyNoAccess explains why it may not be used.
func (s subscriptionText) WhyNoAccess() string {
	return cmp.Or(denials[s.Denial], "It is "+strings.ToLower(timeline.Words(string(s.Denial))))
}
