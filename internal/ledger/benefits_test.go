package ledger

import (
	"testing"

	"paidonce/internal/ledger/declaration"
	"paidonce/internal/stripe"
)

func TestJoiningSalesBringsNoReplacedKeyBack(t *testing.T) {
	licensed := map[stripe.ID]declaration.Values{"price_1": {declaration.LicenseKey: "3"}}
	order := benefitFacts{Declared: declared{Prices: licensed}}
	subscription := benefitFacts{Declared: declared{Current: licensed}, Replaced: map[string]int{"lic_1": 2}, Told: "a", Revision: 3}
	for _, f := range []benefitFacts{order.merge(subscription), subscription.merge(order)} {
		if f.Replaced["lic_1"] != 2 || f.Told != "a" || f.Revision != 3 || f.Declared.Prices == nil || f.Declared.Current == nil {
			t.Errorf("the joined sale has %+v", f)
		}
	}
}
