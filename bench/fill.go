//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"paidonce/internal/demo/stripesim"
)

const (
	// A block of orders is one story and then plain card payments.
	blockOrders = 200
	storyOrders = 6
	chunkOrders = 50 * blockOrders // made and sent at a time, which bounds our memory
	shopAge     = 365 * 24 * time.Hour
)

// fill delivers a year's orders through the webhook.
func fill(ctx context.Context, s *server, orders int) error {
	opened := time.Now().Add(-shopAge)
	for made := 0; made < orders; {
		sim := stripesim.New(stripesim.Options{Seed: uint64(made)})
		var requests []request
		for end := min(made+chunkOrders, orders); made < end; {
			now := opened.Add(shopAge / time.Duration(orders) * time.Duration(made))
			buyer := rand.N(orders) // so that some come back
			if made%blockOrders == 0 && made+storyOrders <= end {
				sim.SetNow(now)
				playStory(sim, buyer, made/blockOrders)
				made += storyOrders
				continue
			}
			sale := newSale(newReference())
			sale["buyer"], sale["name"] = sampleBuyer(buyer)
			sale["created"] = strconv.FormatInt(now.Unix(), 10)
			if buyer%2 == 0 {
				sale["customer"] = fmt.Sprintf(`"cus_Sample%08d"`, buyer)
			}
			requests = append(requests, newRequest(render(sale)))
			made++
		}
		if err := s.acknowledge(ctx, slices.Concat(requestsOf(sim.Events()), requests)); err != nil {
			return err
		}
		s.sent = made
		if err := s.await(ctx, finishLimit, s.finished); err != nil {
			return err
		}
	}
	return nil
}

// sampleBuyer returns the local part of a buyer's address, and a name that some others share.
func sampleBuyer(n int) (mailbox, name string) {
	return fmt.Sprintf("sample-%d", n), fmt.Sprintf("Sample%d Buyer%d", n%997, n%20_011)
}

// playStory makes storyOrders orders of the less common kinds, a payment that
// names no order, and some events that paidonce ignores.
func playStory(sim *stripesim.Stripe, n, block int) {
	mailbox, name := sampleBuyer(n)
	buyer, user := stripesim.Buyer{Email: mailbox + "@example.com", Name: name}, fmt.Sprintf("user-%d", n)
	plan := sim.AddPrice(stripesim.Price{Name: "Sample plan", Amount: 900, Interval: stripesim.Monthly})
	subscription := sim.Checkout(stripesim.Checkout{Buyer: buyer, ClientReferenceID: user, Items: []stripesim.Item{{Price: plan}}}).Subscription
	for range 2 {
		sim.Advance(time.Second)
		sim.Renew(subscription, stripesim.Succeeds)
	}
	sim.Checkout(stripesim.Checkout{Buyer: buyer, ClientReferenceID: user, OrderID: newReference()})
	refunded := sim.Pay(stripesim.Payment{Buyer: buyer, OrderID: newReference()})
	disputed := sim.Pay(stripesim.Payment{Buyer: buyer, OrderID: newReference()})
	sim.Pay(stripesim.Payment{Buyer: buyer})
	sim.Advance(time.Second)
	sim.Refund(refunded.PaymentIntent, 0)
	dispute := sim.Dispute(disputed.PaymentIntent).Dispute
	if sim.Advance(time.Second); block%4 != 0 {
		sim.UpdateDispute(dispute, stripesim.Won)
	}
	if block%4 == 1 {
		sim.CancelSubscription(subscription)
	}
}

func requestsOf(events stripesim.Events) (requests []request) {
	for _, e := range events {
		requests = append(requests, newRequest(e.Body))
	}
	return requests
}

// acknowledge fires requests, and fails unless each is answered with 200.
func (s *server) acknowledge(ctx context.Context, requests []request) error {
	l, err := fire(ctx, s.addr, requests, connections)
	return cmp.Or(err, l.firstFailure)
}
