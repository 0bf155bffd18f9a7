package admin

import (
	"cmp"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

const chartDays = 30

// chart is one currency's net sales for each of the last chartDays, in UTC.
type chart struct {
	Total, Best   money.Money
	Days          [chartDays]bar // today last
	daysWithSales int
}

// bar is one day. Its measures are percentages of the chart, so that the SVG
// fits any width without a style attribute, which the policy forbids.
type bar struct {
	Day                 string
	Net                 money.Money
	X, Y, Width, Height float64
}

// Today returns the last bar.
func (c chart) Today() bar { return c.Days[chartDays-1] }

// salesCharts returns a chart for each currency that has had an order, the most used first.
func salesCharts(q db.Querier, now time.Time) (charts []chart, err error) {
	const day = 24 * time.Hour
	first := now.UTC().Truncate(day).Add(-(chartDays - 1) * day)
	sales, err := ledger.NetSales(q, stripe.Time(first.Unix()))
	for _, sale := range sales {
		if currency := sale.Net.Currency; len(charts) == 0 || charts[len(charts)-1].Total.Currency != currency {
			charts = append(charts, chart{Total: currency.Of(0), Best: currency.Of(0)})
		}
		c := &charts[len(charts)-1]
		// Just before midnight, Stripe's clock may date a sale tomorrow. It is then counted for today.
		i := min(int(sale.Start.UTC().Sub(first)/day), chartDays-1)
		c.Days[i].Net.Amount += sale.Net.Amount
		c.Total.Amount += sale.Net.Amount
		c.Best.Amount = max(c.Best.Amount, c.Days[i].Net.Amount)
		c.daysWithSales++
	}
	for i := range charts {
		charts[i].layOut(first)
	}
	slices.SortStableFunc(charts, func(a, b chart) int { return cmp.Compare(b.daysWithSales, a.daysWithSales) })
	return charts, err
}

func (c *chart) layOut(first time.Time) {
	const slot, gap, least = 100.0 / chartDays, 0.8, 2.0
	for i := range c.Days {
		b := &c.Days[i]
		b.Day, b.Net.Currency = first.AddDate(0, 0, i).Format("2 Jan"), c.Total.Currency
		b.Height = least + (100-least)*float64(b.Net.Amount)/float64(max(c.Best.Amount, 1))
		b.X, b.Y, b.Width = float64(i)*slot+gap/2, 100-b.Height, slot-gap
	}
}
