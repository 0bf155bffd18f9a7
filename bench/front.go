//go:build linux

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/demo/stripesim"
)

// A front stands before the simulated Stripe. It adds latency and counts reads. It also remembers each answer,
// so that a second turn over the same sales costs next to nothing.
type front struct {
	*httptest.Server
	sim         *stripesim.Stripe
	latency     time.Duration
	pageLatency time.Duration

	answers      sync.Map // by the request's URI
	reads, pages atomic.Int64
}

func startFront(sim *stripesim.Stripe, latency, pageLatency time.Duration) *front {
	f := &front{sim: sim, latency: latency, pageLatency: pageLatency}
	f.Server = httptest.NewServer(f)
	return f
}

// simClient keeps enough connections for every read that a server has under way.
var simClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 512}}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/v1/events", "/v1/balance_transactions", "/v1/webhook_endpoints":
		// Catch-up would find the events before they are sent, and the peer reads no fees.
		_, _ = io.WriteString(w, `{"object":"list","data":[],"has_more":false}`)
		return
	}
	latency := f.latency
	if query := r.URL.Query(); query.Has("starting_after") || query.Has("ending_before") {
		latency = f.pageLatency
		f.pages.Add(1)
	}
	if !strings.HasPrefix(r.URL.Path, "/v1/checkout/") && !strings.HasPrefix(r.URL.Path, "/v1/products") {
		f.reads.Add(1) // Those are the buyers' who come meanwhile.
	}

	began := time.Now()
	answer, err := f.answer(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	if rest := latency - time.Since(began); rest > 0 && clock.Sleep(r.Context(), rest) != nil {
		return
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body)
}

type answer struct {
	status int
	body   []byte
}

func (f *front) answer(r *http.Request) (answer, error) {
	if known, ok := f.answers.Load(r.RequestURI); ok {
		return known.(answer), nil
	}
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, f.sim.URL+r.RequestURI, nil)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+f.sim.Key)
	response, err := simClient.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{}, err
	}
	a := answer{response.StatusCode, body}
	f.answers.Store(r.RequestURI, a)
	return a, nil
}
