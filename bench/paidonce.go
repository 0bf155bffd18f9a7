//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os/exec"

	"github.com/go-json-experiment/json"
)

var apiKey = rand.Text() + rand.Text()

// startPaidonce runs the real binary with its default settings, plus env.
func startPaidonce(ctx context.Context, w *workspace, env ...string) (*server, error) {
	binary, err := w.build(ctx, module)
	if err != nil {
		return nil, err
	}
	s, err := newServer(w)
	if err != nil {
		return nil, err
	}
	s.deferred = true
	s.finished = func() error {
		var status struct {
			Orders  int `json:"orders"`
			Pending int `json:"jobs_pending"`
			Dead    int `json:"jobs_dead"`
		}
		if err := s.getAPI(ctx, "/api/status", &status); err != nil {
			return err
		}
		if status.Pending > 0 || status.Dead > 0 {
			return fmt.Errorf("%d jobs pending and %d dead", status.Pending, status.Dead)
		}
		return s.wantOrders(status.Orders, nil)
	}
	env = append(env, "PAIDONCE_ADDR="+s.addr, "PAIDONCE_DB="+s.useSQLite(), "PAIDONCE_API_KEY="+apiKey)
	return s, s.start(ctx, exec.Command(binary), env...)
}

// getAPI reads one of paidonce's API routes into answer.
func (s *server) getAPI(ctx context.Context, path string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.addr+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+apiKey)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return json.UnmarshalRead(response.Body, answer)
}
