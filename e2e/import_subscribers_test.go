package e2e

import (
	"testing"

	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

func TestImportReadsSubscribersWithOrWithoutTheirCustomers(t *testing.T) {
	t.Parallel()
	for want, fault := range map[stripe.Text]stripesim.Fault{
		"new@example.com": stripesim.NoFault,
		"old@example.com": stripesim.Forbidden,
	} {
		s := webhooksOnly(t, setup{Key: true})
		s.OnSaleReads(func(r stripesim.Request) stripesim.Fault {
			if r.Params.Get("expand[]") == "data.customer" {
				return fault
			}
			return stripesim.NoFault
		})
		bought := s.Sim.Checkout(stripesim.Checkout{Items: s.monthly("pro"), Buyer: stripesim.Buyer{Email: "old@example.com"}})
		s.Sim.UpdateCustomer(bought.Customer, stripesim.Buyer{Email: "new@example.com"})
		s.importSince(0)
		s.wantNothingSent()
		if have := must(ledger.GetSubscription(s.Read(), stripe.ID(bought.Subscription))).Email; have != want {
			t.Errorf("the subscriber is %s, want %s", have, want)
		}
	}
}
