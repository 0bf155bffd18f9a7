package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

// lacks expects a page to hold none of some texts.
func (p adminPage) lacks(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(p.html, text) {
			t.Errorf("%s says %q:\n%s", p.path, text, p.html)
		}
	}
}

func (p adminPage) wantCards(t *testing.T, want int) {
	t.Helper()
	if got := strings.Count(p.html, `<li class="item `); got != want {
		t.Errorf("%s has %d cards, want %d:\n%s", p.path, got, want, p.html)
	}
}

func TestHomeShowsTheDisputesThatAreDueFirst(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	var disputes []string
	for i := range 6 {
		s.Sim.Advance(time.Hour)
		s.Advance(time.Second)
		sale := s.Play(s.sellTo(fmt.Sprint("Buyer ", i), "", ""))
		disputes = append(disputes, s.Play(s.Sim.Dispute(sale.PaymentIntent)).Dispute)
	}
	s.Play(later(s.Sim, s.Sim.UpdateDispute(disputes[0], sim.UnderReview)))

	u := s.adminOwner()
	cards, _, _ := strings.Cut(u.open("/admin").html, "There are more like")
	at := func(i int) int { return strings.Index(cards, fmt.Sprint("Buyer ", i)) }
	if at(1) < 0 || at(2) < at(1) || at(3) < at(2) || at(0) >= 0 {
		t.Errorf("want buyers 1, 2 and 3, in that order:\n%s", cards)
	}
	u.open("/admin/orders/"+disputes[0], "with the bank for review").lacks(t, "Evidence is due")
}

func TestAPaymentSaysWhyItHasNoOrderAndWhatCanBeDone(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	pay := func() string {
		payment := sim.Payment{Description: "Pottery class", Metadata: sim.Metadata{"booking": "b-17"}}
		return s.Play(later(s.Sim, s.Sim.Pay(payment))).PaymentIntent
	}
	kept, refunded, disputed, lost := pay(), pay(), pay(), pay()
	s.Play(s.Sim.Refund(kept, 500))
	s.Play(s.Sim.Refund(refunded, 0))
	s.Play(s.Sim.Dispute(disputed))
	dispute := s.Play(later(s.Sim, s.Sim.Dispute(lost))).Dispute
	s.Play(s.Sim.UpdateDispute(dispute, sim.Lost))

	u := s.adminOwner()
	u.open("/admin/payments/"+kept, "no metadata.order_id", "Pottery class", "booking", "b-17", "fulfilled like any other")
	for id, why := range map[string]string{refunded: "was refunded", disputed: "is disputed", lost: "was charged back"} {
		u.open("/admin/payments/"+id, why, "no metadata.order_id").lacks(t, "like any other", "Make an order of it")
	}
	if open := s.OpenAlerts(alert.Unmatched); len(open) != 1 || open[0].About != kept {
		t.Errorf("the owner is asked to make orders of %+v", open)
	}
}

func TestGivingUpOnOrderPaidIsPlainToSee(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Vars: onlyOwnerRetries})
	s.refuseCallbacks()
	sale := s.sellTo("Ada Sample", "", "")
	s.Deliver(sale.Events...)
	s.waitUntilStuck(1)

	const warning = "your app was never told"
	u, path := s.adminOwner(), "/admin/orders/"+sale.PaymentIntent
	u.press(u.open(path, "The buyer has paid, and gets nothing"), "Give up on it", warning, "App not told")
	u.open("/admin", warning, "Ada Sample").lacks(t, "All is well")

	s.Advance(8 * 24 * time.Hour)
	s.App.SetFault(nil)
	u = s.adminOwner()
	u.open("/admin", "All is well")
	u.press(u.open(path, warning), "Send it now")
	s.Drain()
	u.open(path, "Delivered").lacks(t, warning, "App not told")
}

func TestHomeKeepsTheSetUpStepsUntilASaleComes(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.Sim.Checkout(sim.Checkout{Setup: true}))
	u := s.adminOwner()
	u.open("/admin", "Next: ", "none has brought a sale yet", "saves a card and sells nothing").lacks(t, "All is well")
	ignored := s.Sim.Events().First("checkout.session.completed")
	u.open("/admin/events/"+ignored.ID, "This cannot be replayed. It would only be ignored again.")

	s.Play(s.sellTo("", "", ""))
	u.open("/admin", "All is well").lacks(t, "Next: ")
}

func TestMessagesSayWhyTheyWait(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Vars: onlyOwnerRetries})
	s.refuseCallbacks()
	partly, disputed := s.sellTo("", "", ""), s.sellTo("", "", "")
	s.Deliver(eventsOf(partly, later(s.Sim, disputed))...)
	s.waitUntilStuck(2)
	s.Deliver(eventsOf(s.Sim.Refund(partly.PaymentIntent, 500), s.Sim.Dispute(disputed.PaymentIntent))...)
	s.WaitFor("the later messages", func() bool { return len(s.Messages()) == 4 })

	u := s.adminOwner()
	u.open("/admin/messages", ">Failing<", ">Held until paid<", ">Waits its turn<")
	u.open("/admin/messages/"+s.Messages(outbox.OrderRefunded)[0].ID, "cannot be sent from here", "the earlier message")
	u.open("/admin/orders", "Partly refunded", "$5.00 back")
}

func TestStuckWorkIsOneCardForEachSale(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true, Vars: onlyOwnerRetries})
	s.OnSaleReads(shoptest.Always(sim.Forbidden))
	for _, name := range []string{"Ada Sample", "Bo Sample"} {
		s.Deliver(s.sellTo(name, "", "").Events...)
	}
	s.WaitFor("the events to fail", func() bool {
		for _, j := range s.AllJobs() {
			if j.Attempts == 0 {
				return false
			}
		}
		return true
	})
	s.KeepTrying(61 * time.Minute)

	u := s.adminOwner()
	u.open("/admin/events", ">Failing<")
	u.open("/admin", "Ada Sample</bdi> · $20.00", "Bo Sample</bdi> · $20.00")
	stuck := u.open("/admin/stuck", "From Stripe: Checkout completed", "From Stripe: Payment succeeded")
	stuck.wantCards(t, 2)

	s.OnSaleReads(shoptest.Always(sim.NoFault))
	u.press(stuck, "Retry now", "0 failed again").wantCards(t, 1)
	if orders := s.Orders(); len(orders) != 1 || !orders[0].Fulfilled {
		t.Errorf("after one card was retried, the orders are %+v", orders)
	}
}

func TestAStuckMailAndCallbackShareACard(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Mail: true, Vars: onlyOwnerRetries})
	s.refuseCallbacks()
	s.SMTP.SetFault(func(string) int { return 550 })
	s.Deliver(s.sellTo("Ada Sample", "", "").Events...)
	s.waitUntilStuck(2)
	s.KeepTrying(61 * time.Minute)
	s.adminOwner().open("/admin", "Receipt to the buyer", "To your app: Order paid", "may have got nothing").wantCards(t, 1)
}

func TestSubscriptionChangesSayWhatChanged(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		price := func(key string) string {
			return s.Sim.AddPrice(sim.Price{Name: "Tea club", LookupKey: key, Amount: 1500, Interval: sim.Monthly})
		}
		small, large := price("small"), price("large")
		id := s.Play(later(s.Sim, s.Sim.Subscribe(sim.Subscription{Items: []sim.Item{{Price: small}}}))).Subscription
		s.Play(later(s.Sim, s.Sim.Renew(id, sim.Succeeds)))
		s.Play(later(s.Sim, s.Sim.ChangeSubscription(id, sim.Item{Price: small, Quantity: 3})))
		s.Play(later(s.Sim, s.Sim.ChangeSubscription(id, sim.Item{Price: large})))
		s.Play(later(s.Sim, s.Sim.CancelAtPeriodEnd(id, true)))
		s.Play(later(s.Sim, s.Sim.CancelAtPeriodEnd(id, false)))
		s.Play(later(s.Sim, s.Sim.PauseCollection(id, sim.PauseVoid, 0)))
		s.Play(later(s.Sim, s.Sim.CancelSubscription(id)))

		u := s.adminOwner()
		for _, path := range []string{"/admin/subscriptions/" + id, "/admin/messages", "/admin/events"} {
			u.open(path, "now runs until", "a quantity of 1 to 3", "moved to the plan large", "was set to end on",
				"is no longer set to end", "had its payments paused", "went from active to canceled")
		}
	})
}

func TestPagesShowCommandsAsCode(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Write(func(tx *db.Tx) error {
		return alert.Board{}.Raise(tx, alert.Alert{Kind: alert.CatchUp, Text: "Run `paidonce import <now>`.", ShowAt: tx.Now})
	})
	u := s.adminOwner()
	u.open("/admin", "<code>paidonce import &lt;now&gt;</code>").lacks(t, "`")
	refused := u.send(http.MethodPost, "/admin/sources/accept", "/admin", map[string][]string{"source": {"nobody"}})
	wantText(t, refused.html, "<code>paidonce sources</code>")
}

func TestADuplicateThatWasFulfilledIsNotOfferedForFulfilment(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	first := s.Play(later(s.Sim, s.sellTo("", "", "order-1")))
	second := s.sellTo("", "", "order-1")
	s.Deliver(second.Events.First("payment_intent.succeeded"))
	s.Drain()
	u, path := s.adminOwner(), "/admin/payments/"+second.PaymentIntent
	u.press(u.open(path), "Make an order of it")
	s.Play(second)

	u.open("/admin/orders/"+first.PaymentIntent, "This order is the first payment", `href="/admin/orders/ord_`+second.PaymentIntent)
	page := u.open(path, "Both were fulfilled")
	page.lacks(t, "Fulfil this order")
	u.press(page, "Count it as paid", "now counts as paid").lacks(t, "Paid twice")
	if paid := s.Messages(outbox.OrderPaid); len(paid) != 2 {
		t.Errorf("the app had order.paid %d times, want twice", len(paid))
	}
}
