package stripe

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// Merge adds other's states to o, keeping the newest state of each object, in
// whatever order the states are merged. Of two states of the same age the one
// merged later wins, so reading a payload again fills in any field that is new.
func (o *Objects) Merge(other *Objects) {
	o.Sessions = keep(o.Sessions, other.Sessions...)
	o.Invoices = keep(o.Invoices, other.Invoices...)
	o.Intents = keep(o.Intents, other.Intents...)
	o.Charges = keep(o.Charges, other.Charges...)
	o.Payments = keep(o.Payments, other.Payments...)
	o.Refunds = keep(o.Refunds, other.Refunds...)
	o.Disputes = keep(o.Disputes, other.Disputes...)
	o.CreditNotes = keep(o.CreditNotes, other.CreditNotes...)
	o.FraudWarnings = keep(o.FraudWarnings, other.FraudWarnings...)
	for _, s := range other.Subscriptions {
		o.addState(s)
	}
}

// age says how far along its object's life a state is. Ages compare field by field.
type age struct {
	final int64 // the steps taken that are never undone, such as being paid
	asOf  Stamp // the moment that the state dates from
	step  int64 // the usual order of the other steps, for states of the same second
}

func (s *Session) age() age {
	return age{flag(s.Status == Complete) + flag(s.Settled), s.AsOf, 0}
}

func (i *Invoice) age() age {
	return age{place(i.Status, Void, Paid), i.AsOf, place(i.Status, Open, Uncollectible)}
}

func (i *Intent) age() age {
	return age{place(i.Status, Canceled, Succeeded), i.AsOf,
		place(i.Status, RequiresAction, Processing, RequiresPaymentMethod, RequiresCapture)}
}

func (c *Charge) age() age         { return age{flag(c.Captured > 0), c.AsOf, c.Refunded} }
func (p *InvoicePayment) age() age { return age{flag(p.Status == Paid), p.AsOf, 0} }

func (r *Refund) age() age {
	if r.Undone() {
		// The earliest state that shows the failure is kept, because its time is that of the failure.
		return age{1, Stamp{Micro: -r.AsOf.Micro}, 0}
	}
	return age{0, r.AsOf, flag(r.Status == Succeeded)}
}

func (d *Dispute) age() age {
	return age{0, d.AsOf, place(d.Status, "warning_needs_response", "warning_under_review", "warning_closed",
		"needs_response", "under_review", "charge_refunded", "prevented", "won", Lost)}
}

func (n *CreditNote) age() age   { return age{flag(n.Status == Void), n.AsOf, 0} }
func (w *FraudWarning) age() age { return age{0, w.AsOf, flag(!w.Actionable)} }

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

// keep puts states into a list sorted by ID, where each replaces the state of
// the same object unless that one is newer.
func keep[T aged](list []T, states ...T) []T {
	for _, state := range states {
		i, found := slices.BinarySearchFunc(list, state.Base().ID, func(v T, id ID) int { return cmp.Compare(v.Base().ID, id) })
		if !found {
			list = slices.Insert(list, i, state)
			continue
		}
		// API versions differ in which objects they name, so a link is kept once it has been seen.
		links := state.Base().Links.Or(list[i].Base().Links)
		when := state.Base().When.merge(list[i].Base().When)
		if !newer(list[i], state) {
			list[i] = state
		}
		list[i].Base().Links = list[i].Base().Links.Or(links)
		list[i].Base().When = when
	}
	return list
}

func newer(a, b aged) bool {
	x, y := a.age(), b.age()
	return cmp.Or(
		cmp.Compare(x.final, y.final),
		x.asOf.Compare(y.asOf),
		cmp.Compare(flag(follows(a.Base(), b.Base())), flag(follows(b.Base(), a.Base()))),
		cmp.Compare(x.step, y.step),
	) > 0
}

// follows reports whether two states of the same second show that a came after b. Either a's event
// says that it left b's status, or a is a payment under way with another charge than b had declined.
func follows(a, b *Object) bool {
	otherCharge := a.Links.Charge != "" && b.Links.Charge != "" && a.Links.Charge != b.Links.Charge
	retries := a.Status == Processing && b.Status == RequiresPaymentMethod && otherCharge
	return retries || a.Was != "" && a.Was == b.Status
}

// Terms is a digest of what matters about a subscription: its status, plans,
// seats, period, cancellation and pause.
type Terms string

// Terms returns the digest of this state.
func (s *Subscription) Terms() Terms {
	h := sha256.New()
	fmt.Fprint(h, s.Status, " ", s.PeriodStart, s.PeriodEnd, s.CancelAt)
	for _, item := range s.Items {
		fmt.Fprint(h, " ", item.Price, " ", item.Plan, " ", item.Quantity)
	}
	if s.Pause.Behavior != "" {
		fmt.Fprint(h, " ", s.Pause.Behavior, " ", s.Pause.ResumesAt)
	}
	return Terms(fmt.Sprintf("%x", h.Sum(nil)[:8]))
}

// Ended reports whether the subscription is over for good.
func (s *Subscription) Ended() bool { return s.Status == Canceled || s.Status == IncompleteExpired }

// maxStates is how many states of a subscription are kept. Events are dated to
// the second, and a subscription can change several times in one second and even
// change back. Comparing two states is then not enough to tell which is newer:
// that takes every state of that second, and the state before them.
const maxStates = 12

func (o *Objects) addState(s *Subscription) {
	sameEvent := func(known *Subscription) bool { return s.Event != "" && known.Event == s.Event }
	if i := slices.IndexFunc(o.Subscriptions, sameEvent); i >= 0 {
		// Since can come from earlier states that are no longer kept.
		s.Since = min(s.Since, o.Subscriptions[i].Since)
		o.Subscriptions = slices.Delete(o.Subscriptions, i, i+1)
	}
	states := append(o.Subscriptions, s)
	slices.SortStableFunc(states, func(a, b *Subscription) int {
		return cmp.Or(cmp.Compare(flag(a.Ended()), flag(b.Ended())), a.AsOf.Compare(b.AsOf),
			cmp.Compare(a.Before, b.Before), cmp.Compare(a.Terms(), b.Terms()))
	})
	// A state that was read from Stripe is complete, so no older state is needed after it.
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

// lastOf picks the last of several states that date from the same second.
//
// Each update says which terms it changed from and which it changed to, so the
// updates form a chain. Any terms in the middle of the chain were entered as
// often as they were left, and only the last were entered once more. For
// example, from A the updates A→B, B→A and A→C end at C. Where updates are
// missing, the usual life cycle of a subscription breaks the tie.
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

// ReadAfter says that o's states were read after an event arrived. None can then
// date from before that event, whatever any clock said.
func (o *Objects) ReadAfter(event Stamp) {
	for _, object := range o.All() {
		object.AsOf.Micro = max(object.AsOf.Micro, event.Micro)
	}
	for _, s := range o.Subscriptions {
		s.Since = max(s.Since, event.Time())
	}
}
