package ledger

import (
	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// RulesVersion numbers the rules by which payloads are read and rows are derived.
// Raise it with any change that would give a stored sale another result. A
// server that finds another version in its database then rebuilds the ledger.
const RulesVersion = 2

// Rereading is what has been read again for one sale.
type Rereading struct {
	Sale    int64           // 0 for events that have never been through the ledger
	Events  []*stripe.Event // from the payloads that are still kept, oldest first
	Fetched *stripe.Objects // from Stripe; may be nil
}

// Rebuild derives a sale's rows afresh, from its stored facts and what has been
// read again. It tells nobody and changes no order's ID. The stored facts hold
// the owner's decisions and erasures, so those stand.
func (l *Ledger) Rebuild(tx *db.Tx, r Rereading) (Result, error) {
	c := &change{Ledger: l, tx: tx, silent: true, rebuilding: true, reread: r.Fetched == nil}
	var own *sale
	stored := new(stripe.Objects)
	if r.Sale != 0 {
		var err error
		if own, err = loadSale(tx, r.Sale); err != nil {
			return Result{}, err
		}
		stored = &own.Objects
		stored.ClearImpossible()
	}
	if own != nil && len(stored.All()) == 0 {
		// It has been joined to another sale, which has its facts and its events.
		return Result{}, db.Wrap(deleteDerived(tx, r.Sale), "delete the rows of sale %d", r.Sale)
	}

	// The stored states are gathered along with the new ones, so that every ID of the sale is listed.
	states := r.states(stored)
	all := new(stripe.Objects)
	all.Merge(stored)
	all.Merge(states)
	seen := r.all()
	if len(all.All()) == 0 {
		return l.rememberAlone(tx, tellNobody, seen...)
	}
	if err := c.gather(all, own); err != nil {
		return Result{}, err
	}
	for _, e := range r.Events {
		c.sale.Livemode = e.Livemode
		c.sale.EventsSeen = c.sale.EventsSeen.merge(seenIn(e))
		c.sale.noteRefundedTotals(e)
	}
	if r.Fetched != nil {
		c.sale.Fees.GivenUp = 0 // whoever asks for a read from Stripe wants the missing fees looked for again
	}
	c.sale.Fill(r.payloads())
	if err := c.sale.dateFromEvents(tx); err != nil {
		return Result{}, err
	}
	id, err := storedOrderID(tx, c.sale.seq)
	if err != nil {
		return Result{}, err
	}
	c.keepID = id
	announced, err := c.announcedStates()
	if err != nil {
		return Result{}, err
	}
	return c.merge(states, append(seen, announced)...)
}

// all returns everything that has been read again, oldest first.
func (r Rereading) all() (seen []*stripe.Objects) {
	for _, e := range r.Events {
		seen = append(seen, &e.Objects)
	}
	if r.Fetched != nil {
		seen = append(seen, r.Fetched)
	}
	return seen
}

// payloads returns the newest state of each object that the events show.
func (r Rereading) payloads() *stripe.Objects {
	payloads := new(stripe.Objects)
	for _, e := range r.Events {
		payloads.Merge(&e.Objects)
	}
	return payloads
}

// states returns the newest state of each object that has been read again. An
// event whose object was read from Stripe only signalled a change, so its
// payload is left out here, and serves only to fill in what the read lacks.
func (r Rereading) states(stored *stripe.Objects) *stripe.Objects {
	states := new(stripe.Objects)
	for _, e := range r.Events {
		if e.Subject == nil {
			continue // It is about a price, a product or a customer.
		}
		if known := stored.Find(e.Subject.ID); known == nil || !known.AsOf.Fetched {
			states.Merge(&e.Objects)
		}
	}
	if r.Fetched != nil {
		states.Merge(r.Fetched)
	}
	return states
}

// SalesAfter returns the seqs of up to limit sales that follow a seq.
func SalesAfter(q db.Querier, after int64, limit int) ([]int64, error) {
	seqs, err := db.All(q, db.Self[int64], `SELECT seq FROM sales WHERE seq > ? ORDER BY seq LIMIT ?`, after, limit)
	return seqs, db.Wrap(err, "list the sales")
}
