package endpoint

import (
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// Record is what the database knows of an endpoint that it created, or asked Stripe to create.
type Record struct {
	url         string
	attempt     string
	attemptedAt time.Time
	id          stripe.ID // empty until Stripe's answer is stored
	secret      config.Secret
}

// attemptLife is how long an unanswered request is taken to be this server's. An older one may have come with a
// restored backup, while the server that made it went on to store the answer.
const attemptLife = time.Hour

func (r Record) isRecent(now time.Time) bool { return now.Sub(r.attemptedAt).Abs() < attemptLife }

// ReadRecords returns the database's endpoints. It also works on a database that is yet to be upgraded.
func ReadRecords(q db.Querier) ([]Record, error) {
	exists, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'webhook_endpoints')`)
	if err != nil || !exists {
		return nil, db.Wrap(err, "look for the table of webhook endpoints")
	}
	fields := func(r *Record) []any { return []any{&r.url, &r.attempt, db.Time(&r.attemptedAt), &r.id, &r.secret} }
	records, err := db.All(q, fields, `SELECT url, attempt, attempted_ms, id, secret FROM webhook_endpoints`)
	return records, db.Wrap(err, "read the webhook endpoints")
}

func (r Record) save(tx *db.Tx) error {
	err := tx.Exec(`REPLACE INTO webhook_endpoints (url, attempt, attempted_ms, id, secret) VALUES (?, ?, ?, ?, ?)`,
		r.url, r.attempt, r.attemptedAt.UnixMilli(), r.id, string(r.secret))
	return db.Wrap(err, "record the webhook endpoint")
}

func (r Record) forget(tx *db.Tx) error {
	return db.Wrap(tx.Exec(`DELETE FROM webhook_endpoints WHERE url = ?`, r.url), "forget a webhook endpoint")
}
