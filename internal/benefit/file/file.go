// Package file keeps the files that orders give, and sends them to buyers.
//
// A file is stored as chunks, and each statement handles only a few. So neither
// the writer nor a reader is ever held while a slow connection catches up. An
// upload makes a new version, which becomes the current one in a single commit
// when all of it has arrived. A version's chunks never change, and sweep.go
// removes them once it is not current and nobody is using it.
package file

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/text"
)

const (
	// MaxSize is the most bytes in a file.
	MaxSize = 100 << 20

	// chunkSize is what each download holds in memory.
	chunkSize = 64 << 10
	// chunksPerWrite bounds how long a webhook can wait behind an upload or a sweep.
	chunksPerWrite = 4
	// writesPerCheckpoint keeps the write-ahead log at a few megabytes. Left to
	// itself, SQLite would move 64 MB at once, and the commit that does so would stall.
	writesPerCheckpoint = 16
)

// Store is a shop's files. Only the server may upload, delete or send them,
// because it is in memory that a Store notes which versions are in use.
type Store struct {
	db     *db.DB
	ledger *ledger.Ledger
	alerts alert.Board
	log    *slog.Logger

	mu        sync.Mutex
	users     map[int64]int  // how many uploads and downloads use each version
	awaited   map[int64]bool // the versions that a sweep had to leave
	abandoned chan struct{}  // tells Run that there may be something to sweep
}

// NewStore returns the files of a database. The server must call Run.
func NewStore(d *db.DB, l *ledger.Ledger, alerts alert.Board, log *slog.Logger) *Store {
	return &Store{
		db:        d,
		ledger:    l,
		alerts:    alerts,
		log:       log,
		users:     map[int64]int{},
		awaited:   map[int64]bool{},
		abandoned: make(chan struct{}, 1),
	}
}

// File is the current version of an uploaded file.
type File struct {
	Version    int64
	Name       string
	Size       int64
	SHA256     string
	UploadedAt time.Time
}

const selectVersions = `SELECT seq, name, size, sha256, uploaded_ms FROM file_versions`

func fields(f *File) []any {
	return []any{&f.Version, &f.Name, &f.Size, &f.SHA256, db.Time(&f.UploadedAt)}
}

// Get returns the file with a name, or db.ErrNotFound.
func Get(q db.Querier, name string) (File, error) {
	f, err := db.One(q, fields, selectVersions+` WHERE current AND name_key = ?`, keyOf(name))
	return f, db.Wrap(err, "look for the file %q", name)
}

// List returns a page of files in order of their names. page.After is a name.
func List(q db.Querier, page db.Page) (db.List[File], error) {
	var where db.Where
	where.Add("current")
	where.Add("name_key > ?", keyOf(page.After))
	files, err := db.Paged(q, fields, selectVersions, where, "name_key", page)
	return files, db.Wrap(err, "list the files")
}

// keyOf returns what names are matched by. It ignores letter case and spacing,
// and the way in which a Mac writes an accent as a character of its own.
func keyOf(name string) string { return norm.NFC.String(cases.Fold().String(text.Line(name))) }
