package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/ledger/access"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/search"
	"paidonce/internal/stripe"
)

const (
	checkoutCompleted   = "checkout.session.completed"
	subscriptionCreated = "customer.subscription.created"
	subscriptionUpdated = "customer.subscription.updated"
	invoicePaid         = "invoice.paid"
)

// unique returns a name that no earlier story in this shop has used.
func (s *testShop) unique(prefix string) string { return fmt.Sprint(prefix, len(s.Sim.Events())) }

func (s *testShop) wantDenied(question string, want ledger.Denial) {
	s.T.Helper()
	if answer := get[access.Answer](s, "/api/access?"+question); answer.Active || answer.Reason != want {
		s.T.Errorf("access for %s is %+v, want none because of %s", question, answer, want)
	}
}

// changes returns what the app was told of a subscription, oldest first.
func (s *testShop) changes(id string) (told []ledger.Subscription) {
	for _, m := range s.Messages(outbox.SubscriptionChanged) {
		var sub ledger.Subscription
		if err := json.Unmarshal(m.Data, &sub); err != nil {
			s.T.Fatalf("read message %s: %v", m.ID, err)
		}
		if sub.ID == stripe.ID(id) {
			told = append(told, sub)
		}
	}
	return told
}

func (s *testShop) lastChange(id string) ledger.Subscription {
	told := s.changes(id)
	return told[len(told)-1]
}

func TestCaseRenewalSaysWhoseItIs(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		first := s.Sim.Checkout(sim.Checkout{
			Items: s.monthly(""), ClientReferenceID: "user_7", OrderID: s.unique("cart-"),
			Metadata:             sim.Metadata{"campaign": "spring", "team": "old"},
			SubscriptionMetadata: sim.Metadata{"team": "blue", "order_id": "never"},
		})
		renewal := s.Sim.Renew(first.Subscription, sim.Succeeds)
		events := append(first.Events.Only(checkoutCompleted, subscriptionCreated), renewal.Events.First(invoicePaid))
		return events, func() {
			o := s.OrderOf(renewal.Invoice)
			s.wantPaidOnce(o)
			wantEqual(s.T, "client_reference_id", o.ClientReferenceID, "user_7")
			wantEqual(s.T, "reference", o.Reference, "")
			wantEqual(s.T, "metadata", fmt.Sprint(o.Metadata), "map[campaign:spring team:blue]")
			told := must(outbox.MessagesOf(s.Read(), o.Sale))
			wantText(s.T, string(told[len(told)-1].Data), `"client_reference_id":"user_7"`)
		}
	})
}

func TestCaseSubscriptionWithoutACheckoutNamesItsBuyer(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		user := s.unique("user_")
		first := s.Sim.Subscribe(sim.Subscription{Items: s.monthly(""), Metadata: sim.Metadata{"client_reference_id": user}})
		renewal := s.Sim.Renew(first.Subscription, sim.Succeeds)
		return append(first.Events.Only(invoicePaid), renewal.Events.Only(invoicePaid, subscriptionUpdated)...), func() {
			s.wantGrants("client_reference_id="+user, 1)
			for _, invoice := range []string{first.Invoice, renewal.Invoice} {
				wantEqual(s.T, "client_reference_id", string(s.OrderOf(invoice).ClientReferenceID), user)
			}
		}
	})
}

func TestCaseSubscriberChangesTheirEmail(t *testing.T) {
	for _, news := range []string{"customer.updated", invoicePaid} {
		t.Run(news, func(t *testing.T) {
			inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
				old, surname := s.unique("old")+"@example.com", s.unique("Moved")+"x"
				current := surname + "@example.com"
				first := s.Sim.Checkout(sim.Checkout{Items: s.monthly(""), Buyer: sim.Buyer{Email: old, Name: "Sample Buyer"}})
				s.Sim.Advance(time.Second)
				moved := s.Sim.UpdateCustomer(first.Customer, sim.Buyer{Email: current, Name: "Sample " + surname})
				s.Sim.Advance(time.Second)
				later := append(moved.Events, s.Sim.Renew(first.Subscription, sim.Succeeds).Events...)
				return append(first.Events.Only(checkoutCompleted, subscriptionUpdated), later.First(news)), func() {
					s.wantGrants("email="+current, 1)
					s.wantGrants("email="+old, 0)
					for _, term := range []string{current, surname} {
						wantEqual(s.T, "subscriptions found by "+term, len(must(search.Find(s.Read(), term)).Subscriptions), 1)
					}
				}
			})
		})
	}
}

func TestCaseAnInvoiceHasItsPricesPlan(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	price := s.Sim.AddPrice(sim.Price{LookupKey: "lifetime", Amount: 9900})
	invoice := s.Sim.Invoice(sim.Invoice{Items: []sim.Item{{Price: price}}})
	s.Play(s.Sim.PayInvoice(invoice.Invoice, sim.Succeeds))
	wantText(t, string(s.Messages(outbox.OrderPaid)[0].Data), `"plan":"lifetime"`)
	s.wantGrants("plan=lifetime&customer="+invoice.Customer, 1)
}

func TestCaseARenewalHasItsSubscriptionsPlanAndName(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		plan := s.unique("team_")
		price := s.Sim.AddPrice(sim.Price{Name: "Team Plan", LookupKey: plan, Amount: 900, Interval: sim.Yearly})
		first := s.Sim.Subscribe(sim.Subscription{Items: []sim.Item{{Price: price, Quantity: 3}}})
		renewal := s.Sim.Renew(first.Subscription, sim.Succeeds)
		return renewal.Events.Only(invoicePaid, subscriptionUpdated), func() {
			wantEqual(s.T, "the order's plan", string(s.OrderOf(renewal.Invoice).Items[0].Plan), plan)
			sub := s.subscription(first.Subscription)
			wantEqual(s.T, "the item", fmt.Sprint(sub.Items[0].Name, " ", *sub.Items[0].Amount, " ", sub.Interval), "Team Plan 2700 year")
		}
	})
}

func TestCaseLookupKeyMovesToADearerPrice(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		plan := s.unique("pro_")
		first := s.Sim.Subscribe(sim.Subscription{Items: s.monthly(plan)})
		s.Sim.Advance(time.Second)
		s.Sim.MoveLookupKey(plan, s.monthly("")[0].Price)
		s.Sim.Advance(time.Second)
		renewal := s.Sim.Renew(first.Subscription, sim.Succeeds)
		return append(first.Events.Only(subscriptionCreated), renewal.Events.Only(invoicePaid, subscriptionUpdated)...), func() {
			s.wantGrants("plan="+plan+"&customer="+first.Customer, 1)
			wantEqual(s.T, "the order's plan", string(s.OrderOf(renewal.Invoice).Items[0].Plan), plan)
			wantEqual(s.T, "the plan that the app knows", string(s.lastChange(first.Subscription).Plan), plan)
		}
	})
}

func TestAccessAnswersToARenamedLookupKey(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		s.Sim.Advance(-time.Hour)
		for _, price := range []sim.Price{{ID: "price_once"}, {ID: "price_monthly", Interval: sim.Monthly}} {
			price.LookupKey, price.Amount = "typo_"+price.ID, 900
			s.Play(s.Sim.CreatePrice(price))
			s.Sim.Advance(time.Minute)
			s.Play(s.Sim.MoveLookupKey("key_"+price.ID, price.ID))
		}
		r := s.Play(s.Sim.Subscribe(sim.Subscription{Items: []sim.Item{{Price: "price_monthly"}, {Price: "price_once"}}}))
		for _, plan := range []string{"typo_price_once", "key_price_once", "typo_price_monthly", "key_price_monthly"} {
			s.wantGrants("customer="+r.Customer+"&plan="+plan, 1)
		}
	})
}

func TestSubscriptionAmountsAreRightOrNull(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := newTestShop(t, setup{Key: key})
		amount := func(price sim.Price, currency string) string {
			price.Interval = sim.Monthly
			item := sim.Item{Price: s.Sim.AddPrice(price), Quantity: 25}
			if price.Metered {
				item.Quantity = 0
			}
			r := s.Play(s.Sim.Subscribe(sim.Subscription{Items: []sim.Item{item}, Currency: currency}))
			return string(must(json.Marshal(s.subscription(r.Subscription).Items[0].Amount)))
		}
		wantEqual(t, "three packages", amount(sim.Price{Amount: 500, PackageSize: 10}, ""), "1500")
		wantEqual(t, "tiers", amount(sim.Price{Tiers: []sim.Tier{{UpTo: 10, Amount: 100}, {Amount: 50}}}, ""), "null")
		wantEqual(t, "metered use", amount(sim.Price{Amount: 5, Metered: true}, ""), "null")
		inEuros := amount(sim.Price{Amount: 1000, CurrencyOptions: map[string]int64{"eur": 900}}, "eur")
		wantEqual(t, "another currency", inEuros, map[bool]string{true: "22500", false: "null"}[key])
	})
}

func TestCasePausedCollectionEndsAccess(t *testing.T) {
	for behavior, ending := range map[sim.PauseBehavior]string{"void": "invoice.voided", "mark_uncollectible": "invoice.marked_uncollectible"} {
		t.Run(string(behavior), func(t *testing.T) {
			inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
				first := s.Play(s.Sim.Subscribe(sim.Subscription{Items: s.monthly("")}))
				who := "customer=" + first.Customer
				s.Sim.Advance(time.Second)
				s.Play(s.Sim.PauseCollection(first.Subscription, behavior, 0))
				s.wantGrants(who, 1) // this period is paid for
				wantEqual(s.T, "the pause", string(s.lastChange(first.Subscription).PauseCollection.Behavior), string(behavior))

				s.Sim.Advance(time.Second)
				skipped := s.Sim.Renew(first.Subscription, sim.Succeeds)
				s.Sim.Advance(time.Second)
				resumed := s.Sim.ResumeCollection(first.Subscription)
				return append(skipped.Events.Only(subscriptionUpdated, ending), resumed.Events...), func() {
					s.wantDenied(who, ledger.CollectionPaused)
					told := s.lastChange(first.Subscription)
					wantEqual(s.T, "what the app knows", fmt.Sprint(told.Granted, told.PauseCollection), "false <nil>")
					s.Sim.Advance(time.Second)
					s.Play(s.Sim.Renew(first.Subscription, sim.Succeeds))
					s.wantGrants(who, 1)
				}
			})
		})
	}
}

func TestCaseAnInquiryLeavesAccess(t *testing.T) {
	for name, recurring := range map[string]bool{"one-off": false, "subscription": true} {
		t.Run(name, func(t *testing.T) {
			inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
				checkout := sim.Checkout{ClientReferenceID: s.unique("user_")}
				if recurring {
					checkout.Items = s.monthly("")
				}
				r := s.Sim.Checkout(checkout)
				s.Play(sim.Result{Events: r.Events.Only(subscriptionUpdated, invoicePaid)})
				inquiry := s.Sim.Inquiry(r.PaymentIntent)
				who := "client_reference_id=" + checkout.ClientReferenceID
				return append(r.Events.Only(checkoutCompleted, "invoice_payment.paid"), inquiry.Events...), func() {
					s.wantGrants(who, 1)
					s.Sim.Advance(time.Second)
					s.Play(s.Sim.UpdateDispute(inquiry.Dispute, sim.NeedsResponse))
					s.wantDenied(who, "disputed")
					if recurring {
						wantEqual(s.T, "the access that the app knows", s.lastChange(r.Subscription).Granted, false)
					}
				}
			})
		})
	}
}

func TestCaseOneTimeItemBoughtWithASubscription(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		course := sim.Item{Price: s.Sim.AddPrice(sim.Price{Name: "Course", Amount: 5000})}
		r := s.Sim.Checkout(sim.Checkout{Items: append(s.monthly(""), course)})
		who := "customer=" + r.Customer
		return r.Events.Only(checkoutCompleted, invoicePaid, subscriptionUpdated), func() {
			s.wantGrants(who, 2)
			s.Play(s.Sim.CancelSubscription(r.Subscription))
			wantEqual(s.T, "what is left", string(s.wantGrants(who, 1)[0].Price), course.Price)
			s.Play(sim.Result{Events: slices.Concat(r.Events, s.Sim.Refund(r.PaymentIntent, 0).Events)})
			s.wantDenied(who+"&plan="+course.Price, "refunded")
		}
	})
}

func TestAccessSaysWhyNot(t *testing.T) {
	t.Parallel()
	s := subscriberShop(t, false)
	s.wantDenied("email=nobody@example.com", ledger.NoPurchase)
	r := s.Play(s.Sim.Subscribe(sim.Subscription{Items: s.monthly("pro")}))
	who := "customer=" + r.Customer
	wantEqual(t, "the reason for yes", get[access.Answer](s, "/api/access?"+who).Reason, "")
	s.wantDenied(who+"&plan=team", ledger.OtherPlan)
	s.Play(s.Sim.CancelSubscription(r.Subscription))
	s.wantDenied(who+"&plan=pro", "canceled")

	s.Play(s.Sim.Checkout(sim.Checkout{ClientReferenceID: "user_1", Outcome: sim.Processing}))
	s.wantDenied("client_reference_id=user_1", "pending")
	s.wantDenied("client_reference_id=user_1&plan=pro", ledger.OtherPlan)
}

func TestTimeAloneChangesASubscription(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := subscriberShop(t, key)
		wantAccess := func(id string, want ledger.Denial) {
			t.Helper()
			s.Drain()
			for _, sub := range []ledger.Subscription{s.subscription(id), s.lastChange(id)} {
				wantEqual(t, "access", fmt.Sprint(sub.Granted, " ", sub.Denial), fmt.Sprint(want == "", " ", want))
			}
		}
		unpaid := s.Play(s.Sim.Subscribe(sim.Subscription{Items: s.monthly("")})).Subscription
		leaving := s.Play(s.Sim.Subscribe(sim.Subscription{Items: s.monthly("")})).Subscription
		s.passTime(time.Hour)
		s.Play(s.Sim.Renew(unpaid, sim.Declined))
		s.Play(s.Sim.CancelAtPeriodEnd(leaving, true))
		s.passTime(71 * time.Hour)
		wantAccess(unpaid, "")

		// The rebuild notices first, and must leave the news to be told.
		s.Stop()
		s.passTime(2 * time.Hour)
		s.Start()
		s.rebuild(false)
		wantAccess(unpaid, "past_due")

		s.Vars["PAIDONCE_GRACE"] = "100h"
		s.Restart()
		wantAccess(unpaid, "")

		wantAccess(leaving, "")
		s.Advance(longestMonth)
		wantAccess(leaving, "canceled")
		wantAccess(unpaid, "past_due")
	})
}

// backUpToRestore copies the database, and returns what stops the server and puts that copy back.
func (s *testShop) backUpToRestore() (restore func()) {
	s.Stop()
	backup := must(os.ReadFile(s.Vars["PAIDONCE_DB"]))
	s.Start()
	return func() {
		s.Stop()
		if err := os.WriteFile(s.Vars["PAIDONCE_DB"], backup, 0o600); err != nil {
			s.T.Fatalf("restore the database: %v", err)
		}
	}
}

func TestAccessThatCameBackDuringARestoreIsTold(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key, Sim: newStripe(t, sim.Options{Now: time.Now()})})
		id := s.Play(s.Sim.Subscribe(sim.Subscription{Items: s.monthly("")})).Subscription
		renewal := s.Play(s.Sim.Renew(id, sim.Succeeds))
		restore := s.backUpToRestore()

		s.passTime(time.Minute)
		dispute := s.Play(s.Sim.Dispute(renewal.PaymentIntent))
		wantEqual(t, "access during the chargeback", s.lastChange(id).Granted, false)
		restore()
		won := s.Sim.UpdateDispute(dispute.Dispute, sim.Won)
		s.passTime(time.Minute)
		s.Start()
		restored := len(s.changes(id))

		s.Play(won)
		s.Play(dispute)
		wantEqual(t, "messages since the restore", len(s.changes(id))-restored, 1)
		wantEqual(t, "access", s.lastChange(id).Granted, true)
	})
}

func TestSubscriptionChangedAfterARestore(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key, Sim: newStripe(t, sim.Options{Now: time.Now()})})
		id := s.Play(s.Sim.Subscribe(sim.Subscription{Items: s.monthly("")})).Subscription
		restore := s.backUpToRestore()

		s.passTime(time.Minute)
		leaves := s.Play(s.Sim.CancelAtPeriodEnd(id, true))
		seen := s.Messages()
		restore()
		s.passTime(time.Minute)
		stays := s.Sim.CancelAtPeriodEnd(id, false)
		s.passTime(time.Minute)
		s.Start()
		restored := len(s.Messages())

		// The subscription is as the backup has it, but the app last heard that it is leaving.
		s.Play(stays)
		s.Play(leaves)
		wantEqual(t, "messages since the restore", len(s.Messages())-restored, 1)
		wantEqual(t, "cancel_at", s.lastChange(id).CancelAt, 0)

		s.Play(s.Sim.CancelAtPeriodEnd(id, true))
		wantEqual(t, "messages since the restore", len(s.Messages())-restored, 2)
		for _, m := range s.Messages()[restored:] {
			if slices.ContainsFunc(seen, func(old outbox.Message) bool { return old.ID == m.ID }) {
				t.Errorf("the app has seen %s, and would drop it", m.ID)
			}
		}
	})
}

func TestAProductsEditReachesEverySubscriber(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	items := []sim.Item{{Price: s.Sim.AddPrice(sim.Price{Product: "prod_club", Amount: 900, Interval: sim.Monthly})}}
	for range 80 { // more than two batches
		s.Deliver(s.Sim.Subscribe(sim.Subscription{Items: items}).Events.First(subscriptionUpdated))
	}
	s.Drain()
	told := len(s.Messages())
	s.Play(s.Sim.UpdateProduct("prod_club", "Book Club", nil))
	for _, sub := range must(ledger.Subscriptions(s.Read(), ledger.SubscriptionFilter{}, db.Page{})).Data {
		wantEqual(t, "the name", sub.Items[0].Name, "Book Club")
	}
	wantEqual(t, "new messages", len(s.Messages())-told, 0)
	wantEqual(t, "unfinished refreshes", len(s.dump("refreshes")), 0)
}

func TestCaseEditedMetadataKeepsItsPast(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		product := s.unique("prod_")
		items := []sim.Item{{Price: s.Sim.AddPrice(sim.Price{Product: product, Amount: 900, Interval: sim.Monthly})}}
		var sales []sim.Result
		sell := func() {
			sales = append(sales, s.Sim.Subscribe(sim.Subscription{Items: items}))
			s.Sim.Advance(5 * time.Second)
		}
		sell() // The first sighting stands for the time before it.
		var events sim.Events
		for _, credits := range []string{"10 hours", "20 hours", "30 hours"} {
			events = append(events, s.Sim.UpdateProduct(product, "", sim.Metadata{"paidonce_credits": credits}).Events...)
			s.Sim.Advance(5 * time.Second)
			sell()
		}
		return events, func() {
			for i, want := range []string{"10 hours active", "10 hours active", "20 hours active", "30 hours active"} {
				s.wantBenefits(s.Play(sales[i]).Invoice, want)
			}
		}
	})
}

func TestErasureFollowsASubscriberToEveryAddress(t *testing.T) {
	t.Parallel()
	addresses := []string{"first@example.com", "second@example.com", "third@example.com"}
	for _, address := range addresses {
		t.Run(address, func(t *testing.T) {
			eachKeyMode(t, func(t *testing.T, key bool) {
				s := webhooksOnly(t, setup{Key: key})
				s.Sim.Advance(-time.Hour)
				buyer := sim.Buyer{Email: addresses[0], Name: "Private Buyer"}
				r := s.Play(s.Sim.Checkout(sim.Checkout{Items: s.monthly(""), Buyer: buyer, Metadata: sim.Metadata{"note": "Private"}}))
				var moved sim.Result
				for _, next := range addresses[1:] {
					s.Sim.Advance(time.Minute)
					s.Play(s.Sim.Renew(r.Subscription, sim.Succeeds))
					s.Sim.Advance(time.Minute)
					moved = s.Play(s.Sim.UpdateCustomer(r.Customer, sim.Buyer{Email: next}))
				}
				wantText(t, s.Run("erase", address).Stdout, "Erased.")
				s.Deliver(shoptest.Edited(t, moved.Events[0], `"evt_`, `"evt_again_`))
				s.Drain()
				s.rebuild(false)

				places := s.dump("sales", "orders", "subscriptions", "bills", "customers", "messages")
				for _, seq := range must(db.All(s.Read(), db.Self[int64], `SELECT event FROM payloads`)) {
					places = append(places, string(must(inbox.Payload(s.Read(), seq))))
				}
				for _, place := range places {
					if strings.Contains(place, "@example.com") || strings.Contains(place, "Private") {
						t.Errorf("details are left in %.400s", place)
					}
				}
			})
		})
	}
}

func TestUpgradeGivesSubscribersTheirPlanBackInSilence(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		s.Sim.Advance(-time.Hour)
		r := s.Sim.Checkout(sim.Checkout{Items: s.monthly("pro"), ClientReferenceID: "user_7"})
		s.Play(r)
		s.Sim.Advance(time.Minute)
		s.Sim.MoveLookupKey("pro", s.monthly("")[0].Price)
		renewal := s.Play(s.Sim.Renew(r.Subscription, sim.Succeeds))
		sale := s.subscription(r.Subscription).Sale

		// The release kept no catalogue and no context, and has pruned its payloads. Only its messages have the key.
		s.exec(`DELETE FROM prices`, `DELETE FROM dependencies`, `DELETE FROM bills`, `DELETE FROM payloads`,
			`UPDATE messages SET data = json_remove(data, '$.access')`,
			`UPDATE sales SET facts = json_remove(replace(facts, '"plan":"pro"', '"plan":null'), '$.context', '$.told.announced')`,
			fmt.Sprintf(`UPDATE sales SET facts = json_set(facts, '$.told.known', 3) WHERE seq <> %d`, sale))
		terms := must(ledger.ObjectsOf(s.Read(), sale)).Subscription().Terms()
		s.exec(fmt.Sprintf(`UPDATE sales SET facts = json_set(facts, '$.told.terms', '%s') WHERE seq = %d`, terms, sale))
		told := len(s.Messages())

		s.rebuild(false)
		s.wantGrants("client_reference_id=user_7&plan=pro", 1)
		wantEqual(t, "the renewal's plan", s.OrderOf(renewal.Invoice).Items[0].Plan, "pro")
		s.Sim.Advance(time.Minute)
		s.Play(s.Sim.SetSubscriptionMetadata(r.Subscription, sim.Metadata{"note": "unrelated"}))
		s.Deliver(shoptest.Edited(t, renewal.Events.First(invoicePaid), `"evt_`, `"evt_again_`))
		s.Drain()
		wantEqual(t, "new messages", len(s.Messages())-told, 0)
	})
}

func TestAdminDescribesASubscription(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := newTestShop(t, setup{Key: key})
		price := s.Sim.AddPrice(sim.Price{Name: "Book Club", Amount: 900, Interval: sim.Monthly})
		r := s.Play(s.Sim.Checkout(sim.Checkout{
			Items: []sim.Item{{Price: price, Quantity: 2}},
			Buyer: sim.Buyer{Email: "reader@example.com", Name: "Sample Reader"},
		}))
		s.Play(s.Sim.PauseCollection(r.Subscription, "void", 0))
		shown := []string{"Book Club", "Sample Reader", "reader@example.com", "Renews on", "every month", "Payments paused"}
		owner := s.adminOwner()
		owner.open("/admin/subscriptions", shown...)
		owner.open("/admin/subscriptions/"+r.Subscription, append(shown, "$18.00", "its invoices are voided")...)
		if key {
			return
		}

		s.Sim.Advance(time.Minute)
		resumed := s.Sim.ResumeCollection(r.Subscription).Events.First(subscriptionUpdated)
		s.Deliver(shoptest.Edited(t, resumed, `"object": "subscription",`,
			`"object": "subscription", "discount": {"id": "di_1", "coupon": {"percent_off": 12.5, "duration": "forever"}},`))
		s.Drain()
		owner.open("/admin/subscriptions", "Discount")
		owner.open("/admin/subscriptions/"+r.Subscription, "12.5% off")
	})
}
