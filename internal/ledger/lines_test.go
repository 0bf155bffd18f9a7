package ledger

import (
	"testing"

	"paidonce/internal/stripe"
)

func TestALineTellsItsQuantityOnce(t *testing.T) {
	for description, want := range map[stripe.Text]string{
		"Pro":                                   "Pro × 5",
		"5 × Pro":                               "Pro × 5",
		"5 seats × Pro (Tier 1 at $2.00)":       "Pro (Tier 1 at $2.00) × 5",
		"Remaining time on 5 × Pro after 3 May": "Remaining time on 5 × Pro after 3 May",
		"4 × 6 print":                           "4 × 6 print × 5",
		"5 × 7 print":                           "5 × 7 print × 5",
		"":                                      "Item × 5",
	} {
		if have := LineOf(stripe.Item{Description: description, Quantity: 5}, "usd").String(); have != want {
			t.Errorf("five of %q are shown as %q, want %q", description, have, want)
		}
	}
}
