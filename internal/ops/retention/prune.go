// Package retention deletes data that should no longer be kept: payloads and job history once they are old, and
// one person's details on request.
package retention

import (
	"context"
	"log/slog"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job/history"
)

const (
	pruneEvery = time.Hour
	retryAfter = time.Minute // when the database could not be written
	batchSize  = 64          // rows or pages in one write

	// pauseAfterWrite gives a server in another process a chance to take the write lock.
	pauseAfterWrite = 5 * time.Millisecond
)

// Run prunes what is older than keep, now and then every hour, until ctx ends.
func Run(ctx context.Context, d *db.DB, keep time.Duration, log *slog.Logger) {
	for {
		rows, err := Prune(ctx, d, d.Now().Add(-keep))
		if err != nil && ctx.Err() == nil {
			log.Error("cannot prune old payloads and history", "error", err)
		} else if rows > 0 {
			log.Info("pruned old payloads and history", "rows", rows)
		}
		wait := pruneEvery
		if db.Unwritable(err) {
			wait = retryAfter
		}
		if clock.Sleep(ctx, min(wait, keep)) != nil {
			return
		}
	}
}

// An agingTable is a table whose rows are added in order of time, so that the oldest have the lowest keys.
type agingTable struct {
	// next lists the rows after a key: the key, its time, and whether it may go.
	next string
	// remove deletes a row. It checks again that the row may go, since a replay may have begun meanwhile.
	remove func(tx *db.Tx, key int64) error
}

var agingTables = []agingTable{
	{
		next: `SELECT event, received_ms, ` + inbox.PrunableSQL + ` FROM payloads CROSS JOIN events ON seq = event
			WHERE event > ? ORDER BY event LIMIT ?`,
		remove: inbox.DeletePayload,
	},
	{
		next:   `SELECT seq, at_ms, ` + history.PrunableSQL + ` FROM history WHERE seq > ? ORDER BY seq LIMIT ?`,
		remove: history.Prune,
	},
}

// Prune deletes the payloads and history from before a time, and returns how
// many rows that was. It keeps the owner's actions, and all that belongs to an
// unfinished job.
func Prune(ctx context.Context, d *db.DB, before time.Time) (rows int, err error) {
	for _, table := range agingTables {
		n, err := table.prune(ctx, d, before)
		rows += n
		if err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// prune deletes the table's old rows. It stops at the first batch that has no old row. Stopping at the first recent
// row would be wrong, because one row dated by a bad clock would then protect all the rows after it.
func (table agingTable) prune(ctx context.Context, d *db.DB, before time.Time) (pruned int, err error) {
	type row struct {
		key      int64
		at       time.Time
		prunable bool
	}
	fields := func(r *row) []any { return []any{&r.key, db.Time(&r.at), &r.prunable} }
	var after int64
	sawOld := true
	for sawOld {
		rows, err := db.All(d.Read(ctx), fields, table.next, after, batchSize)
		if err != nil {
			return pruned, db.Wrap(err, "list the rows to prune")
		}
		var keys []int64
		sawOld = false
		for _, r := range rows {
			old := r.at.Before(before)
			if old && r.prunable {
				keys = append(keys, r.key)
			}
			after = r.key
			sawOld = sawOld || old
		}
		if err := table.removeAll(ctx, d, keys); err != nil {
			return pruned, err
		}
		pruned += len(keys)
	}
	return pruned, nil
}

// removeAll deletes rows, even on a full disk. There it spends the reserve to
// empty the write-ahead log, and goes on with fewer rows to a write.
func (table agingTable) removeAll(ctx context.Context, d *db.DB, keys []int64) error {
	err := inBatches(ctx, d, keys, table.remove)
	if !db.DiskFailed(err) {
		return err
	}
	if err := db.SpendReserve(d.Path); err != nil {
		return err
	}
	if _, err := emptyLog(ctx, d.Path); err != nil {
		return err
	}
	if len(keys) == 1 {
		return inBatches(ctx, d, keys, table.remove)
	}
	half := len(keys) / 2
	if err := table.removeAll(ctx, d, keys[:half]); err != nil {
		return err
	}
	return table.removeAll(ctx, d, keys[half:])
}
