// Package export writes orders out, in constant memory.
package export

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/text"
)

// Filter selects the orders with a status that were made from one day to
// another, both included, in UTC. Each argument may be empty.
func Filter(status ledger.Status, from, to string) (f ledger.OrderFilter, err error) {
	f.Status = status
	f.From, err = day(from, 0)
	if err != nil {
		return f, err
	}
	f.Before, err = day(to, 1)
	if err == nil && f.Before != 0 && f.Before <= f.From {
		err = errors.New("the first day is after the last")
	}
	return f, err
}

// day parses a date and returns midnight in UTC, the given number of days later.
func day(date string, later int) (stripe.Time, error) {
	date = strings.TrimSpace(date)
	if date == "" {
		return 0, nil
	}
	t, err := time.Parse("2006-1-2", date)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a date; write it as year-month-day, like 2026-01-31", date)
	}
	return stripe.Time(t.AddDate(0, 0, later).Unix()), nil
}

// Each passes on the orders, newest first. It reads a page at a time, so a slow
// reader holds no connection and keeps no checkpoint waiting.
func Each(q db.Querier, f ledger.OrderFilter, write func(*ledger.Order) error) error {
	for page := (db.Page{}); ; {
		list, err := ledger.Orders(q, f, page)
		if err != nil {
			return err
		}
		for i := range list.Data {
			if err := write(&list.Data[i]); err != nil {
				return err
			}
		}
		if !list.HasMore {
			return nil
		}
		page.After = string(list.Data[len(list.Data)-1].ID)
	}
}

// CSV writes the orders for a spreadsheet.
func CSV(w io.Writer, q db.Querier, f ledger.OrderFilter) error {
	// Without a byte order mark, Excel misreads every accent.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	sheet := csv.NewWriter(w)
	sheet.UseCRLF = true
	var row []string
	write := func(o *ledger.Order, pick func(cell) string) error {
		row = row[:0]
		for _, c := range cells(o) {
			row = append(row, pick(c))
		}
		return sheet.Write(row)
	}
	if err := write(new(ledger.Order), func(c cell) string { return c.column }); err != nil {
		return err
	}
	err := Each(q, f, func(o *ledger.Order) error { return write(o, func(c cell) string { return c.value }) })
	sheet.Flush()
	return cmp.Or(err, sheet.Error())
}

type cell struct{ column, value string }

func cells(o *ledger.Order) []cell {
	var items []string
	for _, item := range o.Items {
		items = append(items, fmt.Sprintf("%d × %s", item.Quantity, cmp.Or(item.Description, item.Plan)))
	}
	to := cmp.Or(o.Shipping, new(stripe.Shipping))
	return []cell{
		{"id", defuse(o.ID)},
		{"created_utc", o.Created.UTC().Format(time.DateTime)},
		{"status", string(o.Status)},
		{"currency", defuse(o.Total.Currency.Code())},
		{"amount", o.Total.Decimal()},
		{"refunded", o.Total.Currency.Of(o.AmountRefunded).Decimal()},
		{"net", o.Net().Decimal()},
		{"fulfilled", strconv.FormatBool(o.Fulfilled)},
		{"name", defuse(o.Name)},
		{"email", defuse(o.Email)},
		{"reference", defuse(o.Reference)},
		{"client_reference_id", defuse(o.ClientReferenceID)},
		{"items", defuse(strings.Join(items, ", "))},
		{"shipping_name", defuse(to.Name)},
		{"shipping_phone", defuse(to.Phone)},
		{"shipping_line1", defuse(to.Address.Line1)},
		{"shipping_line2", defuse(to.Address.Line2)},
		{"shipping_city", defuse(to.Address.City)},
		{"shipping_state", defuse(to.Address.State)},
		{"shipping_postal_code", defuse(to.Address.PostalCode)},
		{"shipping_country", defuse(to.Address.Country)},
		{"customer", defuse(o.Customer)},
		{"payment_intent", defuse(o.PaymentIntent)},
		{"checkout_session", defuse(o.CheckoutSession)},
		{"invoice", defuse(o.Invoice)},
		{"subscription", defuse(o.Subscription)},
		{"duplicate_of", defuse(o.DuplicateOf)},
		{"livemode", strconv.FormatBool(o.Livemode)},
	}
}

// formula matches where a spreadsheet could start one: at the beginning of a
// cell, or after a semicolon, which it takes for a separator in much of Europe.
var formula = regexp.MustCompile(`(^|;)([\pZ\pC"]*[-=+@－＝＋＠])`)

// defuse makes text safe to open in a spreadsheet or print in a terminal. It puts the text on one line, and
// adds an apostrophe before anything that could start a formula, so that =1+1 becomes '=1+1.
func defuse[S ~string](value S) string {
	line := text.Line(value)
	if !strings.ContainsAny(line, "-=+@－＝＋＠") {
		return line
	}
	return formula.ReplaceAllString(line, "$1'$2")
}
