package file

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
)

// Download is one of a sale's files, as it now is.
type Download struct {
	ledger.File
	ID      string // names it among the sale's files, and is safe in a URL
	Size    int64  // zero for a link
	Missing bool   // it has not been uploaded
}

// Downloads returns the files that a sale gives. A subscription's belong to the sale that began it.
func (s *Store) Downloads(q db.Querier, sale int64) ([]Download, error) {
	benefits, err := s.ledger.BenefitsAt(q, sale, s.db.Now())
	if err != nil {
		return nil, err
	}
	var all []Download
	for _, declared := range benefits.Files {
		d, err := describe(q, declared)
		if err != nil {
			return nil, err
		}
		// A subscription and an item that was bought with it can give the same file.
		i := indexOf(all, d.ID)
		if i < 0 {
			all = append(all, d)
		} else if d.Active() {
			all[i] = d
		}
	}
	return all, nil
}

func describe(q db.Querier, declared ledger.File) (Download, error) {
	// Two links can end in the same name.
	digest := sha256.Sum256([]byte(cmp.Or(string(declared.URL), keyOf(declared.Name))))
	d := Download{File: declared, ID: hex.EncodeToString(digest[:8])}
	if declared.URL != "" {
		return d, nil
	}
	f, err := Get(q, declared.Name)
	if errors.Is(err, db.ErrNotFound) {
		d.Missing = true
		return d, nil
	}
	d.Size = f.Size
	return d, err
}

func indexOf(downloads []Download, id string) int {
	return slices.IndexFunc(downloads, func(d Download) bool { return d.ID == id })
}

// The reasons why a file that a sale lists cannot be had.
var (
	ErrInactive = errors.New("the order does not give this file now")
	ErrMissing  = errors.New("the file has not been uploaded")
)

// Serve answers with one of a sale's Downloads, or redirects to it if it is a link. The caller
// has made sure that the request is the buyer's. If Serve returns an error it has written nothing:
// db.ErrNotFound if the sale has no such file, ErrInactive, ErrMissing, or one from the database.
func (s *Store) Serve(w http.ResponseWriter, r *http.Request, sale int64, id string) error {
	downloads, err := s.Downloads(s.db.Read(r.Context()), sale)
	if err != nil {
		return err
	}
	i := indexOf(downloads, id)
	if i < 0 {
		return db.ErrNotFound
	}
	d := downloads[i]
	if !d.Active() {
		return ErrInactive
	}
	if d.URL != "" {
		keepPrivate(w.Header())
		http.Redirect(w, r, string(d.URL), http.StatusSeeOther)
		return nil
	}
	err = s.Send(w, r, d.Name)
	if errors.Is(err, db.ErrNotFound) {
		return ErrMissing
	}
	return err
}
