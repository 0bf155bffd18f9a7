package stripesim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"
)

const maxKeyLength = 255

// Fault is a way in which a request goes wrong.
type Fault int

// The faults that a hook can choose.
const (
	NoFault     Fault = iota
	RateLimited       // 429; nothing happens.
	Forbidden         // 403 for a missing permission; nothing happens.
	ErrorBefore       // 500; nothing happens, and the idempotency key stays unused.
	ErrorAfter        // The request takes effect, but the answer, and any replay of it, is 500.
	AnswerLost        // The request takes effect, then the connection drops.
	Hang              // Nothing happens until the client gives up.
	Missing           // 404, as for an object of another account.
)

// Request is an API request with a valid key.
type Request struct {
	Method         string
	Path           string
	Params         url.Values // Of the query and the body.
	IdempotencyKey string
}

// traffic is the state of the HTTP API.
type traffic struct {
	fault   func(Request) Fault
	latency time.Duration
	log     []Request
	keys    map[string]*keyedCall
}

// A keyedCall is what an idempotency key stands for.
type keyedCall struct {
	request string
	answer  *answer // Nil while the first call runs.
}

type answer struct {
	status   int
	body     []byte
	replayed bool
}

// SetFault installs a hook, or with nil removes it, that decides the fate of each request. Calls
// to the hook run concurrently, and may block or use the simulator.
func (s *Stripe) SetFault(hook func(Request) Fault) { s.locked(func() { s.traffic.fault = hook }) }

// SetLatency delays each request, with its idempotency key in use meanwhile.
func (s *Stripe) SetLatency(d time.Duration) { s.locked(func() { s.traffic.latency = d }) }

// ForgetIdempotencyKeys drops every key, as Stripe may after a day.
func (s *Stripe) ForgetIdempotencyKeys() { s.locked(func() { clear(s.traffic.keys) }) }

// Requests returns the requests so far, including those that met a fault.
func (s *Stripe) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.traffic.log)
}

// Reads counts the GET requests so far.
func (s *Stripe) Reads() int { return s.countRequests(http.MethodGet) }

// Writes counts the POST requests so far.
func (s *Stripe) Writes() int { return s.countRequests(http.MethodPost) }

func (s *Stripe) countRequests(method string) int {
	return len(slices.DeleteFunc(s.Requests(), func(r Request) bool { return r.Method != method }))
}

type apiError struct {
	Code    string `json:"code,omitzero"`
	Message string `json:"message"`
	Param   string `json:"param,omitzero"`
	Type    string `json:"type"`

	status int
}

func (e *apiError) String() string { return e.Message }

func (e *apiError) answer() answer {
	return answer{status: e.status, body: marshal(struct {
		Error *apiError `json:"error"`
	}{e})}
}

func refusal(status int, code, message string) *apiError {
	return &apiError{status: status, Code: code, Message: message, Type: "invalid_request_error"}
}

func invalid(code, param, format string, args ...any) *apiError {
	err := refusal(http.StatusBadRequest, code, fmt.Sprintf(format, args...))
	err.Param = param
	return err
}

func internalError() answer {
	return (&apiError{status: http.StatusInternalServerError, Type: "api_error", Message: "An unknown error occurred"}).answer()
}

// An endpoint returns what to marshal, unless it records an error in the call. It runs under the lock.
type endpoint func(*call) any

// serve answers a route whose result is of the given kind, a key of expandable.
func (s *Stripe) serve(kind string, run endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		requestID := "req_" + rand.Text()[:14] // Not from the seed, so that reads leave later IDs alone.
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		a := s.admit(r, func() *call { return newCall(s, r, kind, requestID) }, run)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Date", s.realTime().UTC().Format(http.TimeFormat))
		w.Header().Set("Request-Id", requestID)
		w.Header().Set("Stripe-Version", string(Basil))
		if a.replayed {
			w.Header().Set("Idempotent-Replayed", "true")
		}
		if a.status == http.StatusTooManyRequests {
			w.Header().Set("Stripe-Rate-Limited-Reason", "global-rate")
		}
		w.WriteHeader(a.status)
		_, _ = w.Write(a.body) // A client that has left needs no answer.
	}
}

// admit checks the key and plays the request's fault.
func (s *Stripe) admit(r *http.Request, parse func() *call, run endpoint) answer {
	if r.Header.Get("Authorization") != "Bearer "+s.Key {
		return refusal(http.StatusUnauthorized, "", "Invalid API Key provided.").answer()
	}
	if err := r.ParseForm(); err != nil {
		return invalid("", "", "Invalid request: %v", err).answer()
	}
	c := parse()
	var hook func(Request) Fault
	s.locked(func() {
		s.traffic.log = append(s.traffic.log, c.Request)
		hook, c.latency = s.traffic.fault, s.traffic.latency
	})
	if hook != nil {
		c.fault = hook(c.Request)
	}
	switch c.fault {
	case RateLimited:
		return refusal(http.StatusTooManyRequests, "rate_limit", "Request rate limit exceeded.").answer()
	case Forbidden:
		return refusal(http.StatusForbidden, "", fmt.Sprintf("The provided key does not have the required permissions for this endpoint. "+
			"Having the '%s' permission would allow this request to continue.", c.permission())).answer()
	case Missing:
		return refusal(http.StatusNotFound, "resource_missing", "No such object.").answer()
	case ErrorBefore:
		return internalError()
	case Hang:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	}
	a := s.once(c, run)
	if c.fault == AnswerLost {
		panic(http.ErrAbortHandler)
	}
	return a
}

// once executes a call unless its idempotency key has been seen.
func (s *Stripe) once(c *call, run endpoint) answer {
	key := c.IdempotencyKey
	if c.Method != http.MethodPost || key == "" {
		return s.execute(c, run)
	}
	if len(key) > maxKeyLength {
		return invalid("", "", "Idempotency keys can be at most %d characters long.", maxKeyLength).answer()
	}
	mine := &keyedCall{request: c.Path + "?" + c.Params.Encode()}
	var earlier *keyedCall
	s.locked(func() {
		if found := s.traffic.keys[key]; found != nil {
			earlier = new(*found)
		} else {
			s.traffic.keys[key] = mine
		}
	})
	if earlier != nil {
		return earlier.replay(mine.request)
	}
	a := s.execute(c, run)
	s.locked(func() {
		mine.answer = &a
		if !c.validated {
			delete(s.traffic.keys, key)
		}
	})
	return a
}

func (k *keyedCall) replay(request string) answer {
	switch {
	case k.answer == nil:
		return refusal(http.StatusConflict, "idempotency_key_in_use", "There is currently another in-progress request using this Idempotent Key.").answer()
	case k.request != request:
		err := invalid("", "", "Keys for idempotent requests can only be used with the same parameters they were first used with.")
		err.Type = "idempotency_error"
		return err.answer()
	}
	return answer{status: k.answer.status, body: k.answer.body, replayed: true}
}

func (s *Stripe) execute(c *call, run endpoint) (a answer) {
	select {
	case <-time.After(c.latency):
	case <-s.ctx.Done():
	}
	s.act(func() Result {
		s.cause = eventRequest{ID: text(c.requestID), IdempotencyKey: text(c.IdempotencyKey)}
		defer func() { s.cause = eventRequest{} }()
		if result := run(c); c.valid() {
			a = answer{status: http.StatusOK, body: marshal(result)}
		} else {
			a = c.err.answer()
		}
		return Result{}
	})
	if c.fault == ErrorAfter {
		return internalError()
	}
	return a
}

// permission names what a restricted key needs for this call.
func (c *call) permission() string {
	shared := map[string]string{
		"refund": "charge", "invoice_payment": "invoice", "line_item": "invoice", "item": "checkout_session",
		"subscription_item": "subscription", "subscription_schedule": "subscription", "webhook_endpoint": "webhook",
		"price": "plan", "balance_transaction": "balance",
	}
	access := "read"
	if c.Method == http.MethodPost {
		access = "write"
	}
	return "rak_" + cmp.Or(shared[c.resource], c.resource) + "_" + access
}
