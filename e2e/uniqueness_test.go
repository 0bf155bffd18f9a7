package e2e

import (
	"context"
	"fmt"
	"testing"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
)

func TestDatabaseRefusesSecondOrderForOnePurchase(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.Sim.Checkout(stripesim.Checkout{InvoiceCreation: true}))
	s.OnlyOrder(ledger.Paid)
	for _, column := range []string{"payment_intent", "checkout_session", "invoice"} {
		err := s.DB.Write(context.Background(), func(tx *db.Tx) error {
			return tx.Exec(`INSERT INTO orders (id, status, amount, amount_refunded, net, currency, livemode, created, fulfilled, details, ` + column + `)
				SELECT 'ord_other', status, amount, 0, 0, currency, 0, created, 0, details, ` + column + ` FROM orders`)
		})
		wantText(t, fmt.Sprint(err), "UNIQUE constraint failed: orders."+column)
	}
}

func TestSecondServerOnOneFileIsRefused(t *testing.T) {
	t.Parallel()
	first := newTestShop(t, setup{})
	err := stoppedShop(t, setup{Vars: first.Vars}).TryStart()
	wantText(t, fmt.Sprint(err), db.ErrInUse.Error())
}
