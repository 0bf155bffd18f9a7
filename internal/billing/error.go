package billing

import "fmt"

// Code says why a write was not made. The codes are part of the public API.
type Code string

// The reasons for which a write is not made.
const (
	InvalidParameter  Code = "invalid_parameter"  // the request was not sent, because it is malformed
	NoStripeKey       Code = "no_stripe_key"      // writes are off
	ReferenceConflict Code = "reference_conflict" // the reference was used for another request
	AlreadyPaid       Code = "already_paid"       // the sale has been paid
	NoCustomer        Code = "no_customer"        // the buyer has no customer at Stripe, and so no portal
	StripeRefused     Code = "stripe_refused"     // Stripe judged the request, and created nothing
	StripeUnavailable Code = "stripe_unavailable" // Stripe could not be asked
	OutcomeUnknown    Code = "outcome_unknown"    // Stripe may or may not have carried the request out
)

// Error is a failed write, explained for whoever asked for it. Its message holds no secret.
type Error struct {
	Code    Code
	Message string
	Cause   string // what went wrong at Stripe, without the message's advice; empty if nothing did
}

func (e *Error) Error() string { return e.Message }

func errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
