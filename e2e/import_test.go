package e2e

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
	"paidonce/internal/inbox/importer"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

func (s *testShop) importSince(since stripe.Time) importer.Summary {
	s.T.Helper()
	summary, err := s.Importer().Run(context.Background(), since, func(importer.Count) {})
	if err != nil {
		s.T.Fatalf("import: %v", err)
	}
	return summary
}

// wantNothingSent leaves out the jobs that wait for a subscription's access to end.
func (s *testShop) wantNothingSent() {
	s.T.Helper()
	if n := must(db.Value[int](s.Read(), `SELECT (SELECT count(*) FROM messages) + (SELECT count(*) FROM mails) + (SELECT count(*) FROM jobs WHERE kind <> 'access')`)); n > 0 {
		s.T.Errorf("the import left %d messages, mails and jobs", n)
	}
}

// asImported is a model's ledger with nothing fulfilled, and so with no duplicates.
func asImported(l model.Ledger) model.Ledger {
	for i := range l.Orders {
		l.Orders[i].OrderPaid, l.Orders[i].Contested = model.MustNot, false
	}
	return l
}

func TestImportEqualsModelAndLeavesEventsTheirMessages(t *testing.T) {
	t.Parallel()
	eachSeed(t, max(*histories/8, 1), func(t *testing.T, seed uint64) {
		sim := newStripe(t, stripesim.Options{Seed: seed, Now: time.Now().Add(-12 * time.Hour)})
		h := model.Play(sim, rand.New(rand.NewPCG(seed, 0)), 10)
		s := newTestShop(t, setup{Key: true, Callbacks: true, Mail: true, Sim: sim})
		check := func(when string, want model.Ledger) {
			if err := cmp.Or(s.compareWith(want), s.compareAccess(want)); err != nil {
				t.Fatalf("%s: %v\n%s", when, err, strings.Join(h.Steps, "\n"))
			}
		}
		for range 2 {
			s.importSince(0)
			s.readFees() // They also say when a debit settled, a card was captured or a refund failed.
			check("after an import", asImported(h.Expect(true)))
			s.wantNothingSent()
		}

		s.Play(stripesim.Result{Events: h.Events})
		check("after its events", h.Expect(true))
		told := len(s.Messages())
		s.importSince(0)
		s.Play(stripesim.Result{Events: h.Events})
		check("after both again", h.Expect(true))
		if now := len(s.Messages()); now != told {
			t.Errorf("the repeat made %d messages of %d", now, told)
		}
	})
}

func TestImportedSaleTellsOfWhatHappensLater(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	old := s.Sim.Checkout(stripesim.Checkout{})
	debit := s.Sim.Checkout(stripesim.Checkout{Outcome: stripesim.Processing})
	refund := s.Sim.Refund(old.PaymentIntent, 500)
	s.importSince(0)
	s.wantNothingSent()

	s.Play(refund)
	s.Play(s.Sim.Settle(debit.PaymentIntent))
	s.WantMessages(outbox.OrderRefunded, outbox.OrderPaid)
}

func TestImportKeepsNoRowForWhatIsNoSale(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.Sim.OpenCheckout(stripesim.Checkout{OrderID: "open"})
	s.Sim.ExpireCheckout(s.Sim.OpenCheckout(stripesim.Checkout{OrderID: "expired"}).Session)
	s.Sim.Checkout(stripesim.Checkout{Setup: true})
	s.Sim.Invoice(stripesim.Invoice{})
	s.Sim.CreatePayment(stripesim.Payment{OrderID: "untried"})
	s.Sim.Cancel(s.Sim.CreatePayment(stripesim.Payment{OrderID: "withdrawn"}).PaymentIntent)
	s.importSince(0)
	if n := must(db.Value[int](s.Read(), `SELECT count(*) FROM sales`)); n != 0 {
		t.Errorf("%d sales were stored", n)
	}
}

func TestImportSinceKeepsAccessRight(t *testing.T) {
	t.Parallel()
	sim := newStripe(t, stripesim.Options{Now: time.Now().AddDate(0, 0, -45)})
	every := func(interval stripesim.Interval) []stripesim.Item {
		return []stripesim.Item{{Price: sim.AddPrice(stripesim.Price{Amount: 900, Interval: interval})}}
	}
	sim.Checkout(stripesim.Checkout{})
	sim.CancelSubscription(sim.Checkout(stripesim.Checkout{Items: every(stripesim.Monthly)}).Subscription)
	lapsed := sim.Checkout(stripesim.Checkout{Items: every(stripesim.Monthly), ClientReferenceID: "user-7"})
	yearly := sim.Subscribe(stripesim.Subscription{Items: every(stripesim.Yearly)})
	sim.Refund(yearly.PaymentIntent, 0)
	invoice, disputed := sim.Invoice(stripesim.Invoice{}), sim.Checkout(stripesim.Checkout{})
	sim.Dispute(disputed.PaymentIntent)
	sim.Advance(30 * 24 * time.Hour)
	since := stripe.Time(sim.Now().Unix() + 1)
	overnight := sim.OpenCheckout(stripesim.Checkout{})
	sim.Advance(time.Hour)
	sim.PayCheckout(overnight.Session, stripesim.Succeeds)
	sim.PayInvoice(invoice.Invoice, stripesim.Succeeds)
	renewal := sim.Renew(lapsed.Subscription, stripesim.Declined)

	s := newTestShop(t, setup{Key: true, Mail: true, Sim: sim})
	s.importSince(since)
	have := map[string]ledger.Status{}
	for _, o := range s.Orders() {
		have[string(cmp.Or(o.Invoice, o.CheckoutSession))] = o.Status
	}
	want := map[string]ledger.Status{lapsed.Invoice: ledger.Paid, renewal.Invoice: ledger.Failed, yearly.Invoice: ledger.Refunded,
		invoice.Invoice: ledger.Paid, disputed.Session: ledger.Disputed, overnight.Session: ledger.Paid}
	if !maps.Equal(have, want) {
		t.Errorf("orders are %v, want %v", have, want)
	}
	subscriptions := must(ledger.Subscriptions(s.Read(), ledger.SubscriptionFilter{}, db.Page{})).Data
	i := slices.IndexFunc(subscriptions, func(sub ledger.Subscription) bool { return sub.Status == stripe.PastDue })
	if len(subscriptions) != 2 || i < 0 || subscriptions[i].ClientReferenceID != "user-7" || subscriptions[i].PastDueSince != subscriptions[i].CurrentPeriodStart {
		t.Errorf("want the two live subscriptions, one of user-7 and past due since its period began: %+v", subscriptions)
	}
	if unmatched, disputes := must(s.Status(s.Read())).Unmatched, len(s.OpenAlerts(alert.Dispute)); unmatched != 0 || disputes != 1 {
		t.Errorf("want no unmatched payment and one dispute shown, have %d and %d", unmatched, disputes)
	}
	s.wantNothingSent()
}

func TestImportCommandResumesBesideAServerWithFewReads(t *testing.T) {
	t.Parallel()
	const sales = 120
	s := newTestShop(t, setup{Key: true})
	s.Sim.SetSilent(true)
	for range sales {
		s.Sim.Checkout(stripesim.Checkout{})
	}

	ctx, interrupt := context.WithCancel(t.Context())
	_, err := s.Importer().Run(ctx, 0, func(importer.Count) { interrupt() })
	if loaded := len(s.Orders()); !errors.Is(err, context.Canceled) || loaded != 100 {
		t.Fatalf("an import interrupted after one page loaded %d orders: %v", loaded, err)
	}

	const faults = 5 // more than the client's own attempts
	var requests atomic.Int64
	s.Sim.SetFault(func(stripesim.Request) stripesim.Fault {
		if requests.Add(1) <= faults {
			return stripesim.RateLimited
		}
		return stripesim.NoFault
	})
	out := s.Run("import", "--since", " 90D ", "--json")
	var summary importer.Summary
	if err := json.Unmarshal([]byte(out.Stdout), &summary); err != nil || out.Code != 0 || summary.Orders != sales || summary.Lists[0].Loaded != sales {
		t.Errorf("import: %+v %v", out, err)
	}
	wantText(t, out.Stderr, "checkout_sessions: 100 read", "checkout_sessions: 120 read")
	if reads := requests.Load() - faults; reads != 8 {
		t.Errorf("%d reads, want one for each of six lists and two second pages", reads)
	}
	s.wantNothingSent()
}

func TestImportCommandRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{})
	refused := func(code int, part string, args ...string) {
		t.Helper()
		if out := s.Run(args...); out.Code != code || !strings.Contains(out.Stderr, part) {
			t.Errorf("%v: want exit %d and %q, have %+v", args, code, part, out)
		}
	}
	refused(2, "such as 90d", "import", "--since", "last week")
	refused(2, "future", "import", "--since", "2999-01-01")
	refused(1, "STRIPE_SECRET_KEY", "import")
	if _, err := os.Stat(s.Vars["PAIDONCE_DB"]); err == nil {
		t.Error("a refused import made a database")
	}

	s.Vars["STRIPE_SECRET_KEY"], s.Vars["STRIPE_API_BASE"] = s.Sim.Key, s.Sim.URL
	wantText(t, s.Run("import", "--since", "2020-01-31").Stdout, "Nothing was sent")
	s.Vars["STRIPE_SECRET_KEY"] = "sk_live_simulated"
	refused(1, "holds test data", "import")
}
