package e2e

import (
	"cmp"
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

var versions = []stripesim.Version{stripesim.Basil, stripesim.V2023, stripesim.Clover}

// By default the histories are few and always the same. -rapid.checks and
// -rapid.seed explore further.
func init() {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

func TestLedgerEqualsModel(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		rapid.Check(t, func(t *rapid.T) {
			sim := newStripe(t, stripesim.Options{Version: rapid.SampledFrom(versions).Draw(t, "version"), Now: time.Now().Add(-time.Hour)})
			s := newTestShop(t, setup{Key: key, Sim: sim})
			source := model.SourceFunc(func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") })
			h := s.playHistory(source, rapid.IntRange(1, 4).Draw(t, "stories"), rapid.Bool().Draw(t, "known"))
			t.Log(strings.Join(h.Steps, "\n"))

			deliveries := slices.DeleteFunc(slices.Clone(h.Events), func(e stripesim.Event) bool { return !actedOn(e) })
			for _, e := range deliveries {
				if rapid.IntRange(0, 4).Draw(t, "repeat") == 4 {
					deliveries = append(deliveries, e)
				}
			}
			hastyOwner := rapid.Bool().Draw(t, "hasty owner")
			for _, i := range rapid.Permutation(indexes(len(deliveries))).Draw(t, "order") {
				t.Log("deliver ", deliveries[i].Type, " ", deliveries[i].Created)
				s.Deliver(deliveries[i])
				if key { // the jobs are left to race
					continue
				}
				s.Drain()
				if hastyOwner {
					s.adoptUnmatched(h)
				}
			}
			s.Drain()
			want := h.Expect(key)
			if err := cmp.Or(s.compareWith(want), s.compareAccess(want), s.compareMessages(h, key)); err != nil {
				t.Fatal(err)
			}
		})
	})
}

// playHistory plays stories on the shop's Stripe. If known is set, the ledger first learns the shop's habits.
func (s *testShop) playHistory(source model.Source, stories int, known bool) *model.History {
	if !known {
		return model.Play(s.Sim, source, stories)
	}
	return model.PlayKnown(s.Sim, source, stories, func(events stripesim.Events) { s.Play(stripesim.Result{Events: events}) })
}

// adoptUnmatched presses "Make an order of it" on every payment that nothing has claimed yet.
func (s *testShop) adoptUnmatched(h *model.History) {
	for _, p := range must(ledger.UnmatchedPayments(s.Read(), "", db.Page{})).Data {
		if h.Adopt(string(p.ID)) {
			s.Write(func(tx *db.Tx) error { return s.Ledger.Adopt(tx, p.Sale) })
		}
	}
}

func indexes(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

func actedOn(e stripesim.Event) bool {
	return slices.ContainsFunc(ledger.EventTypes(), func(t stripe.EventType) bool { return string(t) == e.Type })
}
