package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"paidonce/internal/db"
)

// BenchmarkCommit shows what guarding the files adds to the smallest commit.
func BenchmarkCommit(b *testing.B) {
	type opener func(context.Context, string, *slog.Logger, func() time.Time) (*store, error)
	for name, open := range map[string]opener{"bare": openStore, "guarded": openGuardedStore} {
		b.Run(name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "shop.db")
			if err := db.Migrate(b.Context(), path); err != nil {
				b.Fatal(err)
			}
			s := must(open(b.Context(), path, slog.New(slog.DiscardHandler), time.Now))
			defer s.Close()
			count := func(tx *db.Tx) error { return tx.Exec(`UPDATE shop SET repeats = repeats + 1`) }
			for b.Loop() {
				if err := s.Write(b.Context(), count); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
