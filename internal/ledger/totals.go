package ledger

import (
	"cmp"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// Day is the total of one day's entries in one currency.
type Day struct {
	Date time.Time   // its noon, because some days have no midnight
	Net  money.Money // before fees
	Fees money.Money // negative, as the entries are
}

// NetSales returns the days with entries from a time on, by currency and then by
// day. The days are those of the zone that since is in.
func NetSales(q db.Querier, since time.Time) ([]Day, error) {
	type quarter struct {
		start     stripe.Time
		currency  money.Currency
		net, fees int64
	}
	quarters, err := db.All(q, func(t *quarter) []any { return []any{&t.start, &t.currency, &t.net, &t.fees} },
		`SELECT quarter * 900, currency, net, fees FROM entry_totals WHERE quarter >= ? / 900 ORDER BY quarter`,
		since.Unix())
	if err != nil {
		return nil, db.Wrap(err, "read the running totals")
	}
	slices.SortStableFunc(quarters, func(a, b quarter) int { return cmp.Compare(a.currency, b.currency) })

	var days []Day
	for _, t := range quarters {
		year, month, day := t.start.UTC().In(since.Location()).Date()
		date := time.Date(year, month, day, 12, 0, 0, 0, since.Location())
		if n := len(days); n == 0 || days[n-1].Net.Currency != t.currency || !days[n-1].Date.Equal(date) {
			days = append(days, Day{Date: date, Net: t.currency.Of(0), Fees: t.currency.Of(0)})
		}
		days[len(days)-1].Net.Amount += t.net
		days[len(days)-1].Fees.Amount += t.fees
	}
	return days, nil
}

// CountOrders returns how many orders there are.
func CountOrders(q db.Querier) (int64, error) {
	n, err := db.Value[int64](q, `SELECT orders FROM order_count`)
	return n, db.Wrap(err, "count the orders")
}
