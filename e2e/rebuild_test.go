package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
	"paidonce/internal/inbox"
	"paidonce/internal/inbox/rebuild"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// derivedTables hold only what a rebuild can derive again.
var derivedTables = []string{"orders", "subscriptions", "unmatched_payments", "entries", "entry_totals", "order_count", "bills", "dependencies"}

// dump returns every row of some tables as text, sorted.
func (s *testShop) dump(tables ...string) (rows []string) {
	for _, table := range tables {
		columns := must(db.All(s.Read(), db.Self[string], `SELECT 'quote(' || name || ')' FROM pragma_table_info(?)`, table))
		query := fmt.Sprintf(`SELECT concat_ws(' ', '%s', %s) FROM %[1]s`, table, strings.Join(columns, ", "))
		rows = append(rows, must(db.All(s.Read(), db.Self[string], query))...)
	}
	slices.Sort(rows)
	return rows
}

func (s *testShop) wantRows(want []string, tables ...string) {
	s.T.Helper()
	have := s.dump(tables...)
	for _, row := range have {
		if !slices.Contains(want, row) {
			s.T.Errorf("unexpected: %s", row)
		}
	}
	for _, row := range want {
		if !slices.Contains(have, row) {
			s.T.Errorf("missing:    %s", row)
		}
	}
}

func (s *testShop) exec(statements ...string) {
	s.T.Helper()
	for _, statement := range statements {
		s.Write(func(tx *db.Tx) error { return tx.Exec(statement) })
	}
}

func (s *testShop) rebuild(fromStripe bool) {
	must(s.Rebuilder().Run(context.Background(), fromStripe, func(rebuild.Progress) {}))
}

func TestRebuiltLedgerEqualsAFreshOne(t *testing.T) {
	t.Parallel()
	eachSeed(t, max(*histories/2, 1), func(t *testing.T, seed uint64) {
		random, key := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		sim := newStripe(t, stripesim.Options{Seed: seed, Version: versions[random.IntN(len(versions))], Now: time.Now().Add(-time.Hour)})
		h := model.Play(sim, random, 8)
		s := newTestShop(t, setup{Key: key, Mail: true, Sim: sim})
		for _, i := range random.Perm(len(h.Events)) {
			if actedOn(h.Events[i]) {
				s.Play(stripesim.Result{Events: h.Events[i : i+1]})
			}
		}
		tables := append([]string{"messages", "sale_ids", "prices", "products", "catalogue_metadata", "customers"}, derivedTables...)
		fresh, mails := s.dump(tables...), len(s.dump("mails"))

		for _, table := range derivedTables {
			if table != "order_count" { // its one row follows the orders
				s.exec(`DELETE FROM ` + table)
			}
		}
		s.rebuild(false)
		s.wantRows(fresh, tables...)
		if key {
			s.rebuild(true)
			if err := s.compareWith(h.Expect(key)); err != nil {
				t.Errorf("after reading from Stripe: %v", err)
			}
		}
		s.Drain()
		if buyerMails := must(db.Value[int](s.Read(), `SELECT count(*) FROM mails WHERE sale IS NOT NULL`)); buyerMails > mails {
			t.Errorf("the rebuild sent mail: %d before, %d now", mails, buyerMails)
		}
	})
}

func TestUpgradeRebuildsWhatEarlierRulesLeft(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true})
	buyer := stripesim.Buyer{Email: "buyer@example.com", Name: "Sample Buyer"}
	first := s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: buyer, OrderID: "order-1"}))
	second := s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: buyer, OrderID: "order-1"}))
	s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: stripesim.Buyer{Email: "erased@example.com", Name: "Erased Buyer"}}))
	s.Write(func(tx *db.Tx) error { return s.Ledger.Fulfil(tx, s.OrderOf(second.Session).Sale) })
	wantText(t, s.Run("erase", "erased@example.com").Stdout, "Erased.")
	s.Drain()
	fresh, sent := s.dump(derivedTables...), len(s.App.Accepted())

	// The earlier rules did not read names, and derived a row that today's do not, and no entries.
	s.exec(`UPDATE sales SET facts = replace(facts, '"name":"Sample Buyer"', '"name":null')`,
		`UPDATE orders SET name = NULL`,
		fmt.Sprintf(`INSERT INTO unmatched_payments (sale, created, body) VALUES (%d, 1, '{}')`, s.OrderOf(first.Session).Sale),
		`DELETE FROM entries`,
		`UPDATE rebuild SET rules = rules - 1`)
	s.Restart()
	s.Drain()
	s.wantRows(fresh, derivedTables...)
	if p := must(rebuild.Read(s.Read())); p.Rules != ledger.RulesVersion || p.Phase != rebuild.Done || len(s.App.Accepted()) != sent {
		t.Errorf("want a finished rebuild that sent nothing; have %+v and %d callbacks after %d", p, len(s.App.Accepted()), sent)
	}
}

func TestRebuildTakesInEventsThatEarlierRulesIgnored(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	paid := s.Play(s.Sim.Pay(stripesim.Payment{OrderID: "order-1", Amount: 1000}))
	refund := s.Sim.Refund(paid.PaymentIntent, 1000).Events.First("charge.refunded")
	s.Write(func(tx *db.Tx) error {
		_, err := inbox.Insert(tx, inbox.Arrival{Envelope: must(stripe.ReadEnvelope(refund.Body)),
			Payload: inbox.Pack(refund.Body), Source: inbox.Webhook, IgnoredFor: inbox.OtherType})
		return err
	})
	s.rebuild(false)
	s.OnlyOrder(ledger.Refunded)
	s.WantMessages(outbox.OrderPaid)
	if e := s.Event(refund.ID); e.State != inbox.Done {
		t.Errorf("the event is %s", e.State)
	}
}

func TestRebuildFromStripeFetchesWhatPayloadsLack(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.Sim.Checkout(stripesim.Checkout{}))
	elsewhere := stripesim.New(stripesim.Options{Seed: 99}).Pay(stripesim.Payment{OrderID: "order-2"})
	s.Play(elsewhere)
	before := s.Orders()
	wantText(t, s.Run("rebuild", "--from-stripe").Stderr, "needs STRIPE_SECRET_KEY")

	s.Vars["STRIPE_SECRET_KEY"], s.Vars["STRIPE_API_BASE"] = s.Sim.Key, s.Sim.URL
	wantText(t, s.Run("rebuild", "--from-stripe").Stdout, "Sales rebuilt: 2. Nothing was sent.", "Stripe does not have 1 of them")
	after := s.Orders()
	if len(before[0].Items) != 0 || len(after[0].Items) != 1 || after[0].ID != before[0].ID || after[1].Status != ledger.Paid {
		t.Errorf("want the same orders, with the checkout's item:\nbefore %+v\nafter  %+v", before, after)
	}
	s.WantMessages(outbox.OrderPaid, outbox.OrderPaid)
}

func TestInterruptedRebuildGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	var payments []stripesim.Event
	for i := range 100 {
		payments = append(payments, s.Payment(fmt.Sprint("order-", i)))
	}
	s.DeliverAtOnce(payments...)
	s.Drain()
	fresh := s.dump(derivedTables...)
	s.exec(`DELETE FROM orders`)

	runOneBatch := func() (reached int64) {
		ctx, interrupt := context.WithCancel(t.Context())
		_, err := s.Rebuilder().Run(ctx, false, func(p rebuild.Progress) {
			reached = cmp.Or(reached, p.SalesDone)
			interrupt()
		})
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("want an interruption, have %v", err)
		}
		return reached
	}
	if first, second := runOneBatch(), runOneBatch(); second <= first || len(s.Orders()) >= len(payments) {
		t.Errorf("the runs reached sales %d and %d, and there are %d orders", first, second, len(s.Orders()))
	}
	s.Restart()
	s.Drain()
	s.wantRows(fresh, derivedTables...)
}
