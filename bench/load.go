//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// loadLimit ends a load before its signatures grow too old.
const loadLimit = 4 * time.Minute

// A load is the outcome of firing some requests.
type load struct {
	began        time.Time
	took         time.Duration   // until the last answer
	latencies    []time.Duration // of the requests answered with 200, shortest first
	firstFailure error
}

// fire sends each request once, over keep-alive connections that each wait for
// one answer before sending again. A connection ends at its first failure.
//
// It shares the CPU with the server, so while the clock runs it only writes
// prepared bytes and skims the answers.
func fire(ctx context.Context, addr string, requests []request, connections int) (load, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loadLimit, fmt.Errorf("the load did not end within %s", loadLimit))
	defer cancel()
	senders := make([]*sender, connections)
	for i := range senders {
		var err error
		if senders[i], err = dial(ctx, addr); err != nil {
			return load{}, err
		}
	}

	var (
		l       = load{latencies: make([]time.Duration, len(requests))}
		next    atomic.Int64
		failure sync.Once
		wg      sync.WaitGroup
	)
	runtime.GC() // Otherwise the garbage from making requests is collected on the clock.
	l.began = time.Now()
	for _, s := range senders {
		wg.Go(func() {
			defer s.conn.Close()
			for i := next.Add(1) - 1; i < int64(len(requests)); i = next.Add(1) - 1 {
				sent := time.Now()
				if err := s.send(requests[i]); err != nil {
					failure.Do(func() { l.firstFailure = err })
					return
				}
				l.latencies[i] = time.Since(sent)
			}
		})
	}
	wg.Wait()
	l.took = time.Since(l.began)
	l.latencies = slices.DeleteFunc(l.latencies, func(d time.Duration) bool { return d == 0 })
	slices.Sort(l.latencies)
	return l, context.Cause(ctx)
}

// A sender is one keep-alive connection.
type sender struct {
	conn    net.Conn
	answers *bufio.Reader
}

// dial connects a sender, which is closed when ctx ends.
func dial(ctx context.Context, addr string) (*sender, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &sender{conn, bufio.NewReader(conn)}, nil
}

// send delivers one request and fails unless the answer is 200.
func (s *sender) send(r request) error {
	for _, piece := range r {
		if _, err := s.conn.Write(piece); err != nil {
			return err
		}
	}
	line, err := s.answers.ReadSlice('\n')
	if err != nil {
		return err
	}
	var refusal string
	if !bytes.HasPrefix(line, []byte("HTTP/1.1 200 ")) {
		refusal = string(bytes.TrimSpace(line))
	}
	body, err := s.readBody()
	if refusal != "" {
		return fmt.Errorf("%s: %s", refusal, bytes.TrimSpace(body))
	}
	return err
}

// readBody skips an answer's headers and returns its body, valid until the next read.
func (s *sender) readBody() ([]byte, error) {
	length := -1
	for {
		line, err := s.answers.ReadSlice('\n')
		if err != nil {
			return nil, err
		}
		if len(line) <= len("\r\n") {
			break
		}
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length:")); ok {
			if length, err = strconv.Atoi(string(bytes.TrimSpace(value))); err != nil {
				return nil, err
			}
		}
	}
	if length < 0 {
		return nil, errors.New("the answer has no Content-Length")
	}
	body, err := s.answers.Peek(length)
	if err == nil {
		_, err = s.answers.Discard(length)
	}
	return body, err
}

// percentileMS returns the nearest-rank percentile of sorted durations, in milliseconds.
func percentileMS(sorted []time.Duration, percent int) float64 {
	return sorted[(len(sorted)*percent+99)/100-1].Seconds() * 1000
}
