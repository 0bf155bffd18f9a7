package stripesim

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	deliveryTimeout = 30 * time.Second
	maxBodyBytes    = 1 << 20
)

// Event is one webhook event, ready to be delivered any number of times.
type Event struct {
	ID      string
	Type    string
	Created int64 // Unix seconds.
	Body    []byte
}

// Events is a run of events in the order in which they happened.
type Events []Event

// Only returns the events of the given types.
func (events Events) Only(types ...string) Events {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return !slices.Contains(types, e.Type) })
}

// First returns the first event of a type, and panics if there is none.
func (events Events) First(eventType string) Event {
	found := events.Only(eventType)
	require(len(found) > 0, "no %s among %v", eventType, events.Types())
	return found[0]
}

// Types returns the type of each event.
func (events Events) Types() []string {
	types := make([]string, len(events))
	for i, e := range events {
		types[i] = e.Type
	}
	return types
}

// Events returns every event so far, oldest first.
func (s *Stripe) Events() Events {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := make(Events, len(s.events))
	for i, stored := range s.events {
		events[i] = stored.event
	}
	return events
}

type storedEvent struct {
	identity
	event Event
}

// render ignores the view: an event keeps the version in which it was created.
func (e *storedEvent) render(view) any { return jsontext.Value(e.event.Body) }

type envelope struct {
	header
	APIVersion      Version      `json:"api_version"`
	Data            eventData    `json:"data"`
	PendingWebhooks int          `json:"pending_webhooks"`
	Request         eventRequest `json:"request"`
	Type            string       `json:"type"`
}

type eventData struct {
	Object             any            `json:"object"`
	PreviousAttributes jsontext.Value `json:"previous_attributes,omitzero"`
}

type eventRequest struct {
	ID             text `json:"id"`
	IdempotencyKey text `json:"idempotency_key"`
}

func (s *Stripe) eventView() view {
	return view{legacy: s.version.BeforeBasil(), clover: s.version >= Clover}
}

// emit records an event that shows o as it is now.
func (s *Stripe) emit(eventType string, o object) {
	if !s.silent {
		s.record(eventType, eventData{Object: o.render(s.eventView())})
	}
}

// update applies change to o and, if that alters it, records an event with previous_attributes.
func (s *Stripe) update(eventType string, o object, change func()) {
	if s.silent {
		change()
		return
	}
	before := marshal(o.render(s.eventView()))
	change()
	after := marshal(o.render(s.eventView()))
	if !bytes.Equal(before, after) {
		s.record(eventType, eventData{Object: jsontext.Value(after), PreviousAttributes: previousAttributes(before, after)})
	}
}

func (s *Stripe) record(eventType string, data eventData) {
	h := s.newHeader("evt", "event")
	body := marshal(envelope{header: h, APIVersion: s.version, Data: data, PendingWebhooks: 1, Request: s.cause, Type: eventType})
	event := Event{ID: h.ID, Type: eventType, Created: h.Created, Body: body}
	store(s, &storedEvent{identity: h.identity, event: event}, &s.events)
	s.emitted = append(s.emitted, event)
}

// Sign returns the Stripe-Signature header for a body sent at the given time.
func Sign(secret string, body []byte, at time.Time) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", at.Unix(), body)
	return fmt.Sprintf("t=%d,v1=%x", at.Unix(), mac.Sum(nil))
}

// Deliver posts a freshly signed event to url and returns the answer.
func (s *Stripe) Deliver(ctx context.Context, url string, e Event) (status int, body string, err error) {
	return s.deliver(ctx, url, s.WebhookSecret, e)
}

func (s *Stripe) deliver(ctx context.Context, url, secret string, e Event) (status int, body string, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(e.Body))
	if err != nil {
		return 0, "", fmt.Errorf("deliver %s: %w", e.ID, err)
	}
	req.Header.Set("Content-Type", "application/json; charset=utf-8")
	req.Header.Set("User-Agent", "Stripe/1.0 (simulated)")
	req.Header.Set("Stripe-Signature", Sign(secret, e.Body, time.Now()))
	resp, err := s.client.Do(req)
	if err != nil {
		return 0, "", fmt.Errorf("deliver %s: %w", e.ID, err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxBodyBytes))
	return resp.StatusCode, string(answer), err
}

// CloseIdleConnections drops the connections kept for deliveries. One that was opened and never
// used holds up a receiver's graceful shutdown.
func (s *Stripe) CloseIdleConnections() { s.client.CloseIdleConnections() }

// outbox is the state of automatic delivery.
type outbox struct {
	url     string
	sending int
	idle    sync.Cond
	refused Events
}

// AutoDeliver has every later event posted to url in the background, once. An empty url stops that.
func (s *Stripe) AutoDeliver(url string) { s.locked(func() { s.outbox.url = url }) }

// Flush waits for automatic deliveries, and returns those since the last Flush that got no 2xx.
func (s *Stripe) Flush() Events {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.outbox.sending > 0 {
		s.outbox.idle.Wait()
	}
	refused := s.outbox.refused
	s.outbox.refused = nil
	return refused
}

// send delivers events in the background, to the endpoints that were created through the API and to AutoDeliver's URL.
func (s *Stripe) send(events Events) {
	for _, e := range s.endpoints {
		s.sendTo(e.URL, e.Secret, e.receives(events))
	}
	s.sendTo(s.outbox.url, s.WebhookSecret, events)
}

func (s *Stripe) sendTo(url, secret string, events Events) {
	if url == "" || len(events) == 0 {
		return
	}
	s.outbox.sending++
	go func() {
		refused := slices.DeleteFunc(events, func(e Event) bool {
			status, _, err := s.deliver(s.ctx, url, secret, e)
			return err == nil && status/100 == 2
		})
		s.locked(func() {
			s.outbox.refused = append(s.outbox.refused, refused...)
			s.outbox.sending--
			s.outbox.idle.Broadcast()
		})
	}()
}
