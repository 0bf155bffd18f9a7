package endpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe/client"
)

const (
	// The endpoint is checked once in this many intervals of catch-up, which by default is hourly.
	catchUpsPerCheck = 4
	// Anyone can send a bad webhook, so only so many doubts cost a read: a few at once, then one in each interval.
	freeDoubts = 3
	doubtEvery = time.Hour
)

// Keeper knows which way events come and which secrets sign them, and looks after the server's own endpoint.
type Keeper struct {
	db     *db.DB
	config *config.Config
	stripe *client.Client
	alerts alert.Board
	log    *slog.Logger

	secrets atomic.Pointer[[]string]
	working atomic.Bool // As far as we know, the server's own endpoint is there and enabled.
	starts  atomic.Int64
	reached atomic.Bool // A webhook that we could not verify has come through the public URL.
	doubts  *rate.Limiter
	doubted chan struct{}

	// These belong to Run.
	troubles     []Trouble
	failingSince time.Time
}

// NewKeeper returns a keeper that holds the secrets which the settings or the database have. It writes nothing.
func NewKeeper(
	ctx context.Context,
	d *db.DB,
	c *config.Config,
	stripe *client.Client,
	alerts alert.Board,
	log *slog.Logger,
) (*Keeper, error) {
	k := &Keeper{db: d, config: c, stripe: stripe, alerts: alerts, log: log}
	k.doubts = rate.NewLimiter(rate.Every(doubtEvery), freeDoubts)
	k.doubted = make(chan struct{}, 1)
	k.secrets.Store(&c.WebhookSecrets)
	if Intended(c) != Automatic {
		return k, nil
	}
	records, err := k.loadSecrets(ctx)
	k.working.Store(slices.ContainsFunc(records, func(r Record) bool { return r.url == URL(c) && r.id != "" }))
	return k, err
}

// Way returns how events come at the moment.
func (k *Keeper) Way() Way {
	way := Intended(k.config)
	if way == Automatic && !k.working.Load() {
		return Polling
	}
	return way
}

// Starts counts the times that webhooks have begun to come, after a time without, since the server started. Stripe
// never sends the events of such a time, however short it was, so catch-up runs whenever this changes.
func (k *Keeper) Starts() int64 { return k.starts.Load() }

func (k *Keeper) setWorking(working bool) {
	was := k.working.Swap(working)
	if working && !was {
		k.starts.Add(1)
	}
}

// Secrets returns the secrets that may sign a webhook. While there is none, no webhook may be accepted.
func (k *Keeper) Secrets() []string { return *k.secrets.Load() }

// loadSecrets takes up the secrets in the database. Those of former URLs count too, as they may still lead here.
func (k *Keeper) loadSecrets(ctx context.Context) ([]Record, error) {
	records, err := ReadRecords(k.db.Read(ctx))
	if err != nil {
		return nil, err
	}
	var secrets []string
	for _, r := range records {
		if r.secret != "" {
			secrets = append(secrets, string(r.secret))
		}
	}
	k.secrets.Store(&secrets)
	return records, nil
}

// Unverified notes a request that looks like Stripe's, but that none of our secrets signed. It shows that the public
// URL leads to this process, unless it came straight to localhost, as those from `stripe listen` do. The advice that
// it returns is empty unless the server keeps its own secret.
func (k *Keeper) Unverified(r *http.Request) (advice string) {
	if Intended(k.config) != Automatic {
		return ""
	}
	if !isLocalhost(r.Host) || r.Header.Get("X-Forwarded-For") != "" {
		k.reached.Store(true)
		k.Doubt()
	}
	return "It was not signed with the secret of the endpoint that paidonce created. Look on the Dashboard's " +
		"Webhooks page, in test mode too, for another endpoint at this address, and delete it. " + RolledFix
}

// Doubt has the endpoint checked now, because something suggests that it is not working.
func (k *Keeper) Doubt() {
	if len(k.doubted) > 0 || !k.doubts.Allow() {
		return
	}
	select {
	case k.doubted <- struct{}{}:
	default:
	}
}

// Run looks after the endpoint until ctx ends. If the settings ask for none, it only ends the alerts about it.
func (k *Keeper) Run(ctx context.Context) {
	if Intended(k.config) != Automatic {
		k.report(ctx, nil)
		return
	}
	for unsettled := 0; ; {
		troubles, err := k.check(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			troubles = k.failed(err)
		} else {
			k.failingSince = time.Time{}
		}
		k.report(ctx, troubles)

		wait := catchUpsPerCheck * k.config.CatchUpEvery
		if err == nil && k.working.Load() {
			unsettled = 0
		} else {
			wait = min(wait, k.config.RetryBase<<min(unsettled, 20))
			unsettled++
		}
		select {
		case <-time.After(wait):
		case <-k.doubted:
		case <-ctx.Done():
			return
		}
	}
}

// check compares Stripe's endpoints with the database and mends what it may. It begins from what both hold now, so
// it can be cut short at any step and simply run again.
func (k *Keeper) check(ctx context.Context) ([]Trouble, error) {
	reached := k.reached.Load()
	survey, err := k.survey(ctx)
	if err != nil {
		return nil, err
	}
	k.setWorking(survey.Working())

	// An endpoint is of no use without its secret. It is deleted before its successor is made, so that there are
	// never two, and so that there is room even in an account that is at Stripe's limit.
	useless := survey.Leftover
	if reached {
		useless = slices.Concat(useless, survey.Unclaimed)
		survey.Unclaimed = nil
	}
	for _, e := range useless {
		if err := remove(ctx, k.stripe, e); err != nil {
			return nil, fmt.Errorf("delete the endpoint %s, whose secret is lost: %w", e.ID, err)
		}
		k.log.Info("deleted a webhook endpoint whose secret was lost", "endpoint", e.ID)
	}
	if reached {
		k.reached.Store(false) // The URL may lead to another server by the time of the next check.
	}

	if survey.Vacant() {
		err = k.create(ctx, survey.record)
	} else if survey.Working() {
		err = addMissingTypes(ctx, k.stripe, *survey.Own)
	}
	if err != nil {
		return nil, err
	}
	return survey.Troubles(), nil
}

// survey lists the endpoints, and forgets the secrets of those that have been deleted or given another URL.
func (k *Keeper) survey(ctx context.Context) (Survey, error) {
	listed, err := List(ctx, k.stripe)
	if err != nil {
		return Survey{}, err
	}
	records, err := ReadRecords(k.db.Read(ctx))
	if err != nil {
		return Survey{}, err
	}
	for _, r := range records {
		stands := slices.ContainsFunc(listed, func(e Endpoint) bool { return e.ID == r.id && e.URL == r.url })
		if r.id == "" || stands {
			continue
		}
		if err := k.db.Write(ctx, r.forget); err != nil {
			return Survey{}, err
		}
		k.log.Info("a webhook endpoint is no longer at Stripe", "endpoint", r.id, "url", r.url)
	}
	if records, err = k.loadSecrets(ctx); err != nil {
		return Survey{}, err
	}
	return NewSurvey(URL(k.config), listed, records, k.db.Now()), nil
}

// create makes the endpoint. The attempt is recorded first, so that what it made is known even if no answer comes.
func (k *Keeper) create(ctx context.Context, earlier Record) error {
	r := Record{url: URL(k.config), attempt: rand.Text(), attemptedAt: k.db.Now()}
	inDoubt := earlier.attempt != "" && earlier.id == "" && earlier.isRecent(r.attemptedAt)
	if inDoubt {
		r.attempt = earlier.attempt // Its endpoint may yet appear, and is then known as a leftover.
	}
	if err := k.db.Write(ctx, r.save); err != nil {
		return err
	}
	r, err := create(ctx, k.stripe, r)
	if definite(err) && !inDoubt {
		return errors.Join(err, k.db.Write(ctx, r.forget))
	} else if err != nil {
		return err
	}
	// Stripe gives the secret only this once, so it is stored even if the server is stopping.
	ctx = context.WithoutCancel(ctx)
	if err := k.db.Write(ctx, r.save); err != nil {
		return err
	}
	if _, err := k.loadSecrets(ctx); err != nil {
		return err
	}
	k.setWorking(true)
	k.log.Info("created a webhook endpoint at Stripe", "endpoint", r.id, "url", r.url)
	return nil
}

// definite reports whether Stripe refused a request, did nothing, and would do the same again.
func definite(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && !refusal.Passing && refusal.Status < http.StatusInternalServerError
}
