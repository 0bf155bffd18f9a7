package inbox

import (
	"context"
	"slices"
	"sync"

	"paidonce/internal/stripe"
)

// turns makes the events of one purchase take turns at fetching from Stripe, so that the later ones can use what
// the first one fetched. This only saves requests: the ledger is correct in any order.
type turns struct {
	mu      sync.Mutex
	running []*turn
}

// A turn describes an event that is being processed, by the fields that can tie it to other events.
type turn struct {
	ids                []stripe.ID
	customer           stripe.ID
	urgent             bool
	beginsSubscription bool
	billsRenewal       bool // It is about a renewal's invoice or payment.
	isInvoicePayment   bool // Such an event names no customer.
	done               chan struct{}
}

func newTurn(e *stripe.Event, urgent bool) *turn {
	return &turn{
		ids:                e.IDs(),
		customer:           e.Subject.Buyer.Customer,
		urgent:             urgent,
		beginsSubscription: e.Subject.Links.Begins != "" && !e.Renews(),
		billsRenewal:       e.Renews() && e.Kind != stripe.KindSubscription,
		isInvoicePayment:   e.Kind == stripe.KindInvoicePayment,
		done:               make(chan struct{}),
	}
}

// waitsFor reports whether t should let another event finish first, since both may belong to the same purchase.
func (t *turn) waitsFor(other *turn) bool {
	if t.urgent && !other.urgent {
		return false // The other's reads are queued behind the whole backlog.
	}
	if slices.ContainsFunc(t.ids, func(id stripe.ID) bool { return slices.Contains(other.ids, id) }) {
		return true
	}
	if t.isInvoicePayment {
		return other.beginsSubscription && other.urgent
	}
	// A payment names neither its subscription nor its invoice, so the customer is the only clue.
	sameCustomer := t.customer != "" && t.customer == other.customer
	return sameCustomer && (t.beginsSubscription || other.beginsSubscription || t.billsRenewal && other.billsRenewal)
}

// wait blocks until it is an event's turn. The caller must call release once what it read is in the ledger,
// and may do so more than once.
func (r *turns) wait(ctx context.Context, mine *turn) (release func(), err error) {
	for {
		r.mu.Lock()
		i := slices.IndexFunc(r.running, mine.waitsFor)
		if i < 0 {
			break
		}
		other := r.running[i]
		r.mu.Unlock()
		select {
		case <-other.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer r.mu.Unlock()
	r.running = append(r.running, mine)
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running = slices.DeleteFunc(r.running, func(other *turn) bool { return other == mine })
		close(mine.done)
	}), nil
}
