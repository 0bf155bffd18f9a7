package web

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"

	"golang.org/x/sync/semaphore"
)

// MaxBody is the largest body that is read.
const MaxBody = 4 << 20

const (
	smallBody = 32 << 10        // nearly every event is smaller
	budget    = MaxBody + 1<<20 // for all larger bodies that are in memory at once
)

// The errors of a body that are the sender's doing.
var (
	ErrTooLarge = fmt.Errorf("the body is over the limit of %d MiB", MaxBody>>20)
	ErrCutShort = errors.New("the body did not arrive whole and in time")
)

// Bodies reads request bodies within a memory budget.
type Bodies struct{ memory *semaphore.Weighted }

// NewBodies returns a reader with a budget of its own.
func NewBodies() *Bodies { return &Bodies{semaphore.NewWeighted(budget)} }

// Read calls use with the request's whole body. A large body goes to a
// temporary file until it is complete, so a slow sender holds none of the budget.
func (b *Bodies) Read(r *http.Request, use func(body []byte)) error {
	switch size := r.ContentLength; {
	case size > MaxBody:
		return ErrTooLarge
	case size >= 0 && size <= smallBody:
		body := make([]byte, size)
		if _, err := io.ReadFull(r.Body, body); err != nil {
			return ErrCutShort
		}
		use(body)
		return nil
	}

	file, err := os.CreateTemp("", "paidonce-body-")
	if err != nil {
		return err
	}
	// Unix lets an open file be removed, and then a crash leaves nothing behind.
	if os.Remove(file.Name()) != nil {
		defer os.Remove(file.Name())
	}
	defer file.Close()
	size, err := io.Copy(file, io.LimitReader(r.Body, MaxBody+1))
	if _, ours := errors.AsType[*fs.PathError](err); ours {
		return err
	} else if err != nil {
		return ErrCutShort
	} else if size > MaxBody {
		return ErrTooLarge
	}

	if err := b.memory.Acquire(r.Context(), size); err != nil {
		return ErrCutShort
	}
	defer b.memory.Release(size)
	body := make([]byte, size)
	if _, err := file.ReadAt(body, 0); err != nil {
		return err
	}
	use(body)
	return nil
}
