package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/outbox/alert"
)

const (
	pollEvery  = time.Second    // commits wake the worker; polling finds those of other processes
	maxBackoff = time.Hour      // between two attempts
	maxWait    = 24 * time.Hour // the most that another server's Retry-After can ask for
	warnAfter  = time.Hour      // of failing, before the owner is told
	deadAfter  = 72 * time.Hour // of failing, as long as Stripe itself keeps trying
	drainTime  = 5 * time.Second
)

// worker runs the jobs table.
//
//	ready ──succeeds──▶ deleted, in the commit that records its effect
//	ready ──fails─────▶ ready again later, with the error kept
//	ready ──runs out──▶ dead ──retried or redelivered──▶ ready
//
// Only one server has the file open, so a claim lives in memory alone: after a
// crash every unfinished job is simply ready.
type worker struct {
	store     *store
	log       *slog.Logger
	alerts    alert.Board
	retryBase time.Duration
	queues    []queue
}

// A queue is the jobs of one kind.
type queue struct {
	kind    job.Kind
	what    string // what its jobs do, for the owner to read
	run     job.Runner
	slots   int  // how many run at once
	refill  int  // how many slots must be free before it looks for more jobs
	forever bool // its jobs are never given up on
}

// run works until ctx ends, then gives the running jobs drainTime to finish.
func (w *worker) run(ctx context.Context) {
	jobCtx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTime, interrupt) })

	var queues sync.WaitGroup
	for _, q := range w.queues {
		queues.Go(func() { w.serve(ctx, jobCtx, q) })
	}
	queues.Wait()
}

// resumeJobs makes failing jobs due now: a restart often brings the fix.
func resumeJobs(tx *db.Tx) error {
	return tx.Exec(`UPDATE jobs SET run_ms = min(run_ms, ?) WHERE attempts > 0 AND state = 'ready'`, tx.Now.UnixMilli())
}

// serve keeps a queue's slots busy.
func (w *worker) serve(ctx, jobCtx context.Context, q queue) {
	running := map[int64]string{} // the lane of each subject
	ended := make(chan int64, q.slots)
	var runners sync.WaitGroup
	defer runners.Wait()

	for ctx.Err() == nil {
		// Claims are dropped before the table is read, never after: a job that
		// ended meanwhile would still be among the rows, and run twice.
		for len(ended) > 0 {
			delete(running, <-ended)
		}
		changed, wait := w.store.Changed(), pollEvery
		if free := q.slots - len(running); free >= max(q.refill, 1) {
			var due []job.Job
			due, wait = w.due(q.kind, running, free)
			for _, j := range due {
				running[j.Subject] = j.Lane
				runners.Go(func() {
					w.attempt(ctx, jobCtx, q, j)
					ended <- j.Subject
				})
			}
		}
		select {
		case subject := <-ended:
			delete(running, subject)
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// due returns up to n jobs whose time has come and whose lane is free, and how
// long to wait before looking again. A small payload comes with its job, since
// reading many in one query costs a fraction of reading each by itself.
func (w *worker) due(kind job.Kind, running map[int64]string, n int) ([]job.Job, time.Duration) {
	lanes := slices.DeleteFunc(slices.Collect(maps.Values(running)), func(lane string) bool { return lane == "" })
	jobs, err := db.All(w.store.Read(context.Background()), func(j *job.Job) []any { return append(job.Fields(j), &j.Payload) },
		`SELECT `+job.Columns+`, (SELECT body FROM payloads WHERE kind = 'event' AND event = subject AND length(body) <= 8192)
		FROM jobs WHERE kind = ? AND state = 'ready'
			AND subject NOT IN (SELECT value FROM json_each(?))
			AND (lane IS NULL OR lane NOT IN (SELECT value FROM json_each(?)))
		ORDER BY run_ms, subject LIMIT ? + 0`, // a bare parameter there has SQLite plan the query again each time
		string(kind), db.JSON{V: slices.Collect(maps.Keys(running))}, db.JSON{V: lanes}, n)
	if err != nil {
		w.log.Error("cannot read the jobs table", "error", err)
	}
	now := w.store.Now()
	for i, j := range jobs {
		if j.RunAt.After(now) {
			return jobs[:i], min(j.RunAt.Sub(now), pollEvery)
		}
	}
	return jobs, pollEvery
}

// errWithdrawn rolls back the effect of a job that the owner dismissed while it ran.
var errWithdrawn = errors.New("the job was withdrawn")

// attempt runs a job once, and records its failure if it fails.
func (w *worker) attempt(ctx, jobCtx context.Context, q queue, j job.Job) {
	err := w.safely(jobCtx, q, j)
	if err == nil || errors.Is(err, errWithdrawn) || jobCtx.Err() != nil {
		return // a job cut short by shutdown has not failed, and resumes at the next start
	}
	w.log.Warn("job failed", "job", j.String(), "attempt", j.Attempts+1, "error", err.Error())
	// The job stays claimed until its failure is on disk. Otherwise a full disk
	// would have it run, and send, again and again without pause.
	for w.store.writeBehind(jobCtx, func(tx *db.Tx) error { return w.fail(tx, q, j.Key, err) }) != nil && clock.Sleep(ctx, pollEvery) == nil {
	}
}

// safely runs a job so that a panic fails that job alone.
func (w *worker) safely(ctx context.Context, q queue, j job.Job) (err error) {
	defer func() {
		if p := recover(); p != nil {
			w.log.Error("job panicked", "job", j.String(), "panic", p, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return q.run(ctx, j, func(effect func(*db.Tx) error) error { return w.finish(ctx, j, effect) })
}

// finish commits a job's effect and its deletion as one. While the disk is full
// it keeps trying, because the job may have sent something that must not be sent again.
func (w *worker) finish(ctx context.Context, j job.Job, effect func(*db.Tx) error) error {
	for {
		err := w.store.writeBehind(context.WithoutCancel(ctx), func(tx *db.Tx) error {
			if there, err := job.Remove(tx, j); err != nil {
				return err
			} else if !there {
				return errWithdrawn
			}
			if j.Attempts > 0 {
				if err := alert.ResolveJob(tx, j.Key); err != nil {
					return err
				}
			}
			return effect(tx)
		})
		if !db.Unwritable(err) || clock.Sleep(ctx, pollEvery) != nil {
			return err
		}
	}
}

// fail sets a job's next attempt, or gives up on it where the owner will see.
func (w *worker) fail(tx *db.Tx, q queue, key job.Key, cause error) error {
	j, err := job.Get(tx, key)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if j.FailingSince.IsZero() {
		j.FailingSince = tx.Now
	}
	failure, ok := errors.AsType[*job.Failure](cause)
	if !ok {
		failure = new(job.Failure)
	}
	failingFor := tx.Now.Sub(j.FailingSince)
	dead := !q.forever && (failure.Permanent || failingFor >= deadAfter)
	wait := max(backoff(w.retryBase, j.Attempts), min(failure.RetryAfter, maxWait))
	text := fmt.Sprintf("%.1000s", cause)

	err = tx.Exec(`UPDATE jobs SET attempts = attempts + 1, failing_ms = ?, last_error = ?, run_ms = ?, state = iif(?, 'dead', state)
		WHERE kind = ? AND subject = ?`, j.FailingSince.UnixMilli(), text, tx.Now.Add(wait).UnixMilli(), dead, key.Kind, key.Subject)
	if err != nil {
		return err
	}
	if err := key.Note(tx, history.Failed, text); err != nil || j.State == job.Held {
		return err // a job that was held while it ran is no longer being tried
	}

	// A failing job's alert is raised at once and falls due in an hour, so it
	// is on time however long the next attempt is put off.
	a := alert.Alert{Kind: alert.Failing, About: key.String(), ShowAt: j.FailingSince.Add(warnAfter),
		Text: fmt.Sprintf("%s keeps failing: %s", q.what, text)}
	if dead {
		if err := alert.Resolve(tx, a.ID()); err != nil {
			return err
		}
		a.Kind, a.ShowAt, a.Text = alert.Dead, tx.Now, fmt.Sprintf("%s has stopped until you retry it: %s", q.what, text)
	}
	if key.Kind != job.OwnerMail && key.Kind != job.Digest { // a failing alert raises no mail
		a.MailAt = a.ShowAt
	}
	if dead {
		return w.alerts.Renew(tx, a)
	}
	return w.alerts.Raise(tx, a)
}

// backoff doubles with each failure, up to maxBackoff. The jitter keeps jobs
// that failed together from all coming back together.
func backoff(base time.Duration, failures int) time.Duration {
	wait := base
	for ; failures > 0 && wait < maxBackoff; failures-- {
		wait *= 2
	}
	wait = min(wait, maxBackoff)
	return wait - rand.N(wait/5+1)
}
