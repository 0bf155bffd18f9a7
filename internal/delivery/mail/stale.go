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

// paidSince reports whether the buyer has made up for a failed payment. One
// that is under way counts: telling them of the failure now invites a second.
func paidSince(q db.Querier, o ledger.Order) (bool, error) {
	if o.Status.WasPaid() || o.Status == ledger.Pending {
		return true, nil
	}
	if o.Reference == "" {
		return false, nil
	}
	paid, err := ledger.Orders(q, ledger.OrderFilter{Reference: string(o.Reference), WasPaid: true}, db.Page{Limit: 1})
	return len(paid.Data) > 0, err
}

// refundUndone reports whether the refund behind a notice has failed. A notice
// knows only its amount, since not every refund has an event of its own. A
// failure from before the notice is that of an earlier try at the same refund.
func refundUndone(q db.Querier, m outbox.Mail, o ledger.Order) (bool, error) {
	if o.AmountRefunded < m.Amount {
		return true, nil
	}
	if !slices.ContainsFunc(o.Refunds, func(r ledger.Refund) bool {
		return r.Total.Amount == m.Amount && (r.Status == stripe.Failed || r.Status == stripe.Canceled)
	}) {
		return false, nil
	}
	return db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM messages WHERE sale = ? AND type = ? AND created_ms > ?)`,
		m.Sale, outbox.OrderRefundFailed, m.CreatedAt.UnixMilli())
}
