package main

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"paidonce/internal/db"
)

func newTestStore(t *testing.T) (s *store, path string) {
	path = filepath.Join(t.TempDir(), "a folder? #1", "shop.db")
	if err := db.Migrate(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	return must(openStore(t.Context(), path, slog.New(slog.DiscardHandler), time.Now)), path
}

func TestStoreIsDurableAndPrivate(t *testing.T) {
	t.Parallel()
	s, path := newTestStore(t)
	defer s.Close()
	var pragmas string
	err := s.Write(t.Context(), func(tx *db.Tx) (err error) {
		pragmas, err = db.Value[string](tx, `SELECT journal_mode || ' ' || synchronous FROM pragma_journal_mode, pragma_synchronous`)
		return err
	})
	if err != nil || pragmas != "wal 2" {
		t.Errorf("journal mode and synchronous are %q (%v), want WAL and FULL", pragmas, err)
	}
	lax := must(db.All(s.Read(t.Context()), db.Self[string],
		`SELECT name FROM pragma_table_list WHERE type = 'table' AND NOT strict
			AND name NOT LIKE 'sqlite_%' AND name <> 'goose_db_version'`))
	if len(lax) > 0 {
		t.Errorf("these tables are not STRICT: %v", lax)
	}
	for _, file := range []string{path, path + "-wal", path + "-shm"} {
		if mode := must(os.Stat(file)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", file, mode)
		}
	}
}

// writeTogether runs n writes in one transaction. Each stores its number and then
// calls then. It returns the numbers of those that succeeded and of those that are stored.
func writeTogether(t *testing.T, s *store, n int, then func(tx *db.Tx, i int) error) (succeeded, stored []int) {
	var batch []*write
	for i := range n {
		batch = append(batch, &write{done: make(chan error, 1), fn: func(tx *db.Tx) error {
			if err := tx.Exec(`INSERT INTO sale_ids (id, sale) VALUES (?, ?)`, fmt.Sprint("pi_", i), i); err != nil {
				return err
			}
			return then(tx, i)
		}})
	}
	// They are queued while the writer is busy, so they join its transaction.
	_ = s.Write(t.Context(), func(*db.Tx) error {
		for _, w := range batch {
			s.urgent <- w
		}
		return nil
	})
	for i, w := range batch {
		if <-w.done == nil {
			succeeded = append(succeeded, i)
		}
	}
	return succeeded, must(db.All(s.Read(t.Context()), db.Self[int], `SELECT sale FROM sale_ids ORDER BY sale`))
}

func TestFailingWriteTakesNoNeighbourWithItAndNoneRunsTwice(t *testing.T) {
	t.Parallel()
	s, _ := newTestStore(t)
	defer s.Close()
	var logged bytes.Buffer
	s.log = slog.New(slog.NewTextHandler(&logged, nil))
	var ran []int
	succeeded, stored := writeTogether(t, s, 6, func(tx *db.Tx, i int) error {
		ran = append(ran, i)
		switch i {
		case 1:
			return errors.New("changed its mind")
		case 2:
			panic("broken invariant")
		case 4:
			return tx.Exec(`INSERT INTO sale_ids (id, sale) VALUES ('pi_0', 0)`)
		}
		return nil
	})
	if want := []int{0, 3, 5}; !slices.Equal(succeeded, want) || !slices.Equal(stored, want) {
		t.Errorf("writes %v succeeded and %v are stored, want %v", succeeded, stored, want)
	}
	if want := []int{0, 1, 2, 3, 4, 5}; !slices.Equal(ran, want) {
		t.Errorf("the writes ran as %v, want each once", ran)
	}
	wantText(t, logged.String(), "broken invariant", "store_test.go")
}

func TestLostTransactionFailsEveryWriteInIt(t *testing.T) {
	t.Parallel()
	s, _ := newTestStore(t)
	defer s.Close()
	succeeded, stored := writeTogether(t, s, 3, func(tx *db.Tx, i int) error {
		if i == 1 {
			return tx.Exec(`INSERT OR ROLLBACK INTO sale_ids (id, sale) VALUES ('pi_0', 0)`)
		}
		return nil
	})
	if len(succeeded)+len(stored) > 0 {
		t.Errorf("writes %v succeeded and %v are stored, want none", succeeded, stored)
	}
	succeeded, stored = writeTogether(t, s, 2, func(*db.Tx, int) error { return nil })
	if len(succeeded) != 2 || len(stored) != 2 {
		t.Errorf("afterwards, writes %v succeeded and %v are stored, want two", succeeded, stored)
	}
}

func TestUnknownDatabaseIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	for change, want := range map[string]string{
		`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`: "newer paidonce",
		`DROP TABLE goose_db_version`:                                            "not a paidonce database",
	} {
		s, path := newTestStore(t)
		if err := errors.Join(s.Write(t.Context(), func(tx *db.Tx) error { return tx.Exec(change) }), s.Close()); err != nil {
			t.Fatal(err)
		}
		before := must(os.ReadFile(path))
		err := db.Migrate(t.Context(), path)
		wantText(t, fmt.Sprint(err), want)
		if !bytes.Equal(before, must(os.ReadFile(path))) {
			t.Errorf("%s: the file was changed", want)
		}
	}
}
