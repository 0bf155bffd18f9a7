package e2e

// Sequences that the simulated Stripe does not produce, written out by hand.

import (
	"fmt"
	"testing"
	"time"

	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

// A typed event is its type and the fields of its object.
type typed [2]string

// playTyped delivers events of an API version a second apart, each after the last one's work.
func (s *testShop) playTyped(version string, events ...typed) {
	for i, e := range events {
		s.Play(sim.Result{Events: sim.Events{{Type: e[0], Body: fmt.Appendf(nil,
			`{"id":"evt_%d","type":%q,"api_version":%q,"created":%d,"data":{"object":{"currency":"usd",%s}}}`, i, e[0], version, 100+i, e[1])}}})
	}
}

var typedPayment = typed{"payment_intent.succeeded", `"id":"pi_1","amount":3000,"metadata":{"order_id":"order-1"}`}

func TestSparsePayloads(t *testing.T) {
	t.Parallel()
	for want, events := range map[string][]typed{
		"paid 3000 0":   {typedPayment},
		"paid 900 0":    {{"invoice.paid", `"id":"in_1","amount_paid":900,"subscription":"sub_1"`}},
		"failed 3000 0": {{"payment_intent.payment_failed", typedPayment[1]}},
		"refunded 3000 3000": {typedPayment,
			{"charge.succeeded", `"id":"ch_1","payment_intent":"pi_1","status":"succeeded","captured":true,"amount":3000`},
			{"charge.refunded", `"id":"ch_1","payment_intent":"pi_1","amount":3000,"amount_refunded":3000`}},
		"paid 3000 1500": {typedPayment,
			{"charge.refunded", `"id":"ch_1","payment_intent":"pi_1","amount":3000,"amount_refunded":1500`},
			{"refund.created", `"id":"re_1","charge":"ch_1","amount":1500`}},
	} {
		s := newTestShop(t, setup{})
		s.playTyped("", events...)
		var have string
		for _, o := range s.Orders() {
			have += fmt.Sprint(o.Status, " ", o.Total.Amount, o.AmountRefunded)
		}
		wantEqual(t, "the order", have, want)
	}
}

func TestRestOfAPartialCaptureIsNoRefund(t *testing.T) {
	t.Parallel()
	for _, captured := range []int{400, 600} {
		events := []typed{
			{"refund.created", fmt.Sprintf(`"id":"re_1","payment_intent":"pi_1","created":100,"amount":%d`, 1000-captured)},
			{"charge.captured", fmt.Sprintf(`"id":"ch_1","payment_intent":"pi_1","amount":1000,"amount_captured":%d,"amount_refunded":%d`, captured, 1000-captured)},
			{"payment_intent.succeeded", fmt.Sprintf(`"id":"pi_1","amount":1000,"amount_received":%d,"metadata":{"order_id":"order-1"}`, captured)},
		}
		for order := range permutations(indexes(len(events))) {
			s := newTestShop(t, setup{})
			s.playTyped("2024-12-18.acacia", events[order[0]], events[order[1]], events[order[2]])
			o := s.OnlyOrder(ledger.Paid)
			wantEqual(t, "what the shop keeps", o.Net().Amount, int64(captured))
			s.WantMessages(outbox.OrderPaid)
		}
	}
}

func TestOrderOutlivesItsReference(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.playTyped("", typedPayment, typed{"payment_intent.succeeded", `"id":"pi_1","amount":3000`})
	s.OnlyOrder(ledger.Paid)
}

func TestOwnerIsToldIfOnePurchaseWasFulfilledAsTwo(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.playTyped("", typedPayment,
		typed{"invoice.paid", `"id":"in_1","billing_reason":"subscription_create","amount_paid":3000,"subscription":"sub_1"`},
		typed{"invoice_payment.paid", `"id":"inpay_1","invoice":"in_1","amount_paid":3000,"payment":{"payment_intent":"pi_1"}`})
	s.OnlyOrder(ledger.Paid)
	wantEqual(t, "alerts", len(s.OpenAlerts(alert.FulfilledTwice)), 1)
}

func TestVoidedInvoiceEndsAccessOnlyIfItBilledThePeriod(t *testing.T) {
	t.Parallel()
	end := time.Now().Add(24 * time.Hour).Unix()
	for _, c := range []struct {
		reason string
		until  int64
		active bool
	}{
		{"subscription_update", end + 1e7, true}, // a declined upgrade, which never took effect
		{"subscription_update", end, false},
		{"manual", end, true},
		{"subscription_cycle", end, false},
	} {
		s := newTestShop(t, setup{})
		const invoice = `"id":%q,"billing_reason":%q,"attempt_count":1,"amount_due":900,"subscription":"sub_1","lines":{"data":[{"period":{"end":%d}}]}`
		s.playTyped("",
			typed{"customer.subscription.created", fmt.Sprintf(`"id":"sub_1","customer":"cus_1","status":"active","current_period_start":100,"current_period_end":%d`, end)},
			typed{"invoice.paid", fmt.Sprintf(invoice, "in_1", "subscription_create", end)},
			typed{"invoice.voided", fmt.Sprintf(invoice, "in_2", c.reason, c.until)})
		_, answer := s.Call("GET", "/api/access?customer=cus_1", "")
		wantText(t, c.reason+answer, fmt.Sprintf(`%s{"active":%t`, c.reason, c.active))
	}
}
