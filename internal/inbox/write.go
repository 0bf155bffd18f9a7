package inbox

import (
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// Arrival is an event that has just come in.
type Arrival struct {
	stripe.Envelope
	Payload    Packed
	Source     Source
	IgnoredFor Reason
}

// Insert stores an event and returns its seq. It returns 0 if an event with
// that ID is stored already, which the UNIQUE constraint decides.
func Insert(tx *db.Tx, a Arrival) (seq int64, err error) {
	state := Pending
	if a.IgnoredFor != "" {
		state = Ignored
	}
	seq, err = tx.Insert(`INSERT INTO events (id, type, object, created, received_ms, source, deliveries, state, outcome, ignored_for)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', ?) ON CONFLICT (id) DO NOTHING`,
		string(a.ID), string(a.Type), string(a.Object), int64(a.Created), tx.Now.UnixMilli(),
		string(a.Source), a.Source == Webhook, string(state), db.Null(a.IgnoredFor))
	if err != nil || seq == 0 {
		return 0, db.Wrap(err, "store the event")
	}
	if state == Ignored {
		// No job follows that would delete the payload of a buyer who was erased.
		erased, err := ledger.IsErased(tx, a.Object)
		if err != nil || erased {
			return seq, err
		}
	}
	return seq, SetPayload(tx, seq, a.Payload)
}

// CountDelivery counts another delivery of a stored event, and returns its seq.
func CountDelivery(tx *db.Tx, id stripe.ID) (seq int64, err error) {
	seq, err = db.Value[int64](tx, `UPDATE events SET deliveries = deliveries + 1 WHERE id = ? RETURNING seq`, string(id))
	return seq, db.Wrap(err, "count a delivery of %s", id)
}

// MarkDone records what the ledger made of an event.
func MarkDone(tx *db.Tx, seq int64, result ledger.Result) error {
	// A replay's outcome is added to the first one, which says what the event did.
	err := tx.Exec(`UPDATE events SET state = 'done', ignored_for = NULL, sale = nullif(?1, 0),
		outcome = iif(outcome = '', ?2, iif(instr(outcome, ?2), outcome, outcome || '; on replay: ' || ?2))
		WHERE seq = ?3`, result.Sale, result.Outcome, seq)
	if err != nil || !result.Erased {
		return db.Wrap(err, "mark event %d as done", seq)
	}
	return DeletePayload(tx, seq)
}

func markIgnored(tx *db.Tx, seq int64, reason Reason) error {
	err := tx.Exec(`UPDATE events SET state = 'ignored', ignored_for = ?, sale = NULL WHERE seq = ?`, reason, seq)
	return db.Wrap(err, "mark event %d as ignored", seq)
}

// Move gives one sale's events to another.
func Move(tx *db.Tx, from, to int64) error {
	err := tx.Exec(`UPDATE events SET sale = ? WHERE sale = ?`, to, from)
	return db.Wrap(err, "move the events of sale %d", from)
}

// CanReplay reports whether taking the event through the ledger again could do anything.
func (e Event) CanReplay() bool { return e.State != Ignored || e.IgnoredFor == GivenUp }

// Replay queues an event that is done, or was given up, to go through the
// ledger again. That repeats no order, message or mail. It returns ErrPruned if
// the event's payload is gone.
func Replay(tx *db.Tx, e Event) error {
	queued, err := tx.Change(`UPDATE events SET state = 'pending', ignored_for = NULL
		WHERE seq = (SELECT event FROM payloads WHERE event = ?)`, e.Seq)
	if err != nil {
		return db.Wrap(err, "replay %s", e.ID)
	}
	if queued == 0 {
		return ErrPruned
	}
	return job.Add(tx, e.Job(), tx.Now)
}
