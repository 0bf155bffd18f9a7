package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/inbox/endpoint"
	"paidonce/internal/stripe/client"
)

// checkEndpoints says which way events come, and whether that way works.
func checkEndpoints(ctx context.Context, s setup) []Finding {
	way := endpoint.Intended(s.Config)
	if way == endpoint.Polling {
		return []Finding{judgePolling(s.Config)}
	}
	listed, err := endpoint.List(ctx, s.Stripe)
	switch {
	case forbidden(err) && way == endpoint.Automatic:
		return []Finding{troubleFinding(endpoint.ForbiddenTrouble(s.Config.LiveKey()), "")}
	case forbidden(err):
		return []Finding{Endpoint.note(
			"Events come by webhook. The key may not list webhook endpoints, so yours was not checked.",
			"Only this check needs Read on Webhook Endpoints. "+client.PermissionFix(s.Config.LiveKey()),
		)}
	case err != nil:
		return []Finding{Endpoint.problem("The endpoints could not be listed: "+sentence(err), "Try again in a minute.")}
	case way == endpoint.Manual:
		return []Finding{judgeOwnersEndpoint(s.Config, listed)}
	}
	return checkOwnEndpoint(ctx, s.Config, listed)
}

func judgePolling(c *config.Config) Finding {
	if !c.LiveKey() {
		return Endpoint.ok("None is needed. With no public URL, the server polls Stripe for events every few seconds.")
	}
	return Endpoint.note(
		"With no public URL, the server polls Stripe for events, and in live mode a sale can take minutes to arrive.",
		"Set PAIDONCE_PUBLIC_URL to where Stripe can reach this server, and it creates a webhook endpoint.",
	)
}

// checkOwnEndpoint judges the endpoint that the server creates for itself.
func checkOwnEndpoint(ctx context.Context, c *config.Config, listed []endpoint.Endpoint) (findings []Finding) {
	records, alerts, err := readEndpointState(ctx, c.DB)
	if err != nil {
		return []Finding{Endpoint.note("It was not checked, because the database cannot be read.", "Mend that first.")}
	}
	url := endpoint.URL(c)
	survey := endpoint.NewSurvey(url, listed, records, time.Now())
	meanwhile := " Meanwhile the server polls Stripe for events."
	switch {
	case survey.Working() && len(survey.Own.MissingTypes()) == 0:
		findings = append(findings, Endpoint.ok("Events come by webhook to %s, which the server created.", url))
	case len(alerts) > 0 && (survey.Working() || survey.Vacant()):
		// Only a write shows why Stripe refuses one, so this repeats what the server found.
		findings = append(findings, Endpoint.problem(alerts[0], "Once that is mended, restart the server."))
	case survey.Working():
		findings = append(findings, Endpoint.note(
			"Events come by webhook to "+url+", which is not yet sent every type that paidonce acts on.",
			"Restart the server, which adds them."))
	case survey.Vacant():
		findings = append(findings, Endpoint.note(
			"There is no endpoint at "+url+" yet."+meanwhile, "Start or restart the server, which creates it."))
	}
	if survey.Working() {
		meanwhile = ""
	}
	for _, t := range survey.Troubles() {
		findings = append(findings, troubleFinding(t, meanwhile))
	}
	return findings
}

// readEndpointState returns the database's endpoints, and the server's words on why it cannot set one up.
func readEndpointState(ctx context.Context, path string) (_ []endpoint.Record, alerts []string, _ error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	d := &db.DB{Pool: db.NewPool(db.Open(path, "query_only(1)")), Now: time.Now}
	defer d.Pool.Close()
	records, err := endpoint.ReadRecords(d.Read(ctx))
	if err != nil {
		return nil, nil, err
	}
	alerts, err = endpoint.Refusals(d.Read(ctx))
	return records, alerts, err
}

func troubleFinding(t endpoint.Trouble, meanwhile string) Finding {
	if t.Urgent() {
		return Endpoint.problem(t.Text+meanwhile, t.Fix)
	}
	return Endpoint.note(t.Text+meanwhile, t.Fix)
}

// judgeOwnersEndpoint finds this server among the webhook endpoints, and checks its events. Endpoints are matched by
// path, because a server can be reached under a domain that it does not know. One at PAIDONCE_PUBLIC_URL is preferred.
func judgeOwnersEndpoint(c *config.Config, endpoints []endpoint.Endpoint) Finding {
	ours := endpoint.URL(c)
	endpoints = slices.DeleteFunc(endpoints, func(e endpoint.Endpoint) bool {
		return !strings.HasSuffix(e.Address(), endpoint.Path)
	})
	if slices.ContainsFunc(endpoints, func(e endpoint.Endpoint) bool { return e.Address() == ours }) {
		endpoints = slices.DeleteFunc(endpoints, func(e endpoint.Endpoint) bool { return e.Address() != ours })
	}
	endpoints = slices.DeleteFunc(endpoints, func(e endpoint.Endpoint) bool { return !e.Enabled() })

	if len(endpoints) == 0 {
		const text = "Stripe has no enabled endpoint that ends in " + endpoint.Path + "."
		if !c.LiveKey() && c.PublicURL == "" {
			return Endpoint.note(text, "On a laptop none is needed: run the `stripe listen` line that the server "+
				"prints, or remove STRIPE_WEBHOOK_SECRET and the server polls.")
		}
		return Endpoint.problem(text, fmt.Sprintf(
			"Remove STRIPE_WEBHOOK_SECRET and leave it to the server. "+
				"Or, on the Dashboard's Webhooks page, add or enable %s%s with these events: %s.",
			cmp.Or(c.PublicURL, "https://YOUR-HOST"), endpoint.Path,
			strings.Join(endpoint.Endpoint{}.MissingTypes(), ", ")))
	}
	best := slices.MinFunc(endpoints, func(a, b endpoint.Endpoint) int {
		return cmp.Compare(len(a.MissingTypes()), len(b.MissingTypes()))
	})
	if missingTypes := best.MissingTypes(); len(missingTypes) > 0 {
		return Endpoint.problem(best.Address()+" is not sent every type of event that paidonce acts on.",
			"On the Dashboard's Webhooks page, add these to it: "+strings.Join(missingTypes, ", ")+".")
	}
	if c.PublicURL != "" && best.Address() != ours {
		return Endpoint.note("Stripe sends events to "+best.Address()+", and not to "+ours+".",
			"If that is this server, set PAIDONCE_PUBLIC_URL to its address. If not, add an endpoint for this one.")
	}
	if best.Address() == ours && len(endpoints) > 1 {
		return Endpoint.note("Stripe has several enabled endpoints at "+ours+", and each has a secret of its own.",
			"On the Dashboard's Webhooks page, delete those whose secret is not in STRIPE_WEBHOOK_SECRET.")
	}
	return Endpoint.ok("Events come by webhook to %s, which is sent every type that paidonce acts on.", best.Address())
}
