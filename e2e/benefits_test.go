package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

var oneOfEach = sim.Metadata{"paidonce_credits": "10 hours", "paidonce_license": "3", "paidonce_files": "book.pdf"}

func describeBenefits(b ledger.Benefits) string {
	var all []string
	for _, c := range b.Credits {
		all = append(all, fmt.Sprint(c.Unit.Of(c.Amount), " ", c.Status))
	}
	for _, l := range b.Licenses {
		all = append(all, fmt.Sprint(*l.Devices, " devices ", l.Status))
	}
	for _, f := range b.Files {
		all = append(all, fmt.Sprint(f.Name, " ", f.Status))
	}
	return strings.Join(all, ", ")
}

func (s *testShop) wantBenefits(id, want string) ledger.Benefits {
	s.T.Helper()
	benefits := s.OrderOf(id).Benefits
	if got := describeBenefits(benefits); got != want {
		s.T.Fatalf("the order gives %q, want %q", got, want)
	}
	return benefits
}

// benefitsTold returns the benefits in the newest message of a type.
func (s *testShop) benefitsTold(kind outbox.MessageType) string {
	messages := s.Messages(kind)
	var o ledger.Order
	if err := json.Unmarshal(messages[len(messages)-1].Data, &o); err != nil {
		s.T.Fatalf("read the message: %v", err)
	}
	return describeBenefits(o.Benefits)
}

func (s *testShop) buyPrice(price string, quantity int64) sim.Result {
	return s.Play(s.Sim.Checkout(sim.Checkout{Items: []sim.Item{{Price: price, Quantity: quantity}}}))
}

func TestBenefitsFollowTheOrder(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	price := s.Sim.AddPrice(sim.Price{Amount: 1000, ProductMetadata: oneOfEach, Metadata: sim.Metadata{"Paidonce_Licence": "2"}})
	paid := s.buyPrice(price, 2)
	const whole = "20 hours active, 4 devices active, book.pdf active"
	key := s.wantBenefits(paid.Session, whole).Licenses[0].Key
	if told := s.benefitsTold(outbox.OrderPaid); told != whole {
		t.Errorf("order.paid has %q", told)
	}
	if typed := strings.ToLower(strings.NewReplacer("-", " ", "0", "o").Replace(key)); ledger.ParseLicenseKey(typed) != key {
		t.Errorf("%q is not read as %q", typed, key)
	}

	dispute := s.Play(s.Sim.Dispute(paid.PaymentIntent)).Dispute
	s.wantBenefits(paid.Session, "20 hours frozen, 4 devices frozen, book.pdf frozen")
	s.Play(s.Sim.UpdateDispute(dispute, sim.Won))
	s.wantBenefits(paid.Session, whole)
	s.Play(s.Sim.Refund(paid.PaymentIntent, 500))
	s.wantBenefits(paid.Session, "15 hours active, 4 devices active, book.pdf active")
	if updates := s.Messages(outbox.OrderUpdated); len(updates) != 0 {
		t.Errorf("there are %d order.updated", len(updates))
	}

	sale := s.OrderOf(paid.Session).Sale
	for range 2 {
		s.Write(func(tx *db.Tx) error { return s.Ledger.ReplaceKey(tx, sale, key) })
	}
	if s.OrderOf(paid.Session).Benefits.Licenses[0].Key == key || len(s.Messages(outbox.OrderUpdated)) != 1 {
		t.Error("the key was not replaced exactly once")
	}
	s.Play(s.Sim.Refund(paid.PaymentIntent, 1500))
	s.wantBenefits(paid.Session, "0 hours ended, 4 devices ended, book.pdf ended")
}

func TestEditingAProductChangesNoEarlierOrder(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	made := s.Play(s.Sim.CreatePrice(sim.Price{Amount: 1000}))
	var sessions []string
	for _, credits := range []string{"5", "7", "9"} {
		sessions = append(sessions, s.buyPrice(made.Price, 1).Session)
		s.Sim.Advance(time.Minute)
		s.Play(s.Sim.UpdateProduct(made.Product, "Pack "+credits, sim.Metadata{"paidonce_credits": credits}))
		s.Sim.Advance(time.Minute)
	}
	told := len(s.Messages())
	if out := s.Run("rebuild"); out.Code != 0 {
		t.Fatal(out)
	}
	s.Drain()
	for i, want := range []string{"", "5 credits active", "7 credits active"} {
		s.wantBenefits(sessions[i], want)
	}
	if len(s.Messages()) != told {
		t.Error("the rebuild told of something")
	}
}

func TestALateEventAboutAProductCompletesItsOrders(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	made := s.Sim.CreatePrice(sim.Price{Amount: 1000, ProductMetadata: sim.Metadata{"paidonce_credits": "5"}})
	s.Sim.Advance(time.Minute)
	paid := s.Play(s.invoiceFor(made.Price))
	s.wantBenefits(paid.Invoice, "")
	s.Play(made)
	if told := s.benefitsTold(outbox.OrderUpdated); told != "5 credits active" {
		t.Errorf("order.updated has %q", told)
	}

	s.Sim.Advance(time.Minute)
	edited := s.Sim.UpdateProduct(made.Product, "Pack", sim.Metadata{"paidonce_credits": "8"})
	s.Sim.Advance(time.Minute)
	later := s.Play(s.invoiceFor(made.Price))
	s.Play(edited)
	s.wantBenefits(paid.Invoice, "5 credits active")
	s.wantBenefits(later.Invoice, "8 credits active")
}

func TestCorrectingAPaymentLinkMendsItsOrders(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		link := s.Sim.AddPaymentLink(sim.PaymentLink{Items: []sim.Item{{Name: "Lessons", Amount: 900}}})
		edit := func(credits string) sim.Result {
			s.Sim.Advance(time.Minute)
			return s.Sim.UpdatePaymentLink(link, sim.Metadata{"paidonce_credits": credits})
		}
		s.Play(edit("5 hours"))
		good := s.Play(s.Sim.Checkout(sim.Checkout{Link: link}))
		s.Play(edit("ten hours"))
		bad, late := s.Play(s.Sim.Checkout(sim.Checkout{Link: link})), s.Sim.Checkout(sim.Checkout{Link: link})
		s.wantBenefits(bad.Session, "")
		wantEqual(t, "alerts", len(s.OpenAlerts(alert.Declaration)), 1)

		s.Play(edit("10 hours"))
		s.wantBenefits(good.Session, "5 hours active")
		s.wantBenefits(bad.Session, "10 hours active")
		wantEqual(t, "alerts", len(s.OpenAlerts(alert.Declaration)), 0)
		s.wantBenefits(s.Play(late).Session, "10 hours active")
	})
}

func TestCatchUpListsItsTypesInTwoRequests(t *testing.T) {
	t.Parallel()
	if n := len(ledger.CatchUpTypes()); n > 40 {
		t.Errorf("catch-up lists %d types, and Stripe takes 20 in a request", n)
	}
}

func TestAPaymentLinksNextSaleMendsItsEarlierOnes(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	link := s.Sim.AddPaymentLink(sim.PaymentLink{Items: []sim.Item{{Name: "Lessons", Amount: 900}}})
	var sessions []string
	for _, credits := range []string{"5 hours", "ten hours", "10 hours"} {
		if alerts := len(s.OpenAlerts(alert.Declaration)); alerts != len(sessions)/2 {
			t.Errorf("there are %d alerts after %d sales", alerts, len(sessions))
		}
		s.Sim.Advance(time.Minute)
		sold := s.Sim.Checkout(sim.Checkout{Link: link, Metadata: sim.Metadata{"paidonce_credits": credits}})
		sessions = append(sessions, s.Play(sold).Session)
	}
	s.wantBenefits(sessions[0], "5 hours active")
	s.wantBenefits(sessions[1], "10 hours active")
	s.wantBalance("25 hours")
}

func TestASessionThatComesAfterOrderPaidTellsOfItsBenefits(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	paid := s.Sim.Checkout(sim.Checkout{Metadata: oneOfEach, PaymentOrderID: "sale-1"})
	s.Play(sim.Result{Events: paid.Events.Only("payment_intent.succeeded")})
	s.Play(paid)
	if told := s.benefitsTold(outbox.OrderUpdated); told != "10 hours active, 3 devices active, book.pdf active" {
		t.Errorf("order.updated has %q", told)
	}
	s.wantBalance("10 hours")
}

func TestAnImportedOrderGivesNothing(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.OnSaleReads(shoptest.Always(sim.NoFault))
	s.Sim.SetSilent(true)
	paid := s.Sim.Checkout(sim.Checkout{Metadata: oneOfEach})
	s.importSince(0)
	s.wantBenefits(paid.Session, "")
	s.WantMessages()
}

func TestAnUnreadableValueAlertsUntilItIsPutRight(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	made := s.Play(s.Sim.CreatePrice(sim.Price{
		Amount:          1000,
		ProductMetadata: sim.Metadata{"paidonce_credits": "ten hours", "paidonce_license": "1"},
	}))
	paid := s.buyPrice(made.Price, 1)
	s.wantBenefits(paid.Session, "1 devices active")
	if alerts := s.OpenAlerts(alert.Declaration); len(alerts) != 1 || !strings.Contains(alerts[0].Text, `"ten hours"`) {
		t.Fatalf("the alerts are %+v", alerts)
	}
	s.Sim.Advance(time.Hour)
	s.Play(s.Sim.UpdateProduct(made.Product, "Lessons", sim.Metadata{"paidonce_credits": "10 hours", "paidonce_license": "9"}))
	if told := s.benefitsTold(outbox.OrderUpdated); told != "10 hours active, 1 devices active" {
		t.Errorf("order.updated has %q", told)
	}
	if len(s.OpenAlerts(alert.Declaration)) != 0 {
		t.Error("the alert is still open")
	}
}

func TestAPaymentLinkDeclaresWithNoKeyInAnyOrder(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	link := s.Sim.AddPaymentLink(sim.PaymentLink{Items: []sim.Item{{Name: "Book", Amount: 900}}, Metadata: oneOfEach})
	keys := map[string]bool{}
	for _, backwards := range []bool{false, true} {
		paid := s.Sim.Checkout(sim.Checkout{Link: link})
		if backwards {
			slices.Reverse(paid.Events)
		}
		s.Play(paid)
		keys[s.wantBenefits(paid.Session, "10 hours active, 3 devices active, book.pdf active").Licenses[0].Key] = true
	}
	if len(keys) != 2 {
		t.Error("two buyers have one key")
	}
}

func TestASubscriptionGivesCreditsEachPeriodAndOneLicence(t *testing.T) {
	t.Parallel()
	for _, key := range []bool{false, true} {
		s := newTestShop(t, setup{Key: key})
		plan := func(amount int64, credits, devices string) sim.Item {
			metadata := sim.Metadata{"paidonce_credits": credits, "paidonce_credits_expire": "period", "paidonce_license": devices}
			return sim.Item{Price: s.Play(s.Sim.CreatePrice(sim.Price{Amount: amount, Interval: sim.Monthly, ProductMetadata: metadata})).Price}
		}
		basic, pro := plan(1000, "100", "1"), plan(3000, "500", "5")
		began := s.Play(s.Sim.Checkout(sim.Checkout{Items: []sim.Item{basic}, TrialDays: 7}))
		trial := s.wantBenefits(began.Session, "100 credits active, 1 devices active")
		if order := s.OrderOf(began.Session); trial.Credits[0].ExpiresAt != order.PeriodEnd || order.PeriodEnd == 0 {
			t.Errorf("the trial's credits end at %d", trial.Credits[0].ExpiresAt)
		}
		s.wantBenefits(s.Play(s.Sim.Renew(began.Subscription, sim.Succeeds)).Invoice, "100 credits active")
		s.Sim.Advance(24 * time.Hour)
		s.wantBenefits(s.Play(s.Sim.ProrateNow(began.Subscription, sim.Succeeds, pro)).Invoice, "")
		s.wantBenefits(s.Play(s.Sim.Renew(began.Subscription, sim.Succeeds)).Invoice, "500 credits active")
		s.Play(s.Sim.CancelSubscription(began.Subscription))
		if ended := s.wantBenefits(began.Session, "100 credits active, 5 devices ended"); ended.Licenses[0].Key != trial.Licenses[0].Key {
			t.Error("the key changed with the plan")
		}
	}
}

func TestOrderWaitsForItsProduct(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.refuseProducts(sim.ErrorBefore)
	paid := s.Sim.Checkout(sim.Checkout{Items: []sim.Item{{Price: s.Sim.AddPrice(sim.Price{Amount: 1000, ProductMetadata: oneOfEach})}}})
	s.Deliver(paid.Events...)
	s.WaitForFailure(paid.Events.First(checkoutCompleted))
	s.KeepTrying(time.Second)
	s.WantMessages()
	s.refuse(sim.NoFault)
	s.Advance(time.Hour)
	s.Drain()
	if told := s.benefitsTold(outbox.OrderPaid); told != "10 hours active, 3 devices active, book.pdf active" {
		t.Errorf("order.paid has %q", told)
	}
}
