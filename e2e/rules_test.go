package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// A ruleCase is something that happens at Stripe, and where it must leave the shop.
type ruleCase struct {
	name    string
	version sim.Version
	ignore  func(s *sim.Stripe) string // the value of PAIDONCE_IGNORE
	onlyKey bool                       // payloads cannot tell
	noKey   bool                       // it is about payloads

	// returned is set if the first read from Stripe finds the order refunded, so that with a key it has no order.paid.
	returned bool

	// play returns the events that arrive first and in turn, and those that then arrive in any order.
	play func(s *sim.Stripe) (first, then sim.Events)
	want verdict
}

// verdict is what the ledger holds. Each text is a sorted list with spaces between its entries.
type verdict struct {
	orders string // their statuses, each with "-" and what is refunded if anything is
	paid   int    // how many order.paid were recorded
	alerts string // the kinds of the open alerts
	apart  bool   // a sale is kept apart

	says  string // some open alert has this text
	never string // no message has a type that contains this
}

func (want verdict) check(q db.Querier) error {
	list := func(query string, args ...any) []string { return must(db.All(q, db.Self[string], query, args...)) }
	have := verdict{
		orders: strings.Join(list(`SELECT status || iif(amount_refunded, '-' || amount_refunded, '') FROM orders ORDER BY 1`), " "),
		paid:   len(list(`SELECT id FROM messages WHERE type = 'order.paid'`)),
		alerts: strings.Join(list(`SELECT kind FROM alerts WHERE state = 'open' AND kind <> 'catchup' ORDER BY 1`), " "),
		apart:  len(list(`SELECT source FROM other_sales`)) > 0,
		says:   strings.Join(list(`SELECT text FROM alerts WHERE state = 'open'`), " "),
		never:  strings.Join(list(`SELECT id FROM messages WHERE ?1 <> '' AND instr(type, ?1)`, want.never), " "),
	}
	if strings.Contains(have.says, want.says) {
		have.says = want.says
	}
	want.never = ""
	if have != want {
		return fmt.Errorf("\nhave %+v\nwant %+v", have, want)
	}
	return nil
}

// checkCases plays each case on the real server, with and without a key, forwards and
// backwards. It also takes its payloads through the ledger in many more orders.
func checkCases(t *testing.T, cases []ruleCase) {
	t.Parallel()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if !c.onlyKey {
				c.inAnyOrder(t)
				c.onServer(t, false, true)
			}
			if !c.noKey {
				c.onServer(t, true, false)
				c.onServer(t, true, true)
			}
		})
	}
}

func (c ruleCase) account(t *testing.T) (s *sim.Stripe, ignore string) {
	s = newStripe(t, sim.Options{Version: c.version, Now: time.Now().Add(-time.Hour)})
	if c.ignore != nil {
		ignore = c.ignore(s)
	}
	return s, ignore
}

func (c ruleCase) onServer(t *testing.T, key, backwards bool) {
	account, ignore := c.account(t)
	s := webhooksOnly(t, setup{Key: key, Sim: account, Vars: config.Vars{"PAIDONCE_IGNORE": ignore}})
	defer s.Stop()
	if key && c.returned {
		c.want.paid = 0
	}
	first, then := c.play(account)
	if backwards {
		slices.Reverse(then)
	}
	for _, e := range slices.Concat(first, then) {
		s.Deliver(e)
		s.WaitFor("the event", func() bool { return s.Event(e.ID).State != inbox.Pending })
	}
	if err := c.want.check(s.Read()); err != nil {
		t.Errorf("with a key %t, backwards %t: %v", key, backwards, err)
	}
	s.rebuild(false)
	if err := c.want.check(s.Read()); err != nil {
		t.Errorf("after a rebuild, with a key %t, backwards %t: %v", key, backwards, err)
	}
}

// deliveries returns every order of a few events, or some seeded shuffles of more.
func deliveries(events sim.Events) (all []sim.Events) {
	if len(events) > 5 {
		random := rand.New(rand.NewPCG(1, 2))
		for range 60 {
			order := slices.Clone(events)
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			all = append(all, order)
		}
		return all
	}
	if len(events) == 0 {
		return []sim.Events{nil}
	}
	for i, e := range events {
		for _, rest := range deliveries(slices.Concat(events[:i], events[i+1:])) {
			all = append(all, append(sim.Events{e}, rest...))
		}
	}
	return all
}

func (c ruleCase) inAnyOrder(t *testing.T) {
	account, ignore := c.account(t)
	first, then := c.play(account)
	then = slices.DeleteFunc(then, func(e sim.Event) bool { return ledger.KindOf(stripe.EventType(e.Type)) == "" })
	l := &ledger.Ledger{
		Outbox: outbox.Outbox{Callbacks: true, Mails: outbox.BuyerMails},
		Ignore: strings.Fields(ignore),
		Joined: inbox.Move,
	}
	d, undo := dbtest.New(t), errors.New("undo")
	for _, order := range deliveries(then) {
		err := d.Write(t.Context(), func(tx *db.Tx) error {
			for _, raw := range slices.Concat(first, order) {
				e := must(stripe.ReadEvent(raw.Body, ledger.KindOf))
				if e.Subject == nil {
					continue
				}
				if _, err := l.Apply(tx, ledger.Update{Objects: &e.Objects, Event: e}); err != nil {
					return err
				}
			}
			if err := c.want.check(tx); err != nil {
				return err
			}
			return undo
		})
		if !errors.Is(err, undo) {
			t.Fatalf("in the order %v: %v", order.Types(), err)
		}
	}
}

// later lets a minute pass at Stripe after something has happened.
func later(s *sim.Stripe, r sim.Result) sim.Result {
	s.Advance(time.Minute)
	return r
}

func eventsOf(results ...sim.Result) (events sim.Events) {
	for _, r := range results {
		events = append(events, r.Events...)
	}
	return events
}

func membership(s *sim.Stripe) []sim.Item {
	return []sim.Item{{Price: s.AddPrice(sim.Price{Amount: 900, Interval: sim.Monthly})}}
}

func buyerAt(email string) sim.Buyer { return sim.Buyer{Email: email} }

const (
	wooSite  = "https://woo.example.com"
	ghostApp = "ca_ghost"
)

func wooPayment(s *sim.Stripe, order string) sim.Result {
	return s.Pay(sim.Payment{Amount: 1500, Currency: "eur", Metadata: sim.WooCommerce(wooSite, order), Buyer: buyerAt("woo@example.com")})
}

func TestAnotherAppsSaleIsKeptApart(t *testing.T) {
	checkCases(t, []ruleCase{
		{name: "WooCommerce blocks no reference", play: func(s *sim.Stripe) (_, _ sim.Events) {
			return nil, eventsOf(wooPayment(s, "1001"), s.Pay(sim.Payment{Amount: 4900, OrderID: "1001"}))
		}, want: verdict{orders: "paid", paid: 1, alerts: "source", apart: true, says: wooSite}},

		{name: "its refund and dispute", play: func(s *sim.Stripe) (_, _ sim.Events) {
			paid := later(s, wooPayment(s, "1001"))
			return nil, eventsOf(paid, later(s, s.Refund(paid.PaymentIntent, 500)), s.Dispute(paid.PaymentIntent))
		}, want: verdict{alerts: "source", apart: true, never: "."}},

		{name: "a Connect app's subscription and renewal", play: func(s *sim.Stripe) (_, _ sim.Events) {
			sub := later(s, s.Subscribe(sim.Subscription{Items: membership(s), Application: ghostApp}))
			return nil, eventsOf(sub, s.Renew(sub.Subscription, sim.Succeeds))
		}, want: verdict{alerts: "source", apart: true, says: ghostApp, never: "."}},

		{name: "sessions wait once the app is known", play: func(s *sim.Stripe) (_, _ sim.Events) {
			known := s.Pay(sim.Payment{Application: ghostApp})
			return known.Events, eventsOf(
				s.Checkout(sim.Checkout{Application: ghostApp}),
				s.Checkout(sim.Checkout{Application: ghostApp, Items: membership(s)}),
				s.Checkout(sim.Checkout{}))
		}, want: verdict{orders: "paid", paid: 1, alerts: "source", apart: true, never: "subscription"}},

		{name: "its failed debit", play: func(s *sim.Stripe) (_, _ sim.Events) {
			known := s.Pay(sim.Payment{Application: ghostApp})
			debit := later(s, s.Checkout(sim.Checkout{Application: ghostApp, Outcome: sim.Processing}))
			return known.Events, eventsOf(debit, s.Fail(debit.PaymentIntent))
		}, want: verdict{alerts: "source", apart: true, never: "."}},

		{name: "a sale made through our API is ours", play: func(s *sim.Stripe) (_, _ sim.Events) {
			ours := sim.Metadata{stripe.RequestKey: "digest"}
			sub := later(s, s.Checkout(sim.Checkout{Application: ghostApp, Items: membership(s), Metadata: ours}))
			return nil, eventsOf(sub, s.Renew(sub.Subscription, sim.Succeeds))
		}, want: verdict{orders: "paid paid", paid: 2}},

		{name: "a listed product", ignore: func(*sim.Stripe) string { return "prod_theirs" }, play: func(s *sim.Stripe) (_, _ sim.Events) {
			price := s.AddPrice(sim.Price{Amount: 900, Interval: sim.Monthly, Product: "prod_theirs"})
			sub := later(s, s.Checkout(sim.Checkout{Items: []sim.Item{{Price: price}}}))
			return nil, eventsOf(sub, s.Renew(sub.Subscription, sim.Succeeds))
		}, want: verdict{apart: true, never: "."}},
	})
}

func TestDuplicatesFollowTheFacts(t *testing.T) {
	pay := func(s *sim.Stripe, amount int64) sim.Result {
		return later(s, s.Pay(sim.Payment{Amount: amount, OrderID: "7"}))
	}
	seven := sim.Metadata{"order_id": "7"}
	throughLink := func(link sim.PaymentLink, emails ...string) func(*sim.Stripe) (_, _ sim.Events) {
		return func(s *sim.Stripe) (_, events sim.Events) {
			id := s.AddPaymentLink(link)
			for _, email := range emails {
				events = append(events, later(s, s.Checkout(sim.Checkout{Link: id, Buyer: buyerAt(email)})).Events...)
			}
			return nil, events
		}
	}
	subscribeTwice := func(s *sim.Stripe, reference string) (a, b sim.Result) {
		checkout := sim.Checkout{Items: membership(s), OrderID: reference}
		return later(s, s.Checkout(checkout)), later(s, s.Checkout(checkout))
	}
	checkCases(t, []ruleCase{
		{name: "two buyers of a link", play: throughLink(sim.PaymentLink{Metadata: seven}, "a@example.com", "b@example.com"),
			want: verdict{orders: "paid paid", paid: 2}},
		{name: "two buyers of a link that marks its payments",
			play: throughLink(sim.PaymentLink{PaymentMetadata: seven}, "a@example.com", "b@example.com"),
			want: verdict{orders: "paid paid", paid: 2}},
		{name: "one buyer of a link, twice",
			play: throughLink(sim.PaymentLink{Metadata: seven}, "a@example.com", "b@example.com", "B@example.com"),
			want: verdict{orders: "duplicate paid paid", paid: 2, alerts: "duplicate"}},

		{name: "the amounts differ", play: func(s *sim.Stripe) (_, _ sim.Events) { return nil, eventsOf(pay(s, 3000), pay(s, 7000)) },
			want: verdict{orders: "duplicate paid", paid: 1, alerts: "duplicate", says: "amounts differ"}},
		{name: "the first is refunded", noKey: true, play: func(s *sim.Stripe) (_, _ sim.Events) {
			first := pay(s, 3000)
			return first.Events, eventsOf(pay(s, 3000), s.Refund(first.PaymentIntent, 0))
		}, want: verdict{orders: "duplicate refunded-3000", paid: 1, alerts: "duplicate", says: "first payment has been refunded"}},
		{name: "the second is refunded", play: func(s *sim.Stripe) (_, _ sim.Events) {
			first, second := pay(s, 3000), pay(s, 3000)
			return first.Events, eventsOf(second, s.Refund(second.PaymentIntent, 0))
		}, want: verdict{orders: "paid refunded-3000", paid: 1}},

		{name: "a second subscription outlives its refund", play: func(s *sim.Stripe) (_, _ sim.Events) {
			a, b := subscribeTwice(s, "7")
			return append(a.Events, b.Events.First("checkout.session.completed")), eventsOf(b, s.Refund(b.PaymentIntent, 0))
		}, want: verdict{orders: "paid refunded-900", paid: 1, alerts: "duplicate", says: "still live"}},
		{name: "two live subscriptions", play: func(s *sim.Stripe) (_, _ sim.Events) { return nil, eventsOf(subscribeTwice(s, "")) },
			want: verdict{orders: "paid paid", paid: 2, alerts: "second_subscription"}},
		{name: "the older of them is cancelled", play: func(s *sim.Stripe) (_, _ sim.Events) {
			a, b := subscribeTwice(s, "")
			return nil, eventsOf(a, b, s.CancelSubscription(a.Subscription))
		}, want: verdict{orders: "paid paid", paid: 2}},
	})
}

func TestOrderPaidWaitsForWhatCouldChangeIt(t *testing.T) {
	namedRenewal := func(s *sim.Stripe) (_, _ sim.Events) {
		sub := later(s, s.Subscribe(sim.Subscription{Items: membership(s)}))
		renewal := s.Renew(sub.Subscription, sim.NotTried)
		s.NamePayment(renewal.Invoice, "7")
		return sub.Events, s.PayInvoice(renewal.Invoice, sim.Succeeds).Events
	}
	checkCases(t, []ruleCase{
		{name: "order_id on the PaymentIntent alone", play: func(s *sim.Stripe) (_, _ sim.Events) {
			checkout := func(reference string) sim.Result {
				return later(s, s.Checkout(sim.Checkout{PaymentOrderID: reference}))
			}
			return checkout("6").Events, eventsOf(checkout("7"), checkout("7"))
		}, want: verdict{orders: "duplicate paid paid", paid: 2, alerts: "duplicate"}},

		{name: "order_id on a renewal's payment", play: namedRenewal, want: verdict{orders: "paid paid", paid: 2}},
		{name: "the same from clover on", version: sim.Clover, play: namedRenewal, want: verdict{orders: "paid paid", paid: 2}},
		{name: "order_id on a subscription's first payment", play: func(s *sim.Stripe) (_, _ sim.Events) {
			return nil, s.Checkout(sim.Checkout{Items: membership(s), PaymentOrderID: "7"}).Events
		}, want: verdict{orders: "paid", paid: 1}},

		{name: "another purchase of the same amount", play: func(s *sim.Stripe) (_, _ sim.Events) {
			sub := s.Subscribe(sim.Subscription{Items: membership(s)})
			return nil, eventsOf(sub, s.Pay(sim.Payment{Amount: 900, OrderID: "7", Buyer: sim.Buyer{Customer: sub.Customer}}))
		}, want: verdict{orders: "paid paid", paid: 2}},
		{name: "another amount does not wait", noKey: true, play: func(s *sim.Stripe) (_, _ sim.Events) {
			sub := s.Subscribe(sim.Subscription{Items: membership(s)})
			direct := s.Pay(sim.Payment{Amount: 500, OrderID: "7", Buyer: sim.Buyer{Customer: sub.Customer}})
			return nil, append(sub.Events.Only("invoice.paid"), direct.Events...)
		}, want: verdict{orders: "paid paid", paid: 2}},
		{name: "a failure that waits is shown", noKey: true, play: func(s *sim.Stripe) (_, _ sim.Events) {
			debit := s.Checkout(sim.Checkout{Outcome: sim.Processing})
			return wooPayment(s, "1").Events, s.Fail(debit.PaymentIntent).Events.Only("checkout.session.async_payment_failed")
		}, want: verdict{orders: "failed", alerts: "source unfulfilled", apart: true, says: "still waiting", never: "."}},
		{name: "a wait that lasts is shown", noKey: true, play: func(s *sim.Stripe) (_, _ sim.Events) {
			return wooPayment(s, "1").Events, s.Checkout(sim.Checkout{}).Events.Only("checkout.session.completed")
		}, want: verdict{orders: "paid", alerts: "source unfulfilled", apart: true, says: "still waiting"}},
	})
}

func TestAnAdoptedPaymentAndItsInvoiceAreFulfilledOnce(t *testing.T) {
	t.Parallel()
	for _, invoiceFirst := range []bool{false, true} {
		s := newTestShop(t, setup{})
		sub := s.Play(s.Sim.Subscribe(sim.Subscription{Items: membership(s.Sim)}))
		renewal := s.Sim.Renew(sub.Subscription, sim.Succeeds)
		hear := func(types ...string) { s.Play(sim.Result{Events: renewal.Events.Only(types...)}) }

		hear("payment_intent.succeeded")
		if invoiceFirst {
			hear("invoice.paid")
		}
		must(s.Actions().Adopt(t.Context(), must(ledger.SaleOf(s.Read(), stripe.ID(renewal.PaymentIntent)))))
		hear("invoice.paid")
		s.Play(renewal)
		if err := (verdict{orders: "paid paid", paid: 2}).check(s.Read()); err != nil {
			t.Errorf("with the invoice first %t: %v", invoiceFirst, err)
		}
	}
}

func TestCreditsAndRefundsCountOnce(t *testing.T) {
	bill := func(s *sim.Stripe) sim.Result {
		return later(s, s.Invoice(sim.Invoice{Items: []sim.Item{{Name: "Work", Amount: 30000}}}))
	}
	credited := func(note sim.CreditNote) func(*sim.Stripe) (_, _ sim.Events) {
		return func(s *sim.Stripe) (_, _ sim.Events) {
			invoice := bill(s).Invoice
			return later(s, s.PayInvoice(invoice, sim.Succeeds)).Events, s.Credit(invoice, note).Events
		}
	}
	prevented := func(how sim.Prevention) func(*sim.Stripe) (_, _ sim.Events) {
		return func(s *sim.Stripe) (_, _ sim.Events) {
			paid := later(s, s.Pay(sim.Payment{OrderID: "7"}))
			return paid.Events, s.PreventDispute(paid.PaymentIntent, how).Events
		}
	}
	checkCases(t, []ruleCase{
		{name: "repaid outside Stripe", returned: true, play: credited(sim.CreditNote{OutOfBand: 30000}),
			want: verdict{orders: "refunded-30000", paid: 1}},
		{name: "repaid in three ways", play: credited(sim.CreditNote{Refund: 100, Balance: 20, OutOfBand: 3}),
			want: verdict{orders: "paid-123", paid: 1, never: "refund_failed"}},
		{name: "credited to nothing after failing", play: func(s *sim.Stripe) (_, _ sim.Events) {
			invoice := bill(s).Invoice
			return nil, eventsOf(later(s, s.PayInvoice(invoice, sim.Declined)), s.Credit(invoice, sim.CreditNote{}))
		}, want: verdict{orders: "canceled"}},
		{name: "credited in part and then paid", play: func(s *sim.Stripe) (_, _ sim.Events) {
			invoice := bill(s).Invoice
			return nil, eventsOf(later(s, s.Credit(invoice, sim.CreditNote{Amount: 20000})), s.PayInvoice(invoice, sim.Succeeds))
		}, want: verdict{orders: "paid", paid: 1, never: "refund"}},
		{name: "paid in two parts", play: func(s *sim.Stripe) (_, _ sim.Events) {
			invoice := bill(s).Invoice
			return nil, eventsOf(later(s, s.PayPart(invoice, 10000)), s.PayPart(invoice, 20000))
		}, want: verdict{orders: "paid", paid: 1}},
		{name: "paid in part, and the invoice is not known", noKey: true, play: func(s *sim.Stripe) (_, _ sim.Events) {
			return nil, s.PayPart(bill(s).Invoice, 10000).Events
		}, want: verdict{alerts: "unmatched", says: "not known to be paid in full"}},
		{name: "paid in part", onlyKey: true, play: func(s *sim.Stripe) (_, _ sim.Events) {
			return nil, s.PayPart(bill(s).Invoice, 10000).Events
		}, want: verdict{orders: "pending"}},

		{name: "a dispute resolved with no Refund", returned: true, play: prevented(sim.Resolved), want: verdict{orders: "refunded-2000", paid: 1}},
		{name: "a dispute resolved by a Refund", returned: true, play: prevented(sim.ResolvedByRefund),
			want: verdict{orders: "refunded-2000", paid: 1}},
		{name: "a dispute that was blocked", play: prevented(sim.Blocked), want: verdict{orders: "paid", paid: 1, never: "refund"}},

		{name: "refunds of one second never lower the total", play: func(s *sim.Stripe) (_, _ sim.Events) {
			paid := later(s, s.Pay(sim.Payment{OrderID: "7"}))
			a := later(s, s.Refund(paid.PaymentIntent, 400))
			return paid.Events, append(a.Events.Only("charge.refunded"),
				eventsOf(s.Refund(paid.PaymentIntent, 200), s.Refund(paid.PaymentIntent, 100))...)
		}, want: verdict{orders: "paid-700", paid: 1, never: "refund_failed"}},
		{name: "no more is refunded than was paid", noKey: true, play: func(s *sim.Stripe) (_, _ sim.Events) {
			paid := later(s, s.Pay(sim.Payment{OrderID: "7"}))
			failed := later(s, s.Refund(paid.PaymentIntent, 0))
			later(s, s.FailRefund(failed.Refund))
			return paid.Events, eventsOf(failed, s.Refund(paid.PaymentIntent, 0))
		}, want: verdict{orders: "refunded-2000", paid: 1}},
	})
}

func TestARefundedTotalThatRecursIsToldAgain(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	payment := s.Play(later(s.Sim, s.Sim.Pay(sim.Payment{OrderID: "7"}))).PaymentIntent
	refund := func(amount int64) string {
		r := later(s.Sim, s.Sim.Refund(payment, amount))
		s.Play(sim.Result{Events: r.Events.Only("charge.refunded")})
		return r.Refund
	}
	later(s.Sim, s.Sim.FailRefund(refund(500))) // its events are lost
	refund(200)
	refund(300)
	s.WantMessages(outbox.OrderPaid, outbox.OrderRefunded, outbox.OrderRefundFailed, outbox.OrderRefunded)
	told := s.Messages(outbox.OrderRefunded)
	if want := "msg_" + payment + "_500_0_refunded"; told[0].ID != want {
		t.Errorf("the first has the ID %s, want %s", told[0].ID, want)
	}
}

func TestTheOwnerHearsWhileThereIsCause(t *testing.T) {
	after := func(happen func(s *sim.Stripe, payment string) sim.Events) func(*sim.Stripe) (_, _ sim.Events) {
		return func(s *sim.Stripe) (_, _ sim.Events) {
			paid := later(s, s.Pay(sim.Payment{OrderID: "7"}))
			return paid.Events, happen(s, paid.PaymentIntent)
		}
	}
	failedRefund := func(s *sim.Stripe, payment string) sim.Events {
		refund := later(s, s.Refund(payment, 500))
		return eventsOf(refund, later(s, s.FailRefund(refund.Refund)))
	}
	checkCases(t, []ruleCase{
		{name: "a fraud warning", play: after(func(s *sim.Stripe, payment string) sim.Events { return s.WarnOfFraud(payment).Events }),
			want: verdict{orders: "paid", paid: 1, alerts: "fraud_warning"}},
		{name: "a fraud warning and a refund", returned: true, play: after(func(s *sim.Stripe, payment string) sim.Events {
			return eventsOf(later(s, s.WarnOfFraud(payment)), s.Refund(payment, 0))
		}), want: verdict{orders: "refunded-2000", paid: 1}},
		{name: "a failed refund", play: after(failedRefund), want: verdict{orders: "paid", paid: 1, alerts: "refund_failed"}},
		{name: "a failed refund that is made good", play: after(func(s *sim.Stripe, payment string) sim.Events {
			return append(failedRefund(s, payment), s.Refund(payment, 500).Events...)
		}), want: verdict{orders: "paid-500", paid: 1}},
		{name: "a payment after the end", play: func(s *sim.Stripe) (_, _ sim.Events) {
			sub := later(s, s.Subscribe(sim.Subscription{Items: membership(s)}))
			renewal := later(s, s.Renew(sub.Subscription, sim.Declined))
			ended := later(s, s.CancelSubscription(sub.Subscription))
			return eventsOf(sub, renewal), eventsOf(ended, s.PayInvoice(renewal.Invoice, sim.Succeeds))
		}, want: verdict{orders: "paid paid", paid: 2, alerts: "paid_after_end"}},
		{name: "a payment before the end", play: func(s *sim.Stripe) (_, _ sim.Events) {
			sub := later(s, s.Subscribe(sim.Subscription{Items: membership(s)}))
			return sub.Events, eventsOf(later(s, s.Renew(sub.Subscription, sim.Succeeds)), s.CancelSubscription(sub.Subscription))
		}, want: verdict{orders: "paid paid", paid: 2}},
		{name: "a challenge is no failure", onlyKey: true, play: func(s *sim.Stripe) (_, _ sim.Events) {
			sub := later(s, s.Subscribe(sim.Subscription{Items: membership(s)}))
			return sub.Events, s.Renew(sub.Subscription, sim.Challenged).Events
		}, want: verdict{orders: "paid pending", paid: 1, never: "payment_failed"}},
	})
}
