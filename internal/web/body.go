package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// MaxBody is the largest body that is read.
const MaxBody = 4 << 20

// pieceSize is how much of a body is read at a time. Nearly every event is
// smaller. The piece that a connection is still reading is outside the
// budget, because MaxConnections already limits how many of those there are.
const pieceSize = 32 << 10

// The errors of a body that are the sender's doing.
var (
	ErrTooLarge = fmt.Errorf("the body is over the limit of %d MiB", MaxBody>>20)
	ErrCutShort = errors.New("the body did not arrive whole and in time")
)

// Bodies reads request bodies into memory, within a budget. A body that is smaller than a piece does not use the
// budget, and never waits. The zero value is ready to use.
type Bodies struct{ room room }

// Read calls use with the request's whole body, which counts against the budget
// until use returns. An error other than ErrTooLarge and ErrCutShort means that
// there was no room for the body just now.
func (b *Bodies) Read(w http.ResponseWriter, r *http.Request, use func(body []byte)) error {
	start := time.Now()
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

	large := b.room.enter()
	defer b.room.leave(large)
	for size := len(piece); len(piece) == pieceSize; {
		if err := b.room.add(large, piece); err != nil {
			return err
		}
		if large.waited > 0 {
			// Waiting for room is not the sender's doing. This fails only on a closed connection, as the read then does.
			_ = http.NewResponseController(w).SetReadDeadline(start.Add(readTimeout + large.waited))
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
	pieces, err := b.room.finish(large)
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
