package e2e

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/outbox/alert"
)

const webhookPath = "/webhooks/stripe"

// wantRefusalAlerts expects exactly these alerts about refused webhooks, in alphabetical order.
func (s *testShop) wantRefusalAlerts(want ...string) {
	s.T.Helper()
	var have []string
	for _, a := range s.OpenAlerts(alert.Refused) {
		have = append(have, a.About)
	}
	slices.Sort(have)
	if !slices.Equal(have, want) {
		s.T.Errorf("the alerts are about %q, want %q", have, want)
	}
}

func (s *testShop) postWithWrongSecret(path string, body []byte) {
	s.Post(path, stripesim.Sign("whsec_other", body, time.Now()), body)
}

func TestOnlyWhatLooksLikeStripesRaisesAnAlert(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	event := s.Payment("order-1").Body
	asStripe := http.Header{"User-Agent": {"Stripe/1.0 (+https://stripe.com/docs/webhooks)"}}
	for _, signature := range []string{"", "nonsense", "t=1,v1=00", stripesim.Sign("whsec_other", event, time.Unix(1, 0))} {
		s.Post(webhookPath, signature, event)
	}
	s.postWithWrongSecret(webhookPath, []byte("{}"))
	s.Request(http.MethodPost, webhookPath, asStripe, strings.NewReader("{}"))
	s.wantRefusalAlerts()

	s.postWithWrongSecret(webhookPath, event)
	s.Request(http.MethodPost, webhookPath, asStripe, bytes.NewReader(event)) // A proxy has dropped the signature.
	s.wantRefusalAlerts("no_header", "wrong_secret")
}

func TestJunkDoesNotHideRealFailures(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	first := s.Payment("order-1")
	s.Play(stripesim.Result{Events: stripesim.Events{first}})
	for range 30 {
		s.Post(webhookPath, "", nil)
		s.postWithWrongSecret(webhookPath, first.Body)
	}
	s.PostSigned(bytes.ReplaceAll(s.Payment("order-2").Body, []byte(`"livemode": false`), []byte(`"livemode": true`)))
	mend := s.BreakTable("events")
	unstored := s.Payment("order-3")
	s.PostSigned(unstored.Body)
	wantText(t, s.Logs.String(), "live_event", "not_stored")
	s.wantRefusalAlerts("live_event", "not_stored", "wrong_secret")

	// A test event that is accepted does not show that live ones would be.
	mend()
	s.Deliver(unstored)
	s.wantRefusalAlerts("live_event")
}

func TestAGoodWebhookEndsTheAlertsOfItsOwnEndpoint(t *testing.T) {
	t.Parallel()
	const connectPath = webhookPath + "/connect"
	s := newTestShop(t, setup{Vars: config.Vars{"STRIPE_CONNECT_WEBHOOK_SECRET": "whsec_connect"}})
	e := s.Payment("order-1")
	for _, between := range []func(){func() {}, s.Restart, func() {}} {
		s.postWithWrongSecret(webhookPath, e.Body)
		s.postWithWrongSecret(connectPath, e.Body)
		between()
		s.wantRefusalAlerts("connect_wrong_secret", "wrong_secret")
		s.Deliver(e)
		s.wantRefusalAlerts("connect_wrong_secret")
		s.Post(connectPath, stripesim.Sign("whsec_connect", e.Body, time.Now()), e.Body)
		s.wantRefusalAlerts()
	}
}
