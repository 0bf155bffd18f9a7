package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
)

const chartDays = 30

// takings is the entries of the last chartDays, by the days of the server's zone.
type takings struct {
	Charts []*chart      // of each currency in which sales moved money, the most used first
	Fees   []money.Money // in each currency that the shop is paid out in
}

// chart is one currency's net sales for each day.
type chart struct {
	Total, Best   money.Money
	Days          [chartDays]bar // today last
	fees          int64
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
func (c *chart) Today() bar { return c.Days[chartDays-1] }

// Code returns the currency's code, unless amounts are written with it already.
func (c *chart) Code() string {
	if code := c.Total.Currency.Code(); !strings.Contains(c.Total.String(), code) {
		return code
	}
	return ""
}

func readTakings(q db.Querier, now time.Time) (takings, error) {
	var starts []time.Time
	for later := 1 - chartDays; later <= 0; later++ {
		starts = append(starts, clock.StartOfDay(now.Local(), later))
	}
	days, err := ledger.NetSales(q, starts[0])
	if err != nil {
		return takings{}, err
	}

	var charts []*chart
	for _, day := range days {
		if currency := day.Net.Currency; len(charts) == 0 || charts[len(charts)-1].Total.Currency != currency {
			charts = append(charts, &chart{Total: currency.Of(0), Best: currency.Of(0)})
		}
		// Just before midnight, Stripe's clock may date a sale tomorrow. It is then counted for today.
		following, _ := slices.BinarySearchFunc(starts, day.Date, time.Time.Compare)
		charts[len(charts)-1].add(max(following-1, 0), day)
	}

	var t takings
	for _, c := range charts {
		if c.fees != 0 {
			t.Fees = append(t.Fees, c.Total.Currency.Of(-c.fees))
		}
		if c.daysWithSales > 0 {
			c.layOut(starts)
			t.Charts = append(t.Charts, c)
		}
	}
	slices.SortStableFunc(t.Charts, func(a, b *chart) int { return cmp.Compare(b.daysWithSales, a.daysWithSales) })
	return t, nil
}

func (c *chart) add(i int, day ledger.Day) {
	c.fees += day.Fees.Amount
	c.Days[i].Net.Amount += day.Net.Amount
	c.Total.Amount += day.Net.Amount
	if day.Net.Amount != 0 {
		c.daysWithSales++
	}
}

// layOut sizes the bars. A day on which more left than came in hangs below the others.
func (c *chart) layOut(starts []time.Time) {
	const slot, gap, least = 100.0 / chartDays, 0.8, 2.0
	var worst int64
	for _, b := range c.Days {
		c.Best.Amount, worst = max(c.Best.Amount, b.Net.Amount), min(worst, b.Net.Amount)
	}
	scale := (100 - least) / float64(max(c.Best.Amount-worst, 1))
	for i := range c.Days {
		b := &c.Days[i]
		b.Day, b.Net.Currency = starts[i].Format("2 Jan"), c.Total.Currency
		b.X, b.Width = float64(i)*slot+gap/2, slot-gap
		b.Y = scale * float64(c.Best.Amount-max(b.Net.Amount, 0))
		b.Height = least + scale*float64(max(b.Net.Amount, -b.Net.Amount))
	}
}
