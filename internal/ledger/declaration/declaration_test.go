package declaration

import (
	"fmt"
	"maps"
	"testing"
	"time"
)

// check expects each value to be read as a text says, or to be refused if that is empty.
func check[T any](t *testing.T, parse func(string) (T, error), want map[string]string) {
	t.Helper()
	for value, text := range want {
		got, err := parse(value)
		if (err != nil) != (text == "") || err == nil && fmt.Sprint(got) != text {
			t.Errorf("%q is read as %v with error %v, want %q", value, got, err, text)
		}
	}
}

func TestCreditsAsPeopleTypeThem(t *testing.T) {
	check(t, ParseCredits, map[string]string{
		"10 hours": "{10 hours}", ` "10  Hours" `: "{10 hours}", "1 hour": "{1 hours}", "10h": "{10 hours}",
		"1000": "{1000 credits}", "1,000 API calls": "{1000 api calls}", "10 000": "{10000 credits}",
		"1.5 hours": "{1.5 hours}", "1,25 Stunden": "{1.25 stunden}", "5 gpt-4 calls": "{5 gpt-4 calls}", "none": "{0 }",
		"ten hours": "", "-5": "", "1.000": "", "0.125": "", "10k": "", "$10": "", "10 hours, 5 lessons": "",
		"10 hours and 5 lessons": "", "99999999999999999999": "", "1.2.3": "",
	})
}

func TestOtherValuesAsPeopleTypeThem(t *testing.T) {
	check(t, ParseExpiry, map[string]string{
		"90d": "{false 0 0 90}", "90 Days": "{false 0 0 90}", "2w": "{false 0 0 14}", "6 months": "{false 0 6 0}",
		"1y": "{false 1 0 0}", "Period": "{true 0 0 0}", "never": "{false 0 0 0}", "90": "", "6m": "", "soon": "",
	})
	check(t, ParseDevices, map[string]string{
		"3": "3", "3 Devices": "3", " UNLIMITED": "1000000000", "0": "0", "three": "", "2.5": "", "-1": "",
	})
	check(t, ParseFiles, map[string]string{
		"book.pdf, My Book.epub,":          "[{book.pdf } {My Book.epub }]",
		"\"a.pdf\";\r\n\"b.pdf\", a.pdf":   "[{a.pdf } {b.pdf }]",
		"https://x.test/a,b.zip?k=1, c.md": "[{a,b.zip https://x.test/a,b.zip?k=1} {c.md }]",
		"https://x.test/a,https://y.test/": "[{a https://x.test/a} {y.test https://y.test/}]",
		"http://x.test/a":                  "", "../book.pdf": "", "x.test/book.pdf": "", ",": "",
	})
}

func TestKeysAsPeopleTypeThem(t *testing.T) {
	got := In(map[string]string{
		" Paidonce-Licence": "3", "paidonce_credit": "1", "paidonce_credits": " 2 ", "paidonce_files": " ",
		"paidonce_request": "x", "credits": "9",
	})
	if want := (Values{LicenseKey: "3", CreditsKey: "2"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMonthAfterTheLastOfJanuaryIsInFebruary(t *testing.T) {
	got := Expiry{Months: 1}.After(time.Date(2027, 1, 31, 9, 0, 0, 0, time.UTC))
	if want := time.Date(2027, 2, 28, 9, 0, 0, 0, time.UTC); !got.Equal(want) {
		t.Errorf("got %v", got)
	}
}

func TestLargeAmountsDoNotOverflow(t *testing.T) {
	if got := MaxAmount.Times(1<<40).Share(1<<50, 1<<52); got != MaxAmount/4 {
		t.Errorf("got %v", got)
	}
}
