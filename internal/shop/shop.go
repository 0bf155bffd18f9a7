// Package shop keeps the one row that describes the database as a whole: whether
// it holds live or test data, when it was installed, and a few counters.
package shop

import (
	"fmt"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// Mode is the side of Stripe that a database holds.
type Mode string

// The modes. A database has none until a key or its first event fixes it.
const (
	Undecided Mode = ""
	Test      Mode = "test"
	Live      Mode = "live"
)

// ModeOf returns the mode of an event or a key.
func ModeOf(livemode bool) Mode {
	if livemode {
		return Live
	}
	return Test
}

const modeSQL = `CASE livemode WHEN 1 THEN 'live' WHEN 0 THEN 'test' ELSE '' END`

// Decide fixes the database's mode if it has none, and returns the mode it then has.
func Decide(tx *db.Tx, mode Mode) (Mode, error) {
	if mode != Undecided {
		if err := tx.Exec(`UPDATE shop SET livemode = ? WHERE livemode IS NULL`, mode == Live); err != nil {
			return Undecided, db.Wrap(err, "fix the database's mode")
		}
	}
	return db.Value[Mode](tx, `SELECT `+modeSQL+` FROM shop`)
}

// CheckKey refuses a key whose mode is not the database's.
func CheckKey(c *config.Config, mode Mode) error {
	if key := ModeOf(c.LiveKey()); c.StripeKey != "" && mode != Undecided && mode != key {
		return fmt.Errorf("STRIPE_SECRET_KEY is a %s key, but %s holds %s data, and a database holds one mode only. "+
			"Set PAIDONCE_DB to a new file for %[1]s mode; a Litestream replica's path follows it", key, c.DB, mode)
	}
	return nil
}

// ClaimMode fixes the database's mode by the key, if there is one, and refuses a key of the other mode.
func ClaimMode(tx *db.Tx, c *config.Config) error {
	if c.StripeKey == "" {
		return nil
	}
	mode, err := Decide(tx, ModeOf(c.LiveKey()))
	if err != nil {
		return err
	}
	return CheckKey(c, mode)
}

// Install records the first run of a server. Nobody is told of what happened before it.
func Install(tx *db.Tx) error {
	// The secret is made before it is needed, so that every backup from now on has it.
	if _, err := EnsureSecret(tx); err != nil {
		return err
	}
	err := tx.Exec(`UPDATE shop SET installed = ? WHERE installed IS NULL`, tx.Now.Unix())
	return db.Wrap(err, "record the install")
}

// CountRepeat counts one delivery of an event that was seen before.
func CountRepeat(tx *db.Tx) error {
	return db.Wrap(tx.Exec(`UPDATE shop SET repeats = repeats + 1`), "count a repeated delivery")
}

// CountRecovered counts events that catch-up found before any webhook brought them.
func CountRecovered(tx *db.Tx, events int64) error {
	return db.Wrap(tx.Exec(`UPDATE shop SET recovered = recovered + ?`, events), "count recovered events")
}

// MarkCaughtUp records that every event from before a time has been received.
func MarkCaughtUp(tx *db.Tx, until stripe.Time) error {
	return db.Wrap(tx.Exec(`UPDATE shop SET caught_up = ?`, until), "record the catch-up")
}

// State is what is true of the database as a whole.
type State struct {
	Mode      Mode        `json:"mode"`
	Installed stripe.Time `json:"installed"`  // when a server first ran
	Repeats   int64       `json:"duplicates"` // deliveries of events seen before
	CaughtUp  stripe.Time `json:"caught_up"`  // when the last complete catch-up began
	Recovered int64       `json:"recovered"`  // events that catch-up found first
}

// ReadState reads the database's state.
func ReadState(q db.Querier) (State, error) {
	return db.One(q, func(s *State) []any { return []any{&s.Mode, &s.Installed, &s.Repeats, &s.CaughtUp, &s.Recovered} },
		`SELECT `+modeSQL+`, coalesce(installed, 0), repeats, coalesce(caught_up, 0), recovered FROM shop`)
}
