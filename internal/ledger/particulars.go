package ledger

import (
	"cmp"
	"slices"

	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// Particulars are what a receipt or an accountant needs of an order, beyond its items and its amount.
type Particulars struct {
	PaidAt stripe.Time `json:"paid_at"` // when the payment that completed it was made
	Amounts
	MoreItems   bool         `json:"more_items,omitzero"`      // Stripe sent only the first few
	Presentment *money.Money `json:"presentment" erase:"keep"` // the amount as the buyer saw it
	Trial       *Trial       `json:"trial,omitzero" erase:"keep"`

	CustomFields  []stripe.CustomField `json:"custom_fields"`
	Billing       *Billing             `json:"billing"`
	Phone         stripe.Text          `json:"phone"`
	TaxIDs        []stripe.TaxID       `json:"tax_ids"`
	Description   stripe.Text          `json:"description"`
	ShippingRate  stripe.ID            `json:"shipping_rate"`
	PaymentLink   stripe.ID            `json:"payment_link"`
	InvoiceNumber stripe.Text          `json:"invoice_number" erase:"keep"`
}

// Amounts say how an order's amount came about:
//
//	amount = subtotal - discount + shipping + tax - tax included - credited - from balance - uncaptured
//
// The first four are nil if Stripe did not say.
type Amounts struct {
	AmountSubtotal *int64 `json:"amount_subtotal" erase:"keep"`
	AmountDiscount *int64 `json:"amount_discount" erase:"keep"`
	AmountShipping *int64 `json:"amount_shipping" erase:"keep"`
	AmountTax      *int64 `json:"amount_tax" erase:"keep"`

	AmountTaxIncluded int64 `json:"amount_tax_included,omitzero"` // the part of the tax that the prices include
	AmountCredited    int64 `json:"amount_credited,omitzero"`     // by credit notes, before the payment
	AmountFromBalance int64 `json:"amount_from_balance,omitzero"` // negative if it added to the customer's balance
	AmountUncaptured  int64 `json:"amount_uncaptured,omitzero"`
}

// Billing is whom the order was billed to.
type Billing struct {
	Name    stripe.Text    `json:"name"`
	Address stripe.Address `json:"address"`
}

// Trial is the free trial that an order began.
type Trial struct {
	End stripe.Time `json:"end"`

	// FirstCharge is before any tax or discount. It is nil if the prices do not say.
	FirstCharge *int64          `json:"first_charge" erase:"keep"`
	Interval    stripe.Interval `json:"interval,omitzero"`
}

// particulars derives those of the sale's order, whose other fields are set.
func (s *sale) particulars(o *Order) Particulars {
	p := Particulars{Amounts: s.amounts(), Trial: s.trial()}
	if o.Status.WasPaid() {
		p.PaidAt = s.paidAt()
	}
	session, invoice := s.session(), s.invoice()
	if session != nil {
		p.PaymentLink = session.PaymentLink
	}
	if invoice != nil {
		p.InvoiceNumber = invoice.Number
		p.MoreItems = invoice.MoreItems && (session == nil || len(session.Items) == 0)
	}

	// The session knows best, then the invoice.
	described := stripe.Objects{Sessions: s.Sessions, Invoices: s.Invoices, Intents: s.Intents, Charges: s.Charges}
	for _, object := range described.All() {
		p.Phone = cmp.Or(p.Phone, object.Billing.Phone)
		p.ShippingRate = cmp.Or(p.ShippingRate, object.ShippingRate)
		p.CustomFields = append(p.CustomFields, object.CustomFields...)
		if len(p.TaxIDs) == 0 {
			p.TaxIDs = object.Billing.TaxIDs
		}
		if p.Billing == nil && object.Billing.Address != nil {
			p.Billing = &Billing{Name: cmp.Or(object.Buyer.Name, o.Name), Address: *object.Billing.Address}
		}
		// One of several payments shows only its own part.
		if p.Presentment == nil && object.Presentment.Currency != "" && object.Total == o.Total {
			p.Presentment = new(object.Presentment)
		}
		// Stripe writes its own words on an invoice's payment, such as "Subscription update".
		if object.ID == o.Invoice || o.Invoice == "" || session != nil && o.Subscription == "" {
			p.Description = cmp.Or(p.Description, object.Description)
		}
	}
	return p
}

// breakdown says how the sale's total came about. It is nil if that is not known.
func (s *sale) breakdown() *stripe.Breakdown {
	invoice, session := s.invoice(), s.session()
	switch {
	case invoice != nil && invoice.Breakdown != nil:
		return invoice.Breakdown
	case session != nil:
		return session.Breakdown
	case invoice != nil:
		return nil
	}
	// Stripe adds nothing to a direct payment.
	amount := s.principal().Total.Amount
	return &stripe.Breakdown{Subtotal: amount, Total: amount}
}

func (s *sale) amounts() Amounts {
	b := s.breakdown()
	if b == nil {
		return Amounts{}
	}
	a := Amounts{
		AmountSubtotal:    new(b.Subtotal),
		AmountDiscount:    new(b.Discount),
		AmountShipping:    new(b.Shipping),
		AmountTax:         new(b.Tax),
		AmountTaxIncluded: b.TaxIncluded,
	}
	if invoice := s.invoice(); invoice != nil {
		a.AmountCredited, a.AmountFromBalance = invoice.CreditedBefore, invoice.BalanceApplied
	}
	if uncaptured(&s.Objects) > 0 {
		a.AmountUncaptured = s.principal().Total.Amount - s.total().Amount
	}
	return a
}

// trial returns the trial that the sale's subscription began with, or nil.
func (s *sale) trial() *Trial {
	sub := s.Subscription()
	if sub == nil || sub.TrialEnd <= sub.Created {
		return nil
	}
	// A subscription can also be given a trial later, after its first period was paid for.
	isFree := func(line stripe.Item) bool { return line.Amount == 0 }
	if invoice := s.invoice(); invoice != nil && len(invoice.Items) > 0 && !slices.ContainsFunc(invoice.Items, isFree) {
		return nil
	}
	trial := &Trial{End: sub.TrialEnd}
	items := s.catalogued(sub.Items)
	if len(items) == 0 || sub.MoreItems {
		return trial
	}
	var charge int64
	for _, item := range items {
		amount := s.subscriptionItem(item).Amount
		if amount == nil {
			return trial
		}
		charge += *amount
	}
	trial.FirstCharge, trial.Interval = &charge, items[0].Interval
	return trial
}
