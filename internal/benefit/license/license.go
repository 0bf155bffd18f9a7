// Package license finds a licence by its key, and keeps the devices that take
// its seats. The ledger derives the key, and says whether the licence may be used.
package license

import (
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// MaxDevices is how many seats a licence for unlimited devices has.
const MaxDevices = 100_000

// License is a licence as it now is.
type License struct {
	ledger.License
	Sale      int64
	ExpiresAt stripe.Time // when a cancellation or the end of grace will take it away
}

// Seats returns how many devices may use it.
func (l License) Seats() int64 {
	if l.Devices == nil {
		return MaxDevices
	}
	return *l.Devices
}

// Registry is a shop's licences.
type Registry struct {
	DB     *db.DB
	Ledger *ledger.Ledger
}

// Grant records the keys of a sale's licences.
func Grant(tx *db.Tx, g ledger.Grant) error {
	for _, l := range g.Benefits.Licenses {
		err := tx.Exec(`INSERT INTO licenses (id, sale) VALUES (?1, ?2)
			ON CONFLICT DO UPDATE SET sale = ?2 WHERE sale <> ?2`, l.ID, g.Sale)
		if err != nil {
			return db.Wrap(err, "record licence %s", l.ID)
		}
		err = tx.Exec(`INSERT INTO license_keys (key, license) VALUES (?, ?) ON CONFLICT DO NOTHING`, l.Key, l.ID)
		if err != nil {
			return db.Wrap(err, "record the key of licence %s", l.ID)
		}
	}
	if g.Erased {
		return Erase(tx, g.Sale)
	}
	return nil
}

// Move gives one sale's licences to another.
func Move(tx *db.Tx, from, to int64) error {
	err := tx.Exec(`UPDATE licenses SET sale = ? WHERE sale = ?`, to, from)
	return db.Wrap(err, "move the licences of sale %d", from)
}

// OfSale returns the licences that a sale gives.
func (r Registry) OfSale(q db.Querier, sale int64) ([]License, error) {
	benefits, err := r.Ledger.BenefitsAt(q, sale, r.DB.Now())
	if err != nil {
		return nil, err
	}
	var all []License
	for _, l := range benefits.Licenses {
		all = append(all, License{License: l, Sale: sale, ExpiresAt: benefits.EndOf(l)})
	}
	return all, nil
}

// Get returns a licence by its ID. It returns db.ErrNotFound if there is none, or if its sale no longer gives it.
func (r Registry) Get(q db.Querier, id string) (License, error) {
	sale, err := db.Value[int64](q, `SELECT sale FROM licenses WHERE id = ?`, id)
	if err != nil {
		return License{}, db.Wrap(err, "find licence %s", id)
	}
	all, err := r.OfSale(q, sale)
	if err != nil {
		return License{}, err
	}
	i := slices.IndexFunc(all, func(l License) bool { return l.ID == id })
	if i < 0 {
		return License{}, db.ErrNotFound
	}
	return all[i], nil
}

// find returns the ID of the licence that has a key or once had it, or db.ErrNotFound.
func find(q db.Querier, typed string) (string, error) {
	key := ledger.ParseLicenseKey(typed)
	if key == "" {
		return "", db.ErrNotFound
	}
	id, err := db.Value[string](q, `SELECT license FROM license_keys WHERE key = ?`, key)
	return id, db.Wrap(err, "look for a licence key")
}

// isFor reports whether a licence is for a product, a price, a price's lookup key or a Payment Link.
func (l License) isFor(q db.Querier, product string) (bool, error) {
	names := slices.Clone(l.Plans)
	for _, id := range l.Products {
		names = append(names, string(id))
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, product) }) {
		return true, nil
	}
	renamed, err := ledger.PricesWithKey(q, product)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(renamed, func(price stripe.ID) bool { return slices.Contains(names, string(price)) }) {
		return true, nil
	}
	// Without a Stripe key, the link is all that is known of what a Payment Link sold.
	order, err := db.Maybe(ledger.OrderOf(q, l.Sale))
	if order == nil {
		return false, db.Wrap(err, "read the order of licence %s", l.ID)
	}
	return strings.EqualFold(string(order.PaymentLink), product), nil
}

// ReplaceKey gives a licence a new key and frees its seats, since any of them may be
// a stranger's. It reports false, and does nothing, if oldKey has been replaced already.
func (r Registry) ReplaceKey(tx *db.Tx, id, oldKey string) (bool, error) {
	l, err := r.Get(tx, id)
	if err != nil || l.Key != oldKey {
		return false, err
	}
	if err := tx.Exec(`DELETE FROM devices WHERE license = ?`, id); err != nil {
		return false, db.Wrap(err, "free the seats of licence %s", id)
	}
	return true, r.Ledger.ReplaceKey(tx, l.Sale, oldKey)
}
