package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/outbox/alert"
)

const regularsOrders = 66 // more than one batch

// shopWithARegular has a customer whose first order alone holds their address. Once that order is erased, nothing
// leads from the address to the others.
func shopWithARegular(t *testing.T) *testShop {
	s := newTestShop(t, setup{})
	buyer := erasedBuyer
	buyer.Customer = s.Sim.CreateCustomer(stripesim.Buyer{}).Customer
	var events stripesim.Events
	for i := range regularsOrders {
		payment := s.Sim.Pay(stripesim.Payment{OrderID: fmt.Sprint("order-", i), Buyer: buyer})
		events = append(events, payment.Events.Only("payment_intent.succeeded")...)
		if i == 0 {
			s.Play(payment)
			buyer.Email = ""
		}
	}
	s.DeliverAtOnce(events...)
	s.Drain()
	return s
}

// eraseUntilKilled runs an erasure that gets no further than so many commits, and reports whether it needed more.
func (s *testShop) eraseUntilKilled(commits int) bool {
	errKilled := errors.New("killed")
	eraser, dying := s.Eraser(), *s.DB
	dying.Write = func(ctx context.Context, fn func(*db.Tx) error) error {
		if commits == 0 {
			return errKilled
		}
		commits--
		return s.DB.Write(ctx, fn)
	}
	eraser.DB = &dying
	_, err := eraser.Erase(context.Background(), "bob@example.com")
	if err != nil && !errors.Is(err, errKilled) {
		s.T.Fatalf("erase: %v", err)
	}
	return err != nil
}

func (s *testShop) wantRegularErased() {
	s.T.Helper()
	if n := s.tracesOnDisk(); n > 0 {
		s.T.Errorf("the files hold %d traces", n)
	}
	wantEqual(s.T, "the number of orders", len(s.Orders()), regularsOrders)
	wantEqual(s.T, "the number of unfinished erasures", s.rowsIn("unfinished_erasures"), 0)
}

func TestAnErasureKilledAfterAnyCommitIsFinishedByRepeatingIt(t *testing.T) {
	t.Parallel()
	for commits, killed := 1, true; killed && !t.Failed(); commits++ {
		t.Run(fmt.Sprint(commits), func(t *testing.T) {
			s := shopWithARegular(t)
			killed = s.eraseUntilKilled(commits)
			if !killed {
				return
			}
			s.eraseUntilKilled(1) // The first repeat is killed too.
			wantText(t, s.Run("erase", "bob@example.com").Stdout, "was interrupted, and is now finished")
			s.wantRegularErased()
		})
	}
}

func TestAServerFinishesAnInterruptedErasure(t *testing.T) {
	t.Parallel()
	s := shopWithARegular(t)
	s.eraseUntilKilled(5)
	kept := s.rowsIn("unfinished_erasures WHERE address || plan NOT LIKE '%example.com%'")
	wantEqual(t, "the number of erasures that are noted without the address", kept, 1)
	s.Restart()
	s.WaitFor("the erasure", func() bool { return s.rowsIn("unfinished_erasures") == 0 })
	s.wantRegularErased()
}

func TestAServerTellsOfAnErasureThatItCannotFinish(t *testing.T) {
	t.Parallel()
	s := shopWithARegular(t)
	s.eraseUntilKilled(1)
	s.Restart()
	s.WaitFor("the alert", func() bool { return len(s.OpenAlerts(alert.Erasure)) == 1 })
	wantText(t, s.Run("status").Stdout, "An erasure is unfinished", "paidonce erase")
	wantText(t, s.Logs.String(), "an erasure is unfinished")

	wantText(t, s.Run("erase", "bob@example.com").Stdout, fmt.Sprint("Sales: ", regularsOrders))
	wantEqual(t, "the number of alerts", len(s.OpenAlerts(alert.Erasure)), 0)
	s.wantRegularErased()
}
