package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// The JSON of an order, a subscription and an unmatched payment is the public API, and the data of messages.
// stripe.Erased says what the erase tags mean.

const orderPrefix = "ord_"

// OrderID is ord_ and then the ID of one of the order's Stripe objects.
type OrderID string

func (id OrderID) stripeID() stripe.ID { return stripe.ID(strings.TrimPrefix(string(id), orderPrefix)) }

// MarshalJSONTo writes null for no ID.
func (id OrderID) MarshalJSONTo(enc *jsontext.Encoder) error {
	return stripe.Text(id).MarshalJSONTo(enc)
}

// Status is where an order stands. rules.go decides it.
type Status string

// The statuses of an order.
const (
	Pending     Status = "pending"
	Paid        Status = "paid"
	Failed      Status = "failed"
	Canceled    Status = "canceled"
	Refunded    Status = "refunded"
	Disputed    Status = "disputed"
	ChargedBack Status = "charged_back"
	Duplicate   Status = "duplicate"
)

// Statuses lists every status.
var Statuses = []Status{Pending, Paid, Failed, Canceled, Refunded, Disputed, ChargedBack, Duplicate}

// WasPaid reports whether an order with this status has been paid, whatever came after.
func (s Status) WasPaid() bool { return s != Pending && s != Failed && s != Canceled }

// Order is one purchase.
type Order struct {
	Sale int64 `json:"-"` // the seq that its events, messages, mails and alerts carry

	ID                OrderID     `json:"id" erase:"keep"`
	Status            Status      `json:"status" erase:"keep"`
	Total             money.Money `json:",embed"`
	AmountRefunded    int64       `json:"amount_refunded"`
	Fulfilled         bool        `json:"fulfilled"` // it has had order.paid
	DuplicateOf       OrderID     `json:"duplicate_of" erase:"keep"`
	Email             stripe.Text `json:"email"`
	Name              stripe.Text `json:"name"`
	Reference         stripe.Text `json:"reference" erase:"address"`
	ClientReferenceID stripe.Text `json:"client_reference_id" erase:"address"`
	Customer          stripe.ID   `json:"customer"`
	PaymentIntent     stripe.ID   `json:"payment_intent"`
	CheckoutSession   stripe.ID   `json:"checkout_session"`
	Invoice           stripe.ID   `json:"invoice"`
	Subscription      stripe.ID   `json:"subscription"`
	URL               stripe.Text `json:"url"` // of the buyer's page; it is not stored, and Pages.Link sets it
	Details
	Livemode bool        `json:"livemode"`
	Created  stripe.Time `json:"created"`
}

// Details is the part of an order that no query selects by.
type Details struct {
	Items         []stripe.Item    `json:"items" erase:"keep"`
	Shipping      *stripe.Shipping `json:"shipping"`
	Metadata      stripe.Metadata  `json:"metadata"`
	Refunds       []Refund         `json:"refunds" erase:"keep"`
	Disputes      []Dispute        `json:"disputes" erase:"keep"`
	Benefits      Benefits         `json:"benefits" erase:"keep"`
	BillingReason stripe.Text      `json:"billing_reason,omitzero" erase:"keep"` // of its invoice
	PeriodEnd     stripe.Time      `json:"period_end,omitzero"`                  // of what an invoice pays for
	Proration     bool             `json:"proration,omitzero"`                   // its invoice only adjusts a period already billed
	Particulars

	// The owner records these by hand.
	Shipment       *Shipment   `json:"shipment,omitzero" erase:"keep"`
	CorrectedEmail stripe.Text `json:"corrected_email,omitzero"` // where its mails go, in place of Email
}

// Net is what the shop keeps of the order, before Stripe's fees.
func (o *Order) Net() money.Money {
	kept := o.Total.Amount - o.AmountRefunded
	for _, d := range o.Disputes {
		kept -= when(d.Status == stripe.Lost, d.Total.Amount)
	}
	return o.Total.Currency.Of(when(o.Status.WasPaid(), max(kept, 0)))
}

// Refund is a refund of an order. Without a key the list can be short of
// amount_refunded, since not every API version has an event for each refund.
type Refund struct {
	ID      stripe.ID     `json:"id"`
	Status  stripe.Status `json:"status"`
	Total   money.Money   `json:",embed"`
	Created stripe.Time   `json:"created"`
}

// Dispute is a chargeback or an inquiry about an order.
type Dispute struct {
	ID      stripe.ID     `json:"id"`
	Status  stripe.Status `json:"status"`
	Total   money.Money   `json:",embed"`
	Reason  stripe.Text   `json:"reason" erase:"keep"`
	DueBy   stripe.Time   `json:"evidence_due_by"`
	Created stripe.Time   `json:"created"`
}

// order returns the sale's order, or nil if it has none.
func (s *sale) order() *Order {
	if !s.isOrder() {
		return nil
	}
	links, buyer := s.Links(), s.buyer()
	o := &Order{
		Sale: s.seq, ID: s.orderID(), Status: s.status(), Livemode: s.Livemode, Created: s.principal().Created,
		Total: s.total(), AmountRefunded: s.refunded(), Fulfilled: s.Notified.PaidAs != "", DuplicateOf: s.DuplicateOf,
		Email: buyer.Email, Name: buyer.Name, Customer: buyer.Customer, Reference: s.reference(),
		PaymentIntent: links.Intent, Invoice: links.Invoice, Subscription: links.Begins,
	}
	if i := s.invoice(); i != nil {
		o.Subscription = cmp.Or(o.Subscription, i.Subscription)
		o.Items, o.BillingReason, o.PeriodEnd, o.Proration = i.Items, i.Reason, i.PeriodEnd, i.Proration
	}
	if session := s.session(); session != nil {
		o.CheckoutSession, o.ClientReferenceID = session.ID, session.ClientReferenceID
		if len(session.Items) > 0 {
			o.Items = session.Items
		}
	}
	// Backwards, so that the session has the last word, then the invoice.
	described := stripe.Objects{Sessions: s.Sessions, Invoices: s.Invoices, Intents: s.Intents, Charges: s.Charges}
	o.Metadata = stripe.Metadata{}
	for _, object := range slices.Backward(described.All()) {
		o.Shipping = cmp.Or(object.Shipping, o.Shipping)
		maps.Copy(o.Metadata, object.Metadata)
	}
	for _, r := range s.Refunds {
		o.Refunds = append(o.Refunds, Refund{r.ID, r.Status, r.Total, r.Created})
	}
	for _, d := range s.Disputes {
		o.Disputes = append(o.Disputes, Dispute{d.ID, d.Status, d.Total, d.Reason, d.DueBy, d.Created})
	}
	o.Items = s.catalogued(o.Items)
	o.Particulars = s.particulars(o)
	o.Shipment, o.CorrectedEmail = s.Owner.Shipment, s.Owner.CorrectedEmail
	s.inherit(o)
	return o
}
