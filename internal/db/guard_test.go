package db_test

import (
	"errors"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
)

// BenchmarkGuard measures what the guard adds to each commit.
func BenchmarkGuard(b *testing.B) {
	d := dbtest.New(b)
	dbtest.Write(b, d, func(tx *db.Tx) error { return tx.Exec(`UPDATE shop SET repeats = 1`) })
	guard := must(db.NewGuard(d.Path))
	defer guard.Close()
	for b.Loop() {
		if err := errors.Join(guard.CheckDatabase(), guard.Check(nil)); err != nil {
			b.Fatal(err)
		}
	}
}

// Only another program's content counts as a loss. SQLite's own writes to the file never do, whoever makes them.
func TestGuardIsNotFooledByCheckpointsOrTouch(t *testing.T) {
	d := dbtest.New(t)
	dbtest.Write(t, d, func(tx *db.Tx) error { return tx.Exec(`CREATE TABLE bulk (data)`) })
	guard := must(db.NewGuard(d.Path))
	defer guard.Close()
	other := db.Open(d.Path, "synchronous(OFF)")
	defer other.Close()

	var writer errgroup.Group
	var done atomic.Bool
	writer.Go(func() error {
		defer done.Store(true)
		for i := range 600 {
			mode := []string{"PASSIVE", "RESTART", "TRUNCATE"}[i%3]
			_, err := other.Exec(`INSERT INTO bulk VALUES (randomblob(3000)); PRAGMA wal_checkpoint(` + mode + `)`)
			if err := errors.Join(err, os.Chtimes(d.Path, time.Time{}, time.Now())); err != nil {
				return err
			}
		}
		return nil
	})
	var err error
	for err == nil && !done.Load() {
		err = guard.Check(nil)
	}
	if err := errors.Join(err, writer.Wait()); err != nil {
		t.Error(err)
	}
}
