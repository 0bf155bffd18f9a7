//go:build linux

package main

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite"
)

const (
	module      = "paidonce"
	loopback    = "127.0.0.1:0"
	finishLimit = 4 * time.Minute
	// settleTime lets start-up work end before a server counts as idle.
	settleTime = time.Second
)

var client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{}}

// A server is a webhook receiver under test, on a fresh database.
type server struct {
	*process
	addr string
	dir  string // holds its log, its database and its empty working directory
	sent int    // events acknowledged so far

	// finished fails until the sent events are all orders. It is nil if nothing is stored.
	finished func() error
	// deferred says that orders are made after the answer, so finished must be polled.
	deferred bool
	// diskBytes is the size of the database without its write-ahead log. It is nil if nothing is stored.
	diskBytes func() (int, error)
	// dropDatabase is set if the database lies outside dir.
	dropDatabase func()
}

// newServer picks a directory and a free port for a server that is yet to start.
func newServer(w *workspace) (*server, error) {
	listener, err := net.Listen("tcp", loopback)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	dir, err := os.MkdirTemp(w.dir, "server-")
	return &server{addr: listener.Addr().String(), dir: dir}, err
}

// start runs cmd with the webhook secret and env as its whole environment, until it speaks HTTP.
func (s *server) start(ctx context.Context, cmd *exec.Cmd, env ...string) (err error) {
	cmd.Env = append(env, "STRIPE_WEBHOOK_SECRET="+webhookSecret)
	if cmd.Dir, err = os.MkdirTemp(s.dir, "cwd-"); err != nil {
		return err
	}
	s.process, err = startProcess(ctx, cmd, filepath.Join(s.dir, "log"), func() error {
		response, err := client.Get("http://" + s.addr + "/healthz")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	return err
}

func (s *server) close() {
	s.stop()
	if s.dropDatabase != nil {
		s.dropDatabase()
	}
	remove(s.dir)
}

// deliver fires requests and waits for their orders. It returns the time from
// the first request to the last order, and fails unless each event became one.
func (s *server) deliver(ctx context.Context, requests []request, connections int) (load, time.Duration, error) {
	l, err := fire(ctx, s.addr, requests, connections)
	if err != nil {
		return l, 0, err
	}
	if l.firstFailure != nil {
		return l, 0, fmt.Errorf("%d of %d events were not acknowledged: %w", len(requests)-len(l.latencies), len(requests), l.firstFailure)
	}
	took, err := s.finish(ctx, l)
	return l, took, err
}

// finish waits until what l got acknowledged has become orders, and returns the time since l began.
func (s *server) finish(ctx context.Context, l load) (time.Duration, error) {
	s.sent += len(l.latencies)
	switch {
	case s.finished == nil:
		return 0, nil
	case s.deferred:
		err := s.await(ctx, finishLimit, s.finished)
		return time.Since(l.began), err
	default:
		return l.took, s.finished()
	}
}

// wantOrders checks a count of orders against the events sent.
func (s *server) wantOrders(orders int, err error) error {
	if err == nil && orders != s.sent {
		return fmt.Errorf("%d orders for %d events", orders, s.sent)
	}
	return err
}

// useSQLite gives the server a SQLite file and returns its path.
func (s *server) useSQLite() string {
	path := filepath.Join(s.dir, "shop.db")
	s.diskBytes = func() (int, error) {
		return sqliteValue[int](path, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
	}
	return path
}

// sqliteValue runs a query that yields one value.
func sqliteValue[T any](path, query string) (value T, err error) {
	db, err := sql.Open("sqlite", "file:"+path+"?mode=ro&_pragma=busy_timeout(5000)")
	if err != nil {
		return value, err
	}
	defer db.Close()
	err = db.QueryRow(query).Scan(&value)
	return value, err
}
