package db_test

import (
	"testing"

	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
)

// BenchmarkGuard measures what the guard adds to each commit.
func BenchmarkGuard(b *testing.B) {
	d := dbtest.New(b)
	dbtest.Write(b, d, func(tx *db.Tx) error { return tx.Exec(`UPDATE shop SET repeats = 1`) })
	guard := must(db.NewGuard(d.Path))
	defer guard.Close()
	q := d.Read(b.Context())
	for b.Loop() {
		if err := guard.Check(q, nil); err != nil {
			b.Fatal(err)
		}
	}
}
