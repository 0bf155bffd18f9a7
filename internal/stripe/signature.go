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

// Tolerance is how far a signature's time may be from ours, either way.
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

// Unsigned refuses a request that has no signature.
var Unsigned = &Refusal{NoHeader, "The Stripe-Signature header is missing. Either this request is not from Stripe, or a proxy dropped the header."}

// Verify checks a delivery's signature against each secret. It returns nil if
// one of them signed this very body within the tolerance.
func Verify(body []byte, header string, secrets []string, now time.Time) *Refusal {
	err := validate(body, header, secrets)
	switch {
	case errors.Is(err, webhook.ErrNotSigned):
		return Unsigned
	case errors.Is(err, webhook.ErrInvalidHeader) || signedAt(header).IsZero():
		return &Refusal{BadHeader, "The Stripe-Signature header is not of the form t=…,v1=…, so it is not as Stripe sent it."}
	case err != nil:
		return mismatch(body, header, secrets)
	}
	// The SDK accepts any time in the future, so both directions are checked here.
	off, side := now.Sub(signedAt(header)), "ahead of"
	if off < 0 {
		side = "behind"
	}
	if off.Abs() > Tolerance {
		return &Refusal{ClockOff, fmt.Sprintf("The signature is right, but this machine's clock is %s %s its timestamp, and the limit is %s. "+
			"Set the clock, unless this is an old request sent again.", off.Abs().Round(time.Second), side, Tolerance)}
	}
	return nil
}

func validate(body []byte, header string, secrets []string) error {
	err := webhook.ErrNoValidSignature
	for _, secret := range secrets {
		if err = webhook.ValidatePayloadIgnoringTolerance(body, header, secret); err == nil {
			break
		}
	}
	return err
}

// signedAt returns the time that the SDK verified: the header's last t.
func signedAt(header string) (at time.Time) {
	for part := range strings.SplitSeq(header, ",") {
		if digits, ok := strings.CutPrefix(part, "t="); ok {
			seconds, _ := strconv.ParseInt(digits, 10, 64)
			at = time.Unix(seconds, 0)
		}
	}
	return at
}

// maxDiagnosed bounds the work that a forged request can cause.
const maxDiagnosed = 64 << 10

// mismatch tells an altered body from a wrong secret, by undoing what proxies
// and frameworks usually do to a body and checking again.
func mismatch(body []byte, header string, secrets []string) *Refusal {
	if len(body) <= maxDiagnosed {
		for _, original := range [][]byte{bytes.TrimSpace(body), bytes.ReplaceAll(body, []byte("\r\n"), []byte("\n")), indented(body)} {
			if validate(original, header, secrets) == nil {
				return &Refusal{AlteredBody, "The body was altered on the way: its white space differs from what Stripe signed. " +
					"Make the proxy in front of paidonce pass the raw body on."}
			}
		}
	}
	return &Refusal{WrongSecret, "The signature does not match, most likely because the webhook secret is the wrong one. " +
		"`stripe listen` prints a secret of its own, and each endpoint in the Dashboard has another, in test mode and in live mode. " +
		"If the secret is right, the body was altered on the way."}
}

// indented lays out JSON as Stripe does. Deep nesting, which no event has,
// would multiply its size.
func indented(body []byte) []byte {
	for dec := jsontext.NewDecoder(bytes.NewBuffer(body)); ; {
		if _, err := dec.ReadToken(); dec.StackDepth() > 16 {
			return nil
		} else if err != nil {
			break
		}
	}
	text := jsontext.Value(bytes.Clone(body))
	if text.Indent(jsontext.WithIndent("  ")) != nil {
		return nil
	}
	return text
}
