package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/outbox/alert"
)

const (
	pollEvery  = time.Second    // commits wake the worker; polling finds those of other processes
	maxBackoff = time.Hour      // between two attempts
	maxWait    = 24 * time.Hour // the most that another server's Retry-After can ask for
	warnAfter  = time.Hour      // of trying, before the owner is told
	deadAfter  = 72 * time.Hour // of trying, as long as Stripe itself keeps trying
	drainTime  = 5 * time.Second
)

// worker runs the jobs table.
//
//	ready ──succeeds──▶ deleted, in the commit that records its effect
//	ready ──fails─────▶ ready again later, with the error kept
//	ready ──runs out──▶ dead ──retried or redelivered──▶ ready
//
// Only one server has the file open, so a claim lives in memory alone: after a
// crash every unfinished job is simply ready. The exception is a job that was
// queued before this server started, since it may be what killed the last one.
// Its start is committed before it runs, and a start with no end counts as a
// failed attempt. Such a job therefore backs off, and the owner hears of it.
type worker struct {
	store     *store
	log       *slog.Logger
	alerts    alert.Board
	retryBase time.Duration
	kinds     job.Table
	startedAt time.Time
	awake     job.Wakefulness
}

var errProcessDied = errors.New("paidonce stopped without warning while this was running; " +
	"if that happens again, this job may be the cause")

// resume takes over the jobs that the previous server left.
func (w *worker) resume(tx *db.Tx) error {
	w.startedAt = tx.Now
	if err := w.kinds.Check(tx); err != nil {
		return err
	}
	interrupted, err := job.Started(tx)
	if err != nil {
		return err
	}
	// A restart often brings the fix for whatever was failing. But if a job may have killed the process, all keep
	// their waits. Otherwise two such jobs would take turns, each made due by the restart that the other caused.
	if len(interrupted) == 0 {
		return job.RetryFailing(tx)
	}
	for _, key := range interrupted {
		kind, err := w.kinds.Get(key.Kind)
		if err != nil {
			return err
		}
		if err := w.fail(tx, kind, key, errProcessDied); err != nil {
			return err
		}
	}
	return nil
}

// run works until ctx ends, then gives the running jobs drainTime to finish.
func (w *worker) run(ctx context.Context) {
	jobCtx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTime, interrupt) })

	var queues sync.WaitGroup
	for _, kind := range w.kinds {
		if kind.MissingSetting == "" {
			queues.Go(func() { w.serve(ctx, jobCtx, kind) })
		}
	}
	queues.Wait()

	// A job that shutdown cut short has not failed, and resumes at the next start.
	if err := w.store.Write(context.WithoutCancel(ctx), job.ForgetStarts); err != nil {
		w.log.Error("cannot record a clean stop", "error", err)
	}
}

// ending is the end of an attempt at a job.
type ending struct {
	subject   int64
	succeeded bool
}

// serve keeps the slots of one kind of job busy.
func (w *worker) serve(ctx, jobCtx context.Context, kind job.Descriptor) {
	slots := job.NewSlots(kind)
	ended := make(chan ending, kind.Slots+kind.UrgentSlots+kind.SpareSlots)
	release := func(e ending) { slots.Release(e.subject, e.succeeded, time.Now()) }
	var runners sync.WaitGroup
	defer runners.Wait()

	for ctx.Err() == nil {
		w.awake.Observe(w.store.Now())
		// Claims are dropped before the table is read, never after: a job that
		// ended meanwhile would still be among the rows, and run twice.
		for len(ended) > 0 {
			release(<-ended)
		}
		changed := w.store.Changed()
		claimed, wait := w.claim(kind, slots)
		for _, j := range claimed {
			runners.Go(func() { ended <- ending{j.Subject, w.attempt(ctx, jobCtx, kind, j)} })
		}
		select {
		case e := <-ended:
			release(e)
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// claim gives slots to the jobs that can start now. It returns them, and how long to wait before looking again.
func (w *worker) claim(kind job.Descriptor, slots *job.Slots) (claimed []job.Job, wait time.Duration) {
	now := time.Now()
	wait = pollEvery
	if free := slots.Free(); free >= max(kind.Refill, 1) {
		claimed, wait = w.due(job.Next, kind, slots.Running(), free)
		for _, j := range claimed {
			slots.Take(j, now)
		}
	}
	if free := slots.FreeForUrgent(); free > 0 {
		urgent, urgentIn := w.due(job.NextUrgent, kind, slots.Running(), free)
		for _, j := range urgent {
			slots.TakeUrgent(j, now)
		}
		claimed, wait = append(claimed, urgent...), min(wait, urgentIn)
	}
	spareIn, needed := slots.SpareIn(now)
	if !needed {
		return claimed, wait
	}
	if spareIn > 0 {
		return claimed, min(wait, spareIn)
	}
	// A spare slot goes to the newest job, since the older ones are the likeliest to hang as their neighbours do.
	newest, err := job.NewestUntried(w.store.Read(context.Background()), kind, slots.Running(), w.store.Now())
	if err != nil {
		w.log.Error("cannot read the jobs table", "error", err)
	}
	if newest == nil {
		slots.PassSpare(now)
	} else {
		slots.TakeSpare(*newest, now)
		claimed = append(claimed, *newest)
	}
	return claimed, min(wait, kind.Stall)
}

// A jobQuery is job.Next or job.NextUrgent.
type jobQuery func(q db.Querier, kind job.Descriptor, running []job.Job, n int) ([]job.Job, error)

// due returns up to n jobs whose time has come and whose lane is free, and how
// long to wait before looking again.
func (w *worker) due(next jobQuery, kind job.Descriptor, running []job.Job, n int) ([]job.Job, time.Duration) {
	jobs, err := next(w.store.Read(context.Background()), kind, running, n)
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

// attempt runs a job once and reports whether it succeeded. It records a failure.
func (w *worker) attempt(ctx, jobCtx context.Context, kind job.Descriptor, j job.Job) bool {
	if !j.QueuedAt.After(w.startedAt) {
		if err := w.persist(ctx, func(tx *db.Tx) error { return job.MarkStarted(tx, j.Key) }); err != nil {
			return false
		}
	}
	cause := w.safely(jobCtx, kind, j)
	if cause == nil || errors.Is(cause, errWithdrawn) || jobCtx.Err() != nil {
		return cause == nil
	}
	w.log.Warn("job failed", "job", j.String(), "attempt", j.Attempts+1, "error", cause.Error())
	// The job stays claimed until its failure is on disk. Otherwise a full disk
	// would have it run, and send, again and again without pause.
	_ = w.persist(ctx, func(tx *db.Tx) error { return w.fail(tx, kind, j.Key, cause) })
	return false
}

// persist tries a write until it succeeds or ctx ends. It tries at least once.
func (w *worker) persist(ctx context.Context, fn func(*db.Tx) error) error {
	for {
		if err := w.store.writeBehind(context.WithoutCancel(ctx), fn); err == nil {
			return nil
		}
		if err := clock.Sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
}

// safely runs a job so that a panic fails that job alone.
func (w *worker) safely(ctx context.Context, kind job.Descriptor, j job.Job) (err error) {
	defer func() {
		if p := recover(); p != nil {
			w.log.Error("job panicked", "job", j.String(), "panic", p, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return kind.Run(ctx, j, func(effect func(*db.Tx) error) error { return w.finish(ctx, kind, j, effect) })
}

// finish commits a job's effect and its deletion as one. If the job has sent
// something, it waits out a full disk, because failing would send that again.
func (w *worker) finish(ctx context.Context, kind job.Descriptor, j job.Job, effect func(*db.Tx) error) error {
	complete := func(tx *db.Tx) error {
		removed, err := job.Remove(tx, j)
		if err != nil {
			return err
		}
		// What was sent cannot be called back, so it is recorded even if the owner has given up meanwhile.
		if !removed && !kind.Sends {
			return errWithdrawn
		}
		if j.Attempts > 0 {
			if err := alert.ResolveJob(tx, j.Key); err != nil {
				return err
			}
		}
		return effect(tx)
	}
	write := w.store.writeBehind
	if j.Urgent {
		write = w.store.Write
	}
	for {
		err := write(context.WithoutCancel(ctx), complete)
		if !kind.Sends || !db.Unwritable(err) {
			return err
		}
		if clock.Sleep(ctx, pollEvery) != nil {
			return err
		}
	}
}

// fail sets the time of a job's next attempt, or marks the job as dead.
func (w *worker) fail(tx *db.Tx, kind job.Descriptor, key job.Key, cause error) error {
	j, err := job.Get(tx, key)
	if errors.Is(err, db.ErrNotFound) {
		return nil // the owner gave it up while it ran
	} else if err != nil {
		return err
	}
	failure, ok := errors.AsType[*job.Failure](cause)
	if !ok {
		failure = new(job.Failure)
	}
	if j.FailingSince.IsZero() {
		j.FailingSince = tx.Now
	}
	j.Tried = j.TriedUntil(tx.Now, w.awake.Observe(tx.Now))
	if !kind.Forever && (failure.Permanent || j.Tried >= deadAfter) {
		j.State = job.Dead
	}
	wait := backoff(w.retryBase, j.Attempts)
	if j.Tried < warnAfter {
		wait = min(wait, warnAfter-j.Tried) // The attempt that decides on the warning is on time.
	}
	j.RunAt = tx.Now.Add(max(wait, min(failure.RetryAfter, maxWait)))
	j.Attempts++
	j.LastError = fmt.Sprintf("%.2000s", cause)
	if err := job.RecordFailure(tx, j); err != nil {
		return err
	}
	if j.State == job.Held {
		return nil // it was held while it ran, and is no longer being tried
	}
	return w.alertOwner(tx, kind, j)
}

// alertOwner raises the alert about a job that has just failed.
func (w *worker) alertOwner(tx *db.Tx, kind job.Descriptor, j job.Job) error {
	// The warning waits for an attempt that fails after warnAfter, since an alert that was set for a time would
	// also fall due during sleep. It is set ahead only if the other side has put that attempt off.
	warnAt := tx.Now.Add(max(warnAfter-j.Tried, 0))
	if j.State != job.Dead && j.Tried < warnAfter && !j.RunAt.After(warnAt) {
		return nil
	}
	raise := w.alerts.Raise
	a := alert.Alert{
		Kind:   alert.Failing,
		About:  j.String(),
		ShowAt: warnAt,
		Text:   fmt.Sprintf("%s keeps failing: %s", kind.Title, j.LastError),
	}
	if j.State == job.Dead {
		if err := alert.Resolve(tx, a.ID()); err != nil {
			return err
		}
		raise = w.alerts.Renew
		a.Kind, a.ShowAt = alert.Dead, tx.Now
		a.Text = fmt.Sprintf("%s has stopped until you retry it: %s", kind.Title, j.LastError)
	}
	if !kind.Unmailed {
		a.MailAt = a.ShowAt
	}
	return raise(tx, a)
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
