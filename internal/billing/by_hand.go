package billing

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// A HandRefund is a refund that the owner asked for. The owner has no reference to give, so the refunds of a payment
// are numbered from 1. Every page that offers the next one names the same number, and a number is used once.
type HandRefund struct {
	Payment stripe.ID
	Number  int
	Amount  int64
	ID      stripe.ID // empty while it is not known whether Stripe made it
}

func handPrefix(payment stripe.ID) string { return "admin-" + string(payment) + "-" }

// reference holds the amount too, because the record of a write keeps only a digest of its request.
func (r HandRefund) reference() string {
	return fmt.Sprintf("%s%d-%d", handPrefix(r.Payment), r.Number, r.Amount)
}

// HandRefunds returns the owner's refunds of a payment that Stripe has made or may have made.
func HandRefunds(q db.Querier, payment stripe.ID) ([]HandRefund, error) {
	type row struct {
		reference string
		object    stripe.ID
	}
	prefix := handPrefix(payment)
	rows, err := db.All(q, func(r *row) []any { return []any{&r.reference, &r.object} },
		`SELECT reference, object FROM writes WHERE scope = ? AND reference BETWEEN ? AND ? AND state <> ?`,
		refundScope, prefix+"0", prefix+":", refused) // The colon sorts just after the digits.
	var refunds []HandRefund
	for _, row := range rows {
		r := HandRefund{Payment: payment, ID: row.object}
		number, amount, _ := strings.Cut(strings.TrimPrefix(row.reference, prefix), "-")
		r.Number, _ = strconv.Atoi(number)
		r.Amount, _ = strconv.ParseInt(amount, 10, 64)
		if r.reference() == row.reference { // Any other is one of the app's own references.
			refunds = append(refunds, r)
		}
	}
	return refunds, db.Wrap(err, "read the owner's refunds of %s", payment)
}

// RefundByHand makes the refund with a number. If that number has been used, it returns that refund instead,
// whatever its amount.
func (w *Writer) RefundByHand(ctx context.Context, asked HandRefund) (HandRefund, error) {
	// Two browsers that ask for one number at once share the first one's attempt.
	flight := "by hand " + handPrefix(asked.Payment) + strconv.Itoa(asked.Number)
	refund, err, _ := w.flights.Do(flight, func() (any, error) {
		r, err := asked.asRecorded(w.DB.Read(ctx))
		if err != nil || r.ID != "" {
			return r, err
		}
		_, writeErr := w.Refund(ctx, RefundRequest{
			Reference:     r.reference(),
			PaymentIntent: string(r.Payment),
			Amount:        Positive(r.Amount),
		})
		// The record says whether the refund was made. A write can fail after that, as it reads the refund again.
		r, err = r.asRecorded(w.DB.Read(ctx))
		if err != nil || r.ID != "" {
			return r, err
		}
		return r, writeErr
	})
	return refund.(HandRefund), err
}

// asRecorded returns the refund that has used r's number, or else r.
func (r HandRefund) asRecorded(q db.Querier) (HandRefund, error) {
	recorded, err := HandRefunds(q, r.Payment)
	for _, other := range recorded {
		if other.Number == r.Number {
			return other, nil
		}
	}
	return r, err
}
