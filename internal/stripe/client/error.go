package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v82"
)

// Error is a request that failed. Unlike the SDK's error it holds no embedded
// object, so it is safe to log and to show.
type Error struct {
	Status     int // 0 if there was no answer that we could read
	Type       string
	Code       string
	Param      string
	Message    string
	RequestID  string
	Passing    bool // the same request may well succeed soon
	RetryAfter time.Duration
	Header     http.Header // nil if there was no answer

	testKey bool // The message quotes a key of test mode, as that of a 403 does.
}

// Missing reports whether Stripe says that an object does not exist.
func (e *Error) Missing() bool {
	return e.Status == http.StatusNotFound || e.Code == string(sdk.ErrorCodeResourceMissing)
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return "Stripe could not be reached: " + e.Message
	}
	text := fmt.Sprintf("Stripe answered %d: %s", e.Status, e.Message)
	if e.RequestID != "" {
		text += " (request " + e.RequestID + ")"
	}
	switch e.Status {
	case http.StatusUnauthorized:
		text += ". Check STRIPE_SECRET_KEY: it may have been rolled or deleted"
	case http.StatusForbidden:
		text += ". " + PermissionFix(!e.testKey)
	}
	return text
}

var secrets = regexp.MustCompile(`\b(sk|rk|rkcs)_(test|live)_[\w*]+|\b\w+_secret_\w+|\bwhsec_\w+`)

func newError(err error) *Error {
	refusal, ok := errors.AsType[*sdk.Error](err)
	if !ok {
		// Other errors of the SDK quote the body that it could not read.
		e := &Error{Message: "its answer was cut short or was not JSON", Passing: true}
		if network, ok := errors.AsType[*url.Error](err); ok {
			e.Message = network.Err.Error()
		}
		return e
	}
	e := &Error{
		Status:    refusal.HTTPStatusCode,
		Type:      string(refusal.Type),
		Code:      string(refusal.Code),
		Param:     refusal.Param,
		Message:   secrets.ReplaceAllString(refusal.Msg, "[secret]"),
		RequestID: refusal.RequestID,
		Header:    refusal.LastResponse.Header,
		testKey:   strings.Contains(refusal.Msg, "_test_"),
	}
	e.Passing = e.Status == http.StatusConflict || e.Status == http.StatusTooManyRequests || e.Status >= 500
	if advice := e.Header.Get("Stripe-Should-Retry"); advice != "" {
		e.Passing = advice == "true"
	}
	if seconds, err := strconv.ParseUint(e.Header.Get("Retry-After"), 10, 16); err == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	}
	return e
}
