// Package signin keeps what lets a browser into the admin: sessions, one-time links, and the marks of browsers that
// have signed in before.
//
// Each is a random token, of which the database holds only a digest. It holds nothing that derives from the password
// alone, so a copy of it is no help in guessing the password either.
package signin

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"sync"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
)

// How long each kind of token lasts.
const (
	LinkLife    = 10 * time.Minute
	SessionLife = 7 * 24 * time.Hour
	BrowserLife = 365 * 24 * time.Hour
)

// MaxTokens is how many tokens of each kind are kept. One more ends the oldest.
const MaxTokens = 64

// Token is a secret that a browser holds.
type Token string

func newToken() Token { return Token(rand.Text()) }

func (t Token) digest() string {
	sum := sha256.Sum256([]byte(t))
	return hex.EncodeToString(sum[:])
}

type kind string

const (
	session kind = "session"
	browser kind = "browser"
	link    kind = "link"
)

// Tokens issues and checks tokens.
type Tokens struct {
	DB       *db.DB
	Password config.Secret // empty if only links sign in
	Log      *slog.Logger

	unsaved sync.Map // the expiry, by digest, of each session that the database would not take
}

// stored is a token's row.
type stored struct {
	seq  int64
	seal string
}

// find returns the row of a token that has not expired, or nil.
func find(q db.Querier, k kind, t Token, now time.Time) (*stored, error) {
	if t == "" {
		return nil, nil
	}
	fields := func(s *stored) []any { return []any{&s.seq, &s.seal} }
	row, err := db.Maybe(db.One(q, fields,
		`SELECT seq, seal FROM admin_tokens WHERE digest = ? AND kind = ? AND expires_ms > ?`,
		t.digest(), k, now.UnixMilli()))
	return row, db.Wrap(err, "look up a %s", k)
}

// save stores a token as the newest of its kind, and deletes those that are too old or too many.
func save(tx *db.Tx, k kind, t Token, seal string, life time.Duration) error {
	err := tx.Exec(`REPLACE INTO admin_tokens (digest, kind, seal, expires_ms) VALUES (?, ?, ?, ?)`,
		t.digest(), k, seal, tx.Now.Add(life).UnixMilli())
	if err != nil {
		return db.Wrap(err, "save a %s", k)
	}
	err = tx.Exec(`DELETE FROM admin_tokens WHERE expires_ms <= ?
		OR seq IN (SELECT seq FROM admin_tokens WHERE kind = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)`,
		tx.Now.UnixMilli(), k, MaxTokens)
	return db.Wrap(err, "delete old tokens")
}

// remove deletes a token, and reports whether it was there.
func remove(tx *db.Tx, k kind, t Token) (bool, error) {
	n, err := tx.Change(`DELETE FROM admin_tokens WHERE digest = ? AND kind = ?`, t.digest(), k)
	return n > 0, db.Wrap(err, "end a %s", k)
}
