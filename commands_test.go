package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
	"paidonce/internal/demo"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/web"
)

func TestDemoLeavesAVisitorSomethingToSeeAndMend(t *testing.T) {
	t.Parallel()
	s := &shoptest.Shop{T: t}
	cmd := demo.Command(func(c *config.Config, log *slog.Logger, now func() time.Time, _ ...web.Route) (demo.Server, error) {
		c.Addr = "127.0.0.1:0"
		started, err := startDemo(c, log, now)
		s.Server = &shoptest.Server{Parts: started.Parts}
		return started, err
	})
	out, sink := io.Pipe()
	cmd.SetOut(sink)
	cmd.SetArgs([]string{})
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- cmd.ExecuteContext(ctx); sink.Close() }()
	defer func() {
		interrupt()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}()
	wantText(t, shoptest.DemoInvitation(t, out), string(s.Config.AdminPassword))

	shown := []alert.Kind{alert.Dispute, alert.Duplicate, alert.Dead, alert.Failing, alert.Refused, alert.Unmatched}
	for _, kind := range alert.Kinds() {
		expected := slices.Contains(shown, kind)
		if open := s.OpenAlerts(kind); (len(open) == 1) != expected {
			t.Errorf("the %s alerts are %v", kind, open)
		}
	}
	days := must(ledger.NetSales(s.Read(), time.Time{}))
	if len(days) < 14 || days[0].Net.Currency == days[len(days)-1].Net.Currency {
		t.Errorf("the chart has only %v", days)
	}
	must(s.Actions().RetryAll(context.Background()))
	s.Drain()
	if left := append(s.OpenAlerts(alert.Failing), s.OpenAlerts(alert.Dead)...); len(left) > 0 {
		t.Errorf("retrying did not mend %v", left)
	}
}

func TestDemoFailsIfItsCountsAreWrong(t *testing.T) {
	t.Parallel()
	cmd := demo.Command(func(c *config.Config, log *slog.Logger, now func() time.Time, _ ...web.Route) (demo.Server, error) {
		c.MailsOff = config.OptionalMails
		return startDemo(c, log, now)
	})
	var out strings.Builder
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs([]string{"--once"})
	wantText(t, fmt.Sprint(cmd.ExecuteContext(t.Context())), "count of receipts is 0")
	if strings.Contains(out.String(), "Nothing was sent twice") {
		t.Errorf("a failed demo claims success:\n%s", out.String())
	}
}
