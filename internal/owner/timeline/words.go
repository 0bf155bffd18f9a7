package timeline

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

var eventWords = map[stripe.EventType]string{
	"checkout.session.completed":               "Checkout completed",
	"checkout.session.async_payment_succeeded": "Delayed payment arrived",
	"checkout.session.async_payment_failed":    "Delayed payment failed",
	"payment_intent.created":                   "Payment started",
	"payment_intent.succeeded":                 "Payment succeeded",
	"payment_intent.processing":                "Payment on its way",
	"payment_intent.amount_capturable_updated": "Card authorised",
	"payment_intent.payment_failed":            "Payment failed",
	"payment_intent.canceled":                  "Payment canceled",
	"invoice.payment_action_required":          "Payment waits for the buyer to confirm it",
	"invoice.payment_succeeded":                "Invoice payment succeeded",
	"invoice_payment.paid":                     "Payment matched to its invoice",
	"charge.refund.updated":                    "Refund updated",
	"charge.dispute.created":                   "Dispute opened",
	"charge.dispute.updated":                   "Dispute updated",
	"charge.dispute.closed":                    "Dispute closed",
	"charge.dispute.funds_withdrawn":           "Disputed money withdrawn",
	"charge.dispute.funds_reinstated":          "Disputed money returned",
	"credit_note.created":                      "Credit note issued",
	"radar.early_fraud_warning.created":        "Early fraud warning",
	"radar.early_fraud_warning.updated":        "Early fraud warning updated",
	"customer.subscription.created":            "Subscription started",
	"customer.subscription.updated":            "Subscription changed",
	"customer.subscription.deleted":            "Subscription ended",
}

// EventName returns a type of event in plain words. Most types read well as they are.
func EventName(t stripe.EventType) string { return cmp.Or(eventWords[t], Words(t)) }

var messageWords = map[outbox.MessageType]string{
	outbox.OrderUpdated:       "Order details added",
	outbox.OrderPaymentFailed: "Payment failed",
	outbox.OrderRefundFailed:  "Refund failed",
	outbox.OrderUnshipped:     "Order not shipped after all",
	outbox.OrderDisputeClosed: "Dispute closed",
}

// MessageName returns a type of message in plain words.
func MessageName(t outbox.MessageType) string { return cmp.Or(messageWords[t], Words(t)) }

var mailWords = map[outbox.MailKind]string{
	outbox.Receipt:        "Receipt to the buyer",
	outbox.BenefitsNotice: "Keys, files or credits to the buyer",
	outbox.RefundNotice:   "Refund notice to the buyer",
	outbox.FailureNotice:  "Failed-payment notice to the buyer",
	outbox.ShippingNotice: "Shipping notice to the buyer",
	outbox.Purchases:      "Links that the buyer asked for",
	outbox.Digest:         "Alert to you",
}

// MailName returns a kind of mail in plain words.
func MailName(k outbox.MailKind) string { return mailWords[k] }

var spaces = strings.NewReplacer("_", " ", ".", " ")

// Words turns a name such as charged_back into the start of a sentence.
func Words[S ~string](name S) string { return Capital(spaces.Replace(string(name))) }

// Capital starts text with a capital letter.
func Capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
