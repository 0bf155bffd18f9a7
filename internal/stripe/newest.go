package stripe

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// Merge adds other's states to o, keeping the newest state of each object. The
// result does not depend on the order in which states are merged.
func (o *Objects) Merge(other *Objects) {
	o.Sessions = keep(o.Sessions, other.Sessions...)
	o.Invoices = keep(o.Invoices, other.Invoices...)
	o.Intents = keep(o.Intents, other.Intents...)
	o.Charges = keep(o.Charges, other.Charges...)
	o.Payments = keep(o.Payments, other.Payments...)
	o.Refunds = keep(o.Refunds, other.Refunds...)
	o.Disputes = keep(o.Disputes, other.Disputes...)
	for _, s := range other.Subscriptions {
		o.addState(s)
	}
}

// age places a state in its object's life. States compare first by the steps
// that are never undone, then by time, and within one second by the usual order
// of the other steps.
type age struct{ final, micro, step int64 }

func (s *Session) age() age {
	return age{flag(s.Status == Complete) + flag(s.Settled), s.AsOf.Micro, 0}
}

func (i *Invoice) age() age {
	return age{place(i.Status, Void, Paid), i.AsOf.Micro, place(i.Status, Open, Uncollectible)}
}

func (i *Intent) age() age {
	return age{place(i.Status, Canceled, Succeeded), i.AsOf.Micro,
		place(i.Status, "requires_action", Processing, RequiresPaymentMethod, RequiresCapture)}
}

func (c *Charge) age() age         { return age{flag(c.Captured > 0), c.AsOf.Micro, c.Refunded} }
func (p *InvoicePayment) age() age { return age{flag(p.Status == Paid), p.AsOf.Micro, 0} }

func (r *Refund) age() age {
	if r.Undone() {
		// The earliest word of a failure is kept, since that dates it.
		return age{1, -r.AsOf.Micro, 0}
	}
	return age{0, r.AsOf.Micro, flag(r.Status == Succeeded)}
}

func (d *Dispute) age() age {
	return age{0, d.AsOf.Micro, place(d.Status, "warning_needs_response", "warning_under_review", "warning_closed",
		"needs_response", "under_review", "charge_refunded", "prevented", "won", Lost)}
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// place returns where status stands in a sequence, from 1, or 0 if it is not in it.
func place(status Status, sequence ...Status) int64 { return int64(slices.Index(sequence, status) + 1) }

type aged interface {
	Base() *Object
	age() age
}

// keep puts states into a list sorted by ID, where each replaces an older one.
func keep[T aged](list []T, states ...T) []T {
	for _, state := range states {
		i, found := slices.BinarySearchFunc(list, state.Base().ID, func(v T, id ID) int { return cmp.Compare(v.Base().ID, id) })
		if !found {
			list = slices.Insert(list, i, state)
			continue
		}
		// Versions differ in what they name, so a link once seen is kept.
		links := state.Base().Links.Or(list[i].Base().Links)
		if newer(state, list[i]) {
			list[i] = state
		}
		list[i].Base().Links = list[i].Base().Links.Or(links)
	}
	return list
}

func newer(a, b aged) bool {
	follows := func(a, b *Object) int64 { return flag(a.Was != "" && a.Was == b.Status) }
	x, y := a.age(), b.age()
	return cmp.Or(
		cmp.Compare(x.final, y.final),
		cmp.Compare(x.micro, y.micro),
		cmp.Compare(follows(a.Base(), b.Base()), follows(b.Base(), a.Base())),
		cmp.Compare(x.step, y.step),
	) > 0
}

// Terms is a digest of what matters about a subscription: its status, plans,
// seats, period and cancellation.
type Terms string

// Terms returns the digest of this state.
func (s *Subscription) Terms() Terms {
	h := sha256.New()
	fmt.Fprint(h, s.Status, " ", s.PeriodStart, s.PeriodEnd, s.CancelAt)
	for _, item := range s.Items {
		fmt.Fprint(h, " ", item.Price, " ", item.Plan, " ", item.Quantity)
	}
	return Terms(fmt.Sprintf("%x", h.Sum(nil)[:8]))
}

// Ended reports whether the subscription is over for good.
func (s *Subscription) Ended() bool { return s.Status == Canceled || s.Status == IncompleteExpired }

// A subscription can change several times in one second and return to where it
// was, so no two of its states settle which is newer. It takes all the states of
// that second and the one before them. maxStates is far above that.
const maxStates = 12

func (o *Objects) addState(s *Subscription) {
	if slices.ContainsFunc(o.Subscriptions, func(known *Subscription) bool { return s.Event != "" && known.Event == s.Event }) {
		return
	}
	states := append(o.Subscriptions, s)
	slices.SortStableFunc(states, func(a, b *Subscription) int {
		return cmp.Or(cmp.Compare(flag(a.Ended()), flag(b.Ended())), cmp.Compare(a.AsOf.Micro, b.AsOf.Micro),
			cmp.Compare(a.Before, b.Before), cmp.Compare(a.Terms(), b.Terms()))
	})
	// A read says it all, so nothing older than one is needed.
	for len(states) > maxStates || len(states) > 1 && states[1].AsOf.Fetched {
		if states[0].Status == states[1].Status {
			states[1].Since = min(states[0].Since, states[1].Since)
		}
		states = states[1:]
	}
	o.Subscriptions = states
}

// Subscription returns the newest state of the sale's subscription, or nil.
func (o *Objects) Subscription() *Subscription {
	var current *Subscription
	for states := o.Subscriptions; len(states) > 0; {
		n := 1
		for n < len(states) && states[n].AsOf == states[0].AsOf && states[n].Ended() == states[0].Ended() {
			n++
		}
		next := *lastOf(states[:n], current)
		if current != nil && current.Status == next.Status {
			next.Since = min(current.Since, next.Since)
		}
		current, states = &next, states[n:]
	}
	return current
}

// lastOf picks the last of the states of one second. Each update is a step from
// its previous attributes to its own terms, and a walk ends where it has arrived
// more often than it has left. The life cycle decides what that leaves open.
func lastOf(states []*Subscription, start *Subscription) *Subscription {
	arrivals := map[Terms]int{}
	if start != nil {
		arrivals[start.Terms()]++
	}
	for _, s := range states {
		arrivals[s.Terms()]++
		arrivals[s.Before]--
	}
	stage := func(s *Subscription) int64 {
		return place(s.Status, Incomplete, Trialing, "paused", Active, PastDue, "unpaid")
	}
	return slices.MaxFunc(states, func(a, b *Subscription) int {
		return cmp.Or(
			cmp.Compare(flag(a.Before != ""), flag(b.Before != "")), // any update follows the creation
			cmp.Compare(arrivals[a.Terms()], arrivals[b.Terms()]),
			cmp.Compare(flag(a.Was == b.Status), flag(b.Was == a.Status)),
			cmp.Compare(a.PeriodEnd, b.PeriodEnd),
			cmp.Compare(stage(a), stage(b)),
		)
	})
}
