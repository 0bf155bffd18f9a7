package e2e

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/timeline"
)

// wantRun expects a command to exit with a code and to print some texts.
func (s *testShop) wantRun(code int, line string, texts ...string) string {
	s.T.Helper()
	out := s.Run(strings.Fields(line)...)
	if out.Code != code {
		s.T.Errorf("paidonce %s exits with %d, want %d:\n%s%s", line, out.Code, code, out.Stdout, out.Stderr)
	}
	wantText(s.T, out.Stdout+out.Stderr, texts...)
	return out.Stdout
}

func TestCommandsLookBesideARunningServer(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.wantRun(0, "status --check", "Nothing needs attention")
	s.wantRun(0, "orders", "No orders")
	sale := s.Play(s.sellTo("Eve\x1b[2J\u009b\u202e\nSample", "eve@example.com", "order-1"))
	s.Play(sale)
	s.Play(s.sellTo("Ada Sample", "ada@example.com", "order-1"))
	stray := s.Play(s.Sim.Pay(stripesim.Payment{Buyer: stripesim.Buyer{Email: "stray@example.com"}}))

	s.wantRun(0, "status --json", `"orders": 2`, `"kind": "duplicate"`)
	s.wantRun(1, "status --check", "A buyer paid twice", "See: paidonce orders ord_")
	s.wantRun(0, "orders --limit 1", "ada@example.com", "There are more: add --after ord_")
	s.wantRun(0, "orders --status PAID", "eve@example.com")
	s.wantRun(0, "orders ada sam", "duplicate", "A buyer paid twice")
	s.wantRun(0, "orders stray@example.com", "Payments without an order", stray.PaymentIntent)
	s.wantRun(0, "events --state done", "checkout.session.completed", "made order")
	printed := s.wantRun(0, "orders EVE@example.com", "[2J", "Timeline", "Checkout completed", "delivered it again") +
		s.wantRun(0, "events "+sale.Events.First("checkout.session.completed").ID, "Payload") +
		s.wantRun(0, "events "+sale.Events.First("payment_intent.succeeded").ID, `"client_secret": "[hidden]"`) +
		s.wantRun(0, "export --status paid", "\ufeffid,created_utc", "USD,20.00")
	if strings.ContainsAny(printed, "\x1b\u009b") || strings.Contains(printed, "_secret_") {
		t.Errorf("a control character or a secret was printed:\n%q", printed)
	}
	s.wantRun(0, "events --json "+sale.Events.First("payment_intent.succeeded").ID, `"payload": {`, `"client_secret": "[hidden]"`)

	var found struct {
		Data     []ledger.Order   `json:"data"`
		Timeline []timeline.Entry `json:"timeline"`
	}
	err := json.Unmarshal([]byte(s.wantRun(0, "orders --json "+sale.Session)), &found)
	if err != nil || len(found.Data) != 1 || found.Data[0].Reference != "order-1" || len(found.Timeline) == 0 {
		t.Errorf("%+v, %v", found, err)
	}
	if lines := s.wantRun(0, "export --json"); strings.Count(lines, "\n") != 2 {
		t.Errorf("want two lines:\n%s", lines)
	}

	s.wantRun(1, "orders nobody", `nothing matches "nobody"`)
	s.wantRun(1, "events evt_none", "there is no event")
	s.wantRun(2, "orders --status shipped", "choose one of pending, paid")
	s.wantRun(2, "events --limit 0", "--limit must be")
	s.wantRun(2, "backup", "Usage: paidonce backup FILE")
	s.wantRun(2, "doctor --timeout 0", "above zero")
	s.wantRun(0, "--version", s.wantRun(0, "version"))
	s.wantRun(2, "export --from soon", "is not a date")
}

func TestCommandsMendBesideARunningServer(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Vars: onlyOwnerRetries})
	s.refuseCallbacks()
	first, second := s.sellTo("", "", ""), s.sellTo("", "", "")
	s.Deliver(append(first.Events, second.Events...)...)
	s.waitUntilStuck(2)
	s.App.SetFault(nil)

	s.wantRun(2, "retry", "either the IDs to retry or --all")
	s.wantRun(1, "retry evt_none "+first.PaymentIntent, "has this ID", "Set to run again: the ", "1 of 2")
	s.wantRun(0, "retry --all --json", `"changed": true`, "Set to run again: 1.")
	s.Drain()
	s.wantRun(0, "retry --all", "nothing that can be retried")

	s.wantRun(0, "replay "+first.Events.First("checkout.session.completed").ID, "Set to be replayed")
	s.wantRun(1, "replay "+first.Events.First("payment_intent.created").ID, "is ignored")
	s.Drain()
	s.WantMessages(outbox.OrderPaid, outbox.OrderPaid)
	s.wantRun(0, "orders "+first.Session, "The owner retried this", "The owner replayed this event")
	if n := len(s.App.Accepted()); n != 2 {
		t.Errorf("the app has %d callbacks, want 2", n)
	}
}
