package refusal

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"paidonce/internal/db"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// Endpoint is one of the URLs that take webhooks. Its value begins the names of its alerts.
type Endpoint string

// The endpoints.
const (
	Own     Endpoint = ""
	Connect Endpoint = "connect_"
)

// An allowance lets this many refusals be reported at once, and then one in each interval.
const (
	freeReports = 10
	reportEvery = 10 * time.Second
)

// passing lists the causes that an accepted webhook shows to be over. A refused live event is not among them, since
// a database of test data goes on accepting test events.
var passing = []stripe.Cause{
	stripe.NoHeader, stripe.BadHeader, stripe.WrongSecret, stripe.AlteredBody, stripe.ClockOff, stripe.NotAnEvent,
	notStored,
}

// Reporter logs the refusals of one endpoint, and keeps its alerts.
//
// Anyone can send bad requests, so only so many reach the log and the database. All junk shares one allowance, and
// every other cause has its own. A flood of one kind therefore never hides a refusal of another.
type Reporter struct {
	endpoint Endpoint
	db       *db.DB
	alerts   alert.Board
	log      *slog.Logger

	mayHaveAlerts atomic.Bool

	mu         sync.Mutex
	allowances map[stripe.Cause]*allowance // Junk is under the empty cause.
}

type allowance struct {
	*rate.Limiter
	unlogged int
}

// NewReporter returns the reporter of an endpoint.
func NewReporter(endpoint Endpoint, d *db.DB, alerts alert.Board, log *slog.Logger) *Reporter {
	rep := &Reporter{endpoint: endpoint, db: d, alerts: alerts, log: log, allowances: map[stripe.Cause]*allowance{}}
	rep.mayHaveAlerts.Store(true) // from before the server started
	return rep
}

// Refused logs a refusal, and shows it to the owner unless it is junk.
func (rep *Reporter) Refused(ctx context.Context, r Refusal) {
	unlogged, allowed := rep.allow(r)
	if !allowed {
		return
	}
	rep.log.Warn("webhook refused", "status", r.Status, "cause", r.Cause, "advice", r.Advice, "unlogged_before", unlogged)
	if r.junk {
		return
	}
	text := "A webhook was refused. "
	if rep.endpoint == Connect {
		text = "A Connect webhook was refused. "
	}
	err := rep.db.Write(context.WithoutCancel(ctx), func(tx *db.Tx) error {
		rep.mayHaveAlerts.Store(true)
		a := alert.Alert{Kind: alert.Refused, About: rep.about(r.Cause), ShowAt: tx.Now, Text: text + r.Advice}
		return rep.alerts.Renew(tx, a)
	})
	if err != nil {
		rep.log.Error("cannot record a refused webhook", "error", err)
	}
}

// allow reports whether a refusal is within its allowance, and how many went unreported before it.
func (rep *Reporter) allow(r Refusal) (unlogged int, allowed bool) {
	cause := r.Cause
	if r.junk {
		cause = ""
	}
	rep.mu.Lock()
	defer rep.mu.Unlock()
	a := rep.allowances[cause]
	if a == nil {
		a = &allowance{Limiter: rate.NewLimiter(rate.Every(reportEvery), freeReports)}
		rep.allowances[cause] = a
	}
	allowed = a.Allow()
	if !allowed {
		a.unlogged++
		return 0, false
	}
	unlogged, a.unlogged = a.unlogged, 0
	return unlogged, true
}

// Accepted ends the alerts that a good webhook disproves. It touches the database only for the first good webhook
// after the server starts or an alert is raised.
func (rep *Reporter) Accepted(ctx context.Context) {
	mustEnd := rep.mayHaveAlerts.CompareAndSwap(true, false)
	if !mustEnd {
		return
	}
	err := rep.db.Write(context.WithoutCancel(ctx), func(tx *db.Tx) error {
		for _, cause := range passing {
			if err := alert.End(tx, alert.Refused.For(rep.about(cause))); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		rep.mayHaveAlerts.Store(true)
		rep.log.Error("cannot end the alerts about refused webhooks", "error", err)
	}
}

func (rep *Reporter) about(cause stripe.Cause) string { return string(rep.endpoint) + string(cause) }
