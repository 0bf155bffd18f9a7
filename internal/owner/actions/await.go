package actions

import (
	"context"
	"fmt"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/outbox"
)

// outcome is how the work that an action set going has gone so far.
type outcome int

const (
	underWay outcome = iota
	succeeded
	failed
	unsent // it ended, and nothing was sent
	blocked
	held
)

// attempt is a job that an action set going, and how often the job had failed until then.
type attempt struct {
	key      job.Key
	failures int
}

// Await waits until the work that an action set going has been tried, or for at
// most patience, and adds the outcome to its result. It sees only the commits of
// this process. A Refusal tells of work that did not succeed.
func (a Actions) Await(ctx context.Context, r Result, patience time.Duration) (Result, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if len(r.retried) > 0 {
		return a.awaitAll(ctx, waiting.Done(), r)
	}
	if r.Job.Kind == "" {
		return r, nil
	}
	how, lastError, err := a.await(ctx, waiting.Done(), attempt{r.Job, r.failures})
	if err != nil {
		return r, err
	}
	switch how {
	case failed:
		return r, Refusal("It was tried just now, and failed: " + lastError)
	case unsent:
		return r, Refusal("It was not sent, because it no longer applies.")
	case succeeded:
		r.Text += " It is done."
	case blocked:
		r.Text += " It waits for an earlier message about the same purchase."
	case held:
		r.Text += " It is held back until its order is paid again."
	case underWay:
		r.Text += " It is under way: reload in a moment to see how it went."
	}
	return r, nil
}

// awaitAll counts the outcomes of RetryAll.
func (a Actions) awaitAll(ctx context.Context, timeout <-chan struct{}, r Result) (Result, error) {
	counts := map[outcome]int{}
	for _, retried := range r.retried {
		how, _, err := a.await(ctx, timeout, retried)
		if err != nil {
			return r, err
		}
		counts[how]++
	}
	tally := []string{fmt.Sprintf("%d succeeded", counts[succeeded]), fmt.Sprintf("%d failed again", counts[failed])}
	if n := counts[unsent]; n > 0 {
		tally = append(tally, fmt.Sprintf("%d no longer applied", n))
	}
	if n := counts[underWay] + counts[blocked] + counts[held]; n > 0 {
		tally = append(tally, fmt.Sprintf("%d not finished yet", n))
	}
	r.Text += " Of those, " + strings.Join(tally, ", ") + "."
	if counts[failed] > 0 {
		return r, Refusal(r.Text)
	}
	return r, nil
}

// await waits for one attempt to end. After the timeout it only looks.
func (a Actions) await(ctx context.Context, timeout <-chan struct{}, at attempt) (outcome, string, error) {
	q := a.DB.Read(ctx)
	for {
		changed := a.DB.Changed()
		j, err := db.Maybe(job.Get(q, at.key))
		switch {
		case err != nil:
			return underWay, "", err
		case j == nil:
			how, err := endOf(q, at.key)
			return how, "", err
		case j.Attempts > at.failures:
			return failed, j.LastError, nil
		case j.State == job.Blocked:
			return blocked, "", nil
		case j.State == job.Held:
			return held, "", nil
		}
		select {
		case <-changed:
		case <-timeout:
			return underWay, "", nil
		}
	}
}

// endOf finds out how a job that is gone has ended. A delivery has succeeded only if it was sent.
func endOf(q db.Querier, key job.Key) (outcome, error) {
	var state outbox.State
	switch key.Kind {
	case job.Callback:
		m, err := outbox.MessageAt(q, key.Subject)
		if err != nil {
			return underWay, err
		}
		state = m.Callback
	case job.Mail, job.OwnerMail:
		m, err := outbox.MailAt(q, key.Subject)
		if err != nil {
			return underWay, err
		}
		state = m.State
	default:
		return succeeded, nil
	}
	if state != outbox.Sent {
		return unsent, nil
	}
	return succeeded, nil
}
