package ledger

import (
	"errors"

	"paidonce/internal/db"
)

// Lists is the first page of each list of sales, other than the orders.
type Lists struct {
	Subscriptions db.List[Subscription]
	Unmatched     db.List[UnmatchedPayment]
	Others        db.List[OtherSale]
}

// ListsOf returns the rows that some sales have in those lists, newest first.
func ListsOf(q db.Querier, sales []int64) (Lists, error) {
	var where db.Where
	where.Add("sale IN (SELECT value FROM json_each(?))", db.JSON{V: sales})
	subscriptions, subscriptionsErr := newestFirst(q, SubscriptionFields, "subscriptions", SelectSubscriptions, where, db.Page{})
	unmatched, unmatchedErr := newestFirst(q, unmatchedFields, "unmatched_payments", selectUnmatched, where, db.Page{})
	others, othersErr := newestFirst(q, otherSaleFields, "other_sales", selectOtherSales, where, db.Page{})
	err := errors.Join(subscriptionsErr, unmatchedErr, othersErr)
	return Lists{subscriptions, unmatched, others}, db.Wrap(err, "list the sales")
}
