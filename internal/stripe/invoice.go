package stripe

import "cmp"

// invoiceWire is an invoice.
type invoiceWire struct {
	commonWire
	Date          Time   `json:"date"` // the name of created before 2019
	Paid          bool   `json:"paid"` // read only if the invoice has no status
	AmountDue     int64  `json:"amount_due"`
	AmountPaid    *int64 `json:"amount_paid"`
	BillingReason Text   `json:"billing_reason"`
	AttemptCount  int    `json:"attempt_count"`

	Number            Text            `json:"number"`
	HostedInvoiceURL  Text            `json:"hosted_invoice_url"`
	StatusTransitions transitionsWire `json:"status_transitions"`
	CustomFields      []struct {
		Name  Text `json:"name"`
		Value Text `json:"value"`
	} `json:"custom_fields"`

	Subtotal                 *int64           `json:"subtotal"`
	Total                    *int64           `json:"total"`
	TotalDiscountAmounts     []portionWire    `json:"total_discount_amounts"`
	TotalPretaxCreditAmounts []portionWire    `json:"total_pretax_credit_amounts"` // the discounts, and billing credits
	Tax                      int64            `json:"tax"`                         // before basil
	TotalTaxAmounts          []portionWire    `json:"total_tax_amounts"`           // before basil
	TotalTaxes               []portionWire    `json:"total_taxes"`                 // from basil
	AmountShipping           int64            `json:"amount_shipping"`
	ShippingCost             shippingCostWire `json:"shipping_cost"`

	StartingBalance int64  `json:"starting_balance"`
	EndingBalance   *int64 `json:"ending_balance"`
	CreditedBefore  int64  `json:"pre_payment_credit_notes_amount"`
	CreditedAfter   int64  `json:"post_payment_credit_notes_amount"`
	PaidOutOfBand   bool   `json:"paid_out_of_band"`       // before basil
	PaidOffStripe   int64  `json:"amount_paid_off_stripe"` // after basil

	PaymentIntent       ref[*intentWire]         `json:"payment_intent"`       // before basil
	Charge              ref[*chargeWire]         `json:"charge"`               // before basil
	Payments            list[invoicePaymentWire] `json:"payments"`             // from basil
	Subscription        ID                       `json:"subscription"`         // before basil
	SubscriptionDetails subscriptionDetailsWire  `json:"subscription_details"` // before basil
	Parent              struct {
		SubscriptionDetails subscriptionDetailsWire `json:"subscription_details"`
	} `json:"parent"` // from basil
	Lines list[invoiceLineWire] `json:"lines"`

	CustomerEmail    Text      `json:"customer_email"`
	CustomerName     Text      `json:"customer_name"`
	CustomerShipping *Shipping `json:"customer_shipping"`
	ShippingDetails  *Shipping `json:"shipping_details"`
	CustomerAddress  Address   `json:"customer_address"`
	CustomerPhone    Text      `json:"customer_phone"`
	CustomerTaxIDs   []TaxID   `json:"customer_tax_ids"`
}

type subscriptionDetailsWire struct {
	Subscription ID       `json:"subscription"`
	Metadata     Metadata `json:"metadata"`
}

// transitionsWire is the status_transitions of an invoice or an invoice payment.
type transitionsWire struct {
	PaidAt   Time `json:"paid_at"`
	VoidedAt Time `json:"voided_at"`
}

func (w *invoiceWire) read(r reading) *Object {
	collected := valueOr(w.AmountPaid, 0)
	i := &Invoice{
		Object:       r.object(&w.commonWire, max(w.AmountDue, collected)),
		Subscription: cmp.Or(w.Subscription, w.Parent.SubscriptionDetails.Subscription),
		Collected:    collected,
		Reason:       w.BillingReason,
		Attempts:     w.AttemptCount,
		Proration:    w.onlyProrates(),

		Number:         w.Number,
		PayURL:         w.HostedInvoiceURL,
		BalanceApplied: w.balanceApplied(),
		CreditedBefore: w.CreditedBefore,
		CreditedAfter:  w.CreditedAfter,
	}
	i.Created = cmp.Or(w.Created, w.Date, i.Created)
	if i.Status == "" && w.Paid {
		i.Status = Paid
	}
	i.When = Milestones{Paid: w.StatusTransitions.PaidAt, Undone: w.StatusTransitions.VoidedAt}
	i.OutOfBand = i.Status == Paid && w.paidOutOfBand()
	i.Breakdown = w.breakdown()
	i.ShippingRate = w.ShippingCost.ShippingRate

	i.SubscriptionMetadata = w.Parent.SubscriptionDetails.Metadata
	if len(i.SubscriptionMetadata) == 0 {
		i.SubscriptionMetadata = w.SubscriptionDetails.Metadata
	}
	for _, field := range w.CustomFields {
		i.CustomFields = append(i.CustomFields, CustomField{Label: field.Name, Value: field.Value})
	}

	i.Links.Invoice = i.ID
	i.Links.Intent = w.PaymentIntent.follow(r)
	i.Links.Charge = w.Charge.follow(r)
	if w.BillingReason == "subscription_create" {
		i.Links.Begins = i.Subscription
	}
	for payment := range w.Payments.all {
		payment.Invoice = ref[*invoiceWire]{id: i.ID}
		r.add(payment)
	}

	i.Buyer.Email = w.CustomerEmail
	i.Buyer.Name = w.CustomerName
	i.Shipping = firstShipping(w.ShippingDetails, w.CustomerShipping)
	i.Billing = contactWire{Address: w.CustomerAddress, Phone: w.CustomerPhone, TaxIDs: w.CustomerTaxIDs}.billing()

	i.Items, i.MoreItems = itemsOf(r, w.Lines, i.Total.Currency)
	for line := range w.Lines.all {
		i.PeriodEnd = max(i.PeriodEnd, line.Period.End)
	}
	return put(&r.into.Invoices, i)
}

// breakdown works back from the total, because Stripe's own subtotal is after
// the discounts on single items and before those on the whole invoice.
func (w *invoiceWire) breakdown() *Breakdown {
	if w.Total == nil && w.Subtotal == nil {
		return nil
	}
	b := &Breakdown{
		Discount: max(sumOf(w.TotalDiscountAmounts), sumOf(w.TotalPretaxCreditAmounts)),
		Shipping: w.AmountShipping,
	}
	b.Tax, b.TaxIncluded = taxesOf(w.TotalTaxes, w.TotalTaxAmounts)
	b.Tax = cmp.Or(b.Tax, w.Tax)
	b.Total = valueOr(w.Total, valueOr(w.Subtotal, 0)-b.Discount+b.added())
	if w.Subtotal != nil && b.Discount == 0 {
		// Before 2020 an invoice did not say how much its discount came to, or always whether its tax is inclusive.
		if *w.Subtotal+b.Shipping == b.Total {
			b.TaxIncluded = b.Tax
		}
		b.Discount = max(0, *w.Subtotal+b.added()-b.Total)
	}
	b.Subtotal = b.Total + b.Discount - b.added()
	return b
}

// balanceApplied returns how much the invoice took from the customer's credit.
// Stripe writes a credit as a negative balance.
func (w *invoiceWire) balanceApplied() int64 {
	switch {
	case w.EndingBalance != nil:
		return *w.EndingBalance - w.StartingBalance
	case w.StartingBalance != 0 && w.Total != nil:
		return *w.Total - w.CreditedBefore - w.AmountDue
	}
	return 0
}

// paidOutOfBand reports whether a paid invoice was paid outside Stripe. Basil has
// no field for that, but less was then collected than was due.
func (w *invoiceWire) paidOutOfBand() bool {
	creditedInFull := w.CreditedBefore >= valueOr(w.Total, w.AmountDue)
	short := valueOr(w.AmountPaid, w.AmountDue) < w.AmountDue && !creditedInFull
	return w.PaidOutOfBand || w.PaidOffStripe > 0 || short
}

// valueOr returns a field's number, or another if the payload leaves the field out.
func valueOr(field *int64, otherwise int64) int64 {
	if field == nil {
		return otherwise
	}
	return *field
}

// onlyProrates reports whether the invoice is for a change to a subscription
// and all of its lines are prorations, so that it bills no new period.
func (w *invoiceWire) onlyProrates() bool {
	for line := range w.Lines.all {
		if !line.isProration() {
			return false
		}
	}
	return w.BillingReason == "subscription_update"
}
