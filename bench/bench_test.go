//go:build linux

package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stripe/stripe-go/v82/webhook"
)

// receiver starts a server that answers 200 if check accepts a request, and returns its address.
func receiver(t *testing.T, check func(body []byte, signature string) error) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = check(body, r.Header.Get("Stripe-Signature"))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}))
	t.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

func TestEveryEventArrivesOnceSignedAndDistinct(t *testing.T) {
	const small, large, size = 200, 3, 100_000
	var mu sync.Mutex
	ids, sizes := map[string]bool{}, map[int]int{}
	addr := receiver(t, func(body []byte, signature string) error {
		event, err := webhook.ConstructEvent(body, signature, webhookSecret)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		sizes[len(body)]++
		for _, id := range []string{event.ID, event.GetObjectValue("id"), event.GetObjectValue("latest_charge"), event.GetObjectValue("metadata", "order_id")} {
			ids[id] = true
		}
		return nil
	})
	l, err := fire(t.Context(), addr, append(newRequests(small), newLargeRequests(large, size)...), 8)
	if err != nil || l.firstFailure != nil {
		t.Fatal(err, l.firstFailure)
	}
	if len(l.latencies) != small+large || len(ids) != 4*(small+large) || sizes[size] != large {
		t.Errorf("%d answers, %d distinct IDs, bodies by size %v", len(l.latencies), len(ids), sizes)
	}
}

func TestRefusedEventsFailTheRun(t *testing.T) {
	s := &server{addr: receiver(t, func(body []byte, signature string) error {
		return webhook.ValidatePayload(body, signature, "whsec_another")
	})}
	_, _, err := s.deliver(t.Context(), newRequests(10), 2)
	if err == nil || !strings.Contains(err.Error(), "10 of 10 events were not acknowledged: HTTP/1.1 400") {
		t.Errorf("got %v", err)
	}
}

func TestAcknowledgedEventsWithoutOrdersFailTheRun(t *testing.T) {
	s := &server{addr: receiver(t, func([]byte, string) error { return nil })}
	s.finished = func() error { return s.wantOrders(9, nil) }
	_, _, err := s.deliver(t.Context(), newRequests(10), 2)
	if err == nil || err.Error() != "9 orders for 10 events" {
		t.Errorf("got %v", err)
	}
}

func TestRatiosAreMediansAgainstTheBestPeerOfEachRow(t *testing.T) {
	var out bytes.Buffer
	err := report(&out, []result{
		{contender{name: "paidonce", role: subject}, []figures{{acknowledged: 900, p99: 10}, {acknowledged: 1, p99: 10}, {acknowledged: 600, p99: 10}}},
		{contender{name: "busy", role: peer}, []figures{{acknowledged: 100, p99: 80}, {acknowledged: 300, p99: 80}}},
		{contender{name: "steady", role: peer}, []figures{{acknowledged: 50, p99: 5}}},
		{contender{name: "ceiling", role: ceiling}, []figures{{acknowledged: 5000, p99: 1}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"acknowledged a second 600 200 50 5000 3.00x busy", "p99, ms 10.0 80.0 5.0 1.0 0.50x steady"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}
