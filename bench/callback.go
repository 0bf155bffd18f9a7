//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"paidonce/internal/clock"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	callbackSales = 100
	// callbackPause lets the server fall idle again between sales.
	callbackPause = 50 * time.Millisecond
	callbackLimit = time.Minute
)

// A callback is a message as the shop's app received it.
type callback struct {
	Type string `json:"type"`
	Data struct {
		Reference string `json:"reference"`
	} `json:"data"`

	arrived time.Time
	err     error
}

// probeCallback times sales, one by one, from sending the webhook to receiving order.paid.
func probeCallback(ctx context.Context, w *workspace) (string, error) {
	key := make([]byte, 32)
	rand.Read(key)
	secret := "whsec_" + base64.StdEncoding.EncodeToString(key)
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return "", err
	}
	callbacks := make(chan callback, 1)
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		c := callback{arrived: time.Now()}
		c.err = c.read(r, verifier)
		select {
		case callbacks <- c:
		case <-r.Context().Done():
		}
	}))
	defer app.Close()

	return onPaidonce(func(ctx context.Context, s *server) (string, error) {
		delays, err := timeCallbacks(ctx, s, callbacks)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("webhook to order.paid over %d sales: p50 %.1f ms, p99 %.1f ms, worst %.1f ms",
			len(delays), percentileMS(delays, 50), percentileMS(delays, 99), percentileMS(delays, 100)), nil
	}, "PAIDONCE_CALLBACK_URL="+app.URL, "PAIDONCE_CALLBACK_SECRET="+secret)(ctx, w)
}

func (c *callback) read(r *http.Request, verifier *standardwebhooks.Webhook) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	if err := verifier.Verify(body, r.Header); err != nil {
		return err
	}
	return json.Unmarshal(body, c)
}

// timeCallbacks returns each sale's delay, shortest first.
func timeCallbacks(ctx context.Context, s *server, callbacks <-chan callback) ([]time.Duration, error) {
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
		sent := time.Now()
		if err := stripe.send(webhook); err != nil {
			return nil, err
		}
		select {
		case c := <-callbacks:
			if c.err != nil {
				return nil, fmt.Errorf("read callback: %w", c.err)
			}
			if c.Type != "order.paid" || c.Data.Reference != reference {
				return nil, fmt.Errorf("got %s for %q, want order.paid for %q", c.Type, c.Data.Reference, reference)
			}
			delays = append(delays, c.arrived.Sub(sent))
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for callback %d: %w", len(delays)+1, ctx.Err())
		}
	}
	slices.Sort(delays)
	return delays, nil
}
