// Package e2e tests the whole product from outside. Each test's server runs in
// a process of its own, which package shoptest starts.
package e2e

import (
	"net/http"
	"testing"

	"github.com/go-json-experiment/json"

	"paidonce/e2e/shoptest"
)

func TestMain(m *testing.M) { shoptest.RunWithChildServers(m, "..") }

// testShop is the harness's shop. The files here add the helpers of their own subjects to it.
type testShop struct{ *shoptest.Shop }

// These are short names for what nearly every test uses.
type (
	tb    = shoptest.TB
	setup = shoptest.Setup
)

var (
	need      = shoptest.Need
	wantText  = shoptest.WantText
	newStripe = shoptest.NewStripe
)

func must[T any](v T, err error) T { return shoptest.Must(v, err) }

func newTestShop(t tb, with setup) *testShop {
	t.Helper()
	return &testShop{shoptest.New(t, with)}
}

func stoppedShop(t tb, with setup) *testShop { return &testShop{shoptest.NewStopped(t, with)} }

func webhooksOnly(t tb, with setup) *testShop { return &testShop{shoptest.WebhooksOnly(t, with)} }

// eachKeyMode runs a test without a Stripe key and with one.
func eachKeyMode(t *testing.T, test func(t *testing.T, key bool)) {
	for name, key := range map[string]bool{"payloads": false, "key": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, key)
		})
	}
}

// get reads from the API, and expects 200.
func get[T any](s *testShop, path string) (v T) {
	s.T.Helper()
	status, body := s.Call(http.MethodGet, path, "")
	if err := json.Unmarshal([]byte(body), &v); status != http.StatusOK || err != nil {
		s.T.Fatalf("GET %s: %d %s %v", path, status, body, err)
	}
	return v
}
