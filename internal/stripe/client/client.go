// Package client makes requests to Stripe, within a rate limit.
package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/stripe/stripe-go/v82"

	"paidonce/internal/clock"
	"paidonce/internal/config"
	"paidonce/internal/stripe"
)

const (
	requestTimeout = 20 * time.Second
	readAttempts   = 3 // quick ones; after them the job waits and retries
	pageSize       = "100"
)

// Options configures a Client.
type Options struct {
	Key       string
	BaseURL   string // empty for Stripe's own
	PerSecond int
	RetryWait time.Duration // before the second attempt at a read
	Now       func() time.Time
	Observe   func(method string, status int) // called for each request; status 0 means no answer

	// NextEvent returns the seq that the next event will get, by which reads are
	// ordered. It may be nil if nothing that is read is stored.
	NextEvent func(context.Context) (int64, error)
}

// Client talks to Stripe. It is safe for concurrent use.
type Client struct {
	Options
	backend  sdk.Backend
	limiter  *limiter
	skew     atomic.Int64
	refusals sync.Map // when the key was last refused an optional resource, by its path
}

// New returns a client.
func New(o Options) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	backend := &sdk.BackendConfig{
		HTTPClient:        &http.Client{Transport: transport, Timeout: requestTimeout},
		MaxNetworkRetries: new(int64(0)), // the SDK skips 5xx, and its waits ignore the context
		LeveledLogger:     &sdk.LeveledLogger{Level: sdk.LevelNull},
		EnableTelemetry:   new(false),
		URL:               new(cmp.Or(o.BaseURL, sdk.APIURL)),
	}
	return &Client{
		Options: o,
		backend: sdk.GetBackendWithConfig(sdk.APIBackend, backend),
		limiter: newLimiter(o.PerSecond),
	}
}

// FromConfig returns the client that the settings describe, or nil if they hold no key.
func FromConfig(c *config.Config, now func() time.Time, observe func(method string, status int)) *Client {
	if c.StripeKey == "" {
		return nil
	}
	return New(Options{
		Key:       string(c.StripeKey),
		BaseURL:   c.StripeBase,
		PerSecond: c.StripeRate,
		RetryWait: c.RetryBase / 8,
		Now:       now,
		Observe:   observe,
	})
}

// Answer is an object that Stripe returned.
type Answer struct {
	JSON   jsontext.Value
	AsOf   stripe.Stamp // when the request began
	Header http.Header
}

// rawReply takes the place of the SDK's structs, which fit one API version only.
type rawReply struct{ sdk.APIResource }

func (*rawReply) UnmarshalJSON([]byte) error { return nil }

func (c *Client) call(ctx context.Context, method, path, form string, params *sdk.Params) (Answer, error) {
	var reply rawReply
	params.Context = ctx
	asOf := stripe.Stamp{Fetched: true}
	if method == http.MethodGet && c.NextEvent != nil {
		var err error
		if asOf.NextEvent, err = c.NextEvent(ctx); err != nil {
			return Answer{}, err
		}
	}
	began, timer := c.Now(), time.Now()
	if err := c.backend.CallRaw(method, path, c.Key, []byte(form), params, &reply); err != nil {
		failure := newError(err)
		c.Observe(method, failure.Status)
		return Answer{}, failure
	}
	c.Observe(method, reply.LastResponse.StatusCode)
	if date, err := http.ParseTime(reply.LastResponse.Header.Get("Date")); err == nil {
		c.skew.Store(int64(date.Sub(c.Now())))
		began = byStripesClock(began, time.Since(timer), date)
	}
	asOf.Micro = began.UnixMicro()
	return Answer{reply.LastResponse.RawJSON, asOf, reply.LastResponse.Header}, nil
}

// byStripesClock returns when a request began, so that it can be compared with the
// times of events. Stripe dates its answer only to the second, so our own clock is
// used unless that date shows it to be wrong.
func byStripesClock(began time.Time, took time.Duration, answered time.Time) time.Time {
	if began.Before(answered.Add(-took)) || !began.Before(answered.Add(time.Second)) {
		return answered
	}
	return began
}

// Skew returns how far Stripe's clock was ahead of ours at its latest answer.
// It errs on the low side, by up to a second and the time that the answer took.
func (c *Client) Skew() time.Duration { return time.Duration(c.skew.Load()) }

// Post sends an encoded form once, under an idempotency key. Whether to send it
// again is the caller's decision. Stripe's errors are of type *Error.
func (c *Client) Post(ctx context.Context, path, form, idempotencyKey string) (Answer, error) {
	if err := c.limiter.wait(ctx, caller); err != nil {
		return Answer{}, err
	}
	return c.call(ctx, http.MethodPost, path, form, &sdk.Params{IdempotencyKey: &idempotencyKey})
}

// Get reads a path, and tries again after a temporary failure. Stripe's errors are of type *Error.
func (c *Client) Get(ctx context.Context, path string, query url.Values) (Answer, error) {
	for attempt := 1; ; attempt++ {
		if err := c.limiter.wait(ctx, priorityOf(ctx)); err != nil {
			return Answer{}, err
		}
		answer, err := c.call(ctx, http.MethodGet, path, query.Encode(), &sdk.Params{})
		failure, failed := errors.AsType[*Error](err)
		if !failed || !failure.Passing || failure.RetryAfter > 0 || attempt == readAttempts {
			return answer, err
		}
		wait := c.RetryWait << (attempt - 1)
		if err := clock.Sleep(ctx, wait+rand.N(wait/2+1)); err != nil {
			return Answer{}, err
		}
	}
}

// Page reads one page of a list, newest first. It returns the value of
// starting_after for the next page, or "" after the last.
func (c *Client) Page(
	ctx context.Context,
	path string,
	query url.Values,
	after stripe.ID,
) (objects []Answer, next stripe.ID, err error) {
	paged := url.Values{"limit": {pageSize}}
	maps.Copy(paged, query)
	if after != "" {
		paged.Set("starting_after", string(after))
	}
	answer, err := c.Get(ctx, path, paged)
	if err != nil {
		return nil, "", err
	}
	var page struct {
		Data    []jsontext.Value `json:"data"`
		HasMore bool             `json:"has_more"`
	}
	if err := json.Unmarshal(answer.JSON, &page, stripe.Lenient); err != nil {
		return nil, "", err
	}
	for _, object := range page.Data {
		objects = append(objects, Answer{object, answer.AsOf, answer.Header})
	}
	if page.HasMore && len(page.Data) > 0 {
		err = json.Unmarshal(page.Data[len(page.Data)-1], &next, stripe.Lenient)
	}
	return objects, next, err
}

// List yields every object of a list, newest first. An error ends it.
func (c *Client) List(ctx context.Context, path string, query url.Values) iter.Seq2[Answer, error] {
	return func(yield func(Answer, error) bool) {
		for after := stripe.ID(""); ; {
			objects, next, err := c.Page(ctx, path, query, after)
			if err != nil {
				yield(Answer{}, err)
				return
			}
			for _, object := range objects {
				if !yield(object, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			after = next
		}
	}
}
