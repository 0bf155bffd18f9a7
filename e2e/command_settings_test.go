package e2e

import (
	"testing"
	"time"

	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

func TestACommandKeepsApartWhatTheServerIgnores(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{})
	link := s.Sim.AddPaymentLink(sim.PaymentLink{})
	s.Vars["PAIDONCE_IGNORE"] = link
	s.Restart()
	s.Play(s.Sim.Checkout(sim.Checkout{Link: link}))

	delete(s.Vars, "PAIDONCE_IGNORE")
	wantText(t, s.Run("rebuild").Stdout, "Sales rebuilt: 1")
	s.wantVerdict(verdict{apart: true, never: "."})

	// Once the server runs without the entry, it is meant to be gone.
	s.Restart()
	wantText(t, s.Run("rebuild").Stdout, "Sales rebuilt: 1")
	s.OnlyOrder(ledger.Paid)
}

func TestACommandUsesTheServersGrace(t *testing.T) {
	t.Parallel()
	s := subscriberShop(t, false)
	id := s.Play(s.Sim.Checkout(sim.Checkout{Items: s.monthly("pro")})).Subscription
	s.passTime(time.Minute)
	s.Play(s.Sim.Renew(id, sim.Declined))

	delete(s.Vars, "PAIDONCE_GRACE")
	wantText(t, s.Run("rebuild").Stdout, "Sales rebuilt")
	sub := must(ledger.GetSubscription(s.Read(), stripe.ID(id)))
	wantEqual(t, "the grace", sub.Until.UTC().Sub(sub.PastDueSince.UTC()), 72*time.Hour)
}
