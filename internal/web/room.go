package web

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// budget is how many bytes of full pieces all bodies may hold together, apart from the one that has the turn.
	budget = 4 * MaxBody

	// A sender has stalled once it has used up its patience. Time spent waiting for the sender uses that up, and each
	// piece earns some back. A trickle of under 128 KiB a second, too slow to bring the largest body within
	// readTimeout, is therefore a stall too.
	patience       = 2 * time.Second
	earnedPerPiece = 250 * time.Millisecond

	// maxWait is how long one body waits for room in all.
	maxWait = time.Minute

	// reviewEvery is how often stalled senders are looked for while a body waits.
	reviewEvery = 100 * time.Millisecond
)

// errNoRoom may be no fault of the sender's, who should try again.
var errNoRoom = errors.New("too many large bodies came in at once, and this one was dropped")

// room shares out memory among large bodies.
//
// A body is charged for each piece that has arrived, so announcing a size takes nothing. When the budget is used up,
// bodies wait. They could all be waiting for each other, so one at a time has the turn, and is read to its end outside
// the budget. While any body waits, those whose senders have stalled are dropped.
//
// The body that came last goes first. A stall shows only when a body is read, so in the other order a real
// event would wait for every stranger before it to be found out.
type room struct {
	mu        sync.Mutex
	entered   int64               // how many bodies there have been
	used      int                 // bytes of the budget
	turn      *largeBody          // nil if nobody has it
	receiving map[*largeBody]bool // the bodies that wait for their senders
	waiting   []*largeBody        // those that wait for room, in the order in which they came
	reviewDue bool
}

// A largeBody is the full pieces of one body. room.mu guards its fields, so
// another request can drop the pieces while their reader waits for its sender.
type largeBody struct {
	number   int64 // in the order in which bodies came
	pieces   [][]byte
	charged  int // bytes of the budget
	stallsAt time.Time
	dropped  bool
	woken    chan struct{} // closed when it is taken out of room.waiting

	waited time.Duration // for room; only the body's own request uses this
}

// enter returns a new body, which must leave.
func (r *room) enter() *largeBody {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entered++
	return &largeBody{number: r.entered, stallsAt: time.Now().Add(patience)}
}

// add keeps one more piece of a body, and first waits for room if it must.
func (r *room) add(b *largeBody, piece []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.receiving, b)
	left := min(max(time.Until(b.stallsAt), 0)+earnedPerPiece, patience)
	for !b.dropped && r.turn != b && r.isFull() {
		r.wait(b)
	}
	if b.dropped {
		return errNoRoom
	}
	b.pieces = append(b.pieces, piece)
	if r.turn != b {
		b.charged += len(piece)
		r.used += len(piece)
	}
	b.stallsAt = time.Now().Add(left)
	if r.receiving == nil {
		r.receiving = map[*largeBody]bool{}
	}
	r.receiving[b] = true
	return nil
}

// finish hands over the pieces of a body that has arrived whole. It keeps its
// room, and no other request can drop it any more.
func (r *room) finish(b *largeBody) ([][]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.dropped {
		return nil, errNoRoom
	}
	delete(r.receiving, b)
	pieces := b.pieces
	b.pieces = nil
	return pieces, nil
}

// leave gives back whatever a body still holds when its request ends.
func (r *room) leave(b *largeBody) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drop(b)
	r.review()
}

// The methods below are called with r.mu held.

func (r *room) isFull() bool { return r.used+pieceSize > budget }

// wait lets go of r.mu until the body is woken. It drops a body that has waited too long.
func (r *room) wait(b *largeBody) {
	// A request that waits does not notice that its connection is closed, so the limit on connections is not enough.
	if len(r.waiting) >= MaxConnections {
		r.drop(r.waiting[0])
	}
	woken := make(chan struct{})
	b.woken = woken
	place, _ := slices.BinarySearchFunc(r.waiting, b, func(x, y *largeBody) int { return cmp.Compare(x.number, y.number) })
	r.waiting = slices.Insert(r.waiting, place, b)
	r.review()

	start := time.Now()
	r.mu.Unlock()
	select {
	case <-woken:
	case <-time.After(maxWait - b.waited):
	}
	r.mu.Lock()
	b.waited += time.Since(start)
	if b.waited >= maxWait {
		r.drop(b)
	}
}

// review makes what room it can for the bodies that wait, and runs again soon if some still do.
func (r *room) review() {
	if len(r.waiting) == 0 {
		return
	}
	now := time.Now()
	for b := range r.receiving {
		if now.After(b.stallsAt) {
			r.drop(b)
		}
	}
	if r.turn == nil {
		r.turn = r.waiting[len(r.waiting)-1]
		r.refund(r.turn)
		r.wake(r.turn)
	}
	// Only one is woken for the budget. Spread over many bodies, it would let none of them finish.
	if len(r.waiting) > 0 && !r.isFull() {
		r.wake(r.waiting[len(r.waiting)-1])
	}
	if len(r.waiting) > 0 && !r.reviewDue {
		r.reviewDue = true
		time.AfterFunc(reviewEvery, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.reviewDue = false
			r.review()
		})
	}
}

// wake ends a body's wait, if it is waiting.
func (r *room) wake(b *largeBody) {
	if i := slices.Index(r.waiting, b); i >= 0 {
		r.waiting = slices.Delete(r.waiting, i, i+1)
		close(b.woken)
	}
}

func (r *room) refund(b *largeBody) {
	r.used -= b.charged
	b.charged = 0
}

// drop frees a body's pieces, its share of the budget and its turn.
func (r *room) drop(b *largeBody) {
	b.dropped, b.pieces = true, nil
	delete(r.receiving, b)
	r.refund(b)
	r.wake(b)
	if r.turn == b {
		r.turn = nil
	}
}
