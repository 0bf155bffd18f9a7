package inbox

import (
	"errors"

	"github.com/klauspost/compress/s2"

	"paidonce/internal/db"
	"paidonce/internal/text/mask"
)

// ErrPruned reports that an event's payload is no longer kept.
var ErrPruned = errors.New("its payload is no longer kept")

// Payload returns an event's body as it arrived, or ErrPruned.
func Payload(q db.Querier, seq int64) ([]byte, error) {
	body, err := db.Value[[]byte](q, `SELECT body FROM payloads WHERE event = ?`, seq)
	if errors.Is(err, db.ErrNotFound) {
		return nil, ErrPruned
	} else if err != nil {
		return nil, db.Wrap(err, "read the payload of event %d", seq)
	}
	return Unpack(body)
}

// Unpack turns a payload as it is stored into the body as it arrived.
func Unpack(stored []byte) ([]byte, error) { return s2.Decode(nil, stored) }

// Packed is a body as it is stored: compressed, which halves the pages that a commit must write.
type Packed []byte

// Pack compresses a body. Call it outside the transaction, where others need not wait for it.
func Pack(body []byte) Packed { return s2.Encode(nil, body) }

// SetPayload stores an event's body, in place of any that it has.
func SetPayload(tx *db.Tx, seq int64, body Packed) error {
	err := tx.Exec(`INSERT INTO payloads (event, body) VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body`, seq, []byte(body))
	return db.Wrap(err, "store the payload")
}

// PrunableSQL is true of the rows of the payloads table that no unfinished job needs.
const PrunableSQL = `NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.kind = 'event' AND jobs.subject = payloads.event)`

// DeletePayload deletes an event's body, unless the event's job still needs it.
func DeletePayload(tx *db.Tx, seq int64) error {
	err := tx.Exec(`DELETE FROM payloads WHERE event = ? AND `+PrunableSQL, seq)
	return db.Wrap(err, "delete the payload of event %d", seq)
}

// MaskedPayload returns an event's body indented and with its secrets hidden,
// or "" if it is no longer kept.
func MaskedPayload(q db.Querier, e Event) (string, error) {
	body, err := Payload(q, e.Seq)
	if errors.Is(err, ErrPruned) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return mask.JSON(body)
}
