package job

import (
	"sync"
	"time"
)

// longestGap is far longer than a worker that is running ever goes without looking at the clock.
const longestGap = time.Minute

// Wakefulness notices when the machine has slept, by the gaps between the times that it is shown.
type Wakefulness struct {
	mu          sync.Mutex
	since, seen time.Time
}

// Observe notes the time, and returns since when the worker has been running without a break.
func (w *Wakefulness) Observe(now time.Time) time.Time {
	now = now.Round(0) // Go's monotonic clock stands still during sleep, so it would hide the gap.
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.seen).Abs() > longestGap {
		w.since = now
	}
	w.seen = now
	return w.since
}

// TriedUntil returns how long a job that fails again now has been tried for. That includes the waits that were
// planned between its attempts. Once an attempt was due, only the time since the worker woke counts.
func (j Job) TriedUntil(now, awakeSince time.Time) time.Duration {
	if j.FailedAt.IsZero() {
		return j.Tried
	}
	sinceFailure := now.Sub(j.FailedAt)
	missed := max(awakeSince.Sub(j.RunAt), 0)
	return j.Tried + max(sinceFailure-missed, 0)
}
