package stripe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"paidonce/internal/money"
)

// Read adds an object as Stripe's API returned it, with whatever is expanded in it.
func (o *Objects) Read(kind Kind, object []byte, asOf Stamp) error {
	var w wire
	if err := json.Unmarshal(object, &w, Lenient); err != nil {
		return fmt.Errorf("read %s: %w", kind, err)
	}
	reading{o, asOf}.add(kind, &w)
	return nil
}

// ReadItem reads one line of a Checkout Session, an invoice or a subscription.
func ReadItem(kind Kind, line []byte) (Item, error) {
	var w wire
	if err := json.Unmarshal(line, &w, Lenient); err != nil {
		return Item{}, fmt.Errorf("read line of %s: %w", kind, err)
	}
	return w.itemOf(kind), nil
}

func (w *wire) itemOf(kind Kind) Item {
	item := w.item()
	if p := w.price(); kind == KindSubscription {
		item.Amount = cmp.Or(p.UnitAmount, p.Amount) * w.Quantity
	}
	return item
}

// reading turns wire objects of one moment into our own.
type reading struct {
	into *Objects
	asOf Stamp
}

// add reads an object and those inside it. It returns nil for one that is of no
// use: it has no ID, or it is a charge that did not succeed.
func (r reading) add(kind Kind, w *wire) *Object {
	if w == nil || w.ID == "" {
		return nil
	}
	switch kind {
	case KindSession:
		return put(&r.into.Sessions, r.session(w))
	case KindInvoice:
		return put(&r.into.Invoices, r.invoice(w))
	case KindIntent:
		return put(&r.into.Intents, r.intent(w))
	case KindCharge:
		if w.Status == Succeeded || w.Status == "" || w.Paid {
			return put(&r.into.Charges, r.charge(w))
		}
	case KindInvoicePayment:
		return put(&r.into.Payments, r.invoicePayment(w))
	case KindRefund:
		refund := &Refund{r.object(w, w.Amount)}
		refund.Created = w.Created // its event's time would not say whether a charge's total counts it
		return put(&r.into.Refunds, refund)
	case KindDispute:
		return put(&r.into.Disputes, &Dispute{r.object(w, w.Amount), w.Reason, w.EvidenceDetails.DueBy})
	case KindSubscription:
		s := r.subscription(w)
		r.into.addState(s)
		return &s.Object
	}
	return nil
}

func put[T aged](list *[]T, state T) *Object {
	*list = keep(*list, state)
	return state.Base()
}

func (r reading) object(w *wire, amount int64) Object {
	r.add(KindIntent, w.PaymentIntent.expanded)
	r.add(KindCharge, w.Charge.expanded)
	r.add(KindInvoice, w.Invoice.expanded)
	details := cmp.Or(w.CustomerDetails, w.BillingDetails)
	return Object{
		ID:       w.ID,
		AsOf:     r.asOf,
		Created:  cmp.Or(w.Created, w.Date, r.asOf.Time()),
		Status:   w.Status,
		Links:    Links{Intent: w.PaymentIntent.id, Charge: w.Charge.id, Invoice: w.Invoice.id},
		Total:    money.Currency(strings.ToLower(string(w.Currency))).Of(amount),
		Buyer:    Buyer{w.Customer, cmp.Or(w.ReceiptEmail, details.Email, w.CustomerEmail), cmp.Or(details.Name, w.CustomerName)},
		Shipping: w.shipping(),
		Metadata: w.Metadata,
	}
}

func (o *Object) readItems(kind Kind, lines list) {
	for line := range lines.all {
		o.Items = append(o.Items, line.itemOf(kind))
	}
	o.MoreItems = lines.HasMore
}

func (r reading) session(w *wire) *Session {
	s := &Session{Object: r.object(w, w.AmountTotal), Setup: w.Mode == "setup", ClientReferenceID: w.ClientReferenceID}
	// Payloads from before sessions had a status were all of completed ones.
	s.Status = cmp.Or(s.Status, Complete)
	s.Settled = s.Status == Complete && (w.PaymentStatus == Paid || w.PaymentStatus == "no_payment_required")
	s.Links.Begins = w.Subscription.id
	r.add(KindSubscription, w.Subscription.expanded)
	s.readItems(KindSession, *cmp.Or(w.LineItems, &list{HasMore: true}))
	return s
}

func (r reading) invoice(w *wire) *Invoice {
	i := &Invoice{
		Object:       r.object(w, max(w.AmountDue, w.AmountPaid)),
		Subscription: cmp.Or(w.Subscription.id, w.Parent.SubscriptionDetails.Subscription),
		Collected:    w.AmountPaid,
		Reason:       w.BillingReason,
		Attempts:     w.AttemptCount,
		Proration:    w.BillingReason == "subscription_update",
	}
	if i.Status == "" && w.Paid {
		i.Status = Paid
	}
	i.Links.Invoice = i.ID
	if w.BillingReason == "subscription_create" {
		i.Links.Begins = i.Subscription
	}
	i.readItems(KindInvoice, w.Lines)
	for line := range w.Lines.all {
		i.PeriodEnd = max(i.PeriodEnd, line.Period.End)
		i.Proration = i.Proration && (line.Proration || line.Parent.SubscriptionItemDetails.Proration || line.Parent.InvoiceItemDetails.Proration)
	}
	for payment := range w.Payments.all {
		payment.Invoice = ref{id: i.ID}
		r.add(KindInvoicePayment, payment)
	}
	return i
}

func (r reading) intent(w *wire) *Intent {
	i := &Intent{Object: r.object(w, w.Amount), Declined: w.Status == RequiresPaymentMethod && w.LastPaymentError != nil}
	i.Links.Intent, i.Links.Charge = i.ID, w.LatestCharge.id
	if i.Status == Succeeded {
		i.Received = cmp.Or(w.AmountReceived, w.Amount)
	}
	for _, c := range append(w.Charges.Data, w.LatestCharge.expanded) {
		if charge := r.add(KindCharge, c); charge != nil {
			charge.Links.Intent = i.ID
		}
	}
	if failure := w.LastPaymentError; failure != nil {
		details := failure.PaymentMethod.BillingDetails
		i.Buyer = i.Buyer.Or(Buyer{Email: details.Email, Name: details.Name})
	}
	return i
}

func (r reading) charge(w *wire) *Charge {
	c := &Charge{Object: r.object(w, w.Amount), Refunded: w.AmountRefunded, Disputed: w.Disputed}
	c.Links.Charge = c.ID
	if w.Captured == nil || *w.Captured {
		c.Captured = *cmp.Or(w.AmountCaptured, &w.Amount)
	}
	for refund := range w.Refunds.all {
		refund.Charge = ref{id: c.ID}
		r.add(KindRefund, refund)
	}
	return c
}

func (r reading) invoicePayment(w *wire) *InvoicePayment {
	if w.Payment != nil {
		w.PaymentIntent, w.Charge = w.Payment.PaymentIntent, w.Payment.Charge
	}
	return &InvoicePayment{r.object(w, w.AmountPaid), w.IsDefault}
}

func (r reading) subscription(w *wire) *Subscription {
	s := &Subscription{Object: r.object(w, 0), PeriodStart: w.CurrentPeriodStart, PeriodEnd: w.CurrentPeriodEnd,
		CancelAt: w.CancelAt, EndedAt: w.EndedAt, Since: r.asOf.Time()}
	s.Links.Begins = s.ID
	s.readItems(KindSubscription, w.Items)
	if len(s.Items) == 0 && w.Plan.ID != "" {
		s.Items = []Item{w.itemOf(KindSubscription)}
	}
	// Items can bill at different intervals. The period is the next to end.
	for item := range w.Items.all {
		s.Total.Currency = cmp.Or(s.Total.Currency, item.price().Currency)
		if end := item.CurrentPeriodEnd; end != 0 && (s.PeriodEnd == 0 || w.CurrentPeriodEnd == 0 && end < s.PeriodEnd) {
			s.PeriodStart, s.PeriodEnd = item.CurrentPeriodStart, end
		}
	}
	if w.CancelAtPeriodEnd {
		s.CancelAt = cmp.Or(s.CancelAt, s.PeriodEnd)
	}
	return s
}

// before returns the object as it was before an update, given the update's
// previous_attributes.
func (w *wire) before(previous []byte) (*wire, error) {
	before := *w
	before.Metadata, before.Items.Data = nil, slices.Clone(w.Items.Data)
	return &before, json.Unmarshal(previous, &before, Lenient)
}
