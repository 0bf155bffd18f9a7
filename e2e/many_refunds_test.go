package e2e

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

func TestAMessageCarriesOnlyTheLatestRefunds(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	payment := s.Play(s.Sim.Pay(sim.Payment{OrderID: "order-1", Amount: 5000})).PaymentIntent
	var last sim.Result
	for range 30 {
		s.Sim.Advance(time.Second)
		last = s.Sim.Refund(payment, 10)
		s.Play(sim.Result{Events: last.Events.Only("refund.created")})
	}

	messages := s.Messages(outbox.OrderRefunded)
	var told ledger.Order
	if err := json.Unmarshal(messages[len(messages)-1].Data, &told); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "the total in the last message", told.AmountRefunded, 300)
	wantEqual(t, "the refunds in it", len(told.Refunds), 20)
	wantEqual(t, "the last of them", told.Refunds[19].ID, stripe.ID(last.Refund))
	wantEqual(t, "the refunds on the order", len(s.OnlyOrder(ledger.Paid).Refunds), 30)
}
