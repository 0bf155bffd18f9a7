package stripe

import (
	"cmp"
	"slices"

	"paidonce/internal/money"
)

// The JSON of these types is how the ledger stores them: add fields freely, but
// rename none without a migration. Erased says what the erase tags mean, and
// ReaderVersion what the since tags mean.

// Kind is a type of Stripe object, by Stripe's name for it.
type Kind string

// The kinds of object that are read.
const (
	KindSession        Kind = "checkout.session"
	KindIntent         Kind = "payment_intent"
	KindCharge         Kind = "charge"
	KindInvoice        Kind = "invoice"
	KindInvoicePayment Kind = "invoice_payment"
	KindRefund         Kind = "refund"
	KindDispute        Kind = "dispute"
	KindSubscription   Kind = "subscription"
	KindCreditNote     Kind = "credit_note"
	KindFraudWarning   Kind = "radar.early_fraud_warning"

	// These belong to no one sale. See Related.
	KindPrice       Kind = "price"
	KindProduct     Kind = "product"
	KindCustomer    Kind = "customer"
	KindPaymentLink Kind = "payment_link"
)

// Kinds lists the kinds that a sale consists of, those that know the buyer best first.
var Kinds = []Kind{
	KindSession, KindInvoice, KindIntent, KindCharge, KindInvoicePayment,
	KindRefund, KindDispute, KindCreditNote, KindFraudWarning, KindSubscription,
}

// Status is an object's status. The set is open: Stripe adds to it.
type Status string

// The statuses that rules depend on.
const (
	Active                Status = "active"
	Canceled              Status = "canceled"
	Complete              Status = "complete"
	Expired               Status = "expired"
	Failed                Status = "failed"
	Incomplete            Status = "incomplete"
	IncompleteExpired     Status = "incomplete_expired"
	Lost                  Status = "lost"
	Open                  Status = "open"
	Paid                  Status = "paid"
	PastDue               Status = "past_due"
	Processing            Status = "processing"
	RequiresAction        Status = "requires_action"
	RequiresCapture       Status = "requires_capture"
	RequiresPaymentMethod Status = "requires_payment_method"
	Succeeded             Status = "succeeded"
	Trialing              Status = "trialing"
	Uncollectible         Status = "uncollectible"
	Void                  Status = "void"
)

// SubscriptionStatuses lists every status that a subscription can have.
var SubscriptionStatuses = []Status{Active, Trialing, PastDue, "unpaid", "paused", Incomplete, IncompleteExpired, Canceled}

// Links are the objects of the same sale that an object names.
type Links struct {
	Intent  ID `json:"intent,omitzero"`
	Charge  ID `json:"charge,omitzero"`
	Invoice ID `json:"invoice,omitzero"`
	Begins  ID `json:"begins,omitzero"` // the subscription whose first order this is
}

// Or fills what l lacks from other.
func (l Links) Or(other Links) Links {
	return Links{cmp.Or(l.Intent, other.Intent), cmp.Or(l.Charge, other.Charge), cmp.Or(l.Invoice, other.Invoice), cmp.Or(l.Begins, other.Begins)}
}

// Object is what every kind of object has.
type Object struct {
	ID       ID          `json:"id"`
	AsOf     Stamp       `json:"as_of"`
	Created  Time        `json:"created,omitzero"`
	Status   Status      `json:"status,omitzero"`
	Was      Status      `json:"was,omitzero"` // the status that its event says it left
	Links    Links       `json:"links,omitzero"`
	Total    money.Money `json:"total"`
	Buyer    Buyer       `json:"buyer,omitzero"`
	Shipping *Shipping   `json:"shipping,omitzero"`
	Items    []Item      `json:"items,omitzero" erase:"keep"`
	Metadata Metadata    `json:"metadata,omitempty"`

	// MoreItems is set when Items is only the first page.
	MoreItems bool `json:"more_items,omitzero"`

	// Reader is the ReaderVersion that read this state. It is zero for version 1.
	Reader int `json:"reader,omitzero"`

	// When holds the times that are known for sure, from any state of the object.
	When Milestones `json:"when,omitzero"`

	// Application is the Connect app that made the object. A session never has one.
	Application ID   `json:"application,omitzero" since:"2"`
	Description Text `json:"description,omitzero" since:"2"`

	// Presentment is the total as the buyer saw it, if that was not in the shop's currency.
	Presentment money.Money `json:"presentment,omitzero" since:"2"`

	// Billing is on sessions, invoices and charges.
	Billing Billing `json:"billing,omitzero" since:"2"`

	// These are on sessions and invoices.
	Breakdown    *Breakdown    `json:"breakdown,omitzero" erase:"keep" since:"2"` // nil if the payload has no totals
	ShippingRate ID            `json:"shipping_rate,omitzero" since:"2"`
	CustomFields []CustomField `json:"custom_fields,omitzero" since:"2"`
}

// Base returns the object's common part.
func (o *Object) Base() *Object { return o }

// Reference returns the shop's own name for the sale, if the object carries it.
func (o *Object) Reference() Text { return Text(o.Metadata[ReferenceKey]) }

// Session is a Checkout Session.
type Session struct {
	Object
	Setup             bool `json:"setup,omitzero"`   // it saves a card and sells nothing
	Settled           bool `json:"settled,omitzero"` // complete, and paid or free
	ClientReferenceID Text `json:"client_reference_id,omitzero" erase:"address"`

	PaymentLink ID `json:"payment_link,omitzero" since:"2"`

	// Invoiced is set if Stripe makes an invoice for it, whether or not the session names that yet.
	Invoiced bool `json:"invoiced,omitzero" since:"2"`

	// ConvertedFrom is the total in the shop's currency, if Total is in the buyer's.
	// That is so only before basil, where the payment and its refunds are in the
	// buyer's currency too. Presentment then equals Total.
	ConvertedFrom money.Money `json:"converted_from,omitzero" since:"2"`
}

// Intent is a PaymentIntent.
type Intent struct {
	Object
	Received int64 `json:"received,omitzero"` // less than the total after a partial capture
	Declined bool  `json:"declined,omitzero"` // its last attempt failed

	// OrderReference is payment_details.order_reference. From clover on, Stripe puts
	// the ID of the invoice there. Shops can set it too.
	OrderReference Text `json:"order_reference,omitzero" erase:"address" since:"2"`
}

// Challenged reports whether the payment waits for the buyer to do something,
// such as passing 3-D Secure. That is not a decline.
func (i *Intent) Challenged() bool { return i.Status == RequiresAction }

// Charge is a charge that succeeded.
type Charge struct {
	Object
	Captured int64 `json:"captured,omitzero"`
	Refunded int64 `json:"refunded,omitzero"`
	Disputed bool  `json:"disputed,omitzero"`

	// Transaction is often missing at first, because Stripe books it a little later.
	Transaction Transaction `json:"transaction,omitzero" since:"2"`
}

// Invoice is an invoice. Its total is the amount due.
type Invoice struct {
	Object
	Subscription ID    `json:"subscription,omitzero"`
	Collected    int64 `json:"collected,omitzero"`           // through Stripe
	Reason       Text  `json:"reason,omitzero" erase:"keep"` // why it was billed
	Attempts     int   `json:"attempts,omitzero"`
	PeriodEnd    Time  `json:"period_end,omitzero"` // the end of what its lines pay for
	Proration    bool  `json:"proration,omitzero"`  // it only adjusts a period already billed

	Number Text `json:"number,omitzero" erase:"keep" since:"2"`

	// PayURL is Stripe's page where the buyer can pay it. It expires after about 30 days.
	PayURL Text `json:"pay_url,omitzero" since:"2"`

	// BalanceApplied is how much of Breakdown.Total the customer's balance paid. It
	// is negative if the invoice collects an earlier debt or leaves a credit.
	BalanceApplied int64 `json:"balance_applied,omitzero" since:"2"`

	// CreditedBefore is what credit notes took off the amount due, and CreditedAfter
	// what they gave back after payment, in whichever way.
	CreditedBefore int64 `json:"credited_before,omitzero" since:"2"`
	CreditedAfter  int64 `json:"credited_after,omitzero" since:"2"`

	// OutOfBand is set if the shop marked it as paid outside Stripe.
	OutOfBand bool `json:"out_of_band,omitzero" since:"2"`

	// SubscriptionMetadata is its subscription's metadata when the invoice was made.
	SubscriptionMetadata Metadata `json:"subscription_metadata,omitempty" since:"2"`
}

// InvoicePayment says which payment is for which invoice.
type InvoicePayment struct {
	Object
	Default bool `json:"default,omitzero"`
}

// Refund is a refund.
type Refund struct {
	Object
	Reason      Text        `json:"reason,omitzero" erase:"keep" since:"2"`
	Transaction Transaction `json:"transaction,omitzero" since:"2"`
	Reversal    Transaction `json:"reversal,omitzero" since:"2"` // that brought the money back when it failed
}

// Undone reports whether the money stayed with the shop after all.
func (r *Refund) Undone() bool { return r.Status == Failed || r.Status == Canceled }

// Dispute is a chargeback or an inquiry.
type Dispute struct {
	Object
	Reason Text `json:"reason,omitzero" erase:"keep"`
	DueBy  Time `json:"due_by,omitzero"` // for evidence; zero if none is allowed

	// CaseType is chargeback, inquiry, compliance, block or resolution, for cards
	// only. A prevented dispute of the type resolution was settled by refunding it.
	CaseType Text `json:"case_type,omitzero" erase:"keep" since:"2"`

	// Transactions took the money (a negative amount) and gave it back, oldest first.
	Transactions []Transaction `json:"transactions,omitzero" erase:"keep" since:"2"`
}

// Closed reports whether the dispute is decided. A status we do not know is open.
func (d *Dispute) Closed() bool {
	return slices.Contains([]Status{"won", Lost, "warning_closed", "prevented", "charge_refunded"}, d.Status)
}

// CreditNote reduces an invoice. Its status is issued or void, and its total includes tax.
type CreditNote struct {
	Object
	Number Text `json:"number,omitzero" erase:"keep"`
	Reason Text `json:"reason,omitzero" erase:"keep"`

	// BeforePayment came off the amount due, and AfterPayment was given back. Together they are the total.
	BeforePayment int64 `json:"before_payment,omitzero"`
	AfterPayment  int64 `json:"after_payment,omitzero"`

	// These say how AfterPayment was given back. The refunds are refunds of the sale in their own right.
	Refunds   []CreditRefund `json:"refunds,omitzero" erase:"keep"`
	OutOfBand int64          `json:"out_of_band,omitzero"`
	ToBalance int64          `json:"to_balance,omitzero"`

	Tax int64 `json:"tax,omitzero"`
}

// CreditRefund is the part of a credit note that one refund repaid.
type CreditRefund struct {
	Refund ID    `json:"refund"`
	Amount int64 `json:"amount"`
}

// FraudWarning is an early fraud warning: the card's issuer believes that a charge was fraud.
type FraudWarning struct {
	Object
	FraudType Text `json:"fraud_type,omitzero" erase:"keep"`

	// Actionable is set until the charge is disputed or refunded in full.
	Actionable bool `json:"actionable,omitzero"`
}

// Subscription is one state of a subscription.
type Subscription struct {
	Object
	PeriodStart Time `json:"period_start,omitzero"`
	PeriodEnd   Time `json:"period_end,omitzero"`
	CancelAt    Time `json:"cancel_at,omitzero"`
	EndedAt     Time `json:"ended_at,omitzero"`

	Since  Time  `json:"since,omitzero"`               // it has had this status at least since then
	Before Terms `json:"before,omitzero" erase:"keep"` // what an update changed it from
	Event  ID    `json:"event,omitzero"`               // that carried this state, so that a replay counts once

	TrialEnd Time  `json:"trial_end,omitzero" since:"2"`
	Pause    Pause `json:"pause,omitzero" since:"2"` // zero unless collection is paused

	// Discounted is set if it or one of its items has a discount, which the items' amounts do not allow for.
	Discounted bool `json:"discounted,omitzero" since:"2"`

	// Coupon is its only discount, if the payload has more of it than the ID.
	Coupon *Coupon `json:"coupon,omitzero" erase:"keep" since:"2"`
}

// Objects are states of the objects of one sale.
type Objects struct {
	Sessions      []*Session        `json:"sessions,omitzero" erase:"keep"`
	Invoices      []*Invoice        `json:"invoices,omitzero" erase:"keep"`
	Intents       []*Intent         `json:"intents,omitzero" erase:"keep"`
	Charges       []*Charge         `json:"charges,omitzero" erase:"keep"`
	Payments      []*InvoicePayment `json:"payments,omitzero" erase:"keep"`
	Refunds       []*Refund         `json:"refunds,omitzero" erase:"keep"`
	Disputes      []*Dispute        `json:"disputes,omitzero" erase:"keep"`
	Subscriptions []*Subscription   `json:"subscriptions,omitzero" erase:"keep"` // the latest few states of one
	CreditNotes   []*CreditNote     `json:"credit_notes,omitzero" erase:"keep"`
	FraudWarnings []*FraudWarning   `json:"fraud_warnings,omitzero" erase:"keep"`

	// Related came with these objects. It is neither stored with them nor merged.
	Related Related `json:"-"`
}

// All returns every object's common part, those that know the buyer best first.
func (o *Objects) All() []*Object {
	var all []*Object
	for _, kind := range Kinds {
		all = o.appendKind(all, kind)
	}
	return all
}

func bases[T interface{ Base() *Object }](all []*Object, list []T) []*Object {
	for _, v := range list {
		all = append(all, v.Base())
	}
	return all
}

// OfKind returns the common parts of the objects of one kind.
func (o *Objects) OfKind(kind Kind) []*Object { return o.appendKind(nil, kind) }

func (o *Objects) appendKind(all []*Object, kind Kind) []*Object {
	switch kind {
	case KindSession:
		return bases(all, o.Sessions)
	case KindInvoice:
		return bases(all, o.Invoices)
	case KindIntent:
		return bases(all, o.Intents)
	case KindCharge:
		return bases(all, o.Charges)
	case KindInvoicePayment:
		return bases(all, o.Payments)
	case KindRefund:
		return bases(all, o.Refunds)
	case KindDispute:
		return bases(all, o.Disputes)
	case KindSubscription:
		return bases(all, o.Subscriptions)
	case KindCreditNote:
		return bases(all, o.CreditNotes)
	case KindFraudWarning:
		return bases(all, o.FraudWarnings)
	}
	return all
}

// Find returns the object with an ID, or nil.
func (o *Objects) Find(id ID) *Object {
	for _, object := range o.All() {
		if object.ID == id {
			return object
		}
	}
	return nil
}

// IDs returns the objects' own IDs and those that they name, each once.
func (o *Objects) IDs() []ID {
	var ids []ID
	for _, object := range o.All() {
		ids = append(ids, object.ID, object.Links.Intent, object.Links.Charge, object.Links.Invoice, object.Links.Begins)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id ID) bool { return id == "" })
}

// Intent returns the sale's PaymentIntent, whether or not it has been read. Of
// several payments for one invoice it prefers a paid one, then the default.
func (o *Objects) Intent() ID {
	var best *InvoicePayment
	rank := func(p *InvoicePayment) int64 { return 2*flag(p.Status == Paid) + flag(p.Default) }
	for _, p := range o.Payments {
		if p.Links.Intent != "" && (best == nil || rank(p) > rank(best)) {
			best = p
		}
	}
	if best != nil {
		return best.Links.Intent
	}
	return o.named().Intent
}

// Links returns the objects that the sale consists of, whether or not they have been read.
func (o *Objects) Links() Links { return Links{Intent: o.Intent()}.Or(o.named()) }

func (o *Objects) named() (links Links) {
	for _, object := range o.All() {
		links = links.Or(object.Links)
	}
	return links
}
