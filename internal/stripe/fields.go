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

// Stamp is the time that an object's state dates from: for a payload the
// event's creation, and for a fetch the moment the read began.
type Stamp struct {
	Micro   int64 `json:"us"`
	Fetched bool  `json:"fetched,omitzero"`
}

// FetchedAt stamps a read that began at t.
func FetchedAt(t time.Time) Stamp { return Stamp{t.UnixMicro(), true} }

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
	Amount      int64 `json:"amount"` // of the whole line, in its order's or subscription's currency
}
