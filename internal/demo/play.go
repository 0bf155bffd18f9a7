package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
)

// senders is how many webhooks are under way at once.
const senders = 8

// play runs the story from the shop's first day up to the present, and leaves
// the server running on the first of addrs that is free.
func (s *stage) play(ctx context.Context, addrs []string) (_ *report, err error) {
	if err := s.restartAt(ctx, (earlierDays+1)*day, freeAddr); err != nil {
		return nil, err
	}
	if err := s.uploadGuide(ctx); err != nil {
		return nil, err
	}
	r, random := new(report), rand.New(rand.NewPCG(1, 2))
	for _, sc := range s.scenes(random) {
		if err := s.travel(ctx, sc.ago); err != nil {
			return nil, err
		}
		sc.act()
		events := s.stripe.Events()[r.played.events:]
		deliveries := jumble(events, random)
		if err := s.deliver(ctx, deliveries); err != nil {
			return nil, err
		}
		r.played = r.played.plus(tally{len(deliveries), len(events), sc.orders})
		if err := s.count(ctx, r, sc.what); err != nil {
			return nil, err
		}
	}
	if err := s.restartAt(ctx, 0, addrs...); err != nil {
		return nil, err
	}
	s.stripe.SetNow(time.Time{})
	if r.forgeryStatus, err = s.forge(ctx); err != nil {
		return nil, err
	}
	if err := s.count(ctx, r, fmt.Sprintf("A forged webhook, answered with %d", r.forgeryStatus)); err != nil {
		return nil, err
	}
	if r.benefitsOrder, err = s.readBenefitsOrder(ctx); err != nil {
		return nil, err
	}
	r.callbacks, r.mails = s.app.Accepted(), s.mail.Accepted()
	return r, nil
}

// jumble returns events as Stripe may deliver them: some more than once, and in any order.
func jumble(events stripesim.Events, random *rand.Rand) stripesim.Events {
	deliveries := slices.Clone(events)
	for range (len(events) + 1) / 2 {
		deliveries = append(deliveries, events[random.IntN(len(events))])
	}
	random.Shuffle(len(deliveries), func(i, j int) { deliveries[i], deliveries[j] = deliveries[j], deliveries[i] })
	return deliveries
}

func (s *stage) deliver(ctx context.Context, deliveries stripesim.Events) error {
	var group errgroup.Group
	group.SetLimit(senders)
	for _, e := range deliveries {
		group.Go(func() error {
			status, body, err := s.stripe.Deliver(ctx, s.webhookURL(), e)
			if err == nil && status != http.StatusOK {
				err = fmt.Errorf("a %s webhook was answered with %d: %s", e.Type, status, body)
			}
			return err
		})
	}
	return group.Wait()
}

// forge has someone without the signing secret claim to have paid, and returns the answer's status.
func (s *stage) forge(ctx context.Context) (int, error) {
	forger := stripesim.New(stripesim.Options{Seed: 1, WebhookSecret: "whsec_guessed"})
	status, _, err := forger.Deliver(ctx, s.webhookURL(), forger.Checkout(stripesim.Checkout{}).Events.First("checkout.session.completed"))
	return status, err
}

// count waits for the server's work, and adds what is new in its database to the report.
func (s *stage) count(ctx context.Context, r *report, what string) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	total, err := db.One(s.server.DB.Read(ctx), func(t *tally) []any { return []any{&t.deliveries, &t.events, &t.orders} },
		`SELECT coalesce(sum(deliveries), 0), count(*), (SELECT count(*) FROM orders) FROM events`)
	if last := len(r.rows) - 1; last >= 0 && r.rows[last].what == what {
		r.rows = r.rows[:last]
	}
	r.rows = append(r.rows, row{what, total})
	return err
}
