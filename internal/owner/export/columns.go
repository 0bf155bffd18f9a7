package export

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// OrdersCSV writes orders for a spreadsheet.
func OrdersCSV(w io.Writer, orders iter.Seq2[*ledger.Order, error]) error {
	// Spreadsheets refer to columns by their place, so new ones go at the end.
	return writeCSV(w, orders, func(o *ledger.Order) []cell {
		return slices.Concat(orderCells(o), lineCells(o), particularCells(o))
	})
}

// EntriesCSV writes money entries for a spreadsheet.
func EntriesCSV(w io.Writer, entries iter.Seq2[*ledger.Entry, error]) error {
	return writeCSV(w, entries, func(e *ledger.Entry) []cell {
		return []cell{
			{"id", defuse(e.ID)},
			{"at", localTime(e.At)},
			{"kind", string(e.Kind)},
			{"order", defuse(e.Order)},
			{"currency", defuse(e.Total.Currency.Code())},
			{"amount", e.Total.Decimal()},
			{"amount_tax", e.Total.Currency.Of(e.AmountTax).Decimal()},
			{"source", defuse(e.Source)},
			{"outside_stripe", strconv.FormatBool(e.OutsideStripe)},
			{"at_utc", e.At.UTC().Format(time.DateTime)},
		}
	})
}

func localTime(t stripe.Time) string {
	if t == 0 {
		return ""
	}
	return t.UTC().Local().Format(time.DateTime)
}

func orderCells(o *ledger.Order) []cell {
	var items []string
	for _, item := range o.Items {
		item.Description = cmp.Or(item.Description, item.Plan)
		items = append(items, fmt.Sprintf("%d × %s", item.Quantity, ledger.LineOf(item, o.Total.Currency).Label))
	}
	to := cmp.Or(o.Shipping, new(stripe.Shipping))
	return slices.Concat([]cell{
		{"id", defuse(o.ID)},
		{"created_utc", o.Created.UTC().Format(time.DateTime)},
		{"status", string(o.Status)},
		{"currency", defuse(o.Total.Currency.Code())},
		{"amount", o.Total.Decimal()},
		{"refunded", o.Total.Currency.Of(o.AmountRefunded).Decimal()},
		{"net", o.Net().Decimal()},
		{"fulfilled", strconv.FormatBool(o.Fulfilled)},
		{"name", defuse(o.Name)},
		{"email", defuse(o.Email)},
		{"reference", defuse(o.Reference)},
		{"client_reference_id", defuse(o.ClientReferenceID)},
		{"items", defuse(strings.Join(items, ", "))},
		{"shipping_name", defuse(to.Name)},
		{"shipping_phone", defuse(to.Phone)},
	}, addressCells("shipping_", to.Address), []cell{
		{"customer", defuse(o.Customer)},
		{"payment_intent", defuse(o.PaymentIntent)},
		{"checkout_session", defuse(o.CheckoutSession)},
		{"invoice", defuse(o.Invoice)},
		{"subscription", defuse(o.Subscription)},
		{"duplicate_of", defuse(o.DuplicateOf)},
		{"livemode", strconv.FormatBool(o.Livemode)},
		{"created", localTime(o.Created)},
		{"paid_at", localTime(o.PaidAt)},
	})
}

// lineCells sums an order's lines by kind, so that in every row
//
//	amount = amount_subtotal - amount_discount + amount_shipping + amount_tax - amount_tax_included + amount_adjustments
func lineCells(o *ledger.Order) []cell {
	sums := map[ledger.LineKind]int64{}
	for _, line := range o.Lines() {
		sums[line.Kind] += line.Amount.Amount
	}
	known := func(amount int64) string {
		if o.AmountSubtotal == nil {
			return ""
		}
		return o.Total.Currency.Of(amount).Decimal()
	}
	subtotal := sums[ledger.ItemLine] + sums[ledger.UnlistedLine]
	adjustments := o.Total.Amount - subtotal - sums[ledger.DiscountLine] - sums[ledger.ShippingLine] - sums[ledger.TaxLine]
	return []cell{
		{"amount_subtotal", o.Total.Currency.Of(subtotal).Decimal()},
		{"amount_discount", known(-sums[ledger.DiscountLine])},
		{"amount_shipping", known(sums[ledger.ShippingLine])},
		{"amount_tax", known(sums[ledger.TaxLine] + o.AmountTaxIncluded)},
		{"amount_tax_included", known(o.AmountTaxIncluded)},
		{"amount_adjustments", o.Total.Currency.Of(adjustments).Decimal()},
	}
}

func particularCells(o *ledger.Order) []cell {
	var presentedCurrency, presentedAmount string
	if o.Presentment != nil {
		presentedCurrency, presentedAmount = o.Presentment.Currency.Code(), o.Presentment.Decimal()
	}
	var taxIDs, answers []string
	for _, id := range o.TaxIDs {
		taxIDs = append(taxIDs, string(id.Value))
	}
	for _, answer := range o.Answers() {
		answers = append(answers, answer.Label+": "+answer.Value)
	}
	billing := cmp.Or(o.Billing, new(ledger.Billing))
	return slices.Concat([]cell{
		{"presentment_currency", defuse(presentedCurrency)},
		{"presentment_amount", presentedAmount},
		{"invoice_number", defuse(o.InvoiceNumber)},
		{"description", defuse(o.Description)},
		{"custom_fields", defuse(strings.Join(answers, ", "))},
		{"phone", defuse(o.Phone)},
		{"tax_ids", defuse(strings.Join(taxIDs, ", "))},
		{"billing_name", defuse(billing.Name)},
	}, addressCells("billing_", billing.Address), []cell{
		{"shipping_rate", defuse(o.ShippingRate)},
		{"payment_link", defuse(o.PaymentLink)},
	})
}

func addressCells(prefix string, a stripe.Address) []cell {
	return []cell{
		{prefix + "line1", defuse(a.Line1)},
		{prefix + "line2", defuse(a.Line2)},
		{prefix + "city", defuse(a.City)},
		{prefix + "state", defuse(a.State)},
		{prefix + "postal_code", defuse(a.PostalCode)},
		{prefix + "country", defuse(a.Country)},
	}
}
