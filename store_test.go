package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
)

func newTestStore(t *testing.T) (s *store, path string) {
	path = filepath.Join(t.TempDir(), "a folder? #1", "shop.db")
	return must(openStore(t.Context(), path, time.Now)), path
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
		`SELECT name FROM pragma_table_list WHERE NOT strict AND name NOT LIKE 'sqlite_%' AND name <> 'goose_db_version'`))
	if len(lax) > 0 {
		t.Errorf("these tables are not STRICT: %v", lax)
	}
	for _, file := range []string{path, path + "-wal", path + "-shm"} {
		if mode := must(os.Stat(file)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", file, mode)
		}
	}
}

func TestFailingWriteTakesNoNeighbourWithIt(t *testing.T) {
	t.Parallel()
	s, _ := newTestStore(t)
	defer s.Close()
	var batch []*write
	for i := range 6 {
		batch = append(batch, &write{done: make(chan error, 1), fn: func(tx *db.Tx) error {
			err := tx.Exec(`INSERT INTO sale_ids (id, sale) VALUES (?, ?)`, fmt.Sprint("pi_", i), i)
			switch i {
			case 1:
				return errors.New("changed its mind")
			case 2:
				panic("broken invariant")
			case 4:
				return tx.Exec(`INSERT OR ROLLBACK INTO sale_ids (id, sale) VALUES ('pi_0', 0)`)
			}
			return err
		}})
	}
	// Queued while the writer is busy, so that they share a transaction.
	if err := s.Write(t.Context(), func(*db.Tx) error {
		for _, w := range batch {
			s.urgent <- w
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	var succeeded []int
	for i, w := range batch {
		if <-w.done == nil {
			succeeded = append(succeeded, i)
		}
	}
	stored := must(db.All(s.Read(t.Context()), db.Self[int], `SELECT sale FROM sale_ids ORDER BY sale`))
	if want := []int{0, 3, 5}; !slices.Equal(succeeded, want) || !slices.Equal(stored, want) {
		t.Errorf("writes %v succeeded and %v are stored, want %v", succeeded, stored, want)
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
		_, err := openStore(t.Context(), path, time.Now)
		wantText(t, fmt.Sprint(err), want)
		if !bytes.Equal(before, must(os.ReadFile(path))) {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

func TestDatabaseRefusesSecondOrderForOnePurchase(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.play(s.stripe.Checkout(stripesim.Checkout{InvoiceCreation: true}))
	s.onlyOrder(ledger.Paid)
	for _, column := range []string{"payment_intent", "checkout_session", "invoice"} {
		err := s.DB.Write(context.Background(), func(tx *db.Tx) error {
			return tx.Exec(`INSERT INTO orders (id, status, amount, amount_refunded, net, currency, livemode, created, fulfilled, details, ` + column + `)
				SELECT 'ord_other', status, amount, 0, 0, currency, 0, created, 0, details, ` + column + ` FROM orders`)
		})
		wantText(t, fmt.Sprint(err), "UNIQUE constraint failed: orders."+column)
	}
}

func TestSecondServerOnOneFileIsRefused(t *testing.T) {
	t.Parallel()
	first := newTestShop(t, setup{})
	if err := stoppedShop(t, setup{vars: first.vars}).tryStart(); !errors.Is(err, db.ErrInUse) {
		t.Errorf("the second start gave %v", err)
	}
}
