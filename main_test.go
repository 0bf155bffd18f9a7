package main

import (
	"log/slog"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
)

// TestMain also makes this test binary the server that the tests in e2e run.
func TestMain(m *testing.M) {
	shoptest.RunInProcess(m, func(c *config.Config, log *slog.Logger, now func() time.Time) (*shoptest.Server, error) {
		s, err := startServer(c, log, now)
		if err != nil {
			return nil, err
		}
		return underTest(s), nil
	})
}

func underTest(s *server) *shoptest.Server {
	return &shoptest.Server{Parts: s.Parts, URL: s.url, Stopped: s.failed, Close: s.Close}
}

// These are short names for what nearly every test uses.
type setup = shoptest.Setup

var (
	newTestShop  = shoptest.New
	stoppedShop  = shoptest.NewStopped
	webhooksOnly = shoptest.WebhooksOnly
	newStripe    = shoptest.NewStripe
	wantText     = shoptest.WantText
)

func must[T any](v T, err error) T { return shoptest.Must(v, err) }

func TestHarnessKnowsTheWorkersTimings(t *testing.T) {
	if shoptest.PollEvery != pollEvery || shoptest.DrainTime != drainTime {
		t.Errorf("set shoptest.PollEvery to %v and shoptest.DrainTime to %v", pollEvery, drainTime)
	}
}
