package job

import (
	"errors"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job/history"
)

// Add queues a job to run at a time. If it is queued already, it runs at the
// earlier of the two times.
func Add(tx *db.Tx, key Key, at time.Time) error {
	err := tx.Exec(`INSERT INTO jobs (kind, subject, state, queued_ms, run_ms) VALUES (?, ?, 'ready', ?, ?)
		ON CONFLICT DO UPDATE SET run_ms = min(run_ms, excluded.run_ms)`,
		string(key.Kind), key.Subject, tx.Now.UnixMilli(), at.UnixMilli())
	return db.Wrap(err, "queue job %s", key)
}

// AddToLane queues a job to run after the earlier jobs of its lane.
func AddToLane(tx *db.Tx, key Key, lane string) error {
	err := tx.Exec(`INSERT INTO jobs (kind, subject, state, lane, queued_ms, run_ms) VALUES (?1, ?2, 'blocked', ?3, ?4, ?4)
		ON CONFLICT DO NOTHING`, key.Kind, key.Subject, lane, tx.Now.UnixMilli())
	if err != nil {
		return db.Wrap(err, "queue job %s", key)
	}
	return advance(tx, lane)
}

// Hurry makes a job urgent. It does nothing if there is no such job.
func Hurry(tx *db.Tx, key Key) error {
	err := tx.Exec(`UPDATE jobs SET urgent = 1 WHERE kind = ? AND subject = ?`, string(key.Kind), key.Subject)
	return db.Wrap(err, "hurry job %s", key)
}

// HurryLanes makes every job of some lanes urgent, since the last can only run after the others.
func HurryLanes(tx *db.Tx, lanes ...string) error {
	err := tx.Exec(`UPDATE jobs SET urgent = 1 WHERE lane IN (SELECT value FROM json_each(?)) AND NOT urgent`,
		db.JSON{V: lanes})
	return db.Wrap(err, "hurry the lanes %v", lanes)
}

// advance makes the first job of a lane ready and blocks the others.
func advance(tx *db.Tx, lane string) error {
	if lane == "" {
		return nil
	}
	err := tx.Exec(`WITH head AS (SELECT min(subject) AS subject FROM jobs WHERE lane = ?1 AND state IN ('ready', 'blocked'))
		UPDATE jobs SET state = iif(state = 'ready', 'blocked', 'ready')
		WHERE lane = ?1 AND state = iif(subject = (SELECT subject FROM head), 'blocked', 'ready')`, lane)
	return db.Wrap(err, "advance lane %s", lane)
}

// JoinLanes moves the jobs of one lane into another.
func JoinLanes(tx *db.Tx, from, to string) error {
	moved, err := tx.Change(`UPDATE jobs SET lane = ? WHERE lane = ?`, to, from)
	if err != nil || moved == 0 {
		return db.Wrap(err, "move lane %s into %s", from, to)
	}
	return advance(tx, to)
}

// Hold sets a job of a lane aside, or with held false gives it its place back.
// It does nothing if there is no such job.
func Hold(tx *db.Tx, key Key, held bool) error {
	lane, err := db.Value[string](tx, `UPDATE jobs SET state = iif(?1, 'held', 'blocked'), run_ms = ?2, failed_ms = 0
		WHERE kind = ?3 AND subject = ?4 AND (state = 'held') <> ?1 RETURNING lane`,
		held, tx.Now.UnixMilli(), key.Kind, key.Subject)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	} else if err != nil {
		return db.Wrap(err, "hold or release job %s", key)
	}
	return advance(tx, lane)
}

// Remove deletes a job and lets its lane move on. It reports whether the job
// was still there.
func Remove(tx *db.Tx, j Job) (bool, error) {
	if j.Lane != "" {
		// The lane may have been joined to another since j was read.
		current, err := db.Maybe(Get(tx, j.Key))
		if err != nil || current == nil {
			return false, db.Wrap(err, "read job %s", j.Key)
		}
		j = *current
	}
	deleted, err := tx.Change(`DELETE FROM jobs WHERE kind = ? AND subject = ?`, string(j.Kind), j.Subject)
	if err != nil || deleted == 0 {
		return false, db.Wrap(err, "delete job %s", j.Key)
	}
	return true, advance(tx, j.Lane)
}

// RemoveAll deletes every job of a kind.
func RemoveAll(tx *db.Tx, kind Kind) error {
	return db.Wrap(tx.Exec(`DELETE FROM jobs WHERE kind = ?`, kind), "delete the %s jobs", kind)
}

// MarkStarted records that an attempt at a job is about to begin. Finishing the
// job, RecordFailure and ForgetStarts each take the mark away.
func MarkStarted(tx *db.Tx, key Key) error {
	err := tx.Exec(`UPDATE jobs SET started = 1 WHERE kind = ? AND subject = ?`, key.Kind, key.Subject)
	return db.Wrap(err, "mark job %s as started", key)
}

// Started lists the jobs whose marked attempt has not ended.
func Started(q db.Querier) ([]Key, error) {
	keys, err := db.All(q, func(k *Key) []any { return []any{&k.Kind, &k.Subject} }, `SELECT kind, subject FROM jobs WHERE started`)
	return keys, db.Wrap(err, "list the started jobs")
}

// ForgetStarts takes every job's mark away.
func ForgetStarts(tx *db.Tx) error {
	return db.Wrap(tx.Exec(`UPDATE jobs SET started = 0 WHERE started`), "unmark the started jobs")
}

// RecordFailure stores a job's state, attempts and error after an attempt that failed.
func RecordFailure(tx *db.Tx, j Job) error {
	err := tx.Exec(`UPDATE jobs SET state = ?, attempts = ?, failing_ms = ?, failed_ms = ?, tried_ms = ?,
		last_error = ?, run_ms = ?, started = 0 WHERE kind = ? AND subject = ?`,
		j.State, j.Attempts, j.FailingSince.UnixMilli(), tx.Now.UnixMilli(), j.Tried.Milliseconds(),
		j.LastError, j.RunAt.UnixMilli(), j.Kind, j.Subject)
	if err != nil {
		return db.Wrap(err, "record the failure of job %s", j.Key)
	}
	return j.Note(tx, history.Failed, j.LastError)
}

// Retry runs a job now if it is dead or waiting for a retry, and reports whether
// it was. A dead job gets its full time for retries again.
func Retry(tx *db.Tx, key Key) (bool, error) {
	woken, err := tx.Change(`UPDATE jobs SET run_ms = ?1, failing_ms = iif(state = 'dead', 0, failing_ms),
		failed_ms = iif(state = 'dead', 0, failed_ms), tried_ms = iif(state = 'dead', 0, tried_ms), state = 'ready'
		WHERE kind = ?2 AND subject = ?3 AND attempts > 0 AND (state = 'dead' OR state = 'ready' AND run_ms > ?1)`,
		tx.Now.UnixMilli(), key.Kind, key.Subject)
	return woken > 0, db.Wrap(err, "retry job %s", key)
}

// RetryFailing makes every job that waits for a retry due now.
func RetryFailing(tx *db.Tx) error {
	err := tx.Exec(`UPDATE jobs SET run_ms = min(run_ms, ?) WHERE attempts > 0 AND state = 'ready'`, tx.Now.UnixMilli())
	return db.Wrap(err, "retry the failing jobs")
}

// BlankErrors replaces the text of a job's latest error, and of those in its history.
func BlankErrors(tx *db.Tx, key Key, replacement string) error {
	err := tx.Exec(`UPDATE jobs SET last_error = ? WHERE kind = ? AND subject = ? AND last_error <> ''`, replacement, key.Kind, key.Subject)
	if err != nil {
		return db.Wrap(err, "blank the error of job %s", key)
	}
	return history.BlankFailures(tx, history.Topic(key.Kind), key.Subject, replacement)
}
