package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

// inEachMode runs a story in which events arrive as they happen, with and without a key.
func inEachMode(t *testing.T, test func(s *testShop)) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) { test(webhooksOnly(t, setup{Key: key})) })
}

func (s *testShop) replay(e sim.Event) {
	stored := s.Event(e.ID)
	s.Write(func(tx *db.Tx) error {
		err := inbox.Replay(tx, stored)
		return err
	})
	s.Drain()
}

func TestOrderCarriesBuyerItemsAndShipping(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		items := slices.Repeat([]sim.Item{{Name: "Mug", Amount: 1200, Quantity: 2}}, 25)
		shipping := &sim.Shipping{Name: "Sample Buyer", Address: sim.Address{Line1: "1 Example Street", Country: "GB"}}
		s.Play(s.Sim.Checkout(sim.Checkout{Items: items, OrderID: "order-1", ClientReferenceID: "user-1", Metadata: sim.Metadata{"gift": "yes"},
			Buyer: sim.Buyer{Email: "Buyer@Example.com", Name: "Sample Buyer", Shipping: shipping}}))
		o := s.OnlyOrder(ledger.Paid)
		wantEqual(s.T, "the order", fmt.Sprintln(o.Total, o.Email, o.Reference, o.ClientReferenceID, o.Metadata["gift"], o.Shipping.Address.Line1),
			"$600.00 Buyer@Example.com order-1 user-1 yes 1 Example Street\n")
		if s.Stripe != nil {
			wantEqual(s.T, "items", len(o.Items), 25)
			wantEqual(s.T, "the last item", fmt.Sprintln(o.Items[24].Description, o.Items[24].Quantity, o.Items[24].Amount), "Mug 2 2400\n")
		}
	})
}

func TestBuyerIsNamedAtOnceWithAKeyAndByAnUpdateWithout(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.Sim.Checkout(sim.Checkout{PaymentOrderID: "order-1", ClientReferenceID: "user-1"})
		s.Play(sim.Result{Events: r.Events.Only("payment_intent.succeeded")})
		s.Play(r)
		if s.Stripe != nil {
			s.WantMessages(outbox.OrderPaid)
		}
		messages := s.Messages()
		wantText(s.T, string(messages[len(messages)-1].Data), `"client_reference_id":"user-1"`, "buyer@example.com")
		s.wantPaidOnce(s.OnlyOrder(ledger.Paid))
	})
}

func TestUnclaimedPaymentIsShownAndCanBeAdopted(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.Play(s.Sim.Pay(sim.Payment{}))
		e := s.Event(r.Events.First("payment_intent.succeeded").ID)
		wantText(s.T, string(e.Outcome), "names no order", "--add payment_intent:metadata.order_id=")
		wantEqual(s.T, "alerts", len(s.OpenAlerts(alert.Unmatched)), 1)
		s.WantMessages()

		for range 2 {
			s.Write(func(tx *db.Tx) error { return s.Ledger.Adopt(tx, e.Sale) })
		}
		s.WantTold(s.wantOrder(ledger.Paid, r.PaymentIntent), outbox.OrderPaid)
		wantEqual(s.T, "alerts", len(s.OpenAlerts(alert.Unmatched)), 0)
	})
}

func TestSetupSessionIsNoOrder(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.Play(s.Sim.Checkout(sim.Checkout{Setup: true}))
		wantEqual(s.T, "state", s.Event(r.Events.First("checkout.session.completed").ID).State, inbox.Ignored)
		wantEqual(s.T, "orders", len(s.Orders()), 0)
	})
}

func TestSecondPaymentIsADuplicateUntilTheOwnerLiftsIt(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		pay := func() sim.Result { return s.Play(s.Sim.Checkout(sim.Checkout{OrderID: "order-1"})) }
		first, second, third := pay(), pay(), pay()
		s.WantTold(s.wantOrder(ledger.Duplicate, second.PaymentIntent))
		wantEqual(s.T, "alerts", len(s.OpenAlerts(alert.Duplicate)), 2)

		s.Play(s.Sim.Refund(second.PaymentIntent, 0))
		wantEqual(s.T, "duplicate_of", s.wantOrder(ledger.Refunded, second.PaymentIntent).DuplicateOf, s.OrderOf(first.Session).ID)
		s.Write(func(tx *db.Tx) error { return s.Ledger.Fulfil(tx, s.OrderOf(third.Session).Sale) })
		s.WantTold(s.wantOrder(ledger.Paid, third.PaymentIntent), outbox.OrderPaid)
		wantEqual(s.T, "alerts", len(s.OpenAlerts(alert.Duplicate)), 0)

		s.Play(s.Sim.Refund(first.PaymentIntent, 100))
		s.wantOrder(ledger.Paid, first.PaymentIntent)
	})
}

func TestAuthorisedCardIsPendingUntilCaptured(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.Play(s.Sim.Checkout(sim.Checkout{ManualCapture: true}))
		s.WantTold(s.OnlyOrder(ledger.Pending))
		s.Play(s.Sim.Capture(r.PaymentIntent, 1500))
		s.wantPaidOnce(s.OnlyOrder(ledger.Paid))
		wantEqual(s.T, "amount", s.OnlyOrder(ledger.Paid).Total.Amount, 1500)
	})
}

func TestRefundThatFailsIsTakenBack(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.Play(s.sale(sim.Payment{}))
		refund := s.Play(s.Sim.Refund(r.PaymentIntent, 0))
		s.OnlyOrder(ledger.Refunded)
		s.Sim.Advance(time.Minute)
		s.Play(s.Sim.FailRefund(refund.Refund))
		wantEqual(s.T, "amount_refunded", s.OnlyOrder(ledger.Paid).AmountRefunded, 0)
		wantEqual(s.T, "alerts", len(s.OpenAlerts(alert.RefundFailed)), 1)
		s.Sim.Advance(time.Minute)
		s.Play(s.Sim.Refund(r.PaymentIntent, 0))
		s.WantTold(s.OnlyOrder(ledger.Refunded), outbox.OrderPaid, outbox.OrderRefunded, outbox.OrderRefundFailed, outbox.OrderRefunded)
	})
}

func TestOrderPaidIsWithheldWhileDisputed(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.sale(sim.Payment{})
		d := s.Play(s.Sim.Dispute(r.PaymentIntent))
		wantEqual(s.T, "has a deadline", s.OpenAlerts(alert.Dispute)[0].Deadline > 0, true)
		s.Play(r)
		s.WantTold(s.OnlyOrder(ledger.Disputed), outbox.OrderDisputed)
		s.Play(s.Sim.UpdateDispute(d.Dispute, sim.Won))
		s.WantTold(s.OnlyOrder(ledger.Paid), outbox.OrderDisputed, outbox.OrderPaid, outbox.OrderDisputeClosed)
		wantEqual(s.T, "alerts", len(s.OpenAlerts(alert.Dispute)), 0)
	})
}

func TestLostDisputeIsNewsAgain(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		d := s.Play(s.Sim.Dispute(s.Play(s.sale(sim.Payment{})).PaymentIntent))
		s.Write(func(tx *db.Tx) error {
			_, err := alert.Dismiss(tx, alert.Dispute.For(d.Dispute))
			return err
		})
		s.Play(s.Sim.UpdateDispute(d.Dispute, sim.Lost))
		wantText(s.T, fmt.Sprint(s.OpenAlerts(alert.DisputeLost)), "$20.00", "was lost")
	})
}

func TestRefundOfAnOldSaleShipsNothing(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.Sim.Advance(-time.Hour)
	r := s.Sim.Checkout(sim.Checkout{})
	s.Sim.Advance(2 * time.Hour)
	s.Play(s.Sim.Refund(r.PaymentIntent, 100))
	s.WantTold(s.OnlyOrder(ledger.Paid), outbox.OrderRefunded)
	s.Advance(2 * time.Hour)
	wantEqual(t, "alerts", len(s.OpenAlerts(alert.Unfulfilled)), 0)
}

func TestNewSaleWhosePaidEventNeverCameIsShown(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.Sim.Advance(time.Minute)
	r := s.Play(s.Sim.Checkout(sim.Checkout{Outcome: sim.Processing}))
	s.Sim.Settle(r.PaymentIntent)
	s.replay(r.Events.First("checkout.session.completed"))
	s.WantTold(s.OnlyOrder(ledger.Paid))
	wantEqual(t, "alerts at first", len(s.OpenAlerts(alert.Unfulfilled)), 0)
	s.Advance(time.Hour)
	wantEqual(t, "alerts after an hour", len(s.OpenAlerts(alert.Unfulfilled)), 1)
}

func TestSubscriptionChangesAreToldEvenWhenUndone(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.Play(s.Sim.Subscribe(sim.Subscription{Items: s.monthly("pro"), TrialDays: 7}))
		for _, cancel := range []bool{true, false, true} {
			s.Sim.Advance(time.Second)
			s.Play(s.Sim.CancelAtPeriodEnd(r.Subscription, cancel))
		}
		s.Play(r)
		wantEqual(s.T, "messages", len(s.Messages(outbox.SubscriptionChanged)), 4)
		sub := s.subscription(r.Subscription)
		wantEqual(s.T, "the subscription", fmt.Sprintln(sub.Plan, sub.Status, sub.CancelAt), fmt.Sprintln("pro trialing", sub.CurrentPeriodEnd))
	})
}

func TestChangesWithinOneSecondEndWhereStripeDid(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		items := s.monthly("")
		r := s.Sim.Subscribe(sim.Subscription{Items: items, TrialDays: 7})
		events := r.Events.Only("customer.subscription.created")
		s.Sim.Advance(time.Second)
		for _, seats := range []int64{5, 3, 1} {
			events = append(events, s.Sim.ChangeSubscription(r.Subscription, sim.Item{Price: items[0].Price, Quantity: seats}).Events...)
		}
		return events, func() { wantEqual(s.T, "seats", s.subscription(r.Subscription).Quantity, 1) }
	})
}

func TestReplayChangesNoSubscription(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		const updated = "customer.subscription.updated"
		s.Sim.Advance(-29 * 24 * time.Hour)
		items := s.monthly("")
		id := s.Play(s.Sim.Subscribe(sim.Subscription{Items: items})).Subscription
		s.Sim.Advance(time.Minute)
		overdue := s.Play(s.Sim.Renew(id, sim.Declined))
		s.Sim.Advance(time.Minute)
		s.Play(s.Sim.PayInvoice(overdue.Invoice, sim.Succeeds))
		s.Sim.SetNow(time.Now().Add(-time.Minute))
		s.Play(s.Sim.Renew(id, sim.Declined))
		s.Sim.Advance(time.Minute)
		fewer := s.Play(s.Sim.ChangeSubscription(id, sim.Item{Price: items[0].Price, Quantity: 2}))
		s.Play(s.Sim.ChangeSubscription(id, sim.Item{Price: items[0].Price, Quantity: 3}))

		want := string(must(json.Marshal(s.subscription(id))))
		for _, e := range slices.Concat(overdue.Events, fewer.Events, fewer.Events).Only(updated) {
			s.replay(e)
			wantEqual(s.T, "the subscription", string(must(json.Marshal(s.subscription(id)))), want)
		}
	})
}

func TestRefundNoticeLeavesOutRefundsFromBeforeTheInstall(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true, Mail: true})
	s.Sim.Advance(-time.Hour)
	r := s.Sim.Checkout(sim.Checkout{})
	s.Sim.Refund(r.PaymentIntent, 1000)
	s.Sim.Advance(2 * time.Hour)
	s.Play(s.Sim.Refund(r.PaymentIntent, 300))
	if mails := s.SMTP.Accepted(); len(mails) != 1 {
		t.Fatalf("mails are %+v", mails)
	}
	wantText(t, s.SMTP.Accepted()[0].Text, "$3.00")
}

func TestRebuiltDatabaseRepeatsItsIDs(t *testing.T) {
	t.Parallel()
	first := newTestShop(t, setup{})
	first.Play(first.Sim.Checkout(sim.Checkout{InvoiceCreation: true}))
	sub := first.Play(first.Sim.Checkout(sim.Checkout{Items: first.monthly("pro")}))
	first.Play(first.Sim.Renew(sub.Subscription, sim.Succeeds))

	rebuilt := webhooksOnly(t, setup{Key: true, Sim: first.Sim})
	backwards := slices.Clone(first.Sim.Events())
	slices.Reverse(backwards)
	rebuilt.Play(sim.Result{Events: backwards})
	wantEqual(t, "orders", len(rebuilt.Messages(outbox.OrderPaid)), 3)
	for _, m := range rebuilt.Messages() {
		_, err := outbox.GetMessage(first.Read(), m.ID)
		wantEqual(t, m.ID+" being new", err != nil, m.Type == outbox.SubscriptionChanged)
	}
}
