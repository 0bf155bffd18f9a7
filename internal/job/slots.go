package job

import "time"

// Slots keeps track of the running jobs of one kind, and decides when more may start.
//
// The ordinary slots go to the jobs that have been due for longest, so none is starved. While they are full,
// urgent jobs start all the same, until the kind's UrgentSlots of them are running.
//
// A kind with a Stall has spare slots too. When its ordinary slots are full and one of them has stalled, a spare
// slot opens, and another each time that the latest has ended or stalled in its turn. Jobs that hang therefore
// keep a new one waiting for a Stall or two, and add only one attempt per Stall to the other side's load.
type Slots struct {
	kind    Descriptor
	running map[int64]claim // by subject
	spares  int
	passing int // urgent jobs that run beside the ordinary slots

	latestSpare int64     // its subject
	nextSpare   time.Time // when the latest spare slot counts as stalled
	busyUntil   time.Time // until when the other side counts as slow, and gets no extra load
}

type claim struct {
	job     Job
	start   time.Time
	spare   bool
	passing bool
}

// NewSlots returns the empty slots of a kind of job.
func NewSlots(kind Descriptor) *Slots { return &Slots{kind: kind, running: map[int64]claim{}} }

// Running lists the jobs that are running.
func (s *Slots) Running() []Job {
	jobs := make([]Job, 0, len(s.running))
	for _, c := range s.running {
		jobs = append(jobs, c.job)
	}
	return jobs
}

// Free returns how many ordinary slots are free.
func (s *Slots) Free() int { return s.kind.Slots - (len(s.running) - s.spares - s.passing) }

// Take gives a job an ordinary slot.
func (s *Slots) Take(j Job, now time.Time) { s.running[j.Subject] = claim{job: j, start: now} }

// FreeForUrgent returns how many urgent jobs may start although the ordinary slots are full.
func (s *Slots) FreeForUrgent() int {
	if s.kind.UrgentSlots == 0 || s.Free() > 0 {
		return 0
	}
	free := s.kind.UrgentSlots
	for _, c := range s.running {
		if c.job.Urgent {
			free--
		}
	}
	return max(free, 0)
}

// TakeUrgent lets an urgent job run beside the ordinary slots.
func (s *Slots) TakeUrgent(j Job, now time.Time) {
	s.running[j.Subject] = claim{job: j, start: now, passing: true}
	s.passing++
}

// SpareIn returns how long it is until a spare slot opens, or false if none is needed or left.
func (s *Slots) SpareIn(now time.Time) (time.Duration, bool) {
	if s.Free() > 0 || s.spares >= s.kind.SpareSlots {
		return 0, false
	}
	var longest time.Duration
	for _, c := range s.running {
		if !c.spare {
			longest = max(longest, now.Sub(c.start))
		}
	}
	return max(s.kind.Stall-longest, s.nextSpare.Sub(now), s.busyUntil.Sub(now), 0), true
}

// TakeSpare gives a job the spare slot that has opened.
func (s *Slots) TakeSpare(j Job, now time.Time) {
	s.running[j.Subject] = claim{job: j, start: now, spare: true}
	s.spares++
	s.latestSpare = j.Subject
	s.PassSpare(now)
}

// PassSpare puts off the next spare slot by a Stall.
func (s *Slots) PassSpare(now time.Time) { s.nextSpare = now.Add(s.kind.Stall) }

// Release frees the slot of a job whose attempt has ended.
func (s *Slots) Release(subject int64, succeeded bool, now time.Time) {
	c := s.running[subject]
	delete(s.running, subject)
	if c.passing {
		s.passing--
	}
	took := now.Sub(c.start)
	switch {
	case c.spare:
		s.spares--
		if succeeded && subject == s.latestSpare {
			s.nextSpare = now
		}
	case succeeded && took > s.kind.Stall && now.Add(took).After(s.busyUntil):
		// An answer that comes late shows that the other side is working through a queue. More load would only
		// push that queue past the time-out.
		s.busyUntil = now.Add(took)
	}
}
