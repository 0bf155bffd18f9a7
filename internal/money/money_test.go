package money

import "testing"

func TestAmountsFollowStripesDecimals(t *testing.T) {
	for _, c := range []struct {
		money         Money
		text, decimal string
	}{
		{Money{123456789, "usd"}, "$1,234,567.89", "1234567.89"},
		{Money{5, "eur"}, "€0.05", "0.05"},
		{Money{0, "gbp"}, "£0.00", "0.00"},
		{Money{-1050, "usd"}, "-$10.50", "-10.50"},
		{Money{1000, "jpy"}, "¥1,000", "1000"},
		{Money{500, "mga"}, "MGA 500", "500"},
		{Money{1250, "kwd"}, "KWD 1.250", "1.250"},
		{Money{150000, "isk"}, "ISK 1,500", "1500"},
		{Money{150050, "huf"}, "HUF 1,500.50", "1500.50"},
	} {
		if text, decimal := c.money.String(), c.money.Decimal(); text != c.text || decimal != c.decimal {
			t.Errorf("%d %s = %q and %q, want %q and %q", c.money.Amount, c.money.Currency, text, decimal, c.text, c.decimal)
		}
	}
}
