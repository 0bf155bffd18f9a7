package shop

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"paidonce/internal/db"
)

// Secret is random, made once, and kept in the database. What is derived from it
// cannot be guessed, and comes out the same after a restore.
type Secret []byte

// ReadSecret returns the shop's secret, or db.ErrNotFound if no server has run yet.
func ReadSecret(q db.Querier) (Secret, error) {
	secret, err := db.Value[[]byte](q, `SELECT value FROM secret`)
	return secret, db.Wrap(err, "read the shop's secret")
}

// EnsureSecret returns the shop's secret, and makes it if there is none.
func EnsureSecret(tx *db.Tx) (Secret, error) {
	fresh := make([]byte, sha256.Size)
	rand.Read(fresh)
	if err := tx.Exec(`INSERT INTO secret (id, value) VALUES (1, ?) ON CONFLICT DO NOTHING`, fresh); err != nil {
		return nil, db.Wrap(err, "make the shop's secret")
	}
	return ReadSecret(tx)
}

// Derive returns 32 bytes that depend on the secret, on what they are for, and on what they are about.
func (s Secret) Derive(purpose, about string) []byte {
	mac := hmac.New(sha256.New, s)
	fmt.Fprintf(mac, "%s\x00%s", purpose, about)
	return mac.Sum(nil)
}
