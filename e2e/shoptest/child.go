package shoptest

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
	"paidonce/internal/parts"
)

// child is a server in another process, as its test sees it. serve.go is the other end.
type child struct {
	clock    *clock
	stdin    io.Closer
	asking   sync.Mutex // held from a request to its answer
	requests *gob.Encoder
	answers  chan report                   // closed when the process has ended
	changed  atomic.Pointer[chan struct{}] // closed by the next commit
	stopped  chan error                    // gives how the process ended, and is then closed
}

var errChildEnded = errors.New("the server's process has ended")

// launchChild runs a shop's server in a child process, and opens its database beside it.
func launchChild(s *Shop, c *config.Config) (*Server, error) {
	process, err := startChild(&s.clock, s.Logs)
	if err != nil {
		return nil, fmt.Errorf("start the server's process: %w", err)
	}
	url, err := process.ask(request{Kind: startRequest, Vars: s.Vars})
	if err != nil {
		return nil, cmp.Or(process.stop(), err)
	}
	file, err := dbtest.Open(c.DB, s.Now)
	if err != nil {
		return nil, errors.Join(err, process.stop())
	}
	// The test lets go of the file first, so that the server is the last to close it, as it is in a shop.
	closeBoth := func() error { return errors.Join(file.Close(), process.stop()) }
	beside, err := parts.Assemble(context.Background(), c, process.share(file.DB), newLogger(s.Logs))
	if err != nil {
		return nil, errors.Join(err, closeBoth())
	}
	return &Server{Parts: beside, URL: url, Stopped: process.stopped, Close: closeBoth, child: process}, nil
}

func startChild(clock *clock, logs Logs) (*child, error) {
	cmd := exec.Command(rootTestBinary())
	// Unless it is told otherwise, the race detector sleeps for a second at each exit.
	cmd.Env = append(os.Environ(), serveVariable+"=1", "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	cmd.Stderr = logs.File
	stdin, stdout := Must(cmd.StdinPipe()), Must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{
		clock:    clock,
		stdin:    stdin,
		requests: gob.NewEncoder(stdin),
		answers:  make(chan report, 1),
		stopped:  make(chan error, 1),
	}
	c.changed.Store(new(make(chan struct{})))
	go func() {
		cause := c.readReports(stdout)
		if err := cmd.Wait(); err != nil {
			cause = errors.Join(cause, fmt.Errorf("%w: %w\n%s", errChildEnded, err, logs))
		}
		c.stopped <- cause
		close(c.stopped)
		close(c.answers)
	}()
	return c, nil
}

// readReports reads until the child ends, and returns the error that it gave as the cause.
func (c *child) readReports(stdout io.Reader) (cause error) {
	reports := gob.NewDecoder(stdout)
	for {
		var r report
		if reports.Decode(&r) != nil {
			return cause
		}
		switch r.Kind {
		case answerReport:
			c.answers <- r
		case commitReport:
			close(*c.changed.Swap(new(make(chan struct{}))))
		case exitReport:
			cause = r.err()
		}
	}
}

// ask sends a request with the test's clock, and waits for the answer.
func (c *child) ask(r request) (string, error) {
	c.asking.Lock()
	defer c.asking.Unlock()
	r.Ahead = c.clock.ahead()
	if err := c.requests.Encode(r); err != nil {
		return "", fmt.Errorf("%w: %w", errChildEnded, err)
	}
	answer, running := <-c.answers
	if !running {
		return "", errChildEnded
	}
	return answer.Text, answer.err()
}

func (c *child) wake() error {
	_, err := c.ask(request{Kind: wakeRequest})
	return err
}

// share makes the test's handle on the file behave like the server's own: a
// write wakes the worker, and Changed signals the commits of both processes.
func (c *child) share(own *db.DB) *db.DB {
	shared := *own
	shared.Changed = func() <-chan struct{} { return *c.changed.Load() }
	shared.Write = func(ctx context.Context, fn func(*db.Tx) error) error {
		if err := own.Write(ctx, fn); err != nil {
			return err
		}
		return c.wake() // which is a commit in the child, and so signals Changed
	}
	return &shared
}

// stop asks the child to stop, and returns how it ended unless the test has already heard that.
func (c *child) stop() error {
	c.stdin.Close()
	return <-c.stopped
}
