package stripe

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// EventType is the type of an event, such as invoice.paid.
type EventType string

// maxName bounds an event's ID and type. Stripe promises IDs of at most 255 characters.
const maxName = 255

// Envelope is the part of an event that is read before it is acknowledged. It
// fits every API version, and thin events too.
type Envelope struct {
	ID       ID
	Type     EventType
	Created  Time // zero for a thin event
	Livemode bool
	Account  ID   // set if it comes from a connected account
	Thin     bool // it names an object and does not carry it
	Object   ID   // empty if the object has no ID
}

// ReadEnvelope reads an event's envelope. The error says why body is no event.
func ReadEnvelope(body []byte) (Envelope, error) {
	var e struct {
		ID       string    `json:"id"`
		Object   string    `json:"object"`
		Type     EventType `json:"type"`
		Created  eventTime `json:"created"`
		Livemode bool      `json:"livemode"`
		Account  ID        `json:"account"`
		Related  ID        `json:"related_object"`
		Data     struct {
			Object ID `json:"object"`
		} `json:"data"`
	}
	if err := json.Unmarshal(body, &e, Lenient); err != nil {
		return Envelope{}, errors.New("it is not a JSON object with an event's fields")
	}
	thin := e.Object == "v2.core.event"
	switch {
	case e.ID == "" || e.Type == "" || !thin && e.Object != "event" && e.Object != "":
		return Envelope{}, errors.New(`it lacks an event's "id", "type" or "object"`)
	case len(e.ID) > maxName || len(e.Type) > maxName || len(e.Data.Object) > maxName || len(e.Related) > maxName:
		return Envelope{}, fmt.Errorf("an ID or its type is longer than %d characters", maxName)
	case thin:
		e.Data.Object = e.Related
	}
	return Envelope{ID(e.ID), e.Type, Time(e.Created), e.Livemode, e.Account, thin, e.Data.Object}, nil
}

// eventTime skips the timestamp of a thin event, which is a string.
type eventTime Time

func (t *eventTime) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '0' {
		return dec.SkipValue()
	}
	return json.UnmarshalDecode(dec, (*int64)(t))
}

// Event is an event with what it carries.
type Event struct {
	ID   ID
	Type EventType
	Kind Kind // of its object
	Objects
	Subject    *Object // the event's own object, among Objects; nil if it is of no use
	Livemode   bool
	APIVersion string // empty if the event names none
}

// impliedStatus stands in for a status that a payload leaves out.
var impliedStatus = map[EventType]Status{
	"payment_intent.succeeded": Succeeded, "payment_intent.processing": Processing, "payment_intent.canceled": Canceled,
	"invoice.paid": Paid, "invoice.payment_succeeded": Paid, "invoice_payment.paid": Paid, "invoice.voided": Void,
	"refund.failed": Failed, "customer.subscription.deleted": Canceled,
}

// ReadEvent reads an event, and its object as the kind that kindOf names.
func ReadEvent(body []byte, kindOf func(EventType) Kind) (*Event, error) {
	var e struct {
		ID         ID        `json:"id"`
		Type       EventType `json:"type"`
		Created    Time      `json:"created"`
		Livemode   bool      `json:"livemode"`
		APIVersion string    `json:"api_version"`
		Data       struct {
			Object   wire           `json:"object"`
			Previous jsontext.Value `json:"previous_attributes"`
		} `json:"data"`
	}
	if err := json.Unmarshal(body, &e, Lenient); err != nil {
		return nil, err
	}
	kind := kindOf(e.Type)
	p := &Event{ID: e.ID, Type: e.Type, Kind: kind, Livemode: e.Livemode, APIVersion: e.APIVersion}
	asOf := Stamp{Micro: int64(e.Created) * 1e6}
	e.Data.Object.Status = cmp.Or(e.Data.Object.Status, impliedStatus[e.Type])
	p.Subject = reading{&p.Objects, asOf}.add(kind, &e.Data.Object)
	if len(p.Subscriptions) > 0 {
		p.Subscriptions[0].Event = e.ID
	}
	if p.Subject == nil || e.Data.Previous.Kind() != '{' {
		return p, nil
	}
	// Previous attributes only break ties, so the event stands without them.
	if before, err := e.Data.Object.before(e.Data.Previous); err == nil {
		if before.Status != p.Subject.Status {
			p.Subject.Was = before.Status
		}
		if kind == KindSubscription {
			p.Subscriptions[0].Before = reading{new(Objects), asOf}.subscription(before).Terms()
		}
	}
	return p, nil
}
