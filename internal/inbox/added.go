package inbox

import (
	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// AddedTypes returns the types of event that an upgrade added, and whose earlier
// events catch-up has yet to look for.
func AddedTypes(q db.Querier) ([]stripe.EventType, error) {
	types, err := db.All(q, db.Self[stripe.EventType], `SELECT type FROM added_event_types WHERE NOT caught_up`)
	return types, db.Wrap(err, "list the added types of event")
}

// MarkAddedTypesCaughtUp records that catch-up has found the earlier events of AddedTypes.
func MarkAddedTypesCaughtUp(tx *db.Tx) error {
	err := tx.Exec(`UPDATE added_event_types SET caught_up = 1 WHERE NOT caught_up`)
	return db.Wrap(err, "record the catch-up of the added types of event")
}

// isHistory reports whether catch-up found an event from before an upgrade added its type.
func isHistory(q db.Querier, seq int64) (bool, error) {
	history, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM events JOIN added_event_types USING (type)
		WHERE seq = ? AND source = ? AND created < news_from)`, seq, CatchUp)
	return history, db.Wrap(err, "look up the type of event %d", seq)
}
