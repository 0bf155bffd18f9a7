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
	reads reads
}

// Run is the job.Runner for events.
func (p *Processor) Run(ctx context.Context, j job.Job, finish job.Finish) error {
	e, err := p.load(ctx, j)
	if err != nil {
		return err
	}
	update := ledger.Update{Objects: &e.Objects, Livemode: e.Livemode, Event: e}
	state, result := Done, ledger.Result{Outcome: unusable(e)}
	if result.Outcome != "" {
		state = Ignored
	} else if p.Stripe != nil {
		release, err := p.reads.wait(ctx, e)
		if err != nil {
			return err
		}
		defer release()
		if update.Objects, err = p.current(ctx, e, j); err != nil {
			return explain(err)
		}
	}

	err = finish(func(tx *db.Tx) (err error) {
		if state == Done {
			if result, err = p.Ledger.Apply(tx, update); err != nil {
				return err
			}
		}
		if result.Erased {
			if err := tx.Exec(`DELETE FROM payloads WHERE event = ?`, j.Subject); err != nil {
				return err
			}
		}
		// A replay's outcome is added, since the first one says what the event did.
		return tx.Exec(`UPDATE events SET state = ?1, sale = nullif(?2, 0),
			outcome = iif(outcome = '', ?3, iif(instr(outcome, ?3), outcome, outcome || '; on replay: ' || ?3)) WHERE seq = ?4`,
			string(state), result.Sale, result.Outcome, j.Subject)
	})
	if err != nil {
		return err
	}
	p.Finished(p.DB.Now().Sub(j.QueuedAt))
	p.Log.LogAttrs(ctx, slog.LevelInfo, "event "+string(state),
		slog.String("event", string(e.ID)), slog.String("type", string(e.Type)), slog.String("outcome", result.Outcome))
	return nil
}

// unusable says why a payload is nothing for the ledger, or returns "".
func unusable(p *stripe.Event) string {
	switch {
	case p.Subject == nil:
		return "its object is not a payment that went through"
	case len(p.Sessions) > 0 && p.Sessions[0].Setup:
		return "a Checkout Session in setup mode saves a card and sells nothing"
	}
	return ""
}

// smallPayload is the largest payload that jobs read side by side.
const smallPayload = 32 << 10

func (p *Processor) load(ctx context.Context, j job.Job) (*stripe.Event, error) {
	var body []byte
	size, err := s2.DecodedLen(j.Payload)
	if err == nil && size <= smallPayload {
		body, err = Unpack(j.Payload)
	} else {
		p.large.Lock()
		defer p.large.Unlock()
		body, err = Payload(p.DB.Read(ctx), j.Subject)
	}
	if err != nil {
		return nil, err
	}
	e, err := stripe.ReadEvent(body, ledger.KindOf)
	if err != nil {
		return nil, job.Permanent(fmt.Errorf("the payload is not as Stripe writes it: %w", err))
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
