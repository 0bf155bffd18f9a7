package job_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
	"paidonce/internal/job"
)

// queue is an empty jobs table with a clock that stands still until a test moves it.
type queue struct {
	*testing.T
	db  *db.DB
	now time.Time
}

func newQueue(t *testing.T) *queue {
	t.Parallel()
	q := &queue{T: t, db: dbtest.New(t), now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	q.db.Now = func() time.Time { return q.now }
	return q
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func key(subject int64) job.Key { return job.Key{Kind: job.Callback, Subject: subject} }

func (q *queue) read() db.Querier { return q.db.Read(q.Context()) }

func (q *queue) get(subject int64) job.Job { return must(job.Get(q.read(), key(subject))) }

func (q *queue) write(fn func(*db.Tx) error) {
	q.Helper()
	dbtest.Write(q, q.db, fn)
}

func (q *queue) add(subject int64, in time.Duration) {
	q.write(func(tx *db.Tx) error { return job.Add(tx, key(subject), q.now.Add(in)) })
}

func (q *queue) addToLane(lane string, subjects ...int64) {
	for _, subject := range subjects {
		q.write(func(tx *db.Tx) error { return job.AddToLane(tx, key(subject), lane) })
	}
}

func (q *queue) hold(subject int64, held bool) {
	q.write(func(tx *db.Tx) error { return job.Hold(tx, key(subject), held) })
}

func (q *queue) remove(j job.Job) (removed bool) {
	q.write(func(tx *db.Tx) (err error) {
		removed, err = job.Remove(tx, j)
		return err
	})
	return removed
}

func (q *queue) retry(subject int64) (woken bool) {
	q.write(func(tx *db.Tx) (err error) {
		woken, err = job.Retry(tx, key(subject))
		return err
	})
	return woken
}

// fail records a failed attempt that leaves a job in a state, due again in an hour.
func (q *queue) fail(subject int64, state job.State) {
	j := q.get(subject)
	j.State, j.Attempts, j.LastError = state, j.Attempts+1, "the app answered 500"
	j.FailingSince, j.RunAt = q.now, q.now.Add(time.Hour)
	q.write(func(tx *db.Tx) error { return job.RecordFailure(tx, j) })
}

// wantStates expects all the jobs, written as "1 ready, 2 blocked".
func (q *queue) wantStates(want string) {
	q.Helper()
	var states []string
	for _, j := range must(db.All(q.read(), job.Fields, job.Select+`ORDER BY subject`)) {
		states = append(states, fmt.Sprint(j.Subject, " ", j.State))
	}
	if have := strings.Join(states, ", "); have != want {
		q.Errorf("the jobs are %q, want %q", have, want)
	}
}

func (q *queue) wantSubjects(jobs []job.Job, want ...int64) {
	q.Helper()
	var have []int64
	for _, j := range jobs {
		have = append(have, j.Subject)
	}
	if !slices.Equal(have, want) {
		q.Errorf("the jobs are %v, want %v", have, want)
	}
}

func (q *queue) next(n int, running ...job.Job) []job.Job {
	return must(job.Next(q.read(), job.Descriptor{Kind: job.Callback}, running, n))
}

func TestAJobAddedTwiceRunsAtTheEarlierTime(t *testing.T) {
	q := newQueue(t)
	q.add(1, time.Hour)
	q.add(1, time.Minute)
	q.add(1, 2*time.Hour)
	q.wantStates("1 ready")
	if have := q.get(1).RunAt.Sub(q.now); have != time.Minute {
		t.Errorf("it runs in %s, want a minute", have)
	}
}

func TestALaneRunsOneJobAtATimeInOrder(t *testing.T) {
	q := newQueue(t)
	q.addToLane("a", 1, 2, 3, 1)
	q.addToLane("b", 4)
	q.wantStates("1 ready, 2 blocked, 3 blocked, 4 ready")

	q.fail(1, job.Ready)
	q.wantStates("1 ready, 2 blocked, 3 blocked, 4 ready")

	first := q.get(1)
	if !q.remove(first) || q.remove(first) {
		t.Error("a job must be removed exactly once")
	}
	q.wantStates("2 ready, 3 blocked, 4 ready")
}

func TestAHeldJobLetsItsLanePassAndGetsItsPlaceBack(t *testing.T) {
	q := newQueue(t)
	q.addToLane("a", 1, 2, 3)
	q.hold(1, true)
	q.hold(1, true)
	q.wantStates("1 held, 2 ready, 3 blocked")

	running := q.get(2)
	q.hold(1, false)
	q.wantStates("1 ready, 2 blocked, 3 blocked")
	q.wantSubjects(q.next(10, running))

	q.hold(1, false)
	q.hold(9, true)
	q.wantStates("1 ready, 2 blocked, 3 blocked")
}

func TestJoinedLanesRunAsOne(t *testing.T) {
	q := newQueue(t)
	q.addToLane("from", 1, 3)
	q.addToLane("to", 2, 4)
	claimed := q.get(1)
	q.write(func(tx *db.Tx) error { return job.JoinLanes(tx, "from", "to") })
	q.wantStates("1 ready, 2 blocked, 3 blocked, 4 blocked")

	// The claimed job still names its old lane.
	q.remove(claimed)
	q.wantStates("2 ready, 3 blocked, 4 blocked")
}

func TestNextReturnsTheEarliestJobsThatAreFreeToRun(t *testing.T) {
	q := newQueue(t)
	q.add(1, time.Hour)
	q.add(2, -time.Minute)
	q.addToLane("a", 3, 4)
	q.add(5, 0)
	q.fail(5, job.Dead)
	q.write(func(tx *db.Tx) error { return job.Add(tx, job.Key{Kind: job.Mail, Subject: 6}, q.now) })

	q.wantSubjects(q.next(10), 2, 3, 1)
	q.wantSubjects(q.next(2), 2, 3)
	q.wantSubjects(q.next(10, q.get(2), q.get(3)), 1)

	preloading := job.Descriptor{Kind: job.Mail, Preload: `'mail ' || subject`}
	if have := must(job.Next(q.read(), preloading, nil, 1))[0].Preloaded; string(have) != "mail 6" {
		t.Errorf("the preloaded value is %q", have)
	}
}

func TestRetryWakesOnlyJobsThatHaveFailed(t *testing.T) {
	q := newQueue(t)
	const later, failing, dead, held, missing = 1, 2, 3, 4, 5
	q.add(later, time.Hour)
	q.add(failing, 0)
	q.fail(failing, job.Ready)
	q.add(dead, 0)
	q.fail(dead, job.Dead)
	q.addToLane("a", held)
	q.fail(held, job.Ready)
	q.hold(held, true)
	q.wantSubjects(must(job.Stuck(q.read(), 10)), dead, failing)
	q.wantSubjects(must(job.FailedAfter(q.read(), key(failing), 10)), dead, held)

	for subject, want := range map[int64]bool{later: false, failing: true, dead: true, held: false, missing: false} {
		if have := q.retry(subject); have != want {
			t.Errorf("retrying job %d reported %v", subject, have)
		}
		if q.retry(subject) {
			t.Errorf("job %d was woken by a second retry", subject)
		}
	}
	q.wantStates("1 ready, 2 ready, 3 ready, 4 held")
	if j := q.get(dead); !j.RunAt.Equal(q.now) || !j.FailingSince.IsZero() {
		t.Errorf("a dead job must be due now, with its full time for retries: %+v", j)
	}
	if j := q.get(failing); !j.RunAt.Equal(q.now) || j.FailingSince.IsZero() {
		t.Errorf("a failing job must be due now, and still failing: %+v", j)
	}
}

func TestRetryFailingLeavesDeadAndLaterJobsAlone(t *testing.T) {
	q := newQueue(t)
	q.add(1, time.Minute)
	q.add(2, 0)
	q.fail(2, job.Ready)
	q.add(3, 0)
	q.fail(3, job.Dead)
	q.write(job.RetryFailing)
	q.wantSubjects(q.next(10), 2, 1)
	if q.get(1).RunAt.Equal(q.now) {
		t.Error("a job that was set for later is due now")
	}
}

func TestCountsLeaveOutWhatIsHeldOrSetForLater(t *testing.T) {
	q := newQueue(t)
	want := func(counts job.Counts, age time.Duration) {
		t.Helper()
		haveCounts, haveAge := must(job.Count(q.read(), q.now)), must(job.OldestAge(q.read(), q.now))
		if haveCounts != counts || haveAge != age {
			t.Errorf("have %+v and an age of %s, want %+v and %s", haveCounts, haveAge, counts, age)
		}
	}
	want(job.Counts{}, 0)

	q.add(1, time.Hour)
	q.addToLane("a", 2)
	q.hold(2, true)
	q.add(3, 0)
	q.fail(3, job.Dead)
	want(job.Counts{Dead: 1}, 0)

	q.addToLane("b", 4, 5)
	q.fail(4, job.Ready)
	q.now = q.now.Add(time.Minute)
	want(job.Counts{Pending: 2, Dead: 1}, time.Minute)

	q.now = q.now.Add(time.Hour)
	want(job.Counts{Pending: 3, Dead: 1}, time.Hour+time.Minute)
}

func TestBlankErrorsReachesTheHistoryOfOneJob(t *testing.T) {
	q := newQueue(t)
	for _, subject := range []int64{1, 2} {
		q.add(subject, 0)
		q.fail(subject, job.Ready)
	}
	q.write(func(tx *db.Tx) error { return job.BlankErrors(tx, key(1), "erased") })
	have := must(db.All(q.read(), db.Self[string], `SELECT text FROM history ORDER BY subject`))
	have = append(have, q.get(1).LastError, q.get(2).LastError)
	if want := []string{"erased", "the app answered 500", "erased", "the app answered 500"}; !slices.Equal(have, want) {
		t.Errorf("the errors are %q, want %q", have, want)
	}
}

func TestAnUnknownKindIsAnError(t *testing.T) {
	q := newQueue(t)
	table := job.Table{{Kind: job.Callback}}
	q.add(1, 0)
	if err := table.Check(q.read()); err != nil {
		t.Errorf("a known kind was refused: %v", err)
	}

	unknown := job.Key{Kind: "telegram", Subject: 1}
	q.write(func(tx *db.Tx) error { return job.Add(tx, unknown, q.now) })
	_, getErr := table.Get(unknown.Kind)
	_, aboutErr := table.About(q.read(), unknown)
	for _, err := range []error{getErr, aboutErr, table.Check(q.read())} {
		if err == nil || !strings.Contains(err.Error(), `"telegram"`) {
			t.Errorf("want an error that names the kind, have %v", err)
		}
	}
}

func TestAboutAsksTheKindsDescriptor(t *testing.T) {
	table := job.Table{
		{Kind: job.Digest},
		{Kind: job.Callback, About: func(_ db.Querier, subject int64) (job.About, error) { return job.About{Sale: subject}, nil }},
		{Kind: job.Mail, About: func(db.Querier, int64) (job.About, error) { return job.About{}, db.ErrNotFound }},
	}
	if about := must(table.About(nil, key(7))); about.Sale != 7 {
		t.Errorf("the callback is about %+v", about)
	}
	if about := must(table.About(nil, job.Key{Kind: job.Digest})); about != (job.About{}) {
		t.Errorf("the digest is about %+v", about)
	}
	if _, err := table.About(nil, job.Key{Kind: job.Mail}); !errors.Is(err, db.ErrNotFound) {
		t.Errorf("the descriptor's error became %v", err)
	}
}

func TestKeysReadBackAsWritten(t *testing.T) {
	want := job.Key{Kind: job.OwnerMail, Subject: 12}
	if have := must(job.ParseKey(want.String())); have != want {
		t.Errorf("%s was read as %+v", want, have)
	}
	for _, text := range []string{"", "mail", "mail-", "mail-one"} {
		if _, err := job.ParseKey(text); err == nil {
			t.Errorf("%q was read as a key", text)
		}
	}
}
