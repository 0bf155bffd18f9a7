package file

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/ledger/declaration"
	"paidonce/internal/text"
)

// A Refusal says, for the owner to read, why an upload was not kept.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The refusals that do not depend on a file's name.
const (
	ErrTooLarge Refusal = "The file is over the limit of 100 MB. Put it elsewhere, and declare an https link to it."
	ErrEmpty    Refusal = "The file is empty."
	ErrCutShort Refusal = "The upload broke off before its end. Try it again."
	ErrNoRoom   Refusal = "The server's disk has too little room for the file. Make the disk larger, or delete a file."
)

// Upload stores content under a name, in place of any file of that name. If it
// returns an error, that file is untouched.
func (s *Store) Upload(ctx context.Context, name string, content io.Reader) (f File, replaced bool, err error) {
	f.Name, err = declarable(name)
	if err != nil {
		return File{}, false, err
	}
	defer func() {
		s.release(f.Version)
		s.sweepSoon() // for this version if it failed, and otherwise for the one before
	}()
	err = s.db.Write(ctx, func(tx *db.Tx) (err error) {
		f.Version, err = tx.Insert(`INSERT INTO file_versions (name, name_key) VALUES (?, ?)`, f.Name, keyOf(f.Name))
		s.use(f.Version) // before the commit, so that no sweep finds it unused
		return err
	})
	if err != nil {
		return f, false, db.Wrap(err, "begin the upload of %q", f.Name)
	}

	digest := sha256.New()
	f.Size, err = s.receive(ctx, f.Version, io.TeeReader(content, digest))
	if err != nil {
		return f, false, err
	}
	f.SHA256 = hex.EncodeToString(digest.Sum(nil))
	err = s.db.Write(ctx, func(tx *db.Tx) (err error) {
		f.UploadedAt = tx.Now
		replaced, err = s.makeCurrent(tx, f)
		return err
	})
	return f, replaced, db.Wrap(err, "finish the upload of %q", f.Name)
}

// declarable returns a name as it is stored, if paidonce_files could name it.
func declarable(name string) (string, error) {
	name = text.Line(name)
	declared, err := declaration.ParseFiles(name)
	if err != nil || len(declared) != 1 || declared[0].URL != "" {
		return "", Refusal(fmt.Sprintf("The name “%.200s” cannot be used in %s. Rename the file, with no comma, "+
			"semicolon or slash, and at most %d characters.", name, declaration.FilesKey, declaration.MaxFileName))
	}
	return declared[0].Name, nil
}

// receive stores all of content as the chunks of a version, and returns its size.
func (s *Store) receive(ctx context.Context, version int64, content io.Reader) (size int64, err error) {
	var batch bytes.Buffer
	for writes := 0; ; writes++ {
		batch.Reset()
		// io.ReadFull could not tell a short last batch from a broken connection.
		n, err := io.CopyN(&batch, content, chunksPerWrite*chunkSize)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return 0, ErrCutShort
		case size+n > MaxSize:
			return 0, ErrTooLarge
		case size+n == 0:
			return 0, ErrEmpty
		case n == 0:
			return size, nil
		}
		if writes%writesPerCheckpoint == 0 {
			if err := errors.Join(s.checkpoint(ctx), s.checkRoom(ctx)); err != nil {
				return 0, err
			}
		}
		err = s.db.Write(ctx, func(tx *db.Tx) error { return insertChunks(tx, version, size, batch.Bytes()) })
		if err != nil {
			return 0, db.Wrap(err, "store a part of the file")
		}
		size += n
	}
}

func insertChunks(tx *db.Tx, version, start int64, data []byte) error {
	for chunk := range slices.Chunk(data, chunkSize) {
		err := tx.Exec(`INSERT INTO file_chunks (version, start, data) VALUES (?, ?, ?)`, version, start, chunk)
		if err != nil {
			return err
		}
		start += int64(len(chunk))
	}
	return nil
}

// checkRoom keeps an upload from taking the room that orders need.
func (s *Store) checkRoom(ctx context.Context) error {
	space, err := db.Measure(s.db.Path)
	if err != nil {
		return err
	}
	reusable, err := db.Value[int64](s.db.Read(ctx),
		`SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size`)
	if err != nil {
		return db.Wrap(err, "count the database's free pages")
	}
	const untilNextCheck = writesPerCheckpoint * chunksPerWrite * chunkSize
	if space.Free+space.Log+min(reusable, untilNextCheck) < db.MaxLog+untilNextCheck {
		return ErrNoRoom
	}
	return nil
}

// checkpoint moves the write-ahead log into the database without holding up a write.
func (s *Store) checkpoint(ctx context.Context) error {
	_, err := s.db.Pool.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`)
	return db.Wrap(err, "move the log into the database")
}

func (s *Store) makeCurrent(tx *db.Tx, f File) (replaced bool, err error) {
	retired, err := tx.Change(`UPDATE file_versions SET current = 0 WHERE current AND name_key = ?`, keyOf(f.Name))
	if err != nil {
		return false, err
	}
	err = tx.Exec(`UPDATE file_versions SET current = 1, size = ?, sha256 = ?, uploaded_ms = ? WHERE seq = ?`,
		f.Size, f.SHA256, f.UploadedAt.UnixMilli(), f.Version)
	if err != nil {
		return false, err
	}
	return retired > 0, s.review(tx, keyOf(f.Name))
}

// Delete deletes a file and returns its name. It returns db.ErrNotFound if that
// version has been deleted or replaced, so a stale form cannot delete a newer one.
func (s *Store) Delete(ctx context.Context, version int64) (name string, err error) {
	defer s.sweepSoon()
	err = s.db.Write(ctx, func(tx *db.Tx) (err error) {
		name, err = db.Value[string](tx,
			`UPDATE file_versions SET current = 0 WHERE current AND seq = ? RETURNING name`, version)
		if err != nil {
			return err
		}
		return s.review(tx, keyOf(name))
	})
	return name, db.Wrap(err, "delete version %d of a file", version)
}
