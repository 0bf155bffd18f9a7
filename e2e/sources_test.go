package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

func (s *testShop) wantVerdict(want verdict) {
	s.T.Helper()
	if err := want.check(s.Read()); err != nil {
		s.T.Errorf("%v", err)
	}
}

func TestTheOwnerDecidesOnASource(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		const sales = 40 // more than one batch
		s := webhooksOnly(t, setup{Key: key, Mail: true})
		var last sim.Result
		for i := range sales {
			last = wooPayment(s.Sim, fmt.Sprint(i))
			s.Deliver(last.Events...)
		}
		s.Drain()
		s.wantVerdict(verdict{alerts: "source", apart: true, never: "."})
		if mails := must(db.All(s.Read(), db.Self[string], `SELECT kind FROM mails`)); fmt.Sprint(mails) != "[digest]" {
			t.Errorf("the mails are %v, want one to the owner", mails)
		}

		owner := s.adminOwner()
		owner.open("/admin/search?q=woo@example.com", "Another app’s", wooSite)
		owner.open("/admin/payments/"+last.PaymentIntent, "belongs to", wooSite)
		wantText(t, s.Run("orders", last.PaymentIntent).Stdout, wooSite, "kept apart")
		wantText(t, s.Run("sources").Stdout, wooSite, "undecided", "40")
		wantText(t, s.Run("sources", "accept", "nobody").Stderr, "No sale has come from")

		owner.press(owner.open("/admin", wooSite), "Ignore them", "is ignored")
		s.Play(wooPayment(s.Sim, "another"))
		s.wantVerdict(verdict{apart: true, never: "."})

		wantText(t, s.Run("sources", "accept", " WOO.example.com/").Stdout, "is accepted")
		s.Restart()
		s.Drain()
		all := verdict{orders: strings.TrimSpace(strings.Repeat("paid ", sales+1)), paid: sales + 1}
		s.wantVerdict(all)

		// Changing one's mind takes the orders away and brings them back, and tells nobody twice.
		owner = s.adminOwner()
		owner.press(owner.open("/admin/sources"), "Ignore them", "is ignored")
		s.Drain()
		s.wantVerdict(verdict{paid: all.paid, apart: true})
		owner.press(owner.open("/admin/sources", "Kept apart"), "Accept its sales", "is accepted")
		s.Drain()
		s.wantVerdict(all)
	})
}

func TestAnotherAppsReferenceIsNotAlreadyPaid(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.Play(wooPayment(s.Sim, "1001"))
	status, body := s.Call(http.MethodPost, "/api/payment_intents", `{"reference": "1001", "amount": 4900, "currency": "usd"}`)
	if status >= 300 {
		t.Errorf("got %d %s", status, body)
	}
}

func TestAMarkThatComesLateTakesTheOrderAway(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	sale := s.Sim.Checkout(sim.Checkout{Application: ghostApp})
	s.Play(sim.Result{Events: sale.Events.Only("checkout.session.completed")})
	s.Play(sale)
	s.rebuild(false)
	s.wantVerdict(verdict{paid: 1, alerts: "source", apart: true})
}

func TestAnErasureReachesAnotherAppsSale(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	sale := s.Play(wooPayment(s.Sim, "1001"))
	wantText(t, s.Run("erase", "woo@example.com").Stdout, "Erased")
	s.Play(s.Sim.Refund(sale.PaymentIntent, 0))
	s.wantVerdict(verdict{alerts: "source", apart: true})
	if kept := fmt.Sprint(s.dump("other_sales", "sales")); strings.Contains(kept, "woo@example.com") {
		t.Errorf("the address is still in %s", kept)
	}
}

func TestAListedPaymentLinkIsIgnored(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		link := s.Sim.AddPaymentLink(sim.PaymentLink{})
		s.Vars["PAIDONCE_IGNORE"] = " price_other, " + link
		s.Restart()
		s.Play(s.Sim.Checkout(sim.Checkout{Link: link}))
		s.wantVerdict(verdict{apart: true, never: "."})
		wantText(t, s.Run("sources", "accept", link).Stderr, "PAIDONCE_IGNORE")
	})
}

func TestBothOrdersShowTheAdviceOnADuplicate(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	first := s.Play(s.Sim.Pay(sim.Payment{Amount: 3000, OrderID: "7"}))
	second := s.Play(s.Sim.Pay(sim.Payment{Amount: 7000, OrderID: "7"}))
	for _, payment := range []string{first.PaymentIntent, second.PaymentIntent} {
		wantText(t, s.Run("orders", payment).Stdout, "The amounts differ")
	}
}

// asReleased makes the stored sales look as the released version left them, which read none of these fields.
func (s *testShop) asReleased() {
	s.exec(`UPDATE sales SET facts = json_remove(facts, '$.marks', '$.apart', '$.context', '$.told.screened')`,
		`DELETE FROM sources`, `DELETE FROM dependencies`)
}

func TestAnUpgradeKeepsASourceThatHasFulfilledOrders(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		s.Write(func(tx *db.Tx) error { return s.Ledger.DecideSource(tx, ghostApp, ledger.Accepted) })
		s.Write(func(tx *db.Tx) error { return s.Ledger.DecideSource(tx, "ca_never_paid", ledger.Accepted) })
		s.Play(s.Sim.Pay(sim.Payment{OrderID: "1", Application: ghostApp, Outcome: sim.Processing}))
		s.Play(s.Sim.Pay(sim.Payment{OrderID: "2", Application: "ca_never_paid", Outcome: sim.Processing}))
		s.Play(s.Sim.Pay(sim.Payment{OrderID: "3", Application: ghostApp}))
		s.asReleased()

		// A sale arrives before the rebuild has come to the fulfilled one.
		s.exec(`UPDATE rebuild SET phase = 'sales', position = -1`)
		s.Play(s.Sim.Pay(sim.Payment{OrderID: "4", Application: ghostApp}))
		s.wantVerdict(verdict{orders: "paid pending pending", paid: 1, apart: true})

		s.rebuild(false)
		s.Drain()
		s.wantVerdict(verdict{orders: "paid paid pending", paid: 2, alerts: "source", apart: true, says: "ca_never_paid"})
	})
}

func TestARebuildLiftsAnOldDuplicateAndSendsNothing(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		link := s.Sim.AddPaymentLink(sim.PaymentLink{Metadata: sim.Metadata{"order_id": "7"}})
		first := s.Play(s.Sim.Checkout(sim.Checkout{Link: link, Buyer: buyerAt("a@example.com")}))
		second := s.Play(s.Sim.Checkout(sim.Checkout{Link: link, Buyer: buyerAt("b@example.com")}))
		sale := s.OrderOf(second.Session).Sale
		s.exec(fmt.Sprintf(`UPDATE sales SET facts = json_set(json_remove(facts, '$.told'), '$.duplicate_of', '%s') WHERE seq = %d`,
			s.OrderOf(first.Session).ID, sale), fmt.Sprintf(`DELETE FROM messages WHERE sale = %d`, sale))

		s.rebuild(false)
		s.Play(s.Sim.Refund(second.PaymentIntent, 1))
		s.wantVerdict(verdict{orders: "paid paid-1", paid: 1, alerts: "unfulfilled", says: "and is none"})
		must(s.Actions().Fulfil(t.Context(), sale))
		s.wantVerdict(verdict{orders: "paid paid-1", paid: 2})
	})
}

func TestAnInquiryThatBecomesAChargebackIsNewsAgain(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		dispute := s.Play(later(s.Sim, s.Sim.Inquiry(s.Play(s.Sim.Pay(sim.Payment{OrderID: "7"})).PaymentIntent))).Dispute
		must(s.Actions().Dismiss(t.Context(), alert.Dispute.For(dispute)))
		s.Play(later(s.Sim, s.Sim.UpdateDispute(dispute, sim.WarningUnderReview)))
		s.wantVerdict(verdict{orders: "disputed", paid: 1})

		s.Play(later(s.Sim, s.Sim.UpdateDispute(dispute, sim.NeedsResponse)))
		s.wantVerdict(verdict{orders: "disputed", paid: 1, alerts: "dispute", says: "Send your evidence"})
		s.Play(s.Sim.UpdateDispute(dispute, sim.UnderReview))
		if open := s.OpenAlerts(alert.Dispute); len(open) != 1 || open[0].Deadline != 0 {
			t.Errorf("under review, the alerts are %+v", open)
		}
	})
}

func TestAFailureMailGoesOnlyToABuyerWhoCanStillPay(t *testing.T) {
	buyer := buyerAt("buyer@example.com")
	failedRenewal := func(s *sim.Stripe) (id string, events sim.Events) {
		sub := later(s, s.Subscribe(sim.Subscription{Items: membership(s), Buyer: buyer}))
		return sub.Subscription, eventsOf(sub, later(s, s.Renew(sub.Subscription, sim.Declined)))
	}
	for name, c := range map[string]struct {
		play func(s *sim.Stripe) sim.Events
		sent int
	}{
		"the subscription has ended": {func(s *sim.Stripe) sim.Events {
			id, events := failedRenewal(s)
			return append(events, s.CancelSubscription(id).Events...)
		}, 0},
		"they subscribed again": {func(s *sim.Stripe) sim.Events {
			items := membership(s)
			failed := s.Subscribe(sim.Subscription{Items: items, Buyer: buyer, Outcome: sim.Declined})
			return eventsOf(failed, s.Subscribe(sim.Subscription{Items: items, Buyer: buyer}))
		}, 0},
		"they bought something else": {func(s *sim.Stripe) sim.Events {
			_, events := failedRenewal(s)
			return append(events, s.Checkout(sim.Checkout{Buyer: buyer}).Events...)
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			eachKeyMode(t, func(t *testing.T, key bool) {
				s := webhooksOnly(t, setup{Key: key, Mail: true})
				s.Deliver(c.play(s.Sim)...)
				count := func(query string, args ...any) int { return must(db.Value[int](s.Read(), query, args...)) }
				s.WaitFor("the events", func() bool { return count(`SELECT count(*) FROM events WHERE state = 'pending'`) == 0 })
				s.Advance(2 * time.Hour)
				s.WaitFor("the mails", func() bool { return count(`SELECT count(*) FROM mails WHERE state = 'owed'`) == 0 })
				if sent := count(`SELECT count(*) FROM mails WHERE kind = ? AND state = 'sent'`, outbox.FailureNotice); sent != c.sent {
					t.Errorf("%d failure notices were sent, want %d", sent, c.sent)
				}
				for _, m := range s.SMTP.Accepted() {
					if strings.Contains(m.Subject, "did not go through") {
						sale := must(db.Value[int64](s.Read(), `SELECT sale FROM mails WHERE kind = ?`, outbox.FailureNotice))
						page := must(ledger.ObjectsOf(s.Read(), sale)).Invoices[0].PayURL
						wantText(t, m.Text, "https://", string(page))
					}
				}
			})
		})
	}
}
