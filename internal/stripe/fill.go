package stripe

import (
	"reflect"
	"strconv"
)

// ReaderVersion numbers what is read from Stripe's objects. To read a new field,
// raise it, and tag the stored field with the new number, as in since:"2". Fill
// can then add the field to the states that an earlier version stored.
const ReaderVersion = 2

// Fill adds to o's states what only the payloads can tell, although those may be
// older. Every state gets the milestones that they date. A state that an earlier
// reader stored also gets the fields that that reader did not know, and no others.
func (o *Objects) Fill(payloads *Objects) {
	fill(o.Sessions, payloads.Sessions)
	fill(o.Invoices, payloads.Invoices)
	fill(o.Intents, payloads.Intents)
	fill(o.Charges, payloads.Charges)
	fill(o.Payments, payloads.Payments)
	fill(o.Refunds, payloads.Refunds)
	fill(o.Disputes, payloads.Disputes)
	fill(o.CreditNotes, payloads.CreditNotes)
	fill(o.FraudWarnings, payloads.FraudWarnings)
	if newest := payloads.Subscription(); newest != nil {
		fill(o.Subscriptions, []*Subscription{newest})
	}
}

func fill[T interface{ Base() *Object }](states, payloads []T) {
	for _, state := range states {
		for _, payload := range payloads {
			to, from := state.Base(), payload.Base()
			if to.ID != from.ID {
				continue
			}
			to.When = to.When.merge(from.When)
			if version := max(to.Reader, 1); version < from.Reader {
				copyNewFields(reflect.ValueOf(state).Elem(), reflect.ValueOf(payload).Elem(), version)
				fillItems(to.Items, from.Items, version)
			}
		}
	}
}

// fillItems fills the lines that are the same in both states. A payload has only
// the first few, and a subscription's can have changed.
func fillItems(to, from []Item, version int) {
	for i := range min(len(to), len(from)) {
		if to[i].Price == from[i].Price && to[i].Quantity == from[i].Quantity {
			copyNewFields(reflect.ValueOf(&to[i]).Elem(), reflect.ValueOf(from[i]), version)
		}
	}
}

// copyNewFields copies the fields of a struct that came after a version of the reader.
func copyNewFields(to, from reflect.Value, version int) {
	for _, field := range reflect.VisibleFields(to.Type()) {
		since, err := strconv.Atoi(field.Tag.Get("since"))
		if err == nil && since > version {
			to.FieldByIndex(field.Index).Set(from.FieldByIndex(field.Index))
		}
	}
}
