package money

import (
	"strings"
	"testing"
)

func TestParseReadsAmountsAsPeopleTypeThem(t *testing.T) {
	for currency, amounts := range map[Currency]map[string]int64{
		"usd": {
			"5": 500, " 5.5\r\n": 550, "12,50": 1250, ".5": 50, "$12.50": 1250, "12.50 usd": 1250, "USD $3": 300,
			"1,234.50": 123450, "1,234,567": 123456700, "0": 0,
		},
		"eur": {"1.234,50 €": 123450, "1\u202f234,5": 123450, "1 234": 123400},
		"chf": {"CHF 1’234.50": 123450},
		"cad": {"$5": 500},
		"inr": {"₹1,23,456.70": 12345670},
		"jpy": {"500": 500, "¥1,000": 1000, "1.000": 1000, "１，０００円": 1000, "500.00": 500},
		"kwd": {"1.250": 1250, "KWD 1,000.250": 1000250, "0,250": 250, "1,25": 1250},
		"isk": {"1.500 kr": 150000, "5": 500},
	} {
		for typed, want := range amounts {
			if got, err := currency.Parse(typed); err != nil || got != currency.Of(want) {
				t.Errorf("%q in %s: got %d, %v; want %d", typed, currency, got.Amount, err, want)
			}
		}
	}
}

func TestParseNeverGuesses(t *testing.T) {
	const twoWays, noAmount, places = "two ways", "not an amount", "decimal places"
	for currency, refusals := range map[Currency]map[string]string{
		"usd": {
			"1,250": twoWays, "1.250": twoWays, "10.000": twoWays, "0.125": places, "": noAmount, "$": noAmount,
			"-5": noAmount, "€5": noAmount, "5 eur": noAmount, "1e3": noAmount, "12 50": noAmount, "1.2.3": noAmount,
			"1,234,56": noAmount, "50%": noAmount, ".": noAmount, "99999999999999999999": "too large",
		},
		"jpy": {"12.5": places},
		"isk": {"12,50": places},
		"kwd": {"1,250": twoWays},
	} {
		for typed, want := range refusals {
			if got, err := currency.Parse(typed); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q in %s: got %d, %v; want an error with %q", typed, currency, got.Amount, err, want)
			}
		}
	}
}

func TestParseReadsWhatStringWrites(t *testing.T) {
	for _, currency := range []Currency{"usd", "eur", "chf", "jpy", "kwd"} {
		for amount := int64(1); amount < 1e11; amount = amount*7 + 3 {
			want := currency.Of(amount)
			for _, written := range []string{want.String(), want.Decimal()} {
				if got, err := currency.Parse(written); err != nil || got != want {
					t.Errorf("%q: got %v, %v", written, got, err)
				}
			}
		}
	}
}
