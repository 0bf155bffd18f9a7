package stripesim

import (
	"bytes"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An object is anything that Stripe gives an ID.
type object interface {
	ident() *identity
	// render returns the object's JSON form. It shares memory, so marshal it under the lock.
	render(view) any
}

type identity struct {
	ID     string `json:"id"`
	Object string `json:"object"`

	at, seq int64 // The order in lists.
}

func (i *identity) ident() *identity { return i }

type header struct {
	identity
	Created  int64 `json:"created"`
	Livemode bool  `json:"livemode"`
}

// A view says how to render an object.
type view struct {
	legacy bool // In the shapes from before basil.
	clover bool // With the fields that came after basil.
	expand expansion
}

// An expansion is the tree of the paths that a request expands.
type expansion map[string]expansion

func (v view) expands(field string) bool { return v.expand[field] != nil }

func (v view) into(field string) view {
	v.expand = v.expand[field]
	return v
}

// A ref is a field that holds null, an ID, or the expanded object.
type ref struct{ value any }

func (r ref) MarshalJSONTo(enc *jsontext.Encoder) error { return json.MarshalEncode(enc, r.value) }

type pointerTo[T any] interface {
	*T
	object
}

func link[T any, P pointerTo[T]](v view, field string, to P) ref {
	switch {
	case to == nil:
		return ref{}
	case v.expands(field):
		return ref{to.render(v.into(field))}
	}
	return ref{to.ident().ID}
}

func idOf[T any, P pointerTo[T]](o P) string {
	if o == nil {
		return ""
	}
	return o.ident().ID
}

// text is a string that is null when empty.
type text string

func (t text) MarshalJSONTo(enc *jsontext.Encoder) error {
	if t == "" {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteToken(jsontext.String(string(t)))
}

// moment is a Unix time that is null when zero.
type moment int64

func (m moment) MarshalJSONTo(enc *jsontext.Encoder) error {
	if m == 0 {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteToken(jsontext.Int(int64(m)))
}

func nullIfZero(n int64) *int64 {
	if n == 0 {
		return nil
	}
	return &n
}

// Metadata is the shop's own keys and values on a Stripe object.
type Metadata map[string]string

// with copies m and sets the keys of other.
func (m Metadata) with(other Metadata) Metadata {
	out := Metadata{}
	maps.Copy(out, m)
	maps.Copy(out, other)
	return out
}

// WooCommerce returns the metadata that WooCommerce writes on its payments.
func WooCommerce(siteURL, orderID string) Metadata {
	return Metadata{"order_id": orderID, "order_key": "wc_order_" + orderID, "site_url": siteURL}
}

// withOrderID copies m and adds order_id, unless that is empty.
func (m Metadata) withOrderID(orderID string) Metadata {
	if orderID == "" {
		return maps.Clone(m)
	}
	return Metadata{"order_id": orderID}.with(m)
}

type list struct {
	Object     string `json:"object"`
	Data       []any  `json:"data"`
	HasMore    bool   `json:"has_more"`
	TotalCount int    `json:"total_count,omitzero"`
	URL        string `json:"url"`
}

func renderList[T object](v view, rows []T, hasMore bool, url string) *list {
	l := &list{Object: "list", HasMore: hasMore, URL: url}
	for _, row := range rows {
		l.Data = append(l.Data, row.render(v.into("data")))
	}
	return l
}

// embeddedList renders a list inside another object, where Stripe shows only the first ten rows.
func embeddedList[T object](v view, rows []T, url string) *list {
	shown := min(len(rows), 10)
	l := renderList(v, rows[:shown], shown < len(rows), url)
	l.TotalCount = len(rows)
	return l
}

// marshal prints v as Stripe does.
func marshal(v any) []byte {
	body, err := json.Marshal(v, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	require(err == nil, "marshal %T: %v", v, err)
	return body
}

// previousAttributes returns the members of before that differ in after. Like Stripe, it descends
// into objects and takes arrays whole.
func previousAttributes(before, after jsontext.Value) jsontext.Value {
	var was, is map[string]jsontext.Value
	if json.Unmarshal(before, &was) != nil || json.Unmarshal(after, &is) != nil || was == nil || is == nil {
		return before
	}
	for name, value := range was {
		if bytes.Equal(value, is[name]) {
			delete(was, name)
		} else {
			was[name] = previousAttributes(value, is[name])
		}
	}
	return marshal(was)
}
