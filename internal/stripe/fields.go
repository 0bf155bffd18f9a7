// Package stripe reads what Stripe sends: signatures, events, and the objects
// in them, of every API version from 2017 on. Payloads and fetched objects go
// through the same reading. It makes no requests; package client does.
//
// The SDK's structs are not used for this, because they silently zero each
// field that another version keeps elsewhere.
package stripe

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/money"
)

// Lenient accepts any text that Stripe passes on: a buyer's odd name must not
// cost the order.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// ID is the ID of a Stripe object. In JSON it is null when empty, and it is
// also read from the object itself.
type ID string

// MarshalJSONTo implements json.MarshalerTo.
func (id ID) MarshalJSONTo(enc *jsontext.Encoder) error { return Text(id).MarshalJSONTo(enc) }

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (id *ID) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '"':
		return json.UnmarshalDecode(dec, (*string)(id))
	case '{':
		var object struct {
			ID ID `json:"id"`
		}
		err := json.UnmarshalDecode(dec, &object)
		*id = object.ID
		return err
	}
	*id = ""
	return dec.SkipValue()
}

// Text is a string that may be unknown. In JSON it is null when empty.
type Text string

// MarshalJSONTo implements json.MarshalerTo.
func (t Text) MarshalJSONTo(enc *jsontext.Encoder) error {
	if t == "" {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteToken(jsontext.String(string(t)))
}

// Time is Unix seconds. In JSON it is null when zero.
type Time int64

// MarshalJSONTo implements json.MarshalerTo.
func (t Time) MarshalJSONTo(enc *jsontext.Encoder) error {
	if t == 0 {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteToken(jsontext.Int(int64(t)))
}

// UTC returns t as a time.Time.
func (t Time) UTC() time.Time { return time.Unix(int64(t), 0).UTC() }

// Metadata is the shop's own keys and values on an object.
type Metadata map[string]string

// ReferenceKey is the metadata key that holds the shop's own name for a sale.
const ReferenceKey = "order_id"

// RequestKey is the metadata key that marks an object as made through our API.
const RequestKey = "paidonce_request"

// Stamp says how new a state is. Its time is by Stripe's clock: for a payload the
// event's creation, and for a fetch the moment the read began.
type Stamp struct {
	Micro   int64 `json:"us"`
	Fetched bool  `json:"fetched,omitzero"`

	// NextEvent is the seq that the next event was to get when the read began. The
	// state therefore shows every change whose event has a lower seq.
	NextEvent int64 `json:"next_event,omitzero"`
}

// Compare orders stamps from old to new. Reads are ordered by the events that had
// arrived before them, because that count never goes back, as a clock can, and is
// the same in every process. If no event arrived between two reads, their order
// hardly matters: any change between them has yet to bring its event and a new read.
func (s Stamp) Compare(other Stamp) int {
	if s.Fetched && other.Fetched && s.NextEvent != other.NextEvent {
		return cmp.Compare(s.NextEvent, other.NextEvent)
	}
	return cmp.Compare(s.Micro, other.Micro)
}

// Time returns the stamp's second.
func (s Stamp) Time() Time { return Time(s.Micro / 1e6) }

// Buyer is who paid, as far as one object knows.
type Buyer struct {
	Customer ID   `json:"customer,omitzero"`
	Email    Text `json:"email,omitzero"`
	Name     Text `json:"name,omitzero"`
}

// Or fills what b lacks from other.
func (b Buyer) Or(other Buyer) Buyer {
	return Buyer{cmp.Or(b.Customer, other.Customer), cmp.Or(b.Email, other.Email), cmp.Or(b.Name, other.Name)}
}

// Shipping is where the goods go.
type Shipping struct {
	Name    Text    `json:"name"`
	Phone   Text    `json:"phone"`
	Address Address `json:"address"`
}

// Address is a postal address.
type Address struct {
	Line1      Text `json:"line1"`
	Line2      Text `json:"line2"`
	City       Text `json:"city"`
	State      Text `json:"state"`
	PostalCode Text `json:"postal_code"`
	Country    Text `json:"country"`
}

// Item is a line of a Checkout Session, an invoice or a subscription.
type Item struct {
	Description Text  `json:"description" erase:"address"`
	Price       ID    `json:"price"`
	Plan        Text  `json:"plan" erase:"keep"` // the price's lookup key, else its ID
	Product     ID    `json:"product"`
	Quantity    int64 `json:"quantity"`
	Amount      int64 `json:"amount" since:"2"` // of the whole line, in its order's or subscription's currency

	// AmountUnknown is set, and Amount is zero, for a subscription's item whose price
	// does not say what it costs: tiers, metered use, or another currency's option.
	AmountUnknown bool `json:"amount_unknown,omitzero" since:"2"`

	// Breakdown is nil on a subscription's items and where the payload has none.
	// Amount is its Total on a session, but its Subtotal on an invoice.
	Breakdown *Breakdown `json:"breakdown,omitzero" erase:"keep" since:"2"`

	// Billed says whether the line is bought once or again each period. It is empty if that is not known.
	Billed   Billed   `json:"billed,omitzero" erase:"keep" since:"2"`
	Interval Interval `json:"interval,omitzero" since:"2"` // zero on an invoice from basil on: see the price

	// These are on an invoice's lines.
	PeriodStart Time `json:"period_start,omitzero" since:"2"`
	PeriodEnd   Time `json:"period_end,omitzero" since:"2"`
	Proration   bool `json:"proration,omitzero" since:"2"`
}

// Billed says how often a line is bought.
type Billed string

// The values are those of a price's type.
const (
	OneTime   Billed = "one_time"
	Recurring Billed = "recurring"
)

// Interval is the length of a billing period, such as 3 months.
type Interval struct {
	Unit  Text  `json:"unit" erase:"keep"` // day, week, month or year
	Count int64 `json:"count"`
}

// Breakdown says how a total came about. It always adds up:
//
//	Total = Subtotal - Discount + Shipping + Tax - TaxIncluded
type Breakdown struct {
	Subtotal    int64 `json:"subtotal"`              // the listed prices, before any discount
	Discount    int64 `json:"discount,omitzero"`     // coupons, and billing credits that apply before tax
	Shipping    int64 `json:"shipping,omitzero"`     // never on a line
	Tax         int64 `json:"tax,omitzero"`          // all of it
	TaxIncluded int64 `json:"tax_included,omitzero"` // the part of Tax that the listed prices include
	Total       int64 `json:"total"`                 // before the customer's balance and any credit note
}

// Billing is what the buyer gave for the bill, beyond their name and email.
type Billing struct {
	Address *Address `json:"address,omitzero"`
	Phone   Text     `json:"phone,omitzero"`
	TaxIDs  []TaxID  `json:"tax_ids,omitzero"`
}

// TaxID is a buyer's tax number.
type TaxID struct {
	Type  Text `json:"type"` // such as eu_vat
	Value Text `json:"value"`
}

// CustomField is the buyer's answer to a question at Checkout, or a line that the seller put on an invoice.
type CustomField struct {
	Key   Text `json:"key"` // null on an invoice
	Label Text `json:"label"`
	Value Text `json:"value"` // null if the buyer left it empty

	// Choice is the label that the buyer picked from a dropdown, where Value is the shop's code for it.
	Choice Text `json:"choice,omitzero"`
}

// Milestones are the times at which things happened to an object. Each is zero
// unless a field or an event said so, and the earliest that was ever seen is kept.
// An object's creation is no substitute: a payment can succeed days after it.
type Milestones struct {
	// Paid is when an invoice, an invoice payment or a session was paid, a
	// PaymentIntent succeeded or a charge was captured.
	Paid Time `json:"paid,omitzero"`

	// Undone is when a refund failed or was cancelled, or an invoice or a credit note was voided.
	Undone Time `json:"undone,omitzero"`

	// These are of a dispute: when it took the money, gave it back, and was decided.
	Withdrawn  Time `json:"withdrawn,omitzero"`
	Reinstated Time `json:"reinstated,omitzero"`
	Closed     Time `json:"closed,omitzero"`
}

// Transaction is a balance transaction. Unless it was expanded, only its ID is known.
type Transaction struct {
	ID      ID   `json:"id"`
	Source  ID   `json:"source,omitzero"` // the charge, refund or dispute
	Created Time `json:"created,omitzero"`

	// Amount is signed and before fees. It and Fee are in the currency that the shop is paid out in.
	Amount money.Money `json:"amount,omitzero"`
	Fee    int64       `json:"fee,omitzero"`

	Category Text `json:"category,omitzero" erase:"keep"` // its reporting_category, such as refund
}

// Pause is a subscription's pause_collection.
type Pause struct {
	Behavior  Text `json:"behavior" erase:"keep"` // keep_as_draft, mark_uncollectible or void
	ResumesAt Time `json:"resumes_at"`
}

// Coupon is what a discount takes off.
type Coupon struct {
	AmountOff  money.Money `json:"amount_off,omitzero"`
	PercentOff float64     `json:"percent_off,omitzero"`
	Duration   Text        `json:"duration,omitzero" erase:"keep"` // once, repeating or forever
	End        Time        `json:"end,omitzero"`                   // of a repeating one
}
