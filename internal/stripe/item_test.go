package stripe

import "testing"

func TestItemSaysItsQuantityOnce(t *testing.T) {
	for given, want := range map[Text]Text{
		"2 × Team (at $25.00 / month)":      "Team (at $25.00 / month)",
		"2 user × Team (at $25.00 / month)": "Team (at $25.00 / month)",
		"2 × 4 plank":                       "2 × 4 plank",
	} {
		if have := (reading{}).newItem(given, nil, 2).Description; have != want {
			t.Errorf("%q reads as %q", given, have)
		}
	}
}
