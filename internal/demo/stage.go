package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/job"
	"paidonce/internal/shop"
)

const (
	usualAddr = "localhost:3000"
	freeAddr  = "127.0.0.1:0"
	patience  = time.Minute // after this, work that is waited for has hung
)

// stage is the server and all that it talks to.
type stage struct {
	server Server
	stripe *stripesim.Stripe
	app    *standin.App
	mail   *standin.MailServer
	log    *os.File
	dir    string // temporary

	benefitsSession string // of the demo's order that gives one of each kind of benefit

	behind      atomic.Int64 // how far the clock is behind the real one
	startServer func(addr string) error
	closers     []func() error
}

func (s *stage) now() time.Time { return time.Now().Add(-time.Duration(s.behind.Load())) }

func (s *stage) webhookURL() string { return s.server.URL + "/webhooks/stripe" }

// open starts a simulated Stripe and a mail server, and returns the settings of a
// server that uses them and a temporary database. Whether or not it fails, close must follow.
func (s *stage) open(account stripesim.Options) (config.Vars, error) {
	var err error
	if s.dir, err = os.MkdirTemp("", "paidonce-demo-"); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() error { return os.RemoveAll(s.dir) })

	// Any process on this machine can reach the server, so its secret is not a known one.
	account.WebhookSecret = "whsec_" + rand.Text()
	if s.stripe, err = stripesim.Start(account); err != nil {
		return nil, err
	}
	s.stopLater(s.stripe.Close)
	if s.mail, err = standin.StartMailServer(); err != nil {
		return nil, err
	}
	s.stopLater(s.mail.Close)
	return config.Vars{
		"STRIPE_WEBHOOK_SECRET":   s.stripe.WebhookSecret,
		"STRIPE_SECRET_KEY":       s.stripe.Key,
		"STRIPE_API_BASE":         s.stripe.URL,
		"PAIDONCE_STRIPE_RATE":    "100000",
		"PAIDONCE_DB":             filepath.Join(s.dir, "demo.db"),
		"PAIDONCE_ADMIN_PASSWORD": strings.ToLower(rand.Text()[:16]),
		"PAIDONCE_SMTP_URL":       s.mail.URL,
		"PAIDONCE_MAIL_FROM":      "shop@example.com",
		"PAIDONCE_OWNER_EMAIL":    "owner@example.com",
	}, nil
}

// openDemo is open for the demo, which also stands in for the shop's app and keeps the log in a file.
func (s *stage) openDemo(start Start) error {
	vars, err := s.open(stripesim.Options{})
	if err != nil {
		return err
	}
	if s.log, err = os.Create(filepath.Join(s.dir, "server.log")); err != nil {
		return err
	}
	s.closers = append(s.closers, s.log.Close)
	if s.app, err = standin.StartApp(); err != nil {
		return err
	}
	s.stopLater(s.app.Close)

	vars["PAIDONCE_API_KEY"] = strings.ToLower(rand.Text())
	vars["PAIDONCE_CALLBACK_URL"] = s.app.URL
	vars["PAIDONCE_CALLBACK_SECRET"] = s.app.Secret
	vars["PAIDONCE_SHOP_NAME"] = "Example Tea Shop"
	c, err := config.Parse(vars)
	if err != nil {
		return err
	}
	s.startServer = func(addr string) (err error) {
		settings := *c
		settings.Addr = addr
		s.server, err = start(&settings, slog.New(slog.NewTextHandler(s.log, nil)), s.now)
		return err
	}
	return nil
}

func (s *stage) stopLater(stop func()) {
	s.closers = append(s.closers, func() error { stop(); return nil })
}

// restartAt starts the server afresh at a time ago, on the first of addrs that
// is free. It waits for the catch-up at start-up, which would otherwise find
// the next events before their webhooks come.
func (s *stage) restartAt(ctx context.Context, ago time.Duration, addrs ...string) (err error) {
	if err := s.stopServer(); err != nil {
		return err
	}
	s.setClocks(ago)
	for _, addr := range addrs {
		if err = s.startServer(addr); err == nil {
			return s.waitUntil(ctx, func(q db.Querier) (bool, error) {
				state, err := shop.ReadState(q)
				return s.now().Sub(state.CaughtUp.UTC()) < time.Hour, err
			})
		}
	}
	return err
}

func (s *stage) stopServer() error {
	running := s.server
	if s.server = (Server{}); running.Close == nil {
		return nil
	}
	s.stripe.CloseIdleConnections() // a server waits seconds for one that was opened and never used
	return running.Close()
}

// close stops the server, and then all that it talks to.
func (s *stage) close() error {
	err := s.stopServer()
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// setClocks sets the server's clock and Stripe's to a time ago.
func (s *stage) setClocks(ago time.Duration) {
	s.behind.Store(int64(ago))
	s.stripe.SetNow(s.now())
}

// travel goes to a time ago. It stops at each retry on the way, so that the server does not take the trip for sleep.
func (s *stage) travel(ctx context.Context, ago time.Duration) error {
	for {
		retryMs, err := db.Value[int64](s.server.DB.Read(ctx),
			`SELECT coalesce(min(run_ms), 0) FROM jobs WHERE state = 'ready' AND attempts > 0`)
		if err != nil {
			return err
		}
		retryAgo := time.Since(time.UnixMilli(retryMs))
		if retryMs == 0 || retryAgo <= ago {
			return s.jump(ctx, ago)
		}
		if err := s.jump(ctx, retryAgo); err != nil {
			return err
		}
	}
}

// jump goes straight to a time ago, and lets the work run that is then due.
func (s *stage) jump(ctx context.Context, ago time.Duration) error {
	s.setClocks(ago)
	return s.wake(ctx)
}

// wake lets the work run that a move of the clock has made due.
func (s *stage) wake(ctx context.Context) error {
	// A commit wakes the worker.
	if err := s.server.DB.Write(ctx, func(*db.Tx) error { return nil }); err != nil {
		return err
	}
	return s.settle(ctx)
}

// settle waits until every event is handled and no other job is due.
func (s *stage) settle(ctx context.Context) error {
	return s.waitUntil(ctx, func(q db.Querier) (bool, error) {
		return db.Value[bool](q, `SELECT NOT EXISTS (SELECT 1 FROM jobs WHERE state = 'ready' AND (kind = ? OR run_ms <= ?))`,
			job.Event, s.now().UnixMilli())
	})
}

// waitUntil checks a condition after each commit until it holds.
func (s *stage) waitUntil(ctx context.Context, holds func(db.Querier) (bool, error)) error {
	for timeout := time.After(patience); ; {
		changed := s.server.DB.Changed()
		if done, err := holds(s.server.DB.Read(ctx)); done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return fmt.Errorf("the server did not finish its work within %s", patience)
		}
	}
}
