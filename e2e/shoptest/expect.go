package shoptest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
)

// Must is for a test's own set-up, and for reads that have no reason to fail.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Need skips a test aloud for want of something, except in CI, which must have it.
func Need(t *testing.T, have bool, what string) {
	t.Helper()
	if !have && os.Getenv("CI") != "" {
		t.Fatalf("CI needs %s", what)
	} else if !have {
		t.Skipf("skipped: this needs %s", what)
	}
}

// WantText expects text to contain each part.
func WantText(t TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// OnlyOrder expects exactly one order, with this status.
func (s *Shop) OnlyOrder(status ledger.Status) ledger.Order {
	s.T.Helper()
	orders := s.Orders()
	if len(orders) != 1 || orders[0].Status != status {
		s.T.Fatalf("want one %s order, have %+v", status, orders)
	}
	return orders[0]
}

// WantMessages expects exactly these types of message, in this order.
func (s *Shop) WantMessages(want ...outbox.MessageType) {
	s.T.Helper()
	var have []outbox.MessageType
	for _, m := range s.Messages() {
		have = append(have, m.Type)
	}
	if !slices.Equal(have, want) {
		s.T.Errorf("messages are %v, want %v", have, want)
	}
}

// WantTold expects an order to have had exactly these types of message.
func (s *Shop) WantTold(o ledger.Order, want ...outbox.MessageType) {
	s.T.Helper()
	if have := s.Told(o); !slices.Equal(have, want) {
		s.T.Errorf("order %s has had %v, want %v", o.ID, have, want)
	}
}

// WantOnePurchase expects an event that came so many times to end as one paid order and one message.
func (s *Shop) WantOnePurchase(e stripesim.Event, deliveries int) {
	s.T.Helper()
	s.Drain()
	order := s.OnlyOrder(ledger.Paid)
	s.WantMessages(outbox.OrderPaid)
	if stored := s.Event(e.ID); stored.Deliveries != deliveries || stored.State != inbox.Done || !strings.Contains(string(stored.Outcome), string(order.ID)) {
		s.T.Errorf("event is %+v, want it done after %d deliveries, naming its order", stored, deliveries)
	}
	if logged := strings.Count(s.Logs.String(), "duplicate event ignored"); logged != deliveries-1 {
		s.T.Errorf("%d duplicates are logged, want %d", logged, deliveries-1)
	}
}
