//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

const (
	defaultRate = 20
	liftedRate  = 100_000
	buyersPause = 500 * time.Millisecond
	// keyedLimit allows for a second for each page of 20,000 renewals.
	keyedLimit = 10 * time.Minute
)

var keyedNames = []string{"paidonce", "pg-boss"}

// A keyedShop is a server that reads from Stripe and calls an app back.
type keyedShop struct {
	*server
	app      *app
	imported int // orders, which are not called back
}

func startKeyed(ctx context.Context, w *workspace, name string, f *front, rate int) (*keyedShop, error) {
	a, err := startApp()
	if err != nil {
		return nil, err
	}
	var s *server
	env := []string{"STRIPE_SECRET_KEY=" + f.sim.Key, "STRIPE_API_BASE=" + f.URL}
	if name == "paidonce" {
		s, err = startPaidonce(ctx, w, slices.Concat(env, a.settings(), []string{"PAIDONCE_STRIPE_RATE=" + strconv.Itoa(rate)})...)
	} else {
		env = append(env, "STRIPE_RATE="+strconv.Itoa(rate), "CALLBACK_URL="+a.URL, "CALLBACK_SECRET="+a.secret)
		s, err = startQueuePeer(ctx, w, env)
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	return &keyedShop{server: s, app: a}, nil
}

func (k *keyedShop) close() {
	k.server.close()
	k.app.Close()
}

// handle delivers the events of some sales, and returns how long it took until each was called back
// and no work was left. It calls meanwhile again and again until those callbacks have come.
func (k *keyedShop) handle(ctx context.Context, events stripesim.Events, sales int, meanwhile func()) (time.Duration, error) {
	requests := requestsOf(events)
	k.sent += sales
	began := time.Now()
	delivered := make(chan error, 1)
	go func() { delivered <- k.acknowledge(ctx, requests) }()
	err := k.await(ctx, keyedLimit, func() error {
		paid := k.app.paidOrders()
		if paid >= k.sent-k.imported {
			return nil
		}
		meanwhile()
		return fmt.Errorf("%d orders were called back", paid)
	})
	if err = errors.Join(err, k.app.fault(), <-delivered); err != nil {
		return 0, k.explain(err)
	}
	if err := k.await(ctx, finishLimit, k.finished); err != nil {
		return 0, k.explain(err)
	}
	return time.Since(began), nil
}

// actedOn leaves out the events that an endpoint set up as the docs say would not get.
func actedOn(events stripesim.Events) stripesim.Events {
	return slices.DeleteFunc(events, func(e stripesim.Event) bool { return ledger.KindOf(stripe.EventType(e.Type)) == "" })
}

// ownCPU returns the CPU time that this process has used: the sender, Stripe and the app together.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// eachKeyed runs a measurement for each chosen server, and prints its finding.
func eachKeyed(chosen func(string) bool, measure func(name string) (string, error)) error {
	for _, name := range keyedNames {
		if !chosen(name) {
			continue
		}
		finding, err := measure(name)
		if errors.Is(err, errNotInstalled) {
			finding = "SKIPPED: " + err.Error()
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Printf("%-9s %s\n", name, finding)
	}
	return nil
}

// renewalsScenario measures renewal day at the default rate limit, while buyers keep coming.
func renewalsScenario(flags *flag.FlagSet) func(context.Context, *workspace) error {
	renewals := countFlag(flags, "renewals", 400, 100_000, "subscriptions that renew at once")
	pageLatency := flags.Duration("page-latency", stripeLatency, "how long Stripe takes over a page of 100")
	chosen := onlyFlag(flags, keyedNames)
	return func(ctx context.Context, w *workspace) error {
		return eachKeyed(chosen, func(name string) (string, error) {
			return renewalDay(ctx, w, name, *renewals, *pageLatency)
		})
	}
}

func renewalDay(ctx context.Context, w *workspace, name string, renewals int, pageLatency time.Duration) (string, error) {
	sim, direct, err := startStripe(liftedRate)
	if err != nil {
		return "", err
	}
	defer sim.Close()
	f := startFront(sim, stripeLatency, pageLatency)
	defer f.Close()

	sim.SetSilent(true)
	plan := []stripesim.Item{{Price: sim.AddPrice(stripesim.Price{Amount: 900, Interval: stripesim.Monthly})}}
	var subscriptions []string
	for n := range renewals {
		mailbox, buyer := sampleBuyer(n)
		checkout := stripesim.Checkout{Items: plan, Buyer: stripesim.Buyer{Email: mailbox + "@example.com", Name: buyer}}
		subscriptions = append(subscriptions, sim.Checkout(checkout).Subscription)
	}
	sim.SetSilent(false)

	k, err := startKeyed(ctx, w, name, f, defaultRate)
	if err != nil {
		return "", err
	}
	defer k.close()
	if name == "paidonce" { // The peer keeps nothing about a subscription that a renewal needs.
		cmd := exec.CommandContext(ctx, k.cmd.Path, "import")
		cmd.Dir, cmd.Env = k.cmd.Dir, slices.Concat(k.cmd.Env, direct)
		if _, err := output(cmd); err != nil {
			return "", err
		}
		k.sent, k.imported = renewals, renewals
	}

	var events stripesim.Events
	for _, id := range subscriptions {
		events = append(events, actedOn(sim.Renew(id, stripesim.Succeeds).Events)...)
	}
	var waits []time.Duration
	var buyerErr error
	before, err := k.cpu()
	if err != nil {
		return "", err
	}
	cpu := ownCPU()
	took, err := k.handle(ctx, events, renewals, func() {
		if buyerErr == nil {
			var wait time.Duration
			wait, buyerErr = k.buy(ctx, sim)
			waits = append(waits, wait)
		}
	})
	if err = errors.Join(err, buyerErr); err != nil {
		return "", err
	}
	cpu = ownCPU() - cpu
	after, err := k.cpu()
	if err != nil {
		return "", err
	}
	m, err := k.memory()
	slices.Sort(waits)
	return fmt.Sprintf("%d renewals in %.1f s, %.1f a second; %.3f reads each, with %d pages; peak RSS %.1f MB%s"+
		"%d buyers meanwhile waited %.0f ms for order.paid, and %.0f ms at worst%s"+
		"the server used %.1f s of CPU, and the benchmark itself %.1f s",
		renewals, took.Seconds(), float64(renewals)/took.Seconds(), float64(f.reads.Load())/float64(renewals),
		f.pages.Load(), m.peakMB, findingBreak,
		len(waits), percentileMS(waits, 50), percentileMS(waits, 100), findingBreak,
		(after - before).Seconds(), cpu.Seconds()), err
}

// buy makes a purchase of a new product after a pause, and returns the time from its first webhook to order.paid.
func (k *keyedShop) buy(ctx context.Context, sim *stripesim.Stripe) (time.Duration, error) {
	if err := clock.Sleep(ctx, buyersPause); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, keyedLimit)
	defer cancel()
	reference := newReference()
	requests := requestsOf(actedOn(sim.Checkout(stripesim.Checkout{OrderID: reference}).Events))
	paid := k.app.expect(reference)
	k.sent++
	stripe, err := dial(ctx, k.addr)
	if err != nil {
		return 0, err
	}
	sent := time.Now()
	for _, r := range requests {
		if err := stripe.send(r); err != nil {
			return 0, err
		}
	}
	return paid.since(ctx, sent)
}

// purchasesScenario measures whole Checkout purchases, with no rate limit and no latency at Stripe.
func purchasesScenario(flags *flag.FlagSet) func(context.Context, *workspace) error {
	purchases := countFlag(flags, "purchases", 3000, 100_000, "purchases in each turn")
	rounds := countFlag(flags, "rounds", 3, 100, "turns for each server")
	chosen := onlyFlag(flags, keyedNames)
	return func(ctx context.Context, w *workspace) error {
		return eachKeyed(chosen, func(name string) (string, error) {
			return purchaseTurns(ctx, w, name, *purchases, *rounds)
		})
	}
}

func purchaseTurns(ctx context.Context, w *workspace, name string, purchases, rounds int) (string, error) {
	sim, _, err := startStripe(liftedRate)
	if err != nil {
		return "", err
	}
	defer sim.Close()
	f := startFront(sim, 0, 0)
	defer f.Close()
	item := []stripesim.Item{{Price: sim.AddPrice(stripesim.Price{Amount: 2000})}}
	var events stripesim.Events
	for n := range purchases {
		mailbox, buyer := sampleBuyer(n)
		checkout := stripesim.Checkout{Items: item, OrderID: newReference()}
		checkout.Buyer = stripesim.Buyer{Email: mailbox + "@example.com", Name: buyer}
		events = append(events, actedOn(sim.Checkout(checkout).Events)...)
	}

	var times []time.Duration
	var cpu time.Duration
	for range 1 + rounds {
		k, err := startKeyed(ctx, w, name, f, liftedRate)
		if err != nil {
			return "", err
		}
		cpu = ownCPU()
		took, err := k.handle(ctx, events, purchases, func() {})
		cpu = ownCPU() - cpu
		k.close()
		if err != nil {
			return "", err
		}
		times = append(times, took)
	}
	times = times[1:] // The first turn only teaches the front its answers.
	slices.Sort(times)
	median := percentileMS(times, 50) / 1000
	return fmt.Sprintf("%.0f purchases a second: %d, with %d events, in a median of %.1f s%s"+
		"the benchmark itself used %.1f s of CPU in the last turn",
		float64(purchases)/median, purchases, len(events), median, findingBreak, cpu.Seconds()), nil
}
