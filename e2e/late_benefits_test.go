package e2e

import (
	"net/http"
	"testing"
	"time"

	"paidonce/internal/benefit/license"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

const lateBenefitsSubject = "What comes with your order"

func TestAProductThatTheKeyMayNotReadAlertsAndIsMadeUpFor(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Mail: true})
	price := s.Sim.AddPrice(sim.Price{Amount: 1000, ProductMetadata: oneOfEach})
	s.Sim.Advance(time.Minute)
	s.refuseProducts(sim.Forbidden)
	first, second := s.buyPrice(price, 1), s.buyPrice(price, 1)
	s.wantBenefits(first.Session, "")
	wantEqual(t, "alerts", len(s.OpenAlerts(alert.ProductsRefused)), 1)

	s.refuse(sim.NoFault)
	s.Advance(time.Hour)
	s.replay(second.Events.First(checkoutCompleted))
	s.Drain()
	s.wantBenefits(second.Session, "10 hours active, 3 devices active, book.pdf active")
	key := s.wantBenefits(first.Session, "10 hours active, 3 devices active, book.pdf active").Licenses[0].Key
	wantEqual(t, "alerts", len(s.OpenAlerts(alert.ProductsRefused)), 0)
	wantEqual(t, "order.updated", len(s.Messages(outbox.OrderUpdated)), 2)

	// Each buyer is mailed once. Neither a later order, a refund nor a new key adds a mail.
	s.buyPrice(price, 1)
	s.Play(s.Sim.Refund(first.PaymentIntent, 100))
	sale := s.OrderOf(first.Session).Sale
	s.Write(func(tx *db.Tx) error { return s.Ledger.ReplaceKey(tx, sale, key) })
	s.Drain()
	mails := s.mailsAbout(lateBenefitsSubject)
	if len(mails) != 2 {
		t.Fatalf("there are %d mails of late benefits, want 2", len(mails))
	}
	wantText(t, mails[0].Text+mails[1].Text, key, "10 hours", "book.pdf")
}

func TestALateEditReachesACheckoutThatWasOpenedBeforeIt(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.playTyped("", // The edit is made at 101.
		typed{"invoice.paid", `"id":"in_1","status":"paid","amount_paid":3000,"created":50,"status_transitions":{"paid_at":200},` +
			`"billing_reason":"subscription_cycle","subscription":"sub_1",` +
			`"lines":{"data":[{"id":"il_1","amount":3000,"quantity":1,"description":"Pack",` +
			`"pricing":{"price_details":{"price":"price_1","product":"prod_1"}}}]}`},
		typed{"product.updated", `"id":"prod_1","metadata":{"paidonce_credits":"5"}`})
	s.wantBenefits("in_1", "5 credits active")
}

func TestTwoHalvesOfOnePurchaseGiveItOnce(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	const gives = `"paidonce_credits":"10 hours","paidonce_license":"3","paidonce_files":"book.pdf"`
	s.playTyped("",
		typed{"payment_intent.succeeded", `"id":"pi_1","amount":3000,"metadata":{"order_id":"a",` + gives + `}`},
		typed{"invoice.paid", `"id":"in_1","billing_reason":"subscription_create","subscription":"sub_1","amount_paid":3000,` +
			`"metadata":{` + gives + `}`},
		typed{"invoice_payment.paid", `"id":"inpay_1","invoice":"in_1","amount_paid":3000,"payment":{"payment_intent":"pi_1"}`})
	keys := must(db.All(s.Read(), db.Self[string], `SELECT key FROM license_keys`))

	wantEqual(t, "keys that were given", len(keys), 2)
	o := s.OnlyOrder(ledger.Paid)
	wantEqual(t, "benefits", describeBenefits(o.Benefits), "10 hours active, 3 devices active, book.pdf active")
	wantEqual(t, "credits", must(db.Value[int](s.Read(), `SELECT sum(remaining) FROM lots WHERE sale = ?`, o.Sale)), 1000)
	wantEqual(t, "other sales' lots", must(db.Value[int](s.Read(), `SELECT count(*) FROM lots WHERE sale <> ?`, o.Sale)), 0)
	for _, key := range keys {
		answer := must(s.Licenses().Validate(s.Read(), license.Request{Key: key}))
		wantEqual(t, "valid", answer.Valid, key == o.Benefits.Licenses[0].Key)
	}
	wantEqual(t, "sales that are owed the file", must(db.Value[int](s.Read(), `SELECT count(*) FROM files_owed`)), 1)
}

func TestReplacingAKeyMovesEveryPageThatShowsIt(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	monthly := s.Sim.AddPrice(sim.Price{Amount: 900, Interval: sim.Monthly, Metadata: oneOfEach})
	began := s.buyPrice(monthly, 1)
	renewal := s.Play(s.Sim.Renew(began.Subscription, sim.Succeeds))
	stranger := s.pageURL(s.buyAs("ada@example.com", oneOfEach).Session)
	leaked := []string{s.pageURL(began.Session), s.pageURL(renewal.Invoice)}

	s.Ledger.Pages.ListeningAt(s.URL) // as the server has told its own
	first := s.OrderOf(began.Session)
	s.Write(func(tx *db.Tx) error { return s.Ledger.ReplaceKey(tx, first.Sale, first.Benefits.Licenses[0].Key) })
	key := s.OrderOf(began.Session).Benefits.Licenses[0].Key
	for i, id := range []string{began.Session, renewal.Invoice} {
		s.openAsBuyer(leaked[i]).want(http.StatusNotFound).wantNone(key)
		s.openAsBuyer(s.pageURL(id)).want(http.StatusOK, key)
		s.wantReceipt(id, s.pageURL(id))
	}
	s.openAsBuyer(stranger).want(http.StatusOK)
	updates := s.Messages(outbox.OrderUpdated)
	wantText(t, string(updates[len(updates)-1].Data), s.pageURL(began.Session))

	later := s.Play(s.Sim.Renew(began.Subscription, sim.Succeeds))
	paid := s.Messages(outbox.OrderPaid)
	wantText(t, string(paid[len(paid)-1].Data), s.pageURL(later.Invoice))
}
