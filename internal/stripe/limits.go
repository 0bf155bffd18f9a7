package stripe

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Numbers beyond these limits are refused when they are read, so that no sum of
// amounts and no difference of times can overflow later.
const (
	// MaxAmount is the largest amount or quantity. Stripe's have at most twelve digits.
	MaxAmount = 999_999_999_999

	maxTime Time = 7_258_118_400 // the year 2200
)

func possibleAmount(n int64) bool { return -MaxAmount <= n && n <= MaxAmount }
func (t Time) possible() bool     { return 0 <= t && t < maxTime }

// An impossibleError reports a number that Stripe would never send.
type impossibleError struct {
	what  string
	value int64
	why   string
}

func (e *impossibleError) Error() string {
	return fmt.Sprintf("%s is %d, but %s", e.what, e.value, e.why)
}

var withinLimits = json.JoinOptions(Lenient, json.WithUnmarshalers(json.JoinUnmarshalers(
	limited(possibleAmount, "Stripe's amounts and quantities have at most twelve digits"),
	limited(Time.possible, "Stripe's times are seconds between the years 1970 and 2200"),
)))

// limited decodes every number of one type, and refuses those that are not possible.
func limited[T ~int64](possible func(T) bool, why string) *json.Unmarshalers {
	type unchecked int64
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, to *T) error {
		var n unchecked
		if err := json.UnmarshalDecode(dec, &n); err != nil {
			return err
		}
		*to = T(n)
		if !possible(*to) {
			return &impossibleError{string(dec.StackPointer()), int64(n), why}
		}
		return nil
	})
}

// decode reads Stripe's JSON into a wire struct.
func decode(data []byte, w any) error {
	err := json.Unmarshal(data, w, withinLimits)
	if impossible, ok := errors.AsType[*impossibleError](err); ok {
		return impossible // without the names of Go's types around it
	}
	return err
}

// unsigned returns the amounts that Stripe never sends as negative. Others can
// be, such as a line that credits unused time.
func (o *Objects) unsigned() []*int64 {
	var amounts []*int64
	for _, object := range o.All() {
		amounts = append(amounts, &object.Total.Amount)
	}
	for _, i := range o.Intents {
		amounts = append(amounts, &i.Received)
	}
	for _, c := range o.Charges {
		amounts = append(amounts, &c.Captured, &c.Refunded)
	}
	for _, i := range o.Invoices {
		amounts = append(amounts, &i.Collected, &i.CreditedBefore, &i.CreditedAfter)
	}
	return amounts
}

func (o *Objects) checkSigns() error {
	amounts := o.unsigned()
	if i := slices.IndexFunc(amounts, func(amount *int64) bool { return *amount < 0 }); i >= 0 {
		return &impossibleError{"an amount", *amounts[i], "Stripe's payments and refunds are never negative"}
	}
	return nil
}

// ClearImpossible sets to zero each stored amount and time that would be refused
// if it were read today. Version 1 of the reader took any number.
func (o *Objects) ClearImpossible() {
	clearImpossible(reflect.ValueOf(o))
	for _, amount := range o.unsigned() {
		*amount = max(*amount, 0)
	}
}

func clearImpossible(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			clearImpossible(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			clearImpossible(v.Index(i))
		}
	case reflect.Struct:
		if stamp, ok := reflect.TypeAssert[Stamp](v); ok {
			if !stamp.Time().possible() {
				v.Set(reflect.ValueOf(Stamp{Fetched: stamp.Fetched}))
			}
			return
		}
		for i := range v.NumField() {
			clearImpossible(v.Field(i))
		}
	case reflect.Int64:
		t, isTime := reflect.TypeAssert[Time](v)
		if !possibleAmount(v.Int()) || isTime && !t.possible() {
			v.SetZero()
		}
	}
}
