package job

import (
	"errors"
	"time"

	"paidonce/internal/db"
)

// Add queues a job to run at a time. If it is queued already, it runs at the
// earlier of the two times.
func Add(tx *db.Tx, key Key, at time.Time) error {
	return tx.Exec(`INSERT INTO jobs (kind, subject, state, queued_ms, run_ms) VALUES (?, ?, 'ready', ?, ?)
		ON CONFLICT DO UPDATE SET run_ms = min(run_ms, excluded.run_ms)`,
		string(key.Kind), key.Subject, tx.Now.UnixMilli(), at.UnixMilli())
}

// AddToLane queues a job to run after the earlier jobs of its lane.
func AddToLane(tx *db.Tx, key Key, lane string) error {
	err := tx.Exec(`INSERT INTO jobs (kind, subject, state, lane, queued_ms, run_ms) VALUES (?1, ?2, 'blocked', ?3, ?4, ?4)
		ON CONFLICT DO NOTHING`, key.Kind, key.Subject, lane, tx.Now.UnixMilli())
	if err != nil {
		return err
	}
	return advance(tx, lane)
}

// advance makes the first job of a lane ready and blocks the others.
func advance(tx *db.Tx, lane string) error {
	if lane == "" {
		return nil
	}
	return tx.Exec(`WITH head AS (SELECT min(subject) AS subject FROM jobs WHERE lane = ?1 AND state IN ('ready', 'blocked'))
		UPDATE jobs SET state = iif(state = 'ready', 'blocked', 'ready')
		WHERE lane = ?1 AND state = iif(subject = (SELECT subject FROM head), 'blocked', 'ready')`, lane)
}

// JoinLanes moves the jobs of one lane into another.
func JoinLanes(tx *db.Tx, from, to string) error {
	if n, err := tx.Change(`UPDATE jobs SET lane = ? WHERE lane = ?`, to, from); n == 0 || err != nil {
		return err
	}
	return advance(tx, to)
}

// Hold sets a job of a lane aside, or with held false gives it its place back.
// It does nothing if there is no such job.
func Hold(tx *db.Tx, key Key, held bool) error {
	lane, err := db.Value[string](tx, `UPDATE jobs SET state = iif(?1, 'held', 'blocked'), run_ms = ?2
		WHERE kind = ?3 AND subject = ?4 AND (state = 'held') <> ?1 RETURNING lane`,
		held, tx.Now.UnixMilli(), key.Kind, key.Subject)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return advance(tx, lane)
}

// Remove deletes a job and lets its lane move on. It reports whether the job
// was still there.
func Remove(tx *db.Tx, j Job) (bool, error) {
	if j.Lane != "" {
		// The lane may have been joined to another since j was read.
		var err error
		if j, err = Get(tx, j.Key); errors.Is(err, db.ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	n, err := tx.Change(`DELETE FROM jobs WHERE kind = ? AND subject = ?`, string(j.Kind), j.Subject)
	if n == 0 || err != nil {
		return false, err
	}
	return true, advance(tx, j.Lane)
}

// Retry runs a job now if it is dead or waiting for a retry, and reports
// whether it was. A dead job gets its full time again; a failing one keeps its age.
func Retry(tx *db.Tx, key Key) (bool, error) {
	n, err := tx.Change(`UPDATE jobs SET run_ms = ?1, failing_ms = iif(state = 'dead', 0, failing_ms), state = 'ready'
		WHERE kind = ?2 AND subject = ?3 AND attempts > 0 AND (state = 'dead' OR state = 'ready' AND run_ms > ?1)`,
		tx.Now.UnixMilli(), key.Kind, key.Subject)
	return n > 0, err
}

// Get returns a job, or db.ErrNotFound if it is finished or never was.
func Get(q db.Querier, key Key) (Job, error) {
	return db.One(q, Fields, Select+`WHERE kind = ? AND subject = ?`, key.Kind, key.Subject)
}

// Counts is how much work there is.
type Counts struct {
	Pending int64 // waiting, running or to be retried; not held or set for later
	Dead    int64 // given up on
}

// A job that was queued to run at once is pending even if that was after now,
// as the caller's clock is read before the table.
const pendingSQL = `(state IN ('ready', 'blocked') AND (run_ms <= max(?, queued_ms) OR attempts > 0 OR lane IS NOT NULL))`

// Count sums up the jobs table. SQLite counts a whole table without reading its
// rows, so a backlog is counted as all jobs less the unusual ones that are not pending.
func Count(q db.Querier, now time.Time) (Counts, error) {
	return db.One(q, func(c *Counts) []any { return []any{&c.Pending, &c.Dead} },
		`SELECT (SELECT count(*) FROM jobs) - count(*), count(*) FILTER (WHERE state = 'dead') FROM jobs INDEXED BY jobs_unusual
		WHERE (attempts > 0 OR state = 'held' OR run_ms > queued_ms) AND NOT `+pendingSQL, now.UnixMilli())
}

// OldestAge returns how long ago the oldest pending job fell due, or 0 if there is none.
func OldestAge(q db.Querier, now time.Time) (time.Duration, error) {
	ms, err := db.Value[int64](q, `SELECT coalesce(max(? - iif(attempts > 0, queued_ms, run_ms)), 0) FROM jobs WHERE `+pendingSQL,
		now.UnixMilli(), now.UnixMilli())
	return time.Duration(max(ms, 0)) * time.Millisecond, err
}
