//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"paidonce/internal/clock"
)

const (
	idleTime     = 10 * time.Second
	largeSenders = 200
	largeBytes   = 4 << 20
	// findingBreak begins another line of a finding, under the first.
	findingBreak = "\n          "
)

// limitsScenario measures what paidonce alone promises, each time on a fresh server.
func limitsScenario(flags *flag.FlagSet) func(context.Context, *workspace) error {
	events := countFlag(flags, "events", 100_000, maxEvents, "events in the burst and in the backlog")
	names := []string{"idle", "large", "burst", "callback", "reads", "backlog"}
	probes := map[string]probe{
		"idle":  onPaidonce(probeIdle),
		"large": onPaidonce(probeLarge),
		"burst": onPaidonce(func(ctx context.Context, s *server) (string, error) {
			return probeBurst(ctx, s, *events)
		}),
		"callback": probeCallback,
		"reads":    probeReads,
		"backlog": func(ctx context.Context, w *workspace) (string, error) {
			return probeBacklog(ctx, w, *events)
		},
	}
	chosen := onlyFlag(flags, names)

	return func(ctx context.Context, w *workspace) error {
		for _, name := range names {
			if !chosen(name) {
				continue
			}
			finding, err := probes[name](ctx, w)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			fmt.Printf("%-9s %s\n", name, finding)
		}
		return nil
	}
}

// A probe measures one thing and says what it found in a line or two.
type probe func(context.Context, *workspace) (string, error)

// onPaidonce makes a probe that runs measure on a fresh, idle paidonce with the extra settings in env.
func onPaidonce(measure func(context.Context, *server) (string, error), env ...string) probe {
	return func(ctx context.Context, w *workspace) (string, error) {
		s, err := startPaidonce(ctx, w, env...)
		if err != nil {
			return "", err
		}
		defer s.close()
		if err := clock.Sleep(ctx, settleTime); err != nil {
			return "", err
		}
		finding, err := measure(ctx, s)
		if err != nil {
			return "", s.explain(err)
		}
		return finding, nil
	}
}

func probeIdle(ctx context.Context, s *server) (string, error) {
	before, err := s.cpu()
	if err != nil {
		return "", err
	}
	if err := clock.Sleep(ctx, idleTime); err != nil {
		return "", err
	}
	after, err := s.cpu()
	if err != nil {
		return "", err
	}
	used := after - before
	m, err := s.memory()
	return fmt.Sprintf("RSS %.1f MB; %s of CPU in %s, %.3f%% of a core",
		m.nowMB, used.Round(time.Microsecond), idleTime, 100*used.Seconds()/idleTime.Seconds()), err
}

// probeLarge counts refusals instead of failing on them: turning a sender away
// is one way to bound memory, and Stripe would try again.
func probeLarge(ctx context.Context, s *server) (string, error) {
	l, err := fire(ctx, s.addr, newLargeRequests(largeSenders, largeBytes), largeSenders)
	if err != nil {
		return "", err
	}
	if len(l.latencies) == 0 {
		return "", fmt.Errorf("no event was acknowledged: %w", l.firstFailure)
	}
	took, err := s.finish(ctx, l)
	if err != nil {
		return "", err
	}
	m, err := s.memory()
	finding := fmt.Sprintf("peak RSS %.1f MB with %d senders of %d MiB events; %d became orders in %.1f s",
		m.peakMB, largeSenders, largeBytes>>20, len(l.latencies), took.Seconds())
	if l.firstFailure != nil {
		finding += fmt.Sprintf("; the rest FAILED, the first with: %v", l.firstFailure)
	}
	return finding, err
}

func probeBurst(ctx context.Context, s *server, events int) (string, error) {
	l, took, err := s.deliver(ctx, newRequests(events), connections)
	if err != nil {
		return "", err
	}
	m, err := s.memory()
	return fmt.Sprintf("peak RSS %.1f MB with %d events; acknowledged in %.1f s, all orders in %.1f s",
		m.peakMB, events, l.took.Seconds(), took.Seconds()), err
}
