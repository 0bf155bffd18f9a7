package endpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	sdk "github.com/stripe/stripe-go/v82"

	"paidonce/internal/config"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const apiPath = "/v1/webhook_endpoints"

// Endpoint is a webhook endpoint as Stripe lists it.
type Endpoint struct {
	ID       stripe.ID          `json:"id"`
	URL      string             `json:"url"`
	Status   string             `json:"status"`
	Events   []stripe.EventType `json:"enabled_events"`
	Metadata struct {
		Install string `json:"paidonce_install"`
		Attempt string `json:"paidonce_attempt"`
	} `json:"metadata"`
}

// Enabled reports whether Stripe sends it events.
func (e Endpoint) Enabled() bool { return e.Status == "enabled" }

// Address returns the URL without the parts that can hold a secret.
func (e Endpoint) Address() string {
	u, err := url.Parse(e.URL)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + strings.ToLower(u.Host) + u.Path
}

// MissingTypes returns the types of event that we act on and that it is not sent.
func (e Endpoint) MissingTypes() (types []string) {
	for _, t := range ledger.EventTypes() {
		if !slices.Contains(e.Events, t) && !slices.Contains(e.Events, "*") {
			types = append(types, string(t))
		}
	}
	return types
}

// List returns all of the account's endpoints.
func List(ctx context.Context, c *client.Client) (endpoints []Endpoint, err error) {
	for answer, err := range c.List(ctx, apiPath, nil) {
		if err != nil {
			return nil, err
		}
		var e Endpoint
		if err := json.Unmarshal(answer.JSON, &e, stripe.Lenient); err != nil {
			return nil, fmt.Errorf("read a webhook endpoint: %w", err)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

// create asks Stripe for the endpoint that a record describes, and returns the record with its ID and secret.
func create(ctx context.Context, c *client.Client, r Record) (Record, error) {
	form := url.Values{
		"url":                        {r.url},
		"api_version":                {sdk.APIVersion},
		"description":                {"Created by paidonce, which keeps its secret and its list of events."},
		"enabled_events[]":           Endpoint{}.MissingTypes(),
		"metadata[paidonce_install]": {installID(r.url)},
		"metadata[paidonce_attempt]": {r.attempt},
	}
	// Each request has a new idempotency key, since Stripe would repeat a 500 for a day under an old one. The
	// attempt's name finds whatever an earlier request made.
	answer, err := c.Post(ctx, apiPath, form.Encode(), rand.Text())
	if err != nil {
		return r, err
	}
	var created struct {
		ID     stripe.ID     `json:"id"`
		Secret config.Secret `json:"secret"`
	}
	err = json.Unmarshal(answer.JSON, &created, stripe.Lenient)
	if err != nil || created.ID == "" || created.Secret == "" {
		// The decoder's error is left out, because it can quote the answer.
		return r, errors.New("Stripe's answer lacks the new endpoint's ID or its secret")
	}
	r.id, r.secret = created.ID, created.Secret
	return r, nil
}

// addMissingTypes has an endpoint sent every type that we act on. It removes none, so that an older copy of the
// server never undoes what a newer one needs.
func addMissingTypes(ctx context.Context, c *client.Client, e Endpoint) error {
	types := e.MissingTypes()
	if len(types) == 0 {
		return nil
	}
	for _, t := range e.Events {
		types = append(types, string(t))
	}
	_, err := c.Post(ctx, e.path(), url.Values{"enabled_events[]": types}.Encode(), rand.Text())
	return err
}

// remove deletes an endpoint, unless it is gone already.
func remove(ctx context.Context, c *client.Client, e Endpoint) error {
	err := c.Delete(ctx, e.path())
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Missing() {
		return nil
	}
	return err
}

func (e Endpoint) path() string { return apiPath + "/" + url.PathEscape(string(e.ID)) }
