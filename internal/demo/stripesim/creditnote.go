package stripesim

import (
	"cmp"
	"fmt"
)

// CreditNote describes a credit on an invoice. An unpaid invoice takes an Amount, which lowers what is due.
// A paid invoice takes the other three, which say how the credit is repaid.
type CreditNote struct {
	Amount int64 // Default: all that remains to be paid.

	Refund    int64 // Stripe refunds this much of the invoice's payment.
	Balance   int64 // This goes to the customer's balance.
	OutOfBand int64 // The shop repays this outside Stripe.

	LinkRefund string // A refund that was made before, and that the credit note now accounts for.
}

type creditNote struct {
	header
	Amount                     int64            `json:"amount"`
	AmountShipping             int64            `json:"amount_shipping"`
	Currency                   string           `json:"currency"`
	Customer                   ref              `json:"customer"`
	CustomerBalanceTransaction text             `json:"customer_balance_transaction"`
	DiscountAmount             int64            `json:"discount_amount"`
	DiscountAmounts            []discountAmount `json:"discount_amounts"`
	EffectiveAt                int64            `json:"effective_at"`
	Invoice                    ref              `json:"invoice"`
	Lines                      *list            `json:"lines"`
	Memo                       text             `json:"memo"`
	Metadata                   Metadata         `json:"metadata"`
	Number                     string           `json:"number"`
	OutOfBandAmount            *int64           `json:"out_of_band_amount"`
	PDF                        string           `json:"pdf"`
	Reason                     text             `json:"reason"`
	Status                     string           `json:"status"`
	Subtotal                   int64            `json:"subtotal"`
	Total                      int64            `json:"total"`
	TotalExcludingTax          int64            `json:"total_excluding_tax"`
	Type                       string           `json:"type"`
	VoidedAt                   moment           `json:"voided_at"`

	// From basil.
	PostPaymentAmount *int64            `json:"post_payment_amount,omitzero"`
	PrePaymentAmount  *int64            `json:"pre_payment_amount,omitzero"`
	Refunds           *[]creditedRefund `json:"refunds,omitzero"`
	TotalTaxes        *[]tax            `json:"total_taxes,omitzero"`

	// Before basil.
	Refund     *ref         `json:"refund,omitzero"`
	TaxAmounts *[]legacyTax `json:"tax_amounts,omitzero"`

	invoice *invoice
	refund  *refund
}

type creditedRefund struct {
	AmountRefunded int64 `json:"amount_refunded"`
	Refund         ref   `json:"refund"`
}

func (n *creditNote) render(v view) any {
	out := *n
	out.Customer, out.Invoice = link(v, "customer", n.invoice.customer), link(v, "invoice", n.invoice)
	out.Lines = &list{Object: "list", URL: "/v1/credit_notes/" + n.ID + "/lines"}
	taxed := n.Total - n.TotalExcludingTax
	if v.legacy {
		out.Refund = new(link(v, "refund", n.refund))
		out.TaxAmounts = new(n.invoice.legacyTaxes(taxed, n.TotalExcludingTax))
		return &out
	}
	var before int64
	if n.Type == "pre_payment" {
		before = n.Amount
	}
	out.PrePaymentAmount, out.PostPaymentAmount = &before, new(n.Amount-before)
	out.TotalTaxes, out.Refunds = new(n.invoice.taxes(taxed, n.TotalExcludingTax)), &[]creditedRefund{}
	if n.refund != nil {
		out.Refunds = &[]creditedRefund{{AmountRefunded: n.refund.Amount, Refund: link(v.into("refunds"), "refund", n.refund)}}
	}
	return &out
}

func (n *creditNote) result() Result {
	r := n.invoice.result()
	r.CreditNote, r.Refund = n.ID, idOf(n.refund)
	return r
}

// Credit issues a credit note. One that leaves nothing to pay makes an open invoice paid, with no money.
func (s *Stripe) Credit(invoiceID string, spec CreditNote) Result {
	return s.act(func() Result {
		in := get[*invoice](s, invoiceID)
		if in.Status == "paid" {
			return s.creditAfterPayment(in, spec).result()
		}
		return s.creditBeforePayment(in, spec).result()
	})
}

// VoidCreditNote takes back a credit on an invoice that is still open.
func (s *Stripe) VoidCreditNote(creditNoteID string) Result {
	return s.act(func() Result {
		n := get[*creditNote](s, creditNoteID)
		require(n.Status == "issued", "%s is %s", n.ID, n.Status)
		n.invoice.requireUnpaid()
		n.Status, n.VoidedAt = "void", moment(s.now())
		s.emit("credit_note.voided", n)
		s.update("invoice.updated", n.invoice, func() { n.invoice.lowerDue(-n.Amount) })
		return n.result()
	})
}

func (s *Stripe) creditBeforePayment(in *invoice, spec CreditNote) *creditNote {
	in.requireUnpaid()
	amount := cmp.Or(spec.Amount, in.AmountRemaining)
	require(spec == CreditNote{Amount: spec.Amount}, "%s is unpaid, so nothing can be repaid", in.ID)
	require(amount > 0 && amount <= in.AmountRemaining, "cannot credit %d of %d", amount, in.AmountRemaining)
	n := s.newCreditNote(in, "pre_payment", amount)
	s.emit("credit_note.created", n)
	if amount < in.AmountRemaining {
		s.update("invoice.updated", in, func() { in.lowerDue(amount) })
		return n
	}
	s.cancelInvoicePayment(in, "void_invoice")
	s.markInvoicePaid(in, func() { in.lowerDue(amount) })
	return n
}

func (s *Stripe) creditAfterPayment(in *invoice, spec CreditNote) *creditNote {
	require(spec.Amount == 0, "%s is paid, so say how the credit is repaid", in.ID)
	require(spec.Refund == 0 || spec.LinkRefund == "", "a credit note has one refund")
	var repaid *refund
	amount := spec.Refund + spec.Balance + spec.OutOfBand
	if spec.LinkRefund != "" {
		repaid = get[*refund](s, spec.LinkRefund)
		amount += repaid.Amount
	}
	creditable := in.Total - in.PrePaymentCreditNotesAmount - in.PostPaymentCreditNotesAmount
	require(amount > 0 && amount <= creditable, "cannot credit %d of %d", amount, creditable)
	if spec.Refund > 0 {
		require(in.intent != nil, "%s has no payment to refund", in.ID)
		var err *apiError
		repaid, err = s.createRefund(in.intent, refund{Amount: spec.Refund, Status: "succeeded"})
		require(err == nil, "%v", err)
	}
	n := s.newCreditNote(in, "post_payment", amount)
	n.refund, n.OutOfBandAmount = repaid, nullIfZero(spec.OutOfBand)
	if spec.Balance > 0 {
		n.CustomerBalanceTransaction = text(s.newID("cbtxn"))
		s.changeBalance(in.customer, -spec.Balance)
	}
	s.emit("credit_note.created", n)
	s.update("invoice.updated", in, func() { in.PostPaymentCreditNotesAmount += amount })
	return n
}

// newCreditNote credits the invoice's tax in proportion.
func (s *Stripe) newCreditNote(in *invoice, kind string, amount int64) *creditNote {
	n := &creditNote{
		header: s.newHeader("cn", "credit_note"), Amount: amount, Currency: in.Currency, EffectiveAt: s.now(),
		Number: fmt.Sprintf("%s-CN-%02d", in.Number, len(in.creditNotes)+1), Status: "issued", Subtotal: amount,
		Total: amount, TotalExcludingTax: amount, Type: kind, invoice: in,
	}
	n.PDF = "https://pay.stripe.example/credit_notes/" + n.ID + "/pdf"
	if in.Total > 0 {
		n.TotalExcludingTax -= (in.bill.tax()*amount + in.Total/2) / in.Total
	}
	if !in.bill.extras.TaxInclusive {
		n.Subtotal = n.TotalExcludingTax
	}
	return store(s, n, &s.creditNotes, &in.creditNotes)
}

func (in *invoice) lowerDue(amount int64) {
	in.PrePaymentCreditNotesAmount += amount
	in.AmountDue -= amount
	in.setRemaining(in.AmountRemaining - amount)
}

func (s *Stripe) listCreditNotes(c *call) any {
	rows := s.creditNotes
	if in, ok := named[*invoice](c, "invoice", "invoice"); ok {
		rows = in.creditNotes
	}
	customerID := c.text("customer")
	return datedPage(c, rows, func(n *creditNote) bool { return matches(customerID, n.invoice.customer.ID) })
}
