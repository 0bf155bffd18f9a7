package alert

import (
	"time"

	"paidonce/internal/db"
)

const selectAlerts = `SELECT kind, about, coalesce(sale, 0), text, deadline, show_ms FROM alerts `

func fields(a *Alert) []any {
	return []any{&a.Kind, &a.About, &a.Sale, &a.Text, &a.Deadline, db.Time(&a.ShowAt)}
}

// Get returns an alert in any state, or db.ErrNotFound.
func Get(q db.Querier, id ID) (Alert, error) {
	a, err := db.One(q, fields, selectAlerts+`WHERE id = ?`, id)
	return a, db.Wrap(err, "read alert %s", id)
}

// Open returns the newest open alerts of a kind, up to limit. Of disputes, it returns those that are due first.
func Open(q db.Querier, kind Kind, now time.Time, limit int) ([]Alert, error) {
	order := "show_ms DESC"
	if kind == Dispute {
		order = "deadline = 0, deadline, show_ms DESC"
	}
	alerts, err := db.All(q, fields,
		selectAlerts+`WHERE state = 'open' AND kind = ? AND show_ms <= ? ORDER BY `+order+` LIMIT ?`,
		kind, now.UnixMilli(), limit)
	return alerts, db.Wrap(err, "list the open %s alerts", kind)
}

// OfSale returns the open alerts about a sale, even those not yet due to show.
func OfSale(q db.Querier, sale int64) ([]Alert, error) {
	alerts, err := db.All(q, fields, selectAlerts+`WHERE sale = ? AND state = 'open'`, sale)
	return alerts, db.Wrap(err, "list the alerts of sale %d", sale)
}

// OfMail returns the alerts that a digest tells of, up to limit.
func OfMail(q db.Querier, mail int64, limit int) ([]Alert, error) {
	alerts, err := db.All(q, fields,
		selectAlerts+`WHERE mail = ? ORDER BY kind <> 'dispute', show_ms LIMIT ?`, mail, limit)
	return alerts, db.Wrap(err, "list the alerts in digest %d", mail)
}
