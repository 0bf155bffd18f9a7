package e2e

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
	"paidonce/internal/ledger"
)

// TestEntriesAddUpToWhatStripeHolds compares the entries, fees included, with the simulated account's balance.
func TestEntriesAddUpToWhatStripeHolds(t *testing.T) {
	t.Parallel()
	eachSeed(t, max(*histories/4, 1), func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		version := versions[random.IntN(len(versions))]
		sim := newStripe(t, stripesim.Options{Seed: seed, Version: version, Now: time.Now().Add(-time.Hour)})
		h := model.Play(sim, random, 6)
		s := newTestShop(t, setup{Key: true, Sim: sim})
		s.Play(stripesim.Result{Events: shuffled(random, h.Events)})
		s.readFees()

		atStripe, inLedger := map[string]int64{}, map[string]int64{}
		for _, moved := range sim.BalanceTransactions() {
			if !h.IsForeign(moved.PaymentIntent) {
				atStripe[moved.Currency] += moved.Net
			}
		}
		for _, e := range s.allEntries() {
			if !e.OutsideStripe {
				inLedger[string(e.Total.Currency)] += e.Total.Amount
			}
		}
		if !maps.Equal(inLedger, atStripe) {
			t.Errorf("the entries come to %v, and Stripe holds %v\n%s", inLedger, atStripe, strings.Join(h.Steps, "\n"))
		}
	})
}

// shuffled returns the events that a shop listens to, in any order.
func shuffled(random *rand.Rand, events stripesim.Events) stripesim.Events {
	events = slices.DeleteFunc(slices.Clone(events), func(e stripesim.Event) bool { return !actedOn(e) })
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

// TestClosedMonthNeverChanges spreads histories over months, with each event delivered on the day that it
// happens. Whatever is refunded, disputed or credited later, the entries of a month that is over stay as they were.
func TestClosedMonthNeverChanges(t *testing.T) {
	t.Parallel()
	eachSeed(t, max(*histories/2, 1), func(t *testing.T, seed uint64) {
		random, key := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		version := versions[random.IntN(len(versions))]
		sim := newStripe(t, stripesim.Options{Seed: seed, Version: version, Now: time.Now().AddDate(-10, 0, 0)})
		s := newTestShop(t, setup{Key: key, Sim: sim})

		var delivered int
		var closedUntil time.Time
		var closed []ledger.Entry
		catchUp := func() {
			events := sim.Events()[delivered:]
			delivered += len(events)
			s.Play(stripesim.Result{Events: shuffled(random, events)})
			if now := s.entriesBefore(closedUntil); !slices.Equal(now, closed) {
				t.Fatalf("the entries before %s changed:\nthey were %+v\n  and are %+v", closedUntil.Format(time.DateOnly), closed, now)
			}
		}
		// The player draws between its actions, which is when the weeks pass.
		h := model.Play(sim, model.SourceFunc(func(n int) int {
			if len(sim.Events()) > delivered {
				catchUp()
				sim.Advance(time.Duration(random.IntN(2)*random.IntN(40)) * 24 * time.Hour)
				year, month, _ := sim.Now().Date()
				closedUntil = time.Date(year, month, 1, 0, 0, 0, 0, time.Local)
				closed = s.entriesBefore(closedUntil)
			}
			return random.IntN(n)
		}), 4)
		catchUp()
		if err := h.Expect(key).CheckEntries(s.modelEntries()); err != nil {
			t.Errorf("%v\n%s", err, strings.Join(h.Steps, "\n"))
		}
	})
}

// entriesBefore leaves out what may rightly come later: fees, and the name of the order that a payment turns out to be for.
func (s *testShop) entriesBefore(end time.Time) (entries []ledger.Entry) {
	for _, e := range s.allEntries() {
		if e.Kind != ledger.FeeEntry && int64(e.At) < end.Unix() {
			e.Order = ""
			entries = append(entries, e)
		}
	}
	return entries
}
