package rebuild

import (
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
)

// Phase is what a rebuild is working through.
type Phase string

// The phases, in their order.
const (
	Sales  Phase = "sales"  // every sale, with the payloads of its events
	Events Phase = "events" // the events that earlier rules ignored
	Done   Phase = "done"
)

// beforeFirst is the position at which each phase begins.
const beforeFirst = -1

// Progress is how far the latest rebuild has come. It is committed with each
// batch, so a rebuild goes on where it was after a kill.
type Progress struct {
	Rules      int   `json:"rules"` // the ledger.RulesVersion that it derives by
	Phase      Phase `json:"phase"`
	FromStripe bool  `json:"from_stripe"`
	SalesDone  int64 `json:"sales_done"`
	Sales      int64 `json:"sales"`
	Missing    int64 `json:"missing_at_stripe"` // sales that Stripe no longer has

	position int64 // the last key of the phase that is finished
}

// Read returns the progress of the latest rebuild.
func Read(q db.Querier) (Progress, error) {
	p, err := db.One(q, func(p *Progress) []any {
		return []any{&p.Rules, &p.Phase, &p.position, &p.FromStripe, &p.Missing, &p.Sales}
	}, `SELECT rules, phase, position, from_stripe, missing, (SELECT coalesce(max(seq), 0) FROM sales) FROM rebuild`)
	p.SalesDone = p.Sales
	if p.Phase == Sales {
		p.SalesDone = max(p.position, 0)
	}
	return p, db.Wrap(err, "read the rebuild's progress")
}

func (p Progress) save(tx *db.Tx) error {
	err := tx.Exec(`UPDATE rebuild SET rules = ?, phase = ?, position = ?, from_stripe = ?, missing = ?`,
		p.Rules, p.Phase, p.position, p.FromStripe, p.Missing)
	return db.Wrap(err, "save the rebuild's progress")
}

// samePlace reports whether two readings of the progress are of the same batch.
func (p Progress) samePlace(other Progress) bool {
	return p.Rules == other.Rules && p.FromStripe == other.FromStripe && p.Phase == other.Phase && p.position == other.position
}

// begin starts a rebuild, unless the same one is under way already.
func begin(tx *db.Tx, fromStripe bool) error {
	p, err := Read(tx)
	if err != nil {
		return err
	}
	if p.Phase != Done && p.Rules == ledger.RulesVersion && p.FromStripe == fromStripe {
		return nil
	}
	return Progress{Rules: ledger.RulesVersion, Phase: Sales, position: beforeFirst, FromStripe: fromStripe}.save(tx)
}

// Resume is for a server that is starting. It queues a rebuild if one was left
// unfinished, or if the ledger was derived by other rules than this version's.
func Resume(tx *db.Tx, hasKey bool) error {
	p, err := Read(tx)
	if err != nil {
		return err
	}
	unfinished := p.Phase != Done
	if !unfinished && p.Rules == ledger.RulesVersion {
		return nil
	}
	used, err := db.Value[bool](tx, `SELECT EXISTS (SELECT 1 FROM events) OR EXISTS (SELECT 1 FROM sales)`)
	if err != nil {
		return db.Wrap(err, "look for anything to rebuild")
	}
	if !used {
		return Progress{Rules: ledger.RulesVersion, Phase: Done}.save(tx)
	}
	if err := begin(tx, unfinished && p.FromStripe && hasKey); err != nil {
		return err
	}
	return job.Add(tx, job.Key{Kind: job.Rebuild}, tx.Now)
}
