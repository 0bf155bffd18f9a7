package e2e

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

var (
	histories = flag.Int("histories", 16, "how many histories TestSimulation plays")
	firstSeed = flag.Uint64("seed", 1, "the first seed of the simulation and of the kills")
)

// eachSeed runs a test under n seeds, a few at once, until one fails. A seed
// fixes the story and its faults, and leaves the goroutines free to race.
func eachSeed(t *testing.T, n int, test func(t *testing.T, seed uint64)) {
	var running errgroup.Group
	running.SetLimit(6)
	for seed := *firstSeed; seed < *firstSeed+uint64(n) && !t.Failed(); seed++ {
		running.Go(func() error {
			if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed) }) {
				return fmt.Errorf("to play it again: go test -run '^%s$' ./e2e -seed %d", t.Name(), seed)
			}
			return nil
		})
	}
	if err := running.Wait(); err != nil {
		t.Error(err)
	}
}

// TestSimulation plays shop histories against the whole server while all that
// is around it misbehaves, and then audits it. One in four has no key.
func TestSimulation(t *testing.T) {
	t.Parallel()
	var total mishaps
	eachSeed(t, *histories, func(t *testing.T, seed uint64) {
		sim := newSimulation(t, seed, &total)
		story := rand.New(rand.NewPCG(seed, 0))
		// The player draws between its actions, which is when the world gets its turn.
		source := model.SourceFunc(func(n int) int { sim.meanwhile(); return story.IntN(n) })
		h := sim.playHistory(source, 1+story.IntN(4), story.IntN(2) == 0)
		sim.settle()
		h.Restarted = sim.restarted
		if err := sim.audit(h, sim.key, exactlyOnce); err != nil {
			t.Fatalf("%v\n%s", err, strings.Join(h.Steps, "\n"))
		}
	})
	t.Logf("%d deliveries, %d repeats, %d dropped webhooks, %d restarts; faults: %d at Stripe, %d at the app, %d at the mail server",
		total.deliveries.Load(), total.repeats.Load(), total.drops.Load(), total.restarts.Load(), total.stripe.Load(), total.app.Load(), total.mail.Load())
}

// Without a key, and until the shop is known to put order_id there, the session's
// payload gives no sign that the buyer has paid before.
func TestSecondPaymentNamedOnlyOnItsPaymentIntent(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := newTestShop(t, setup{Key: key})
		s.Play(s.Sim.Checkout(stripesim.Checkout{OrderID: "order-1"}))
		second := s.Sim.Checkout(stripesim.Checkout{PaymentOrderID: "order-1"})
		s.Play(stripesim.Result{Events: second.Events.Only("checkout.session.completed")})
		s.Play(second)
		if o := s.Orders()[1]; o.Status != ledger.Duplicate || o.Fulfilled == key || len(s.OpenAlerts(alert.Duplicate)) != 1 {
			t.Errorf("want a duplicate that the owner is told of, and fulfilled only without a key: %+v", o)
		}
	})
}

type mishaps struct{ deliveries, repeats, drops, restarts, stripe, app, mail atomic.Int64 }

// simulation is the world around one shop.
type simulation struct {
	*testShop
	key       bool
	restarted bool
	total     *mishaps
	random    *rand.Rand
	seen      int              // how many of Stripe's events have been posted or dropped
	posted    stripesim.Events // on their way
	acked     ackedEvents
}

func newSimulation(t *testing.T, seed uint64, total *mishaps) *simulation {
	sim := &simulation{key: seed%4 != 0, total: total, random: rand.New(rand.NewPCG(seed, 1))}
	vars := config.Vars{"PAIDONCE_RETRY_BASE": "1ms"}
	if sim.oneIn(4) {
		vars["PAIDONCE_CATCHUP_EVERY"] = "50ms"
	}
	account := newStripe(t, stripesim.Options{Seed: seed, Version: versions[sim.random.IntN(len(versions))]})
	sim.testShop = newTestShop(t, setup{Key: sim.key, Callbacks: true, Mail: true, Sim: account, Vars: vars})

	// A request that hangs takes the client's whole time-out, so few histories have one.
	var hangs atomic.Bool
	hangs.Store(seed%1000 == 999)
	stripeFault := faults(seed, &total.stripe, stripesim.RateLimited, stripesim.ErrorBefore, stripesim.AnswerLost)
	sim.Sim.SetFault(func(stripesim.Request) stripesim.Fault {
		if hangs.Swap(false) {
			return stripesim.Hang
		}
		return stripeFault()
	})
	appFault := faults(seed+1, &total.app, http.StatusInternalServerError, http.StatusTooManyRequests, http.StatusNotFound)
	sim.App.SetFault(func(standin.Callback, http.Header) int { return appFault() })
	mailFault := faults(seed+2, &total.mail, 421, 451)
	sim.SMTP.SetFault(func(string) int { return mailFault() })
	return sim
}

// faults returns a source of failures and delays. Up to half of its answers are
// one of the kinds, and the others zero; it never fails for long enough to cost real time.
func faults[T any](seed uint64, count *atomic.Int64, kinds ...T) func() T {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 2))
	percent, left := 25*random.IntN(3), 12
	return func() (fault T) {
		mu.Lock()
		delay := time.Duration(max(random.IntN(12)-8, 0)) * time.Millisecond
		if left > 0 && random.IntN(100) < percent {
			fault = kinds[random.IntN(len(kinds))]
			left--
			count.Add(1)
		}
		mu.Unlock()
		time.Sleep(delay)
		return fault
	}
}

func (sim *simulation) oneIn(n int) bool { return sim.random.IntN(n) == 0 }

func (sim *simulation) restart() {
	sim.total.restarts.Add(1)
	sim.restarted = true
	sim.Restart()
}

// meanwhile may, if something has happened at Stripe, deliver some events, let the work finish, or restart the server.
func (sim *simulation) meanwhile() {
	events := sim.Sim.Events()[sim.seen:]
	if len(events) == 0 {
		return
	}
	sim.seen += len(events)
	for _, e := range events {
		switch {
		case !actedOn(e) && !sim.oneIn(8): // most endpoints leave these out
		case sim.key && sim.oneIn(6):
			sim.total.drops.Add(1)
		default:
			for sim.posted = append(sim.posted, e); sim.oneIn(5); sim.total.repeats.Add(1) {
				sim.posted = append(sim.posted, e)
			}
		}
	}
	if sim.oneIn(2) {
		sim.deliverSome()
	}
	if sim.oneIn(4) {
		sim.WaitFor("the events' work", func() bool {
			return len(must(inbox.List(sim.Read(), inbox.Filter{State: inbox.Pending}, db.Page{Limit: 1})).Data) == 0
		})
	}
	if sim.oneIn(20) {
		sim.restart()
	}
}

// deliverSome delivers any few of the events on their way, side by side.
func (sim *simulation) deliverSome() {
	sim.random.Shuffle(len(sim.posted), func(i, j int) { sim.posted[i], sim.posted[j] = sim.posted[j], sim.posted[i] })
	n := min(1+sim.random.IntN(6), len(sim.posted))
	var senders errgroup.Group
	for _, e := range sim.posted[:n] {
		senders.Go(func() error { return sim.acked.deliver(sim.Sim, sim.URL, e) })
	}
	if err := senders.Wait(); err != nil {
		sim.T.Fatalf("%v", err)
	}
	sim.total.deliveries.Add(int64(n))
	sim.posted = sim.posted[n:]
}

// settle delivers the rest, has catch-up find what was dropped, and waits for all the work.
func (sim *simulation) settle() {
	for sim.meanwhile(); len(sim.posted) > 0; {
		sim.deliverSome()
	}
	owed := slices.DeleteFunc(sim.Sim.Events(), func(e stripesim.Event) bool {
		return !slices.Contains(ledger.CatchUpTypes(), stripe.EventType(e.Type))
	})
	allStored := func() bool {
		owed = slices.DeleteFunc(owed, sim.hasEvent)
		return len(owed) == 0
	}
	if !allStored() && sim.Config.CatchUpEvery > time.Second {
		sim.restart()
	}
	sim.WaitFor("catch-up to find the dropped events", allStored)
	sim.Drain()
	if err := sim.acked.allStored(sim.testShop); err != nil {
		sim.T.Fatalf("%v", err)
	}
}

func (s *testShop) hasEvent(e stripesim.Event) bool {
	_, err := inbox.Get(s.Read(), stripe.ID(e.ID))
	return err == nil
}

// ackedEvents is the events that a server has answered with 200.
type ackedEvents struct{ events sync.Map }

var errNotAcked = errors.New("not acknowledged")

// deliver posts an event. One that was acknowledged before must be known as a duplicate.
func (a *ackedEvents) deliver(from *stripesim.Stripe, serverURL string, e stripesim.Event) error {
	_, repeat := a.events.Load(e.ID)
	status, body, err := from.Deliver(context.Background(), serverURL+"/webhooks/stripe", e)
	if status != http.StatusOK {
		return errors.Join(fmt.Errorf("%s was %w: %d %s", e.ID, errNotAcked, status, body), err)
	}
	a.events.Store(e.ID, e)
	if repeat && err == nil && !strings.Contains(body, `"duplicate":true`) {
		return fmt.Errorf("%s was acknowledged before, and was taken as new", e.ID)
	}
	return nil
}

func (a *ackedEvents) allStored(s *testShop) error {
	for id, e := range a.events.Range {
		if !s.hasEvent(e.(stripesim.Event)) {
			return fmt.Errorf("%s was acknowledged, and is lost", id)
		}
	}
	return nil
}

// copies says how many times a message or mail may arrive under its one ID.
type copies func(n int) bool

func exactlyOnce(n int) bool { return n == 1 }
func atLeastOnce(n int) bool { return n >= 1 }

// audit compares a shop at rest with the model, and with what its app and its buyers got.
func (s *testShop) audit(h *model.History, key bool, allowed copies) error {
	if dead := must(s.Status(s.Read())).JobsDead; dead > 0 {
		return fmt.Errorf("%d jobs are dead: %+v", dead, s.AllJobs())
	}
	want := h.Expect(key)
	return cmp.Or(
		s.compareWith(want),
		s.compareAccess(want),
		s.compareMessages(h, key),
		s.auditCallbacks(allowed),
		s.auditReceipts(h, key, allowed),
	)
}

// auditCallbacks checks that the app got each message, and those about one order or subscription in order.
func (s *testShop) auditCallbacks(allowed copies) error {
	accepted := s.App.Accepted()
	arrivals := map[string][]int{}
	for i, c := range accepted {
		first := append(arrivals[c.ID], i)[0]
		if arrivals[c.ID] = append(arrivals[c.ID], i); string(c.Body) != string(accepted[first].Body) {
			return fmt.Errorf("%s came with two bodies", c.ID)
		}
	}
	status := map[int64]ledger.Status{}
	for _, o := range s.Orders() {
		status[o.Sale] = o.Status
	}

	messages := s.Messages()
	latest := map[string]int{}
	for i, m := range messages {
		at := arrivals[m.ID]
		delete(arrivals, m.ID)
		// A dispute or a refund can hold an order.paid back, and for good unless the order is paid again.
		holdable := m.Type == outbox.OrderPaid && slices.ContainsFunc(messages[i:], func(later outbox.Message) bool {
			return later.Sale == m.Sale && tellsOfHold(later)
		})
		lane := outbox.Lane(m.Type, m.Sale)
		switch {
		case len(at) == 0 && m.Type == outbox.OrderPaid && status[m.Sale] != ledger.Paid:
		case !allowed(len(at)):
			return fmt.Errorf("the app got %s %d times", m.ID, len(at))
		case at[0] < latest[lane]:
			return fmt.Errorf("%s overtook %s", m.ID, accepted[latest[lane]].ID)
		case !holdable:
			latest[lane] = at[0]
		}
	}
	if len(arrivals) > 0 {
		return fmt.Errorf("the app got messages that were never recorded: %v", arrivals)
	}
	return nil
}

func tellsOfHold(m outbox.Message) bool {
	var order struct {
		Status ledger.Status `json:"status"`
	}
	return json.Unmarshal(m.Data, &order) == nil && slices.Contains([]ledger.Status{ledger.Disputed, ledger.Refunded, ledger.ChargedBack}, order.Status)
}

// auditReceipts checks that each fulfilled order with an address got its receipt, and that nobody else got one.
func (s *testShop) auditReceipts(h *model.History, key bool, allowed copies) error {
	mails := map[string][]standin.Mail{}
	for _, m := range s.SMTP.Accepted() {
		id, _, _ := strings.Cut(strings.Trim(m.MessageID, "<>"), "@")
		mails[id] = append(mails[id], m)
	}
	for _, o := range s.Orders() {
		if !o.Fulfilled || o.Email == "" {
			continue
		}
		id := "receipt." + strings.TrimPrefix(string(o.ID), "ord_")
		got := mails[id]
		delete(mails, id)
		if !allowed(len(got)) || !slices.Equal(got[0].To, []string{string(o.Email)}) {
			return fmt.Errorf("order %s (%s) got %d receipts, or one to another address", o.ID, o.Status, len(got))
		}
	}
	for id, got := range mails {
		order, isReceipt := strings.CutPrefix(id, "receipt.")
		if isReceipt && !h.MayHaveSlipped("ord_"+order, key) || !allowed(len(got)) {
			return fmt.Errorf("mail %s went out %d times", id, len(got))
		}
	}
	return nil
}

// Waiting for no pending job is how the audit, and a shop's script, know that all is done.
func TestJobQueuedAfterTheClockWasReadIsPending(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{}) // with no mail server, nothing takes the job
	before := s.Now().Add(-time.Millisecond)
	s.Write(func(tx *db.Tx) error { return job.Add(tx, job.Key{Kind: job.Mail, Subject: 1}, tx.Now) })
	if counts := must(job.Count(s.Read(), before)); counts.Pending != 1 {
		t.Errorf("want one pending job: %+v", counts)
	}
}
