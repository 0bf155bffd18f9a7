package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/internal/config"
	"paidonce/internal/ledger"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	eventsPath  = "/v1/events"
	webhookPath = "/webhooks/stripe"
	// maxSkew is well under the five minutes at which webhooks are refused.
	maxSkew = time.Minute
)

func checkStripe(ctx context.Context, s setup) []Finding {
	if s.Stripe == nil {
		return []Finding{
			Key.note(
				"There is no key, so no catch-up, import, Checkout line items or writes to Stripe. "+
					"The clock and the endpoint were not checked.",
				"Set STRIPE_SECRET_KEY; a restricted key will do.",
			),
		}
	}
	answer, eventsErr := probe(ctx, s, client.Resource{Path: eventsPath})
	refusal, refused := errors.AsType[*client.Error](eventsErr)
	switch {
	case eventsErr == nil:
	case refused && refusal.Status == http.StatusForbidden:
		answer.Header = refusal.Header
	case refused && refusal.Status == http.StatusUnauthorized:
		return []Finding{
			Key.problem(
				"Stripe does not accept the key.",
				"Set STRIPE_SECRET_KEY to a current key from the Dashboard's API keys page.",
			),
		}
	default:
		return []Finding{
			Key.problem(
				"The key could not be tried: "+sentence(eventsErr),
				"Check this machine's network and Stripe's status page, and try again.",
			),
		}
	}
	findings := []Finding{
		Key.ok("Stripe accepts the %s key.", shop.ModeOf(s.Config.LiveKey())),
		judgeClock(answer.Header, time.Now()),
	}
	findings = append(findings, checkPermissions(ctx, s, eventsErr)...)
	return append(findings, checkEndpoints(ctx, s))
}

// probe lists one object with the expansions of a real read, since each of those needs a permission of its own.
func probe(ctx context.Context, s setup, resource client.Resource) (client.Answer, error) {
	query := resource.ListQuery()
	query.Set("limit", "1")
	return s.Stripe.Get(ctx, resource.Path, query)
}

func forbidden(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status == http.StatusForbidden
}

func judgeClock(header http.Header, now time.Time) Finding {
	theirs, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return Clock.note(
			"Stripe's answer had no date, so the clock was not checked.",
			"Check that this machine sets its time automatically.",
		)
	}
	skew, side := now.Sub(theirs), "ahead of"
	if skew < 0 {
		side = "behind"
	}
	if skew.Abs() > maxSkew {
		return Clock.problem(
			fmt.Sprintf(
				"This machine is %s %s Stripe. At five minutes every webhook is refused.",
				skew.Abs().Round(time.Second),
				side,
			),
			"Have this machine set its time automatically (NTP).",
		)
	}
	return Clock.ok("It agrees with Stripe's.")
}

// checkPermissions lists one of each kind of object. events is how that went for events.
func checkPermissions(ctx context.Context, s setup, events error) (findings []Finding) {
	byPath := func(a, b client.Resource) int { return cmp.Compare(a.Path, b.Path) }
	required := slices.SortedFunc(maps.Values(client.Resources), byPath)
	for _, resource := range slices.Insert(required, 0, client.Resource{Path: eventsPath}) {
		path, err := resource.Path, events
		if path != eventsPath {
			_, err = probe(ctx, s, resource)
		}
		if refusal, _ := errors.AsType[*client.Error](err); forbidden(err) {
			findings = append(
				findings,
				Permissions.problem("The key may not read "+path+". Stripe says: "+refusal.Message,
					"Edit the key on the Dashboard's API keys page, and give it that permission."),
			)
		} else if err != nil {
			return append(findings, Permissions.problem(path+" could not be read: "+sentence(err), "Try again in a minute."))
		}
	}
	findings = append(findings, checkExtras(ctx, s)...)
	findings = append(findings, checkFees(ctx, s)...)
	if len(findings) == 0 {
		findings = append(findings, Permissions.ok("The key can read all that paidonce reads."))
	}
	if s.Config.APIKey != "" && strings.HasPrefix(string(s.Config.StripeKey), "rk") {
		findings = append(
			findings,
			Permissions.note(
				"Write permissions are not checked, since trying one could create something.",
				"If your app calls the API's POST routes, give the key Write on Checkout Sessions, "+
					"PaymentIntents, and Charges and Refunds.",
			),
		)
	}
	return findings
}

// withoutExtra says what a shop goes without if its key may not read one of client.Extras.
var withoutExtra = map[stripe.Kind]string{
	stripe.KindCreditNote: "Credit notes are then known only from their events.",
	stripe.KindPrice:      "An invoice's plan can then be a price's ID instead of its lookup key.",
	stripe.KindProduct:    "A subscription's items can then lack their product's name.",
}

// checkExtras tries the permissions that paidonce works without.
func checkExtras(ctx context.Context, s setup) (findings []Finding) {
	for _, kind := range slices.Sorted(maps.Keys(client.Extras)) {
		resource := client.Extras[kind]
		_, err := probe(ctx, s, resource)
		if refusal, _ := errors.AsType[*client.Error](err); forbidden(err) {
			findings = append(findings, Permissions.note(
				"The key may not read "+resource.Path+". "+withoutExtra[kind]+" Stripe says: "+refusal.Message,
				"Edit the key on the Dashboard's API keys page, and give it that permission.",
			))
		}
	}
	return findings
}

type endpoint struct {
	URL    string             `json:"url"`
	Status string             `json:"status"`
	Events []stripe.EventType `json:"enabled_events"`
}

// address leaves out the parts of the URL that can hold a secret.
func (e endpoint) address() string {
	u, err := url.Parse(e.URL)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + strings.ToLower(u.Host) + u.Path
}

func (e endpoint) missingTypes() (types []string) {
	for _, t := range ledger.EventTypes() {
		if !slices.Contains(e.Events, t) && !slices.Contains(e.Events, "*") {
			types = append(types, string(t))
		}
	}
	return types
}

func checkEndpoints(ctx context.Context, s setup) Finding {
	var endpoints []endpoint
	for answer, err := range s.Stripe.List(ctx, "/v1/webhook_endpoints", nil) {
		var e endpoint
		if err == nil {
			err = json.Unmarshal(answer.JSON, &e, stripe.Lenient)
		}
		if forbidden(err) {
			return Endpoint.note(
				"The key may not list webhook endpoints, so yours was not checked.",
				"Give the key Read on Webhook Endpoints. Only this check needs it.",
			)
		} else if err != nil {
			return Endpoint.problem("The endpoints could not be listed: "+sentence(err), "Try again in a minute.")
		}
		endpoints = append(endpoints, e)
	}
	return judgeEndpoints(s.Config, endpoints)
}

// judgeEndpoints finds this server among the webhook endpoints, and checks its events. Endpoints are matched by
// path, because a server can be reached under a domain that it does not know. One at PAIDONCE_PUBLIC_URL is preferred.
func judgeEndpoints(c *config.Config, endpoints []endpoint) Finding {
	ours := strings.ToLower(c.PublicURL) + webhookPath
	endpoints = slices.DeleteFunc(
		endpoints,
		func(e endpoint) bool { return !strings.HasSuffix(e.address(), webhookPath) },
	)
	if slices.ContainsFunc(endpoints, func(e endpoint) bool { return e.address() == ours }) {
		endpoints = slices.DeleteFunc(endpoints, func(e endpoint) bool { return e.address() != ours })
	}
	endpoints = slices.DeleteFunc(endpoints, func(e endpoint) bool { return e.Status != "enabled" })

	if len(endpoints) == 0 {
		const text = "Stripe has no enabled endpoint that ends in " + webhookPath + "."
		if !c.LiveKey() && c.PublicURL == "" {
			return Endpoint.note(text, "On a laptop none is needed: run the `stripe listen` line that the server prints.")
		}
		return Endpoint.problem(
			text,
			fmt.Sprintf("On the Dashboard's Webhooks page, add or enable %s%s with these events: %s.",
				cmp.Or(c.PublicURL, "https://YOUR-HOST"), webhookPath, strings.Join(endpoint{}.missingTypes(), ", ")),
		)
	}
	best := slices.MinFunc(
		endpoints,
		func(a, b endpoint) int { return cmp.Compare(len(a.missingTypes()), len(b.missingTypes())) },
	)
	if missingTypes := best.missingTypes(); len(missingTypes) > 0 {
		return Endpoint.problem(best.address()+" is not sent every type of event that paidonce acts on.",
			"On the Dashboard's Webhooks page, add these to it: "+strings.Join(missingTypes, ", ")+".")
	}
	if c.PublicURL != "" && best.address() != ours {
		return Endpoint.note("Stripe sends events to "+best.address()+", and not to "+ours+".",
			"If that is this server, set PAIDONCE_PUBLIC_URL to its address. If not, add an endpoint for this one.")
	}
	return Endpoint.ok("%s is enabled, with every type of event that paidonce acts on.", best.address())
}
