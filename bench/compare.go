//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"syscall"

	"paidonce/internal/clock"
)

const (
	connections = 64
	// warmUpEvents fill connection pools and let Node's compiler settle, off the clock.
	warmUpEvents = 3000
	aloneEvents  = 1000
)

// compareScenario loads each contender in turn, round after round, so that a
// change in the machine's mood falls on all of them alike.
func compareScenario(flags *flag.FlagSet) func(context.Context, *workspace) error {
	var names []string
	for _, c := range contenders {
		names = append(names, c.name)
	}
	chosen := onlyFlag(flags, names)
	rounds := countFlag(flags, "rounds", 5, 100, "turns for each server")
	events := countFlag(flags, "events", 30_000, maxEvents, "events timed in each turn")

	return func(ctx context.Context, w *workspace) error {
		var results []result
		for _, c := range contenders {
			if !chosen(c.name) {
				continue
			}
			// A trial start gets all building, and any failure, out of the way.
			s, err := c.start(ctx, w)
			if errors.Is(err, errNotInstalled) {
				fmt.Printf("SKIPPED %s: %v\n", c.name, err)
				continue
			} else if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			s.close()
			results = append(results, result{contender: c})
		}
		if len(results) == 0 {
			return errors.New("no server is left to measure")
		}
		for round := range *rounds {
			for i := range results {
				r := &results[(round+i)%len(results)]
				f, err := takeTurn(ctx, w, r.contender, *events)
				if err != nil {
					return fmt.Errorf("%s: %w", r.name, err)
				}
				log.Printf("round %d  %-12s %6.0f acknowledged/s  p99 %.1f ms", round+1, r.name, f[acknowledged], f[p99])
				r.turns = append(r.turns, f)
			}
		}
		fmt.Printf("\nRounds: %d, of %d events over %d connections, on %d cores. Figures are medians.\n\n",
			*rounds, *events, connections, runtime.NumCPU())
		return report(os.Stdout, results)
	}
}

func takeTurn(ctx context.Context, w *workspace, c contender, events int) (figures, error) {
	syscall.Sync() // The last turn's writes must not slow this one's.
	s, err := c.start(ctx, w)
	if err != nil {
		return nil, err
	}
	defer s.close()
	f, err := measure(ctx, s, events)
	if err != nil {
		return nil, s.explain(err)
	}
	return f, nil
}

func measure(ctx context.Context, s *server, events int) (figures, error) {
	if err := clock.Sleep(ctx, settleTime); err != nil {
		return nil, err
	}
	idle, err := s.memory()
	if err != nil {
		return nil, err
	}
	var emptyBytes int
	if s.diskBytes != nil {
		if emptyBytes, err = s.diskBytes(); err != nil {
			return nil, err
		}
	}
	if _, _, err := s.deliver(ctx, newRequests(warmUpEvents), connections); err != nil {
		return nil, fmt.Errorf("warm up: %w", err)
	}
	burst, untilLastOrder, err := s.deliver(ctx, newRequests(events), connections)
	if err != nil {
		return nil, err
	}
	single, _, err := s.deliver(ctx, newRequests(aloneEvents), 1)
	if err != nil {
		return nil, fmt.Errorf("one sender: %w", err)
	}
	loaded, err := s.memory()
	if err != nil {
		return nil, err
	}
	f := figures{
		acknowledged: float64(events) / burst.took.Seconds(),
		p50:          percentileMS(burst.latencies, 50),
		p99:          percentileMS(burst.latencies, 99),
		alone:        single.took.Seconds() * 1000 / aloneEvents,
		idleMemory:   idle.nowMB,
		peakMemory:   loaded.peakMB,
	}
	if s.diskBytes != nil {
		fullBytes, err := s.diskBytes()
		if err != nil {
			return nil, err
		}
		f[finished] = float64(events) / untilLastOrder.Seconds()
		f[disk] = float64(fullBytes-emptyBytes) / float64(s.sent)
	}
	return f, nil
}
