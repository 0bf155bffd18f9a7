package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner"
)

const (
	testAPIKey   = "test-api-key-0123456789"
	testPassword = "test-admin-password"
	testOwner    = "owner@example.com"
	patience     = 60 * time.Second // after this, a test that waits has hung
)

// tb is what testing.T and rapid.T share.
type tb interface {
	Helper()
	Cleanup(func())
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

// setup says what a test's shop has. Its zero value is a server without a key, callbacks or mail.
type setup struct {
	key       bool
	callbacks bool
	mail      bool
	vars      config.Vars
	stripe    *stripesim.Stripe // default: a new account
}

// testShop is the real server on a real file, with Stripe, the shop's app and a mail server on loopback.
type testShop struct {
	*server // nil while it is stopped
	t       tb
	vars    config.Vars // read at each start
	stripe  *stripesim.Stripe
	app     *standin.App
	smtp    *standin.MailServer
	logs    logBuffer
	ahead   atomic.Int64 // how far the server's clock is ahead
}

func newTestShop(t tb, with setup) *testShop {
	t.Helper()
	s := stoppedShop(t, with)
	s.start()
	return s
}

// stoppedShop is newTestShop before the server's first start.
func stoppedShop(t tb, with setup) *testShop {
	t.Helper()
	dir := must(os.MkdirTemp("", "paidonce-test-"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	s := &testShop{t: t, stripe: with.stripe}
	if s.stripe == nil {
		s.stripe = newStripe(t, stripesim.Options{})
	}
	s.vars = config.Vars{
		"STRIPE_WEBHOOK_SECRET": s.stripe.WebhookSecret, "PAIDONCE_ADDR": "127.0.0.1:0", "PAIDONCE_DB": filepath.Join(dir, "shop.db"),
		"PAIDONCE_API_KEY": testAPIKey, "PAIDONCE_ADMIN_PASSWORD": testPassword, "PAIDONCE_RETRY_BASE": "5ms",
	}
	if with.key {
		maps.Copy(s.vars, config.Vars{"STRIPE_SECRET_KEY": s.stripe.Key, "STRIPE_API_BASE": s.stripe.URL, "PAIDONCE_STRIPE_RATE": "100000"})
	}
	if with.callbacks {
		s.app = must(standin.StartApp())
		t.Cleanup(s.app.Close)
		maps.Copy(s.vars, config.Vars{"PAIDONCE_CALLBACK_URL": s.app.URL, "PAIDONCE_CALLBACK_SECRET": s.app.Secret})
	}
	if with.mail {
		s.smtp = must(standin.StartMailServer())
		t.Cleanup(s.smtp.Close)
		maps.Copy(s.vars, config.Vars{"PAIDONCE_SMTP_URL": s.smtp.URL, "PAIDONCE_MAIL_FROM": "shop@example.com",
			"PAIDONCE_OWNER_EMAIL": testOwner, "PAIDONCE_SHOP_NAME": "Example Shop"})
	}
	maps.Copy(s.vars, with.vars)
	t.Cleanup(s.stop)
	return s
}

func newStripe(t tb, o stripesim.Options) *stripesim.Stripe {
	sim := must(stripesim.Start(o))
	t.Cleanup(sim.Close)
	return sim
}

// must is for a test's own set-up, and for reads that have no reason to fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// eachKeyMode runs a test without a Stripe key and with one.
func eachKeyMode(t *testing.T, test func(t *testing.T, key bool)) {
	for name, key := range map[string]bool{"payloads": false, "key": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, key)
		})
	}
}

// need skips a test aloud for want of something, except in CI, which must have it.
func need(t *testing.T, have bool, what string) {
	t.Helper()
	if !have && os.Getenv("CI") != "" {
		t.Fatalf("CI needs %s", what)
	} else if !have {
		t.Skipf("skipped: this needs %s", what)
	}
}

func (s *testShop) tryStart() (err error) {
	c, err := config.Parse(s.vars)
	if err != nil {
		return err
	}
	s.server, err = startServer(c, slog.New(slog.NewJSONHandler(&s.logs, nil)), s.now)
	return err
}

func (s *testShop) start() {
	s.t.Helper()
	if err := s.tryStart(); err != nil {
		s.t.Fatalf("start: %v", err)
	}
}

func (s *testShop) stop() {
	if s.server == nil {
		return
	}
	http.DefaultClient.CloseIdleConnections()
	s.stripe.CloseIdleConnections()
	if err := s.Close(); err != nil {
		s.t.Errorf("stop: %v", err)
	}
	s.server = nil
}

func (s *testShop) restart() {
	s.t.Helper()
	s.stop()
	s.start()
}

func (s *testShop) now() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }

// advance moves the server's clock on, and wakes the worker. Stripe has a clock of its own.
func (s *testShop) advance(d time.Duration) {
	s.ahead.Add(int64(d))
	if s.server != nil {
		s.write(func(*db.Tx) error { return nil })
	}
}

func (s *testShop) read() db.Querier { return s.DB.Read(context.Background()) }

func (s *testShop) write(fn func(*db.Tx) error) {
	s.t.Helper()
	if err := s.DB.Write(context.Background(), fn); err != nil {
		s.t.Fatalf("write: %v", err)
	}
}

// deliver posts events in turn, and expects 200 for each.
func (s *testShop) deliver(events ...stripesim.Event) {
	s.t.Helper()
	for _, e := range events {
		if status, body, err := s.stripe.Deliver(context.Background(), s.url+"/webhooks/stripe", e); status != http.StatusOK {
			s.t.Errorf("deliver %s: %d %s %v", e.Type, status, body, err)
		}
	}
}

// play delivers the events of something that happened at Stripe, and waits for their work.
func (s *testShop) play(r stripesim.Result) stripesim.Result {
	s.t.Helper()
	s.deliver(r.Events...)
	s.drain()
	return r
}

// waitFor checks a condition after each commit until it holds.
func (s *testShop) waitFor(what string, holds func() bool) {
	s.t.Helper()
	for timeout := time.After(patience); ; {
		changed := s.DB.Changed()
		if holds() {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			s.t.Fatalf("still waiting for %s; jobs: %+v", what, s.jobs())
		}
	}
}

// drain waits until no job is waiting, running or to be retried.
func (s *testShop) drain() {
	s.t.Helper()
	s.waitFor("the jobs to finish", func() bool { return must(job.Count(s.read(), s.now())).Pending == 0 })
}

func (s *testShop) jobs() []job.Job { return must(db.All(s.read(), job.Fields, job.Select)) }

// orders returns every order, oldest first.
func (s *testShop) orders() []ledger.Order {
	return must(db.All(s.read(), ledger.OrderFields, ledger.SelectOrders+` ORDER BY created, sale`))
}

// onlyOrder expects exactly one order, with this status.
func (s *testShop) onlyOrder(status ledger.Status) ledger.Order {
	s.t.Helper()
	orders := s.orders()
	if len(orders) != 1 || orders[0].Status != status {
		s.t.Fatalf("want one %s order, have %+v", status, orders)
	}
	return orders[0]
}

// messages returns the messages of the given types, or of all, oldest first.
func (s *testShop) messages(types ...outbox.MessageType) (all []outbox.Message) {
	for page := (db.Page{}); ; {
		list := must(outbox.Messages(s.read(), outbox.MessageFilter{}, page))
		if all = append(all, list.Data...); !list.HasMore {
			return slices.DeleteFunc(all, func(m outbox.Message) bool { return len(types) > 0 && !slices.Contains(types, m.Type) })
		}
		page.After = all[len(all)-1].ID
	}
}

// wantMessages expects exactly these types of message, in this order.
func (s *testShop) wantMessages(want ...outbox.MessageType) {
	s.t.Helper()
	var have []outbox.MessageType
	for _, m := range s.messages() {
		have = append(have, m.Type)
	}
	if !slices.Equal(have, want) {
		s.t.Errorf("messages are %v, want %v", have, want)
	}
}

// alerts returns the open alerts of a kind that are due to show.
func (s *testShop) alerts(kind alert.Kind) []alert.Alert {
	return must(alert.Open(s.read(), kind, s.now(), db.MaxLimit))
}

// request sends a request to the server, and returns the answer's status and body.
func (s *testShop) request(method, path string, header http.Header, body io.Reader) (int, string) {
	r := must(http.NewRequest(method, s.url+path, body))
	maps.Copy(r.Header, header)
	answer := must(http.DefaultClient.Do(r))
	defer answer.Body.Close()
	return answer.StatusCode, string(must(io.ReadAll(answer.Body)))
}

// call calls the API with its key. body is JSON, or empty.
func (s *testShop) call(method, path, body string) (int, string) {
	return s.request(method, path, http.Header{"Authorization": {"Bearer " + testAPIKey}, "Content-Type": {"application/json"}}, strings.NewReader(body))
}

// get reads from the API, and expects 200.
func get[T any](s *testShop, path string) (v T) {
	s.t.Helper()
	status, body := s.call(http.MethodGet, path, "")
	if err := json.Unmarshal([]byte(body), &v); status != http.StatusOK || err != nil {
		s.t.Fatalf("GET %s: %d %s %v", path, status, body, err)
	}
	return v
}

// wantText expects text to contain each part.
func wantText(t tb, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// environ returns the shop's settings as a process's whole environment.
func (s *testShop) environ() (environ []string) {
	for name, value := range s.vars {
		environ = append(environ, fmt.Sprintf("%s=%s", name, value))
	}
	return environ
}

// Status reads the shop's figures.
func (s *testShop) Status(q db.Querier) (owner.Status, error) { return owner.ReadStatus(q, s.now()) }
