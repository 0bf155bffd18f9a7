package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger/access"
	"paidonce/internal/stripe"
)

// wantGrants expects a number of grants for a question, and returns them.
func (s *testShop) wantGrants(question string, want int) []access.Grant {
	s.T.Helper()
	answer := get[access.Answer](s, "/api/access?"+question)
	if len(answer.Grants) != want || answer.Active != (want > 0) {
		s.T.Fatalf("access for %s is %+v, want %d grants", question, answer, want)
	}
	return answer.Grants
}

// subscriberShop has a clock at Stripe that stands still, so that a test can put its steps in order.
func subscriberShop(t *testing.T, key bool) *testShop {
	return newTestShop(t, setup{Key: key, Vars: config.Vars{"PAIDONCE_GRACE": "72h"}, Sim: newStripe(t, sim.Options{Now: time.Now()})})
}

// passTime moves both clocks on.
func (s *testShop) passTime(d time.Duration) {
	s.Sim.Advance(d)
	s.Advance(d)
}

const longestMonth = 31 * 24 * time.Hour

func TestAccessFollowsASubscription(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := subscriberShop(t, key)
		pro, extra := s.monthly("pro")[0], s.monthly("extra")[0]
		r := s.Play(s.Sim.Checkout(sim.Checkout{Items: []sim.Item{pro, extra}, TrialDays: 7, ClientReferenceID: "user-1", Buyer: sim.Buyer{Email: "a+b@example.com"}}))
		const user = "client_reference_id=user-1"
		for _, who := range []string{user, "email=A+b@Example.com", "customer=" + r.Customer} {
			wantEqual(t, "the grant's subscription", s.wantGrants(who, 2)[0].Subscription, stripe.ID(r.Subscription))
		}
		s.wantGrants(user+"&plan=extra", 1)
		s.wantGrants(user+"&plan="+pro.Price, 1)
		s.wantGrants(user+"&plan=other", 0)
		s.wantGrants("client_reference_id=user-2", 0)

		s.passTime(7 * 24 * time.Hour)
		unpaid := s.Play(s.Sim.Renew(r.Subscription, sim.Declined))
		s.passTime(71 * time.Hour)
		grant := s.wantGrants(user, 2)[0]
		if grant.Status != "past_due" || grant.ExpiresAt.UTC().Sub(s.Now()).Round(time.Hour) != time.Hour {
			t.Errorf("an hour before grace ends, the grant is %+v", grant)
		}
		s.passTime(2 * time.Hour)
		s.wantGrants(user, 0)
		s.Play(s.Sim.PayInvoice(unpaid.Invoice, sim.Succeeds))
		s.wantGrants(user, 2)

		// Stripe's word that it has ended never comes.
		s.passTime(time.Hour)
		s.Play(s.Sim.CancelAtPeriodEnd(r.Subscription, true))
		s.wantGrants(user, 2)
		s.Advance(longestMonth)
		s.wantGrants(user, 0)
	})
}

func TestAccessNeedsTheCurrentPeriodsMoney(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := subscriberShop(t, key)
		subscribe := func(outcome sim.Outcome) (sim.Result, string) {
			r := s.Play(s.Sim.Checkout(sim.Checkout{Items: s.monthly("pro"), Outcome: outcome}))
			s.wantGrants("customer="+r.Customer, 1)
			s.passTime(time.Hour)
			return r, "customer=" + r.Customer
		}
		debit, who := subscribe(sim.Processing)
		s.Play(s.Sim.Fail(debit.PaymentIntent))
		s.wantGrants(who, 0)

		first, who := subscribe(sim.Succeeds)
		s.Play(s.Sim.Refund(first.PaymentIntent, 100))
		s.wantGrants(who, 1)
		s.passTime(time.Hour)
		s.Play(s.Sim.Refund(first.PaymentIntent, 0))
		s.wantGrants(who, 1)

		// The new period counts before its invoice is heard of.
		s.passTime(longestMonth)
		second := s.Sim.Renew(first.Subscription, sim.Succeeds)
		s.Play(sim.Result{Events: second.Events.Only("customer.subscription.updated")})
		s.wantGrants(who, 1)
		s.Play(second)
		dispute := s.Play(s.Sim.Dispute(second.PaymentIntent))
		s.wantGrants(who, 0)
		s.passTime(time.Hour)
		s.Play(s.Sim.UpdateDispute(dispute.Dispute, sim.Won))
		s.wantGrants(who, 1)

		s.Play(s.Sim.CancelSubscription(first.Subscription))
		s.wantGrants(who, 0)
	})
}

func TestAccessFromOneOffOrders(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	const who = "email=buyer@example.com"
	book := []sim.Item{{Price: s.Sim.AddPrice(sim.Price{Product: "prod_book", LookupKey: "book", Amount: 900}), Quantity: 2}}
	r := s.Play(s.Sim.Checkout(sim.Checkout{Items: book, Outcome: sim.Processing}))
	s.wantGrants(who, 0)
	s.Play(s.Sim.Settle(r.PaymentIntent))
	wantEqual(t, "the grant", s.wantGrants(who+"&product=prod_book", 1)[0],
		access.Grant{Order: s.Orders()[0].ID, Status: "paid", Plan: "book", Price: stripe.ID(book[0].Price), Product: "prod_book", Quantity: 2})
	s.wantGrants(who+"&product=prod_pen", 0)

	direct := s.Play(s.Sim.Pay(sim.Payment{OrderID: "tip", Buyer: sim.Buyer{Email: "tipper@example.com"}}))
	wantEqual(t, "the product of a payment", s.wantGrants("email=tipper@example.com", 1)[0].Product, "")
	s.wantGrants("email=tipper@example.com&plan=book", 0)
	s.Play(s.Sim.Dispute(direct.PaymentIntent))
	s.wantGrants("email=tipper@example.com", 0)

	// The book is older than a thousand other orders.
	s.Write(func(tx *db.Tx) error {
		return tx.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
			INSERT INTO orders (sale, id, status, amount, amount_refunded, net, currency, livemode, created, fulfilled, email_key, details)
			SELECT -i, 'ord_' || i, status, amount, 0, net, currency, livemode, created + i, fulfilled, email_key, replace(replace(details, 'book', 'pen'), '"price_', '"price_pen_')
			FROM n, orders WHERE payment_intent = ?`, r.PaymentIntent)
	})
	s.wantGrants(who, access.MaxGrants)
	wantEqual(t, "has_more", get[access.Answer](s, "/api/access?"+who).HasMore, true)
	s.wantGrants(who+"&plan=book", 1)
	s.Play(s.Sim.Refund(r.PaymentIntent, 0))
	s.wantGrants(who+"&plan=book", 0)

	status, body := s.Call(http.MethodGet, "/api/access?plan=book", "")
	wantText(t, fmt.Sprint(status, body), "400", "customer, email or client_reference_id")
}
