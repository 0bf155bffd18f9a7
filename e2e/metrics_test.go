package e2e

import (
	"net/http"
	"testing"

	"paidonce/e2e/shoptest"
	"paidonce/internal/demo/stripesim"
)

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	paid := s.Payment("order-1")
	s.Play(stripesim.Result{Events: stripesim.Events{paid, paid}})
	s.Post("/webhooks/stripe", "", nil)
	s.OnSaleReads(shoptest.Always(stripesim.Forbidden))
	stuck := s.Payment("order-2")
	s.Deliver(stuck)
	s.WaitForFailure(stuck)

	wantText(t, must(s.Scrape()),
		`paidonce_deliveries_total{outcome="accepted"} 2`, `paidonce_deliveries_total{outcome="duplicate"} 1`,
		`paidonce_deliveries_total{outcome="refused"} 1`, "paidonce_acknowledge_seconds_count 3",
		"paidonce_event_to_order_seconds_count 1", "paidonce_jobs_pending 1", "paidonce_jobs_dead 0", "paidonce_jobs_oldest_seconds",
		`paidonce_stripe_requests_total{method="GET",status="200"} 3`, `status="403"`, "paidonce_last_catchup_timestamp_seconds")
	if status, _ := s.Request(http.MethodGet, "/metrics", nil, nil); status != http.StatusNotFound {
		t.Errorf("the public listener answers /metrics with %d", status)
	}
}
