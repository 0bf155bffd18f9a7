package shoptest

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
)

// WaitFor checks a condition after each commit until it holds.
func (s *Shop) WaitFor(what string, holds func() bool) {
	s.T.Helper()
	for timeout := time.After(Patience); ; {
		changed := s.DB.Changed()
		if holds() {
			return
		}
		select {
		case <-changed:
		case err := <-s.Stopped:
			s.T.Fatalf("the server stopped while the test waited for %s: %v", what, err)
		case <-timeout:
			s.T.Fatalf("still waiting for %s; jobs: %+v", what, s.AllJobs())
		}
	}
}

// Drain waits until no job is waiting, running or to be retried.
func (s *Shop) Drain() {
	s.T.Helper()
	s.WaitFor("the jobs to finish", func() bool { return Must(job.Count(s.Read(), s.Now())).Pending == 0 })
}

// WaitForFailure waits until an event's work has failed, and returns the event.
func (s *Shop) WaitForFailure(e stripesim.Event) inbox.Event {
	s.T.Helper()
	s.WaitFor("the event's work to fail", func() bool { return s.Event(e.ID).LastError != "" })
	return s.Event(e.ID)
}

// DemoInvitation reads a demo's output until it is ready for visitors.
func DemoInvitation(t *testing.T, out io.Reader) string {
	var text strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if fmt.Fprintln(&text, lines.Text()); strings.HasPrefix(lines.Text(), "Ctrl-C") {
			return text.String()
		}
	}
	t.Fatalf("the demo did not stay up:\n%s", text.String())
	return ""
}
