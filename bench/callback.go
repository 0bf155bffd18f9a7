//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"paidonce/internal/clock"
)

const (
	callbackSales = 100
	// callbackPause lets the server fall idle again between sales.
	callbackPause = 50 * time.Millisecond
	callbackLimit = time.Minute
)

// probeCallback times sales, one by one, from sending the webhook to receiving order.paid.
func probeCallback(ctx context.Context, w *workspace) (string, error) {
	a, err := startApp()
	if err != nil {
		return "", err
	}
	defer a.Close()

	return onPaidonce(func(ctx context.Context, s *server) (string, error) {
		delays, err := timeCallbacks(ctx, s, a)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("webhook to order.paid over %d sales: p50 %.1f ms, p99 %.1f ms, worst %.1f ms",
			len(delays), percentileMS(delays, 50), percentileMS(delays, 99), percentileMS(delays, 100)), nil
	}, a.settings()...)(ctx, w)
}

// timeCallbacks returns each sale's delay, shortest first.
func timeCallbacks(ctx context.Context, s *server, a *app) ([]time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, callbackLimit)
	defer cancel()
	stripe, err := dial(ctx, s.addr)
	if err != nil {
		return nil, err
	}
	var delays []time.Duration
	for range callbackSales {
		reference := newReference()
		webhook := newRequest(newEvent(reference))
		if err := clock.Sleep(ctx, callbackPause); err != nil {
			return nil, err
		}
		paid := a.expect(reference)
		sent := time.Now()
		if err := stripe.send(webhook); err != nil {
			return nil, err
		}
		delay, err := paid.since(ctx, sent)
		if err != nil {
			return nil, err
		}
		delays = append(delays, delay)
	}
	slices.Sort(delays)
	return delays, nil
}
