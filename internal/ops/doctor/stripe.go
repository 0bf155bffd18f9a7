package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	eventsPath = "/v1/events"
	// maxSkew is well under the five minutes at which webhooks are refused.
	maxSkew = time.Minute
)

func checkStripe(ctx context.Context, s setup) []Finding {
	if s.Stripe == nil {
		return []Finding{
			Key.note(
				"There is no key, so no catch-up, import, Checkout line items or writes to Stripe. "+
					"The clock and the endpoint were not checked.",
				"Set STRIPE_SECRET_KEY. This makes a restricted key for test mode: "+client.KeyLink(false),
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
	return append(findings, checkEndpoints(ctx, s)...)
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
					client.PermissionFix(s.Config.LiveKey())),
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
				"If a POST to the API is refused, use a key with all that paidonce uses: "+
					client.KeyLink(s.Config.LiveKey()),
			),
		)
	}
	return findings
}

// withoutExtra says what a shop goes without if its key may not read one of client.Extras.
var withoutExtra = map[stripe.Kind]string{
	stripe.KindCreditNote: "Credit notes are then known only from their events.",
	stripe.KindPrice:      "An invoice's plan can then be a price's ID instead of its lookup key.",
	stripe.KindProduct:    "Orders can then lack their products' names, and the credits, licences and files declared on them.",
}

// checkExtras tries the permissions that paidonce works without.
func checkExtras(ctx context.Context, s setup) (findings []Finding) {
	for _, kind := range slices.Sorted(maps.Keys(client.Extras)) {
		resource := client.Extras[kind]
		_, err := probe(ctx, s, resource)
		if refusal, _ := errors.AsType[*client.Error](err); forbidden(err) {
			findings = append(findings, Permissions.note(
				"The key may not read "+resource.Path+". "+withoutExtra[kind]+" Stripe says: "+refusal.Message,
				client.PermissionFix(s.Config.LiveKey()),
			))
		}
	}
	return findings
}
