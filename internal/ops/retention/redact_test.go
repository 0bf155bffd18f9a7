package retention

import (
	"slices"
	"testing"
)

func TestStringsAreTheSameWithAndWithoutEscapes(t *testing.T) {
	want := []string{"to", "buyer@example.com", "", "n", "ids", "pi_1"}
	for _, body := range []string{
		`{"to": "buyer@example.com", "": null, "n": 1, "ids": ["pi_1"]}`,
		`{"to": "buyer\u0040example.com", "": null, "n": 1, "ids": ["pi\u005f1"]}`,
	} {
		if got := slices.Collect(stringsOf([]byte(body))); !slices.Equal(got, want) {
			t.Errorf("%s has %q", body, got)
		}
	}
}
