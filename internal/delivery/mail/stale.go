package mail

import (
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// isStale reports whether what a mail would say has stopped being true since it was queued.
func isStale(q db.Querier, m outbox.Mail, now time.Time) (bool, error) {
	if m.Kind == outbox.Digest {
		alerts, err := alert.CountInDigest(q, m.Seq)
		return alerts == 0, err
	}
	o, err := db.Maybe(ledger.OrderOf(q, m.Sale))
	switch {
	case err != nil:
		return false, err
	case o == nil: // the sale has turned out to be another app's
		return true, nil
	case m.Kind == outbox.BenefitsNotice:
		return len(describeBenefits(o.Benefits)) == 0, nil
	case m.Kind == outbox.RefundNotice:
		return refundUndone(q, m, *o)
	case m.Kind == outbox.ShippingNotice: // the owner may have undone it, or changed the link
		return m.ID != o.ShippingNoticeID(), nil
	case m.Kind == outbox.FailureNotice:
		return failurePast(q, *o, now)
	}
	return false, nil
}

// payPageLife is how long we count on the link to an invoice's page. Stripe lets it expire after about 30 days.
const payPageLife = 25 * 24 * time.Hour

// failurePast reports whether there is no longer any point in asking a buyer to pay. A payment that is
// still pending counts, because a failure notice at that point could make the buyer pay twice.
func failurePast(q db.Querier, o ledger.Order, now time.Time) (bool, error) {
	if o.Status.WasPaid() || o.Status == ledger.Pending {
		return true, nil
	}
	objects, err := ledger.ObjectsOf(q, o.Sale)
	if err != nil {
		return false, err
	}
	for _, invoice := range objects.Invoices {
		expired := invoice.PayURL != "" && now.Sub(invoice.AsOf.Time().UTC()) > payPageLife
		if expired || o.Status == ledger.Canceled {
			return true, nil
		}
	}
	if o.Subscription != "" {
		sub, err := db.Maybe(ledger.GetSubscription(q, o.Subscription))
		if err != nil {
			return false, err
		}
		if sub != nil && (sub.Status == stripe.Canceled || sub.Status == stripe.IncompleteExpired) {
			return true, nil
		}
	}
	return paidSince(q, o)
}

// paidSince reports whether the buyer has paid for the same thing in another order.
func paidSince(q db.Querier, failed ledger.Order) (bool, error) {
	if failed.Reference != "" {
		paid, err := ledger.Orders(q, ledger.OrderFilter{Reference: string(failed.Reference), WasPaid: true}, db.Page{Limit: 1})
		// A Payment Link gives its reference to all of its buyers.
		if err != nil || len(paid.Data) > 0 && paid.Data[0].PaymentLink == "" {
			return err == nil, err
		}
	}
	buyers := []ledger.Party{
		{Customer: failed.Customer},
		{Email: string(failed.Email)},
		{ClientReferenceID: string(failed.ClientReferenceID)},
	}
	for _, buyer := range buyers {
		if buyer == (ledger.Party{}) {
			continue
		}
		paid, err := ledger.Orders(q, ledger.OrderFilter{Party: buyer, WasPaid: true, From: failed.Created}, db.Page{})
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(paid.Data, func(o ledger.Order) bool { return replaces(o, failed) }) {
			return true, nil
		}
	}
	return false, nil
}

// replaces reports whether a buyer's paid order, which is no older than one that failed, takes its place.
func replaces(paid, failed ledger.Order) bool {
	if failed.Subscription == "" || failed.BillingReason == "subscription_create" {
		return paid.Created > failed.Created || paid.Sale > failed.Sale || paid.Subscription != "" && failed.Subscription != ""
	}
	// A renewal that failed is still owed after the buyer has bought something else.
	if paid.Subscription == failed.Subscription {
		return paid.Created > failed.Created
	}
	for _, bought := range paid.Items {
		for _, owed := range failed.Items {
			if bought.Product != "" && bought.Product == owed.Product {
				return true
			}
		}
	}
	return false
}

// refundUndone reports whether the refund that a notice announces has since failed. A notice records an amount and
// no refund ID, because not every refund has an event of its own, so refunds are matched by amount. A failure from
// before the notice was queued belongs to an earlier attempt, and does not count.
func refundUndone(q db.Querier, m outbox.Mail, o ledger.Order) (bool, error) {
	if o.AmountRefunded < m.Amount {
		return true, nil
	}
	sameAmountFailed := slices.ContainsFunc(o.Refunds, func(r ledger.Refund) bool {
		return r.Total.Amount == m.Amount && (r.Status == stripe.Failed || r.Status == stripe.Canceled)
	})
	if !sameAmountFailed {
		return false, nil
	}
	failedSince, err := db.Value[bool](q,
		`SELECT EXISTS (SELECT 1 FROM messages WHERE sale = ? AND type = ? AND created_ms > ?)`,
		m.Sale, outbox.OrderRefundFailed, m.CreatedAt.UnixMilli())
	return failedSince, db.Wrap(err, "look for a failed refund of sale %d", m.Sale)
}
