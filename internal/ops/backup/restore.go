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

// Restore makes a database of a backup. One that is there already, however
// damaged, moves whole to a folder beside it.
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
		return r, fmt.Errorf("a server is running on %s. Stop it first, or set PAIDONCE_DB to a new file and restore to that", database)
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
	if r.SetAside, err = setAside(database); err == nil {
		err = os.Rename(draft, database)
	}
	if err != nil && r.SetAside != "" {
		return r, fmt.Errorf("%w. Before you start the server, move back what is in %s", err, filepath.Dir(r.SetAside))
	} else if err != nil {
		return r, err
	}
	return r, syncFolder(filepath.Dir(database))
}

// setAside puts a database and all that belongs to it into a new folder, and
// returns its path there, or "" if there was nothing. A log or Litestream's
// notes that stayed behind would be applied to the restored file, and ruin it.
func setAside(database string) (string, error) {
	folder, name := filepath.Dir(database), filepath.Base(database)
	parts := slices.DeleteFunc([]string{name, name + "-wal", name + "-shm", name + "-journal", "." + name + "-litestream"}, func(part string) bool {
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
			move = os.Link // it keeps its name until the restored file takes that in one step
		}
		if err := move(filepath.Join(folder, part), filepath.Join(aside, part)); err != nil {
			return kept, err
		}
	}
	return kept, errors.Join(syncFolder(aside), syncFolder(folder))
}
