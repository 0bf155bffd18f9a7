package search

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
)

const (
	batchSize = 64 // sales in one write

	restTime   = 500 * time.Millisecond // when there is nothing to index, or the shop is busy
	shortRest  = 2 * time.Millisecond   // between writes, so that another process can have its turn
	retryAfter = time.Minute
)

// backlog is the sales that the index does not cover.
type backlog struct {
	lastIndexed, lastSale int64   // those after the one, up to the other, have never been indexed
	outdated              []int64 // newest first
}

func readBacklog(q db.Querier) (backlog, error) {
	b, err := db.One(q, func(b *backlog) []any { return []any{&b.lastIndexed, &b.lastSale, db.JSON{V: &b.outdated}} },
		`SELECT last_sale, (SELECT coalesce(max(seq), 0) FROM sales), (SELECT json_group_array(sale) FROM search_outdated)
		FROM search_progress`)
	b.outdated = newestFirst(b.outdated)
	return b, db.Wrap(err, "read how far the search index has come")
}

// newestFirst gives the backlog in batches.
func (b backlog) newestFirst() iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		for last := b.lastSale; last > b.lastIndexed; last -= batchSize {
			var batch []int64
			for sale := last; sale > max(last-batchSize, b.lastIndexed); sale-- {
				batch = append(batch, sale)
			}
			if !yield(batch) {
				return
			}
		}
		slices.Chunk(b.outdated, batchSize)(yield)
	}
}

// Run keeps the index up to date until ctx ends. It writes with write, which should give way to webhooks.
func Run(ctx context.Context, d *db.DB, write func(context.Context, func(*db.Tx) error) error, log *slog.Logger) {
	var before activity
	for rest := restTime; clock.Sleep(ctx, rest) == nil; {
		now, err := readActivity(d.Read(ctx))
		if err == nil && now.behind {
			err = write(ctx, indexSome)
		}
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			log.Warn("cannot update the search index, so searches are slower for now", "error", err)
			rest = retryAfter
		case now.behind && now == before:
			rest = shortRest
		default:
			rest = restTime
		}
		before = now
	}
}

// activity changes whenever an event or a sale comes in.
type activity struct {
	lastEvent, lastSale int64
	behind              bool // there is something to index
}

func readActivity(q db.Querier) (activity, error) {
	a, err := db.One(q, func(a *activity) []any { return []any{&a.lastEvent, &a.lastSale, &a.behind} },
		`SELECT (SELECT coalesce(max(seq), 0) FROM events), newest, newest > last_sale OR EXISTS (SELECT 1 FROM search_outdated)
		FROM search_progress, (SELECT coalesce(max(seq), 0) AS newest FROM sales)`)
	return a, db.Wrap(err, "look for sales to index")
}

// indexSome indexes a batch of outdated sales, and fills the batch up with new ones.
func indexSome(tx *db.Tx) error {
	outdated, err := indexOutdated(tx, 0)
	if err != nil {
		return err
	}
	sales, err := db.All(tx, db.Self[int64], `SELECT seq FROM sales
		WHERE seq > (SELECT last_sale FROM search_progress) ORDER BY seq LIMIT ? + 0`, batchSize-len(outdated))
	if err != nil || len(sales) == 0 {
		return db.Wrap(err, "list the sales to index")
	}
	if err := index(tx, sales); err != nil {
		return err
	}
	err = tx.Exec(`UPDATE search_progress SET last_sale = ?`, sales[len(sales)-1])
	return db.Wrap(err, "record how far the search index has come")
}

// indexOutdated indexes a batch of the outdated sales after a seq, and returns them oldest first.
func indexOutdated(tx *db.Tx, after int64) ([]int64, error) {
	sales, err := db.All(tx, db.Self[int64], `SELECT sale FROM search_outdated WHERE sale > ? ORDER BY sale LIMIT ? + 0`,
		after, batchSize)
	if err != nil || len(sales) == 0 {
		return nil, db.Wrap(err, "list the sales to index again")
	}
	if err := index(tx, sales); err != nil {
		return nil, err
	}
	err = tx.Exec(`DELETE FROM search_outdated WHERE sale > ? AND sale <= ?`, after, sales[len(sales)-1])
	return sales, db.Wrap(err, "record that sales are indexed again")
}

// DropOutdated takes out of the index every word that its sale had lost before the call. An erasure needs that.
func DropOutdated(ctx context.Context, d *db.DB) error {
	for after := int64(0); ; {
		var sales []int64
		err := d.Write(ctx, func(tx *db.Tx) (err error) {
			sales, err = indexOutdated(tx, after)
			return err
		})
		if err != nil || len(sales) < batchSize {
			return err
		}
		after = sales[len(sales)-1]
		if err := clock.Sleep(ctx, shortRest); err != nil {
			return err
		}
	}
}
