package credit

import (
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// identifiers is a set of the ways to name a buyer. It is stored.
type identifiers int64

const (
	byCustomer identifiers = 1 << iota
	byEmail
	byClientReference
)

func identifiersOf(p ledger.Party) (set identifiers) {
	if p.Customer != "" {
		set |= byCustomer
	}
	if p.Email != "" {
		set |= byEmail
	}
	if p.ClientReferenceID != "" {
		set |= byClientReference
	}
	return set
}

// only returns a buyer under some of their identifiers.
func (set identifiers) only(p ledger.Party) (kept ledger.Party) {
	if set&byCustomer != 0 {
		kept.Customer = p.Customer
	}
	if set&byEmail != 0 {
		kept.Email = p.Email
	}
	if set&byClientReference != 0 {
		kept.ClientReferenceID = p.ClientReferenceID
	}
	return kept
}

// Each returns a buyer under each of their identifiers alone.
func Each(p ledger.Party) (each []ledger.Party) {
	for _, one := range []identifiers{byClientReference, byCustomer, byEmail} {
		if identifiersOf(p)&one != 0 {
			each = append(each, one.only(p))
		}
	}
	return each
}

// tidy returns a buyer as lots hold them.
func tidy(p ledger.Party) ledger.Party {
	return ledger.Party{
		Customer:          stripe.ID(strings.TrimSpace(string(p.Customer))),
		Email:             ledger.Fold(p.Email),
		ClientReferenceID: strings.TrimSpace(p.ClientReferenceID),
	}
}

// BuyerOf returns who an order's credits belong to.
func BuyerOf(o *ledger.Order) ledger.Party {
	return tidy(ledger.Party{Customer: o.Customer, Email: string(o.Email), ClientReferenceID: string(o.ClientReferenceID)})
}

// lotsOf selects the lots that have all of a buyer's identifiers. It refuses a buyer with none, who would match every lot.
func lotsOf(buyer ledger.Party) (where db.Where, err error) {
	tidy(buyer).Match(&where)
	if len(where.Args) == 0 {
		return where, errNoBuyer
	}
	return where, nil
}

// isOwedBy reports whether a lot's debt counts against a buyer who has some lots. It does if
// the credits were spent under the buyer's identifier, or under one that all those lots share.
// Otherwise someone could buy under a stranger's address, spend under an ID of
// their own, take the money back, and leave the stranger to pay.
func (l Lot) isOwedBy(buyer ledger.Party, lots []Lot) bool {
	if l.spentAs&identifiersOf(buyer) != 0 {
		return true
	}
	spender := l.spentAs.only(l.Buyer)
	return !slices.ContainsFunc(lots, func(other Lot) bool { return l.spentAs.only(other.Buyer) != spender })
}

// ParseBuyer reads one identifier as the owner types it: an email, a customer's ID or
// else a client_reference_id. One that begins with client_reference_id= is always that.
func ParseBuyer(typed string) ledger.Party {
	typed = strings.TrimSpace(typed)
	value, named := strings.CutPrefix(typed, "client_reference_id=")
	switch {
	case !named && strings.Contains(typed, "@"):
		return tidy(ledger.Party{Email: typed})
	case !named && strings.HasPrefix(typed, "cus_"):
		return ledger.Party{Customer: stripe.ID(typed)}
	}
	return tidy(ledger.Party{ClientReferenceID: value})
}
