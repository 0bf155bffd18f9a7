package shoptest

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"paidonce/internal/demo/stripesim"
)

// Payment makes a direct payment and returns the event of its success.
func (s *Shop) Payment(reference string) stripesim.Event {
	return s.Sim.Pay(stripesim.Payment{OrderID: reference}).Events.First("payment_intent.succeeded")
}

// Edited returns an event with the first occurrence of some text replaced.
func Edited(t TB, e stripesim.Event, from, to string) stripesim.Event {
	t.Helper()
	WantText(t, string(e.Body), from)
	e.Body = bytes.Replace(e.Body, []byte(from), []byte(to), 1)
	return e
}

// Deliver posts events in turn, and expects 200 for each.
func (s *Shop) Deliver(events ...stripesim.Event) {
	s.T.Helper()
	for _, e := range events {
		if status, body, err := s.Sim.Deliver(context.Background(), s.URL+"/webhooks/stripe", e); status != http.StatusOK {
			s.T.Errorf("deliver %s: %d %s %v", e.Type, status, body, err)
		}
	}
}

// DeliverAtOnce posts events side by side, and expects 200 for each.
func (s *Shop) DeliverAtOnce(events ...stripesim.Event) {
	var senders sync.WaitGroup
	for _, e := range events {
		senders.Go(func() { s.Deliver(e) })
	}
	senders.Wait()
}

// Play delivers the events of something that happened at Stripe, and waits for their work.
func (s *Shop) Play(r stripesim.Result) stripesim.Result {
	s.T.Helper()
	s.Deliver(r.Events...)
	s.Drain()
	return r
}

// Request sends a request to the server, and returns the answer's status and body.
func (s *Shop) Request(method, path string, header http.Header, body io.Reader) (int, string) {
	r := Must(http.NewRequest(method, s.URL+path, body))
	maps.Copy(r.Header, header)
	answer := Must(http.DefaultClient.Do(r))
	defer answer.Body.Close()
	return answer.StatusCode, string(Must(io.ReadAll(answer.Body)))
}

// Call calls the API with its key. body is JSON, or empty.
func (s *Shop) Call(method, path, body string) (int, string) {
	return s.Request(method, path, http.Header{"Authorization": {"Bearer " + APIKey}, "Content-Type": {"application/json"}}, strings.NewReader(body))
}

// Post sends a body to the webhook with any signature header.
func (s *Shop) Post(path, signature string, body []byte) (int, string) {
	return s.Request(http.MethodPost, path, http.Header{"Stripe-Signature": {signature}}, bytes.NewReader(body))
}

// PostSigned sends a body to the webhook with a good signature.
func (s *Shop) PostSigned(body []byte) (int, string) {
	return s.Post("/webhooks/stripe", stripesim.Sign(s.Sim.WebhookSecret, body, time.Now()), body)
}
