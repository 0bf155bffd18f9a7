package stripesim

import (
	"net/netip"
	"net/url"
	"slices"
)

// MaxWebhookEndpoints is how many endpoints an account may have.
const MaxWebhookEndpoints = 16

// WebhookEndpoint is an entry of /v1/webhook_endpoints.
type WebhookEndpoint struct {
	URL      string
	Events   []string // Default: all.
	Version  Version  // Default: the account's, which Stripe shows as null. Deliveries are always in the account's.
	Disabled bool
	Metadata Metadata

	// Only an endpoint that was created through the API has a secret and is sent events.
	ID, Secret string
}

type webhookEndpoint struct {
	header
	APIVersion    text     `json:"api_version"`
	Application   text     `json:"application"`
	Description   text     `json:"description"`
	EnabledEvents []string `json:"enabled_events"`
	Metadata      Metadata `json:"metadata"`
	Secret        string   `json:"secret,omitzero"`
	Status        string   `json:"status"`
	URL           string   `json:"url"`
}

// render leaves out the secret, which Stripe gives only in the answer that creates the endpoint.
func (e *webhookEndpoint) render(view) any {
	shown := *e
	shown.Secret = ""
	return &shown
}

func (e *webhookEndpoint) setDisabled(disabled bool) {
	e.Status = "enabled"
	if disabled {
		e.Status = "disabled"
	}
}

// receives returns the events that the endpoint is sent. The simulator never sends anything past loopback.
func (e *webhookEndpoint) receives(events Events) Events {
	target, err := url.Parse(e.URL)
	if err != nil || e.Secret == "" || e.Status != "enabled" {
		return nil
	}
	if address, err := netip.ParseAddr(target.Hostname()); err != nil || !address.IsLoopback() {
		return nil
	}
	if slices.Contains(e.EnabledEvents, "*") {
		return slices.Clone(events)
	}
	return events.Only(e.EnabledEvents...)
}

// WebhookEndpoints returns the account's endpoints, oldest first.
func (s *Stripe) WebhookEndpoints() (endpoints []WebhookEndpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.endpoints {
		endpoints = append(endpoints, WebhookEndpoint{
			ID: e.ID, Secret: e.Secret, URL: e.URL, Events: slices.Clone(e.EnabledEvents),
			Version: Version(e.APIVersion), Disabled: e.Status != "enabled", Metadata: e.Metadata,
		})
	}
	return endpoints
}

// SetWebhookEndpoints replaces the account's endpoints, as its owner might in the Dashboard. To keep or edit one,
// pass it as WebhookEndpoints returned it.
func (s *Stripe) SetWebhookEndpoints(endpoints ...WebhookEndpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.endpoints {
		delete(s.objects, e.ID)
	}
	s.endpoints = nil
	for _, e := range endpoints {
		stored := &webhookEndpoint{
			header: s.newHeader("we", "webhook_endpoint"), APIVersion: text(e.Version),
			EnabledEvents: slices.Clone(e.Events), Metadata: e.Metadata, Secret: e.Secret, URL: e.URL,
		}
		if e.ID != "" {
			stored.ID = e.ID
		}
		if len(e.Events) == 0 {
			stored.EnabledEvents = []string{"*"}
		}
		stored.setDisabled(e.Disabled)
		store(s, stored, &s.endpoints)
	}
}

func (s *Stripe) postWebhookEndpoint(c *call) any {
	c.need("url")
	e := &webhookEndpoint{
		APIVersion: text(c.text("api_version")), Description: text(c.text("description")),
		EnabledEvents: c.array("enabled_events"), Metadata: c.metadata("metadata"),
		Status: "enabled", URL: c.webURL("url"),
	}
	if len(e.EnabledEvents) == 0 {
		c.need("enabled_events")
	}
	if len(s.endpoints) >= MaxWebhookEndpoints {
		c.fail(invalid("", "", "You have reached the maximum of %d %s webhook endpoints.", MaxWebhookEndpoints, s.mode()))
	}
	if !c.valid() {
		return nil
	}
	e.header, e.Secret = s.newHeader("we", "webhook_endpoint"), s.newID("whsec")
	return store(s, e, &s.endpoints)
}

func updateWebhookEndpoint(c *call) any {
	e, _ := find[*webhookEndpoint](c, "id", "webhook_endpoint", c.id)
	events, disabled := c.array("enabled_events"), c.flag("disabled")
	if !c.valid() {
		return nil
	}
	if len(events) > 0 {
		e.EnabledEvents = events
	}
	if c.Params.Has("disabled") {
		e.setDisabled(disabled)
	}
	return e.render(c.view)
}

func (s *Stripe) deleteWebhookEndpoint(c *call) any {
	e, _ := find[*webhookEndpoint](c, "id", "webhook_endpoint", c.id)
	if !c.valid() {
		return nil
	}
	delete(s.objects, e.ID)
	s.endpoints = slices.DeleteFunc(s.endpoints, func(other *webhookEndpoint) bool { return other == e })
	return struct {
		identity
		Deleted bool `json:"deleted"`
	}{e.identity, true}
}
