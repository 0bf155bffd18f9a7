package job_test

import (
	"testing"
	"time"

	"paidonce/internal/job"
)

const stall = 500 * time.Millisecond

// fullSlots returns two ordinary slots that jobs 1 and 2 took at start, and three spare ones.
func fullSlots() (slots *job.Slots, start time.Time) {
	slots = job.NewSlots(job.Descriptor{Slots: 2, SpareSlots: 3, Stall: stall})
	start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	slots.Take(job.Job{Key: key(1)}, start)
	slots.Take(job.Job{Key: key(2)}, start)
	return slots, start
}

func wantSpareIn(t *testing.T, slots *job.Slots, now time.Time, want time.Duration) {
	t.Helper()
	if have, ok := slots.SpareIn(now); !ok || have != want {
		t.Fatalf("a spare slot opens in %s (%t), want %s", have, ok, want)
	}
}

func TestSpareSlotsOpenOneForEachStallUpToTheirLimit(t *testing.T) {
	slots, now := fullSlots()
	for subject := range int64(3) {
		wantSpareIn(t, slots, now, stall)
		now = now.Add(stall)
		wantSpareIn(t, slots, now, 0)
		slots.TakeSpare(job.Job{Key: key(10 + subject)}, now)
	}
	if _, ok := slots.SpareIn(now.Add(time.Hour)); ok || slots.Free() != 0 {
		t.Errorf("a slot is offered beside %d running jobs", len(slots.Running()))
	}
}

func TestHealthyJobsFollowEachOtherThroughASpareSlotWithoutPause(t *testing.T) {
	slots, start := fullSlots()
	now := start.Add(stall)
	slots.TakeSpare(job.Job{Key: key(3)}, now)
	slots.Release(3, true, now)
	wantSpareIn(t, slots, now, 0)

	slots.TakeSpare(job.Job{Key: key(4)}, now)
	slots.Release(4, false, now)
	wantSpareIn(t, slots, now, stall)
}

func TestSlowAnswersKeepTheSpareSlotsShut(t *testing.T) {
	slots, start := fullSlots()
	const took = 4 * time.Second
	now := start.Add(took)
	slots.Release(1, true, now)
	slots.Take(job.Job{Key: key(3)}, now)
	wantSpareIn(t, slots, now, took)
}

func TestUrgentJobsPassFullSlotsUpToTheirLimit(t *testing.T) {
	slots, now := job.NewSlots(job.Descriptor{Slots: 2, UrgentSlots: 2}), time.Now()
	want := func(free, forUrgent int) {
		t.Helper()
		if slots.Free() != free || slots.FreeForUrgent() != forUrgent {
			t.Fatalf("%d slots are free and %d for urgent jobs, want %d and %d",
				slots.Free(), slots.FreeForUrgent(), free, forUrgent)
		}
	}
	slots.Take(job.Job{Key: key(1)}, now)
	want(1, 0)
	slots.Take(job.Job{Key: key(2), Urgent: true}, now)
	want(0, 1)
	slots.TakeUrgent(job.Job{Key: key(3), Urgent: true}, now)
	want(0, 0)
	slots.Release(3, true, now)
	want(0, 1)
	slots.Release(1, true, now)
	want(1, 0)
}
