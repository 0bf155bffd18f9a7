// Package dbtest gives tests a real SQLite file without a server. Its writer
// commits each write by itself, which is all that a test needs.
package dbtest

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"paidonce/internal/db"
)

// New returns an empty database with the current schema. It is closed when the test ends.
func New(t testing.TB) *db.DB {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shop.db")
	if err := db.Migrate(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	file, err := Open(path, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file.DB
}

// Write runs a write that the test expects to succeed.
func Write(t testing.TB, d *db.DB, fn func(tx *db.Tx) error) {
	t.Helper()
	if err := d.Write(t.Context(), fn); err != nil {
		t.Fatalf("write: %v", err)
	}
}

// File is an open database.
type File struct {
	*db.DB

	mu      sync.Mutex // held during a write, and to read changed
	writer  *sql.DB
	conn    *sql.Conn
	tx      *db.Tx
	changed chan struct{}
}

// Open opens an existing database, which a server in another process may be using too.
func Open(path string, now func() time.Time) (*File, error) {
	f := &File{writer: db.Open(path, "synchronous(OFF)", "secure_delete(ON)"), changed: make(chan struct{})}
	var err error
	if f.conn, err = f.writer.Conn(context.Background()); err != nil {
		return nil, errors.Join(err, f.writer.Close())
	}
	f.tx = db.NewTx(f.conn)
	readers := db.NewPool(db.Open(path, "query_only(1)"))
	f.DB = &db.DB{Path: path, Pool: readers, Write: f.write, Changed: f.nextCommit, Now: now}
	return f, nil
}

func (f *File) write(ctx context.Context, fn func(*db.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.tx.Exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	f.tx.Now = f.Now()
	if err := fn(f.tx); err != nil {
		return errors.Join(err, f.tx.Exec(`ROLLBACK`))
	}
	if err := f.tx.Exec(`COMMIT`); err != nil {
		return err
	}
	close(f.changed)
	f.changed = make(chan struct{})
	return nil
}

func (f *File) nextCommit() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changed
}

// Close closes the file.
func (f *File) Close() error {
	f.tx.Close()
	return errors.Join(f.Pool.Close(), f.conn.Close(), f.writer.Close())
}
