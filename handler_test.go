package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
	"paidonce/internal/web"
)

func TestOneEventFourTimesIsOneOrder(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	e := s.Payment("order-1")
	for i, want := range []string{`{"received":true}`, `{"received":true,"duplicate":true}`, `{"received":true,"duplicate":true}`, `{"received":true,"duplicate":true}`} {
		if status, body := s.PostSigned(e.Body); status != http.StatusOK || body != want {
			t.Errorf("delivery %d: %d %s, want %s", i+1, status, body, want)
		}
	}
	s.WantOnePurchase(e, 4)
}

func TestOneEventManyTimesAtOnceIsOneOrder(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	e := s.Payment("order-1")
	s.DeliverAtOnce(slices.Repeat(stripesim.Events{e}, 24)...)
	s.WantOnePurchase(e, 24)
}

func TestFailureBetweenEventAndOrderLosesAndRepeatsNothing(t *testing.T) {
	for _, table := range []string{"orders", "messages"} {
		t.Run(table, func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{Vars: config.Vars{"PAIDONCE_RETRY_BASE": "1h"}})
			mend := s.BreakTable(table)
			e := s.Payment("order-1")
			s.Deliver(e)
			wantText(t, string(s.WaitForFailure(e).LastError), "forced failure")
			if orders := s.Orders(); len(orders) != 0 {
				t.Fatalf("half of the work was kept: %+v", orders)
			}
			mend()
			s.Deliver(e, e, e) // a redelivery runs the waiting job now
			s.WantOnePurchase(e, 4)
		})
	}
}

func TestEventThatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	mend := s.BreakTable("jobs")
	e := s.Payment("order-1")
	if status, body := s.PostSigned(e.Body); status != http.StatusServiceUnavailable {
		t.Errorf("answer is %d %s, want 503", status, body)
	}
	mend()
	s.Deliver(e)
	s.WantOnePurchase(e, 1)
}

func TestRefusalsNameTheLikelyCause(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	body, secret, now := s.Payment("order-1").Body, s.Sim.WebhookSecret, time.Now()
	compact := jsontext.Value(bytes.Clone(body))
	if err := compact.Compact(); err != nil {
		t.Fatal(err)
	}
	signed := func(body string) (string, []byte) { return stripesim.Sign(secret, []byte(body), now), []byte(body) }
	refused := func(cause stripe.Cause, advice string) func(string, []byte) {
		return func(signature string, body []byte) {
			t.Helper()
			status, answer := s.Post("/webhooks/stripe", signature, body)
			wantText(t, fmt.Sprint(status, " ", answer), "400 ", `"code":"`+string(cause), advice)
		}
	}
	refused(stripe.NoHeader, "header is missing")("", body)
	refused(stripe.BadHeader, "t=")("nonsense", body)
	refused(stripe.WrongSecret, "stripe listen")(stripesim.Sign("whsec_other", body, now), body)
	refused(stripe.WrongSecret, "body was altered")(stripesim.Sign(secret, body, now), bytes.Replace(body, []byte("2000"), []byte("9000"), 1))
	refused(stripe.AlteredBody, "raw body")(stripesim.Sign(secret, body, now), compact)
	refused(stripe.AlteredBody, "raw body")(stripesim.Sign(secret, body, now), append(bytes.Clone(body), '\n'))
	refused(stripe.ClockOff, "clock is 7m3")(stripesim.Sign(secret, body, now.Add(-7*time.Minute-30*time.Second)), body)
	refused(stripe.ClockOff, "behind")(stripesim.Sign(secret, body, now.Add(time.Hour)), body)
	for _, notAnEvent := range []string{"", "null", "[]", "{", `{"id":"evt_1"}`, `{"id":"pi_1","object":"payment_intent","type":"x"}`, strings.Repeat("[", 100_000)} {
		refused(stripe.NotAnEvent, "not a Stripe event")(signed(notAnEvent))
	}

	if status := must(s.Status(s.Read())); status.Events != 0 {
		t.Errorf("%d refused events were stored", status.Events)
	}
	if alerts := s.OpenAlerts(alert.Refused); len(alerts) != 4 {
		t.Errorf("the owner sees %+v, want one alert for each cause that is not junk", alerts)
	}
	if strings.Contains(s.Logs.String(), secret) {
		t.Error("the secret is in the log")
	}
}

func TestFloodOfBadRequestsCannotFillTheLog(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	for range 500 {
		s.Post("/webhooks/stripe", "t=1,v1=00", []byte("{}"))
	}
	if lines := strings.Count(s.Logs.String(), "\n"); lines == 0 || lines > 20 {
		t.Errorf("500 bad requests wrote %d lines", lines)
	}
}

func TestEachRouteTakesOnlyItsOwnSecrets(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Vars: config.Vars{"STRIPE_WEBHOOK_SECRET": "whsec_old, whsec_new", "STRIPE_CONNECT_WEBHOOK_SECRET": "whsec_connect"}})
	own := s.Payment("order-1")
	connected := shoptest.Edited(t, s.Payment("order-2"), `"object": "event",`, `"object": "event", "account": "acct_1",`)
	for _, c := range []struct {
		path, secret string
		event        stripesim.Event
		want         int
	}{
		{"/webhooks/stripe", "whsec_old", own, 200},
		{"/webhooks/stripe", "whsec_new", own, 200},
		{"/webhooks/stripe", "whsec_connect", own, 400},
		{"/webhooks/stripe/connect", "whsec_new", connected, 400},
		{"/webhooks/stripe/connect", "whsec_connect", connected, 200},
	} {
		if status, body := s.Post(c.path, stripesim.Sign(c.secret, c.event.Body, time.Now()), c.event.Body); status != c.want {
			t.Errorf("%s with %s: %d %s, want %d", c.path, c.secret, status, body, c.want)
		}
	}
	s.Drain()
	if order := s.OnlyOrder(ledger.Paid); order.Reference != "order-1" || s.Event(connected.ID).State != inbox.Ignored {
		t.Errorf("a connected account's sale was not ignored: %+v", order)
	}
}

func TestWrongPathNamesTheRightOne(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	for _, path := range []string{"/webhook", "/webhooks/stripe/connect"} {
		status, body := s.Post(path, "", nil)
		wantText(t, fmt.Sprint(status, body), "404", "POST /webhooks/stripe", "STRIPE_CONNECT_WEBHOOK_SECRET")
	}
}

func TestThinEventIsStoredAndIgnored(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Deliver(stripesim.Event{Body: []byte(`{"id":"evt_thin","object":"v2.core.event","type":"v1.checkout.session.completed",
		"created":"2026-01-02T03:04:05.678Z","livemode":false,"related_object":{"id":"cs_1","type":"checkout.session"}}`)})
	if e := s.Event("evt_thin"); e.State != inbox.Ignored || e.Object != "cs_1" || !strings.Contains(string(e.Outcome), "thin") {
		t.Errorf("event is %+v", e)
	}
}

func TestDatabaseHoldsOneMode(t *testing.T) {
	t.Parallel()
	live := newStripe(t, stripesim.Options{Livemode: true, Seed: 2, WebhookSecret: "whsec_both"})
	test := newStripe(t, stripesim.Options{WebhookSecret: "whsec_both"})
	liveShop, testShop := newTestShop(t, setup{Sim: live}), newTestShop(t, setup{Sim: test})
	liveEvent, testEvent := liveShop.Payment("live-1"), testShop.Payment("test-1")

	liveShop.Deliver(liveEvent, testEvent)
	liveShop.Drain()
	if !liveShop.OnlyOrder(ledger.Paid).Livemode || !liveShop.Messages()[0].Livemode || liveShop.Event(testEvent.ID).State != inbox.Ignored {
		t.Error("a live database must keep live orders and ignore test events")
	}

	testShop.Deliver(testEvent)
	testShop.Restart()
	status, body := testShop.PostSigned(liveEvent.Body)
	wantText(t, fmt.Sprint(status, body), "503", "PAIDONCE_DB")

	testShop.Stop()
	testShop.Vars["STRIPE_SECRET_KEY"], testShop.Vars["STRIPE_API_BASE"] = live.Key, live.URL
	wantText(t, fmt.Sprint(testShop.TryStart()), "live key", "holds test data", "PAIDONCE_DB")
}

func TestBodyLimit(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	e := s.Payment("order-1")
	largest := append(bytes.Clone(e.Body), bytes.Repeat([]byte(" "), web.MaxBody-len(e.Body))...)
	tooLarge := append(bytes.Clone(largest), ' ')
	header := http.Header{"Stripe-Signature": {stripesim.Sign(s.Sim.WebhookSecret, tooLarge, time.Now())}, "Expect": {"100-continue"}}
	for name, body := range map[string]io.Reader{"declared": bytes.NewReader(tooLarge), "chunked": io.MultiReader(bytes.NewReader(tooLarge))} {
		if status, answer := s.Request(http.MethodPost, "/webhooks/stripe", header, body); status != http.StatusRequestEntityTooLarge {
			t.Errorf("%s: %d %s, want 413", name, status, answer)
		}
	}
	s.Deliver(stripesim.Event{Body: largest})
	s.WantOnePurchase(e, 1)
}

func TestSlowSendersCannotShutStripeOut(t *testing.T) {
	s := newTestShop(t, setup{})
	var slow []net.Conn
	for range web.MaxConnections + 20 {
		conn := must(net.Dial("tcp", strings.TrimPrefix(s.URL, "http://")))
		defer conn.Close()
		fmt.Fprintf(conn, "POST /webhooks/stripe HTTP/1.1\r\nHost: x\r\nStripe-Signature: t=1\r\nContent-Length: %d\r\n\r\n{", web.MaxBody)
		slow = append(slow, conn)
	}
	e := s.Payment("order-1")
	s.Deliver(stripesim.Event{Body: append(bytes.Clone(e.Body), bytes.Repeat([]byte(" "), 300<<10)...)})
	s.WantOnePurchase(e, 1)

	closed := make(chan struct{}, len(slow))
	for _, conn := range slow {
		go func() { _, _ = conn.Read(make([]byte, 1)); closed <- struct{}{} }()
	}
	select {
	case <-closed:
	case <-time.After(20 * time.Second): // less than the server's own time-out
		t.Error("no connection was closed to make room")
	}
}
