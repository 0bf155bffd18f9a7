//go:build linux

package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/demo/stripesim"
)

const (
	stripeLatency = 100 * time.Millisecond
	// backlogAge lets the worker meet Stripe's refusals before pages are timed.
	backlogAge = 10 * time.Second
)

// startStripe starts a simulated Stripe, and returns the settings with which paidonce reads it at a rate.
func startStripe(rate int) (*stripesim.Stripe, []string, error) {
	sim, err := stripesim.Start(stripesim.Options{Seed: 1 << 40}) // a seed that no chunk of a fill has
	if err != nil {
		return nil, nil, err
	}
	return sim, []string{"STRIPE_SECRET_KEY=" + sim.Key, "STRIPE_API_BASE=" + sim.URL, "PAIDONCE_STRIPE_RATE=" + strconv.Itoa(rate)}, nil
}

// withStripe is onPaidonce for a server that has a key.
func withStripe(rate int, measure func(context.Context, *server, *stripesim.Stripe) (string, error)) probe {
	return func(ctx context.Context, w *workspace) (string, error) {
		sim, env, err := startStripe(rate)
		if err != nil {
			return "", err
		}
		defer sim.Close()
		return onPaidonce(func(ctx context.Context, s *server) (string, error) { return measure(ctx, s, sim) }, env...)(ctx, w)
	}
}

// probeReads counts the reads for Checkout purchases whose events arrive together.
func probeReads(ctx context.Context, w *workspace) (string, error) {
	var findings []string
	for _, rate := range []int{20, 100} {
		finding, err := withStripe(rate, func(ctx context.Context, s *server, sim *stripesim.Stripe) (string, error) {
			sim.SetLatency(stripeLatency)
			alone, _, err := s.purchase(ctx, sim, 1)
			if err != nil {
				return "", err
			}
			purchases := 5 * rate
			reads, took, err := s.purchase(ctx, sim, purchases)
			return fmt.Sprintf("limit %d a second: %d for a purchase alone, %.1f each for %d at once, at %.1f a second",
				rate, alone, float64(reads)/float64(purchases), purchases, float64(reads)/took.Seconds()), err
		})(ctx, w)
		if err != nil {
			return "", err
		}
		findings = append(findings, finding)
	}
	return strings.Join(findings, findingBreak), nil
}

// purchase delivers all the events of n purchases, and returns the reads and the time until they are orders.
func (s *server) purchase(ctx context.Context, sim *stripesim.Stripe, n int) (int, time.Duration, error) {
	var requests []request
	for range n {
		requests = append(requests, requestsOf(sim.Checkout(stripesim.Checkout{OrderID: newReference()}).Events)...)
	}
	before, began := sim.Reads(), time.Now()
	if err := s.acknowledge(ctx, requests); err != nil {
		return 0, 0, err
	}
	s.sent += n
	err := s.await(ctx, finishLimit, s.finished)
	return sim.Reads() - before, time.Since(began), err
}

// probeBacklog times pages while Stripe refuses every read, so that events pile up.
func probeBacklog(ctx context.Context, w *workspace, events int) (string, error) {
	return withStripe(20, func(ctx context.Context, s *server, sim *stripesim.Stripe) (string, error) {
		if _, _, err := s.purchase(ctx, sim, 1); err != nil {
			return "", err
		}
		order, err := sqliteValue[string](s.useSQLite(), "SELECT id FROM orders")
		if err != nil {
			return "", err
		}
		sim.SetFault(func(stripesim.Request) stripesim.Fault { return stripesim.ErrorBefore })
		if err := s.acknowledge(ctx, newRequests(events)); err != nil {
			return "", err
		}
		if err := clock.Sleep(ctx, backlogAge); err != nil {
			return "", err
		}
		browser, err := s.signIn()
		if err != nil {
			return "", err
		}
		var times []string
		for _, page := range []struct{ title, path string }{
			{"status", "/api/status"}, {"Home", "/admin"}, {"an order", "/admin/orders/" + order},
			{"search", "/admin/search?q=pi_3MatchesNothingAtAll0000"}, {"events", "/admin/events?status=unprocessed"},
			{"done events", "/api/events?state=done"}, {"stuck work", "/admin/stuck"},
		} {
			median, err := s.visit(ctx, browser, page.path, true)
			if err != nil {
				return "", err
			}
			times = append(times, fmt.Sprintf("%s %.1f", page.title, ms(median)))
		}
		m, err := s.memory()
		return fmt.Sprintf("peak RSS %.1f MB with %d jobs that Stripe refuses%sms: %s", m.peakMB, events, findingBreak, strings.Join(times, ", ")), err
	})(ctx, w)
}
