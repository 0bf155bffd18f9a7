package inbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// Processor takes events through the ledger.
type Processor struct {
	DB       *db.DB
	Ledger   *ledger.Ledger
	Stripe   *client.Client // nil without a key: the payload is then the state
	Log      *slog.Logger
	Finished func(took time.Duration) // told how long each event waited for its outcome

	large sync.Mutex // held while a large payload is in memory
	turns turns

	invoices, payments *readAhead // nil without a key
}

// run takes one event through the ledger.
func (p *Processor) run(ctx context.Context, j job.Job, finish job.Finish) error {
	e, err := p.load(ctx, j)
	if err != nil {
		return err
	}
	if reason := whyUnusable(e); reason != "" {
		if err := finish(func(tx *db.Tx) error { return markIgnored(tx, j.Subject, reason) }); err != nil {
			return err
		}
		p.report(ctx, j, e, Ignored, reason.Explain())
		return nil
	}

	var history bool
	if ledger.Supplementary(e.Type) {
		if history, err = isHistory(p.DB.Read(ctx), j.Subject); err != nil {
			return err
		}
	}
	update := ledger.Update{Objects: &e.Objects, Livemode: e.Livemode, Event: e}
	var origin *stripe.Objects
	if p.Stripe != nil && e.Subject != nil && !history {
		if j.Urgent {
			ctx = client.ForBuyer(ctx)
		}
		release, err := p.turns.wait(ctx, newTurn(e, j.Urgent))
		if err != nil {
			return err
		}
		defer release()
		var read bool
		if update.Objects, read, err = p.current(ctx, e, j); err != nil {
			return explain(err)
		}
		if origin, err = p.origin(ctx, update.Objects); err != nil {
			return explain(err)
		}
		if !read && origin == nil {
			release() // The sale's other events have nothing to wait for, and can share this commit.
		}
	}

	var result ledger.Result
	err = finish(func(tx *db.Tx) (err error) {
		if origin != nil {
			// Without an event of its own, this fulfils nothing.
			if _, err := p.Ledger.Apply(tx, ledger.Update{Objects: origin, Livemode: e.Livemode}); err != nil {
				return err
			}
		}
		if history { // A rebuild tells nobody.
			result, err = p.Ledger.Rebuild(tx, ledger.Rereading{Events: []*stripe.Event{e}})
		} else {
			result, err = p.Ledger.Apply(tx, update)
		}
		if err != nil {
			return err
		}
		if err := p.reviewProducts(tx, update.Objects); err != nil {
			return err
		}
		if j.Urgent && result.Sale != 0 {
			if err := p.Ledger.Outbox.Hurry(tx, result.Sale); err != nil {
				return err
			}
		}
		return MarkDone(tx, j.Subject, result)
	})
	if err != nil {
		return err
	}
	p.report(ctx, j, e, Done, result.Outcome)
	return nil
}

// report tells the log and the metrics that an event is finished.
func (p *Processor) report(ctx context.Context, j job.Job, e *stripe.Event, state State, outcome string) {
	p.Finished(p.DB.Now().Sub(j.QueuedAt))
	p.Log.LogAttrs(ctx, slog.LevelInfo, "event "+string(state),
		slog.String("event", string(e.ID)), slog.String("type", string(e.Type)), slog.String("outcome", outcome))
}

// smallPayload is the largest payload that jobs read side by side.
const smallPayload = 32 << 10

func (p *Processor) load(ctx context.Context, j job.Job) (*stripe.Event, error) {
	var body []byte
	size, err := s2.DecodedLen(j.Preloaded)
	if err == nil && size <= smallPayload {
		body, err = Unpack(j.Preloaded)
	} else {
		p.large.Lock()
		defer p.large.Unlock()
		body, err = Payload(p.DB.Read(ctx), j.Subject)
	}
	if err != nil {
		return nil, err
	}
	e, err := parse(body)
	if err != nil {
		return nil, job.Permanent(err)
	}
	return e, nil
}

// explain turns an error from Stripe into a job's failure.
func explain(err error) error {
	refusal, ok := errors.AsType[*client.Error](err)
	switch {
	case !ok:
		return err
	case refusal.Missing():
		return job.Permanent(fmt.Errorf("%w. The object does not exist for this key: most likely STRIPE_SECRET_KEY "+
			"is from another account or sandbox than the webhook, or the test data was deleted", err))
	}
	return &job.Failure{Err: err, RetryAfter: refusal.RetryAfter}
}
