// Package metrics exports figures to Prometheus.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/shop"
)

// Outcome is what became of a webhook delivery.
type Outcome string

// The outcomes of a delivery.
const (
	Accepted  Outcome = "accepted"
	Duplicate Outcome = "duplicate"
	Refused   Outcome = "refused" // 4xx
	Failed    Outcome = "failed"  // 5xx
)

// Metrics is one server's figures.
type Metrics struct {
	registry    *prometheus.Registry
	deliveries  map[Outcome]prometheus.Counter
	acknowledge prometheus.Histogram
	toOrder     prometheus.Histogram
	stripe      *prometheus.CounterVec
}

// New returns metrics that also read the queue and catch-up from d at each scrape.
func New(d *db.DB) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(stored{d}, storage{d.Path}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	m := &Metrics{
		registry:   registry,
		deliveries: map[Outcome]prometheus.Counter{},
		acknowledge: with.NewHistogram(prometheus.HistogramOpts{Name: "paidonce_acknowledge_seconds",
			Help: "Time from a webhook's headers to its 200.", Buckets: prometheus.ExponentialBuckets(0.0005, 2.5, 12)}),
		toOrder: with.NewHistogram(prometheus.HistogramOpts{Name: "paidonce_event_to_order_seconds",
			Help:    "Time from storing an event to committing its effect on the ledger.",
			Buckets: prometheus.ExponentialBuckets(0.002, 4, 12)}),
		stripe: with.NewCounterVec(prometheus.CounterOpts{Name: "paidonce_stripe_requests_total",
			Help: "Requests to Stripe. Status 0 means that no answer came."}, []string{"method", "status"}),
	}
	deliveries := with.NewCounterVec(
		prometheus.CounterOpts{Name: "paidonce_deliveries_total", Help: "Webhook deliveries by outcome."},
		[]string{"outcome"},
	)
	for _, outcome := range []Outcome{Accepted, Duplicate, Refused, Failed} {
		m.deliveries[outcome] = deliveries.WithLabelValues(string(outcome))
	}
	return m
}

// Delivery counts a webhook delivery that was answered after took.
func (m *Metrics) Delivery(outcome Outcome, took time.Duration) {
	m.deliveries[outcome].Inc()
	if outcome == Accepted || outcome == Duplicate {
		m.acknowledge.Observe(took.Seconds())
	}
}

// EventFinished records how long an event took to reach the ledger.
func (m *Metrics) EventFinished(took time.Duration) { m.toOrder.Observe(took.Seconds()) }

// StripeRequest counts a request to Stripe.
func (m *Metrics) StripeRequest(method string, status int) {
	m.stripe.WithLabelValues(method, strconv.Itoa(status)).Inc()
}

// Handler serves /metrics.
func (m *Metrics) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	return mux
}

var (
	pending  = prometheus.NewDesc("paidonce_jobs_pending", "Jobs that are waiting, running or to be retried.", nil, nil)
	oldest   = prometheus.NewDesc("paidonce_jobs_oldest_seconds", "Age of the oldest pending job.", nil, nil)
	dead     = prometheus.NewDesc("paidonce_jobs_dead", "Jobs that were given up on.", nil, nil)
	caughtUp = prometheus.NewDesc(
		"paidonce_last_catchup_timestamp_seconds",
		"When the last complete catch-up began; 0 if none has.",
		nil,
		nil,
	)
	recovered = prometheus.NewDesc(
		"paidonce_catchup_recovered_total",
		"Events that catch-up found before any webhook brought them.",
		nil,
		nil,
	)
)

// stored collects the figures that live in the database.
type stored struct{ db *db.DB }

func (stored) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{pending, oldest, dead, caughtUp, recovered} {
		ch <- desc
	}
}

func (s stored) Collect(ch chan<- prometheus.Metric) {
	q, now := s.db.Read(context.Background()), s.db.Now()
	jobs, jobsErr := job.Count(q, now)
	age, ageErr := job.OldestAge(q, now)
	state, stateErr := shop.ReadState(q)
	if err := errors.Join(jobsErr, ageErr, stateErr); err != nil {
		ch <- prometheus.NewInvalidMetric(pending, err)
		return
	}
	ch <- prometheus.MustNewConstMetric(pending, prometheus.GaugeValue, float64(jobs.Pending))
	ch <- prometheus.MustNewConstMetric(oldest, prometheus.GaugeValue, age.Seconds())
	ch <- prometheus.MustNewConstMetric(dead, prometheus.GaugeValue, float64(jobs.Dead))
	ch <- prometheus.MustNewConstMetric(caughtUp, prometheus.GaugeValue, float64(state.CaughtUp))
	ch <- prometheus.MustNewConstMetric(recovered, prometheus.CounterValue, float64(state.Recovered))
}
