package billing

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// state is what is known of a reference's latest request.
type state string

const (
	unsent  state = ""        // there is none; never stored
	expired state = "expired" // its Checkout Session can no longer be paid; never stored
	unknown state = "unknown" // it may have been sent, and may have created an object
	created state = "created"
	refused state = "refused" // it created nothing, so another body may take its place
)

// record is a row of the table writes.
type record struct {
	scope      scope
	reference  string
	digest     string
	generation int
	state      state
	since      time.Time
	sent       time.Time
	object     stripe.ID
	form       string
	email      string
}

// key returns the idempotency key. It depends only on the reference and the generation, so a database that has lost
// the record produces the same keys again in the same order. The body is left out on purpose: Stripe then refuses
// a different body for the same reference, where it would otherwise create a second object.
func (r *record) key() string {
	sum := sha256.Sum256([]byte(r.reference))
	return fmt.Sprintf("paidonce-%s-%.160s-%x-%d", r.scope, url.QueryEscape(r.reference), sum[:16], r.generation)
}

// load returns a reference's record, or one that is unsent.
func load(q db.Querier, s scope, reference string) (record, error) {
	fields := func(r *record) []any {
		return []any{
			&r.digest, &r.generation, &r.state, db.Time(&r.since), db.Time(&r.sent),
			&r.object, db.Text(&r.form), db.Text(&r.email),
		}
	}
	r, err := db.One(q, fields, `SELECT digest, generation, state, since_ms, sent_ms, object, form, email_key
		FROM writes WHERE scope = ? AND reference = ?`, s, reference)
	if errors.Is(err, db.ErrNotFound) {
		err = nil
	}
	r.scope, r.reference = s, reference
	return r, db.Wrap(err, "read the record of a write")
}

// save writes the record. The form holds a buyer's details and is needed only to repeat a request under the same
// key. It is therefore deleted as soon as the outcome is known, or else once the key has expired.
func (r record) save(tx *db.Tx) error {
	if r.state != unknown {
		r.form, r.email = "", ""
	}
	err := tx.Exec(`REPLACE INTO writes
		(scope, reference, digest, generation, key, state, since_ms, sent_ms, object, form, email_key)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, r.scope, r.reference, r.digest, r.generation, r.key(), r.state,
		r.since.UnixMilli(), r.sent.UnixMilli(), r.object, db.Null(r.form), db.Null(ledger.Fold(r.email)))
	if err != nil {
		return db.Wrap(err, "save the record of a write")
	}
	err = tx.Exec(`UPDATE writes SET form = NULL, email_key = NULL WHERE (scope, reference) IN
		(SELECT scope, reference FROM writes WHERE form IS NOT NULL AND sent_ms < ? LIMIT 100)`,
		tx.Now.Add(-keyLife).UnixMilli())
	return db.Wrap(err, "delete the forms of expired keys")
}

// Erase deletes the stored forms that hold a buyer's address. The rest of each record stays, so a repeated request
// is still recognised.
func Erase(tx *db.Tx, email string) error {
	err := tx.Exec(`UPDATE writes SET form = NULL, email_key = NULL WHERE email_key = ?`, ledger.Fold(email))
	return db.Wrap(err, "erase a buyer's stored requests")
}

// lastSent returns when we last asked for a sale's object whose ID has a prefix, or the zero time.
func lastSent(q db.Querier, prefix string) (time.Time, error) {
	at, err := db.One(q, func(t *time.Time) []any { return []any{db.Time(t)} },
		`SELECT max(sent_ms) FROM writes WHERE scope = ? AND object GLOB ? || '*'`, saleScope, prefix)
	return at, db.Wrap(err, "find the latest write")
}
