package retention

import (
	"context"
	"slices"
	"time"

	"paidonce/internal/db"
)

// inBatches changes each item, a few to a transaction.
func inBatches[T any](ctx context.Context, d *db.DB, items []T, change func(*db.Tx, T) error) error {
	for batch := range slices.Chunk(items, batchSize) {
		err := d.Write(ctx, func(tx *db.Tx) error {
			for _, item := range batch {
				if err := change(tx, item); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		time.Sleep(rest)
	}
	return nil
}

// eachRow is db.All for more rows than memory should hold.
func eachRow[T any](q db.Querier, fields func(*T) []any, query string, visit func(T) error) error {
	rows, err := q.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return rows.Err()
}
