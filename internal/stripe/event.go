package stripe

import (
	"bytes"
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
// can be read from events of every API version, and from thin events.
type Envelope struct {
	ID       ID
	Type     EventType
	Created  Time // zero for a thin event
	Livemode bool
	Account  ID   // set if it comes from a connected account
	Thin     bool // the event has only its object's ID, not the object
	Object   ID   // empty if the object has no ID
}

// ReadEnvelope reads an event's envelope. If body is not an event, the error says why.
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
	isEvent := thin || e.Object == "event" || e.Object == ""
	switch {
	case e.ID == "" || e.Type == "" || !isEvent:
		return Envelope{}, errors.New(`it lacks an event's "id", "type" or "object"`)
	case len(e.ID) > maxName || len(e.Type) > maxName || len(e.Data.Object) > maxName || len(e.Related) > maxName:
		return Envelope{}, fmt.Errorf("an ID or its type is longer than %d characters", maxName)
	case thin:
		e.Data.Object = e.Related
	}
	return Envelope{
		ID:       ID(e.ID),
		Type:     e.Type,
		Created:  Time(e.Created),
		Livemode: e.Livemode,
		Account:  e.Account,
		Thin:     thin,
		Object:   e.Data.Object,
	}, nil
}

// eventTime is an event's creation time. A thin event has it as a string, which
// we do not need and leave as zero.
type eventTime Time

func (t *eventTime) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '0' {
		return dec.SkipValue()
	}
	return json.UnmarshalDecode(dec, (*int64)(t))
}

// Event is an event together with the objects read from its payload.
type Event struct {
	ID   ID
	Type EventType
	Kind Kind // of its object
	Objects
	Subject    *Object // the event's own object, among Objects; nil if it is no part of a sale
	Livemode   bool
	APIVersion string // empty if the event names none

	// These are set for a subscription.
	LatestInvoice ID
	nextPeriod    bool // an update began a period where the last one ended
}

// impliedStatus is the status that an event's type implies for its object. It
// is used when the payload has no status.
var impliedStatus = map[EventType]Status{
	"payment_intent.succeeded":      Succeeded,
	"payment_intent.processing":     Processing,
	"payment_intent.canceled":       Canceled,
	"invoice.paid":                  Paid,
	"invoice.payment_succeeded":     Paid,
	"invoice.voided":                Void,
	"invoice_payment.paid":          Paid,
	"refund.failed":                 Failed,
	"credit_note.voided":            Void,
	"customer.subscription.deleted": Canceled,
}

// ReadEvent reads an event. Its object is decoded as the kind that kindOf
// returns for the event's type. kindOf may be called more than once, and with
// types that do not exist.
func ReadEvent(body []byte, kindOf func(EventType) Kind) (*Event, error) {
	w, err := decodeEvent(body, kindOf)
	if err != nil {
		return nil, err
	}
	e := &Event{ID: w.ID, Type: w.Type, Kind: kindOf(w.Type), Livemode: w.Livemode, APIVersion: w.APIVersion}
	object := w.Data.Object
	if object == nil {
		return e, nil
	}
	common := object.common()
	common.Status = cmp.Or(common.Status, impliedStatus[w.Type])

	asOf := Stamp{Micro: int64(w.Created) * 1e6}
	e.Subject = reading{into: &e.Objects, asOf: asOf}.add(object)
	if err := e.checkSigns(); err != nil {
		return nil, err
	}
	e.noteMilestones(w.Created)
	if len(e.Subscriptions) > 0 {
		e.Subscriptions[0].Event = e.ID
	}
	if subscription, ok := object.(*subscriptionWire); ok {
		e.LatestInvoice = subscription.LatestInvoice
	}
	if w.Data.Previous.Kind() == '{' {
		e.readPrevious(object, w.Data.Previous)
	}
	return e, nil
}

// readPrevious records what an update changed its object from. That mostly serves
// to order states of the same second, so previous_attributes that cannot be
// read are left out and do not fail the event.
func (e *Event) readPrevious(object wire, previous []byte) {
	var before struct {
		Status    Status `json:"status"`
		LookupKey Text   `json:"lookup_key"`
	}
	if err := json.Unmarshal(previous, &before, Lenient); err != nil {
		return
	}
	if e.Kind == KindPrice && len(e.Related.Prices) > 0 {
		e.Related.Prices[0].FormerLookupKey = before.LookupKey
	}
	if e.Subject == nil {
		return
	}
	if subscription, ok := object.(*subscriptionWire); ok {
		former, err := subscription.stateBefore(previous)
		if err != nil {
			return
		}
		e.Subscriptions[0].Before = former.Terms()
		e.nextPeriod = former.PeriodEnd != 0 && former.PeriodEnd == e.Subscriptions[0].PeriodStart
	}
	if before.Status != e.Subject.Status {
		e.Subject.Was = before.Status
	}
}

// eventWire is an event in the shape that Stripe sends.
type eventWire struct {
	ID         ID        `json:"id"`
	Type       EventType `json:"type"`
	Created    Time      `json:"created"`
	Livemode   bool      `json:"livemode"`
	APIVersion string    `json:"api_version"`
	Data       struct {
		Object   wire           `json:"object"` // nil if the payload has null
		Previous jsontext.Value `json:"previous_attributes"`
	} `json:"data"`
}

// decodeEvent decodes an event, with its object as the kind that its type names.
//
// Stripe writes the type after the object, so a decoder reaches the object
// before it knows the kind. Parsing every event twice would take nearly twice as
// long, so the type is guessed from the end of the body and checked afterwards.
func decodeEvent(body []byte, kindOf func(EventType) Kind) (*eventWire, error) {
	guess := kindOf(guessType(body))
	w, err := decodeEventAs(body, guess)
	if err == nil && kindOf(w.Type) == guess {
		return w, nil
	}

	// The guess may be wrong. Decode without the object to learn the real type.
	w, err = decodeEventAs(body, "")
	if err != nil {
		return nil, err
	}
	return decodeEventAs(body, kindOf(w.Type))
}

func decodeEventAs(body []byte, kind Kind) (*eventWire, error) {
	w := new(eventWire)
	w.Data.Object = newWire(kind)
	if err := decode(body, w); err != nil {
		return nil, err
	}
	return w, nil
}

// guessType returns the string that follows the last "type" in body. That is
// the event's type if the fields are in the order that Stripe writes them.
func guessType(body []byte) EventType {
	key := []byte(`"type"`)
	at := bytes.LastIndex(body, key)
	if at < 0 {
		return ""
	}
	_, rest, _ := bytes.Cut(body[at+len(key):], []byte(`"`))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return EventType(value)
}
