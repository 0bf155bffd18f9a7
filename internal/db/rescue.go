package db

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"
)

// Rescue saves what a loss would take with it, from the files that are still
// open. It must come after the last write and before SQLite closes the
// database. It returns the loss, with what the owner should do next.
func (g *Guard) Rescue(loss *LostError) error {
	var advice string
	var err error
	switch {
	case loss.path == g.database.path:
		advice, err = g.rescueDatabase(loss.mishap)
	case loss.path == g.index.path:
		advice = "Nothing was lost. Start the server again"
	case loss.mishap == overwritten:
		// As it closes, SQLite would copy what is now in the log into the database.
		err = g.log.file.Truncate(0)
		advice = "The latest changes were in it. Run `paidonce doctor`, and restore a backup if it finds damage"
	default:
		err = g.log.copyTo(g.log.path)
		advice = "It has been put back, and nothing was lost. Start the server again"
	}
	if err != nil {
		return fmt.Errorf("%w, and what it held could not be saved: %w", loss, err)
	}
	return fmt.Errorf("%w. %s", loss, advice)
}

// rescueDatabase copies the database and its log to a new folder. It leaves the
// database's path as it is, because the owner may have meant to change it.
func (g *Guard) rescueDatabase(how mishap) (advice string, err error) {
	name := filepath.Base(g.database.path)
	pattern := name + ".rescued-" + time.Now().UTC().Format("2006-01-02-150405") + "-"
	folder, err := os.MkdirTemp(filepath.Dir(g.database.path), pattern)
	if err != nil {
		return "", err
	}
	kept := filepath.Join(folder, name)
	if err := g.log.copyTo(kept + logSuffix); err != nil {
		return "", err
	}
	if err := g.removeLog(); err != nil {
		return "", err
	}
	if how == overwritten {
		return "Its write-ahead log was moved to " + folder + ". Put a backup in place with `paidonce restore`", nil
	}
	if err := g.database.copyTo(kept); err != nil {
		return "", err
	}
	return "All that it held was saved. To go on with that, run: paidonce restore " + kept, nil
}

// removeLog keeps the log from being applied to another database at the same path, which it would corrupt.
func (g *Guard) removeLog() error {
	if _, err := g.log.stat(); err != nil {
		return nil //nolint:nilerr // it has gone with the database
	}
	return errors.Join(g.log.file.Truncate(0), os.Remove(g.log.path))
}

// copyTo puts a copy of the open file at a path, in one step.
func (f *guarded) copyTo(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, io.NewSectionReader(f.file, 0, math.MaxInt64))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}
