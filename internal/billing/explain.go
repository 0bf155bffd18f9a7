package billing

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"paidonce/internal/ledger"
	"paidonce/internal/stripe/client"
)

func (a *attempt) conflict() error {
	outcome := "whose outcome is not known yet. Repeat that request to settle it"
	if a.rec.state == created {
		outcome = "which created " + string(a.rec.object) + ". Repeat that request to get it"
	}
	return errorf(
		ReferenceConflict,
		"The reference %q was used with another body, %s, or give a new %s a new reference.",
		a.reference,
		outcome,
		a.scope,
	)
}

func (a *attempt) alreadyPaid(o ledger.Order) error {
	return errorf(
		AlreadyPaid,
		"The reference %q cannot be paid again: it has the order %s, which is %s. Give a new sale a new reference.",
		a.reference,
		o.ID,
		o.Status,
	)
}

// explain tells the caller what a failure at Stripe means for the request, and
// what to do next. Other errors pass through.
func (a *attempt) explain(err error) error {
	e, fromStripe := errors.AsType[*client.Error](err)
	if !fromStripe && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, errAgain) {
		return err
	}
	a.Log.Warn("write to Stripe failed",
		"scope", a.scope, "reference", a.reference, "state", a.rec.state, "error", safeToLog(err, e))
	cause := strings.TrimSuffix(err.Error(), ".")
	explained := func(code Code, format string, args ...any) error {
		return &Error{Code: code, Message: fmt.Sprintf(format, args...), Cause: cause}
	}
	switch {
	case a.rec.state == unknown:
		if fromStripe && replayed(e.Header) {
			cause += ". Stripe shows nothing for it so far, and gives this same answer for about a day"
		}
		return explained(
			OutcomeUnknown,
			"It is not known whether Stripe carried this out. %s. "+
				"Repeat the request with the same reference and body: it never takes effect twice.",
			cause,
		)
	case a.rec.state == created:
		return explained(StripeUnavailable,
			"This reference has %s, which could not be read. %s. Repeat the request later.", a.rec.object, cause)
	case fromStripe && e.Status == http.StatusPaymentRequired && a.path == intentsPath:
		// With confirm among its parameters, Stripe creates the PaymentIntent and then fails to charge it.
		return explained(StripeRefused, "%s. The payment was declined. Repeat the request to get its PaymentIntent.", cause)
	case fromStripe && refusedForContent(e):
		if about := strings.TrimSpace(e.Code + " " + e.Param); about != "" {
			cause += " [" + about + "]"
		}
		return explained(
			StripeRefused,
			"%s. Nothing was created: correct the request and send it again, under the same reference if you like.",
			cause,
		)
	}
	return explained(StripeUnavailable, "%s. Repeat the request later.", cause)
}

// safeToLog returns an error without the text of Stripe's refusal, which can quote a buyer's details.
func safeToLog(err error, e *client.Error) error {
	if e == nil || !refusedForContent(e) {
		return err
	}
	return &client.Error{Status: e.Status, Message: e.Type + " " + e.Code + " " + e.Param, RequestID: e.RequestID}
}
