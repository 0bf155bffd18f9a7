package buyer

import (
	"fmt"
	"time"

	"paidonce/internal/benefit/credit"
)

type creditView struct{ Title, Note string }

// credits describes the order's own lots. It never reads a balance: anyone can type
// a stranger's address at a checkout, and must not learn what else that stranger has.
func (s *Site) credits(v visit) (all []creditView, err error) {
	lots, err := credit.OfSale(v.q, v.order.Sale)
	for _, lot := range lots {
		if lot.Granted > 0 {
			all = append(all, describeLot(lot, s.DB.Now()))
		}
	}
	return all, err
}

func describeLot(lot credit.Lot, now time.Time) creditView {
	granted := lot.Unit.Of(lot.Granted)
	switch {
	case lot.Frozen:
		return creditView{granted, onHoldForDispute}
	case lot.Amount == 0:
		return creditView{granted, "Ended when the payment was returned."}
	case lot.Expired(now):
		return creditView{granted, fmt.Sprintf("Expired on %s.", date(lot.ExpiresAt))}
	}
	note := "Out of " + lot.Unit.Of(lot.Amount)
	if lot.Amount < lot.Granted {
		note += " after your refund"
	}
	if lot.ExpiresAt != 0 {
		note += ", to use by " + date(lot.ExpiresAt)
	}
	return creditView{lot.Unit.Of(lot.Available(now)) + " left", note}
}
