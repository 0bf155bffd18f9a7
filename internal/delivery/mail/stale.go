package mail

import (
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// isStale reports whether what a mail would say has stopped being true since it was queued.
func isStale(q db.Querier, m outbox.Mail) (bool, error) {
	switch m.Kind {
	case outbox.Receipt:
		return false, nil
	case outbox.Digest:
		alerts, err := alert.CountInDigest(q, m.Seq)
		return alerts == 0, err
	}
	o, err := ledger.OrderOf(q, m.Sale)
	if err != nil {
		return false, err
	}
	if m.Kind == outbox.RefundNotice {
		return refundUndone(q, m, o)
	}
	return paidSince(q, o)
}

// paidSince reports whether the buyer has paid since a payment failed. A payment that is still pending counts,
// because a failure notice at that point could make the buyer pay twice.
func paidSince(q db.Querier, o ledger.Order) (bool, error) {
	if o.Status.WasPaid() || o.Status == ledger.Pending {
		return true, nil
	}
	if o.Reference == "" {
		return false, nil
	}
	filter := ledger.OrderFilter{Reference: string(o.Reference), WasPaid: true}
	paid, err := ledger.Orders(q, filter, db.Page{Limit: 1})
	return len(paid.Data) > 0, err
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
