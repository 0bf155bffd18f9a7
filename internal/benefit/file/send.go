package file

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/web"
)

// Send answers with an uploaded file, whoever asks. Buyers go through Serve. If
// it returns an error it has written nothing, and db.ErrNotFound means that there is no such file.
func (s *Store) Send(w http.ResponseWriter, r *http.Request, name string) error {
	f, err := s.open(r.Context(), name)
	if err != nil {
		return err
	}
	defer s.release(f.Version)

	h := w.Header()
	keepPrivate(h)
	// Nothing that was uploaded may run on the admin's origin.
	h.Set("Content-Type", "application/octet-stream")
	h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.Name}))
	h.Set("Content-Security-Policy", "default-src 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	// A browser resumes with If-Range, and gets the whole file if that has changed.
	// No date is sent, because two versions can have the same one.
	h.Set("ETag", `"`+f.SHA256+`"`)
	if strings.Contains(r.Header.Get("Range"), ",") {
		r.Header.Del("Range") // Thousands of tiny ranges would each cost a whole chunk.
	}

	content := &chunks{q: s.db.Read(r.Context()), version: f.Version}
	http.ServeContent(web.PatientWriter(w), r, "", time.Time{}, io.NewSectionReader(content, 0, f.Size))
	if content.err != nil && r.Context().Err() == nil {
		// The answer is shorter than its Content-Length, so the browser knows that it failed.
		s.log.Error("download cut short", "file", f.Name, "error", content.err)
	}
	return nil
}

func keepPrivate(h http.Header) {
	h.Set("Cache-Control", "private, no-store")
	h.Set("Referrer-Policy", "no-referrer")
}

// open returns a file's current version, which stays whole until it is released.
func (s *Store) open(ctx context.Context, name string) (File, error) {
	q := s.db.Read(ctx)
	f, err := Get(q, name)
	for err == nil {
		version := f.Version
		s.use(version)
		// If it is still current now that it is in use, no sweep has touched it and none will.
		f, err = Get(q, name)
		if err == nil && f.Version == version {
			return f, nil
		}
		s.release(version)
	}
	return File{}, err
}

// chunks reads a version with one short query for each chunk. It is for one goroutine.
type chunks struct {
	q       db.Querier
	version int64
	start   int64 // of data in the file
	data    []byte
	err     error // of the query that failed
}

// ReadAt implements io.ReaderAt, within the file's size.
func (c *chunks) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if !c.holds(at) {
			c.err = c.load(at)
		}
		if c.err != nil {
			return n, c.err
		}
		n += copy(p[n:], c.data[at-c.start:])
	}
	return n, nil
}

func (c *chunks) holds(offset int64) bool {
	return offset >= c.start && offset < c.start+int64(len(c.data))
}

func (c *chunks) load(offset int64) error {
	into := func(*struct{}) []any { return []any{&c.start, &c.data} }
	_, err := db.One(c.q, into, `SELECT start, data FROM file_chunks
		WHERE version = ? AND start <= ? ORDER BY start DESC LIMIT 1`, c.version, offset)
	if err == nil && !c.holds(offset) {
		err = errors.New("its chunk is missing")
	}
	return db.Wrap(err, "read byte %d of version %d", offset, c.version)
}
