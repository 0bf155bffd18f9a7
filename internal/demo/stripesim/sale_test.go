package stripesim

import (
	"strings"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v82"
	"github.com/tidwall/gjson"
)

// shows checks fields of the object in the first event of a type. Each is written as "path=JSON".
func shows(t *testing.T, r Result, eventType string, fields ...string) {
	t.Helper()
	object := gjson.GetBytes(r.Events.First(eventType).Body, "data.object")
	for _, field := range fields {
		path, want, _ := strings.Cut(field, "=")
		equal(t, eventType+" "+path, object.Get(path+"|@ugly").Raw, want)
	}
}

func TestSessionAndInvoiceShowTheSameBill(t *testing.T) {
	for _, version := range []Version{V2023, Basil} {
		s := New(Options{Version: version})
		extras := Extras{Discount: 500, TaxPercent: 20, ShippingRate: s.AddShippingRate("Post", 1000, "")}
		sale := s.Checkout(Checkout{Items: []Item{{Amount: 4000}, {Amount: 1100, Discount: 100}}, Extras: extras, InvoiceCreation: true})
		shows(t, sale, "checkout.session.completed", "amount_subtotal=5100", "amount_total=6600", "shipping_cost.amount_total=1200",
			`total_details={"amount_discount":600,"amount_shipping":1000,"amount_tax":1100}`)
		shows(t, sale, "invoice.paid", "subtotal=5000", "total=6600", "amount_paid=6600", "total_discount_amounts.#.amount=[100,500]")
		if version.BeforeBasil() {
			shows(t, sale, "invoice.paid", "tax=1100", "total_taxes=")
		} else {
			shows(t, sale, "invoice.paid", "total_taxes.0.amount=1100", "tax=")
		}

		inclusive := s.Checkout(Checkout{Items: []Item{{Amount: 1200}}, Extras: Extras{TaxPercent: 20, TaxInclusive: true}})
		shows(t, inclusive, "checkout.session.completed", "amount_total=1200", "total_details.amount_tax=200")
	}
}

func TestPresentmentConvertedTheSaleBeforeBasil(t *testing.T) {
	c := Checkout{Items: []Item{{Amount: 2500}}, Presentment: Presentment{Amount: 2310, Currency: "eur"}}
	shows(t, New(Options{}).Checkout(c), "checkout.session.completed",
		"amount_total=2500", `currency="usd"`, "presentment_details.presentment_amount=2310")
	shows(t, New(Options{Version: V2023}).Checkout(c), "checkout.session.completed",
		"amount_total=2310", `currency="eur"`, "currency_conversion.amount_total=2500")
}

func TestEachKindOfPriceIsBilled(t *testing.T) {
	tiers := []Tier{{UpTo: 2, Amount: 500}, {Amount: 100}}
	for name, c := range map[string]struct {
		price          Price
		first, renewal string
	}{
		"graduated":        {Price{Tiers: tiers}, "[1000,300]", "[1000,300]"},
		"volume":           {Price{Tiers: tiers, Volume: true}, "[500]", "[500]"},
		"package":          {Price{Amount: 700, PackageSize: 4}, "[1400]", "[1400]"},
		"another currency": {Price{Amount: 700, CurrencyOptions: map[string]int64{"eur": 600}}, "[3000]", "[3000]"},
		"metered":          {Price{Amount: 10, Metered: true}, "[0]", "[70]"},
	} {
		t.Run(name, func(t *testing.T) {
			s := New(Options{})
			c.price.Interval = Monthly
			sub := s.Subscribe(Subscription{Items: []Item{{Price: s.AddPrice(c.price), Quantity: 5}}, Currency: "eur"})
			shows(t, sub, "invoice.paid", "lines.data.#.amount="+c.first)
			s.ReportUsage(sub.Subscription, 7)
			shows(t, s.Renew(sub.Subscription, Succeeds), "invoice.paid", "lines.data.#.amount="+c.renewal)
		})
	}
}

func TestLookupKeyFindsThePriceThatHasItNow(t *testing.T) {
	s, client := start(t)
	old := s.CreatePrice(Price{Name: "Pro", LookupKey: "pro", Amount: 900})
	dearer := s.AddPrice(Price{Product: old.Product, Amount: 1200, CurrencyOptions: map[string]int64{"eur": 1100}})
	shows(t, s.MoveLookupKey("pro", dearer), "price.updated", `id="`+old.Price+`"`, "lookup_key=null")

	prices := all(client.V1Prices.List(t.Context(), &stripe.PriceListParams{
		LookupKeys: []*string{new("pro")}, Expand: stripe.StringSlice([]string{"data.product", "data.currency_options"}),
	}))
	equal(t, "prices", len(prices), 1)
	equal(t, "name", prices[0].Product.Name, "Pro")
	equal(t, "euros", prices[0].CurrencyOptions["eur"].UnitAmount, 1100)
}

func TestBalanceCreditsAndPartsPayAnInvoice(t *testing.T) {
	s := New(Options{})
	buyer := Buyer{Customer: s.CreateCustomer(Buyer{}).Customer}
	s.CreditCustomer(buyer.Customer, 300)
	in := s.Invoice(Invoice{Buyer: buyer})
	shows(t, in, "invoice.finalized", "total=2000", "starting_balance=-300", "ending_balance=0", "amount_due=1700")
	shows(t, s.Credit(in.Invoice, CreditNote{Amount: 200}), "invoice.updated", "amount_due=1500")
	shows(t, s.PayPart(in.Invoice, 500), "invoice.updated", `status="open"`, "amount_paid=500", "amount_remaining=1000")
	rest := s.PayInvoice(in.Invoice, Succeeds)
	shows(t, rest, "payment_intent.succeeded", "amount=1000")
	shows(t, rest, "invoice.paid", "amount_paid=1500")
	shows(t, s.Credit(in.Invoice, CreditNote{Refund: 100, Balance: 20, OutOfBand: 3}), "credit_note.created",
		"post_payment_amount=123", "refunds.0.amount_refunded=100", "out_of_band_amount=3")

	next := s.Invoice(Invoice{Buyer: buyer})
	shows(t, s.Credit(next.Invoice, CreditNote{}), "invoice.paid", "amount_paid=0", "pre_payment_credit_notes_amount=1980")
}

func TestScheduleAndPauseShapeRenewals(t *testing.T) {
	s := New(Options{Now: time.Unix(1_760_000_000, 0)})
	basic, pro := s.AddPrice(Price{Amount: 1000, Interval: Monthly}), s.AddPrice(Price{Amount: 3000, Interval: Monthly})
	id := s.Subscribe(Subscription{Items: []Item{{Price: basic}}}).Subscription
	shows(t, s.ProrateNow(id, Succeeds, Item{Price: basic, Quantity: 2}), "invoice.paid", "lines.data.#.amount=[-1000,2000]")
	s.Schedule(id, Schedule{Phases: []Phase{{Items: []Item{{Price: pro}}, Periods: 2}}, Cancel: true})

	challenged := s.Renew(id, Challenged)
	shows(t, challenged, "invoice.payment_failed", "total=3000")
	shows(t, challenged, "payment_intent.requires_action", "last_payment_error=null", "latest_charge=null")
	shows(t, s.Confirm(challenged.PaymentIntent, Succeeds), "customer.subscription.updated", `status="active"`)

	s.PauseCollection(id, PauseVoid, 0)
	shows(t, s.Renew(id, Succeeds), "invoice.voided", "attempted=false")
	shows(t, s.Renew(id, Succeeds), "subscription_schedule.completed", "current_phase=null")
}

func TestLateFeeIsListedBehindNewerMovements(t *testing.T) {
	s, client := start(t)
	s.SetLateFees(true)
	sale := s.Pay(Payment{Amount: 10000})
	shows(t, sale, "charge.succeeded", "balance_transaction=null")
	s.Advance(time.Minute)
	shows(t, s.Dispute(sale.PaymentIntent), "charge.dispute.created", "balance_transactions.#.net=[-11500]")
	s.PostFee(sale.PaymentIntent)

	listed := all(client.V1BalanceTransactions.List(t.Context(), &stripe.BalanceTransactionListParams{}))
	equal(t, "movements", len(listed), 2)
	equal(t, "the oldest's source", listed[1].Source.ID, sale.Charge)
	equal(t, "its fee", listed[1].Fee, 320)
}

func TestAnotherAppsMarkIsOnAllButTheSession(t *testing.T) {
	s := New(Options{Version: Clover})
	link := s.AddPaymentLink(PaymentLink{Items: []Item{{Price: s.AddPrice(Price{Amount: 900, Interval: Monthly})}}, Application: "ca_1"})
	sale := s.Checkout(Checkout{Link: link})
	for _, eventType := range []string{"customer.subscription.created", "invoice.paid", "payment_intent.succeeded", "charge.succeeded"} {
		shows(t, sale, eventType, `application="ca_1"`)
	}
	shows(t, sale, "checkout.session.completed", "application=", `payment_link="`+link+`"`)
	shows(t, sale, "payment_intent.succeeded", `payment_details.order_reference="`+sale.Invoice+`"`)
}
