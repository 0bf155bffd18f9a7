package ledger_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// books is a ledger with a database of its own, which takes events straight from a simulated Stripe.
type books struct {
	*testing.T
	stripe *sim.Stripe
	db     *db.DB
	ledger *ledger.Ledger
	joins  int
}

func openBooks(t *testing.T) *books {
	t.Parallel()
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	b := &books{T: t, stripe: sim.New(sim.Options{Now: now}), db: dbtest.New(t)}
	b.db.Now = b.stripe.Now
	b.ledger = &ledger.Ledger{
		Outbox:    outbox.Outbox{Callbacks: true, Mails: outbox.BuyerMails},
		Installed: stripe.Time(now.Unix() - 1),
		Joined: func(*db.Tx, int64, int64) error {
			b.joins++
			return nil
		},
	}
	return b
}

func (b *books) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// take applies events in turn. With imported set, it takes only their objects, as an import would.
func (b *books) take(events sim.Events, imported bool) {
	b.Helper()
	for _, raw := range events {
		event, err := stripe.ReadEvent(raw.Body, ledger.KindOf)
		b.check(err)
		if event.Subject == nil {
			continue
		}
		update := ledger.Update{Objects: &event.Objects, Event: event}
		if imported {
			update = ledger.Update{Objects: &event.Objects, Import: true}
		}
		dbtest.Write(b, b.db, func(tx *db.Tx) error {
			_, err := b.ledger.Apply(tx, update)
			return err
		})
	}
}

// hear applies the events of something that happened at Stripe, and lets a minute pass.
func (b *books) hear(r sim.Result) sim.Result {
	b.Helper()
	b.take(r.Events, false)
	b.stripe.Advance(time.Minute)
	return r
}

// pay hears of a direct payment of $20 for the shop's order-1, and returns its PaymentIntent.
func (b *books) pay(outcome sim.Outcome) string {
	payment := sim.Payment{OrderID: "order-1", Outcome: outcome, Buyer: sim.Buyer{Email: "buyer@example.com"}}
	return b.hear(b.stripe.Pay(payment)).PaymentIntent
}

func (b *books) monthly() []sim.Item {
	return []sim.Item{{Price: b.stripe.AddPrice(sim.Price{Amount: 900, Interval: sim.Monthly})}}
}

// decide takes a decision of the owner's about the sale of a Stripe object.
func (b *books) decide(decision func(*db.Tx, int64) error, id string) error {
	return b.db.Write(b.Context(), func(tx *db.Tx) error {
		sale, err := ledger.SaleOf(tx, stripe.ID(id))
		if err != nil {
			return err
		}
		return decision(tx, sale)
	})
}

func (b *books) order(id string) ledger.Order {
	b.Helper()
	order, err := ledger.GetOrder(b.db.Read(b.Context()), ledger.OrderID(id))
	b.check(err)
	return order
}

// standing is what the books hold. Each text is a list, oldest first, with spaces between its entries.
type standing struct {
	orders    string // their statuses
	messages  string // their types, without "order."
	mails     string // their kinds
	unmatched int
}

func (b *books) want(want standing) {
	b.Helper()
	q := b.db.Read(b.Context())
	list := func(query string) string {
		entries, err := db.All(q, db.Self[string], query)
		b.check(err)
		return strings.Join(entries, " ")
	}
	unmatched, err := ledger.UnmatchedPayments(q, "", db.Page{})
	b.check(err)
	have := standing{
		orders:    list(`SELECT status FROM orders ORDER BY created, sale`),
		messages:  list(`SELECT replace(type, 'order.', '') FROM messages ORDER BY seq`),
		mails:     list(`SELECT kind FROM mails ORDER BY seq`),
		unmatched: len(unmatched.Data),
	}
	if have != want {
		b.Errorf("\nhave %+v\nwant %+v", have, want)
	}
	count, err := ledger.CountOrders(q)
	if err != nil || int(count) != len(strings.Fields(have.orders)) {
		b.Errorf("the running total counts %d orders (%v), but they are %q", count, err, have.orders)
	}
}

// A rule is something that happens, and where it must leave the books.
type rule struct {
	name string
	play func(b *books)
	want standing
}

// checkRules plays each rule, and then checks that hearing it all again, backwards, changes nothing.
func checkRules(t *testing.T, rules []rule) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			b := openBooks(t)
			r.play(b)
			b.want(r.want)

			again := slices.Clone(b.stripe.Events())
			slices.Reverse(again)
			b.take(again, false)
			b.want(r.want)
		})
	}
}

var paidOnce = standing{orders: "paid", messages: "paid", mails: "receipt"}

func TestWhatIsAnOrder(t *testing.T) {
	buyer := sim.Buyer{Email: "buyer@example.com"}
	checkRules(t, []rule{
		{"a completed session", func(b *books) { b.hear(b.stripe.Checkout(sim.Checkout{})) }, paidOnce},
		{"a free session", func(b *books) {
			b.hear(b.stripe.Checkout(sim.Checkout{Items: []sim.Item{{Name: "Sample"}}}))
		}, paidOnce},
		{"a payment with a reference", func(b *books) { b.pay(sim.Succeeds) }, paidOnce},
		{"a paid invoice", func(b *books) {
			invoice := b.hear(b.stripe.Invoice(sim.Invoice{Buyer: buyer})).Invoice
			b.hear(b.stripe.PayInvoice(invoice, sim.Succeeds))
		}, paidOnce},
		{"not a session whose card was declined", func(b *books) {
			b.hear(b.stripe.Checkout(sim.Checkout{Outcome: sim.Declined}))
		}, standing{}},
		{"not an open invoice", func(b *books) { b.hear(b.stripe.Invoice(sim.Invoice{Buyer: buyer})) }, standing{}},
		{"not an invoice that was voided untried", func(b *books) {
			b.hear(b.stripe.VoidInvoice(b.stripe.Invoice(sim.Invoice{Buyer: buyer}).Invoice))
		}, standing{}},
		{"not a payment without a reference", func(b *books) { b.hear(b.stripe.Pay(sim.Payment{})) }, standing{unmatched: 1}},
	})
}

func TestStatusesAndWhatTheyOwe(t *testing.T) {
	dispute := func(b *books, payment string, statuses ...sim.DisputeStatus) {
		id := b.hear(b.stripe.Dispute(payment)).Dispute
		for _, status := range statuses {
			b.hear(b.stripe.UpdateDispute(id, status))
		}
	}
	checkRules(t, []rule{
		{"a debit under way is pending", func(b *books) { b.pay(sim.Processing) }, standing{orders: "pending"}},
		{"an authorised card is pending", func(b *books) { b.pay(sim.Authorised) }, standing{orders: "pending"}},
		{"a capture pays", func(b *books) { b.hear(b.stripe.Capture(b.pay(sim.Authorised), 1500)) }, paidOnce},
		{"a released card is canceled", func(b *books) {
			b.hear(b.stripe.Cancel(b.pay(sim.Authorised)))
		}, standing{orders: "canceled"}},
		{"two declines are told once", func(b *books) {
			b.hear(b.stripe.Confirm(b.pay(sim.Declined), sim.Declined))
		}, standing{orders: "failed", messages: "payment_failed", mails: "payment_failed"}},
		{"a new attempt outranks a failure", func(b *books) {
			b.hear(b.stripe.Confirm(b.pay(sim.Declined), sim.Processing))
		}, standing{orders: "pending", messages: "payment_failed", mails: "payment_failed"}},
		{"canceled outranks failed", func(b *books) {
			b.hear(b.stripe.Cancel(b.pay(sim.Declined)))
		}, standing{orders: "canceled", messages: "payment_failed", mails: "payment_failed"}},
		{"paid outranks failed", func(b *books) {
			b.hear(b.stripe.Confirm(b.pay(sim.Declined), sim.Succeeds))
		}, standing{orders: "paid", messages: "payment_failed paid", mails: "payment_failed receipt"}},
		{"a partial refund leaves it paid", func(b *books) {
			b.hear(b.stripe.Refund(b.pay(sim.Succeeds), 500))
		}, standing{orders: "paid", messages: "paid refunded", mails: "receipt refund"}},
		{"refunds that add up outrank paid", func(b *books) {
			payment := b.pay(sim.Succeeds)
			b.hear(b.stripe.Refund(payment, 500))
			b.hear(b.stripe.Refund(payment, 1500))
		}, standing{orders: "refunded", messages: "paid refunded refunded", mails: "receipt refund refund"}},
		{"a failed refund makes it paid again", func(b *books) {
			b.hear(b.stripe.FailRefund(b.hear(b.stripe.Refund(b.pay(sim.Succeeds), 0)).Refund))
		}, standing{orders: "paid", messages: "paid refunded refund_failed", mails: "receipt refund"}},
		{"an open dispute outranks paid", func(b *books) {
			dispute(b, b.pay(sim.Succeeds), sim.UnderReview)
		}, standing{orders: "disputed", messages: "paid disputed", mails: "receipt"}},
		{"an open dispute outranks refunded", func(b *books) {
			payment := b.pay(sim.Succeeds)
			b.hear(b.stripe.Refund(payment, 0))
			dispute(b, payment)
		}, standing{orders: "disputed", messages: "paid refunded disputed", mails: "receipt refund"}},
		{"a won dispute makes it paid again", func(b *books) {
			dispute(b, b.pay(sim.Succeeds), sim.Won)
		}, standing{orders: "paid", messages: "paid disputed dispute_closed", mails: "receipt"}},
		{"a lost dispute is a chargeback", func(b *books) {
			dispute(b, b.pay(sim.Succeeds), sim.Lost)
		}, standing{orders: "charged_back", messages: "paid disputed dispute_closed", mails: "receipt"}},
	})
}

func TestDuplicates(t *testing.T) {
	payTwice := func(b *books) (second string) {
		b.pay(sim.Succeeds)
		return b.pay(sim.Succeeds)
	}
	checkRules(t, []rule{
		{"a second payment is not fulfilled", func(b *books) {
			first, second := b.pay(sim.Succeeds), b.pay(sim.Succeeds)
			if have := b.order(second).DuplicateOf; have != b.order(first).ID {
				b.Errorf("it is a duplicate of %q", have)
			}
		}, standing{orders: "paid duplicate", messages: "paid", mails: "receipt"}},
		{"a payment after a failed one is none", func(b *books) {
			b.pay(sim.Declined)
			b.pay(sim.Succeeds)
		}, standing{orders: "failed paid", messages: "payment_failed paid", mails: "payment_failed receipt"}},
		{"refunded outranks duplicate", func(b *books) {
			b.hear(b.stripe.Refund(payTwice(b), 0))
		}, standing{orders: "paid refunded", messages: "paid refunded", mails: "receipt refund"}},
		{"the owner fulfils one, once", func(b *books) {
			second := payTwice(b)
			b.check(b.decide(b.ledger.Fulfil, second))
			b.check(b.decide(b.ledger.Fulfil, second))
		}, standing{orders: "paid paid", messages: "paid paid", mails: "receipt receipt"}},
	})
}

func TestAdoptingMakesOneOrderOfAnUnmatchedPayment(t *testing.T) {
	b := openBooks(t)
	payment := b.hear(b.stripe.Pay(sim.Payment{Buyer: sim.Buyer{Email: "buyer@example.com"}}))
	for range 2 {
		b.check(b.decide(b.ledger.Adopt, payment.PaymentIntent))
		b.hear(payment)
		b.want(paidOnce)
	}
}

func TestTheOwnerCannotDeliverWhatWasNotPaid(t *testing.T) {
	b := openBooks(t)
	pending := b.pay(sim.Processing)
	unpaid := b.hear(b.stripe.Pay(sim.Payment{Outcome: sim.Declined})).PaymentIntent
	for i, err := range []error{
		b.decide(b.ledger.Fulfil, pending),
		b.decide(b.ledger.Fulfil, unpaid),
		b.decide(b.ledger.Adopt, unpaid),
	} {
		if !errors.Is(err, ledger.ErrNotApplicable) {
			t.Errorf("decision %d gave %v", i, err)
		}
	}
	b.want(standing{orders: "pending"})
}

func TestAnImportTellsNobodyUntilTheOwnerFulfils(t *testing.T) {
	b := openBooks(t)
	sale := b.stripe.Checkout(sim.Checkout{})
	b.take(sale.Events, true)
	b.want(standing{orders: "paid"})
	b.check(b.decide(b.ledger.Fulfil, sale.Session))
	b.want(paidOnce)
}

func TestAnErasureOutlastsLaterEvents(t *testing.T) {
	b := openBooks(t)
	sale := b.hear(b.stripe.Checkout(sim.Checkout{Buyer: sim.Buyer{Email: "vanish@example.com", Name: "Erika Vanish"}}))
	b.check(b.decide(b.ledger.Erase, sale.Session))
	b.hear(sale)
	b.hear(b.stripe.Refund(sale.PaymentIntent, 500))
	b.want(standing{orders: "paid", messages: "paid refunded", mails: "receipt"})

	kept, err := db.All(b.db.Read(t.Context()), db.Self[string], `SELECT facts FROM sales UNION ALL SELECT data FROM messages`)
	b.check(err)
	order := b.order(sale.Session)
	if all := fmt.Sprint(order, kept); strings.Contains(strings.ToLower(all), "vanish") || order.AmountRefunded != 500 {
		t.Errorf("want the amounts without the buyer, have %s", all)
	}
}

func TestALinkJoinsAnInvoiceAndItsPayment(t *testing.T) {
	b := openBooks(t)
	subscription := b.stripe.Subscribe(sim.Subscription{Items: b.monthly(), Buyer: sim.Buyer{Email: "buyer@example.com"}})
	renewal := b.stripe.Renew(subscription.Subscription, sim.Succeeds)
	b.take(renewal.Events.Only("payment_intent.succeeded", "invoice.paid"), false)
	b.want(standing{orders: "paid", messages: "paid", mails: "receipt", unmatched: 1})

	b.take(renewal.Events.Only("invoice_payment.paid"), false)
	b.want(paidOnce)
	if id := b.order(renewal.PaymentIntent).ID; string(id) != "ord_"+renewal.Invoice || b.joins != 1 {
		t.Errorf("after %d joins the payment belongs to %s, want one join and the invoice's order", b.joins, id)
	}
}

func TestARefundThatComesFirstJoinsItsOrder(t *testing.T) {
	b := openBooks(t)
	sale := b.stripe.Checkout(sim.Checkout{})
	b.stripe.Advance(time.Minute)
	b.take(b.stripe.Refund(sale.PaymentIntent, 0).Events.Only("refund.created"), false)
	b.want(standing{})
	b.hear(sale)
	b.want(standing{orders: "refunded", messages: "refunded", mails: "refund"})
}

func TestEachRenewalIsAnOrderAndEachChangeIsToldOnce(t *testing.T) {
	b := openBooks(t)
	id := b.hear(b.stripe.Subscribe(sim.Subscription{Items: b.monthly()})).Subscription
	b.hear(b.stripe.Renew(id, sim.Succeeds))
	q := b.db.Read(t.Context())
	orders, err := ledger.Orders(q, ledger.OrderFilter{Subscription: stripe.ID(id), Status: ledger.Paid}, db.Page{})
	if err != nil || len(orders.Data) != 2 {
		t.Errorf("want two paid orders, have %+v (%v)", orders.Data, err)
	}

	changes := func() int {
		messages, err := outbox.Messages(q, outbox.MessageFilter{Type: outbox.SubscriptionChanged}, db.Page{})
		b.check(err)
		return len(messages.Data)
	}
	before := changes()
	for i, cancel := range []bool{true, false, true} {
		b.hear(b.hear(b.stripe.CancelAtPeriodEnd(id, cancel)))
		if told := changes() - before; told != i+1 {
			t.Errorf("%d changes were told in %d messages", i+1, told)
		}
	}
}
