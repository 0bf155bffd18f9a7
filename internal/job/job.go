// Package job is the queue of unfinished work. Packages add jobs to it in the
// transaction that makes the work necessary, and the root's worker runs them.
package job

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job/history"
)

// State is where a job stands. A finished job is deleted.
type State string

// The states of a job.
const (
	Ready   State = "ready"   // runs at RunAt
	Blocked State = "blocked" // waits for an earlier job of its lane
	Held    State = "held"    // set aside, and lets its lane pass
	Dead    State = "dead"    // given up on, until someone retries it
)

// Key names a job.
type Key struct {
	Kind    Kind
	Subject int64
}

func (k Key) String() string { return string(k.Kind) + "-" + strconv.FormatInt(k.Subject, 10) }

// ParseKey reads what Key.String wrote.
func ParseKey(s string) (Key, error) {
	kind, number, _ := strings.Cut(s, "-")
	subject, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return Key{}, fmt.Errorf("%q does not name a job", s)
	}
	return Key{Kind(kind), subject}, nil
}

// Note adds an entry to the history of the job's subject.
func (k Key) Note(tx *db.Tx, kind history.Kind, text string) error {
	return history.Add(tx, history.Topic(k.Kind), k.Subject, kind, text)
}

// Job is a piece of unfinished work.
type Job struct {
	Key
	State        State
	Lane         string // jobs of one lane run one at a time, in order; empty for none
	Urgent       bool   // a buyer is waiting for it; see Descriptor.UrgentSlots
	QueuedAt     time.Time
	RunAt        time.Time
	Attempts     int // that have failed
	FailingSince time.Time
	FailedAt     time.Time     // the latest failure, or zero if the time since then was not spent trying
	Tried        time.Duration // for how long it had been tried at that failure
	LastError    string
	Preloaded    []byte // see Descriptor.Preload
}

// The time that a job has been tried for is read in nanoseconds, as a time.Duration counts it.
const columns = `kind, subject, state, lane, queued_ms, run_ms, attempts, failing_ms, failed_ms,
	tried_ms * 1000000, last_error, urgent`

// Select begins a query whose rows Fields scans.
const Select = `SELECT ` + columns + ` FROM jobs `

// Fields lists where the columns of Select go.
func Fields(j *Job) []any {
	return []any{&j.Kind, &j.Subject, &j.State, db.Text(&j.Lane), db.Time(&j.QueuedAt), db.Time(&j.RunAt),
		&j.Attempts, db.Time(&j.FailingSince), db.Time(&j.FailedAt), &j.Tried, &j.LastError, &j.Urgent}
}

// Finish commits a job's effect together with its completion.
type Finish func(effect func(tx *db.Tx) error) error

// A Runner does one job: first whatever needs the network, then finish. If it
// returns an error the job is tried again later. The owner reads that error, so
// it says what happened in plain words and holds no secret.
type Runner func(ctx context.Context, j Job, finish Finish) error

// Failure is an error that says how to retry.
type Failure struct {
	Err        error
	Permanent  bool          // trying again cannot help: the job is dead at once
	RetryAfter time.Duration // wait at least this long
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Permanent marks an error that trying again cannot mend.
func Permanent(err error) error { return &Failure{Err: err, Permanent: true} }
