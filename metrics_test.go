package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"paidonce/internal/demo/stripesim"
)

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{key: true})
	paid := s.payment("order-1")
	s.play(stripesim.Result{Events: stripesim.Events{paid, paid}})
	s.post("/webhooks/stripe", "", nil)
	s.onSaleReads(always(stripesim.Forbidden))
	stuck := s.payment("order-2")
	s.deliver(stuck)
	s.waitForFailure(stuck)
	scrape := s.Metrics.Handler()
	page := httptest.NewRecorder()
	scrape.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))

	wantText(t, page.Body.String(),
		`paidonce_deliveries_total{outcome="accepted"} 2`, `paidonce_deliveries_total{outcome="duplicate"} 1`,
		`paidonce_deliveries_total{outcome="refused"} 1`, "paidonce_acknowledge_seconds_count 3",
		"paidonce_event_to_order_seconds_count 1", "paidonce_jobs_pending 1", "paidonce_jobs_dead 0", "paidonce_jobs_oldest_seconds",
		`paidonce_stripe_requests_total{method="GET",status="200"} 3`, `status="403"`, "paidonce_last_catchup_timestamp_seconds")
	if status, _ := s.request(http.MethodGet, "/metrics", nil, nil); status != http.StatusNotFound {
		t.Errorf("the public listener answers /metrics with %d", status)
	}
}
