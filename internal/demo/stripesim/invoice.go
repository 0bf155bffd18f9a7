package stripesim

import (
	"fmt"
	"maps"
)

// Invoice describes a one-off invoice.
type Invoice struct {
	Items    []Item
	Currency string // Of items with no Price, or with that among its options. Default: usd.
	Extras   Extras
	Buyer    Buyer
	Metadata Metadata

	Description  string
	CustomFields []InvoiceField
	Application  string // The Connect app that made it, such as "ca_123".
	DaysUntilDue int64  // If set, the invoice is sent for the buyer to pay.
}

// InvoiceField is a label that the seller prints on an invoice.
type InvoiceField struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type invoice struct {
	header
	AmountDue                    int64              `json:"amount_due"`
	AmountOverpaid               int64              `json:"amount_overpaid"`
	AmountPaid                   int64              `json:"amount_paid"`
	AmountRemaining              int64              `json:"amount_remaining"`
	AmountShipping               int64              `json:"amount_shipping"`
	Application                  text               `json:"application"`
	AttemptCount                 int                `json:"attempt_count"`
	Attempted                    bool               `json:"attempted"`
	BillingReason                string             `json:"billing_reason"`
	CollectionMethod             string             `json:"collection_method"`
	Currency                     string             `json:"currency"`
	CustomFields                 *[]InvoiceField    `json:"custom_fields"`
	Customer                     ref                `json:"customer"`
	CustomerAddress              *Address           `json:"customer_address"`
	CustomerEmail                text               `json:"customer_email"`
	CustomerName                 text               `json:"customer_name"`
	CustomerPhone                text               `json:"customer_phone"`
	CustomerShipping             *Shipping          `json:"customer_shipping"`
	CustomerTaxIDs               []TaxID            `json:"customer_tax_ids"`
	Description                  text               `json:"description"`
	Discounts                    []string           `json:"discounts"`
	DueDate                      moment             `json:"due_date"`
	EndingBalance                *int64             `json:"ending_balance"`
	HostedInvoiceURL             text               `json:"hosted_invoice_url"`
	InvoicePDF                   text               `json:"invoice_pdf"`
	Lines                        *list              `json:"lines"`
	Metadata                     Metadata           `json:"metadata"`
	Number                       text               `json:"number"`
	Parent                       *ref               `json:"parent,omitzero"`
	Payments                     *list              `json:"payments,omitzero"`
	PeriodEnd                    int64              `json:"period_end"`
	PeriodStart                  int64              `json:"period_start"`
	PostPaymentCreditNotesAmount int64              `json:"post_payment_credit_notes_amount"`
	PrePaymentCreditNotesAmount  int64              `json:"pre_payment_credit_notes_amount"`
	ShippingCost                 *shippingCost      `json:"shipping_cost"`
	StartingBalance              int64              `json:"starting_balance"`
	Status                       string             `json:"status"`
	StatusTransitions            invoiceTransitions `json:"status_transitions"`
	Subtotal                     int64              `json:"subtotal"`
	Total                        int64              `json:"total"`
	TotalDiscountAmounts         []discountAmount   `json:"total_discount_amounts"`
	TotalExcludingTax            int64              `json:"total_excluding_tax"`
	TotalTaxes                   *[]tax             `json:"total_taxes,omitzero"` // From basil.
	*legacyInvoice

	bill                 bill
	outOfBand            bool
	paymentOrderID       string
	subscriptionMetadata Metadata // As it was when the invoice was made.
	lines                []*invoiceLine
	payments             []*invoicePayment
	creditNotes          []*creditNote
	customer             *customer
	intent               *paymentIntent // The invoice's own. Part payments have others.
	subscription         *subscription
}

type legacyInvoice struct {
	Charge              text                `json:"charge"`
	Paid                bool                `json:"paid"`
	PaidOutOfBand       bool                `json:"paid_out_of_band"`
	PaymentIntent       text                `json:"payment_intent"`
	Subscription        text                `json:"subscription"`
	SubscriptionDetails subscriptionDetails `json:"subscription_details"`
	Tax                 *int64              `json:"tax"`
	TotalTaxAmounts     []legacyTax         `json:"total_tax_amounts"`
}

type invoiceParent struct {
	SubscriptionDetails subscriptionDetails `json:"subscription_details"`
	Type                string              `json:"type"`
}

type subscriptionDetails struct {
	Metadata     Metadata `json:"metadata"`
	Subscription *ref     `json:"subscription,omitzero"`
}

type invoiceTransitions struct {
	FinalizedAt           moment `json:"finalized_at"`
	MarkedUncollectibleAt moment `json:"marked_uncollectible_at"`
	PaidAt                moment `json:"paid_at"`
	VoidedAt              moment `json:"voided_at"`
}

func (in *invoice) render(v view) any {
	out := *in
	out.Customer = link(v, "customer", in.customer)
	out.Lines = embeddedList(v.into("lines"), in.lines, "/v1/invoices/"+in.ID+"/lines")
	out.ShippingCost = in.bill.shippingCost(v)
	if v.expands("payments") {
		out.Payments = embeddedList(v.into("payments"), in.payments, "/v1/invoice_payments")
	}
	details := subscriptionDetails{Metadata: in.subscriptionMetadata}
	if v.legacy {
		r := in.result()
		out.legacyInvoice = &legacyInvoice{
			Charge: text(r.Charge), Paid: in.Status == "paid", PaidOutOfBand: in.outOfBand,
			PaymentIntent: text(r.PaymentIntent), Subscription: text(r.Subscription), SubscriptionDetails: details,
			Tax: nullIfZero(in.bill.tax()), TotalTaxAmounts: in.legacyTaxes(in.bill.tax(), in.TotalExcludingTax),
		}
		return &out
	}
	out.Parent, out.TotalTaxes = &ref{}, new(in.taxes(in.bill.tax(), in.TotalExcludingTax))
	if in.subscription != nil {
		details.Subscription = new(link(v.into("parent").into("subscription_details"), "subscription", in.subscription))
		out.Parent = &ref{invoiceParent{SubscriptionDetails: details, Type: "subscription_details"}}
	}
	return &out
}

func (in *invoice) result() Result {
	r := Result{Invoice: in.ID, Customer: in.customer.ID, Subscription: idOf(in.subscription)}
	if in.intent != nil {
		r.PaymentIntent, r.Charge = in.intent.ID, idOf(in.intent.charge)
	}
	return r
}

func (in *invoice) unpaid() bool { return in.Status == "open" || in.Status == "uncollectible" }

func (in *invoice) requireUnpaid() { require(in.unpaid(), "%s is %s", in.ID, in.Status) }

// Invoice issues a one-off invoice and leaves it open, or paid if nothing is due. It gets its
// PaymentIntent at the first attempt to pay.
func (s *Stripe) Invoice(i Invoice) Result {
	return s.act(func() Result {
		in := s.draftInvoice(s.customerFor(i.Buyer), s.oneTimeLines(s.newBasket(i.Items, i.Currency)), i.Extras, "manual")
		in.Metadata, in.Description, in.Application = maps.Clone(i.Metadata), text(i.Description), text(i.Application)
		if i.CustomFields != nil {
			in.CustomFields = &i.CustomFields
		}
		if i.DaysUntilDue > 0 {
			in.CollectionMethod, in.DueDate = "send_invoice", moment(s.now()+i.DaysUntilDue*day)
		}
		s.issueInvoice(in)
		return in.result()
	})
}

// PayOutOfBand marks an invoice as paid outside Stripe.
func (s *Stripe) PayOutOfBand(invoiceID string) Result {
	return s.onUnpaidInvoice(invoiceID, func(in *invoice) {
		s.cancelInvoicePayment(in, "duplicate")
		s.markInvoicePaid(in, func() { in.outOfBand = true })
	})
}

// VoidInvoice cancels an unpaid invoice. An incomplete subscription expires with its invoice.
func (s *Stripe) VoidInvoice(invoiceID string) Result {
	return s.onUnpaidInvoice(invoiceID, s.voidInvoice)
}

// MarkUncollectible writes an unpaid invoice off. It can still be paid.
func (s *Stripe) MarkUncollectible(invoiceID string) Result {
	return s.onUnpaidInvoice(invoiceID, s.writeOff)
}

func (s *Stripe) onUnpaidInvoice(id string, action func(*invoice)) Result {
	return s.act(func() Result {
		in := get[*invoice](s, id)
		in.requireUnpaid()
		action(in)
		return in.result()
	})
}

func (s *Stripe) draftInvoice(c *customer, lines []*invoiceLine, extras Extras, reason string) *invoice {
	in := &invoice{
		header: s.newHeader("in", "invoice"), BillingReason: reason, CollectionMethod: "charge_automatically",
		Currency: lines[0].Currency, CustomerAddress: c.Address, CustomerEmail: c.Email, CustomerName: c.Name,
		CustomerPhone: c.Phone, CustomerShipping: c.Shipping, CustomerTaxIDs: c.taxID.list(),
		PeriodStart: s.now(), PeriodEnd: s.now(), StartingBalance: c.Balance, Status: "draft", customer: c, lines: lines,
	}
	rows := make([]billRow, len(lines))
	for i, l := range lines {
		rows[i] = billRow{amount: l.Amount, itemDiscount: l.row.itemDiscount}
	}
	in.bill = s.newBill(rows, extras)
	for i, l := range lines {
		l.Invoice, l.invoice, l.row = in.ID, in, in.bill.rows[i]
		store(s, l)
	}
	items := in.bill.items()
	in.Subtotal, in.AmountShipping, in.Total = items.amount-items.itemDiscount, in.bill.shipping.amount, in.bill.total()
	in.TotalDiscountAmounts, in.TotalExcludingTax = in.discountAmounts(items), in.Total-in.bill.tax()
	if extras.Discount > 0 {
		in.Discounts = []string{in.discountID()}
	}
	in.startFromBalance(c.Balance)
	return store(s, in, &s.invoices)
}

func (in *invoice) startFromBalance(balance int64) {
	in.StartingBalance, in.AmountDue = balance, max(in.Total+balance, 0)
	in.AmountRemaining = in.AmountDue
}

// balanceUsed is how much of the customer's credit the invoice takes. It is negative if it collects a debt.
func (in *invoice) balanceUsed() int64 {
	return min(in.Total+in.StartingBalance, 0) - in.StartingBalance
}

// issueInvoice finalises a draft, and marks it paid if nothing is left to collect.
func (s *Stripe) issueInvoice(in *invoice) {
	s.emit("invoice.created", in)
	in.Status, in.StatusTransitions.FinalizedAt = "open", moment(s.now())
	in.Number = text(fmt.Sprintf("SAMPLE-%04d", len(s.invoices)))
	in.HostedInvoiceURL = text("https://invoice.stripe.example/i/" + in.ID)
	in.InvoicePDF = in.HostedInvoiceURL + "/pdf"
	in.EndingBalance = new(in.StartingBalance + in.balanceUsed())
	s.changeBalance(in.customer, in.balanceUsed())
	s.emit("invoice.finalized", in)
	switch {
	case in.AmountDue == 0:
		s.markInvoicePaid(in, func() {})
	case in.intent != nil && in.intent.Status == "succeeded":
		s.applyPayment(in.intent)
	}
}

// markInvoicePaid settles an invoice with no payment. The change says what settled it.
func (s *Stripe) markInvoicePaid(in *invoice, change func()) {
	s.closeInvoice(in, change)
	s.restoreSubscription(in)
}

func (s *Stripe) closeInvoice(in *invoice, change func()) {
	s.update("invoice.updated", in, func() {
		change()
		in.Status, in.StatusTransitions.PaidAt, in.Attempted, in.AmountRemaining = "paid", moment(s.now()), true, 0
	})
	s.emit("invoice.paid", in)
	if !in.outOfBand {
		s.emit("invoice.payment_succeeded", in)
	}
}

// restoreSubscription makes a subscription active once its latest invoice is paid.
func (s *Stripe) restoreSubscription(in *invoice) {
	sub := in.subscription
	if sub == nil || sub.invoice != in || in.Status != "paid" {
		return
	}
	if sub.Status == "incomplete" || sub.Status == "past_due" || sub.Status == "unpaid" {
		s.setSubscriptionStatus(sub, "active")
	}
}

// markInvoiceFailed follows a decline, and also an attempt that waits for the buyer to authenticate.
func (s *Stripe) markInvoiceFailed(in *invoice) {
	s.update("invoice.updated", in, func() { in.Attempted, in.AttemptCount = true, in.AttemptCount+1 })
	s.emit("invoice.payment_failed", in)
	if in.intent.Status == "requires_action" {
		s.emit("invoice.payment_action_required", in)
	}
	sub := in.subscription
	if sub != nil && in.BillingReason != "subscription_create" && sub.invoice == in && sub.Status == "active" {
		s.setSubscriptionStatus(sub, "past_due")
	}
}

func (s *Stripe) writeOff(in *invoice) {
	s.update("invoice.updated", in, func() {
		in.Status, in.StatusTransitions.MarkedUncollectibleAt = "uncollectible", moment(s.now())
	})
	s.emit("invoice.marked_uncollectible", in)
}

func (s *Stripe) voidInvoice(in *invoice) {
	s.cancelInvoicePayment(in, "void_invoice")
	s.update("invoice.updated", in, func() { in.Status, in.StatusTransitions.VoidedAt = "void", moment(s.now()) })
	s.emit("invoice.voided", in)
	s.changeBalance(in.customer, -in.balanceUsed())
	if sub := in.subscription; sub != nil && sub.Status == "incomplete" {
		s.updateSubscription(sub, func() { sub.Status, sub.EndedAt = "incomplete_expired", moment(s.now()) })
	}
}
