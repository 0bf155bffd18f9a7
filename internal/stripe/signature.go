package stripe

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stripe/stripe-go/v82/webhook"
)

// Tolerance is how far a signature's timestamp may be ahead of or behind our clock.
const Tolerance = 5 * time.Minute

// Cause is the likely reason for refusing a delivery.
type Cause string

// The causes of a refusal.
const (
	NoHeader    Cause = "no_header"
	BadHeader   Cause = "bad_header"
	WrongSecret Cause = "wrong_secret"
	AlteredBody Cause = "altered_body"
	ClockOff    Cause = "clock"
	NotAnEvent  Cause = "not_an_event"
)

// Refusal says why a delivery is not accepted, and what to try.
type Refusal struct {
	Cause  Cause
	Advice string
}

// Unsigned is the refusal for a request that has no signature.
var Unsigned = &Refusal{NoHeader, "The Stripe-Signature header is missing. " +
	"Either this request is not from Stripe, or a proxy dropped the header."}

// Verify checks a delivery's signature against each secret. It returns nil if
// one of them signed exactly this body within the tolerance.
func Verify(body []byte, header string, secrets []string, now time.Time) *Refusal {
	err := validate(body, header, secrets)
	switch {
	case errors.Is(err, webhook.ErrNotSigned):
		return Unsigned
	case errors.Is(err, webhook.ErrInvalidHeader) || signedAt(header).IsZero():
		return &Refusal{BadHeader, "The Stripe-Signature header is not of the form t=…,v1=…, " +
			"so it is not as Stripe sent it."}
	case err != nil:
		return mismatch(body, header, secrets)
	}
	// The SDK accepts any time in the future, so both directions are checked here.
	off, side := now.Sub(signedAt(header)), "ahead of"
	if off < 0 {
		side = "behind"
	}
	if off.Abs() > Tolerance {
		advice := fmt.Sprintf("The signature is right, but this machine's clock is %s %s its timestamp, "+
			"and the limit is %s. Set the clock, unless this is an old request sent again.",
			off.Abs().Round(time.Second), side, Tolerance)
		return &Refusal{ClockOff, advice}
	}
	return nil
}

// validate returns nil if any of the secrets signed the body, at whatever time.
func validate(body []byte, header string, secrets []string) error {
	err := webhook.ErrNoValidSignature
	for _, secret := range secrets {
		err = webhook.ValidatePayloadIgnoringTolerance(body, header, secret)
		if err == nil {
			break
		}
	}
	return err
}

// signedAt returns the header's timestamp. If the header has several, it returns
// the last, because that is the one that the SDK verifies.
func signedAt(header string) (at time.Time) {
	for part := range strings.SplitSeq(header, ",") {
		if digits, ok := strings.CutPrefix(part, "t="); ok {
			seconds, _ := strconv.ParseInt(digits, 10, 64)
			at = time.Unix(seconds, 0)
		}
	}
	return at
}

// maxDiagnosed is the largest body that mismatch examines. It limits the work
// that a forged request can cause.
const maxDiagnosed = 64 << 10

// mismatch works out whether a signature failed because the body was altered or
// because the secret is wrong. It undoes the changes that proxies and frameworks
// usually make to a body, and checks the signature again.
func mismatch(body []byte, header string, secrets []string) *Refusal {
	if len(body) <= maxDiagnosed {
		candidates := [][]byte{
			bytes.TrimSpace(body),
			bytes.ReplaceAll(body, []byte("\r\n"), []byte("\n")),
			indented(body),
		}
		for _, original := range candidates {
			if validate(original, header, secrets) == nil {
				return &Refusal{AlteredBody, "The body was altered on the way: " +
					"its white space differs from what Stripe signed. " +
					"Make the proxy in front of paidonce pass the raw body on."}
			}
		}
	}
	return &Refusal{WrongSecret, "The signature does not match, " +
		"most likely because the webhook secret is the wrong one. " +
		"`stripe listen` prints a secret of its own, " +
		"and each endpoint in the Dashboard has another, in test mode and in live mode. " +
		"If the secret is right, the body was altered on the way."}
}

// maxIndentDepth is the deepest JSON that indented lays out. No event is nested
// deeper, and indenting deep nesting would multiply the body's size.
const maxIndentDepth = 16

// indented lays out JSON as Stripe does. It returns nil if body is not JSON or
// is nested too deeply.
func indented(body []byte) []byte {
	dec := jsontext.NewDecoder(bytes.NewBuffer(body))
	for {
		_, err := dec.ReadToken()
		if dec.StackDepth() > maxIndentDepth {
			return nil
		}
		if err != nil {
			break
		}
	}
	text := jsontext.Value(bytes.Clone(body))
	if err := text.Indent(jsontext.WithIndent("  ")); err != nil {
		return nil
	}
	return text
}
