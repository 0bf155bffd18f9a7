package ledger

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"paidonce/internal/stripe"
)

// ChangesSince says in a few words how a subscription differs from an earlier state of itself, such as
// "now runs until 4 Feb 2027". It is empty if they are alike. It names neither buyer nor product, because the words
// are kept in an event's outcome, which no erasure reaches.
func (sub *Subscription) ChangesSince(before *Subscription) string {
	var changes []string
	note := func(changed bool, format string, args ...any) {
		if changed {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	day := func(t stripe.Time) string { return t.UTC().Local().Format("2 Jan 2006") }
	words := func(s stripe.Status) string { return strings.ReplaceAll(string(s), "_", " ") }

	note(sub.Status != before.Status, "went from %s to %s", words(before.Status), words(sub.Status))
	note(sub.CurrentPeriodEnd != before.CurrentPeriodEnd, "now runs until %s", day(sub.CurrentPeriodEnd))

	samePrice := func(a, b SubscriptionItem) bool { return a.Price == b.Price }
	if slices.EqualFunc(sub.Items, before.Items, samePrice) {
		for i, item := range sub.Items {
			was := before.Items[i]
			note(item.Quantity != was.Quantity, "went from a quantity of %d to %d", was.Quantity, item.Quantity)
			note(item.Plan != was.Plan, "had its plan renamed to %s", item.Plan)
		}
	} else {
		note(true, "moved to %s", sub.plans())
	}

	if sub.EndedAt == 0 && sub.CancelAt != before.CancelAt {
		note(sub.CancelAt != 0, "was set to end on %s", day(sub.CancelAt))
		note(sub.CancelAt == 0, "is no longer set to end")
	}
	if !reflect.DeepEqual(sub.PauseCollection, before.PauseCollection) {
		note(sub.PauseCollection != nil, "had its payments paused")
		note(sub.PauseCollection == nil, "had its payments resumed")
	}
	note(sub.Discount != nil && before.Discount == nil, "got a discount")
	note(sub.Discount == nil && before.Discount != nil, "lost its discount")
	note(before.Granted && !sub.Granted, "lost its access")
	note(before.Denial != "" && sub.Granted, "now gives access")
	note(!maps.Equal(sub.Metadata, before.Metadata), "had its metadata edited")
	return strings.Join(changes, ", ")
}

// plans names what a subscription bills: by lookup key, or for a price without one by its amount.
func (sub *Subscription) plans() string {
	var plans []string
	for _, item := range sub.Items {
		if string(item.Plan) == string(item.Price) && item.Amount != nil {
			plans = append(plans, "a plan of "+sub.Currency.Of(*item.Amount).String())
		} else {
			plans = append(plans, "the plan "+string(item.Plan))
		}
	}
	return strings.Join(plans, " and ")
}
