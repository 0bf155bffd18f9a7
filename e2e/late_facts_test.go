package e2e

// Facts that arrive after the event which they change the meaning of, or in the same second.

import (
	"fmt"
	"testing"
	"time"

	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
)

func TestAttemptsThatAreCloseTogether(t *testing.T) {
	challenged := func(s *sim.Stripe) (first sim.Events, renewal sim.Result) {
		sub := later(s, s.Subscribe(sim.Subscription{Items: membership(s)}))
		return sub.Events, s.Renew(sub.Subscription, sim.Challenged)
	}
	debitAfterDecline := func(s *sim.Stripe) (payment string, events sim.Events) {
		declined := s.Pay(sim.Payment{OrderID: "7", Outcome: sim.Declined})
		return declined.PaymentIntent, eventsOf(declined, s.Confirm(declined.PaymentIntent, sim.Processing))
	}
	checkCases(t, []ruleCase{
		{name: "a debit in the second of a decline", play: func(s *sim.Stripe) (_, _ sim.Events) {
			_, events := debitAfterDecline(s)
			return nil, events
		}, want: verdict{orders: "pending"}},
		{name: "that debit fails at once", play: func(s *sim.Stripe) (_, _ sim.Events) {
			payment, events := debitAfterDecline(s)
			return nil, append(events, s.Fail(payment).Events...)
		}, want: verdict{orders: "failed"}},

		{name: "a challenge", play: func(s *sim.Stripe) (_, _ sim.Events) {
			first, renewal := challenged(s)
			return first, renewal.Events
		}, want: verdict{orders: "paid pending", paid: 1}},
		{name: "a challenge that is heard of first", play: func(s *sim.Stripe) (_, _ sim.Events) {
			first, renewal := challenged(s)
			return append(first, renewal.Events.First("invoice.payment_action_required")), renewal.Events
		}, want: verdict{orders: "paid pending", paid: 1, never: "payment_failed"}},
		{name: "a challenge and then a decline", play: func(s *sim.Stripe) (_, _ sim.Events) {
			first, renewal := challenged(s)
			return first, eventsOf(renewal, s.Confirm(renewal.PaymentIntent, sim.Declined))
		}, want: verdict{orders: "failed paid", paid: 1}},
	})
}

func TestTheAppHearsOfAPlanThatComesSoonAfterOrderPaid(t *testing.T) {
	t.Parallel()
	for wait, want := range map[time.Duration][]outbox.MessageType{
		time.Minute:         {outbox.OrderPaid, outbox.OrderUpdated},
		30 * 24 * time.Hour: {outbox.OrderPaid},
	} {
		s := newTestShop(t, setup{})
		first := s.Sim.Subscribe(sim.Subscription{Items: s.monthly("team")})
		renewal := s.Sim.Renew(first.Subscription, sim.Succeeds)
		for _, r := range []sim.Result{first, renewal} {
			s.Play(sim.Result{Events: r.Events.Only(invoicePaid)})
		}
		s.Advance(wait)
		s.Play(sim.Result{Events: first.Events.Only(subscriptionCreated)})
		s.rebuild(false)
		s.Play(sim.Result{Events: eventsOf(first, renewal).Only("invoice.payment_succeeded")})
		for _, r := range []sim.Result{first, renewal} {
			s.WantTold(s.OrderOf(r.Invoice), want...)
		}
		for _, m := range s.Messages(outbox.OrderUpdated) {
			wantText(t, string(m.Data), `"plan":"team"`)
		}
	}
}

func TestAPauseThatGoesOnGrantsNothingBetweenItsPeriods(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	first := s.Play(later(s.Sim, s.Sim.Subscribe(sim.Subscription{Items: s.monthly("")})))
	s.Play(later(s.Sim, s.Sim.PauseCollection(first.Subscription, "void", 0)))
	s.Play(later(s.Sim, s.Sim.Renew(first.Subscription, sim.Succeeds)))
	s.Play(sim.Result{Events: s.Sim.Renew(first.Subscription, sim.Succeeds).Events.Only(subscriptionUpdated)})
	s.wantDenied("customer="+first.Customer, ledger.CollectionPaused)
}

func TestAnUpgradeLocksNobodyOutBeforeItHasSeenTheirSource(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	subscribe := func(app string) sim.Result {
		s.Write(func(tx *db.Tx) error { return s.Ledger.DecideSource(tx, ledger.Source(app), ledger.Accepted) })
		r := s.Sim.Subscribe(sim.Subscription{Items: s.monthly(""), Application: app})
		s.Play(sim.Result{Events: r.Events.Only(subscriptionCreated, subscriptionUpdated)})
		return r
	}
	kept, other := subscribe(ghostApp), subscribe("ca_never_paid")
	s.Play(s.Sim.Pay(sim.Payment{OrderID: "3", Application: ghostApp}))
	s.asReleased()

	// The rebuild has come to the subscriptions, and not yet to the fulfilled order.
	s.exec(`UPDATE rebuild SET phase = 'sales', position = -1`)
	for sale := range int64(2) {
		s.Write(func(tx *db.Tx) error {
			_, err := s.Ledger.Rebuild(tx, ledger.Rereading{Sale: sale + 1})
			return err
		})
	}
	s.wantGrants("customer="+kept.Customer, 1)

	s.rebuild(false)
	s.wantGrants("customer="+kept.Customer, 1)
	s.wantGrants("customer="+other.Customer, 0)
	s.wantVerdict(verdict{orders: "paid", paid: 1, alerts: "source", apart: true, says: "ca_never_paid"})
}

func TestSparseTaxesCreditsAndDisputes(t *testing.T) {
	t.Parallel()
	const invoice = `"id":"in_1","subscription":"sub_1","amount_paid":1200,"total":1200,`
	for want, events := range map[string][]typed{
		"paid 0 [1200]": {{"invoice.paid", invoice + `"subtotal":1200,"tax":200`}},
		"refunded 1200 [1000 200]": {{"invoice.paid", invoice + `"subtotal":1000,"tax":200`},
			{"credit_note.created", `"id":"cn_1","invoice":"in_1","type":"post_payment","out_of_band_amount":1200`}},
		"refunded 3000 [3000]": {typedPayment, {"charge.dispute.closed", `"id":"dp_1","payment_intent":"pi_1","amount":3000,
			"status":"prevented","balance_transactions":[{"id":"txn_1","amount":-3000,"currency":"usd","created":101}]`}},
	} {
		s := newTestShop(t, setup{})
		s.playTyped("", events...)
		o := s.Orders()[0]
		var lines []int64
		for _, line := range o.Lines() {
			lines = append(lines, line.Amount.Amount)
		}
		wantEqual(t, "the order", fmt.Sprint(o.Status, " ", o.AmountRefunded, lines), want)
	}
}

func TestAnImportKnowsAPausedSubscriberAtTheirNewAddress(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.Sim.Advance(-time.Hour)
	first := later(s.Sim, s.Sim.Checkout(sim.Checkout{Items: s.monthly(""), Buyer: buyerAt("old@example.com")}))
	later(s.Sim, s.Sim.PauseCollection(first.Subscription, "void", 0))
	later(s.Sim, s.Sim.Renew(first.Subscription, sim.Succeeds))
	s.Sim.UpdateCustomer(first.Customer, buyerAt("new@example.com"))
	s.importSince(0)
	s.wantDenied("email=new@example.com", ledger.CollectionPaused)
}
