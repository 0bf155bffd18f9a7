package db

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrInUse reports that a server has the database.
var ErrInUse = errors.New("another paidonce server is running on this database")

// Lock claims the database at path for one server, until unlock is called or
// the process ends. It returns ErrInUse if another has it.
func Lock(path string) (unlock func() error, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrInUse
	}
	return lock.Unlock, nil
}
