//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os/exec"

	"github.com/go-json-experiment/json"
)

var apiKey, adminPassword = rand.Text() + rand.Text(), rand.Text()

// startPaidonce runs the real binary with its default settings, plus env.
func startPaidonce(ctx context.Context, w *workspace, env ...string) (*server, error) {
	s, err := newServer(w)
	if err != nil {
		return nil, err
	}
	s.deferred = true
	s.finished = func() error { return s.wantOrders(s.ordersWhenIdle(ctx)) }
	return s, s.runPaidonce(ctx, w, env...)
}

// runPaidonce starts the binary on whatever database the server's directory holds.
func (s *server) runPaidonce(ctx context.Context, w *workspace, env ...string) error {
	binary, err := w.build(ctx, module)
	if err != nil {
		return err
	}
	return s.start(ctx, exec.Command(binary), append(env, "PAIDONCE_ADDR="+s.addr, "PAIDONCE_DB="+s.useSQLite(),
		"PAIDONCE_API_KEY="+apiKey, "PAIDONCE_ADMIN_PASSWORD="+adminPassword)...)
}

// ordersWhenIdle counts paidonce's orders, and fails while it has work left.
func (s *server) ordersWhenIdle(ctx context.Context) (int, error) {
	var status struct {
		Orders  int `json:"orders"`
		Pending int `json:"jobs_pending"`
		Dead    int `json:"jobs_dead"`
	}
	code, body, err := s.get(ctx, client, "/api/status")
	if err != nil {
		return 0, err
	} else if code != http.StatusOK {
		return 0, fmt.Errorf("GET /api/status: %d %s", code, body)
	}
	if err := json.Unmarshal(body, &status); err != nil {
		return 0, err
	}
	if status.Pending > 0 || status.Dead > 0 {
		return 0, fmt.Errorf("%d jobs pending and %d dead", status.Pending, status.Dead)
	}
	return status.Orders, nil
}

// get reads one of paidonce's API routes or, with a client from signIn, one of its pages.
func (s *server) get(ctx context.Context, c *http.Client, path string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.addr+path, nil)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+apiKey)
	response, err := c.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
