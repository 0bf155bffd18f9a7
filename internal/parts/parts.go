// Package parts puts the other packages together. The server, the commands and
// the demo start from it, and hand each package only the parts that it uses.
package parts

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"paidonce/internal/admin"
	"paidonce/internal/api"
	"paidonce/internal/benefit/credit"
	"paidonce/internal/benefit/file"
	"paidonce/internal/billing"
	"paidonce/internal/buyer"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/delivery/callback"
	"paidonce/internal/delivery/mail"
	"paidonce/internal/inbox"
	"paidonce/internal/inbox/catchup"
	"paidonce/internal/inbox/endpoint"
	"paidonce/internal/inbox/fees"
	"paidonce/internal/inbox/importer"
	"paidonce/internal/inbox/rebuild"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/ops/health"
	"paidonce/internal/ops/metrics"
	"paidonce/internal/ops/retention"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner/actions"
	"paidonce/internal/owner/attention"
	"paidonce/internal/owner/signin"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// Parts is one shop's packages, connected to its database and its settings.
type Parts struct {
	Config  *config.Config
	DB      *db.DB
	Log     *slog.Logger
	Metrics *metrics.Metrics
	Stripe  *client.Client // nil without a key
	Outbox  outbox.Outbox
	Alerts  alert.Board
	Ledger  *ledger.Ledger
	Credits credit.Accounts
	Files   *file.Store
	Mailer  *mail.Mailer
	Billing *billing.Writer
	Health  *health.Monitor
	Jobs    job.Table

	Endpoint *endpoint.Keeper
	Buyers   *catchup.Buyers
}

// Assemble connects the parts. It starts nothing and writes nothing.
func Assemble(ctx context.Context, c *config.Config, d *db.DB, log *slog.Logger) (*Parts, error) {
	state, err := shop.ReadState(d.Read(ctx))
	if err != nil {
		return nil, fmt.Errorf("read the database's state: %w", err)
	}
	channels, err := outbox.ReadChannels(d.Read(ctx))
	if err != nil {
		return nil, err
	}
	pages, err := ledger.NewPages(d.Read(ctx), c)
	if err != nil {
		return nil, err
	}
	rules, err := shop.ReadRules(d.Read(ctx), c)
	if err != nil {
		return nil, err
	}
	p := &Parts{Config: c, DB: d, Log: log, Metrics: metrics.New(d)}
	p.Stripe = client.FromConfig(c, d.Now, p.Metrics.StripeRequest)
	if p.Stripe != nil {
		p.Stripe.NextEvent = func(ctx context.Context) (int64, error) { return inbox.NextSeq(d.Read(ctx)) }
	}
	p.Outbox = outbox.New(c, channels)
	p.Alerts = p.Outbox.Board(c)
	p.Credits = credit.Accounts{Outbox: p.Outbox}
	p.Ledger = &ledger.Ledger{
		Outbox: p.Outbox,
		Alerts: p.Alerts,
		// Until a server has run, all that Stripe holds is from before the install.
		Installed: cmp.Or(state.Installed, stripe.Time(d.Now().Unix())),
		Started:   stripe.Time(d.Now().Unix()),
		Ignore:    rules.Ignore,
		Grace:     rules.Grace,
		Pages:     pages,
		Joined:    joined,
		Granted:   p.granted,
	}
	p.Files = file.NewStore(d, p.Ledger, p.Alerts, log)
	p.Mailer = &mail.Mailer{DB: d, Config: c, Outbox: p.Outbox, Alerts: p.Alerts, Pages: pages, Jobs: &p.Jobs}
	p.Billing = &billing.Writer{DB: d, Stripe: p.Stripe, Log: log}
	p.Health = &health.Monitor{
		DB:      d,
		Alerts:  p.Alerts,
		Log:     log,
		Socket:  c.LitestreamSocket,
		Every:   health.Pace(c.RetryBase),
		MailNow: p.Mailer.SendAlert,
	}
	p.Buyers = &catchup.Buyers{Now: d.Now}
	if p.Endpoint, err = endpoint.NewKeeper(ctx, d, c, p.Stripe, p.Alerts, log); err != nil {
		return nil, err
	}
	p.Jobs, err = p.jobs()
	return p, err
}

// jobs returns the one table of the kinds of job.
func (p *Parts) jobs() (job.Table, error) {
	events := &inbox.Processor{DB: p.DB, Ledger: p.Ledger, Stripe: p.Stripe, Log: p.Log, Finished: p.Metrics.EventFinished}
	callbacks, err := callback.Job(p.DB, p.Config)
	return job.Table{
		events.Job(),
		callbacks,
		p.Mailer.BuyerJob(),
		p.Mailer.OwnerJob(),
		p.Mailer.DigestJob(),
		p.Rebuilder().Job(),
		p.Ledger.RefreshJob(),
		p.Ledger.AccessJob(),
		p.Credits.ExpiryJob(),
	}, err
}

// Actions returns what the owner can do by hand.
func (p *Parts) Actions() actions.Actions {
	return actions.Actions{DB: p.DB, Billing: p.Billing, Ledger: p.Ledger, Outbox: p.Outbox, Credits: p.Credits, Jobs: p.Jobs}
}

// Attention returns the reader of what the owner should look at.
func (p *Parts) Attention() attention.Reader {
	return attention.Reader{Jobs: p.Jobs, Unsaved: p.Health.Unsaved}
}

// Importer returns what loads earlier sales from Stripe.
func (p *Parts) Importer() importer.Importer {
	return importer.Importer{DB: p.DB, Config: p.Config, Stripe: p.Stripe, Ledger: p.Ledger}
}

// Rebuilder returns what derives the ledger afresh.
func (p *Parts) Rebuilder() rebuild.Rebuilder {
	return rebuild.Rebuilder{DB: p.DB, Ledger: p.Ledger, Stripe: p.Stripe, Log: p.Log}
}

// Fees returns what reads Stripe's fees into the ledger. It needs a key.
func (p *Parts) Fees() fees.Reader {
	return fees.Reader{DB: p.DB, Stripe: p.Stripe, Ledger: p.Ledger, Log: p.Log, Every: p.Config.CatchUpEvery}
}

// Eraser returns what removes a buyer's details.
func (p *Parts) Eraser() retention.Eraser {
	return retention.Eraser{DB: p.DB, Path: p.Config.DB, Ledger: p.Ledger, Jobs: p.Jobs, Alerts: p.Alerts, Log: p.Log}
}

// Tokens returns what lets browsers into the admin.
func (p *Parts) Tokens() *signin.Tokens {
	return &signin.Tokens{DB: p.DB, Password: p.Config.AdminPassword, Log: p.Log}
}

// CatchUp returns what finds the events that no webhook brought, and hands them to record. It needs a key.
func (p *Parts) CatchUp(record catchup.Record) *catchup.Runner {
	return &catchup.Runner{
		DB:       p.DB,
		Config:   p.Config,
		Stripe:   p.Stripe,
		Ledger:   p.Ledger,
		Alerts:   p.Alerts,
		Log:      p.Log,
		Record:   record,
		Endpoint: p.Endpoint,
		Buyers:   p.Buyers,
	}
}

// API returns the handler of everything under /api/.
func (p *Parts) API() http.Handler {
	return api.New(api.Options{
		DB:      p.DB,
		Config:  p.Config,
		Log:     p.Log,
		Billing: p.Billing,
		Credits: p.Credits,
		Buyers:  p.Buyers,
		Pages:   p.Ledger.Pages,
	})
}

// Admin returns the handler of everything under /admin.
func (p *Parts) Admin() http.Handler {
	return admin.New(admin.Options{
		DB:        p.DB,
		Config:    p.Config,
		Log:       p.Log,
		Endpoint:  p.Endpoint,
		Tokens:    p.Tokens(),
		Attention: p.Attention(),
		Actions:   p.Actions(),
		Mailer:    p.Mailer,
		Licenses:  p.Licenses(),
		Files:     p.Files,
	})
}

// BuyerSite returns the pages that buyers see.
func (p *Parts) BuyerSite() *buyer.Site {
	return buyer.New(buyer.Options{
		DB:       p.DB,
		Config:   p.Config,
		Log:      p.Log,
		Ledger:   p.Ledger,
		Outbox:   p.Outbox,
		Files:    p.Files,
		Billing:  p.Billing,
		ShopName: p.Mailer.ShopName(),
		Waiting:  p.Buyers.Waiting,
	})
}
