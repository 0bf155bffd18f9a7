package billing_test

import (
	"testing"
	"time"

	"paidonce/internal/billing"
	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
)

func TestReplacingAnExpiredSessionAfterARestoreHidesNoForgottenOne(test *testing.T) {
	t := newTill(test).sessions()
	remembered := t.wantWritten(1000)
	later := billing.SessionRequest{
		Reference:  "after-the-backup",
		Items:      []billing.Item{{PriceData: &billing.PriceData{Name: "Tea", UnitAmount: new(int64(500)), Currency: "usd"}}},
		SuccessURL: "https://example.com/thanks",
	}
	forgotten := must(t.writer.Session(t.Context(), later)).ID

	dbtest.Write(t, t.writer.DB, func(tx *db.Tx) error {
		return tx.Exec(`DELETE FROM writes WHERE reference = ?`, later.Reference)
	})
	t.writer = &billing.Writer{DB: t.writer.DB, Stripe: t.writer.Stripe, Log: t.writer.Log}
	t.writer.DB.Now = func() time.Time { return time.Now().Add(time.Hour) }
	t.stripe.ForgetIdempotencyKeys()
	t.stripe.ExpireCheckout(string(remembered))
	replacement := t.wantWritten(1000)

	if again := must(t.writer.Session(t.Context(), later)).ID; again != forgotten {
		t.Errorf("the repeat returned %s, although %s can still be paid", again, forgotten)
	}
	t.wantAtStripe(replacement, forgotten, remembered)
}
