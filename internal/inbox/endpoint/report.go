package endpoint

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe/client"
)

// warnAfter is how long failures that may pass must last before the owner is told.
const warnAfter = time.Hour

// RolledFix says how to give the server's own endpoint a new secret.
const RolledFix = "If you rolled the secret of the endpoint that paidonce created, " +
	"delete that endpoint on the Dashboard's Webhooks page, and paidonce makes a new one."

// ForbiddenTrouble is the trouble with a key that may not write webhook endpoints.
func ForbiddenTrouble(liveKey bool) Trouble {
	return Trouble{
		Cause: Forbidden,
		Text:  "The key may not create or change webhook endpoints.",
		Fix:   "It needs Write on Webhook Endpoints. " + client.PermissionFix(liveKey),
	}
}

// failed returns the troubles after a check that failed.
func (k *Keeper) failed(cause error) []Trouble {
	refusal, _ := errors.AsType[*client.Error](cause)
	switch {
	case definite(cause) && refusal.Status == http.StatusForbidden:
		return []Trouble{ForbiddenTrouble(k.config.LiveKey())}
	case definite(cause) && refusal.Status == http.StatusBadRequest:
		return []Trouble{{
			Cause: Refused,
			Text:  "Stripe refuses to set up " + URL(k.config) + ": " + strings.TrimSuffix(refusal.Message, ".") + ".",
			Fix: "If the account has all the endpoints that Stripe allows, delete one on the Dashboard's Webhooks " +
				"page. Otherwise see that PAIDONCE_PUBLIC_URL is an https address that anyone can reach.",
		}}
	}

	k.log.Warn("cannot check the webhook endpoint", "error", cause.Error())
	if k.failingSince.IsZero() {
		k.failingSince = k.db.Now()
	}
	if k.db.Now().Sub(k.failingSince) < warnAfter {
		return k.troubles
	}
	return []Trouble{{
		Cause: Failing,
		Text:  "Setting up the webhook endpoint keeps failing: " + cause.Error() + ".",
		Fix:   "Run `paidonce doctor`.",
	}}
}

// report raises an alert for each trouble, and ends the others. It logs a trouble when it begins.
func (k *Keeper) report(ctx context.Context, troubles []Trouble) {
	meanwhile := ""
	if k.Way() == Polling {
		meanwhile = " Meanwhile paidonce polls Stripe, so every sale is found, but later."
	}
	err := k.db.Write(ctx, func(tx *db.Tx) error {
		for _, cause := range causes {
			if !has(troubles, cause) {
				if err := alert.End(tx, alert.Endpoint.For(string(cause))); err != nil {
					return err
				}
			}
		}
		for _, t := range troubles {
			a := alert.Alert{Kind: alert.Endpoint, About: string(t.Cause), ShowAt: tx.Now}
			a.Text = t.Text + meanwhile + " " + t.Fix
			if t.Urgent() {
				a.MailAt = tx.Now
			}
			if err := k.alerts.Raise(tx, a); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		k.log.Error("cannot record the state of the webhook endpoint", "error", err)
	}
	for _, t := range troubles {
		if !has(k.troubles, t.Cause) {
			k.log.Warn("trouble with the webhook endpoint", "cause", t.Cause, "advice", t.Text+meanwhile+" "+t.Fix)
		}
	}
	k.troubles = troubles
}

func has(troubles []Trouble, cause Cause) bool {
	return slices.ContainsFunc(troubles, func(t Trouble) bool { return t.Cause == cause })
}

// Refusals returns the text of the standing alerts about what Stripe would not do for the endpoint.
func Refusals(q db.Querier) ([]string, error) {
	texts, err := db.All(q, db.Self[string],
		`SELECT text FROM alerts WHERE id IN (?, ?) AND state <> 'resolved'`,
		alert.Endpoint.For(string(Forbidden)), alert.Endpoint.For(string(Refused)))
	return texts, db.Wrap(err, "read the alerts about the webhook endpoint")
}
