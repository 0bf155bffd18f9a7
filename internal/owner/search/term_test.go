package search

import "testing"

func TestCleanFindsTheTermInWhatWasPasted(t *testing.T) {
	for want, pasted := range map[string][]string{
		"ada+x@example.com": {" ada+x@example.com\r\n", `"Ada Sample" <ada+x@example.com>`, "MAILTO:ada%2Bx@example.com?subject=Hi",
			"<mailto:ada+x@example.com>", "\u202aada+x@example.com\u202c.", "“ada+x@example.com”"},
		"pi_3AbCdEfGh": {"Pi_3AbCdEfGh", "`pi_3AbCdEfGh`,", "pi_3AbCdEfGh_secret_xyz", "dashboard.stripe.com/payments/pi_3AbCdEfGh",
			"https://dashboard.stripe.com/acct_1AbCdEfGh/test/payments/pi_3AbCdEfGh?tab=events#top"},
		"1042":       {"#1042"},
		"Ada Sample": {"  Ada \u00a0Sample "},
		"":           {" \t", `""`},
	} {
		for _, text := range pasted {
			if have := Clean(text); have != want {
				t.Errorf("Clean(%q) = %q, want %q", text, have, want)
			}
		}
	}
}
