package mask

import (
	"strings"
	"testing"
)

func TestSecretsAreHiddenWhereverTheyOccur(t *testing.T) {
	shown, err := JSON([]byte(`{"id":"pi_1","client_secret":"LEAK","secret":{"a":["LEAK"]},"password":null,"amount":2000,
		"client\u005fsecret":"LEAK","note":"use pi_1_secret_LEAK or sk_test_LEAK, whsec_LEAK==","pi_2_secret_LEAK":1,
		"list":["secret","kept"],"receipt_url":"https:\/\/pay.stripe.com\/receipts\/LEAK",
		"next_action":{"url":"https://user:LEAK@bank.example.com?s=LEAK"},"text":"see https://invoice.stripe.com/i/LEAK today"}`))
	if err != nil || strings.Contains(shown, "LEAK") {
		t.Fatalf("%v\n%s", err, shown)
	}
	for _, kept := range []string{`"id": "pi_1"`, `"amount": 2000`, `"password": null`, `"kept"`, "https://pay.stripe.com/[hidden]", "[hidden] today"} {
		if !strings.Contains(shown, kept) {
			t.Errorf("want %s in:\n%s", kept, shown)
		}
	}
}

func TestADeepBodyIsCutShort(t *testing.T) {
	shown, err := JSON([]byte(strings.Repeat("[", 9000) + strings.Repeat("]", 9000)))
	if err != nil || len(shown) > maxShown+100 || !strings.Contains(shown, "too long") {
		t.Fatalf("%d bytes, %v", len(shown), err)
	}
}
