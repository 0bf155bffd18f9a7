package ledger

// This file decides when a subscription owes subscription.changed.

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"paidonce/internal/db"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// announcement is what the shop's app is taken to know of a subscription.
type announcement struct {
	Digest string      `json:"digest"`
	At     stripe.Time `json:"at"`
}

// unknownDigest matches no subscription, so one that has it owes a message.
const unknownDigest = "unknown"

// termsAtStripe is the part of a subscription that only a change at Stripe can alter, and new rules cannot.
func (sub *Subscription) termsAtStripe() string {
	terms := fmt.Sprintln(sub.Status, sub.CurrentPeriodStart, sub.CurrentPeriodEnd, sub.CancelAt)
	for _, item := range sub.Items {
		terms += fmt.Sprintln(item.Price, item.Quantity)
	}
	return terms
}

// digest sums up all that owes a subscription.changed when it changes.
func (sub *Subscription) digest() string {
	h := sha256.New()
	fmt.Fprintln(h, sub.termsAtStripe(), sub.Granted, sub.PauseCollection)
	for _, item := range sub.Items {
		fmt.Fprintln(h, item.Plan)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:8])
}

// oweSubscription reports whether the subscription owes a subscription.changed,
// and marks the sale as having been notified of it.
func (c *change) oweSubscription() bool {
	sub, notified := c.after.subscription, &c.sale.Notified
	if sub == nil {
		return false
	}
	current := announcement{sub.digest(), stripe.Time(c.tx.Now.Unix())}
	neverSeen := notified.Announced.Digest == "" && notified.Terms == ""

	if c.telling.onward() != tellChanges {
		if neverSeen || c.isNoNews() {
			notified.Announced, notified.Terms = current, ""
			notified.Imported = notified.Imported || neverSeen
		}
		return false
	}
	owed := !c.isAnnounced(sub, c.sale.Subscription().Terms()) || c.mayHaveMissed()
	if owed || notified.Announced.Digest == "" {
		notified.Announced, notified.Terms = current, ""
	}
	notified.Imported = notified.Imported && !owed
	return owed
}

// isAnnounced reports whether the app knows the subscription as it is. A sale that has
// not been rebuilt since an upgrade records only the terms of Stripe's own state.
func (c *change) isAnnounced(sub *Subscription, terms stripe.Terms) bool {
	notified := c.sale.Notified
	if notified.Announced.Digest == "" {
		return notified.Terms == terms
	}
	return notified.Announced.Digest == sub.digest()
}

// isNoNews reports whether what a silent change did to the subscription can stay untold for good.
// Anything else is left owed, so that the event that is on its way still records it.
func (c *change) isNoNews() bool {
	if c.before.subscription == nil || c.telling != tellNobody && !c.sale.Notified.Imported {
		return false
	}
	before := *c.before.subscription
	if c.sale.Notified.Announced.Digest != "" {
		before.Access = before.AccessAt(c.tx.Now, c.Grace) // the end of grace is news, whoever notices it first
	}
	sameAtStripe := c.reread || before.termsAtStripe() == c.after.subscription.termsAtStripe()
	return sameAtStripe && c.isAnnounced(&before, c.before.terms)
}

// mayHaveMissed reports whether the app may hold another state than we recorded, going by the event in hand.
func (c *change) mayHaveMissed() bool {
	if c.event == nil {
		return false
	}
	notified, current := c.sale.Notified, c.sale.Subscription()
	if len(c.event.Disputes) > 0 {
		return c.mayHaveForgotten(notified.Announced)
	}
	return slices.ContainsFunc(c.event.Subscriptions, func(s *stripe.Subscription) bool {
		// An import can record a change before the event about it arrives.
		overtaken := notified.Imported && s.Before != s.Terms() && c.sinceInstall(s.AsOf.Time())
		return overtaken || s.Terms() != current.Terms() && c.mayHaveForgotten(notified.Announced)
	})
}

// mayHaveForgotten reports whether the event in hand happened after our last message and before this server
// started. If the database was restored, the app may have been told of it by a server whose records are lost.
// Should the subscription have changed back since, nothing else would correct the app.
func (c *change) mayHaveForgotten(last announcement) bool {
	if c.event == nil || c.event.Subject == nil {
		return false
	}
	at := c.event.Subject.AsOf.Time()
	return last.At != 0 && last.At <= at && at < c.Started
}

// tellSubscription records subscription.changed. Its ID is random, because a subscription can return
// to any earlier state, and a restored database cannot know which IDs the app has seen and would drop.
func (c *change) tellSubscription() error {
	sub := c.after.subscription
	about := fmt.Sprintf("%s_%s", sub.ID, strings.ToLower(rand.Text()))
	_, err := c.Outbox.Tell(c.tx, outbox.SubscriptionChanged, about, c.sale.seq, db.JSON{V: sub})
	return err
}

// announcedStates returns the items that an earlier version told the app of. Payloads are pruned and
// messages are not, so these may be the only trace of a lookup key that has since moved to another price.
func (c *change) announcedStates() (*stripe.Objects, error) {
	states := new(stripe.Objects)
	if len(c.sale.Subscriptions) == 0 {
		return states, nil
	}
	messages, err := outbox.MessagesOf(c.tx, c.sale.seq)
	if err != nil {
		return nil, err
	}
	for _, m := range messages {
		var told struct {
			Items  []stripe.Item `json:"items"`
			Access *bool         `json:"access"` // only a version with a catalogue writes this
		}
		if err := json.Unmarshal(m.Data, &told); err != nil {
			return nil, fmt.Errorf("read message %s: %w", m.ID, err)
		}
		if m.Type != outbox.SubscriptionChanged || told.Access != nil {
			continue
		}
		object := stripe.Object{AsOf: stripe.Stamp{Micro: m.Timestamp.UnixMicro()}, Items: told.Items}
		states.Subscriptions = append(states.Subscriptions, &stripe.Subscription{Object: object})
	}
	return states, nil
}
