package model

import (
	"errors"
	"fmt"
	"slices"

	"paidonce/internal/demo/stripesim"
)

// Grant says that asking for access by an email address finds a subscription, or else an order.
type Grant struct {
	Email        string
	Subscription string
	Order        string // The ID of its invoice, else its PaymentIntent, else its session.
}

// OrderGrant returns the grant of a real ledger's order.
func OrderGrant(email string, o Order) Grant { return Grant{Email: email, Order: o.key()} }

// ExpectedGrant is a grant that a ledger must have, unless it is optional, as that of a possible duplicate is.
type ExpectedGrant struct {
	Grant
	Optional bool
}

// Emails returns every address that a buyer in any history can have.
func Emails() (all []string) {
	for n := range buyers {
		all = append(all, buyerEmail(n), changedEmail(buyerEmail(n)))
	}
	return all
}

// chargedBack is false for an inquiry.
func (s *sale) chargedBack() bool {
	return slices.ContainsFunc(s.disputes, stripesim.DisputeStatus.HoldsFunds)
}

// hasAccess takes it that no history lasts as long as a period, or as the grace after a failed renewal.
// Refunding the period's invoice leaves access; voiding it, writing it off or charging it back does not.
func (sub *subscriber) hasAccess() bool {
	return sub.isLive() && sub.period.Status != Canceled && !sub.period.writtenOff && !sub.period.chargedBack()
}

func (h *History) expectedGrants(withKey bool) (grants []ExpectedGrant) {
	for _, sub := range h.subscriptions {
		if sub.hasAccess() {
			// While the first debit is under way, a subscription with no session has had no event that names its buyer.
			nameless := !withKey && sub.period == sub.first && sub.first.Status == Pending && sub.first.Session == ""
			grants = append(grants, ExpectedGrant{Grant: Grant{Email: sub.email, Subscription: sub.ID}, Optional: nameless})
		}
	}
	for _, s := range h.sales {
		if s.oneTime && s.isOrder(withKey) && s.Status == Paid && !s.wholeRefunded() && !s.chargedBack() {
			grants = append(grants, ExpectedGrant{Grant: OrderGrant(s.Email, s.Order), Optional: h.contested(s)})
			if s.Subscription != "" { // A subscriber's new address may find what they bought under the old one.
				grants = append(grants, ExpectedGrant{Grant: OrderGrant(changedEmail(s.Email), s.Order), Optional: true})
			}
		}
	}
	return grants
}

// CheckGrants names every way in which what a real ledger grants to all of [Emails] departs from the model.
func (l Ledger) CheckGrants(observed []Grant) error {
	var errs []error
	unexpected := slices.Clone(observed)
	for _, want := range l.Grants {
		if !want.Optional && !slices.Contains(observed, want.Grant) {
			errs = append(errs, fmt.Errorf("missing grant %+v", want.Grant))
		}
		unexpected = slices.DeleteFunc(unexpected, func(got Grant) bool { return got == want.Grant })
	}
	for _, got := range unexpected {
		errs = append(errs, fmt.Errorf("unexpected grant %+v", got))
	}
	return errors.Join(errs...)
}
