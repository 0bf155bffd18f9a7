package inbox

import (
	"errors"
	"fmt"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// errUnreadable reports that a payload is not as Stripe writes it.
var errUnreadable = errors.New("the payload is not as Stripe writes it")

func parse(body []byte) (*stripe.Event, error) {
	e, err := stripe.ReadEvent(body, ledger.KindOf)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return e, nil
}

// Reread reads a stored event's payload by today's rules. It returns nil if the
// payload is gone, or holds nothing that the ledger can use.
func Reread(q db.Querier, seq int64) (*stripe.Event, error) {
	body, err := Payload(q, seq)
	if errors.Is(err, ErrPruned) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	e, err := parse(body)
	if errors.Is(err, errUnreadable) || whyUnusable(e) != "" {
		return nil, nil
	}
	return e, nil
}

// DoneFor returns the seqs of the events that the ledger has taken for a sale, oldest first.
func DoneFor(q db.Querier, sale int64) ([]int64, error) {
	seqs, err := db.All(q, db.Self[int64], `SELECT seq FROM events WHERE sale = ? AND state = 'done' ORDER BY seq`, sale)
	return seqs, db.Wrap(err, "list the events of sale %d", sale)
}

// NewlyActedOn returns the seqs of up to limit events, after a seq, that were
// ignored for their type although today's rules act on it.
func NewlyActedOn(q db.Querier, after int64, limit int) ([]int64, error) {
	seqs, err := db.All(q, db.Self[int64], `SELECT seq FROM events
		WHERE state = 'ignored' AND seq > ? AND ignored_for = ? AND type IN (SELECT value FROM json_each(?))
		ORDER BY seq LIMIT ?`, after, OtherType, db.JSON{V: ledger.EventTypes()}, limit)
	return seqs, db.Wrap(err, "list the ignored events")
}
