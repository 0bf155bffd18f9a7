// Package shop is an open database with its settings: what the server and each
// command start from.
package shop

import (
	"fmt"
	"log/slog"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// Shop is the parts that everything else is built on.
type Shop struct {
	Config *config.Config
	DB     *db.DB
	Log    *slog.Logger
	Ledger *ledger.Ledger
	Stripe *client.Client // nil without a key
}

// New puts a shop together. observe is told of each request to Stripe.
func New(c *config.Config, d *db.DB, log *slog.Logger, installed stripe.Time, observe func(method string, status int)) *Shop {
	s := &Shop{Config: c, DB: d, Log: log, Ledger: &ledger.Ledger{
		Outbox:    outbox.Outbox{Callbacks: c.CallbackURL != nil},
		Alerts:    alert.Board{Mail: c.SMTP != nil && c.OwnerEmail != nil, Gather: 2 * c.RetryBase},
		Installed: installed,
	}}
	if c.SMTP != nil {
		s.Ledger.Outbox.Mails = append([]outbox.MailKind{outbox.Digest}, c.BuyerMails...)
	}
	if c.StripeKey != "" {
		s.Stripe = client.New(client.Options{Key: string(c.StripeKey), BaseURL: c.StripeBase, PerSecond: c.StripeRate,
			RetryWait: c.RetryBase / 8, Now: d.Now, Observe: observe})
	}
	return s
}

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
			return Undecided, err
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

// Install records the first run of a server, from which on sales are news.
func Install(tx *db.Tx) error {
	return tx.Exec(`UPDATE shop SET installed = ? WHERE installed IS NULL`, tx.Now.Unix())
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

// Status is the shop in figures. Its JSON is the public API.
type Status struct {
	Events      int64       `json:"events"`
	Orders      int64       `json:"orders"`
	JobsPending int64       `json:"jobs_pending"`
	JobsDead    int64       `json:"jobs_dead"`
	Unmatched   int64       `json:"unmatched_payments"`
	LastEvent   stripe.Time `json:"last_event"` // when the latest event was received
	State
}

// Status reads the figures.
func (s *Shop) Status(q db.Querier) (Status, error) {
	// Jobs are counted first: if none is pending, the other figures include their work.
	jobs, err := job.Count(q, s.DB.Now())
	if err != nil {
		return Status{}, err
	}
	// Events are never deleted, so the last seq is their count.
	status, err := db.One(q, func(s *Status) []any { return []any{&s.Events, &s.LastEvent, &s.Orders, &s.Unmatched} }, `SELECT
		(SELECT coalesce(max(seq), 0) FROM events),
		coalesce((SELECT received_ms / 1000 FROM events ORDER BY seq DESC LIMIT 1), 0),
		(SELECT coalesce(sum(orders), 0) FROM daily_sales),
		(SELECT count(*) FROM unmatched_payments)`)
	if err != nil {
		return Status{}, err
	}
	status.JobsPending, status.JobsDead = jobs.Pending, jobs.Dead
	status.State, err = ReadState(q)
	return status, err
}
