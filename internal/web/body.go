package web

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
)

// MaxBody is the largest body that is read.
const MaxBody = 4 << 20

const (
	// pieceSize is how much of a body is read at a time. Nearly every event is
	// smaller. The piece that a connection is still reading is outside the
	// budget, because MaxConnections already limits how many of those there are.
	pieceSize = 32 << 10

	// budget is how many bytes of full pieces all bodies may hold together.
	budget = 4 * MaxBody
)

// The errors of a body that are the sender's doing.
var (
	ErrTooLarge = fmt.Errorf("the body is over the limit of %d MiB", MaxBody>>20)
	ErrCutShort = errors.New("the body did not arrive whole and in time")
)

// errNoRoom may be no fault of the sender's, who should try again.
var errNoRoom = fmt.Errorf("over %d MiB of large bodies came in at once, and this one was dropped", budget>>20)

// Bodies reads request bodies into memory, within a budget.
//
// No body ever waits for another. One that is smaller than a piece does not use
// the budget at all. A larger one is charged for each piece that has arrived, so
// announcing a size takes nothing. When the budget runs out, the unfinished body
// whose last piece came longest ago is dropped. A sender who stalls therefore
// keeps memory only until someone else needs it.
type Bodies struct {
	mu         sync.Mutex
	used       int       // bytes of the budget
	unfinished list.List // of *largeBody, with the stalest at the front
}

// A largeBody is the full pieces of one body. Bodies.mu guards its fields, so
// another request can drop the pieces while their reader waits for its sender.
type largeBody struct {
	pieces  [][]byte
	charged int           // bytes of the budget
	place   *list.Element // in Bodies.unfinished, or nil
	dropped bool
}

// NewBodies returns a reader with a budget of its own.
func NewBodies() *Bodies { return &Bodies{} }

// Read calls use with the request's whole body, which counts against the budget
// until use returns. An error other than ErrTooLarge and ErrCutShort means that
// there was no room for the body just now.
func (b *Bodies) Read(r *http.Request, use func(body []byte)) error {
	if r.ContentLength > MaxBody {
		return ErrTooLarge
	}
	piece, err := readPiece(r)
	if err != nil {
		return err
	}
	if len(piece) < pieceSize {
		use(piece)
		return nil
	}

	large := &largeBody{}
	defer b.release(large)
	for size := len(piece); len(piece) == pieceSize; {
		if err := b.add(large, piece); err != nil {
			return err
		}
		piece, err = readPiece(r)
		if err != nil {
			return err
		}
		size += len(piece)
		if size > MaxBody {
			return ErrTooLarge
		}
	}
	pieces, err := b.finish(large)
	if err != nil {
		return err
	}
	use(slices.Concat(append(pieces, piece)...))
	return nil
}

// readPiece returns the next piece of a body. Only the last is shorter than pieceSize.
func readPiece(r *http.Request) ([]byte, error) {
	size := int64(pieceSize)
	if r.ContentLength >= 0 {
		size = min(size, r.ContentLength)
	}
	// io.ReadFull cannot tell a short last piece from a broken connection,
	// and io.ReadAll would allocate each piece twice over.
	piece := make([]byte, 0, size)
	for len(piece) < cap(piece) {
		n, err := r.Body.Read(piece[len(piece):cap(piece)])
		piece = piece[:len(piece)+n]
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, ErrCutShort
		}
	}
	return piece, nil
}

// add keeps one more piece of a body, and drops the stalest bodies to make room.
// If finished bodies hold the rest of the budget, it has to drop this one.
func (b *Bodies) add(large *largeBody, piece []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if large.dropped {
		return errNoRoom
	}
	large.pieces = append(large.pieces, piece)
	large.charged += len(piece)
	b.used += len(piece)
	b.unlist(large)
	large.place = b.unfinished.PushBack(large)

	for b.used > budget {
		stalest := b.unfinished.Front().Value.(*largeBody)
		b.drop(stalest)
	}
	if large.dropped {
		return errNoRoom
	}
	return nil
}

// finish hands over the pieces of a body that has arrived whole. It stays
// charged, and no other request can drop it any more.
func (b *Bodies) finish(large *largeBody) ([][]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if large.dropped {
		return nil, errNoRoom
	}
	b.unlist(large)
	pieces := large.pieces
	large.pieces = nil
	return pieces, nil
}

// release gives back whatever a body still holds when its request ends.
func (b *Bodies) release(large *largeBody) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drop(large)
}

// drop frees a body's pieces and its share of the budget. The caller holds b.mu.
func (b *Bodies) drop(large *largeBody) {
	b.unlist(large)
	b.used -= large.charged
	*large = largeBody{dropped: true}
}

// unlist takes a body out of b.unfinished, if it is there. The caller holds b.mu.
func (b *Bodies) unlist(large *largeBody) {
	if large.place != nil {
		b.unfinished.Remove(large.place)
		large.place = nil
	}
}
