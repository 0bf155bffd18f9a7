package shoptest

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/parts"
)

// Server is a running server, in this process or in a child.
type Server struct {
	// Beside a child these are the test's own parts over the same file, so they
	// share no memory with the server. Read its metrics with Scrape.
	*parts.Parts
	URL     string
	Stopped <-chan error // gives the cause, if the server stops by itself
	Close   func() error

	child *child // nil if the server is in this process
}

// Start starts the real server in this process. Only the root package can write one.
type Start func(c *config.Config, log *slog.Logger, now func() time.Time) (*Server, error)

// launch starts a shop's server in the way that TestMain chose.
var launch func(s *Shop, c *config.Config) (*Server, error)

// RunInProcess is the TestMain of the root package. It runs the tests, unless
// this process was started to be the server of another package's test.
func RunInProcess(m *testing.M, start Start) {
	if os.Getenv(serveVariable) != "" {
		serveParent(start)
		return
	}
	launch = start.launch
	run(m, ".")
}

// RunWithChildServers is the TestMain of any other package. root is the path to the module's root.
func RunWithChildServers(m *testing.M, root string) {
	launch = launchChild
	run(m, root)
}

func run(m *testing.M, root string) {
	rootDir = Must(filepath.Abs(root))
	buildDir = Must(os.MkdirTemp("", "paidonce-build-"))
	defer os.RemoveAll(buildDir)
	m.Run()
}

func (start Start) launch(s *Shop, c *config.Config) (*Server, error) {
	return start(c, newLogger(s.Logs), s.Now)
}

// wake makes the worker look at the clock and at its jobs.
func (s *Server) wake() error {
	if s.child != nil {
		return s.child.wake()
	}
	return s.DB.Write(context.Background(), func(*db.Tx) error { return nil })
}

// Scrape returns the server's page of metrics.
func (s *Server) Scrape() (string, error) {
	if s.child != nil {
		return s.child.ask(request{Kind: scrapeRequest})
	}
	page := httptest.NewRecorder()
	s.Metrics.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String(), nil
}

// TryStart starts the server, or returns why it would not start. From a child,
// only the text of the error arrives.
func (s *Shop) TryStart() error { return s.tryLaunch(launch) }

// TryStartWith is TryStart for a test at the root that needs to see the server's insides.
func (s *Shop) TryStartWith(start Start) error { return s.tryLaunch(start.launch) }

func (s *Shop) tryLaunch(launch func(*Shop, *config.Config) (*Server, error)) error {
	c, err := config.Parse(s.Vars)
	if err != nil {
		return err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	s.Server, err = launch(s, c)
	return err
}

// Start starts the server, and expects that to succeed.
func (s *Shop) Start() {
	s.T.Helper()
	if err := s.TryStart(); err != nil {
		s.T.Fatalf("start: %v", err)
	}
}

// Stop stops the server cleanly, if it is running.
func (s *Shop) Stop() {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.Server == nil {
		return
	}
	http.DefaultClient.CloseIdleConnections()
	s.Sim.CloseIdleConnections()
	if err := s.Close(); err != nil {
		s.T.Errorf("stop: %v", err)
	}
	s.Server = nil
}

// Restart stops the server and starts it again.
func (s *Shop) Restart() {
	s.T.Helper()
	s.Stop()
	s.Start()
}

// WaitForExit waits until the server stops by itself, and returns the cause.
// The shop can then be started again.
func (s *Shop) WaitForExit() (cause error) {
	s.T.Helper()
	select {
	case cause = <-s.Stopped:
	case <-time.After(Patience):
		s.T.Fatalf("the server is still running:\n%s", s.Logs)
	}
	s.Stop()
	return cause
}
