package credit

// This file tells the app when a balance runs out.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
)

// cause is why a balance ran out.
type cause string

const (
	bySpend      cause = "spend"
	byExpiry     cause = "expiry"
	byFreeze     cause = "frozen"
	byTakingBack cause = "taken_back"
)

// depletion is the data of balance.depleted. stripe.Erased says what the erase tags mean.
type depletion struct {
	Customer          stripe.ID      `json:"customer"`
	Email             stripe.Text    `json:"email"`
	ClientReferenceID stripe.Text    `json:"client_reference_id" erase:"address"`
	Unit              Unit           `json:"unit" erase:"keep"`
	Balance           Amount         `json:"balance"`
	Cause             cause          `json:"cause" erase:"keep"`
	Spend             stripe.Text    `json:"spend" erase:"keep"`
	Order             ledger.OrderID `json:"order" erase:"keep"` // whose credits were the last
	Livemode          bool           `json:"livemode"`
}

// tellDepleted records balance.depleted about a buyer whose last credits were in a lot.
func (a Accounts) tellDepleted(tx *db.Tx, last Lot, buyer ledger.Party, d depletion, about string) error {
	state, err := shop.ReadState(tx)
	if err != nil {
		return db.Wrap(err, "read the shop's mode")
	}
	d.Customer, d.Email, d.ClientReferenceID = buyer.Customer, stripe.Text(buyer.Email), stripe.Text(buyer.ClientReferenceID)
	d.Unit, d.Order, d.Livemode = last.Unit, last.Order, state.Mode == shop.Live
	_, err = a.Outbox.Tell(tx, outbox.BalanceDepleted, about, last.Sale, db.JSON{V: d})
	return err
}

// bestBalance returns the highest of the balances that a lot is part of. Only a spend shows by which
// identifier the app knows the buyer, so otherwise a balance has run out when all of them have.
func bestBalance(q db.Querier, l Lot, at time.Time) (best Amount, err error) {
	for i, buyer := range Each(l.Buyer) {
		b, err := balanceOf(q, buyer, l.Unit, at)
		if err != nil {
			return 0, err
		}
		if i == 0 || b.Balance > best {
			best = b.Balance
		}
	}
	return best, nil
}

// tellIfDepleted is for a lot whose buyer had credits until this change. occasion tells the change from the lot's others.
func (a Accounts) tellIfDepleted(tx *db.Tx, l Lot, why cause, occasion string) error {
	best, err := bestBalance(tx, l, tx.Now)
	if err != nil || best > 0 || len(Each(l.Buyer)) == 0 {
		return err
	}
	// A restored database gives a lost lot's seq to another, so the ID derives from more than that.
	digest := sha256.Sum256(fmt.Appendln(nil, l.Seq, l.Order, l.Created, why, occasion))
	return a.tellDepleted(tx, l, l.Buyer, depletion{Balance: best, Cause: why}, fmt.Sprintf("lot_%x", digest[:12]))
}

// expiryBatch is how many lots one run of the job looks at.
const expiryBatch = 64

// scheduleExpiry has the one job run when the next lot expires, if this lot will.
func scheduleExpiry(tx *db.Tx, l Lot) error {
	if !l.willExpire(tx.Now) {
		return nil
	}
	return scheduleNextExpiry(tx)
}

func scheduleNextExpiry(tx *db.Tx) error {
	next, err := db.Value[stripe.Time](tx, `SELECT coalesce(min(expires_at), 0) FROM lots WHERE watched`)
	if err != nil || next == 0 {
		return db.Wrap(err, "find the next credits to expire")
	}
	return job.Add(tx, job.Key{Kind: job.Expiry}, next.UTC())
}

// ExpiryJob describes the job that tells of balances which ran out by expiring. The credits end on time without it.
func (a Accounts) ExpiryJob() job.Descriptor {
	return job.Descriptor{
		Kind:       job.Expiry,
		Title:      "Telling of credits that have expired",
		StuckTitle: "Your shop could not be told of credits that have expired",
		Slots:      1,
		Forever:    true,
		Run:        func(_ context.Context, _ job.Job, finish job.Finish) error { return finish(a.noteExpired) },
	}
}

func (a Accounts) noteExpired(tx *db.Tx) error {
	lots, err := db.All(tx, lotFields, selectLots+` WHERE watched AND expires_at <= ? ORDER BY expires_at LIMIT ? + 0`,
		tx.Now.Unix(), expiryBatch)
	if err != nil {
		return db.Wrap(err, "list the lots that have expired")
	}
	for _, l := range lots {
		if err := tx.Exec(`UPDATE lots SET watched = FALSE WHERE seq = ?`, l.Seq); err != nil {
			return db.Wrap(err, "note that lot %d has expired", l.Seq)
		}
		if l.Remaining <= 0 || l.Frozen {
			continue
		}
		// Of several lots that have expired together, the last one speaks for all.
		last, err := isLastToExpire(tx, l)
		if err == nil && last {
			err = a.tellIfDepleted(tx, l, byExpiry, "")
		}
		if err != nil {
			return err
		}
	}
	return scheduleNextExpiry(tx)
}

func isLastToExpire(q db.Querier, l Lot) (bool, error) {
	for _, buyer := range Each(l.Buyer) {
		var where db.Where
		buyer.Match(&where)
		where.Add("unit = ? AND open_until >= ? AND +watched AND remaining > 0 AND NOT frozen", l.Unit, l.ExpiresAt)
		more, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM lots`+where.String()+`)`, where.Args...)
		if more || err != nil {
			return false, db.Wrap(err, "look for other lots that expire")
		}
	}
	return true, nil
}
