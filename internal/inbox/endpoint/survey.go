package endpoint

import (
	"fmt"
	"slices"
	"time"
)

// Survey sorts an account's endpoints by what they are to one server. It leaves out those that do not concern it.
type Survey struct {
	Own       *Endpoint  // The install's, and the database has its secret.
	Leftover  []Endpoint // The install's, made by a request of this database whose answer was lost.
	Unclaimed []Endpoint // The install's, made by another database: one that was lost, or a server elsewhere.
	HandMade  []Endpoint // Enabled at the server's URL, and not the install's.
	Former    []Endpoint // Enabled, and made by this database under another public URL.

	url    string
	record Record // of url; zero if there is none
}

// NewSurvey sorts the endpoints that Stripe lists, for the server whose endpoint is at url.
func NewSurvey(url string, listed []Endpoint, records []Record, now time.Time) Survey {
	s := Survey{url: url}
	for _, r := range records {
		if r.url == url {
			s.record = r
		}
	}
	trusted := s.record.id != "" || s.record.isRecent(now)
	for _, e := range listed {
		installs := e.URL == url && e.Metadata.Install == installID(url)
		switch {
		case installs && e.ID == s.record.id:
			s.Own = &e
		case installs && trusted && e.Metadata.Attempt == s.record.attempt:
			s.Leftover = append(s.Leftover, e)
		case installs:
			s.Unclaimed = append(s.Unclaimed, e)
		case !e.Enabled():
		case e.Address() == url:
			s.HandMade = append(s.HandMade, e)
		case slices.ContainsFunc(records, func(r Record) bool { return r.id == e.ID && r.url == e.URL }):
			s.Former = append(s.Former, e)
		}
	}
	return s
}

// Working reports whether Stripe sends webhooks that the server can verify.
func (s Survey) Working() bool { return s.Own != nil && s.Own.Enabled() }

// Vacant reports whether the server is free to create its endpoint.
func (s Survey) Vacant() bool { return s.Own == nil && len(s.Unclaimed)+len(s.HandMade) == 0 }

// Cause is a kind of trouble with the endpoint.
type Cause string

// The causes of trouble.
const (
	Forbidden Cause = "forbidden" // The key lacks the permission.
	Refused   Cause = "refused"   // Stripe will not do it for another reason, such as its limit on endpoints.
	Failing   Cause = "failing"   // Stripe or the database has kept failing.
	Disabled  Cause = "disabled"
	HandMade  Cause = "hand_made"
	Unclaimed Cause = "unclaimed"
	Former    Cause = "former"
)

var causes = []Cause{Forbidden, Refused, Failing, Disabled, HandMade, Unclaimed, Former}

// Trouble is something about the endpoint that the owner should know.
type Trouble struct {
	Cause     Cause
	Text, Fix string
}

// Urgent reports whether the trouble lasts until the owner acts. The others pass, or do no harm.
func (t Trouble) Urgent() bool { return t.Cause != Unclaimed && t.Cause != Former }

// Troubles returns what the survey shows to be wrong.
func (s Survey) Troubles() (troubles []Trouble) {
	unclaimedIsEnabled := slices.ContainsFunc(s.Unclaimed, Endpoint.Enabled)
	if !s.Working() && !unclaimedIsEnabled && (s.Own != nil || len(s.Unclaimed) > 0) {
		troubles = append(troubles, Trouble{
			Cause: Disabled,
			Text:  fmt.Sprintf("The endpoint %s is disabled, by you or by Stripe after days of failures.", s.url),
			Fix:   "Enable it on the Dashboard's Webhooks page, or delete it there and paidonce makes a new one.",
		})
	}
	if len(s.HandMade) > 0 {
		troubles = append(troubles, Trouble{
			Cause: HandMade,
			Text: fmt.Sprintf("Stripe has an endpoint at %s (%s) that paidonce did not create, "+
				"so its webhooks cannot be verified.", s.url, s.HandMade[0].ID),
			Fix: "Set STRIPE_WEBHOOK_SECRET to its signing secret, " +
				"or delete it on the Dashboard's Webhooks page and paidonce uses one of its own.",
		})
	}
	if unclaimedIsEnabled {
		troubles = append(troubles, Trouble{
			Cause: Unclaimed,
			Text: fmt.Sprintf("Another paidonce database created the endpoint %s (%s) and has its secret.",
				s.url, s.Unclaimed[0].ID),
			Fix: "If that address leads to this server, do nothing: the endpoint is replaced when its next webhook " +
				"arrives. If this server is a copy, remove or change its PAIDONCE_PUBLIC_URL.",
		})
	}
	if len(s.Former) > 0 {
		troubles = append(troubles, Trouble{
			Cause: Former,
			Text: fmt.Sprintf("Stripe also sends events to %s, where this database ran before.",
				s.Former[0].Address()),
			Fix: "If you have moved the shop, delete that endpoint on the Dashboard's Webhooks page. " +
				"If this server is a copy and the shop still runs there, leave it.",
		})
	}
	return troubles
}
