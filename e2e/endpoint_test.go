package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox/endpoint"
	"paidonce/internal/ledger"
	"paidonce/internal/ops/doctor"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe/client"
)

const endpointsPath = "/v1/webhook_endpoints"

// hostedShop is a shop with a key and no webhook secret, behind a proxy whose address is its public URL.
type hostedShop struct {
	*testShop
	webhook string
	target  atomic.Pointer[url.URL]
}

// newHostedShop returns a shop that has not started, and that checks its endpoint many times a second.
func newHostedShop(t *testing.T, account *sim.Stripe) *hostedShop {
	s := &hostedShop{testShop: stoppedShop(t, setup{Key: true, Sim: account, Vars: eagerCatchUp()})}
	delete(s.Vars, "STRIPE_WEBHOOK_SECRET")
	s.moveToNewURL()
	return s
}

func (s *hostedShop) moveToNewURL() {
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(s.target.Load()) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Transport:    &http.Transport{DisableKeepAlives: true},
	})
	s.T.Cleanup(proxy.Close)
	s.Vars["PAIDONCE_PUBLIC_URL"], s.webhook = proxy.URL, proxy.URL+endpoint.Path
}

func (s *hostedShop) start() {
	s.Stop()
	s.Start()
	s.target.Store(must(url.Parse(s.URL)))
}

// startedShop returns a shop whose endpoint works.
func startedShop(t *testing.T) *hostedShop {
	s := newHostedShop(t, nil)
	s.start()
	s.awaitEndpoint()
	return s
}

// awaitEndpoint waits until Stripe has exactly one endpoint at the shop's URL and the shop has its secret.
func (s *hostedShop) awaitEndpoint() (own sim.WebhookEndpoint) {
	s.T.Helper()
	s.WaitFor("the endpoint", func() bool {
		here := slices.DeleteFunc(s.Sim.WebhookEndpoints(), func(e sim.WebhookEndpoint) bool { return e.URL != s.webhook })
		if len(here) != 1 {
			return false
		}
		own = here[0]
		return must(db.Value[bool](s.Read(), `SELECT EXISTS (SELECT 1 FROM webhook_endpoints WHERE id = ?)`, own.ID))
	})
	s.awaitChecks()
	return own
}

// awaitChecks waits until every server of the account has had the time for a whole check.
func (s *hostedShop) awaitChecks() {
	s.T.Helper()
	lists := func() int { return len(s.requests(http.MethodGet, endpointsPath)) }
	before := lists()
	s.WaitFor("checks of the endpoint", func() bool { return lists() >= before+4 })
}

func (s *testShop) requests(method, path string) []sim.Request {
	return slices.DeleteFunc(s.Sim.Requests(), func(r sim.Request) bool {
		return r.Method != method || !strings.HasPrefix(r.Path, path)
	})
}

// sell makes a sale, waits for its order, and returns the webhooks that were refused.
func (s *hostedShop) sell() (refused sim.Events) {
	s.T.Helper()
	before := len(s.Orders())
	s.Sim.Checkout(sim.Checkout{})
	refused = s.Sim.Flush()
	s.WaitFor("the order", func() bool { return len(s.Orders()) == before+1 })
	s.Drain()
	return refused
}

func (s *hostedShop) wantWebhooksToWork() {
	s.T.Helper()
	deliveries := func() int { return must(db.Value[int](s.Read(), `SELECT coalesce(sum(deliveries), 0) FROM events`)) }
	before := deliveries()
	if refused := s.sell(); len(refused) > 0 || deliveries() == before {
		s.T.Errorf("webhooks do not work; refused: %v", refused.Types())
	}
}

func (s *hostedShop) awaitTrouble(cause endpoint.Cause, says ...string) {
	s.T.Helper()
	s.WaitFor("an alert about "+string(cause), func() bool {
		alerts := s.OpenAlerts(alert.Endpoint)
		return len(alerts) == 1 && alerts[0].About == string(cause)
	})
	wantText(s.T, s.OpenAlerts(alert.Endpoint)[0].Text, says...)
}

func (s *hostedShop) wantNoAlerts() {
	s.T.Helper()
	if alerts := append(s.OpenAlerts(alert.Endpoint), s.OpenAlerts(alert.CatchUp)...); len(alerts) > 0 {
		s.T.Errorf("unwanted alerts: %+v", alerts)
	}
}

func (s *hostedShop) wantEndpoints(want ...sim.WebhookEndpoint) {
	s.T.Helper()
	if have := s.Sim.WebhookEndpoints(); !reflect.DeepEqual(have, want) {
		s.T.Errorf("Stripe has the endpoints\n%+v\nwant\n%+v", have, want)
	}
}

func (s *testShop) wantDoctor(level doctor.Level, says string) {
	s.T.Helper()
	report := s.examine()
	found := slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
		return f.Topic == doctor.Endpoint && f.Level == level && strings.Contains(f.Text+f.Fix, says)
	})
	if !found {
		s.T.Errorf("want doctor's %s about the endpoint to say %q: %+v", level, says, report)
	}
}

// onCreate sets the fate of the requests that create an endpoint, which are numbered from 1.
func (s *hostedShop) onCreate(fate func(n int64) sim.Fault) {
	var creates atomic.Int64
	s.Sim.SetFault(func(r sim.Request) sim.Fault {
		if r.Method == http.MethodPost && r.Path == endpointsPath {
			return fate(creates.Add(1))
		}
		return sim.NoFault
	})
}

func (s *hostedShop) loseDatabase() {
	s.Stop()
	for _, path := range must(filepath.Glob(s.Vars["PAIDONCE_DB"] + "*")) {
		if err := os.Remove(path); err != nil {
			s.T.Fatalf("%v", err)
		}
	}
}

// copyElsewhere returns a shop with a backup of the database and the same settings. No webhook reaches it.
func (s *hostedShop) copyElsewhere(t *testing.T) *hostedShop {
	other := newHostedShop(t, s.Sim)
	other.Vars["PAIDONCE_PUBLIC_URL"], other.webhook = s.Vars["PAIDONCE_PUBLIC_URL"], s.webhook
	if out := s.Run("backup", other.Vars["PAIDONCE_DB"]); out.Code != 0 {
		t.Fatalf("%+v", out)
	}
	return other
}

func TestServerCreatesItsEndpointOnceAndHidesItsSecret(t *testing.T) {
	t.Parallel()
	s := startedShop(t)
	own := s.awaitEndpoint()
	if len(own.Events) != len(ledger.EventTypes()) {
		t.Errorf("it is sent %v", own.Events)
	}
	home := s.adminOwner().open("/admin", "Events come by webhook", s.webhook)
	s.wantWebhooksToWork()

	s.Sim.SetFault(func(sim.Request) sim.Fault { return sim.ErrorBefore })
	s.start()
	s.Sim.Checkout(sim.Checkout{})
	if refused := s.Sim.Flush(); len(refused) > 0 {
		t.Errorf("after a restart with Stripe's API down, %v were refused", refused.Types())
	}
	s.Sim.SetFault(nil)
	s.awaitChecks()
	s.wantEndpoints(own)
	s.wantNoAlerts()
	s.wantDoctor(doctor.OK, "which the server created")

	_, status := s.Call(http.MethodGet, "/api/status", "")
	if shown := fmt.Sprint(s.Logs, home, status, s.Run("doctor")); strings.Contains(shown, own.Secret) {
		t.Errorf("the secret was shown:\n%s", shown)
	}
}

func TestWebhookSecretLeavesEndpointsAlone(t *testing.T) {
	t.Parallel()
	s := newHostedShop(t, nil)
	s.Vars["STRIPE_WEBHOOK_SECRET"] = s.Sim.WebhookSecret
	s.start()
	s.Play(s.Sim.Checkout(sim.Checkout{}))
	s.awaitCatchUp()
	if slices.ContainsFunc(s.Sim.Requests(), func(r sim.Request) bool { return r.Path == endpointsPath }) {
		t.Error("the server asked Stripe about endpoints")
	}
}

func TestNoWebhookIsAcceptedWithoutASecret(t *testing.T) {
	t.Parallel()
	s := newHostedShop(t, nil)
	s.Sim.SetFault(func(sim.Request) sim.Fault { return sim.Hang })
	s.start()
	body := s.Payment("order-1").Body
	for _, secret := range []string{"", "whsec_", s.Sim.WebhookSecret} {
		status, answer := s.Post(endpoint.Path, sim.Sign(secret, body, time.Now()), body)
		if status != http.StatusServiceUnavailable || !strings.Contains(answer, "no_secret") {
			t.Errorf("signed with %q: %d %s", secret, status, answer)
		}
	}
	if events := must(s.Status(s.Read())).Events; events > 0 {
		t.Errorf("%d events were stored", events)
	}
}

func TestFailedCreationsLeaveOneEndpoint(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]sim.Fault{
		"lost answer": sim.AnswerLost, "500 after": sim.ErrorAfter, "500 before": sim.ErrorBefore, "429": sim.RateLimited,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newHostedShop(t, nil)
			s.onCreate(func(n int64) sim.Fault {
				if count := len(s.Sim.WebhookEndpoints()); count > 1 {
					t.Errorf("there were %d endpoints at once", count)
				}
				if n <= 4 {
					return fault
				}
				return sim.NoFault
			})
			s.start()
			s.wantEndpoints(s.awaitEndpoint())
			s.wantWebhooksToWork()
			s.wantNoAlerts()
		})
	}
}

// The server stops with its request under way. Stripe carries that out before the restart, or well after it.
func TestStoppingDuringCreationLeavesOneEndpoint(t *testing.T) {
	t.Parallel()
	for name, late := range map[string]bool{"before the restart": false, "after the restart": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newHostedShop(t, nil)
			arrived, release := make(chan struct{}), make(chan struct{})
			s.onCreate(func(n int64) sim.Fault {
				if n == 1 {
					close(arrived)
					<-release
				}
				return sim.NoFault
			})
			s.start()
			<-arrived
			s.Stop()
			if !late {
				close(release)
			}
			s.start()
			if late {
				s.awaitEndpoint()
				close(release)
			}
			s.WaitFor("the leftover's deletion", func() bool { return len(s.requests(http.MethodDelete, endpointsPath)) > 0 })
			s.awaitChecks()
			s.wantEndpoints(s.awaitEndpoint())
			s.wantWebhooksToWork()
		})
	}
}

func TestLostDatabaseReplacesItsEndpointEvenAtTheLimit(t *testing.T) {
	t.Parallel()
	s := startedShop(t)
	lost := s.awaitEndpoint()
	others := otherEndpoints(sim.MaxWebhookEndpoints - 1)
	s.loseDatabase()
	s.Sim.SetWebhookEndpoints(append(others, lost)...)
	s.start()
	s.awaitTrouble(endpoint.Unclaimed, "polls")
	s.wantDoctor(doctor.Note, "replaced when its next webhook arrives")

	s.sell()
	if own := s.awaitEndpoint(); own.ID == lost.ID || len(s.Sim.WebhookEndpoints()) != sim.MaxWebhookEndpoints {
		t.Errorf("%+v", s.Sim.WebhookEndpoints())
	}
	s.wantWebhooksToWork()
	s.wantNoAlerts()
}

// The timers are at their defaults or slower, so only the arrival of a webhook can set this off.
func TestLostDatabaseMendsItselfAtTheFirstWebhook(t *testing.T) {
	t.Parallel()
	s := startedShop(t)
	s.loseDatabase()
	delete(s.Vars, "PAIDONCE_CATCHUP_EVERY")
	s.Vars["PAIDONCE_RETRY_BASE"] = "1h"
	s.start()
	s.awaitTrouble(endpoint.Unclaimed)
	s.sell()
	s.WaitFor("the alert to end", func() bool { return len(s.OpenAlerts(alert.Endpoint)) == 0 })
	s.wantWebhooksToWork()
}

func TestSecretThatCannotBeStoredLeavesOneEndpoint(t *testing.T) {
	t.Parallel()
	s := startedShop(t)
	s.Write(func(tx *db.Tx) error {
		return tx.Exec(`CREATE TRIGGER broken BEFORE INSERT ON webhook_endpoints WHEN new.secret <> ''
			BEGIN SELECT RAISE(ABORT, 'forced failure'); END`)
	})
	s.Sim.SetWebhookEndpoints()
	s.awaitChecks()
	if count := len(s.Sim.WebhookEndpoints()); count > 1 {
		t.Errorf("there are %d endpoints", count)
	}
	s.Write(func(tx *db.Tx) error { return tx.Exec(`DROP TRIGGER broken`) })
	s.wantEndpoints(s.awaitEndpoint())
	s.wantWebhooksToWork()
}

func TestCreationThatKeepsFailingIsToldAfterAnHour(t *testing.T) {
	t.Parallel()
	s := newHostedShop(t, nil)
	s.onCreate(func(int64) sim.Fault { return sim.ErrorBefore })
	s.start()
	s.awaitChecks()
	s.wantNoAlerts()
	s.Advance(time.Hour)
	s.awaitTrouble(endpoint.Failing, "500", "polls")
	s.Sim.SetFault(nil)
	s.awaitEndpoint()
	s.wantNoAlerts()
}

func otherEndpoints(n int) (endpoints []sim.WebhookEndpoint) {
	for i := range n {
		endpoints = append(endpoints, sim.WebhookEndpoint{URL: fmt.Sprintf("https://%d.example.com/webhooks/stripe", i)})
	}
	return endpoints
}

func TestCopiesElsewhereTakeNothing(t *testing.T) {
	t.Parallel()
	s := startedShop(t)
	outdated := s.copyElsewhere(t)
	s.Sim.SetWebhookEndpoints()
	own := s.awaitEndpoint()
	current, empty, staging := s.copyElsewhere(t), s.copyElsewhere(t), s.copyElsewhere(t)
	empty.loseDatabase()
	staging.moveToNewURL()

	for _, other := range []*hostedShop{outdated, empty} {
		other.start()
		other.awaitTrouble(endpoint.Unclaimed, "If this server is a copy")
		// `stripe listen` on the copy's machine proves nothing about the public URL.
		forwardTo := strings.Replace(other.URL, "127.0.0.1", "localhost", 1) + endpoint.Path
		event := sim.New(sim.Options{}).Pay(sim.Payment{}).Events[0]
		if status, _, err := s.Sim.Deliver(t.Context(), forwardTo, event); status != http.StatusServiceUnavailable {
			t.Errorf("a forwarded webhook got %d, %v", status, err)
		}
		other.awaitChecks()
		other.awaitChecks()
		other.Stop()
	}
	current.start()
	current.awaitChecks()
	current.Stop()
	s.wantEndpoints(own)

	staging.start()
	s.wantEndpoints(own, staging.awaitEndpoint())
	staging.awaitTrouble(endpoint.Former, s.webhook, "leave it")
	s.wantWebhooksToWork()
}

func TestNewPublicURLKeepsTheOldSecretWhileItsEndpointStands(t *testing.T) {
	t.Parallel()
	s := startedShop(t)
	old := s.awaitEndpoint()
	s.moveToNewURL()
	s.start()
	own := s.awaitEndpoint()
	s.wantWebhooksToWork()

	s.Sim.SetWebhookEndpoints(own)
	s.awaitChecks()
	s.wantNoAlerts()
	body := s.Payment("order-1").Body
	if status, _ := s.Post(endpoint.Path, sim.Sign(old.Secret, body, time.Now()), body); status != http.StatusBadRequest {
		t.Errorf("the secret of a deleted endpoint got %d", status)
	}
}

func TestOwnersChangesToTheEndpoint(t *testing.T) {
	t.Parallel()
	s := startedShop(t)
	own := s.awaitEndpoint()

	own.Events = []string{"invoice.paid", "payout.paid"}
	s.Sim.SetWebhookEndpoints(own)
	s.awaitChecks()
	own = s.awaitEndpoint()
	if len(own.Events) != len(ledger.EventTypes())+1 || !slices.Contains(own.Events, "payout.paid") {
		t.Errorf("want all our types and the owner's one, have %v", own.Events)
	}

	own.Disabled = true
	s.Sim.SetWebhookEndpoints(own)
	s.awaitTrouble(endpoint.Disabled, "polls")
	s.wantDoctor(doctor.Problem, "is disabled")
	s.sell()
	s.wantEndpoints(own)

	own.Disabled, own.URL = false, "https://elsewhere.example.com/webhooks/stripe"
	s.Sim.SetWebhookEndpoints(own)
	s.wantEndpoints(own, s.awaitEndpoint())

	s.Sim.SetWebhookEndpoints()
	s.wantEndpoints(s.awaitEndpoint())
	s.wantWebhooksToWork()
	s.wantNoAlerts()
}

func TestServerPollsUntilItMayHaveAnEndpoint(t *testing.T) {
	t.Parallel()
	forbid := func(method string) func(*hostedShop) {
		return func(s *hostedShop) {
			s.Sim.SetFault(func(r sim.Request) sim.Fault {
				if r.Method == method && r.Path == endpointsPath {
					return sim.Forbidden
				}
				return sim.NoFault
			})
		}
	}
	for name, c := range map[string]struct {
		arrange func(*hostedShop)
		cause   endpoint.Cause
		says    string
	}{
		"no permission": {forbid(http.MethodGet), endpoint.Forbidden, client.KeyLink(false)},
		"read only":     {forbid(http.MethodPost), endpoint.Forbidden, client.KeyLink(false)},
		"at the limit": {func(s *hostedShop) { s.Sim.SetWebhookEndpoints(otherEndpoints(sim.MaxWebhookEndpoints)...) },
			endpoint.Refused, "maximum of 16"},
		"made by hand": {func(s *hostedShop) {
			s.Sim.SetWebhookEndpoints(sim.WebhookEndpoint{URL: s.webhook, Secret: "whsec_theOwners"})
		}, endpoint.HandMade, "Set STRIPE_WEBHOOK_SECRET"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newHostedShop(t, nil)
			c.arrange(s)
			before := s.Sim.WebhookEndpoints()
			s.start()
			s.awaitTrouble(c.cause, c.says, "polls")
			s.wantDoctor(doctor.Problem, c.says)
			s.adminOwner().open("/admin", "Events come by polling", "The webhook endpoint needs a look")
			s.sell()
			s.sell()
			s.Advance(2 * time.Minute)
			s.awaitChecks()
			s.wantEndpoints(before...)

			s.Sim.SetFault(nil)
			s.Sim.SetWebhookEndpoints()
			s.awaitEndpoint()
			s.wantNoAlerts()
			s.wantWebhooksToWork()
		})
	}
}

func pollingShop(t *testing.T, account sim.Options) *testShop {
	return newTestShop(t, setup{Key: true, Sim: newStripe(t, account), Vars: config.Vars{"STRIPE_WEBHOOK_SECRET": ""}})
}

func TestLaptopPollsWithOnlyAKey(t *testing.T) {
	t.Parallel()
	s := pollingShop(t, sim.Options{})
	s.adminOwner().open("/admin", "Events come by polling")
	s.wantDoctor(doctor.OK, "polls")
	events := append(s.sellUnheard(1), s.sellUnheard(2)...)
	s.WaitFor("the orders", func() bool { return len(s.Orders()) == 3 })

	s.Vars["PAIDONCE_CATCHUP_EVERY"] = "20ms"
	s.Restart()
	events = append(events, s.sellUnheard(2)...)
	for range 3 {
		before := s.Sim.Reads()
		s.WaitFor("a pass", func() bool { return s.Sim.Reads() > before+2 && len(s.Orders()) == 5 })
		s.Advance(2 * time.Minute)
	}
	s.wantCatchUpAlerts(0)
	if status := must(s.Status(s.Read())); int(status.Events) != len(events) || status.Recovered != 0 || s.Sim.Writes() > 0 {
		t.Errorf("want only the %d events that we act on, and none counted as missed: %+v", len(events), status)
	}
}

func TestLivePollingHurriesForAWaitingBuyer(t *testing.T) {
	t.Parallel()
	s := pollingShop(t, sim.Options{Livemode: true})
	s.Sim.Pay(sim.Payment{OrderID: "first"})
	get[db.List[ledger.Order]](s, "/api/orders?reference=first&wait=50s")

	// The next poll of a quiet shop is minutes away.
	s.Sim.Pay(sim.Payment{OrderID: "second"})
	if orders := get[db.List[ledger.Order]](s, "/api/orders?reference=second&wait=50s"); len(orders.Data) != 1 {
		t.Fatalf("the waiting buyer got %+v", orders)
	}

	s.Advance(time.Minute)
	s.wantWritten(sessionCall())
	s.Sim.Pay(sim.Payment{OrderID: "third"})
	s.Advance(time.Minute)
	s.WaitFor("the order after a checkout", func() bool { return len(s.Orders()) == 3 })
}

func TestMissingPermissionsComeWithTheKeyLink(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Sim: newStripe(t, sim.Options{Livemode: true})})
	link := client.KeyLink(true)
	s.OnSaleReads(func(sim.Request) sim.Fault { return sim.Forbidden })

	event := s.Payment("order-1")
	s.Deliver(event)
	wantText(t, string(s.WaitForFailure(event).LastError), link)
	_, answer := s.Call(http.MethodPost, sessionCall().route, sessionCall().body)
	wantText(t, answer, link)
	wantText(t, s.Run("doctor").Stdout, link)

	s.adminOwner().open("/admin/stuck", `<a href="`+strings.ReplaceAll(link, "&", "&amp;")+`">`)
}

func TestDocsListThePermissions(t *testing.T) {
	t.Parallel()
	page := string(must(os.ReadFile("../docs/deploy.md")))
	wantText(t, page, client.KeyLink(true), client.KeyLink(false))
	for _, p := range client.Permissions {
		access := "Read"
		if p.Writes() {
			access = "Write"
		}
		wantText(t, page, fmt.Sprintf("| %s | %s | %s |", p.Resource, access, p.For))
	}
}

// permitted reports whether a key made with client.KeyLink may make a request.
func permitted(r sim.Request) bool {
	return slices.ContainsFunc(client.Permissions, func(p client.Permission) bool {
		opens := slices.ContainsFunc(p.Paths, func(path string) bool { return strings.HasPrefix(r.Path, path) })
		return opens && (p.Writes() || r.Method == http.MethodGet)
	})
}

// endpointAndPollRequests has a server poll, and create, delete and update an endpoint. It returns the requests.
func endpointAndPollRequests(t *testing.T) []sim.Request {
	s := startedShop(t)
	s.loseDatabase()
	s.start()
	s.awaitTrouble(endpoint.Unclaimed)
	s.awaitChecks()
	s.sell()
	own := s.awaitEndpoint()
	own.Events = own.Events[:1]
	s.Sim.SetWebhookEndpoints(own)
	s.awaitChecks()
	s.Stop()
	return s.Sim.Requests()
}
