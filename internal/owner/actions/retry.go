package actions

import (
	"context"
	"errors"
	"fmt"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// Retry runs a job now if it is dead or waiting for its next attempt.
func (a Actions) Retry(ctx context.Context, key job.Key) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) { return a.retry(tx, key) })
}

func (a Actions) retry(tx *db.Tx, key job.Key) (Result, error) {
	j, err := db.Maybe(job.Get(tx, key))
	if err != nil || j == nil {
		return Result{Text: "There is nothing left to retry."}, err
	}
	if err := a.canRun(key.Kind); err != nil {
		return Result{}, err
	}
	if j.State == job.Held {
		return Result{}, Refusal("This is held back until its order is paid again.")
	}
	woken, err := job.Retry(tx, key)
	if err != nil || !woken {
		return Result{Text: "This was already queued."}, err
	}
	// The worker raises this alert again if the job dies again.
	if err := alert.Resolve(tx, alert.Dead.For(key.String())); err != nil {
		return Result{}, err
	}
	work, err := a.nameWork(tx, key)
	if err != nil {
		return Result{}, err
	}
	result := Result{Changed: true, Text: "Set to run again: " + work + ".", Job: key, failures: j.Attempts}
	return result, key.Note(tx, history.Action, "The owner retried this.")
}

// RetryEach is Retry for the jobs of one purchase. It skips those that cannot run.
func (a Actions) RetryEach(ctx context.Context, keys []job.Key) (Result, error) {
	if len(keys) == 1 {
		return a.Retry(ctx, keys[0])
	}
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		retried, err := a.retryThoseThatCanRun(tx, keys)
		return resultOfRetrying(retried), err
	})
}

func (a Actions) retryThoseThatCanRun(tx *db.Tx, keys []job.Key) (retried []attempt, err error) {
	for _, key := range keys {
		result, err := a.retry(tx, key)
		if errors.As(err, new(Refusal)) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if result.Changed {
			retried = append(retried, attempt{key, result.failures})
		}
	}
	return retried, nil
}

func resultOfRetrying(retried []attempt) Result {
	if len(retried) == 0 {
		return Result{Text: "There is nothing that can be retried now."}
	}
	return Result{Changed: true, Text: fmt.Sprintf("Set to run again: %d.", len(retried)), retried: retried}
}

// retryBatch is how many jobs RetryAll retries in one transaction. It is small because webhooks wait meanwhile.
const retryBatch = 100

// RetryAll is Retry for every job that can run.
func (a Actions) RetryAll(ctx context.Context) (Result, error) {
	var retried []attempt
	for last := (job.Key{}); ; {
		jobs, err := job.FailedAfter(a.DB.Read(ctx), last, retryBatch)
		if err != nil {
			return Result{}, err
		}
		if len(jobs) == 0 {
			break
		}
		var keys []job.Key
		for _, j := range jobs {
			keys = append(keys, j.Key)
		}
		var woken []attempt
		err = a.DB.Write(ctx, func(tx *db.Tx) (err error) {
			woken, err = a.retryThoseThatCanRun(tx, keys)
			return err
		})
		if err != nil {
			return Result{}, err
		}
		retried = append(retried, woken...)
		last = jobs[len(jobs)-1].Key
	}
	return resultOfRetrying(retried), nil
}

// GiveUp ends a job that is failing or dead. Replay and the resends can bring it back.
func (a Actions) GiveUp(ctx context.Context, key job.Key) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		j, err := db.Maybe(job.Get(tx, key))
		if err != nil || j == nil {
			return Result{Text: "This is no longer being tried."}, err
		}
		kind, err := a.Jobs.Get(key.Kind)
		if err != nil {
			return Result{}, err
		}
		work, err := a.nameWork(tx, key)
		if err != nil {
			return Result{}, err
		}
		if kind.GiveUp != nil {
			err = kind.GiveUp(tx, *j)
		}
		if errors.Is(err, job.ErrUntried) {
			return Result{}, Refusal("This has not failed, and is about to be handled.")
		} else if err != nil {
			return Result{}, err
		}
		if _, err := job.Remove(tx, *j); err != nil {
			return Result{}, err
		}
		if err := alert.ResolveJob(tx, key); err != nil {
			return Result{}, err
		}
		result := Result{Changed: true, Text: "Given up on " + work + ". It will not be tried again unless you ask."}
		return result, key.Note(tx, history.Action, "The owner gave up on this.")
	})
}

// Replay takes an event through the ledger again, which repeats nothing that was done.
func (a Actions) Replay(ctx context.Context, id stripe.ID) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		e, err := inbox.Get(tx, id)
		switch {
		case err != nil:
			return Result{}, err
		case !e.CanReplay():
			return Result{}, Refusal("This event is ignored, and would be again: " + e.Outcome + ".")
		case e.State == inbox.Pending || e.State == inbox.Dead:
			return a.retry(tx, e.Job())
		}
		err = inbox.Replay(tx, e)
		if errors.Is(err, inbox.ErrPruned) {
			return Result{}, Refusal("This event cannot be replayed, because its payload is no longer kept.")
		} else if err != nil {
			return Result{}, err
		}
		result := Result{Changed: true, Text: "Set to be replayed: the event " + string(e.ID) + ".", Job: e.Job()}
		return result, e.Job().Note(tx, history.Action, "The owner replayed this event.")
	})
}
