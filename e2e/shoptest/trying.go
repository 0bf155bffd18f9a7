package shoptest

import (
	"slices"
	"time"

	"paidonce/internal/job"
)

// KeepTrying lets time pass with the server awake: the clock stops at each retry, until that has been made.
// To the server, one long Advance is a machine that slept.
func (s *Shop) KeepTrying(d time.Duration) {
	s.T.Helper()
	end := s.Now().Add(d)
	for {
		var retries []job.Job
		s.WaitFor("the retries that are due", func() bool {
			retries = slices.DeleteFunc(s.AllJobs(), func(j job.Job) bool { return j.State != job.Ready || j.Attempts == 0 })
			return !slices.ContainsFunc(retries, func(j job.Job) bool { return !j.RunAt.After(s.Now()) })
		})
		if !s.Now().Before(end) {
			return
		}
		next := end
		for _, j := range retries {
			if j.RunAt.Before(next) {
				next = j.RunAt
			}
		}
		s.Advance(max(next.Sub(s.Now()), 0))
	}
}
