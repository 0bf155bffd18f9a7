package retention

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// A plan is what a search has found to erase. It holds keys only, and none of the person's details.
type plan struct {
	IDs         []stripe.ID `json:"ids,omitempty"` // of the person's customers and objects
	Sales       []int64     `json:"sales,omitempty"`
	OwnEvents   []int64     `json:"own_events,omitempty"`
	OtherEvents []int64     `json:"other_events,omitempty"` // that merely mention the person
	Notes       notes       `json:"notes,omitzero"`
}

// notes lists the texts that quote an address.
type notes struct {
	History []int64    `json:"history,omitempty"`
	Alerts  []alert.ID `json:"alerts,omitempty"`
	Devices []int64    `json:"devices,omitempty"`
	Jobs    []string   `json:"jobs,omitempty"`
}

// add extends the plan by what a search has found.
func (p *plan) add(found *person) {
	p.IDs = union(p.IDs, slices.Collect(maps.Keys(found.objects)), slices.Collect(maps.Keys(found.customers)))
	p.Sales = union(p.Sales, slices.Collect(maps.Keys(found.sales)))
	for _, e := range found.events {
		if e.ownSale {
			p.OwnEvents = append(p.OwnEvents, e.seq)
		} else {
			p.OtherEvents = append(p.OtherEvents, e.seq)
		}
	}
	p.OwnEvents = union(p.OwnEvents)
	p.OtherEvents = union(p.OtherEvents)
	p.Notes.History = union(p.Notes.History, found.notes.History)
	p.Notes.Alerts = union(p.Notes.Alerts, found.notes.Alerts)
	p.Notes.Devices = union(p.Notes.Devices, found.notes.Devices)
	p.Notes.Jobs = union(p.Notes.Jobs, found.notes.Jobs)
}

// union returns each item of the lists once, in order.
func union[T cmp.Ordered](lists ...[]T) []T {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// An erasure is the record of one that has begun and not ended. A command and a server may work on it at once, so
// each changes the record only if no other run has written it meanwhile.
type erasure struct {
	address  string // its digest
	run      string
	since    time.Time
	searched bool
	plan     plan
}

const selectErasures = `SELECT address, run, since_ms, searched, plan FROM unfinished_erasures`

func erasureFields(u *erasure) []any {
	return []any{&u.address, &u.run, db.Time(&u.since), &u.searched, db.JSON{V: &u.plan}}
}

// loadErasure returns the unfinished erasure of an address. If there is none, it returns a new one, which has no run.
func loadErasure(q db.Querier, address Address) (erasure, error) {
	u, err := db.Maybe(db.One(q, erasureFields, selectErasures+` WHERE address = ?`, address.digest()))
	if u == nil {
		return erasure{address: address.digest()}, db.Wrap(err, "look for an unfinished erasure")
	}
	return *u, nil
}

// save writes the record under a new run.
func (u *erasure) save(tx *db.Tx) error {
	u.run, u.since = rand.Text(), tx.Now
	err := tx.Exec(`REPLACE INTO unfinished_erasures (address, run, since_ms, searched, plan) VALUES (?, ?, ?, ?, ?)`,
		u.address, u.run, u.since.UnixMilli(), u.searched, db.JSON{V: u.plan})
	return db.Wrap(err, "record an erasure")
}

// begin records that a search is starting, and reports whether an earlier erasure of the address is unfinished.
func begin(tx *db.Tx, address Address) (resumed bool, err error) {
	u, err := loadErasure(tx, address)
	if err != nil {
		return false, err
	}
	resumed = u.run != ""
	u.searched = false
	return resumed, u.save(tx)
}

// savePlan records what a search has found, together with what an interrupted erasure had found.
func savePlan(tx *db.Tx, found *person) (erasure, error) {
	u, err := loadErasure(tx, found.address)
	if err != nil {
		return erasure{}, err
	}
	u.plan.add(found)
	u.searched = true
	err = u.save(tx)
	return u, err
}

// forgetPlan empties a plan that has been carried out.
func (u *erasure) forgetPlan(tx *db.Tx) error {
	err := tx.Exec(`UPDATE unfinished_erasures SET plan = '{}' WHERE run = ?`, u.run)
	return db.Wrap(err, "forget an erasure's plan")
}

// end deletes the record, and ends its alert.
func (u *erasure) end(tx *db.Tx) error {
	n, err := tx.Change(`DELETE FROM unfinished_erasures WHERE run = ?`, u.run)
	if err != nil || n == 0 {
		return db.Wrap(err, "end an erasure")
	}
	return alert.End(tx, alert.Erasure.For(u.address))
}
