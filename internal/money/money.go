// Package money holds amounts as Stripe does and writes them for people.
package money

import (
	"slices"
	"strconv"
	"strings"
)

// Currency is an ISO 4217 code in lower case, as Stripe sends it.
type Currency string

// Money is an amount in the unit that Stripe's API uses for its currency.
type Money struct {
	Amount   int64    `json:"amount"`
	Currency Currency `json:"currency"`
}

// Stripe's own lists. They differ from ISO 4217, and so from currency libraries.
var (
	zeroDecimal  = []Currency{"bif", "clp", "djf", "gnf", "jpy", "kmf", "krw", "mga", "pyg", "rwf", "vnd", "vuv", "xaf", "xof", "xpf"}
	threeDecimal = []Currency{"bhd", "jod", "kwd", "omr", "tnd"}
	// These have no minor unit any more, but the API still counts hundredths.
	wholeUnits = []Currency{"isk", "ugx"}
)

// Only signs that a reader anywhere takes for one currency.
var signs = map[Currency]string{"usd": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "krw": "₩"}

// Of returns an amount of this currency.
func (c Currency) Of(amount int64) Money { return Money{amount, c} }

// Code returns the currency as people write it: USD.
func (c Currency) Code() string { return strings.ToUpper(string(c)) }

func (c Currency) decimals() int {
	switch {
	case slices.Contains(zeroDecimal, c):
		return 0
	case slices.Contains(threeDecimal, c):
		return 3
	}
	return 2
}

// Decimal returns the amount in major units for a program to read: -1234.50.
func (m Money) Decimal() string {
	minus, whole, fraction := m.parts()
	return minus + whole + fraction
}

// String returns the amount for a person to read: $1,234.50, ¥1,000, KWD 1.250.
func (m Money) String() string {
	minus, whole, fraction := m.parts()
	for i := len(whole) - 3; i > 0; i -= 3 {
		whole = whole[:i] + "," + whole[i:]
	}
	sign, ok := signs[m.Currency]
	if !ok && m.Currency != "" {
		sign = m.Currency.Code() + " "
	}
	return minus + sign + whole + fraction
}

func (m Money) parts() (minus, whole, fraction string) {
	digits, negative := strings.CutPrefix(strconv.FormatInt(m.Amount, 10), "-")
	if negative {
		minus = "-"
	}
	decimals := m.Currency.decimals()
	digits = strings.Repeat("0", max(0, decimals+1-len(digits))) + digits
	whole, fraction = digits[:len(digits)-decimals], digits[len(digits)-decimals:]
	if fraction == "" || fraction == "00" && slices.Contains(wholeUnits, m.Currency) {
		return minus, whole, ""
	}
	return minus, whole, "." + fraction
}
