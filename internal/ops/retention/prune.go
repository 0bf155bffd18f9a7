// Package retention forgets: old payloads and attempts as time passes, and one
// person's details on request.
package retention

import (
	"context"
	"log/slog"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job/history"
)

const (
	pruneEvery = time.Hour
	batchSize  = 64                   // rows or pages in one write
	rest       = 5 * time.Millisecond // after each write, so that a server in another process gets the lock
)

// Run prunes what is older than keep, now and then every hour, until ctx ends.
func Run(ctx context.Context, d *db.DB, keep time.Duration, log *slog.Logger) {
	ticker := time.NewTicker(min(pruneEvery, keep))
	defer ticker.Stop()
	for {
		rows, err := Prune(ctx, d, d.Now().Add(-keep))
		if err != nil && ctx.Err() == nil {
			log.Error("cannot prune old payloads and history", "error", err)
		} else if rows > 0 {
			log.Info("pruned old payloads and history", "rows", rows)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// An aging table gains rows in order of time, so its old ones are at the front.
type aging struct {
	// next lists the rows after a key: the key, its time, and whether it may go.
	next string
	// remove deletes a row. It checks again that the row may go, since a replay may have begun meanwhile.
	remove func(tx *db.Tx, key int64) error
}

var agingTables = []aging{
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
		if rows += n; err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// prune stops at the first batch with no old row, and not at the first young
// row, which a wrong clock may have dated.
func (table aging) prune(ctx context.Context, d *db.DB, before time.Time) (pruned int, err error) {
	type row struct {
		key   int64
		at    time.Time
		spare bool
	}
	for after, sawOld := int64(0), true; sawOld; {
		rows, err := db.All(d.Read(ctx), func(r *row) []any { return []any{&r.key, db.Time(&r.at), &r.spare} }, table.next, after, batchSize)
		if err != nil {
			return pruned, err
		}
		var keys []int64
		sawOld = false
		for _, r := range rows {
			old := r.at.Before(before)
			if old && r.spare {
				keys = append(keys, r.key)
			}
			after, sawOld = r.key, sawOld || old
		}
		if err := inBatches(ctx, d, keys, table.remove); err != nil {
			return pruned, err
		}
		pruned += len(keys)
	}
	return pruned, nil
}
