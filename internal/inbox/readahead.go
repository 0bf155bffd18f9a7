package inbox

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	// burstEvents is how many events must be due before pages are read: those of four renewals.
	burstEvents = 24
	// missesToBegin is how many objects in a row must be on no page before reading begins at a new place.
	missesToBegin = 3
	// worthwhile is how many events a page must serve to have been cheaper than single reads.
	worthwhile = 5

	// Pages are paid for by what they save. Each adds pageCost to a debt, which each event that it serves reduces
	// by its share, and each single read by one. Useless pages therefore add at most one read in twenty.
	pageCost    = 20
	maxDebt     = 4 * pageCost
	failureCost = 50 * pageCost

	keptPages   = 8
	maxWaits    = 6 // for pages that are on their way, before an event is read singly
	pageTimeout = 10 * time.Second
)

// A readAhead reads a burst of renewals a hundred at a time, from one of Stripe's lists.
//
// Events arrive in roughly the order of that list. So when many are due, and several in a row had to be read
// singly, it reads the pages on both sides of the last one. Once a page proves worthwhile it reads the next, while
// the events use up the first. An event takes its object from a page only if the read of that page began after
// the event arrived, so the ledger gets just what a single read would have given it.
//
// Pages are read by the jobs that use them, and nothing runs in between.
type readAhead struct {
	kind   stripe.Kind // of the list
	stripe *client.Client
	log    *slog.Logger

	mu       sync.Mutex
	pages    []*page            // the newest last
	waiting  map[stripe.ID]bool // the objects of the events that wait for a page
	reading  int                // how many jobs are reading pages, or about to
	progress chan struct{}      // closed when a page arrives or one of those jobs is done
	misses   int                // in a row
	debt     int
}

type page struct {
	sales   map[stripe.ID]*stripe.Objects // by the ID of each of their objects
	onward  *client.Cursor                // nil at the list's end, or once a job has gone to read it
	awaited int                           // how many events were waiting for it when it arrived
	served  int
}

// A need is an event that needs its object read.
type need struct {
	want  client.Want
	seq   int64
	burst bool      // many events are due
	place stripe.ID // in the list, if the payload shows it
}

func newReadAhead(kind stripe.Kind, c *client.Client, log *slog.Logger) *readAhead {
	return &readAhead{kind: kind, stripe: c, log: log, waiting: map[stripe.ID]bool{}, progress: make(chan struct{})}
}

// sale is client.Sale, which starts from a page if one has the object.
func (a *readAhead) sale(ctx context.Context, n need) (*stripe.Objects, error) {
	var begin bool
	n.want.Found, begin = a.find(ctx, n)
	if !begin {
		return a.stripe.Sale(ctx, n.want)
	}
	defer a.doneReading()
	sale, err := a.stripe.Sale(ctx, n.want)
	if err != nil {
		return nil, err
	}
	if listed := sale.OfKind(a.kind); len(listed) > 0 {
		n.place = listed[0].ID
	}
	if n.place != "" {
		a.read(ctx, client.Cursor{Kind: a.kind, ID: n.place, Newer: true})
		a.read(ctx, client.Cursor{Kind: a.kind, ID: n.place})
	}
	return sale, nil
}

// find returns what the pages hold for an event, and waits for any that are on their way. If they hold nothing,
// it reports whether the caller is to begin reading pages, and must then call doneReading.
func (a *readAhead) find(ctx context.Context, n need) (found *stripe.Objects, begin bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for waits := 0; ; waits++ {
		found = a.take(n)
		readOn := n.burst && a.readOnward(ctx)
		switch {
		case found != nil:
			return found, false
		case waits >= maxWaits || ctx.Err() != nil:
			return nil, false
		case readOn:
		case a.reading > 0:
			a.await(ctx, n.want.ID)
		default:
			return nil, a.miss(n)
		}
	}
}

// take removes an event's sale from the pages and returns it, or nil. The sale's other events find it in the ledger.
func (a *readAhead) take(n need) *stripe.Objects {
	for _, p := range slices.Backward(a.pages) {
		sale := p.sales[n.want.ID]
		if sale == nil || sale.Find(n.want.ID).AsOf.NextEvent <= n.seq {
			continue
		}
		for _, object := range sale.All() {
			delete(p.sales, object.ID)
		}
		p.served++
		a.misses = 0
		a.debt = max(a.debt-pageCost/worthwhile, 0)
		return sale
	}
	return nil
}

// miss notes that an event is read singly, and reports whether reading pages is to begin there.
func (a *readAhead) miss(n need) (begin bool) {
	a.debt = max(a.debt-1, 0)
	if !n.burst {
		a.pages, a.misses = nil, 0
		return false
	}
	a.misses++
	if a.misses < missesToBegin || a.debt > maxDebt {
		return false
	}
	a.misses = 0
	a.reading++
	return true
}

// readOnward reads the page beyond one that has proved worthwhile, and reports whether there
// was such a page. It lets go of the lock meanwhile.
func (a *readAhead) readOnward(ctx context.Context) bool {
	i := slices.IndexFunc(a.pages, func(p *page) bool { return p.onward != nil && max(p.awaited, p.served) >= worthwhile })
	if i < 0 {
		return false
	}
	at := *a.pages[i].onward
	a.pages[i].onward = nil
	a.reading++
	a.mu.Unlock()
	defer a.mu.Lock()
	defer a.doneReading()
	a.read(ctx, at)
	return true
}

// await waits for progress. It lets go of the lock meanwhile.
func (a *readAhead) await(ctx context.Context, id stripe.ID) {
	progress := a.progress
	a.waiting[id] = true
	a.mu.Unlock()
	select {
	case <-progress:
	case <-ctx.Done():
	}
	a.mu.Lock()
	delete(a.waiting, id)
}

// read adds a page. No event depends on one, so a failure only means single reads for a while.
func (a *readAhead) read(ctx context.Context, at client.Cursor) {
	limited, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	sales, onward, err := a.stripe.Renewals(limited, at)
	if err != nil && ctx.Err() == nil {
		a.log.Warn("cannot read a page of renewals, so they are read one by one", "error", err.Error())
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		a.debt = max(a.debt, failureCost)
		return
	}
	p := &page{sales: map[stripe.ID]*stripe.Objects{}, onward: onward}
	for _, sale := range sales {
		for _, object := range sale.All() {
			p.sales[object.ID] = sale
			if a.waiting[object.ID] {
				p.awaited++
			}
		}
	}
	a.debt += pageCost
	a.pages = append(a.pages, p)
	a.pages = slices.Delete(a.pages, 0, max(len(a.pages)-keptPages, 0))
	a.signal()
}

func (a *readAhead) doneReading() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reading--
	a.signal()
}

func (a *readAhead) signal() {
	close(a.progress)
	a.progress = make(chan struct{})
}
