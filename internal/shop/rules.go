package shop

import (
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
)

// Rules are the settings that the ledger's rows are derived by. The server records its own, because a command in
// another shell may lack them, and would then derive the same sales differently.
type Rules struct {
	Ignore []string
	Grace  time.Duration
}

// RecordRules records the rules that a server starts with.
func RecordRules(tx *db.Tx, c *config.Config) error {
	err := tx.Exec(`UPDATE shop SET ignore_list = ?, grace_ns = ?`, db.JSON{V: c.Ignore}, int64(c.Grace))
	return db.Wrap(err, "record the server's settings")
}

// ReadRules returns the rules of the server that last started, or those of c if none has. A list to ignore that c
// does have counts even so, which lets the owner apply a new one without a restart.
func ReadRules(q db.Querier, c *config.Config) (Rules, error) {
	fields := func(r *Rules) []any { return []any{db.JSON{V: &r.Ignore}, &r.Grace} }
	rules, err := db.Maybe(db.One(q, fields, `SELECT ignore_list, grace_ns FROM shop WHERE grace_ns IS NOT NULL`))
	if rules == nil {
		return Rules{Ignore: c.Ignore, Grace: c.Grace}, db.Wrap(err, "read the server's settings")
	}
	if len(c.Ignore) > 0 {
		rules.Ignore = c.Ignore
	}
	return *rules, nil
}
