package db

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	sqlite3 "modernc.org/sqlite/lib"
)

// SQLite keeps these two files beside a database.
const (
	logSuffix   = "-wal"
	indexSuffix = "-shm"
)

// A mishap is what can happen to a file under a running server.
type mishap string

const (
	deleted     mishap = "deleted or moved"
	replaced    mishap = "replaced"
	overwritten mishap = "overwritten"
)

// LostError reports that a file which SQLite has open is no longer the one that a restart would find.
type LostError struct {
	path   string
	mishap mishap
}

func (e *LostError) Error() string {
	return fmt.Sprintf("%s was %s while the server was running", e.path, e.mishap)
}

// A Guard notices when a server's files are taken from under it. SQLite does
// not: it goes on committing to a file that has no name.
//
// A nil Guard notices nothing. Only one goroutine may use a Guard.
type Guard struct {
	database, log, index guarded
	unlockLog            func() error
	sample               *sample // the latest; nil at first
}

// guarded is a file as it was when the server opened it.
type guarded struct {
	path     string
	identity fs.FileInfo
	file     *os.File
}

// NewGuard guards the database at path, which the caller has opened and read.
// It returns ErrInUse if another server does.
func NewGuard(path string) (_ *Guard, err error) {
	if openFilesStay {
		return nil, nil
	}
	target := resolve(path)
	g := &Guard{
		database: guarded{path: path},
		log:      guarded{path: target + logSuffix},
		index:    guarded{path: target + indexSuffix},
	}
	g.unlockLog, err = lockLog(target)
	if err != nil {
		return nil, err
	}
	err = errors.Join(g.database.open(os.O_RDONLY), g.log.open(os.O_RDWR), g.index.open(os.O_RDONLY))
	if err == nil {
		err = g.CheckDatabase()
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (f *guarded) open(flag int) (err error) {
	f.file, err = os.OpenFile(f.path, flag, 0)
	if err != nil {
		return err
	}
	f.identity, err = f.file.Stat()
	return err
}

// Close must come after SQLite has closed the database. Closing any descriptor
// of a file drops all the POSIX locks that the process holds on it.
func (g *Guard) Close() error {
	if g == nil {
		return nil
	}
	return errors.Join(g.database.file.Close(), g.log.file.Close(), g.index.file.Close(), g.unlockLog())
}

// Check returns nil if a restart would find all that has been committed, and a
// *LostError if it would not. outcome is how the last transaction ended.
func (g *Guard) Check(outcome error) error {
	if g == nil {
		return nil
	}
	if err := g.CheckDatabase(); err != nil {
		return err
	}
	if err := g.checkLog(outcome); err != nil {
		return err
	}
	_, err := g.index.stat()
	return err
}

// stat describes the file, if its path still leads to it.
func (f *guarded) stat() (fs.FileInfo, error) {
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, &LostError{f.path, deleted}
	case err != nil:
		return nil, err
	case !os.SameFile(info, f.identity):
		return nil, &LostError{f.path, replaced}
	}
	return info, nil
}

// CheckDatabase is the part of Check that must also come before a transaction,
// because a write can start the log over and so hide that the file has changed.
func (g *Guard) CheckDatabase() error {
	if g == nil {
		return nil
	}
	info, err := g.database.stat()
	if err != nil {
		return err
	}
	return g.checkContent(info)
}

// logMagic is how a write-ahead log begins.
var logMagic = []byte{0x37, 0x7f, 0x06}

// checkLog also looks for a log that was emptied. SQLite then fails to read
// from it, or writes on past a hole where its header was.
func (g *Guard) checkLog(outcome error) error {
	if _, err := g.log.stat(); err != nil {
		return err
	}
	magic, err := g.log.read(0, len(logMagic))
	if err != nil {
		return err
	}
	headless := len(magic) > 0 && !bytes.Equal(magic, logMagic)
	if headless || errorCode(outcome) == sqlite3.SQLITE_IOERR_SHORT_READ {
		return &LostError{g.log.path, overwritten}
	}
	return nil
}

// read returns up to n bytes from an offset.
func (f *guarded) read(offset int64, n int) ([]byte, error) {
	part := make([]byte, n)
	n, err := f.file.ReadAt(part, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return part[:n], err
}
