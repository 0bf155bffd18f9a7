package db

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// ErrInUse reports that a server has the database.
var ErrInUse = errors.New("another paidonce server is running on this database")

// openFilesStay is true where a file that is open cannot be deleted or replaced.
const openFilesStay = runtime.GOOS == "windows"

// Lock claims the database at path for one server, until unlock is called or
// the process ends. It returns ErrInUse if another has it.
//
// The claim is a lock on a .lock file, and someone may remove that file. So a
// server's Guard also locks the write-ahead log, which the server cannot run
// without. SQLite takes no locks on the log. It does on the database, where
// they would all be dropped whenever we closed the file.
func Lock(path string) (unlock func() error, err error) {
	path = resolve(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	unlock, err = tryLock(flock.New(path + ".lock"))
	if err != nil || openFilesStay {
		return unlock, err
	}
	unlockLog, err := lockLog(path)
	if errors.Is(err, fs.ErrNotExist) {
		return unlock, nil
	}
	if err == nil {
		err = unlockLog()
	}
	if err != nil {
		return nil, errors.Join(err, unlock())
	}
	return unlock, nil
}

func lockLog(path string) (unlock func() error, err error) {
	return tryLock(flock.New(path+logSuffix, flock.SetFlag(os.O_RDONLY)))
}

func tryLock(lock *flock.Flock) (unlock func() error, err error) {
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, ErrInUse
	}
	return lock.Unlock, nil
}

// resolve follows symbolic links, as SQLite does before it names the files beside a database.
func resolve(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path // there is no database yet
	}
	return target
}
