package db

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"paidonce/migrations"
)

// IsCurrent reports whether there is a database at path with this version's
// schema. It writes nothing, and returns an error for a database of another
// program or of a newer paidonce.
func IsCurrent(ctx context.Context, path string) (bool, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	conns := Open(path, "query_only(1)")
	defer conns.Close()
	current, err := migrations.Check(ctx, conns)
	return current, Wrap(err, "open %s", path)
}

// Migrate creates the database at path, or brings its schema up to date. The
// caller must hold the Lock, or the schema could change under a running server.
func Migrate(ctx context.Context, path string) error {
	if err := spendReserveIfFull(path); err != nil {
		return err
	}
	if _, err := IsCurrent(ctx, path); err != nil {
		return err
	}
	if err := createPrivate(path); err != nil {
		return err
	}
	conns := Open(path, "synchronous(FULL)", "secure_delete(ON)", "page_size(8192)", "temp_store(MEMORY)")
	defer conns.Close()
	conns.SetMaxOpenConns(1)

	// The file remembers its journal mode, which must be set after its page size.
	var journal string
	if err := conns.QueryRowContext(ctx, `PRAGMA journal_mode = WAL`).Scan(&journal); err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	if journal != "wal" {
		return fmt.Errorf("open %s: its file system cannot hold a write-ahead log; put PAIDONCE_DB on a local disk", path)
	}
	return Wrap(migrations.Up(ctx, conns), "migrate %s", path)
}

// createPrivate makes an empty file that only its owner can read, unless there
// is one. SQLite gives the -wal and -shm files the same mode.
func createPrivate(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil // opening and closing it here would drop the locks that SQLite holds on it
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}
