package alert

import "paidonce/internal/db"

// Restore undoes Dismiss, and reports whether the alert was dismissed. It is not mailed again.
func Restore(tx *db.Tx, id ID) (bool, error) {
	n, err := tx.Change(`UPDATE alerts SET state = 'open' WHERE id = ? AND state = 'dismissed'`, id)
	return n > 0, db.Wrap(err, "restore alert %s", id)
}

// IsOpen reports whether an alert is neither resolved nor dismissed.
func IsOpen(q db.Querier, id ID) (bool, error) {
	open, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM alerts WHERE id = ? AND state = 'open')`, id)
	return open, db.Wrap(err, "read alert %s", id)
}
