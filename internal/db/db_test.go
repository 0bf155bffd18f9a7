package db_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// numbers returns a database with a table of the numbers from 1 to 250.
func numbers(t *testing.T) *db.DB {
	t.Parallel()
	d := dbtest.New(t)
	dbtest.Write(t, d, func(tx *db.Tx) error {
		return errors.Join(
			tx.Exec(`CREATE TABLE numbers (n INTEGER PRIMARY KEY, parity TEXT)`),
			tx.Exec(`WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 250)
				INSERT INTO numbers SELECT n, iif(n % 2, 'odd', 'even') FROM up`))
	})
	return d
}

func TestPaged(t *testing.T) {
	q := numbers(t).Read(t.Context())
	for name, c := range map[string]struct {
		parity       string
		after, limit int
		first, rows  int
		hasMore      bool
	}{
		"a limit":                {limit: 3, first: 1, rows: 3, hasMore: true},
		"no limit":               {first: 1, rows: db.MaxLimit, hasMore: true},
		"a negative limit":       {limit: -1, first: 1, rows: db.MaxLimit, hasMore: true},
		"too high a limit":       {limit: 1000, first: 1, rows: db.MaxLimit, hasMore: true},
		"one row beyond":         {after: 239, limit: 10, first: 240, rows: 10, hasMore: true},
		"a full last page":       {after: 240, limit: 10, first: 241, rows: 10},
		"past the end":           {after: 250, limit: 10},
		"two conditions":         {parity: "even", after: 240, first: 242, rows: 5},
		"a value that holds SQL": {parity: "' OR ''='"},
	} {
		var where db.Where
		where.Equal("parity", c.parity)
		if c.after > 0 {
			where.Add("n > ?", c.after)
		}
		page := must(db.Paged(q, db.Self[int], `SELECT n FROM numbers`, where, "n", db.Page{Limit: c.limit}))
		if len(page.Data) != c.rows || page.HasMore != c.hasMore || c.rows > 0 && page.Data[0] != c.first {
			t.Errorf("%s: the page is %+v, want %+v", name, page, c)
		}
	}
}

func TestAMissingRowIsToldFromAFailure(t *testing.T) {
	q := numbers(t).Read(t.Context())
	const find = `SELECT n FROM numbers WHERE n = ?`
	if _, err := db.Value[int](q, find, 0); !errors.Is(db.Wrap(err, "find %d", 0), db.ErrNotFound) {
		t.Errorf("a missing row gave %v", err)
	}
	if n := must(db.Maybe(db.Value[int](q, find, 0))); n != nil {
		t.Errorf("a missing row gave %d", *n)
	}
	if n := must(db.Maybe(db.Value[int](q, find, 7))); n == nil || *n != 7 {
		t.Errorf("row 7 gave %v", n)
	}
	for _, query := range []string{`SELECT n FROM nowhere`, `SELECT parity FROM numbers`} {
		if _, err := db.Maybe(db.Value[int](q, query)); err == nil {
			t.Errorf("%s gave no error", query)
		}
	}
}

func TestEachStopsAtAnError(t *testing.T) {
	q := numbers(t).Read(t.Context())
	enough := errors.New("enough")
	var seen []int
	err := db.Each(q, db.Self[int], `SELECT n FROM numbers ORDER BY n`, func(n int) error {
		seen = append(seen, n)
		if n == 3 {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) || !slices.Equal(seen, []int{1, 2, 3}) {
		t.Errorf("it saw %v and returned %v", seen, err)
	}
}

func TestInsertAndChangeSayWhatTheyDid(t *testing.T) {
	dbtest.Write(t, numbers(t), func(tx *db.Tx) error {
		const insert = `INSERT INTO numbers (n) VALUES (300) ON CONFLICT DO NOTHING`
		have := []int64{must(tx.Insert(insert)), must(tx.Insert(insert)), must(tx.Change(`DELETE FROM numbers WHERE n <= 4`))}
		if want := []int64{300, 0, 4}; !slices.Equal(have, want) {
			t.Errorf("an insert, its repeat and a delete returned %v, want %v", have, want)
		}
		return nil
	})
}

func TestScanners(t *testing.T) {
	type row struct {
		text string
		null bool
		time time.Time
		list []string
	}
	q := numbers(t).Read(t.Context())
	fields := func(r *row) []any { return []any{db.Text(&r.text), &r.null, db.Time(&r.time), db.JSON{V: &r.list}} }
	const echo = `SELECT ?1, ?1 IS NULL, ?2, ?3`

	at := time.Date(2026, 3, 1, 12, 0, 0, 5e6, time.UTC)
	full := must(db.One(q, fields, echo, db.Null("tea"), at.UnixMilli(), db.JSON{V: []string{"é", "bad \xff"}}))
	if full.text != "tea" || full.null || !full.time.Equal(at) || !slices.Equal(full.list, []string{"é", "bad \ufffd"}) {
		t.Errorf("a full row came back as %+v", full)
	}
	for _, noTime := range []any{nil, 0} {
		empty := must(db.One(q, fields, echo, db.Null(""), noTime, "[]"))
		if empty.text != "" || !empty.null || !empty.time.IsZero() {
			t.Errorf("an empty row came back as %+v", empty)
		}
	}
	for _, notJSON := range []any{nil, 5, "[unfinished"} {
		if _, err := db.One(q, fields, echo, "", 0, notJSON); err == nil {
			t.Errorf("%v was scanned as JSON", notJSON)
		}
	}
}

func TestWrap(t *testing.T) {
	if err := db.Wrap(nil, "read sale %d", 7); err != nil {
		t.Errorf("no error became %v", err)
	}
	if err := db.Wrap(db.ErrNotFound, "read sale %d", 7); err.Error() != "read sale 7: not found" {
		t.Errorf("the error is %q", err)
	}
}

func TestLockAdmitsOneServerAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "shop.db")
	unlock := must(db.Lock(path))
	link := filepath.Join(t.TempDir(), "link.db")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Symlink(path, link)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{path, link} {
		if _, err := db.Lock(name); !errors.Is(err, db.ErrInUse) {
			t.Errorf("a second lock of %s gave %v", name, err)
		}
	}
	if err := unlock(); err != nil {
		t.Fatal(err)
	}
	if err := must(db.Lock(link))(); err != nil {
		t.Error(err)
	}
}

// open returns one connection to a file.
func open(t *testing.T, path string, pragmas ...string) *sql.DB {
	conns := db.Open(path, pragmas...)
	conns.SetMaxOpenConns(1)
	t.Cleanup(func() { conns.Close() })
	return conns
}

func TestOpenNeverCreatesAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mistyped.db")
	if err := open(t, path).Ping(); err == nil {
		t.Error("a missing file was opened")
	}
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file was created: %v", err)
	}
}

func TestUnwritableTellsTheDisksFaultFromTheWrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop #1 100%.db")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	small, other := open(t, path, "synchronous(OFF)", "max_page_count(4)"), open(t, path)
	must(small.Exec(`CREATE TABLE things (body NOT NULL)`))
	must(other.Exec(`PRAGMA busy_timeout = 0`))
	want := func(unwritable bool, conns *sql.DB, statement string) {
		t.Helper()
		_, err := conns.Exec(statement)
		if err == nil || db.Unwritable(db.Wrap(err, "write")) != unwritable {
			t.Errorf("%s gave %v; want an error for which Unwritable is %v", statement, err, unwritable)
		}
	}
	want(false, small, `INSERT INTO things VALUES (NULL)`)
	want(false, small, `INSERT INTO nowhere VALUES (1)`)
	want(true, small, `INSERT INTO things VALUES (zeroblob(100000))`)
	must(small.Exec(`BEGIN IMMEDIATE`))
	want(true, other, `INSERT INTO things VALUES (1)`)
	if db.Unwritable(nil) || db.Unwritable(db.ErrNotFound) {
		t.Error("what is no error of SQLite's was called unwritable")
	}
}
