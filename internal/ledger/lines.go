package ledger

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// LineKind says what a line of an order is for.
type LineKind string

// The kinds of line, in the order in which they are shown.
const (
	ItemLine       LineKind = "item"       // at its listed price, before any discount
	UnlistedLine   LineKind = "unlisted"   // items that Stripe has not listed
	DiscountLine   LineKind = "discount"   // negative
	ShippingLine   LineKind = "shipping"   // before any tax that is added to it
	TaxLine        LineKind = "tax"        // only what comes on top of the listed prices
	CreditLine     LineKind = "credit"     // credit notes from before the payment
	BalanceLine    LineKind = "balance"    // the customer's credit or debt
	UncapturedLine LineKind = "uncaptured" // what the shop authorised and let go
	AdjustmentLine LineKind = "adjustment" // whatever Stripe's figures leave unexplained
)

// Line is one line of an order, as people are shown it.
type Line struct {
	Kind     LineKind
	Label    string // an item's may hold any text
	Quantity int64  // to show beside the label; 0 if there is none to show
	Amount   money.Money
}

// String returns the label with its quantity: Mug × 2.
func (l Line) String() string {
	if l.Quantity == 0 {
		return l.Label
	}
	return fmt.Sprintf("%s × %d", l.Label, l.Quantity)
}

// Lines returns the order as lines that add up to its amount. Tax that the prices
// include is no line, because it adds nothing: show TaxIncluded beside the total.
func (o *Order) Lines() []Line {
	lines := o.itemLines()
	add := func(kind LineKind, label string, amount int64) {
		if amount != 0 {
			lines = append(lines, Line{Kind: kind, Label: label, Amount: o.Total.Currency.Of(amount)})
		}
	}
	add(DiscountLine, "Discount", -orZero(o.AmountDiscount))
	add(ShippingLine, "Shipping", orZero(o.AmountShipping))
	add(TaxLine, "Tax", orZero(o.AmountTax)-o.AmountTaxIncluded)
	add(CreditLine, "Credit note", -o.AmountCredited)
	if o.AmountFromBalance > 0 {
		add(BalanceLine, "Paid from account balance", -o.AmountFromBalance)
	} else {
		add(BalanceLine, "Account balance", -o.AmountFromBalance)
	}
	add(UncapturedLine, "Not charged", -o.AmountUncaptured)
	add(AdjustmentLine, "Other items and adjustments", o.Total.Amount-totalOf(lines))
	return lines
}

// TaxIncluded returns the part of the tax that the listed prices include.
func (o *Order) TaxIncluded() money.Money { return o.Total.Currency.Of(o.AmountTaxIncluded) }

// itemLines returns what was bought. If the subtotal is known, they add up to it.
func (o *Order) itemLines() (lines []Line) {
	currency := o.Total.Currency
	afterDiscount := false
	for _, item := range o.Items {
		line := LineOf(item, currency)
		if item.Breakdown != nil {
			line.Amount.Amount = item.Breakdown.Subtotal
		} else if o.CheckoutSession != "" && !o.MoreItems {
			afterDiscount = true // a session's line gives only its total
		}
		lines = append(lines, line)
	}

	subtotal := o.Total.Amount
	if o.AmountSubtotal != nil {
		subtotal = *o.AmountSubtotal
	}
	rest := subtotal - totalOf(lines)
	switch {
	case len(lines) == 0:
		label := cmp.Or(string(o.Description), "Purchase")
		return []Line{{Kind: UnlistedLine, Label: label, Amount: currency.Of(subtotal)}}
	case rest == 0 || o.AmountSubtotal == nil:
		return lines
	case afterDiscount:
		// No item's own price is known, so they share one line.
		var names []string
		for _, line := range lines {
			names = append(names, line.String())
		}
		return []Line{{Kind: ItemLine, Label: strings.Join(names, ", "), Amount: currency.Of(subtotal)}}
	case rest > 0 || o.MoreItems:
		return append(lines, Line{Kind: UnlistedLine, Label: "Other items", Amount: currency.Of(rest)})
	}
	return lines
}

// quantityInText finds where Stripe has written a quantity into a description:
// "5 × Pro", "5 seats × Pro" or "Remaining time on 5 × Pro after 3 May". A
// size such as "5 × 7 print" is no match. The groups are the quantity and the name's start.
var quantityInText = regexp.MustCompile(`(?:^| )(\d+) (?:\pL[^×\d]* )?× (\D|\d+\pL)`)

// LineOf returns an item as a line with the item's own amount. The line tells the quantity only once.
func LineOf(item stripe.Item, currency money.Currency) Line {
	line := Line{
		Kind:     ItemLine,
		Label:    cmp.Or(strings.TrimSpace(string(item.Description)), "Item"),
		Quantity: when(item.Quantity > 1, item.Quantity),
		Amount:   currency.Of(item.Amount),
	}
	at := quantityInText.FindStringSubmatchIndex(line.Label)
	switch {
	case at == nil || line.Label[at[2]:at[3]] != strconv.FormatInt(item.Quantity, 10):
	case at[0] == 0:
		line.Label = line.Label[at[4]:]
	default:
		line.Quantity = 0
	}
	return line
}

func totalOf(lines []Line) int64 { return sum(lines, func(l Line) int64 { return l.Amount.Amount }) }

func orZero(amount *int64) int64 {
	if amount == nil {
		return 0
	}
	return *amount
}

// Fact is a labelled text that people are shown beside an order's lines. Both parts may hold any text.
type Fact struct{ Label, Value string }

// Answers returns the order's custom fields that are filled in, in the words that the buyer saw.
func (o *Order) Answers() (answers []Fact) {
	for _, field := range o.CustomFields {
		answer := Fact{Label: string(cmp.Or(field.Label, field.Key)), Value: string(cmp.Or(field.Choice, field.Value))}
		if answer.Value != "" && !slices.Contains(answers, answer) {
			answers = append(answers, answer)
		}
	}
	return answers
}

// TaxNumbers returns the buyer's tax IDs, each under its usual name.
func (o *Order) TaxNumbers() (numbers []Fact) {
	for _, id := range o.TaxIDs {
		label := "Tax ID"
		if strings.HasSuffix(string(id.Type), "_vat") {
			label = "VAT number"
		}
		numbers = append(numbers, Fact{Label: label, Value: string(id.Value)})
	}
	return numbers
}

// Presented returns the amount as the buyer saw it, or nil unless that was in another currency.
func (o *Order) Presented() *money.Money {
	if o.Presentment == nil || o.Presentment.Currency == o.Total.Currency {
		return nil
	}
	return o.Presentment
}
