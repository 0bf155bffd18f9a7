package ledger

import (
	"time"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// CurrentBenefits is what a sale gives at one moment.
type CurrentBenefits struct {
	Benefits
	subscription *Subscription // nil unless the sale began one
	until        stripe.Time
}

// BenefitsAt is BenefitsOf by the clock. A subscription's licence and files end
// on the second that its access does, even if the job that records this is late.
func (l *Ledger) BenefitsAt(q db.Querier, sale int64, now time.Time) (CurrentBenefits, error) {
	benefits, err := BenefitsOf(q, sale)
	if err != nil || benefits.IsZero() {
		return CurrentBenefits{}, err
	}
	sub, err := db.Maybe(SubscriptionOf(q, sale))
	if err != nil {
		return CurrentBenefits{}, err
	}
	current := CurrentBenefits{Benefits: benefits, subscription: sub}
	if sub == nil || !sub.Granted {
		return current, nil
	}
	access := sub.AccessAt(now, l.Grace)
	current.until = access.Until
	// The subscription's own come first in each list.
	for i := range min(len(sub.Benefits.Licenses), len(current.Licenses)) {
		current.Licenses[i].Standing = standingOf(access.Denial)
	}
	for i := range min(len(sub.Benefits.Files), len(current.Files)) {
		current.Files[i].Standing = standingOf(access.Denial)
	}
	return current, nil
}

// EndOf returns when a cancellation or the end of grace will take a licence away, or zero.
func (b CurrentBenefits) EndOf(license License) stripe.Time {
	if b.subscription == nil {
		return 0
	}
	for _, subscribed := range b.subscription.Benefits.Licenses {
		if subscribed.ID == license.ID {
			return b.until
		}
	}
	return 0
}

// SubscriptionOf returns the subscription that a sale began, or db.ErrNotFound.
func SubscriptionOf(q db.Querier, sale int64) (Subscription, error) {
	sub, err := db.One(q, SubscriptionFields, SelectSubscriptions+` WHERE sale = ?`, sale)
	return sub, db.Wrap(err, "read the subscription of sale %d", sale)
}
