// Package endpoint creates the server's webhook endpoint at Stripe and looks after it, so that a shop needs no
// setting but its key. Whenever there is no working endpoint, catch-up polls for events instead.
//
// Three rules keep a server from leaving a second endpoint or taking another's:
//
//   - It changes only endpoints that have both its install's ID and its exact URL.
//   - It creates an endpoint only when Stripe lists no other that sends to its URL.
//   - It deletes one only if it is left over from its own request, or once Stripe's webhooks have been seen to
//     arrive at this very process. A copy that runs elsewhere with the same settings never sees them.
package endpoint

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"path"
	"strings"

	"paidonce/internal/config"
)

// Path is where a server takes Stripe's webhooks.
const Path = "/webhooks/stripe"

// Way is how Stripe's events reach a server.
type Way string

// The ways.
const (
	Manual    Way = "manual"    // by webhook, from the owner's endpoint or `stripe listen`
	Automatic Way = "automatic" // by webhook, from the endpoint that the server created
	Polling   Way = "polling"   // the server asks for them
)

// Intended returns the way that the settings ask for.
func Intended(c *config.Config) Way {
	switch {
	case len(c.WebhookSecrets) > 0 || c.StripeKey == "":
		return Manual
	case c.PublicURL == "" || isLocalhost(path.Base(c.PublicURL)):
		return Polling
	}
	return Automatic
}

// isLocalhost reports whether a host, which may have a port, is the name by which every machine knows itself.
func isLocalhost(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// URL returns the address of the endpoint that a server with these settings creates.
func URL(c *config.Config) string { return strings.ToLower(c.PublicURL) + Path }

// installID names the install at a URL. It derives from the URL alone, because a server must still know its
// endpoint after its database is lost and its key is rolled. An endpoint whose URL someone has edited no longer
// matches its ID, and so belongs to no install.
func installID(endpointURL string) string {
	sum := sha256.Sum256([]byte(endpointURL))
	return hex.EncodeToString(sum[:12])
}
