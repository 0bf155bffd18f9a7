package stripesim

import (
	"fmt"
	"maps"

	"paidonce/internal/money"
)

// Invoice describes a one-off invoice.
type Invoice struct {
	Items    []Item
	Currency string // Of items with no Price. Default: usd.
	Buyer    Buyer
	Metadata Metadata
}

type invoice struct {
	header
	AmountDue        int64     `json:"amount_due"`
	AmountPaid       int64     `json:"amount_paid"`
	AmountRemaining  int64     `json:"amount_remaining"`
	AttemptCount     int       `json:"attempt_count"`
	Attempted        bool      `json:"attempted"`
	BillingReason    string    `json:"billing_reason"`
	CollectionMethod string    `json:"collection_method"`
	Currency         string    `json:"currency"`
	Customer         ref       `json:"customer"`
	CustomerEmail    text      `json:"customer_email"`
	CustomerName     text      `json:"customer_name"`
	CustomerShipping *Shipping `json:"customer_shipping"`
	Lines            *list     `json:"lines"`
	Metadata         Metadata  `json:"metadata"`
	Number           text      `json:"number"`
	Parent           *ref      `json:"parent,omitzero"`
	Payments         *list     `json:"payments,omitzero"`
	*legacyInvoice
	PeriodEnd         int64              `json:"period_end"`
	PeriodStart       int64              `json:"period_start"`
	Status            string             `json:"status"`
	StatusTransitions invoiceTransitions `json:"status_transitions"`
	Subtotal          int64              `json:"subtotal"`
	Total             int64              `json:"total"`

	outOfBand    bool
	lines        []*invoiceLine
	payments     []*invoicePayment // At most one.
	customer     *customer
	intent       *paymentIntent
	subscription *subscription
}

type legacyInvoice struct {
	Charge              text                `json:"charge"`
	Paid                bool                `json:"paid"`
	PaidOutOfBand       bool                `json:"paid_out_of_band"`
	PaymentIntent       text                `json:"payment_intent"`
	Subscription        text                `json:"subscription"`
	SubscriptionDetails subscriptionDetails `json:"subscription_details"`
}

type invoiceParent struct {
	SubscriptionDetails subscriptionDetails `json:"subscription_details"`
	Type                string              `json:"type"`
}

type subscriptionDetails struct {
	Metadata     Metadata `json:"metadata"`
	Subscription string   `json:"subscription,omitzero"`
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
	if v.expands("payments") {
		out.Payments = embeddedList(v.into("payments"), in.payments, "/v1/invoice_payments")
	}
	var details subscriptionDetails
	if in.subscription != nil {
		details.Metadata = in.subscription.Metadata
	}
	switch r := in.result(); {
	case v.legacy:
		out.legacyInvoice = &legacyInvoice{
			Charge: text(r.Charge), Paid: in.Status == "paid", PaidOutOfBand: in.outOfBand,
			PaymentIntent: text(r.PaymentIntent), Subscription: text(r.Subscription), SubscriptionDetails: details,
		}
	case in.subscription != nil:
		details.Subscription = r.Subscription
		out.Parent = &ref{invoiceParent{SubscriptionDetails: details, Type: "subscription_details"}}
	default:
		out.Parent = &ref{}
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

func (in *invoice) requireUnpaid() {
	require(in.Status == "open" || in.Status == "uncollectible", "%s is %s", in.ID, in.Status)
}

type invoiceLine struct {
	identity
	Amount      int64        `json:"amount"`
	Currency    string       `json:"currency"`
	Description string       `json:"description"`
	Invoice     string       `json:"invoice"`
	Metadata    Metadata     `json:"metadata"`
	Period      period       `json:"period"`
	Price       *price       `json:"price,omitzero"` // Before basil.
	Pricing     *linePricing `json:"pricing,omitzero"`
	Quantity    int64        `json:"quantity"`
}

type period struct {
	End   int64 `json:"end"`
	Start int64 `json:"start"`
}

type linePricing struct {
	PriceDetails      priceDetails `json:"price_details"`
	Type              string       `json:"type"`
	UnitAmountDecimal string       `json:"unit_amount_decimal"`
}

type priceDetails struct {
	Price   string `json:"price"`
	Product string `json:"product"`
}

func (l *invoiceLine) render(v view) any {
	if v.legacy {
		return l
	}
	out := *l
	out.Price, out.Pricing = nil, &linePricing{
		PriceDetails: priceDetails{Price: l.Price.ID, Product: l.Price.Product},
		Type:         "price_details", UnitAmountDecimal: l.Price.UnitAmountDecimal,
	}
	return &out
}

type invoicePayment struct {
	header
	AmountPaid        *int64             `json:"amount_paid"`
	AmountRequested   int64              `json:"amount_requested"`
	Currency          string             `json:"currency"`
	Invoice           ref                `json:"invoice"`
	IsDefault         bool               `json:"is_default"`
	Payment           paymentSource      `json:"payment"`
	Status            string             `json:"status"`
	StatusTransitions paymentTransitions `json:"status_transitions"`

	invoice *invoice
}

type paymentSource struct {
	PaymentIntent ref    `json:"payment_intent"`
	Type          string `json:"type"`
}

type paymentTransitions struct {
	CanceledAt moment `json:"canceled_at"`
	PaidAt     moment `json:"paid_at"`
}

func (p *invoicePayment) render(v view) any {
	out := *p
	out.Invoice = link(v, "invoice", p.invoice)
	out.Payment = paymentSource{PaymentIntent: link(v.into("payment"), "payment_intent", p.invoice.intent), Type: "payment_intent"}
	return &out
}

// Invoice issues a one-off invoice and leaves it open, or paid if nothing is due. It gets its
// PaymentIntent at the first attempt to pay.
func (s *Stripe) Invoice(i Invoice) Result {
	return s.act(func() Result {
		in := s.draftInvoice(s.customerFor(i.Buyer), s.newBasket(i.Items, i.Currency), nil, "manual")
		in.Metadata = maps.Clone(i.Metadata)
		s.issueInvoice(in)
		return in.result()
	})
}

// PayInvoice tries to collect an unpaid invoice, one-off or of a subscription.
func (s *Stripe) PayInvoice(invoiceID string, outcome Outcome) Result {
	return s.onUnpaidInvoice(invoiceID, func(in *invoice) { s.attempt(s.paymentOf(in), outcome) })
}

// PayOutOfBand marks an invoice as paid outside Stripe.
func (s *Stripe) PayOutOfBand(invoiceID string) Result {
	return s.onUnpaidInvoice(invoiceID, func(in *invoice) {
		in.outOfBand = true
		s.cancelInvoicePayment(in, "duplicate")
		s.markInvoicePaid(in)
	})
}

// VoidInvoice cancels an unpaid invoice. An incomplete subscription expires with its invoice.
func (s *Stripe) VoidInvoice(invoiceID string) Result {
	return s.onUnpaidInvoice(invoiceID, s.voidInvoice)
}

// MarkUncollectible writes an unpaid invoice off. It can still be paid.
func (s *Stripe) MarkUncollectible(invoiceID string) Result {
	return s.onUnpaidInvoice(invoiceID, func(in *invoice) {
		s.update("invoice.updated", in, func() {
			in.Status, in.StatusTransitions.MarkedUncollectibleAt = "uncollectible", moment(s.now())
		})
		s.emit("invoice.marked_uncollectible", in)
	})
}

func (s *Stripe) onUnpaidInvoice(id string, action func(*invoice)) Result {
	return s.act(func() Result {
		in := get[*invoice](s, id)
		in.requireUnpaid()
		action(in)
		return in.result()
	})
}

func (s *Stripe) draftInvoice(c *customer, b basket, sub *subscription, reason string) *invoice {
	in := &invoice{
		header: s.newHeader("in", "invoice"), BillingReason: reason, CollectionMethod: "charge_automatically",
		Currency: b.currency(), CustomerEmail: c.Email, CustomerName: c.Name, CustomerShipping: c.Shipping,
		PeriodStart: s.now(), PeriodEnd: s.now(), Status: "draft", customer: c, subscription: sub,
	}
	for _, l := range b {
		row := &invoiceLine{
			identity: s.newLineIdentity("il", "line_item"), Amount: l.amount(), Currency: in.Currency, Description: l.price.name,
			Invoice: in.ID, Period: period{Start: in.Created, End: in.Created}, Price: l.price, Quantity: l.quantity,
		}
		if sub != nil && l.price.Recurring != nil {
			row.Period, row.Description = sub.period, fmt.Sprintf("%d × %s (at %s / %s)",
				l.quantity, l.price.name, money.Currency(in.Currency).Of(l.price.UnitAmount), l.price.Recurring.Interval)
			if sub.Status == "trialing" {
				row.Amount, row.Description = 0, "Trial period for "+l.price.name
			}
		}
		in.lines = append(in.lines, store(s, row))
		in.Total += row.Amount
	}
	in.Subtotal, in.AmountDue, in.AmountRemaining = in.Total, in.Total, in.Total
	if sub != nil {
		sub.invoice = store(s, in, &sub.invoices)
	}
	return store(s, in, &s.invoices)
}

// issueInvoice finalises a draft, and marks it paid if nothing is left to collect.
func (s *Stripe) issueInvoice(in *invoice) {
	s.emit("invoice.created", in)
	in.Status, in.StatusTransitions.FinalizedAt = "open", moment(s.now())
	in.Number = text(fmt.Sprintf("SAMPLE-%04d", len(s.invoices)))
	s.emit("invoice.finalized", in)
	if in.Total == 0 || in.intent != nil && in.intent.Status == "succeeded" {
		s.markInvoicePaid(in)
	}
}

func (s *Stripe) paymentOf(in *invoice) *paymentIntent {
	if in.intent != nil {
		return in.intent
	}
	p := Payment{Amount: in.Total, Currency: in.Currency, Description: "Payment for Invoice", Buyer: Buyer{Customer: in.customer.ID}}
	return s.createPayment(p, func(pi *paymentIntent) { s.attachPayment(in, pi) })
}

func (s *Stripe) attachPayment(in *invoice, pi *paymentIntent) {
	in.intent, pi.invoice = pi, in
	store(s, &invoicePayment{
		header: s.newHeader("inpay", "invoice_payment"), AmountRequested: in.Total, Currency: in.Currency,
		IsDefault: true, Status: "open", invoice: in,
	}, &s.invoicePayments, &in.payments)
}

func (s *Stripe) markInvoicePaid(in *invoice) {
	now := moment(s.now())
	collected := in.intent != nil && !in.outOfBand
	s.update("invoice.updated", in, func() {
		in.Status, in.StatusTransitions.PaidAt, in.Attempted, in.AmountRemaining = "paid", now, true, 0
		if collected {
			in.AmountPaid = in.Total
			in.AttemptCount++
		}
	})
	s.emit("invoice.paid", in)
	if !in.outOfBand {
		s.emit("invoice.payment_succeeded", in)
	}
	if collected {
		p := in.payments[0]
		p.Status, p.AmountPaid, p.StatusTransitions.PaidAt = "paid", new(in.Total), now
		if !s.version.BeforeBasil() {
			s.emit("invoice_payment.paid", p)
		}
	}
	if sub := in.subscription; sub != nil && sub.invoice == in && (sub.Status == "incomplete" || sub.Status == "past_due") {
		s.setSubscriptionStatus(sub, "active")
	}
}

func (s *Stripe) markInvoiceFailed(in *invoice) {
	s.update("invoice.updated", in, func() { in.Attempted, in.AttemptCount = true, in.AttemptCount+1 })
	s.emit("invoice.payment_failed", in)
	if sub := in.subscription; in.BillingReason == "subscription_cycle" && sub.invoice == in && sub.Status == "active" {
		s.setSubscriptionStatus(sub, "past_due")
	}
}

func (s *Stripe) voidInvoice(in *invoice) {
	s.cancelInvoicePayment(in, "void_invoice")
	s.update("invoice.updated", in, func() { in.Status, in.StatusTransitions.VoidedAt = "void", moment(s.now()) })
	s.emit("invoice.voided", in)
	if sub := in.subscription; sub != nil && sub.Status == "incomplete" {
		s.updateSubscription(sub, func() { sub.Status, sub.EndedAt = "incomplete_expired", moment(s.now()) })
	}
}

func (s *Stripe) cancelInvoicePayment(in *invoice, reason text) {
	for _, p := range in.payments {
		p.Status, p.StatusTransitions.CanceledAt = "canceled", moment(s.now())
		s.cancelPayment(in.intent, reason)
	}
}
