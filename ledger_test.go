package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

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
	eachKeyMode(t, func(t *testing.T, key bool) { test(webhooksOnly(t, setup{key: key})) })
}

func (s *testShop) replay(e sim.Event) {
	stored := s.event(e.ID)
	s.write(func(tx *db.Tx) error {
		err := inbox.Replay(tx, stored)
		return err
	})
	s.drain()
}

func TestOrderCarriesBuyerItemsAndShipping(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		items := slices.Repeat([]sim.Item{{Name: "Mug", Amount: 1200, Quantity: 2}}, 25)
		shipping := &sim.Shipping{Name: "Sample Buyer", Address: sim.Address{Line1: "1 Example Street", Country: "GB"}}
		s.play(s.stripe.Checkout(sim.Checkout{Items: items, OrderID: "order-1", ClientReferenceID: "user-1", Metadata: sim.Metadata{"gift": "yes"},
			Buyer: sim.Buyer{Email: "Buyer@Example.com", Name: "Sample Buyer", Shipping: shipping}}))
		o := s.onlyOrder(ledger.Paid)
		wantEqual(s.t, "the order", fmt.Sprintln(o.Total, o.Email, o.Reference, o.ClientReferenceID, o.Metadata["gift"], o.Shipping.Address.Line1),
			"$600.00 Buyer@Example.com order-1 user-1 yes 1 Example Street\n")
		if s.Stripe != nil {
			wantEqual(s.t, "items", len(o.Items), 25)
			wantEqual(s.t, "the last item", fmt.Sprintln(o.Items[24].Description, o.Items[24].Quantity, o.Items[24].Amount), "Mug 2 2400\n")
		}
	})
}

func TestBuyerIsNamedAtOnceWithAKeyAndByAnUpdateWithout(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.stripe.Checkout(sim.Checkout{PaymentOrderID: "order-1", ClientReferenceID: "user-1"})
		s.play(sim.Result{Events: r.Events.Only("payment_intent.succeeded")})
		s.play(r)
		if s.Stripe != nil {
			s.wantMessages(outbox.OrderPaid)
		}
		messages := s.messages()
		wantText(s.t, string(messages[len(messages)-1].Data), `"client_reference_id":"user-1"`, "buyer@example.com")
		s.wantPaidOnce(s.onlyOrder(ledger.Paid))
	})
}

func TestUnclaimedPaymentIsShownAndCanBeAdopted(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.play(s.stripe.Pay(sim.Payment{}))
		e := s.event(r.Events.First("payment_intent.succeeded").ID)
		wantText(s.t, string(e.Outcome), "names no order", "--add payment_intent:metadata.order_id=")
		wantEqual(s.t, "alerts", len(s.alerts(alert.Unmatched)), 1)
		s.wantMessages()

		for range 2 {
			s.write(func(tx *db.Tx) error { return s.Ledger.Adopt(tx, e.Sale) })
		}
		s.wantTold(s.wantOrder(ledger.Paid, r.PaymentIntent), outbox.OrderPaid)
		wantEqual(s.t, "alerts", len(s.alerts(alert.Unmatched)), 0)
	})
}

func TestSetupSessionIsNoOrder(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.play(s.stripe.Checkout(sim.Checkout{Setup: true}))
		wantEqual(s.t, "state", s.event(r.Events.First("checkout.session.completed").ID).State, inbox.Ignored)
		wantEqual(s.t, "orders", len(s.orders()), 0)
	})
}

func TestSecondPaymentIsADuplicateUntilTheOwnerLiftsIt(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		pay := func() sim.Result { return s.play(s.stripe.Checkout(sim.Checkout{OrderID: "order-1"})) }
		first, second, third := pay(), pay(), pay()
		s.wantTold(s.wantOrder(ledger.Duplicate, second.PaymentIntent))
		wantEqual(s.t, "alerts", len(s.alerts(alert.Duplicate)), 2)

		s.play(s.stripe.Refund(second.PaymentIntent, 0))
		wantEqual(s.t, "duplicate_of", s.wantOrder(ledger.Refunded, second.PaymentIntent).DuplicateOf, s.orderOf(first.Session).ID)
		s.write(func(tx *db.Tx) error { return s.Ledger.Fulfil(tx, s.orderOf(third.Session).Sale) })
		s.wantTold(s.wantOrder(ledger.Paid, third.PaymentIntent), outbox.OrderPaid)
		wantEqual(s.t, "alerts", len(s.alerts(alert.Duplicate)), 0)

		s.play(s.stripe.Refund(first.PaymentIntent, 100))
		s.wantOrder(ledger.Paid, first.PaymentIntent)
	})
}

func TestAuthorisedCardIsPendingUntilCaptured(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.play(s.stripe.Checkout(sim.Checkout{ManualCapture: true}))
		s.wantTold(s.onlyOrder(ledger.Pending))
		s.play(s.stripe.Capture(r.PaymentIntent, 1500))
		s.wantPaidOnce(s.onlyOrder(ledger.Paid))
		wantEqual(s.t, "amount", s.onlyOrder(ledger.Paid).Total.Amount, 1500)
	})
}

func TestRefundThatFailsIsTakenBack(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.play(s.sale(sim.Payment{}))
		refund := s.play(s.stripe.Refund(r.PaymentIntent, 0))
		s.onlyOrder(ledger.Refunded)
		s.stripe.Advance(time.Minute)
		s.play(s.stripe.FailRefund(refund.Refund))
		wantEqual(s.t, "amount_refunded", s.onlyOrder(ledger.Paid).AmountRefunded, 0)
		wantEqual(s.t, "alerts", len(s.alerts(alert.RefundFailed)), 1)
		s.stripe.Advance(time.Minute)
		s.play(s.stripe.Refund(r.PaymentIntent, 0))
		s.wantTold(s.onlyOrder(ledger.Refunded), outbox.OrderPaid, outbox.OrderRefunded, outbox.OrderRefundFailed, outbox.OrderRefunded)
	})
}

func TestOrderPaidIsWithheldWhileDisputed(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.sale(sim.Payment{})
		d := s.play(s.stripe.Dispute(r.PaymentIntent))
		wantEqual(s.t, "has a deadline", s.alerts(alert.Dispute)[0].Deadline > 0, true)
		s.play(r)
		s.wantTold(s.onlyOrder(ledger.Disputed), outbox.OrderDisputed)
		s.play(s.stripe.UpdateDispute(d.Dispute, sim.Won))
		s.wantTold(s.onlyOrder(ledger.Paid), outbox.OrderDisputed, outbox.OrderPaid, outbox.OrderDisputeClosed)
		wantEqual(s.t, "alerts", len(s.alerts(alert.Dispute)), 0)
	})
}

func TestLostDisputeIsNewsAgain(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		d := s.play(s.stripe.Dispute(s.play(s.sale(sim.Payment{})).PaymentIntent))
		s.write(func(tx *db.Tx) error {
			_, err := alert.Dismiss(tx, alert.Dispute.For(d.Dispute))
			return err
		})
		s.play(s.stripe.UpdateDispute(d.Dispute, sim.Lost))
		wantText(s.t, fmt.Sprint(s.alerts(alert.DisputeLost)), "$20.00", "was lost")
	})
}

func TestRefundOfAnOldSaleShipsNothing(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{key: true})
	s.stripe.Advance(-time.Hour)
	r := s.stripe.Checkout(sim.Checkout{})
	s.stripe.Advance(2 * time.Hour)
	s.play(s.stripe.Refund(r.PaymentIntent, 100))
	s.wantTold(s.onlyOrder(ledger.Paid), outbox.OrderRefunded)
	s.advance(2 * time.Hour)
	wantEqual(t, "alerts", len(s.alerts(alert.Unfulfilled)), 0)
}

func TestNewSaleWhosePaidEventNeverCameIsShown(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{key: true})
	s.stripe.Advance(time.Minute)
	r := s.play(s.stripe.Checkout(sim.Checkout{Outcome: sim.Processing}))
	s.stripe.Settle(r.PaymentIntent)
	s.replay(r.Events.First("checkout.session.completed"))
	s.wantTold(s.onlyOrder(ledger.Paid))
	wantEqual(t, "alerts at first", len(s.alerts(alert.Unfulfilled)), 0)
	s.advance(time.Hour)
	wantEqual(t, "alerts after an hour", len(s.alerts(alert.Unfulfilled)), 1)
}

func TestSubscriptionChangesAreToldEvenWhenUndone(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		r := s.play(s.stripe.Subscribe(sim.Subscription{Items: s.monthly("pro"), TrialDays: 7}))
		for _, cancel := range []bool{true, false, true} {
			s.stripe.Advance(time.Second)
			s.play(s.stripe.CancelAtPeriodEnd(r.Subscription, cancel))
		}
		s.play(r)
		wantEqual(s.t, "messages", len(s.messages(outbox.SubscriptionChanged)), 4)
		sub := s.subscription(r.Subscription)
		wantEqual(s.t, "the subscription", fmt.Sprintln(sub.Plan, sub.Status, sub.CancelAt), fmt.Sprintln("pro trialing", sub.CurrentPeriodEnd))
	})
}

func TestChangesWithinOneSecondEndWhereStripeDid(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		items := s.monthly("")
		r := s.stripe.Subscribe(sim.Subscription{Items: items, TrialDays: 7})
		events := r.Events.Only("customer.subscription.created")
		s.stripe.Advance(time.Second)
		for _, seats := range []int64{5, 3, 1} {
			events = append(events, s.stripe.ChangeSubscription(r.Subscription, sim.Item{Price: items[0].Price, Quantity: seats}).Events...)
		}
		return events, func() { wantEqual(s.t, "seats", s.subscription(r.Subscription).Quantity, 1) }
	})
}

func TestReplayChangesNoSubscription(t *testing.T) {
	inEachMode(t, func(s *testShop) {
		const updated = "customer.subscription.updated"
		s.stripe.Advance(-29 * 24 * time.Hour)
		items := s.monthly("")
		id := s.play(s.stripe.Subscribe(sim.Subscription{Items: items})).Subscription
		s.stripe.Advance(time.Minute)
		overdue := s.play(s.stripe.Renew(id, sim.Declined))
		s.stripe.Advance(time.Minute)
		s.play(s.stripe.PayInvoice(overdue.Invoice, sim.Succeeds))
		s.stripe.SetNow(time.Now().Add(-time.Minute))
		s.play(s.stripe.Renew(id, sim.Declined))
		s.stripe.Advance(time.Minute)
		fewer := s.play(s.stripe.ChangeSubscription(id, sim.Item{Price: items[0].Price, Quantity: 2}))
		s.play(s.stripe.ChangeSubscription(id, sim.Item{Price: items[0].Price, Quantity: 3}))

		want := fmt.Sprint(s.subscription(id))
		for _, e := range slices.Concat(overdue.Events, fewer.Events, fewer.Events).Only(updated) {
			s.replay(e)
			wantEqual(s.t, "the subscription", fmt.Sprint(s.subscription(id)), want)
		}
	})
}

func TestRefundNoticeLeavesOutRefundsFromBeforeTheInstall(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{key: true, mail: true})
	s.stripe.Advance(-time.Hour)
	r := s.stripe.Checkout(sim.Checkout{})
	s.stripe.Refund(r.PaymentIntent, 1000)
	s.stripe.Advance(2 * time.Hour)
	s.play(s.stripe.Refund(r.PaymentIntent, 300))
	if mails := s.smtp.Accepted(); len(mails) != 1 {
		t.Fatalf("mails are %+v", mails)
	}
	wantText(t, s.smtp.Accepted()[0].Text, "$3.00")
}

func TestRebuiltDatabaseRepeatsItsIDs(t *testing.T) {
	t.Parallel()
	first := newTestShop(t, setup{})
	first.play(first.stripe.Checkout(sim.Checkout{InvoiceCreation: true}))
	sub := first.play(first.stripe.Checkout(sim.Checkout{Items: first.monthly("pro")}))
	first.play(first.stripe.Renew(sub.Subscription, sim.Succeeds))

	rebuilt := webhooksOnly(t, setup{key: true, stripe: first.stripe})
	backwards := slices.Clone(first.stripe.Events())
	slices.Reverse(backwards)
	rebuilt.play(sim.Result{Events: backwards})
	wantEqual(t, "orders", len(rebuilt.messages(outbox.OrderPaid)), 3)
	for _, m := range rebuilt.messages() {
		if _, err := outbox.GetMessage(first.read(), m.ID); err != nil {
			t.Errorf("%s is new: %v", m.ID, err)
		}
	}
}
