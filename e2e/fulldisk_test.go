//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"paidonce/e2e/shoptest"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/outbox"
)

// TestFullDisk makes the real binary's writes fail in the kernel, by a limit on
// the size of its files that is lowered and lifted while it runs.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{Callbacks: true})
	cmd := s.Command("serve")
	url := s.ServeProcess(cmd)
	var unlimited unix.Rlimit
	if err := unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_FSIZE, nil, &unlimited); err != nil {
		t.Fatal(err)
	}
	limitFiles := func(size uint64) {
		if err := unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unlimited.Max}, nil); err != nil {
			t.Fatal(err)
		}
	}
	read := func(path string) string {
		status, body := (&shoptest.Shop{Server: &shoptest.Server{URL: url}}).Call(http.MethodGet, path, "")
		if status != http.StatusOK {
			t.Fatalf("%s answers %d %s", path, status, body)
		}
		return body
	}
	var acked ackedEvents
	sale := func(reference string) stripesim.Event {
		return s.Sim.Pay(stripesim.Payment{OrderID: reference}).Events.First("payment_intent.succeeded")
	}
	mustAck := func(e stripesim.Event) {
		if err := acked.deliver(s.Sim, url, e); err != nil {
			t.Fatal(err)
		}
	}

	// Two callbacks are under way as the disk fills. The app accepts one and refuses the other.
	var accepts, refusals atomic.Int64
	var room atomic.Bool
	underWay, full, recovered := make(chan struct{}, 2), make(chan struct{}), make(chan struct{}, 1)
	s.App.SetFault(func(c standin.Callback, _ http.Header) int {
		switch body := string(c.Body); {
		case strings.Contains(body, `"accepted"`):
			if accepts.Add(1) == 1 {
				underWay <- struct{}{}
				<-full
			}
		case !strings.Contains(body, `"refused"`):
		case room.Load():
			recovered <- struct{}{}
		default:
			if refusals.Add(1) == 1 {
				underWay <- struct{}{}
				<-full
			}
			return http.StatusInternalServerError
		}
		return 0
	})
	await := func(what string, signal chan struct{}) {
		select {
		case <-signal:
		case <-time.After(shoptest.Patience):
			t.Fatalf("still waiting for %s\n%s", what, s.Logs.String())
		}
	}
	for _, reference := range []string{"accepted", "refused"} {
		mustAck(sale(reference))
		await("a callback", underWay)
	}

	// There is room for a few more commits, and one of them is cut off half-way.
	limitFiles(uint64(must(os.Stat(s.Vars["PAIDONCE_DB"]+"-wal")).Size()) + 150_001)
	orders := 2
	var turnedAway stripesim.Events
	for ; len(turnedAway) == 0; orders++ {
		e := sale(fmt.Sprint("order-", orders))
		if err := acked.deliver(s.Sim, url, e); errors.Is(err, errNotAcked) {
			turnedAway = append(turnedAway, e)
		} else if orders > 200 {
			t.Fatal("a full disk still answers 200")
		}
	}
	limitFiles(0)
	close(full)

	// This outlasts the pause between the worker's attempts to record what it has sent.
	for end := time.Now().Add(shoptest.PollEvery * 3 / 2); time.Now().Before(end); time.Sleep(shoptest.PollEvery / 10) {
		if status, body, err := s.Sim.Deliver(t.Context(), url+"/webhooks/stripe", turnedAway[0]); status < 500 {
			t.Fatalf("a full disk answers %d %s %v", status, body, err)
		}
		for _, path := range []string{"/healthz", "/api/status", "/api/orders", "/api/messages"} {
			read(path)
		}
	}
	if accepts.Load() != 1 || refusals.Load() != 1 {
		t.Errorf("on a full disk the two callbacks were sent %d and %d times", accepts.Load(), refusals.Load())
	}

	room.Store(true)
	limitFiles(unlimited.Cur)
	mustAck(turnedAway[0])
	await("the refused callback to come again", recovered)
	for end := time.Now().Add(shoptest.Patience); !strings.Contains(read("/api/status"), `"jobs_pending":0`); time.Sleep(shoptest.PollEvery / 10) {
		if time.Now().After(end) {
			t.Fatalf("the server did not recover by itself\n%s", s.Logs.String())
		}
	}
	if err := errors.Join(cmd.Process.Signal(unix.SIGTERM), cmd.Wait()); err != nil {
		t.Fatal(err)
	}

	s.Start()
	if err := errors.Join(acked.allStored(s), s.auditCallbacks(exactlyOnce)); err != nil {
		t.Error(err)
	}
	if paid := len(s.Messages(outbox.OrderPaid)); paid != orders {
		t.Errorf("%d orders had order.paid, want %d", paid, orders)
	}
	s.wantIntactFile()
}
