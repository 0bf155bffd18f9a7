package alert

import (
	"time"

	"paidonce/internal/db"
)

// dueSQL selects the first ?2 of the alerts that should have been mailed by ?1.
const dueSQL = `FROM alerts WHERE mail_ms <= ?1 ORDER BY mail_ms, id LIMIT ?2`

// DueNames names up to limit of the alerts that are due to be mailed. A database
// that is restored from a backup gives the same alerts the same names.
func DueNames(q db.Querier, now time.Time, limit int) ([]string, error) {
	// An alert that has no sale reuses its ID each time it is raised, so its name includes its time.
	names, err := db.All(q, db.Self[string],
		`SELECT id || iif(sale IS NULL, '@' || show_ms, '') `+dueSQL, now.UnixMilli(), limit)
	return names, db.Wrap(err, "list the alerts to mail")
}

// PutInDigest assigns up to limit of the alerts that are due to be mailed to a
// digest, and returns how many it assigned.
func PutInDigest(tx *db.Tx, digest int64, now time.Time, limit int) (int64, error) {
	n, err := tx.Change(
		`UPDATE alerts SET mail = ?3, mail_ms = NULL WHERE id IN (SELECT id `+dueSQL+`)`,
		now.UnixMilli(),
		limit,
		digest,
	)
	return n, db.Wrap(err, "put alerts in digest %d", digest)
}

// NextMailTime returns when the next alert is due to be mailed, or the zero time if none is.
func NextMailTime(q db.Querier) (time.Time, error) {
	at, err := db.One(q, func(t *time.Time) []any { return []any{db.Time(t)} },
		`SELECT min(mail_ms) FROM alerts WHERE mail_ms IS NOT NULL`)
	return at, db.Wrap(err, "find the next alert to mail")
}

// CountInDigest returns how many alerts a digest tells of.
func CountInDigest(q db.Querier, digest int64) (int, error) {
	n, err := db.Value[int](q, `SELECT count(*) FROM alerts WHERE mail = ?`, digest)
	return n, db.Wrap(err, "count the alerts in digest %d", digest)
}

// MailNone takes every alert off the list of those to be mailed.
func MailNone(tx *db.Tx) error {
	return db.Wrap(tx.Exec(`UPDATE alerts SET mail_ms = NULL WHERE mail_ms IS NOT NULL`), "call off the alerts' mails")
}
