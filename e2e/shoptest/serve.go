package shoptest

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"time"

	"paidonce/internal/config"
)

// serveVariable asks the root's test binary to serve instead of testing. It then
// reads requests from stdin, writes reports to stdout and logs to stderr. It
// stops when stdin closes, so it never outlives the test.
const serveVariable = "SHOPTEST_SERVE"

type requestKind int

const (
	startRequest  requestKind = iota // comes first, and is answered with the server's URL
	wakeRequest                      // sets the clock and wakes the worker
	scrapeRequest                    // is answered with the page of metrics
)

// request is what a test asks of its child. Each one gets one answer.
type request struct {
	Kind  requestKind
	Vars  config.Vars
	Ahead time.Duration
}

type reportKind int

const (
	answerReport reportKind = iota
	commitReport
	exitReport // comes last
)

// report is what a child tells its test.
type report struct {
	Kind  reportKind
	Text  string
	Error string
}

func (r report) err() error {
	if r.Error == "" {
		return nil
	}
	return errors.New(r.Error)
}

// parent is the test, as its child sees it.
type parent struct {
	requests *gob.Decoder
	reports  *gob.Encoder // safe for several goroutines
	clock    clock
}

func serveParent(start Start) {
	p := &parent{requests: gob.NewDecoder(os.Stdin), reports: gob.NewEncoder(os.Stdout)}
	p.tell(exitReport, "", p.serve(start))
}

// serve runs a server until the test lets go of it, or it stops by itself.
func (p *parent) serve(start Start) error {
	var first request
	if err := p.requests.Decode(&first); err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	c, err := config.Parse(first.Vars)
	if err != nil {
		return err
	}
	p.clock.setAhead(first.Ahead)
	server, err := start(c, newLogger(os.Stderr), p.clock.now)
	if err != nil {
		return err
	}
	go p.reportCommits(server, server.DB.Changed())
	p.tell(answerReport, server.URL, nil)

	released := make(chan struct{})
	go func() {
		defer close(released)
		p.answerRequests(server)
	}()
	select {
	case <-released:
	case err = <-server.Stopped:
	}
	return errors.Join(err, server.Close())
}

// reportCommits takes the next signal before it reports the last, so that every commit is followed by a report.
func (p *parent) reportCommits(server *Server, changed <-chan struct{}) {
	for {
		<-changed
		changed = server.DB.Changed()
		p.tell(commitReport, "", nil)
	}
}

func (p *parent) answerRequests(server *Server) {
	for {
		var r request
		if err := p.requests.Decode(&r); err != nil {
			return
		}
		switch r.Kind {
		case wakeRequest:
			p.clock.setAhead(r.Ahead)
			p.tell(answerReport, "", server.wake())
		case scrapeRequest:
			page, err := server.Scrape()
			p.tell(answerReport, page, err)
		default:
			p.tell(answerReport, "", fmt.Errorf("a running server takes no request of kind %d", r.Kind))
		}
	}
}

func (p *parent) tell(kind reportKind, text string, err error) {
	r := report{Kind: kind, Text: text}
	if err != nil {
		r.Error = err.Error()
	}
	_ = p.reports.Encode(r) // fails only once the test has gone
}
