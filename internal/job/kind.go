package job

import (
	"errors"
	"fmt"
	"time"

	"paidonce/internal/db"
)

// Kind says what a job does, and so which table its subject is a row of. The
// names are stored in the database and shown in `paidonce status`.
type Kind string

// The kinds of job. Each has a Descriptor in the package that does its work.
const (
	Event     Kind = "event"      // apply an event to the ledger
	Callback  Kind = "callback"   // deliver a message to the shop's app
	Mail      Kind = "mail"       // send a mail to a buyer
	OwnerMail Kind = "owner_mail" // send a digest to the owner
	Digest    Kind = "digest"     // gather alerts into a digest; its subject is 0
	Rebuild   Kind = "rebuild"    // derive the next part of the ledger afresh; its subject is 0
	Refresh   Kind = "refresh"    // derive again the next sales that depend on something that changed
	Expiry    Kind = "expiry"     // tell of the balances that have run out by expiring; its subject is 0
	Access    Kind = "access"     // record that a subscription's access has run out; its subject is the sale
)

// A Descriptor holds all that the worker, the owner's pages and an erasure need
// to know about one kind of job.
type Descriptor struct {
	Kind Kind

	// Title names one such job at the start of a sentence: "A mail to a buyer".
	Title string
	// StuckTitle is the headline over one that is failing or dead.
	StuckTitle string

	// MissingSetting names the setting that these jobs need, if the shop lacks
	// it. They then stay in the table and do not run.
	MissingSetting string

	// Run does one job.
	Run Runner
	// Slots is how many of these jobs run at once. Each kind has slots of its
	// own, so that trouble with one kind delays no other.
	Slots int
	// UrgentSlots is how many urgent jobs can run at once while others fill those slots.
	UrgentSlots int
	// SpareSlots is how many more can run while those in the ordinary slots hang, and
	// Stall is how long an attempt runs before it is taken to hang. See Slots.
	SpareSlots int
	Stall      time.Duration
	// Refill is how many slots must be free before the worker looks for more
	// jobs. A busy kind saves queries by claiming many at a time.
	Refill int
	// Preload is an optional SQL expression over the jobs table. Its value is
	// read together with each job that is claimed, and becomes Job.Preloaded.
	Preload string

	// Sends is set if a job sends something that must not be sent again. The
	// worker then waits out a full disk in order to record that it was sent.
	Sends bool
	// Forever is set if a job is retried until it succeeds or the owner gives it up.
	Forever bool
	// Unmailed is set if a failure must not be mailed to the owner, because
	// mailing the owner is the very thing that fails.
	Unmailed bool

	// About finds what a job concerns. It is nil if jobs concern nothing in particular.
	About func(q db.Querier, subject int64) (About, error)
	// GiveUp records that the owner has ended a job that did not succeed. It
	// may return ErrUntried. It is nil if there is nothing to record.
	GiveUp func(tx *db.Tx, j Job) error
	// Erase deletes what these jobs keep about the buyer of a sale. It returns
	// the subjects of the sale's jobs, finished or not, so that their errors can
	// be blanked too. It is nil if these jobs never handle a buyer's details.
	Erase func(tx *db.Tx, sale int64) (subjects []int64, err error)
}

// About is what a job concerns. Fields that do not apply are zero.
type About struct {
	Sale    int64
	Event   string // the ID of a Stripe event
	Message string // the ID of a message to the shop's app
	Mail    int64  // the seq of a mail

	// Consequence tells the owner what is at stake while the job is stuck.
	Consequence string
}

// ErrUntried reports that a job cannot be given up before it has had a chance to run.
var ErrUntried = errors.New("the job has not been tried yet")

// Table is the descriptors of all the kinds of job.
type Table []Descriptor

// Get returns the descriptor of a kind. An unknown kind is an error.
func (t Table) Get(kind Kind) (Descriptor, error) {
	for _, d := range t {
		if d.Kind == kind {
			return d, nil
		}
	}
	return Descriptor{}, fmt.Errorf("this version of paidonce does not know jobs of the kind %q", kind)
}

// About finds what a job concerns.
func (t Table) About(q db.Querier, key Key) (About, error) {
	d, err := t.Get(key.Kind)
	if err != nil || d.About == nil {
		return About{}, err
	}
	about, err := d.About(q, key.Subject)
	if err != nil {
		return About{}, fmt.Errorf("find what job %s is about: %w", key, err)
	}
	return about, nil
}

// Check returns an error if the jobs table holds a kind that t lacks. Nothing would ever run such a job.
func (t Table) Check(q db.Querier) error {
	kinds, err := db.All(q, db.Self[Kind], `SELECT DISTINCT kind FROM jobs`)
	if err != nil {
		return fmt.Errorf("list the kinds of job: %w", err)
	}
	for _, kind := range kinds {
		if _, err := t.Get(kind); err != nil {
			return err
		}
	}
	return nil
}
