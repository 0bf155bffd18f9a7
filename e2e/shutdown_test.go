package e2e

import (
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
)

func TestSignalDrainsRunningWork(t *testing.T) {
	need(t, runtime.GOOS != "windows", "signals")
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := stoppedShop(t, setup{Key: true})
			reading, answer := make(chan struct{}), make(chan struct{})
			started := sync.OnceFunc(func() { close(reading) })
			s.OnSaleReads(func(stripesim.Request) stripesim.Fault { started(); <-answer; return stripesim.NoFault })
			cmd := s.Command()
			url := s.ServeProcess(cmd)
			if status, body, err := s.Sim.Deliver(t.Context(), url+"/webhooks/stripe", s.Payment("order-1")); status != http.StatusOK {
				t.Fatal(status, body, err)
			}
			<-reading
			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			close(answer)
			if err := cmd.Wait(); err != nil {
				t.Fatalf("%v\n%s", err, s.Logs.String())
			}
			wantText(t, s.Logs.String(), url+"/webhooks/stripe", "stripe listen --forward-to "+strings.TrimPrefix(url, "http://"))

			st := must(dbtest.Open(s.Vars["PAIDONCE_DB"], time.Now))
			defer st.Close()
			if orders := must(ledger.Orders(st.Read(t.Context()), ledger.OrderFilter{}, db.Page{})).Data; len(orders) != 1 {
				t.Errorf("the running job was not finished: %+v", orders)
			}
		})
	}
}
