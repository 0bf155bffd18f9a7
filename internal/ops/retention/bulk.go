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
		time.Sleep(pauseAfterWrite)
	}
	return nil
}
