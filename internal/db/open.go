package db

import (
	"database/sql"
	"errors"
	"net/url"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Open returns connections to an existing SQLite file. The pragmas go into the
// connection string, so that every connection has them.
func Open(path string, pragmas ...string) *sql.DB {
	query := url.Values{"mode": {"rw"}, "_pragma": append([]string{"busy_timeout(5000)"}, pragmas...)}
	conns, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?"+query.Encode())
	if err != nil {
		panic(err) // only an unregistered driver fails here
	}
	return conns
}

// Unwritable reports whether a write failed through no fault of its own: the
// disk is full or failing, or another process holds the database.
func Unwritable(err error) bool {
	return DiskFailed(err) || errorCode(err)&0xff == sqlite3.SQLITE_BUSY
}

// DiskFailed reports whether the disk refused a write. SQLite reports some ways
// of being full, such as a quota, as an I/O error.
func DiskFailed(err error) bool {
	code := errorCode(err) & 0xff
	return code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR
}

// errorCode returns SQLite's extended code for an error, or 0 if it is not SQLite's.
func errorCode(err error) int {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return 0
	}
	return failure.Code()
}
