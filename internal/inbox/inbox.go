// Package inbox is the events that have been received: it takes each through
// the ledger, and says what became of it.
package inbox

import (
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/stripe"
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
	IgnoredFor Reason    `json:"-"`
	Sale       int64     `json:"-"` // 0 until it is done, or if it concerns no sale
	ReceivedAt time.Time `json:"-"`
}

// Job names the job that takes the event through the ledger.
func (e Event) Job() job.Key { return job.Key{Kind: job.Event, Subject: e.Seq} }

const selectEvents = `SELECT e.id, e.type, iif(j.state = 'dead', 'dead', e.state), e.deliveries, e.outcome, e.ignored_for,
	coalesce(j.last_error, ''), e.object, e.source, e.created, e.received_ms / 1000, e.seq, coalesce(e.sale, 0), e.received_ms
	FROM events e LEFT JOIN jobs j ON j.kind = 'event' AND j.subject = e.seq`

func fields(e *Event) []any {
	return []any{&e.ID, &e.Type, &e.State, &e.Deliveries, &e.Outcome, reasonColumn{e}, &e.LastError,
		&e.Object, &e.Source, &e.Created, &e.Received, &e.Seq, &e.Sale, db.Time(&e.ReceivedAt)}
}

// reasonColumn scans why an event is ignored, and words that as its outcome.
type reasonColumn struct{ event *Event }

func (c reasonColumn) Scan(src any) error {
	err := db.Text(&c.event.IgnoredFor).Scan(src)
	if reason := c.event.IgnoredFor; reason != "" {
		c.event.Outcome = stripe.Text(reason.Explain())
	}
	return err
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

// NextSeq returns the seq that the next event will get. It only ever grows, as no event is deleted.
func NextSeq(q db.Querier) (int64, error) {
	seq, err := db.Value[int64](q, `SELECT coalesce(max(seq), 0) + 1 FROM events`)
	return seq, db.Wrap(err, "find the last event")
}
