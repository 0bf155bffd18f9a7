// Package backup copies a database to a file, and back.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
	"paidonce/migrations"
)

// Contents is what a database file holds.
type Contents struct {
	Events    int64       `json:"events"`
	Orders    int64       `json:"orders"`
	LastEvent stripe.Time `json:"last_event"` // when the latest event was received
}

// Save copies a database, which a server may be using, to a new file.
func Save(ctx context.Context, database, file string) (Contents, error) {
	if _, err := os.Stat(database); errors.Is(err, fs.ErrNotExist) {
		return Contents{}, fmt.Errorf(
			"there is no database at %s. Run this where the server runs, or set PAIDONCE_DB",
			database,
		)
	}
	errExists := fmt.Errorf("%s exists, and a backup never overwrites. Name a new file", file)
	if _, err := os.Lstat(file); err == nil {
		return Contents{}, errExists
	}
	draft, contents, err := copyBeside(ctx, database, file)
	if err != nil {
		return Contents{}, err
	}
	defer os.Remove(draft)

	// A rename would overwrite a file that was created during the copy, so the name is reserved first. A hard link
	// would do this in one step, but some file systems, such as those of USB sticks, have no hard links.
	claim, err := os.OpenFile(file, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return Contents{}, errExists
	} else if err != nil {
		return Contents{}, err
	}
	if err := errors.Join(claim.Close(), os.Rename(draft, file)); err != nil {
		return Contents{}, errors.Join(err, os.Remove(file))
	}
	return contents, db.SyncFolder(filepath.Dir(file))
}

// copyBeside copies source to a temporary file in the folder of target, and checks the copy. Only the file's owner
// can read it.
func copyBeside(ctx context.Context, source, target string) (draft string, contents Contents, err error) {
	file, err := os.CreateTemp(filepath.Dir(target), filepath.Base(target)+".partial-")
	if err != nil {
		return "", Contents{}, fmt.Errorf("cannot write to the folder %s: %w", filepath.Dir(target), errors.Unwrap(err))
	}
	defer func() {
		err = errors.Join(err, file.Close())
		if err != nil {
			os.Remove(file.Name())
		}
	}()
	// SQLite would read a relative name that begins with "file:" as a URI.
	draft, err = filepath.Abs(file.Name())
	if err != nil {
		return "", Contents{}, err
	}

	// VACUUM INTO reads one snapshot, takes no write lock and leaves free pages behind.
	conns := db.Open(source)
	defer conns.Close()
	if _, err := conns.ExecContext(ctx, `VACUUM INTO ?`, draft); err != nil {
		return "", Contents{}, fmt.Errorf("copy %s: %w", source, err)
	}
	contents, err = check(ctx, draft)
	if err != nil {
		return "", Contents{}, fmt.Errorf("the copy of %s was not kept: %w", source, err)
	}
	return draft, contents, file.Sync()
}

// check reads all of a file, and refuses it unless it is a sound database that
// this version of paidonce can serve.
func check(ctx context.Context, path string) (c Contents, err error) {
	conns := db.Open(path, "query_only(1)")
	defer conns.Close()
	var verdict string
	if err := conns.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&verdict); err != nil {
		return c, fmt.Errorf("it cannot be read as a database: %w", err)
	} else if verdict != "ok" {
		return c, fmt.Errorf("it is damaged: %s", verdict)
	}
	if _, err := migrations.Check(ctx, conns); err != nil {
		return c, err
	}
	var hasSchema bool
	err = conns.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'events')`).
		Scan(&hasSchema)
	if err != nil {
		return c, db.Wrap(err, "look for the events table")
	}
	if !hasSchema {
		return c, errors.New("it is empty")
	}
	row := conns.QueryRowContext(ctx,
		`SELECT count(*), (SELECT count(*) FROM orders), coalesce(max(received_ms), 0) / 1000 FROM events`)
	err = row.Scan(&c.Events, &c.Orders, &c.LastEvent)
	return c, db.Wrap(err, "count the events and orders")
}
