package ledger

import (
	"paidonce/internal/db"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// Day is one day's net sales in one currency.
type Day struct {
	Start stripe.Time // midnight, UTC
	Net   money.Money
}

// NetSales returns the days with orders from a time on, by currency and then by day.
func NetSales(q db.Querier, since stripe.Time) ([]Day, error) {
	return db.All(q, func(d *Day) []any { return []any{&d.Start, &d.Net.Currency, &d.Net.Amount} },
		`SELECT day * 86400, currency, net FROM daily_sales WHERE day >= ? / 86400 AND orders > 0 ORDER BY currency, day`, since)
}

// CountOrders returns how many orders there are.
func CountOrders(q db.Querier) (int64, error) {
	n, err := db.Value[int64](q, `SELECT coalesce(sum(orders), 0) FROM daily_sales`)
	return n, db.Wrap(err, "count the orders")
}

// DaysAfter returns up to limit of the days after a day that have orders or a
// running total. Days count from 1970, in UTC.
func DaysAfter(q db.Querier, after int64, limit int) (days []int64, err error) {
	for len(days) < limit {
		next, err := db.Value[*int64](q, `SELECT min(day) FROM (
			SELECT min(created) / 86400 AS day FROM orders WHERE created >= (?1 + 1) * 86400
			UNION ALL SELECT min(day) FROM daily_sales WHERE day > ?1)`, after)
		if err != nil || next == nil {
			return days, db.Wrap(err, "list the days with sales")
		}
		after = *next
		days = append(days, after)
	}
	return days, nil
}

// RecountDay adds up one day's running totals afresh.
func RecountDay(tx *db.Tx, day int64) error {
	if err := tx.Exec(`DELETE FROM daily_sales WHERE day = ?`, day); err != nil {
		return db.Wrap(err, "delete a day's totals")
	}
	err := tx.Exec(`INSERT INTO daily_sales (day, currency, orders, net)
		SELECT ?1, currency, count(*), sum(net) FROM orders WHERE created >= ?1 * 86400 AND created < (?1 + 1) * 86400
		GROUP BY currency`, day)
	return db.Wrap(err, "add up a day's totals")
}
