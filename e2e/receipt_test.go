package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"paidonce/internal/demo/standin"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/outbox"
)

// wantLines expects an order's lines, and that they add up to its amount.
func (s *testShop) wantLines(id string, want ...string) {
	s.T.Helper()
	o := s.OrderOf(id)
	var have []string
	var total int64
	for _, line := range o.Lines() {
		have = append(have, fmt.Sprintf("%s: %s", line, line.Amount))
		total += line.Amount.Amount
	}
	if !slices.Equal(have, want) || total != o.Total.Amount {
		s.T.Errorf("the lines of %s are %q, want %q", o.Total, have, want)
	}
}

// wantReceipt expects some texts in an order's receipt as it would now be sent.
func (s *testShop) wantReceipt(id string, texts ...string) {
	s.T.Helper()
	letter := must(s.Mailer.Write(context.Background(), outbox.Mail{Kind: outbox.Receipt, Sale: s.OrderOf(id).Sale}))
	wantText(s.T, letter.Text, texts...)
}

func checkoutEvents(r sim.Result) sim.Events {
	return r.Events.Only("checkout.session.completed", "payment_intent.succeeded", "charge.succeeded")
}

func TestCaseDiscountAndTaxAreShown(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.Sim.Checkout(sim.Checkout{
			Items:  []sim.Item{{Name: "Mug", Amount: 2500, Quantity: 2}},
			Extras: sim.Extras{Discount: 500, TaxPercent: 20},
		})
		return checkoutEvents(r), func() {
			bought := "Purchase: $50.00"
			if s.Stripe != nil {
				bought = "Mug × 2: $50.00"
			}
			s.wantReceipt(r.Session, bought+"\nDiscount: -$5.00\nTax: $9.00\nTotal: $54.00\n")
		}
	})
}

func TestCasePresentmentAndCustomFieldsAreShown(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		r := s.Sim.Checkout(sim.Checkout{
			Items:        []sim.Item{{Amount: 2500}},
			Presentment:  sim.Presentment{Amount: 2310, Currency: "eur"},
			CustomFields: []sim.CustomField{{Key: "engraving", Label: "Engraving", Value: "For Zoë"}, {Key: "skipped"}},
			Buyer:        sim.Buyer{TaxID: &sim.TaxID{Type: "eu_vat", Value: "DE123456789"}},
		})
		return checkoutEvents(r), func() {
			s.wantReceipt(r.Session, "Total: $25.00\nIn your currency: €23.10\n", "Engraving: For Zoë\nVAT number: DE123456789\n")
			wantEqual(s.T, "the answer", s.OrderOf(r.Session).CustomFields[0].Value, "For Zoë")
		}
	})
}

func TestTheAppHearsOfAnAnswerThatComesAfterOrderPaid(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	r := s.Sim.Checkout(sim.Checkout{
		PaymentOrderID: "order-1",
		CustomFields:   []sim.CustomField{{Key: "engraving", Value: "For Zoë"}},
	})
	// The charge comes first, so that order.paid already names the buyer.
	s.Play(sim.Result{Events: r.Events.Only("charge.succeeded")})
	s.Play(sim.Result{Events: r.Events.Only("payment_intent.succeeded")})
	s.Play(r)
	s.WantMessages(outbox.OrderPaid, outbox.OrderUpdated)
	wantText(t, string(s.Messages(outbox.OrderUpdated)[0].Data), "For Zoë")
}

// sellEverything makes a checkout with all that an order can have.
func (s *testShop) sellEverything() sim.Result {
	address := sim.Address{Line1: "1 Sample Street", City: "Allston", State: "MA", PostalCode: "02134", Country: "US"}
	return s.Play(s.Sim.Checkout(sim.Checkout{
		Items: []sim.Item{{Name: "Mug", Amount: 2000, Quantity: 2}, {Name: "Tea towel", Amount: 1200}},
		Extras: sim.Extras{
			Discount: 400, TaxPercent: 20, TaxInclusive: true, ShippingRate: s.Sim.AddShippingRate("Post", 600, ""),
		},
		Presentment:     sim.Presentment{Amount: 4990, Currency: "eur"},
		CustomFields:    []sim.CustomField{{Key: "engraving", Label: "Engraving", Value: "For Zoë"}},
		InvoiceCreation: true,
		PaymentLink:     true,
		Buyer: sim.Buyer{
			Email: "sample@example.com", Name: "Sample Buyer", Phone: "+15555550100", Billing: &address,
			Shipping: &sim.Shipping{Name: "Sample Buyer", Address: address},
			TaxID:    &sim.TaxID{Type: "eu_vat", Value: "DE123456789"},
		},
	}))
}

func TestTheWholeOrderIsShownEverywhereUntilItIsErased(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	r := s.sellEverything()
	o := s.OrderOf(r.Session)
	s.wantLines(r.Session, "Mug × 2: $40.00", "Tea towel: $12.00", "Discount: -$4.00", "Shipping: $6.00")
	shown := []string{"$40.00", "-$4.00", "$6.00", "Includes tax of", "$9.01", "€49.90", "For Zoë", "DE123456789", string(o.InvoiceNumber)}
	s.wantReceipt(r.Session, shown...)
	s.adminOwner().open("/admin/orders/"+string(o.ID), shown...)
	wantText(t, s.Run("orders", r.Session).Stdout, shown...)
	if o.PaymentLink == "" || o.ShippingRate == "" || o.InvoiceNumber == "" || o.Phone == "" || o.PaidAt == 0 {
		t.Errorf("the order lacks something: %+v", o.Particulars)
	}

	row := s.sheet()[0]
	for column, want := range map[string]string{
		"amount": "54.00", "amount_subtotal": "52.00", "amount_discount": "4.00", "amount_shipping": "6.00",
		"amount_tax": "9.01", "amount_tax_included": "9.01", "amount_adjustments": "0.00",
		"shipping_postal_code": "'02134", "billing_postal_code": "'02134", "custom_fields": "Engraving: For Zoë",
	} {
		wantEqual(t, column, row[column], want)
	}

	s.Run("erase", "sample@example.com")
	stored := strings.Join(s.dump("sales", "orders", "messages"), "\n")
	for _, detail := range []string{"For Zoë", "DE123456789", "5555550100", "Sample Street"} {
		if strings.Contains(stored, detail) {
			t.Errorf("%s outlived the erasure", detail)
		}
	}
	s.wantLines(r.Session, "Mug × 2: $40.00", "Tea towel: $12.00", "Discount: -$4.00", "Shipping: $6.00")
}

func TestAnInvoicesLinesAddUp(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		customer := s.Sim.CreateCustomer(sim.Buyer{}).Customer
		s.Sim.CreditCustomer(customer, 300)
		items := slices.Repeat([]sim.Item{{Name: "Hour", Amount: 100}}, 13)
		invoice := s.Sim.Invoice(sim.Invoice{Items: items, Buyer: sim.Buyer{Customer: customer}}).Invoice
		s.Sim.Credit(invoice, sim.CreditNote{Amount: 200})
		s.Play(s.Sim.PayInvoice(invoice, sim.Succeeds))

		want := slices.Repeat([]string{"Hour: $1.00"}, 13)
		if !key {
			want = append(want[:10], "Other items: $3.00")
		}
		s.wantLines(invoice, append(want, "Credit note: -$2.00", "Paid from account balance: -$3.00")...)
	})
}

func TestATrialsReceiptNamesTheTrialAndTheFirstCharge(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key, Mail: true})
		for order := range permutations(indexes(3)) {
			r := s.Sim.Checkout(sim.Checkout{Items: s.monthly(""), TrialDays: 14})
			events := r.Events.Only("checkout.session.completed", "invoice.paid", "customer.subscription.created")
			sent := len(s.SMTP.Accepted())
			for _, i := range order {
				s.Play(sim.Result{Events: events[i : i+1]})
			}
			s.WaitFor("the receipt", func() bool { return len(s.SMTP.Accepted()) > sent })
			end := s.subscription(r.Subscription).CurrentPeriodEnd.UTC().Local().Format("2 January 2006")
			wantText(t, lastOf(s.SMTP.Accepted()).Text, "free trial ends on "+end, "first charge", "$9.00 every month")
		}
	})
}

func lastOf(mails []standin.Mail) standin.Mail { return mails[len(mails)-1] }
