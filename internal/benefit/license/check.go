package license

import (
	"context"
	"errors"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// The reasons why a key is not valid, besides those of the order or subscription, such as refunded or canceled.
const (
	UnknownKey   ledger.Denial = "unknown_key"
	KeyReplaced  ledger.Denial = "key_replaced"
	Withdrawn    ledger.Denial = "withdrawn" // its sale no longer gives a licence, as after a change of plan
	WrongProduct ledger.Denial = "wrong_product"
	NoSeats      ledger.Denial = "no_seats"
	NotActivated ledger.Denial = "not_activated"
	Deactivated  ledger.Denial = "deactivated"
)

// Request is what an app sends, as it was typed.
type Request struct {
	Key     string
	Device  string // empty to validate the key alone
	Product string // empty for any
}

// Answer says whether a device may use a licence. Its JSON is public, and holds nothing about the buyer.
type Answer struct {
	Valid   bool          `json:"valid"`
	Reason  ledger.Denial `json:"reason"`
	License *Terms        `json:"license"` // nil unless the key is a licence's present one, for the right product

	id     string // of the licence, if there are terms
	device Digest
	place  int64 // see placeOf
	vacant bool  // a seat is free
}

// Terms is what the holder of a key may know of its licence.
type Terms struct {
	Devices     *int64      `json:"devices"` // nil if unlimited
	DevicesUsed int64       `json:"devices_used"`
	Products    []stripe.ID `json:"products"`
	Plans       []string    `json:"plans"`
	ExpiresAt   stripe.Time `json:"expires_at"`
}

// Activated reports whether the device is one of the licence's, whether or not that may be used.
func (a Answer) Activated() bool { return a.place > 0 }

// Device returns what the device is recognised by, however its name was typed.
func (a Answer) Device() Digest { return a.device }

// Validate answers a request and changes nothing.
func (r Registry) Validate(q db.Querier, req Request) (Answer, error) {
	l, reason, err := r.identify(q, req)
	if reason != "" || err != nil {
		return Answer{Reason: reason}, err
	}
	taken, err := SeatsTaken(q, l.ID)
	if err != nil {
		return Answer{}, err
	}
	a := Answer{id: l.ID, device: digestOf(l.ID, req.Device), vacant: taken < l.Seats()}
	a.License = &Terms{Devices: l.Devices, DevicesUsed: taken, Products: l.Products, Plans: l.Plans, ExpiresAt: l.ExpiresAt}
	a.place, err = placeOf(q, l.ID, a.device)
	if err != nil {
		return Answer{}, err
	}
	switch {
	case !l.Active():
		a.Reason = l.Reason
	case req.Device != "" && !a.Activated():
		a.Reason = NotActivated
	case a.place > l.Seats(): // The buyer has cut the quantity, and the earliest devices keep their seats.
		a.Reason = NoSeats
	default:
		a.Valid = true
	}
	return a, nil
}

// identify returns the licence that a request is about, or the reason why there is none.
func (r Registry) identify(q db.Querier, req Request) (License, ledger.Denial, error) {
	id, err := find(q, req.Key)
	if errors.Is(err, db.ErrNotFound) {
		return License{}, UnknownKey, nil
	} else if err != nil {
		return License{}, "", err
	}
	l, err := r.Get(q, id)
	switch {
	case errors.Is(err, db.ErrNotFound):
		return License{}, Withdrawn, nil
	case err != nil:
		return License{}, "", err
	case l.Key != ledger.ParseLicenseKey(req.Key):
		return License{}, KeyReplaced, nil
	case req.Product == "":
		return l, "", nil
	}
	matches, err := l.isFor(q, req.Product)
	if !matches {
		return License{}, WrongProduct, err
	}
	return l, "", nil
}

// Activate gives a device a seat, unless it has one. seen is what Validate has just said of
// the request, so that the writer is troubled only if there is something to write.
func (r Registry) Activate(ctx context.Context, req Request, seen Answer) (Answer, error) {
	a := seen
	var err error
	if seen.Reason == NotActivated && seen.vacant {
		err = r.DB.Write(ctx, func(tx *db.Tx) (err error) {
			a, err = r.takeSeat(tx, req)
			return err
		})
	}
	if a.Reason == NotActivated {
		a.Reason = NoSeats
	}
	return a, err
}

// takeSeat looks again, because another device may have taken the last seat meanwhile.
func (r Registry) takeSeat(tx *db.Tx, req Request) (Answer, error) {
	a, err := r.Validate(tx, req)
	if err != nil || a.Reason != NotActivated || !a.vacant {
		return a, err
	}
	if err := addDevice(tx, a.id, req.Device); err != nil {
		return Answer{}, err
	}
	return r.Validate(tx, req)
}

// Deactivate frees a device's seat if it has one, even of a licence that may not be used now. seen is as for Activate.
func (r Registry) Deactivate(ctx context.Context, req Request, seen Answer) (Answer, error) {
	a := seen
	var err error
	if seen.Activated() {
		err = r.DB.Write(ctx, func(tx *db.Tx) (err error) {
			a, err = r.leaveSeat(tx, req)
			return err
		})
	}
	if a.License != nil {
		a.Reason = Deactivated
	}
	return a, err
}

// leaveSeat looks again, because the key may have been replaced meanwhile.
func (r Registry) leaveSeat(tx *db.Tx, req Request) (Answer, error) {
	a, err := r.Validate(tx, req)
	if err != nil || !a.Activated() {
		return a, err
	}
	if err := removeDevice(tx, a.id, a.device); err != nil {
		return Answer{}, err
	}
	return r.Validate(tx, req)
}
