// Package inbox is the events that have been received: it takes each through
// the ledger, and says what became of it.
package inbox

import (
	"errors"
	"time"

	"github.com/klauspost/compress/s2"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/stripe"
	"paidonce/internal/text/mask"
)

// Source is how an event first reached us.
type Source string

// The sources of events.
const (
	Webhook Source = "webhook"
	CatchUp Source = "catchup"
)

// State is how far an event has come.
type State string

// The states of an event.
const (
	Pending State = "pending"
	Done    State = "done"
	Ignored State = "ignored"
	Dead    State = "dead"
)

// States lists every state.
var States = []State{Pending, Done, Ignored, Dead}

// Event is a received event. Its JSON is the public API.
type Event struct {
	ID         stripe.ID        `json:"id"`
	Type       stripe.EventType `json:"type"`
	State      State            `json:"state"`
	Deliveries int              `json:"deliveries"` // by webhook; 0 if only catch-up found it
	Outcome    stripe.Text      `json:"outcome"`
	LastError  stripe.Text      `json:"last_error"` // while its work is failing or dead
	Object     stripe.ID        `json:"object_id"`
	Source     Source           `json:"source"`
	Created    stripe.Time      `json:"created"`
	Received   stripe.Time      `json:"received"`

	Seq        int64     `json:"-"`
	Sale       int64     `json:"-"` // 0 until it is done, or if it concerns no sale
	ReceivedAt time.Time `json:"-"`
}

// Job names the job that takes the event through the ledger.
func (e Event) Job() job.Key { return job.Key{Kind: job.Event, Subject: e.Seq} }

const selectEvents = `SELECT e.id, e.type, iif(j.state = 'dead', 'dead', e.state), e.deliveries, e.outcome, coalesce(j.last_error, ''),
	e.object, e.source, e.created, e.received_ms / 1000, e.seq, coalesce(e.sale, 0), e.received_ms
	FROM events e LEFT JOIN jobs j ON j.kind = 'event' AND j.subject = e.seq`

func fields(e *Event) []any {
	return []any{&e.ID, &e.Type, &e.State, &e.Deliveries, &e.Outcome, &e.LastError,
		&e.Object, &e.Source, &e.Created, &e.Received, &e.Seq, &e.Sale, db.Time(&e.ReceivedAt)}
}

// Get returns an event by its ID, or db.ErrNotFound.
func Get(q db.Querier, id stripe.ID) (Event, error) {
	return db.One(q, fields, selectEvents+` WHERE e.id = ?`, id)
}

// At returns an event by its seq, or db.ErrNotFound.
func At(q db.Querier, seq int64) (Event, error) {
	return db.One(q, fields, selectEvents+` WHERE e.seq = ?`, seq)
}

// Filter selects events. Empty fields match all.
type Filter struct {
	State      State
	Sale       int64
	Unfinished bool // pending or dead
}

// List returns a page of events, newest first, or db.ErrNotFound if page.After names none.
func List(q db.Querier, f Filter, page db.Page) (db.List[Event], error) {
	var where db.Where
	switch f.State {
	case Pending:
		where.Add("j.state <> 'dead'")
	case Dead:
		where.Add("e.seq IN (SELECT subject FROM jobs WHERE attempts > 0 AND state = 'dead' AND +kind = 'event')")
	case Ignored:
		where.Add("e.state = 'ignored'")
	case Done:
		where.Add("e.state = 'done'")
	}
	order := "e.seq DESC"
	if f.Unfinished || f.State == Pending {
		where.Add("j.kind = 'event'")
		order = "j.subject DESC"
	}
	if f.Sale != 0 {
		where.Add("e.sale = ?", f.Sale)
	}
	if page.After != "" {
		last, err := Get(q, stripe.ID(page.After))
		if err != nil {
			return db.List[Event]{}, err
		}
		where.Add("e.seq < ?", last.Seq)
	}
	return db.Paged(q, fields, selectEvents, where, order, page)
}

// UnfinishedAbout returns the newest events about any of some objects that are
// pending or dead. It reads the whole backlog, as an index would slow every webhook.
func UnfinishedAbout(q db.Querier, objects ...stripe.ID) ([]Event, error) {
	var where db.Where
	where.Add(`e.seq IN (SELECT subject FROM jobs CROSS JOIN events ON seq = subject
		WHERE kind = 'event' AND object IN (SELECT value FROM json_each(?)))`, db.JSON{V: objects})
	list, err := db.Paged(q, fields, selectEvents, where, "e.seq DESC", db.Page{})
	return list.Data, err
}

// ErrPruned reports that an event's payload is no longer kept.
var ErrPruned = errors.New("its payload is no longer kept")

// Payload returns an event's body as it arrived, or ErrPruned.
func Payload(q db.Querier, seq int64) ([]byte, error) {
	body, err := db.Value[[]byte](q, `SELECT body FROM payloads WHERE event = ?`, seq)
	if errors.Is(err, db.ErrNotFound) {
		return nil, ErrPruned
	} else if err != nil {
		return nil, err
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
	return tx.Exec(`INSERT INTO payloads (event, body) VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body`, seq, []byte(body))
}

// ErrIgnored reports that an event is one that the ledger does not take.
var ErrIgnored = errors.New("it is ignored")

// Replay takes an event through the ledger again, which repeats nothing that
// was done. It reports false if the event is about to run anyway. Its errors
// include ErrIgnored and ErrPruned.
func Replay(tx *db.Tx, e Event) (bool, error) {
	e, err := At(tx, e.Seq)
	switch {
	case err != nil:
		return false, err
	case e.State == Ignored:
		return false, ErrIgnored
	case e.State != Done:
		return job.Retry(tx, e.Job())
	}
	if n, err := tx.Change(`UPDATE events SET state = 'pending' WHERE seq = (SELECT event FROM payloads WHERE event = ?)`, e.Seq); err != nil {
		return false, err
	} else if n == 0 {
		return false, ErrPruned
	}
	return true, job.Add(tx, e.Job(), tx.Now)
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
