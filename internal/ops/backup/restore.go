package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paidonce/internal/db"
)

// Restored is what a restore did.
type Restored struct {
	Contents
	SetAside string `json:"set_aside,omitzero"` // where the database that was there now is
}

// Restore replaces the database with a copy of a backup. An existing database, even a damaged one, is first moved
// to a new folder beside it.
func Restore(ctx context.Context, file, database string) (r Restored, err error) {
	source, err := os.Stat(file)
	if err != nil {
		return r, fmt.Errorf("cannot restore %s: %w", file, errors.Unwrap(err))
	}
	if current, err := os.Stat(database); err == nil && os.SameFile(source, current) {
		return r, fmt.Errorf("%s is the database itself. Name a backup of it", file)
	}
	if _, err := check(ctx, file); err != nil {
		return r, fmt.Errorf("cannot restore %s: %w", file, err)
	}

	unlock, err := db.Lock(database)
	if errors.Is(err, db.ErrInUse) {
		return r, fmt.Errorf(
			"a server is running on %s. Stop it first, or set PAIDONCE_DB to a new file and restore to that",
			database,
		)
	} else if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if target, err := filepath.EvalSymlinks(database); err == nil {
		database = target
	}

	draft, contents, err := copyBeside(ctx, file, database)
	if err != nil {
		return r, err
	}
	defer os.Remove(draft)
	r.Contents = contents
	r.SetAside, err = setAside(database)
	if err == nil {
		err = os.Rename(draft, database)
	}
	if err != nil && r.SetAside != "" {
		return r, fmt.Errorf("%w. Before you start the server, move back what is in %s", err, filepath.Dir(r.SetAside))
	} else if err != nil {
		return r, err
	}
	return r, db.SyncFolder(filepath.Dir(database))
}

// setAside moves a database and its companion files into a new folder. It returns the database's new path, or "" if
// there was nothing to move. A write-ahead log or Litestream folder that was left behind would be applied to the
// restored file and corrupt it.
func setAside(database string) (string, error) {
	folder, name := filepath.Dir(database), filepath.Base(database)
	parts := []string{name, name + "-wal", name + "-shm", name + "-journal", "." + name + "-litestream"}
	parts = slices.DeleteFunc(parts, func(part string) bool {
		_, err := os.Lstat(filepath.Join(folder, part))
		return errors.Is(err, fs.ErrNotExist)
	})
	if len(parts) == 0 {
		return "", nil
	}
	aside, err := os.MkdirTemp(folder, name+".before-"+time.Now().UTC().Format("2006-01-02-150405")+"-")
	if err != nil {
		return "", err
	}
	kept := filepath.Join(aside, name)
	for _, part := range parts {
		move := os.Rename
		if part == name {
			// The database is linked and not moved, so that its path is never empty. The restored file then
			// replaces it in one rename.
			move = os.Link
		}
		if err := move(filepath.Join(folder, part), filepath.Join(aside, part)); err != nil {
			return kept, err
		}
	}
	return kept, errors.Join(db.SyncFolder(aside), db.SyncFolder(folder))
}
