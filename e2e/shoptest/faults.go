package shoptest

import (
	"context"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
)

// Write runs a write that must succeed. Its commit wakes the worker.
func (s *Shop) Write(fn func(*db.Tx) error) {
	s.T.Helper()
	if err := s.DB.Write(context.Background(), fn); err != nil {
		s.T.Fatalf("write: %v", err)
	}
}

// BreakTable makes every insert into a table fail, until mend is called.
func (s *Shop) BreakTable(table string) (mend func()) {
	s.Write(func(tx *db.Tx) error {
		return tx.Exec(`CREATE TRIGGER broken BEFORE INSERT ON ` + table + ` BEGIN SELECT RAISE(ABORT, 'forced failure'); END`)
	})
	return func() { s.Write(func(tx *db.Tx) error { return tx.Exec(`DROP TRIGGER broken`) }) }
}

// OnSaleReads sets a fault for the worker's reads. Catch-up gets 403, so that
// only the test brings events.
func (s *Shop) OnSaleReads(fault func(stripesim.Request) stripesim.Fault) {
	s.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
		if r.Path == "/v1/events" {
			return stripesim.Forbidden
		}
		return fault(r)
	})
}

// Always answers every request with the same fault.
func Always(f stripesim.Fault) func(stripesim.Request) stripesim.Fault {
	return func(stripesim.Request) stripesim.Fault { return f }
}

// WebhooksOnly starts a shop whose catch-up finds nothing.
func WebhooksOnly(t TB, with Setup) *Shop {
	s := NewStopped(t, with)
	s.OnSaleReads(Always(stripesim.NoFault))
	s.Start()
	return s
}
