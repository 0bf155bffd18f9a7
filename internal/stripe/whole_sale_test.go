package stripe

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"paidonce/internal/money"
)

func want[T any](t *testing.T, what string, have, want T) {
	t.Helper()
	if !reflect.DeepEqual(have, want) {
		t.Errorf("%s is %+v, want %+v", what, have, want)
	}
}

func TestBreakdownAddsUpInEveryVersion(t *testing.T) {
	exclusive := Breakdown{Subtotal: 5000, Discount: 500, Tax: 900, Total: 5400}
	inclusive := Breakdown{Subtotal: 5000, Discount: 500, Shipping: 300, Tax: 800, TaxIncluded: 800, Total: 4800}
	for _, c := range []struct {
		kind   Kind
		fields string
		want   Breakdown
	}{
		{KindSession, `"amount_subtotal":5000,"amount_total":5400,
			"total_details":{"amount_discount":500,"amount_tax":900}`, exclusive},
		{KindSession, `"amount_subtotal":5000,"amount_total":4800,
			"total_details":{"amount_discount":500,"amount_shipping":300,"amount_tax":800}`, inclusive},
		{KindInvoice, `"subtotal":5000,"total":5400,"tax":900`, exclusive},
		{KindInvoice, `"subtotal":5000,"total":4800,"amount_shipping":300,"total_discount_amounts":[{"amount":500}],
			"tax":800,"total_tax_amounts":[{"amount":800,"inclusive":true}]`, inclusive},
		// Stripe's subtotal already allows for a discount of 200 on one item.
		{KindInvoice, `"subtotal":4800,"total":5400,"total_discount_amounts":[{"amount":200},{"amount":300}],
			"total_taxes":[{"amount":900,"tax_behavior":"exclusive"}]`, exclusive},
	} {
		want(t, c.fields, read(t, c.kind, `{"id":"x",`+c.fields+`}`, "null").Subject.Breakdown, &c.want)
	}
	want(t, "a breakdown without totals", read(t, KindSession, `{"id":"x","amount_total":5}`, "null").Subject.Breakdown, nil)
}

func TestSessionKeepsWhatTheBuyerSawAndTyped(t *testing.T) {
	s := read(t, KindSession, `{"id":"cs_1","currency":"usd","amount_total":2500,"payment_link":"plink_1",
		"presentment_details":{"presentment_amount":2310,"presentment_currency":"eur"},
		"shipping_cost":{"shipping_rate":"shr_1"},
		"customer_details":{"phone":"+10000000000","address":{"country":"DE"},"tax_ids":[{"type":"eu_vat","value":"DE1"}]},
		"custom_fields":[{"key":"engraving","label":{"custom":"Engraving"},"text":{"value":"Hello"},"numeric":null},
			{"key":"size","dropdown":{"value":"l","options":[{"label":"Small","value":"s"},{"label":"Large","value":"l"}]}}]}`,
		"null").Sessions[0]
	euros := money.Money{Amount: 2310, Currency: "eur"}
	want(t, "the presentment", s.Presentment, euros)
	want(t, "the link and rate", []ID{s.PaymentLink, s.ShippingRate}, []ID{"plink_1", "shr_1"})
	want(t, "the billing", s.Billing, Billing{&Address{Country: "DE"}, "+10000000000", []TaxID{{"eu_vat", "DE1"}}})
	want(t, "the answers", s.CustomFields,
		[]CustomField{{"engraving", "Engraving", "Hello", ""}, {"size", "size", "l", "Large"}})

	erased := Erased(s)
	want(t, "the erased billing", erased.Billing, Billing{})
	want(t, "the erased answers", erased.CustomFields, nil)

	old := read(t, KindSession, `{"id":"cs_1","currency":"eur","amount_total":2310,
		"currency_conversion":{"amount_total":2500,"source_currency":"usd"}}`, "null").Sessions[0]
	want(t, "the presentment before basil", old.Presentment, euros)
	want(t, "the shop's total before basil", old.ConvertedFrom, money.Money{Amount: 2500, Currency: "usd"})
}

func TestInvoiceSaysHowItWasPaid(t *testing.T) {
	type settlement struct {
		balance   int64
		outOfBand bool
	}
	for fields, wanted := range map[string]settlement{
		`"amount_due":500,"amount_paid":500`:                                           {},
		`"amount_due":500`:                                                             {},
		`"amount_due":500,"amount_paid":0`:                                             {outOfBand: true},
		`"amount_due":500,"amount_paid":500,"paid_out_of_band":true`:                   {outOfBand: true},
		`"amount_due":500,"amount_paid":0,"pre_payment_credit_notes_amount":500`:       {},
		`"amount_due":0,"amount_paid":0,"starting_balance":-800,"ending_balance":-300`: {balance: 500},
	} {
		i := read(t, KindInvoice, `{"id":"in_1","status":"paid","total":500,`+fields+`}`, "null").Invoices[0]
		want(t, fields, settlement{i.BalanceApplied, i.OutOfBand}, wanted)
	}
}

func TestSubscriptionItemCostIsRightOrUnknown(t *testing.T) {
	const unknown = -1
	for price, amount := range map[string]int64{
		`"unit_amount":100`: 700,
		`"unit_amount":100,"transform_quantity":{"divide_by":5,"round":"up"}`:               200,
		`"unit_amount":100,"transform_quantity":{"divide_by":5,"round":"down"}`:             100,
		`"unit_amount":100,"recurring":{"usage_type":"metered"}`:                            unknown,
		`"unit_amount":null,"billing_scheme":"tiered"`:                                      unknown,
		`"unit_amount":100,"currency":"eur"`:                                                unknown,
		`"unit_amount":100,"currency":"eur","currency_options":{"usd":{"unit_amount":110}}`: 770,
		`"unit_amount":999999999999`:                                                        unknown,
	} {
		object := `{"id":"sub_1","currency":"usd","items":{"data":[{"quantity":7,"price":{"id":"p",` + price + `}}]}}`
		item := read(t, KindSubscription, object, "null").Subscription().Items[0]
		want(t, price, item.Amount-flag(item.AmountUnknown), amount)
	}
}

func TestCreditNoteSaysHowItWasRepaid(t *testing.T) {
	type split struct{ before, refunded, outOfBand, toBalance int64 }
	for fields, wanted := range map[string]split{
		`"type":"pre_payment"`:  {before: 100},
		`"type":"post_payment"`: {toBalance: 100},
		`"type":"post_payment","refund":"re_1","out_of_band_amount":30`:                             {0, 70, 30, 0},
		`"type":"mixed","pre_payment_amount":10,"refunds":[{"refund":"re_1","amount_refunded":60}]`: {10, 60, 0, 30},
	} {
		n := read(t, KindCreditNote, `{"id":"cn_1","invoice":"in_1","amount":100,`+fields+`}`, "null").CreditNotes[0]
		have := split{before: n.BeforePayment, outOfBand: n.OutOfBand, toBalance: n.ToBalance}
		for _, refund := range n.Refunds {
			have.refunded += refund.Amount
		}
		want(t, fields, have, wanted)
	}
}

func TestTimeOfCaptureOutlivesItsPayload(t *testing.T) {
	body := []byte(`{"id":"evt_1","created":900,"data":{"object":{"id":"ch_1","created":5,"amount":1}},"type":"charge.captured"}`)
	captured, err := ReadEvent(body, func(EventType) Kind { return KindCharge })
	if err != nil {
		t.Fatal(err)
	}
	var later Objects
	if err := later.Read(KindCharge, []byte(`{"id":"ch_1","amount":1}`), Stamp{Micro: 2000e6, Fetched: true}); err != nil {
		t.Fatal(err)
	}
	captured.Merge(&later)
	want(t, "the state that is kept", captured.Charges[0].AsOf.Fetched, true)
	want(t, "the time of capture", captured.Charges[0].When.Paid, 900)
}

func TestFillAddsOnlyWhatAnEarlierReaderLacked(t *testing.T) {
	payloads := &read(t, KindInvoice, `{"id":"in_1","status":"open","number":"A-1","application":"ca_1",
		"customer_email":"old@example.com","lines":{"data":[{"amount":5,"proration":true}]}}`, "null").Objects
	for reader, number := range map[int]Text{0: "A-1", ReaderVersion: ""} {
		i := &Invoice{Object: Object{ID: "in_1", Status: Paid, Reader: reader, Items: []Item{{Amount: 5}}}}
		(&Objects{Invoices: []*Invoice{i}}).Fill(payloads)
		want(t, "the number", i.Number, number)
		want(t, "the application", i.Application != "", reader == 0)
		want(t, "the proration", i.Items[0].Proration, reader == 0)
		want(t, "the status", i.Status, Paid)
		want(t, "the email", i.Buyer.Email, "")
	}
}

func TestReadAfterMoreEventsWinsWhateverTheClock(t *testing.T) {
	stamps := map[Status]Stamp{
		Active:  {Micro: 100e6, Fetched: true, NextEvent: 7},
		PastDue: {Micro: 70e6, Fetched: true, NextEvent: 8},
	}
	for _, order := range [][]Status{{Active, PastDue}, {PastDue, Active}} {
		var o Objects
		for _, status := range order {
			for _, kind := range []Kind{KindSubscription, KindDispute} {
				if err := o.Read(kind, fmt.Appendf(nil, `{"id":"x","status":%q}`, status), stamps[status]); err != nil {
					t.Fatal(err)
				}
			}
		}
		want(t, "the states", []Status{o.Subscription().Status, o.Disputes[0].Status}, []Status{PastDue, PastDue})
	}
}

func TestImpossibleNumbersAreRefusedByName(t *testing.T) {
	for fields, cause := range map[string]string{
		`"amount_due":9223372036854775807`:              "/data/object/amount_due is 9223372036854775807",
		`"total":-1000000000000`:                        "/data/object/total is -1000000000000",
		`"lines":{"data":[{"quantity":1000000000000}]}`: "/data/object/lines/data/0/quantity is",
		`"created":1700000000000`:                       "/data/object/created is 1700000000000",
		`"created":-1`:                                  "between the years",
		`"amount_paid":-5`:                              "never negative",
	} {
		_, err := ReadEvent(event(`{"id":"in_1",`+fields+`}`, "null"), func(EventType) Kind { return KindInvoice })
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gives the error %v, want %q", fields, err, cause)
		}
	}
}
