package actions

import (
	"context"

	"paidonce/internal/benefit/license"
	"paidonce/internal/db"
)

func (a Actions) licenses() license.Registry { return license.Registry{DB: a.DB, Ledger: a.Ledger} }

// FreeSeat removes one of a licence's devices.
func (a Actions) FreeSeat(ctx context.Context, id string, device int64) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		l, err := a.licenses().Get(tx, id)
		if err != nil {
			return Result{}, err
		}
		freed, err := license.FreeSeat(tx, l, device)
		return Result{Changed: freed, Text: "The seat is free, and that device is no longer activated."}, err
	})
}

// ReplaceKey gives a licence a new key in place of oldKey.
func (a Actions) ReplaceKey(ctx context.Context, id, oldKey string) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		replaced, err := a.licenses().ReplaceKey(tx, id, oldKey)
		const done = "The key is replaced. The old one no longer works, nor does the old link to the buyer's page. " +
			"Resend their receipt, which has both."
		return Result{Changed: replaced, Text: done}, err
	})
}
