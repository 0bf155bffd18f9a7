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
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// An app is a shop's app. It verifies callbacks, and notes the orders that were paid.
type app struct {
	*httptest.Server
	secret   string
	verifier *standardwebhooks.Webhook

	mu       sync.Mutex
	paid     map[string]bool    // by the order's ID
	expected map[string]arrival // by the order's reference
	err      error              // about the first callback that was wrong
}

// An arrival gets the time when an order.paid came.
type arrival chan time.Time

func startApp() (*app, error) {
	a := &app{paid: map[string]bool{}, expected: map[string]arrival{}}
	a.secret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	var err error
	if a.verifier, err = standardwebhooks.NewWebhook(a.secret); err != nil {
		return nil, err
	}
	a.Server = httptest.NewServer(a)
	return a, nil
}

// settings returns those with which paidonce calls the app.
func (a *app) settings() []string {
	return []string{"PAIDONCE_CALLBACK_URL=" + a.URL, "PAIDONCE_CALLBACK_SECRET=" + a.secret}
}

func (a *app) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	if err := a.take(r); err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.err == nil {
			a.err = fmt.Errorf("read callback: %w", err)
		}
	}
}

func (a *app) take(r *http.Request) error {
	arrived := time.Now()
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	if err := a.verifier.Verify(body, r.Header); err != nil {
		return err
	}
	var callback struct {
		Type string `json:"type"`
		Data struct {
			ID        string `json:"id"`
			Reference string `json:"reference"`
		} `json:"data"`
	}
	if err := json.Unmarshal(body, &callback); err != nil || callback.Type != "order.paid" {
		return err
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.paid[callback.Data.ID] {
		return fmt.Errorf("%s was paid twice", callback.Data.ID)
	}
	a.paid[callback.Data.ID] = true
	if waiting, ok := a.expected[callback.Data.Reference]; ok {
		waiting <- arrived
	}
	return nil
}

// paidOrders counts the orders that were called back.
func (a *app) paidOrders() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.paid)
}

// fault returns what was wrong with a callback, or nil if all were right.
func (a *app) fault() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

// expect watches for the order.paid of a reference.
func (a *app) expect(reference string) arrival {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expected[reference] = make(arrival, 1)
	return a.expected[reference]
}

// since waits for the callback, and returns how long after a time it came.
func (c arrival) since(ctx context.Context, sent time.Time) (time.Duration, error) {
	select {
	case arrived := <-c:
		return arrived.Sub(sent), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("wait for order.paid: %w", ctx.Err())
	}
}
