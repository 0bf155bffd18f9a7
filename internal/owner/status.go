// Package owner, with the packages beneath it, is what the admin pages and the
// commands share: the shop's status, what needs attention, search, timelines,
// exports and the actions that the owner can take.
package owner

import (
	"fmt"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
)

// Status is the shop in figures. Its JSON is the public API.
type Status struct {
	Events      int64       `json:"events"`
	Orders      int64       `json:"orders"`
	JobsPending int64       `json:"jobs_pending"`
	JobsDead    int64       `json:"jobs_dead"`
	Unmatched   int64       `json:"unmatched_payments"`
	LastEvent   stripe.Time `json:"last_event"` // when the latest event was received
	shop.State
}

// HasHeardOfASale reports whether any event so far was about a sale. Until then, the shop is not known to work.
func HasHeardOfASale(q db.Querier) (bool, error) {
	heard, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM events WHERE sale IS NOT NULL)`)
	return heard, db.Wrap(err, "look for an event about a sale")
}

// ReadStatus reads the figures.
func ReadStatus(q db.Querier, now time.Time) (Status, error) {
	// Jobs are counted first, so that if none is pending the other figures include their work.
	jobs, err := job.Count(q, now)
	if err != nil {
		return Status{}, fmt.Errorf("count the jobs: %w", err)
	}
	// Events are never deleted, so the last seq is their count.
	status, err := db.One(q, func(s *Status) []any { return []any{&s.Events, &s.LastEvent, &s.Unmatched} }, `SELECT
		(SELECT coalesce(max(seq), 0) FROM events),
		coalesce((SELECT received_ms / 1000 FROM events ORDER BY seq DESC LIMIT 1), 0),
		(SELECT count(*) FROM unmatched_payments)`)
	if err != nil {
		return Status{}, fmt.Errorf("count the events: %w", err)
	}
	status.JobsPending, status.JobsDead = jobs.Pending, jobs.Dead
	status.Orders, err = ledger.CountOrders(q)
	if err != nil {
		return Status{}, err
	}
	status.State, err = shop.ReadState(q)
	return status, err
}
