// Command paidonce turns Stripe's webhooks, which come twice, late, out of order
// or never, into exactly one order, one receipt and one message to a shop's app.
//
//	Stripe → handler.go → events + jobs (one commit, store.go) → 200
//	         worker.go: read the current state (outside any transaction)
//	                  → ledger change + messages owed + job done (one commit)
//	                  → callback, mail (outside any transaction) → marked sent
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/inbox/rebuild"
	"paidonce/internal/inbox/refusal"
	"paidonce/internal/ops/retention"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/search"
	"paidonce/internal/parts"
	"paidonce/internal/shop"
	"paidonce/internal/web"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// server is a running paidonce.
type server struct {
	*parts.Parts
	store *store
	url   string // of the listener

	listeners  []*http.Server
	stop       context.CancelFunc
	background sync.WaitGroup
	failed     chan error // why the server cannot go on
	unlock     func() error
}

// startServer opens the database, and starts to listen and to work. Only `paidonce dev` has extra routes.
func startServer(c *config.Config, log *slog.Logger, now func() time.Time, extra ...web.Route) (_ *server, err error) {
	if err := c.CheckServer(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &server{stop: stop, failed: make(chan error, 3)}
	if s.unlock, err = db.Lock(c.DB); err != nil {
		return nil, fmt.Errorf("%s: %w", c.DB, err)
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := s.open(ctx, c, log, now); err != nil {
		return nil, err
	}

	stranded, err := outbox.Stranded(s.DB.Read(ctx))
	if err != nil {
		return nil, err
	}
	for _, warning := range stranded {
		log.Warn("a setting has gone missing", "advice", warning)
	}
	if err := s.Mailer.LoadTemplates(); err != nil {
		return nil, err
	}
	s.Health.RefusedAt = s.store.refusedAt
	in := newIntake(s.DB, s.Alerts, s.Metrics, log, s.Stripe != nil)
	w := &worker{store: s.store, kinds: s.Jobs, alerts: s.Alerts, retryBase: c.RetryBase, log: log}
	if err := s.DB.Write(ctx, w.resume); err != nil {
		return nil, err
	}
	if c.MetricsAddr != "" {
		if _, err := s.listen(ctx, "PAIDONCE_METRICS_ADDR", c.MetricsAddr, s.Metrics.Handler()); err != nil {
			return nil, err
		}
	}
	site := s.BuyerSite()
	if s.url, err = s.listen(ctx, "PAIDONCE_ADDR", c.Addr, s.routes(in, append(site.Routes(), extra...))); err != nil {
		return nil, err
	}
	s.Ledger.Pages.ListeningAt(s.url)

	s.background.Go(func() { w.run(ctx) })
	s.background.Go(func() { s.Health.Run(ctx) })
	s.background.Go(func() { site.Run(ctx) })
	s.background.Go(func() { s.stopOnLoss(ctx) })
	s.background.Go(func() { retention.Run(ctx, s.DB, c.Keep, log) })
	s.background.Go(func() { search.Run(ctx, s.DB, s.store.writeBehind, log) })
	s.background.Go(func() { s.Files.Run(ctx) })
	s.background.Go(func() { s.Eraser().Resume(ctx) })
	s.background.Go(func() { s.Endpoint.Run(ctx) })
	if s.Stripe != nil {
		s.background.Go(func() { s.CatchUp(in.record).Run(ctx) })
		s.background.Go(func() { s.Fees().Run(ctx) })
	}
	return s, nil
}

var errFilesLost = errors.New("the server has stopped, because a restart would not find what it stores")

// stopOnLoss fails the server if its files are deleted or replaced. Close then says which, and what was saved.
func (s *server) stopOnLoss(ctx context.Context) {
	select {
	case <-s.store.lost:
		s.Health.Flush(ctx)
		s.failed <- errFilesLost
	case <-ctx.Done():
	}
}

// open migrates and opens the database, and connects the parts to it.
func (s *server) open(ctx context.Context, c *config.Config, log *slog.Logger, now func() time.Time) (err error) {
	if err := db.Migrate(ctx, c.DB); err != nil {
		return err
	}
	if s.store, err = openGuardedStore(ctx, c.DB, log, now); err != nil {
		return err
	}
	err = s.store.Write(ctx, func(tx *db.Tx) error {
		if err := shop.ClaimMode(tx, c); err != nil {
			return err
		}
		if err := shop.Install(tx); err != nil {
			return err
		}
		if err := shop.RecordRules(tx, c); err != nil {
			return err
		}
		if err := outbox.RecordChannels(tx, c); err != nil {
			return err
		}
		return rebuild.Resume(tx, c.StripeKey != "")
	})
	if err != nil {
		return err
	}
	if s.Parts, err = parts.Assemble(ctx, c, s.store.DB, log); err != nil {
		return err
	}
	return s.store.Write(ctx, s.Ledger.Resume)
}

func (s *server) routes(in *intake, extra []web.Route) http.Handler {
	mux := http.NewServeMux()
	for _, route := range extra {
		mux.Handle(route.Pattern, route.Handler)
	}
	mux.Handle("POST /webhooks/stripe", in.webhook(refusal.Own, s.Endpoint))
	if secrets := s.Config.ConnectSecrets; len(secrets) > 0 {
		mux.Handle("POST /webhooks/stripe/connect", in.webhook(refusal.Connect, fixedSecrets(secrets)))
	}
	mux.Handle("GET /healthz", s.Health)
	mux.Handle("/api/", s.API())
	mux.Handle("/licenses/", s.LicenseAPI())
	pages := s.Admin()
	mux.Handle("/admin", pages)
	mux.Handle("/admin/", pages)
	mux.Handle("GET /{$}", http.RedirectHandler("/admin", http.StatusFound))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		web.Error(w, http.StatusNotFound, "not_found", "Stripe's webhooks go to POST /webhooks/stripe, "+
			"and Connect's to POST /webhooks/stripe/connect once STRIPE_CONNECT_WEBHOOK_SECRET is set.")
	})
	return mux
}

// listen serves h and returns its URL. Requests that wait end with ctx.
func (s *server) listen(ctx context.Context, setting, addr string, h http.Handler) (string, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return "", fmt.Errorf("%w. Stop what is using it, or change %s", err, setting)
	}
	srv := web.NewServer(ctx, h, s.Log)
	s.listeners = append(s.listeners, srv)
	go func() {
		if err := srv.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- err
		}
	}()
	return web.URL(addr, listener), nil
}

// Close drains requests and jobs side by side, then closes the database.
func (s *server) Close() error {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	for _, srv := range s.listeners {
		if srv.Shutdown(ctx) != nil {
			srv.Close()
		}
	}
	s.background.Wait()
	var err error
	if s.store != nil {
		err = s.store.Close()
	}
	return errors.Join(err, s.unlock())
}
