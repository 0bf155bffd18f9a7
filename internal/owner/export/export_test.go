package export

import (
	"testing"
	"time"

	"paidonce/internal/stripe"
)

func TestFormulasAreDefusedAndOtherTextIsKept(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+44 20": "'+44 20", "-2": "'-2", "@SUM(A1)": "'@SUM(A1)", " =1": "'=1", "＝1": "'＝1",
		"a;=1": "a;'=1", "a\n=1": "a =1", "\t=1": "'=1", "\x1b[2J": "[2J",
		"02134": "'02134", "12E3": "'12E3", "1234567890123456": "'1234567890123456",
		"94110": "94110", "0": "0", "02134-1234": "02134-1234",
		"ada@example.com": "ada@example.com", "order-1": "order-1", "Zoë": "Zoë",
	} {
		if have := defuse(text); have != want {
			t.Errorf("defuse(%q) = %q, want %q", text, have, want)
		}
	}
}

func TestAPeriodIncludesBothDays(t *testing.T) {
	start := stripe.Time(time.Date(2026, 1, 2, 0, 0, 0, 0, time.Local).Unix())
	if f, err := ParsePeriod("2026-01-02", " 2026-1-2 "); err != nil || f.From != start || f.Before != start+86400 {
		t.Errorf("%+v, %v", f, err)
	}
	for _, days := range [][2]string{{"31/01/2026", ""}, {"", "2026-02-30"}, {"2026-02-02", "2026-02-01"}} {
		if _, err := ParsePeriod(days[0], days[1]); err == nil {
			t.Errorf("%q was accepted", days)
		}
	}
}
