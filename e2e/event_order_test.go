package e2e

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// A story makes something happen at Stripe. It returns the events to deliver,
// and a check of what they must lead to.
type story func(s *testShop) (sim.Events, func())

// inEveryOrder plays a story afresh for each order of its events, with and
// without a key, and delivers each event twice.
func inEveryOrder(t *testing.T, play story) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		s.Sim.Advance(-time.Hour)
		events, _ := play(s)
		for order := range permutations(indexes(len(events))) {
			events, check := play(s)
			for _, i := range order {
				s.Deliver(events[i], events[i])
				s.Drain()
			}
			s.Deliver(events...)
			s.Drain()
			if check(); t.Failed() || len(s.AllJobs()) > 0 {
				t.Fatalf("with %v delivered in the order %v; jobs: %+v", events.Types(), order, s.AllJobs())
			}
		}
	})
}

func permutations(of []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if len(of) <= 1 {
			yield(of)
			return
		}
		for i, first := range of {
			for rest := range permutations(slices.Delete(slices.Clone(of), i, i+1)) {
				if !yield(append([]int{first}, rest...)) {
					return
				}
			}
		}
	}
}

// wantOrder expects Stripe objects to be one order with a status, whose ID derives from the first.
func (s *testShop) wantOrder(status ledger.Status, ids ...string) ledger.Order {
	s.T.Helper()
	order := s.OrderOf(ids[0])
	for _, id := range ids {
		if other := s.OrderOf(id); other.Status != status || string(other.ID) != "ord_"+ids[0] {
			s.T.Errorf("%s belongs to %+v, want %s order ord_%s", id, other, status, ids[0])
		}
	}
	if p, err := ledger.UnmatchedOf(s.Read(), order.Sale); err == nil {
		s.T.Errorf("it is also unmatched: %+v", p)
	}
	return order
}

func (s *testShop) wantPaidOnce(o ledger.Order) {
	s.T.Helper()
	if have := s.Told(o); len(slices.DeleteFunc(slices.Clone(have), func(t outbox.MessageType) bool { return t != outbox.OrderPaid })) != 1 {
		s.T.Errorf("order %s has had %v, want one order.paid", o.ID, have)
	}
}

func (s *testShop) subscription(id string) ledger.Subscription {
	return must(ledger.GetSubscription(s.Read(), stripe.ID(id)))
}

func wantEqual[T comparable](t tb, what string, have, want T) {
	t.Helper()
	if have != want {
		t.Errorf("%s is %v, want %v", what, have, want)
	}
}

// sale makes a direct payment under a reference of its own.
func (s *testShop) sale(p sim.Payment) sim.Result {
	p.OrderID = fmt.Sprint("order-", len(s.Sim.Events()))
	return s.Sim.Pay(p)
}

func (s *testShop) monthly(lookupKey string) []sim.Item {
	return []sim.Item{{Price: s.Sim.AddPrice(sim.Price{LookupKey: lookupKey, Amount: 900, Interval: sim.Monthly})}}
}

func TestCasePaymentThreeTimesInParallel(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		e := s.Payment("order-1")
		s.DeliverAtOnce(e, e, e)
		s.WantOnePurchase(e, 3)
	})
}

func TestCaseSessionInvoiceAndPaymentAreOneOrder(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.Sim.Checkout(sim.Checkout{InvoiceCreation: true})
		return r.Events.Only("checkout.session.completed", "invoice.paid", "payment_intent.succeeded"), func() {
			s.WantTold(s.wantOrder(ledger.Paid, r.PaymentIntent, r.Session, r.Invoice), outbox.OrderPaid)
		}
	})
}

func TestCaseWorkFailsAndTheEventComesAgain(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		mend := s.BreakTable("orders")
		e := s.Payment("order-1")
		s.Deliver(e)
		s.WaitForFailure(e)
		s.Restart()
		s.Deliver(e)
		mend()
		s.WantOnePurchase(e, 2)
	})
}

func TestCaseSubscriptionCreatedAndActivatedInOneSecond(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.Sim.Subscribe(sim.Subscription{Items: s.monthly(""), Outcome: sim.Declined})
		events := append(r.Events, s.Sim.PayInvoice(r.Invoice, sim.Succeeds).Events...)
		return events.Only("customer.subscription.created", "customer.subscription.updated"), func() {
			wantEqual(s.T, "status", s.subscription(r.Subscription).Status, stripe.Active)
		}
	})
}

func TestCaseOtherAPIVersions(t *testing.T) {
	for _, version := range []sim.Version{sim.V2023, sim.Clover} {
		t.Run(string(version), func(t *testing.T) {
			inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
				s.Sim.SetVersion(version)
				r := s.Sim.Checkout(sim.Checkout{Items: s.monthly(""), ClientReferenceID: "user-1"})
				return r.Events.Only("checkout.session.completed", "invoice.paid", "customer.subscription.updated"), func() {
					s.wantPaidOnce(s.wantOrder(ledger.Paid, r.Subscription, r.Session, r.Invoice))
					sub := s.subscription(r.Subscription)
					wantEqual(s.T, "period end", int64(sub.CurrentPeriodEnd), sim.Monthly.After(s.Sim.Now().Unix()))
					wantEqual(s.T, "client_reference_id", sub.ClientReferenceID, "user-1")
				}
			})
		})
	}
}

func TestCaseRequestIsAString(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.sale(sim.Payment{})
		e := shoptest.Edited(s.T, r.Events.First("payment_intent.succeeded"), `"request": {`, `"request": "req_1", "was_request": {`)
		return sim.Events{e}, func() { s.WantTold(s.wantOrder(ledger.Paid, r.PaymentIntent), outbox.OrderPaid) }
	})
}

func TestCaseLargeInvoiceIsAcceptedWhole(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.Sim.Subscribe(sim.Subscription{Items: s.monthly("")})
		e := shoptest.Edited(s.T, r.Events.First("invoice.paid"), `"object": "invoice",`, `"object": "invoice", "footer": "`+strings.Repeat("Terms. ", 45_000)+`",`)
		return sim.Events{e}, func() {
			s.wantPaidOnce(s.wantOrder(ledger.Paid, r.Subscription, r.Invoice))
			wantEqual(s.T, "stored whole", slices.Equal(must(inbox.Payload(s.Read(), s.Event(e.ID).Seq)), e.Body), true)
		}
	})
}

func TestCaseTwoFreeCheckoutsAreTwoOrders(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		free := sim.Checkout{Items: []sim.Item{{Name: "Sample"}}}
		a, b := s.Sim.Checkout(free), s.Sim.Checkout(free)
		const completed = "checkout.session.completed"
		return sim.Events{a.Events.First(completed), shoptest.Edited(s.T, b.Events.First(completed), `"no_payment_required"`, `"paid"`)}, func() {
			s.WantTold(s.wantOrder(ledger.Paid, a.Session), outbox.OrderPaid)
			s.WantTold(s.wantOrder(ledger.Paid, b.Session), outbox.OrderPaid)
		}
	})
}

func TestCaseDelayedPayment(t *testing.T) {
	for status, c := range map[ledger.Status]struct {
		then func(*sim.Stripe, string) sim.Result
		told []outbox.MessageType
	}{
		ledger.Pending: {func(*sim.Stripe, string) sim.Result { return sim.Result{} }, nil},
		ledger.Paid:    {(*sim.Stripe).Settle, []outbox.MessageType{outbox.OrderPaid}},
		ledger.Failed:  {(*sim.Stripe).Fail, []outbox.MessageType{outbox.OrderPaymentFailed}},
	} {
		t.Run(string(status), func(t *testing.T) {
			inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
				r := s.Sim.Checkout(sim.Checkout{Outcome: sim.Processing})
				events := append(r.Events, c.then(s.Sim, r.PaymentIntent).Events...)
				return events.Only("checkout.session.completed", "payment_intent.processing",
						"checkout.session.async_payment_succeeded", "checkout.session.async_payment_failed"),
					func() { s.WantTold(s.wantOrder(status, r.PaymentIntent, r.Session), c.told...) }
			})
		})
	}
}

func TestCaseEarlierFailureDoesNotUndoSuccess(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.sale(sim.Payment{Outcome: sim.Declined})
		events := append(r.Events, s.Sim.Confirm(r.PaymentIntent, sim.Succeeds).Events...)
		return events.Only("payment_intent.payment_failed", "payment_intent.succeeded"), func() {
			order := s.wantOrder(ledger.Paid, r.PaymentIntent)
			s.wantPaidOnce(order)
			told := s.Told(order)
			wantEqual(s.T, "the last message", told[len(told)-1], outbox.OrderPaid)
		}
	})
}

func TestCasePartialRefundsAreCountedOnce(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.sale(sim.Payment{Amount: 3000})
		events := slices.Concat(r.Events, s.Sim.Refund(r.PaymentIntent, 1000).Events, s.Sim.Refund(r.PaymentIntent, 500).Events)
		return events.Only("payment_intent.succeeded", "charge.refunded", "refund.created"), func() {
			order := s.wantOrder(ledger.Paid, r.PaymentIntent)
			wantEqual(s.T, "amount_refunded", order.AmountRefunded, 1500)
			s.wantPaidOnce(order)
			wantEqual(s.T, "told of a failed refund", slices.Contains(s.Told(order), outbox.OrderRefundFailed), false)
		}
	})
}

func TestCaseRefundedChargeWithoutItsRefunds(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.sale(sim.Payment{Amount: 3000})
		events := append(r.Events, s.Sim.Refund(r.PaymentIntent, 1000).Events...)
		return events.Only("payment_intent.succeeded", "charge.refunded"), func() {
			wantEqual(s.T, "amount_refunded", s.wantOrder(ledger.Paid, r.PaymentIntent).AmountRefunded, 1000)
		}
	})
}

func TestCaseLostDisputeStaysLost(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.sale(sim.Payment{})
		d := s.Sim.Dispute(r.PaymentIntent)
		events := slices.Concat(r.Events, d.Events, s.Sim.UpdateDispute(d.Dispute, sim.Lost).Events)
		return events.Only("payment_intent.succeeded", "charge.dispute.created", "charge.dispute.closed"), func() {
			told := s.Told(s.wantOrder(ledger.ChargedBack, r.PaymentIntent))
			wantEqual(s.T, "messages", strings.TrimPrefix(fmt.Sprint(told)[1:], "order.paid "), "order.disputed order.dispute_closed]")
		}
	})
}

func TestCaseCustomerDeleted(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.Sim.Subscribe(sim.Subscription{Items: s.monthly("")})
		events := append(r.Events, s.Sim.DeleteCustomer(r.Customer).Events...)
		return events.Only("invoice.paid", "customer.subscription.created", "customer.deleted", "customer.subscription.deleted"), func() {
			wantEqual(s.T, "status", s.subscription(r.Subscription).Status, stripe.Canceled)
			s.wantPaidOnce(s.wantOrder(ledger.Paid, r.Subscription, r.Invoice))
		}
	})
}

func TestCaseCurrenciesAreNeverSummed(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		s.Sim.Advance(24 * time.Hour)
		yen, dollars := s.sale(sim.Payment{Amount: 1000, Currency: "jpy"}), s.sale(sim.Payment{Amount: 1000})
		return append(yen.Events, dollars.Events...).Only("payment_intent.succeeded"), func() {
			var totals []string
			for _, day := range must(ledger.NetSales(s.Read(), s.OrderOf(yen.PaymentIntent).Created.UTC())) {
				totals = append(totals, day.Net.String())
			}
			wantEqual(s.T, "the day's sales", strings.Join(totals, " and "), "¥1,000 and $10.00")
		}
	})
}

func TestCaseBasilRenewal(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		first := s.Sim.Subscribe(sim.Subscription{Items: s.monthly("")})
		r := s.Sim.Renew(first.Subscription, sim.Succeeds)
		return r.Events.Only("invoice.paid", "payment_intent.succeeded", "invoice_payment.paid", "customer.subscription.updated"), func() {
			order := s.wantOrder(ledger.Paid, r.Invoice, r.PaymentIntent)
			s.WantTold(order, outbox.OrderPaid)
			wantEqual(s.T, "payment_intent", string(order.PaymentIntent), r.PaymentIntent)
			wantEqual(s.T, "period end", int64(s.subscription(first.Subscription).CurrentPeriodEnd), sim.Monthly.After(sim.Monthly.After(s.Sim.Now().Unix())))
		}
	})
}

func TestCaseUpcomingInvoiceIsIgnored(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		e := sim.Event{ID: "evt_upcoming", Body: []byte(`{"id":"evt_upcoming","object":"event","type":"invoice.upcoming","created":1,
			"data":{"object":{"object":"invoice","status":"draft","amount_due":900}}}`)}
		return sim.Events{e}, func() { wantEqual(s.T, "state", s.Event(e.ID).State, inbox.Ignored) }
	})
}
