package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func wantEmpty(t *testing.T, r *room) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.used != 0 || r.turn != nil || len(r.receiving)+len(r.waiting) != 0 {
		t.Errorf("%d bytes, %d bodies or the turn are left after the last request", r.used, len(r.receiving)+len(r.waiting))
	}
}

// A crowd is senders on a simulated clock.
type crowd struct {
	bodies  Bodies
	senders sync.WaitGroup
	hungUp  chan struct{}
}

func withCrowd(t *testing.T, test func(*testing.T, *crowd)) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{hungUp: make(chan struct{})}
		test(t, c)
		close(c.hungUp)
		c.senders.Wait()
		wantEmpty(t, &c.bodies.room)
	})
}

// A hook is an empty reader that runs when it is reached.
type hook func()

func (h hook) Read([]byte) (int, error) {
	h()
	return 0, io.EOF
}

// A paced reader pauses before each read.
type paced struct {
	io.Reader
	pause time.Duration
}

func (p paced) Read(into []byte) (int, error) {
	time.Sleep(p.pause)
	return p.Reader.Read(into)
}

func (c *crowd) send(body io.Reader, use func([]byte)) error {
	return c.bodies.Read(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", body), use)
}

// start sends a body in the background, and returns when the server has taken all that it will for now.
func (c *crowd) start(body io.Reader, use func([]byte)) {
	c.senders.Go(func() { _ = c.send(body, use) })
	synctest.Wait()
}

func (c *crowd) wantRead(t *testing.T, size int, within time.Duration) {
	t.Helper()
	start := time.Now()
	err := c.send(bytes.NewReader(noise[:size]), func([]byte) {})
	if took := time.Since(start); err != nil || took > within {
		t.Errorf("a body of %d bytes took %s, with the error %v", size, took, err)
	}
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestStalledSendersShutNobodyOutAndHoldLittle(t *testing.T) {
	for _, sent := range []int{1, 2*pieceSize - 1, 3 * pieceSize, MaxBody - 1} {
		t.Run(fmt.Sprintf("after %d bytes", sent), func(t *testing.T) {
			withCrowd(t, func(t *testing.T, c *crowd) {
				before := liveHeap()
				for range MaxConnections + 100 {
					c.start(io.MultiReader(bytes.NewReader(noise[:sent]), hook(func() { <-c.hungUp })), func([]byte) {})
				}
				// A connection has its own buffers and the piece that it is reading.
				const limit = budget + MaxBody + MaxConnections*2*pieceSize
				if held := liveHeap() - before; held > limit {
					t.Errorf("they hold %d bytes, want at most %d", held, limit)
				}
				c.wantRead(t, pieceSize-1, 0)
				c.wantRead(t, MaxBody, patience+reviewEvery)
			})
		})
	}
}

func TestATrickleIsAStall(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd) {
		for range 10 {
			rest := paced{bytes.NewReader(noise[:MaxBody/4]), patience / 2}
			c.start(io.MultiReader(bytes.NewReader(noise[:MaxBody*3/4]), rest), func([]byte) {})
		}
		c.wantRead(t, MaxBody, 2*patience)
	})
}

func TestSteadySendersWaitTheirTurn(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd) {
		for range 20 {
			c.senders.Go(func() {
				if err := c.send(paced{bytes.NewReader(noise[:MaxBody]), 20 * time.Millisecond}, func([]byte) {}); err != nil {
					t.Error(err)
				}
			})
		}
	})
}

func TestAPauseCostsNothingWhileNobodyWaits(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd) {
		if err := c.send(paced{bytes.NewReader(noise[:3*pieceSize]), 2 * patience}, func([]byte) {}); err != nil {
			t.Error(err)
		}
	})
}

func TestTheWaitForRoomEnds(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd) {
		for range budget/MaxBody + 1 {
			c.start(bytes.NewReader(noise[:MaxBody]), func([]byte) { <-c.hungUp })
		}
		start := time.Now()
		err := c.send(bytes.NewReader(noise[:MaxBody]), func([]byte) {})
		if took := time.Since(start); !errors.Is(err, errNoRoom) || took != maxWait {
			t.Errorf("after %s: %v", took, err)
		}
	})
}
