package ledger

// This file says which orders wait to be shipped.

import (
	"cmp"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// givenAddress returns the address that was given for this purchase, or nil. An invoice carries its customer's
// address whatever it is for, so that counts only if there was no checkout to ask for one.
func (s *sale) givenAddress() (address *stripe.Shipping) {
	described := stripe.Objects{Sessions: s.Sessions, Intents: s.Intents, Charges: s.Charges}
	if s.session() == nil {
		described.Invoices = s.Invoices
	}
	for _, object := range described.All() {
		address = cmp.Or(address, object.Shipping)
	}
	return address
}

// isParcel reports whether an order should go out, and has not.
func (c *change) isParcel(o *Order) bool {
	s := c.sale
	if o.Shipping == nil || o.Status != Paid || o.Shipment != nil {
		return false
	}
	// An order that was imported, or that a version without this list fulfilled, was dealt with in some other way.
	if !o.Fulfilled || s.fulfilledUnscreened() {
		return false
	}
	// A subscription sends a parcel for each period that is billed, and none for a trial or a change of plan.
	nothingBilled := o.Total.Amount == 0 && orZero(o.AmountSubtotal) <= 0
	if o.Subscription != "" && (nothingBilled || o.Proration) {
		return false
	}
	if s.continues() != "" && c.began != nil && c.began.session() != nil {
		return c.began.givenAddress() != nil
	}
	return s.givenAddress() != nil
}

// saveParcel follows the insert of an order. A trigger has deleted the earlier row along with the order's.
func (c *change) saveParcel(o *Order) error {
	if !c.isParcel(o) {
		return nil
	}
	err := c.tx.Exec(`INSERT INTO parcels (sale, paid_at, set_aside) VALUES (?, ?, ?)`,
		o.Sale, int64(cmp.Or(o.PaidAt, o.Created)), c.sale.Owner.SetAside)
	return db.Wrap(err, "save the parcel of order %s", o.ID)
}

// ParcelState says whether an order is on the list of those to ship.
type ParcelState string

// The states of a parcel.
const (
	NoParcel       ParcelState = "" // it has gone, or should not go
	ParcelWaiting  ParcelState = "waiting"
	ParcelSetAside ParcelState = "set_aside" // it would be waiting, but the owner took it off the list
)

// ParcelStateOf returns the state of a sale's parcel.
func ParcelStateOf(q db.Querier, sale int64) (ParcelState, error) {
	state, err := db.Value[ParcelState](q,
		`SELECT coalesce((SELECT iif(set_aside, ?, ?) FROM parcels WHERE sale = ?), '')`,
		ParcelSetAside, ParcelWaiting, sale)
	return state, db.Wrap(err, "read the parcel of sale %d", sale)
}

// AnyParcel reports whether any order waits to be shipped.
func AnyParcel(q db.Querier) (bool, error) {
	found, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM parcels WHERE NOT set_aside)`)
	return found, db.Wrap(err, "look for a parcel")
}

// A Parcel is an order that waits to be shipped.
type Parcel struct {
	Order
	// Checkout is the order that began its subscription, if it is a renewal and that order is known.
	Checkout *Order
}

// Answers returns the order's custom fields. A renewal has those of its checkout too, such as the size of a box.
func (p *Parcel) Answers() []Fact {
	answers := p.Order.Answers()
	if p.Checkout == nil {
		return answers
	}
	for _, answer := range p.Checkout.Answers() {
		if !slices.Contains(answers, answer) {
			answers = append(answers, answer)
		}
	}
	return answers
}

// HasMoved reports whether a renewal goes to another address than its checkout did.
func (p *Parcel) HasMoved() bool {
	return p.Checkout != nil && p.Checkout.Shipping != nil && p.Checkout.Shipping.Address != p.Shipping.Address
}

// Parcels returns a page of the orders that wait to be shipped, oldest first. page.After names an order, which may
// have been shipped since. The error wraps db.ErrNotFound if it names none.
func Parcels(q db.Querier, page db.Page) (db.List[Parcel], error) {
	var where db.Where
	where.Add("NOT set_aside")
	if page.After != "" {
		last, err := GetOrder(q, OrderID(page.After))
		if err != nil {
			return db.List[Parcel]{}, err
		}
		where.Add("(paid_at, sale) > (?, ?)", int64(cmp.Or(last.PaidAt, last.Created)), last.Sale)
	}
	fields := func(p *Parcel) []any { return OrderFields(&p.Order) }
	const selectParcels = `SELECT ` + orderColumns + ` FROM parcels CROSS JOIN orders USING (sale)`
	list, err := db.Paged(q, fields, selectParcels, where, "paid_at, sale", page)
	if err != nil {
		return list, db.Wrap(err, "list the parcels")
	}
	for i, p := range list.Data {
		if p.Subscription == "" || p.CheckoutSession != "" {
			continue
		}
		list.Data[i].Checkout, err = db.Maybe(GetOrder(q, OrderID(p.Subscription)))
		if err != nil {
			return list, db.Wrap(err, "read the first order of %s", p.Subscription)
		}
	}
	return list, nil
}
