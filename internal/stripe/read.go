package stripe

import (
	"cmp"
	"fmt"
	"strings"

	"paidonce/internal/money"
)

// Read adds an object as Stripe's API returned it, along with the objects that
// are expanded in it.
func (o *Objects) Read(kind Kind, object []byte, asOf Stamp) error {
	w := newWire(kind)
	if err := decode(object, w); err != nil {
		return fmt.Errorf("read %s: %w", kind, err)
	}
	reading{into: o, asOf: asOf}.add(w)
	return o.checkSigns()
}

// A reading collects the objects of one event or one API response. They all
// show Stripe's state at the same moment, so they get the same stamp.
type reading struct {
	into *Objects
	asOf Stamp
}

// add reads an object and the objects expanded in it. It returns nil if the
// object is no part of a sale: it has no ID, it is a charge that did not succeed,
// or it is one of the Related.
func (r reading) add(w wire) *Object {
	if w.common().ID == "" {
		return nil
	}
	return w.read(r)
}

// object fills in the part of a stored object that is the same for every kind.
// The caller passes the total, because each kind has its own field for it.
func (r reading) object(w *commonWire, total int64) Object {
	o := Object{
		ID:          w.ID,
		AsOf:        r.asOf,
		Created:     cmp.Or(w.Created, r.asOf.Time()),
		Status:      w.Status,
		Total:       lower(w.Currency).Of(total),
		Buyer:       Buyer{Customer: w.Customer},
		Metadata:    w.Metadata,
		Reader:      ReaderVersion,
		Application: w.Application,
		Description: w.Description,
	}
	if shown := lower(w.PresentmentDetails.Currency); shown != "" && shown != o.Total.Currency {
		o.Presentment = shown.Of(w.PresentmentDetails.Amount)
	}
	return o
}

func lower(currency money.Currency) money.Currency {
	return money.Currency(strings.ToLower(string(currency)))
}

// put adds a state to a list, unless the list has a newer state of the same
// object. It returns the common part of the state that it was given.
func put[T aged](states *[]T, state T) *Object {
	*states = keep(*states, state)
	return state.Base()
}
