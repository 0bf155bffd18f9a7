package stripe

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/money"
)

// A wire is an object in the shape that Stripe sends, with the fields that we
// read from any API version. Each kind of object has a struct of its own, in a
// file of its own, because one field name can have different shapes on
// different kinds. To read another field, add it to that struct and copy it in
// the struct's read method.
type wire interface {
	// common returns the fields that all kinds share.
	common() *commonWire

	// read adds the object, and the objects expanded in it, to r. It returns the
	// object's common part, or nil if the object is not kept as part of a sale.
	read(r reading) *Object
}

// newWire returns an empty wire struct for a kind of object.
func newWire(kind Kind) wire {
	switch kind {
	case KindSession:
		return new(sessionWire)
	case KindInvoice:
		return new(invoiceWire)
	case KindIntent:
		return new(intentWire)
	case KindCharge:
		return new(chargeWire)
	case KindInvoicePayment:
		return new(invoicePaymentWire)
	case KindRefund:
		return new(refundWire)
	case KindDispute:
		return new(disputeWire)
	case KindSubscription:
		return new(subscriptionWire)
	case KindCreditNote:
		return new(creditNoteWire)
	case KindFraudWarning:
		return new(fraudWarningWire)
	case KindPrice:
		return new(priceWire)
	case KindProduct:
		return new(productWire)
	case KindPaymentLink:
		return new(paymentLinkWire)
	case KindCustomer:
		return new(customerWire)
	}
	return new(ignoredWire)
}

// commonWire holds the fields that have the same shape and meaning on every
// kind of object that has them.
type commonWire struct {
	ID       ID             `json:"id"`
	Created  Time           `json:"created"`
	Status   Status         `json:"status"`
	Currency money.Currency `json:"currency"`
	Customer ID             `json:"customer"`
	Metadata Metadata       `json:"metadata"`

	Application        ID   `json:"application"`
	Description        Text `json:"description"`
	PresentmentDetails struct {
		Amount   int64          `json:"presentment_amount"`
		Currency money.Currency `json:"presentment_currency"`
	} `json:"presentment_details"` // from basil
}

func (w *commonWire) common() *commonWire { return w }

// ignoredWire stands for any kind of object that we do not read. It has no
// fields, so any JSON object decodes into it.
type ignoredWire struct{}

func (*ignoredWire) common() *commonWire  { return new(commonWire) }
func (*ignoredWire) read(reading) *Object { return nil }

// A ref is a field that Stripe fills with another object's ID, or with the
// whole object if the request asked to expand it.
type ref[W wire] struct {
	id       ID
	expanded wire // nil unless the field was expanded
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (f *ref[W]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*f = ref[W]{}
	if dec.PeekKind() != '{' {
		return f.id.UnmarshalJSONFrom(dec)
	}
	var expanded W
	if err := json.UnmarshalDecode(dec, &expanded); err != nil {
		return err
	}
	f.id = expanded.common().ID
	f.expanded = expanded
	return nil
}

// follow returns the ID in the field. If the field was expanded, it also adds
// the object to r.
func (f ref[W]) follow(r reading) ID {
	if f.expanded != nil {
		r.add(f.expanded)
	}
	return f.id
}

// A list is the first page of a list that is part of an object.
type list[T any] struct {
	Data    []*T `json:"data"`
	HasMore bool `json:"has_more"`
}

// all yields the list's entries, and skips any that are null.
func (l list[T]) all(yield func(*T) bool) {
	for _, entry := range l.Data {
		if entry != nil && !yield(entry) {
			return
		}
	}
}

// contactWire is a session's customer_details, or the billing_details of a
// charge or a payment method.
type contactWire struct {
	Email   Text    `json:"email"`
	Name    Text    `json:"name"`
	Phone   Text    `json:"phone"`
	Address Address `json:"address"`
	TaxIDs  []TaxID `json:"tax_ids"` // only on a session
}

func (w contactWire) billing() Billing {
	billing := Billing{Phone: w.Phone}
	if w.Address != (Address{}) {
		billing.Address = &w.Address
	}
	if len(w.TaxIDs) > 0 {
		billing.TaxIDs = w.TaxIDs
	}
	return billing
}

// shippingCostWire is the shipping_cost of a session or an invoice.
type shippingCostWire struct {
	ShippingRate ID `json:"shipping_rate"`
}

// firstShipping returns the first candidate that has an address, or nil.
func firstShipping(candidates ...*Shipping) *Shipping {
	for _, shipping := range candidates {
		if shipping != nil && shipping.Address != (Address{}) {
			return shipping
		}
	}
	return nil
}
