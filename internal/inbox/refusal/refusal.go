// Package refusal says why a webhook was not accepted, and tells the owner if it may have been Stripe's.
package refusal

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/stripe"
	"paidonce/internal/web"
)

// The causes that are not about a signature.
const (
	tooLarge  stripe.Cause = "too_large"
	cutShort  stripe.Cause = "cut_short"
	liveEvent stripe.Cause = "live_event"
	noSecret  stripe.Cause = "no_secret"
	notStored stripe.Cause = "not_stored"
)

// Refusal is the answer to a request that was not accepted.
type Refusal struct {
	Status int
	Cause  stripe.Cause
	Advice string
	junk   bool // Nothing suggests that Stripe sent it, or nothing is lost if it did.
}

// NoSecret is the refusal of every webhook while the server has no secret. It polls meanwhile and so misses
// nothing, which is why the owner gets no alert.
var NoSecret = Refusal{
	Status: http.StatusServiceUnavailable,
	Cause:  noSecret,
	Advice: "This server has no webhook secret at the moment, and polls Stripe for its events. To take webhooks " +
		"from `stripe listen` or from an endpoint that you made, set STRIPE_WEBHOOK_SECRET.",
	junk: true,
}

// NeedsAnotherSecret reports whether the request looks like Stripe's, signed with a secret that we do not have.
func (r Refusal) NeedsAnotherSecret() bool { return r.Cause == stripe.WrongSecret && !r.junk }

// OfBody is the refusal of a body that web.Bodies could not read.
func OfBody(err error) Refusal {
	r := OfStore(err)
	switch {
	case errors.Is(err, web.ErrTooLarge):
		r = Refusal{Status: http.StatusRequestEntityTooLarge, Cause: tooLarge, Advice: err.Error()}
	case errors.Is(err, web.ErrCutShort):
		r = Refusal{Status: http.StatusBadRequest, Cause: cutShort, Advice: err.Error()}
	}
	r.junk = true
	return r
}

// OfSignature is the refusal of a request whose signature is missing or wrong.
func OfSignature(bad *stripe.Refusal, r *http.Request, body []byte) Refusal {
	// These two causes are found only for a signature that was made with our secret.
	signed := bad.Cause == stripe.AlteredBody || bad.Cause == stripe.ClockOff
	junk := !signed && !looksLikeStripes(r, body)
	return Refusal{Status: http.StatusBadRequest, Cause: bad.Cause, Advice: bad.Advice, junk: junk}
}

// OfEnvelope is the refusal of a signed body that is no event.
func OfEnvelope(err error) Refusal {
	advice := "The body is signed but is not a Stripe event: " + err.Error() + "."
	return Refusal{Status: http.StatusBadRequest, Cause: stripe.NotAnEvent, Advice: advice}
}

// OfLiveEvent is the refusal of a live event by a database of test data.
func OfLiveEvent(err error) Refusal {
	return Refusal{Status: http.StatusServiceUnavailable, Cause: liveEvent, Advice: err.Error() + "."}
}

// OfStore is the refusal of an event that the database would not take.
func OfStore(err error) Refusal {
	advice := "The event could not be stored: " + err.Error()
	return Refusal{Status: http.StatusServiceUnavailable, Cause: notStored, Advice: advice}
}

// NamesStripe reports whether a request's User-Agent is that of Stripe's webhooks.
func NamesStripe(r *http.Request) bool { return strings.HasPrefix(r.UserAgent(), "Stripe/") }

// looksLikeStripes reports whether a request is what Stripe's would be if our secret were wrong or a proxy had
// damaged its signature. Anyone can imitate that, so it proves nothing, but a scanner does not do so by chance.
func looksLikeStripes(r *http.Request, body []byte) bool {
	if !NamesStripe(r) && !isFresh(r.Header.Get("Stripe-Signature")) {
		return false
	}
	event, err := stripe.ReadEnvelope(body)
	return err == nil && strings.HasPrefix(string(event.ID), "evt_")
}

var signatureForm = regexp.MustCompile(`^t=(\d{1,11}),v1=[0-9a-f]{64}(,|$)`)

// isFresh reports whether a signature has Stripe's form and is dated about now.
func isFresh(signature string) bool {
	match := signatureForm.FindStringSubmatch(signature)
	if match == nil {
		return false
	}
	seconds, _ := strconv.ParseInt(match[1], 10, 64) // Eleven digits always fit.
	return time.Since(time.Unix(seconds, 0)).Abs() <= stripe.Tolerance
}
