package retention

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"paidonce/internal/db"
)

// maxPages is the size up to which a page's first byte tells whether it is a b-tree page. Other pages begin with a
// page number, whose first byte is 0 or 1 below this limit, and neither value is a b-tree page type.
const maxPages = 1 << 25

const selectPage = `SELECT data FROM sqlite_dbpage WHERE pgno = ?`

// scrub zeroes the unused middle of every page. secure_delete zeroes a row where
// it lies, but when SQLite splits a page it leaves copies of the rows that it
// moved. VACUUM would remove those too, but holds the writer from start to end.
func scrub(ctx context.Context, d *db.DB) error {
	q := d.Read(context.WithoutCancel(ctx)) // watching a context would cost each page a goroutine
	type layout struct{ pages, autoVacuum int64 }
	fields := func(l *layout) []any { return []any{&l.pages, &l.autoVacuum} }
	file, err := db.One(q, fields, `SELECT * FROM pragma_page_count, pragma_auto_vacuum`)
	if err != nil {
		return db.Wrap(err, "count the database's pages")
	}
	if file.pages >= maxPages || file.autoVacuum != 0 {
		return errors.New("it is over 128 GB or has auto_vacuum on; stop the server and VACUUM it")
	}
	var dirty []int64
	// Page 1 is skipped because it holds only the schema.
	for number := int64(2); number <= file.pages && ctx.Err() == nil; number++ {
		page, err := db.Value[[]byte](q, selectPage, number)
		if err != nil {
			return db.Wrap(err, "read page %d", number)
		}
		hadLeftovers := clearUnused(page)
		if hadLeftovers {
			dirty = append(dirty, number)
		}
		if len(dirty) == batchSize || number == file.pages {
			if err := inBatches(ctx, d, dirty, scrubPage); err != nil {
				return err
			}
			dirty = nil
		}
	}
	return ctx.Err()
}

func scrubPage(tx *db.Tx, number int64) error {
	page, err := db.Value[[]byte](tx, selectPage, number)
	if err != nil {
		return db.Wrap(err, "read page %d", number)
	}
	hadLeftovers := clearUnused(page)
	if !hadLeftovers {
		return nil
	}
	err = tx.Exec(`UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?`, page, number)
	return db.Wrap(err, "write page %d", number)
}

// clearUnused zeroes a b-tree page between its cell pointers and its cells, and
// reports whether anything was there. See sqlite.org/fileformat2.html#b_tree_pages.
func clearUnused(page []byte) bool {
	var header int
	switch page[0] {
	case 0x0a, 0x0d: // a leaf
		header = 8
	case 0x02, 0x05: // an interior page
		header = 12
	default:
		return false
	}
	cellCount := int(binary.BigEndian.Uint16(page[3:]))
	from := header + 2*cellCount                 // Each cell pointer takes two bytes.
	to := int(binary.BigEndian.Uint16(page[5:])) // The cells begin here.
	if from >= to || to > len(page) || bytes.Count(page[from:to], []byte{0}) == to-from {
		return false
	}
	clear(page[from:to])
	return true
}

const (
	logAttempts = 20
	logPause    = 100 * time.Millisecond
)

// emptyLog moves the write-ahead log into the database and cuts it to nothing,
// and reports false if a reader keeps that from happening.
func emptyLog(ctx context.Context, path string) (bool, error) {
	conns := db.Open(path)
	defer conns.Close()
	conns.SetMaxOpenConns(1)
	// The checkpoint holds the write lock while it waits for readers, so it waits briefly and often.
	if _, err := conns.ExecContext(ctx, `PRAGMA busy_timeout = 50`); err != nil {
		return false, err
	}
	for range logAttempts {
		var busy bool
		var frames, moved int
		err := conns.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
		if err != nil {
			return false, db.Wrap(err, "empty the write-ahead log")
		}
		if !busy {
			return true, nil
		}
		time.Sleep(logPause)
	}
	return false, nil
}
