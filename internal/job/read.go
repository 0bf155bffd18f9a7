package job

import (
	"cmp"
	"time"

	"paidonce/internal/db"
)

// Get returns a job, or db.ErrNotFound if it is finished or never was.
func Get(q db.Querier, key Key) (Job, error) {
	return db.One(q, Fields, Select+`WHERE kind = ? AND subject = ?`, key.Kind, key.Subject)
}

// Counts is how much work there is.
type Counts struct {
	Pending int64 // waiting, running or to be retried; not held or set for later
	Dead    int64 // given up on
}

// pendingSQL selects the pending jobs. A job that was queued to run at once counts
// even if it was queued after "now", because the caller reads the clock before the table.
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

// Next returns up to n ready jobs of a kind, the earliest first, whether or not
// their time has come. It leaves out those that are running, and their lanes.
func Next(q db.Querier, d Descriptor, running []Job, n int) ([]Job, error) {
	// The limit is "? + 0" because SQLite plans a query again for each value of a bare parameter there.
	return claimable(q, d, running, `jobs`, `state = 'ready' ORDER BY run_ms, subject LIMIT ? + 0`, n)
}

// NextUrgent is Next for urgent jobs alone.
func NextUrgent(q db.Querier, d Descriptor, running []Job, n int) ([]Job, error) {
	// SQLite could as well choose jobs_due, and would then read the whole backlog.
	return claimable(q, d, running, `jobs INDEXED BY jobs_urgent`,
		`state = 'ready' AND urgent ORDER BY run_ms, subject LIMIT ? + 0`, n)
}

// AtLeastDue reports whether n or more jobs of a kind are due or running. It reads no more than n.
func AtLeastDue(q db.Querier, kind Kind, now time.Time, n int) (bool, error) {
	due, err := db.Value[int](q, `SELECT count(*) FROM
		(SELECT 1 FROM jobs WHERE kind = ? AND state = 'ready' AND run_ms <= ? LIMIT ? + 0)`,
		string(kind), now.UnixMilli(), n)
	return due >= n, db.Wrap(err, "count the %s jobs that are due", kind)
}

// NewestUntried returns the newest job of a kind that is due and has never failed, or nil.
// Like Next, it leaves out those that are running, and their lanes.
func NewestUntried(q db.Querier, d Descriptor, running []Job, now time.Time) (*Job, error) {
	// The plus signs keep SQLite on the primary key, which needs no sorting.
	jobs, err := claimable(q, d, running, `jobs`,
		`+state = 'ready' AND attempts = 0 AND +run_ms <= ? ORDER BY subject DESC LIMIT 1`, now.UnixMilli())
	if len(jobs) == 0 {
		return nil, err
	}
	return &jobs[0], err
}

// claimable selects among the jobs that can run beside those that are running. The SQL in which takes one argument.
func claimable(q db.Querier, d Descriptor, running []Job, from, which string, arg any) ([]Job, error) {
	var subjects []int64
	var lanes []string
	for _, j := range running {
		subjects = append(subjects, j.Subject)
		if j.Lane != "" {
			lanes = append(lanes, j.Lane)
		}
	}
	jobs, err := db.All(q, func(j *Job) []any { return append(Fields(j), &j.Preloaded) },
		`SELECT `+columns+`, `+cmp.Or(d.Preload, "NULL")+` FROM `+from+` WHERE kind = ?
			AND subject NOT IN (SELECT value FROM json_each(?))
			AND (lane IS NULL OR lane NOT IN (SELECT value FROM json_each(?)))
			AND `+which,
		string(d.Kind), db.JSON{V: subjects}, db.JSON{V: lanes}, arg)
	return jobs, db.Wrap(err, "read the next %s jobs", d.Kind)
}

// Stuck returns up to limit of the jobs that are dead or failing, the dead ones first.
func Stuck(q db.Querier, limit int) ([]Job, error) {
	jobs, err := db.All(q, Fields, Select+`WHERE attempts > 0 AND state IN ('dead', 'ready') ORDER BY state LIMIT ?`, limit)
	return jobs, db.Wrap(err, "list the stuck jobs")
}

// FailedAfter returns up to limit of the jobs that have failed at least once,
// in the order of their keys, beginning after a key.
func FailedAfter(q db.Querier, after Key, limit int) ([]Job, error) {
	jobs, err := db.All(q, Fields, Select+`WHERE (kind, subject) > (?, ?) AND +attempts > 0 ORDER BY kind, subject LIMIT ?`,
		after.Kind, after.Subject, limit)
	return jobs, db.Wrap(err, "list the jobs that have failed")
}

// CountKind returns how many jobs of a kind there are, in any state.
func CountKind(q db.Querier, kind Kind) (int, error) {
	n, err := db.Value[int](q, `SELECT count(*) FROM jobs WHERE kind = ?`, kind)
	return n, db.Wrap(err, "count the %s jobs", kind)
}
