// Package shoptest runs the real server on a real file for a test, with Stripe,
// the shop's app and a mail server on loopback.
//
// The server is in package main, which cannot be imported. So the root's own
// tests hand this package a function that starts it, and all other tests run it
// in a child process. A package chooses in its TestMain.
package shoptest

import (
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
)

// Every test's shop has these settings.
const (
	APIKey   = "test-api-key-0123456789"
	Password = "test-admin-password"
	Owner    = "owner@example.com"
)

// Patience is how long a test waits before it counts as hung.
const Patience = 60 * time.Second

// These repeat the worker's timings for tests that cannot import them. A test at the root keeps them equal.
const (
	PollEvery = time.Second
	DrainTime = 5 * time.Second
)

// TB is what testing.T and rapid.T share.
type TB interface {
	Helper()
	Cleanup(func())
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

// Setup says what a test's shop has. Its zero value is a server without a key, callbacks or mail.
type Setup struct {
	Key       bool
	Callbacks bool
	Mail      bool
	Vars      config.Vars
	Sim       *stripesim.Stripe // default: a new account
}

// Shop is a server and all that is around it.
type Shop struct {
	*Server // nil while it is stopped
	T       TB
	Vars    config.Vars // read at each start
	Sim     *stripesim.Stripe
	App     *standin.App
	SMTP    *standin.MailServer
	Logs    Logs

	clock    clock
	changing sync.Mutex // held to start or stop the server, and to move its clock
}

// New returns a shop whose server is running. It is stopped when the test ends.
func New(t TB, with Setup) *Shop {
	t.Helper()
	s := NewStopped(t, with)
	s.Start()
	return s
}

// NewStopped is New before the server's first start.
func NewStopped(t TB, with Setup) *Shop {
	t.Helper()
	dir := Must(os.MkdirTemp("", "paidonce-test-"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	s := &Shop{T: t, Sim: with.Sim, Logs: newLogs(t)}
	if s.Sim == nil {
		s.Sim = NewStripe(t, stripesim.Options{})
	}
	s.Vars = config.Vars{
		"STRIPE_WEBHOOK_SECRET":   s.Sim.WebhookSecret,
		"PAIDONCE_ADDR":           "127.0.0.1:0",
		"PAIDONCE_DB":             filepath.Join(dir, "shop.db"),
		"PAIDONCE_API_KEY":        APIKey,
		"PAIDONCE_ADMIN_PASSWORD": Password,
		"PAIDONCE_RETRY_BASE":     "5ms",
	}
	if with.Key {
		s.Vars["STRIPE_SECRET_KEY"] = s.Sim.Key
		s.Vars["STRIPE_API_BASE"] = s.Sim.URL
		s.Vars["PAIDONCE_STRIPE_RATE"] = "100000"
	}
	if with.Callbacks {
		s.App = Must(standin.StartApp())
		t.Cleanup(s.App.Close)
		s.Vars["PAIDONCE_CALLBACK_URL"] = s.App.URL
		s.Vars["PAIDONCE_CALLBACK_SECRET"] = s.App.Secret
	}
	if with.Mail {
		s.SMTP = Must(standin.StartMailServer())
		t.Cleanup(s.SMTP.Close)
		s.Vars["PAIDONCE_SMTP_URL"] = s.SMTP.URL
		s.Vars["PAIDONCE_MAIL_FROM"] = "shop@example.com"
		s.Vars["PAIDONCE_OWNER_EMAIL"] = Owner
		s.Vars["PAIDONCE_SHOP_NAME"] = "Example Shop"
	}
	maps.Copy(s.Vars, with.Vars)
	t.Cleanup(s.Stop)
	return s
}

// NewStripe starts a simulated Stripe account that lasts as long as the test.
func NewStripe(t TB, o stripesim.Options) *stripesim.Stripe {
	sim := Must(stripesim.Start(o))
	t.Cleanup(sim.Close)
	return sim
}
