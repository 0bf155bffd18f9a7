package e2e

import (
	"errors"
	"flag"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
)

var kills = flag.Int("kills", 2*killsPerShop, "how many times TestKills kills the server, rounded up to a multiple of 10")

const (
	killsPerShop   = 10
	storiesPerShop = 20
	crashSenders   = 8
)

// TestKills kills the real binary with SIGKILL at random moments, while it takes
// webhooks, works and sends. As Stripe does, the senders retry what got no 200.
// The history is from before the install, so that catch-up cannot hide a loss.
func TestKills(t *testing.T) {
	t.Parallel()
	shoptest.Binary()
	var killed, acknowledged atomic.Int64
	eachSeed(t, (*kills+killsPerShop-1)/killsPerShop, func(t *testing.T, seed uint64) {
		random, key := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		sim := newStripe(t, stripesim.Options{Seed: seed, Version: versions[random.IntN(len(versions))], Now: time.Now().Add(-time.Hour)})
		h := model.Play(sim, random, storiesPerShop)
		c := &crashingShop{testShop: stoppedShop(t, setup{Key: key, Callbacks: true, Mail: true, Sim: sim}), events: h.Events}
		for _, i := range random.Perm(len(h.Events)) {
			c.unacked = append(c.unacked, h.Events[i])
		}

		for round := range killsPerShop {
			if round%5 == 0 { // the first of these can fall within the migration
				c.killWhileStarting(time.Duration(random.IntN(40_000)) * time.Microsecond)
			}
			answers := 1 + random.IntN(2*len(h.Events)/killsPerShop)
			acknowledged.Add(c.killUnderLoad(answers, time.Duration(random.IntN(2)*random.IntN(5000))*time.Microsecond))
			killed.Add(1)
		}

		c.Start()
		if err := c.acked.allStored(c.testShop); err != nil {
			t.Fatal(err)
		}
		c.Play(stripesim.Result{Events: c.unacked})
		h.Restarted = true
		if err := c.audit(h, key, atLeastOnce); err != nil {
			t.Error(err)
		}
		c.wantIntactFile()
	})
	t.Logf("%d kills under load and %d during start-up; %d deliveries acknowledged", killed.Load(), killed.Load()/5, acknowledged.Load())
}

func (s *testShop) wantIntactFile() {
	s.T.Helper()
	if verdict := must(db.All(s.Read(), db.Self[string], `PRAGMA integrity_check`)); verdict[0] != "ok" {
		s.T.Errorf("integrity_check: %v", verdict)
	}
}

type crashingShop struct {
	*testShop
	events stripesim.Events
	acked  ackedEvents

	mu      sync.Mutex
	unacked stripesim.Events
	drawn   int
}

// next returns an event that is still owed, and now and then any event again.
func (c *crashingShop) next() stripesim.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drawn++; len(c.unacked) == 0 || c.drawn%5 == 0 {
		return c.events[c.drawn%len(c.events)]
	}
	e := c.unacked[0]
	c.unacked = c.unacked[1:]
	return e
}

func (c *crashingShop) retryLater(e stripesim.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, acked := c.acked.events.Load(e.ID); !acked {
		c.unacked = append(c.unacked, e)
	}
}

func (c *crashingShop) killWhileStarting(after time.Duration) {
	cmd := c.Command("serve")
	if err := cmd.Start(); err != nil {
		c.T.Fatalf("start: %v", err)
	}
	time.Sleep(after)
	c.kill(cmd)
}

// killUnderLoad kills a new server a moment after it has given so many answers, and returns how many it gave.
func (c *crashingShop) killUnderLoad(answers int, moment time.Duration) int64 {
	cmd := c.Command("serve")
	url := c.ServeProcess(cmd)
	var acknowledged atomic.Int64
	var doomed atomic.Bool
	var senders errgroup.Group
	for range crashSenders {
		senders.Go(func() error {
			for {
				e := c.next()
				if err := c.acked.deliver(c.Sim, url, e); errors.Is(err, errNotAcked) && doomed.Load() {
					c.retryLater(e)
					return nil
				} else if err != nil {
					return errors.Join(err, cmd.Process.Kill())
				}
				if acknowledged.Add(1) == int64(answers) {
					doomed.Store(true)
					time.Sleep(moment)
					_ = cmd.Process.Kill() // kill reports a server that ended otherwise
				}
			}
		})
	}
	if err := senders.Wait(); err != nil {
		c.T.Fatalf("%v", err)
	}
	c.kill(cmd)
	return acknowledged.Load()
}

func (c *crashingShop) kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill() // it may be dead already
	if err := cmd.Wait(); cmd.ProcessState.Exited() && runtime.GOOS != "windows" {
		c.T.Fatalf("the server ended by itself: %v\n%s", err, c.Logs.String())
	}
}
