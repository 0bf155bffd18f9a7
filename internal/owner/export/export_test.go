package export

import "testing"

func TestFormulasAreDefusedAndOtherTextIsKept(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+44 20": "'+44 20", "-2": "'-2", "@SUM(A1)": "'@SUM(A1)", " =1": "'=1", "＝1": "'＝1",
		"a;=1": "a;'=1", "a\n=1": "a =1", "\t=1": "'=1", "\x1b[2J": "[2J",
		"ada@example.com": "ada@example.com", "order-1": "order-1", "Zoë": "Zoë",
	} {
		if have := defuse(text); have != want {
			t.Errorf("defuse(%q) = %q, want %q", text, have, want)
		}
	}
}

func TestFilterIncludesBothDays(t *testing.T) {
	if f, err := Filter("", "1970-01-02", " 1970-1-2 "); err != nil || f.From != 86400 || f.Before != 2*86400 {
		t.Errorf("%+v, %v", f, err)
	}
	for _, days := range [][2]string{{"31/01/2026", ""}, {"", "2026-02-30"}, {"2026-02-02", "2026-02-01"}} {
		if _, err := Filter("", days[0], days[1]); err == nil {
			t.Errorf("%q was accepted", days)
		}
	}
}
