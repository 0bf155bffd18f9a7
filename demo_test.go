package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/demo"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
)

func TestDemoIgnoresTheUsersSettingsAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{key: true, callbacks: true, mail: true, vars: config.Vars{"TMPDIR": t.TempDir(), "PAIDONCE_ADDR": "no address"}})
	folder := filepath.Dir(s.vars["PAIDONCE_DB"])
	if err := os.WriteFile(filepath.Join(folder, ".env"), []byte("no setting'"), 0o600); err != nil {
		t.Fatal(err)
	}
	out := s.run("demo", "--once")
	if out.code != 0 || out.stderr != "" || strings.Contains(out.stdout, "Password") {
		t.Fatalf("the demo ended with %+v", out)
	}
	wantText(t, out.stdout, "deliveries", "forged webhook, answered with 400", "order.paid", "Your receipt", "Nothing was sent twice")
	if used := len(s.stripe.Requests()) + len(s.app.Accepted()) + len(s.smtp.Accepted()); used > 0 {
		t.Errorf("the user's own servers were used %d times", used)
	}
	if temporary, here := must(os.ReadDir(s.vars["TMPDIR"])), must(os.ReadDir(folder)); len(temporary) > 0 || len(here) > 1 {
		t.Errorf("left behind: %v %v", temporary, here)
	}
}

// demoInvitation reads a demo's output until it is ready for visitors.
func demoInvitation(t *testing.T, out io.Reader) string {
	var text strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if fmt.Fprintln(&text, lines.Text()); strings.HasPrefix(lines.Text(), "Ctrl-C") {
			return text.String()
		}
	}
	t.Fatalf("the demo did not stay up:\n%s", text.String())
	return ""
}

func TestDemoStaysUpOnAFreePortUntilInterrupted(t *testing.T) {
	t.Parallel()
	if usual, err := net.Listen("tcp", "localhost:3000"); err == nil { // otherwise it is taken already
		defer usual.Close()
	}
	s := stoppedShop(t, setup{vars: config.Vars{"TMPDIR": t.TempDir()}})
	cmd := s.command("demo")
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() }) // fails once it has ended
	text := demoInvitation(t, out)
	curl := regexp.MustCompile(`curl -H "Authorization: (.+)" \\\s+"(http://(?:127\.0\.0\.1|localhost):.+)"`).FindStringSubmatch(text)
	if curl == nil {
		t.Fatalf("no curl line in:\n%s", text)
	}
	r := must(http.NewRequest(http.MethodGet, curl[2], nil))
	r.Header.Set("Authorization", curl[1])
	answer, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	wantText(t, string(must(io.ReadAll(answer.Body))), "Tea club")

	if err := cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if err, left := cmd.Wait(), must(os.ReadDir(s.vars["TMPDIR"])); err != nil || len(left) > 0 {
		t.Errorf("the demo ended with %v and left %v", err, left)
	}
}

func TestDemoLeavesAVisitorSomethingToSeeAndMend(t *testing.T) {
	t.Parallel()
	s := &testShop{t: t}
	cmd := demo.Command(func(c *config.Config, log *slog.Logger, now func() time.Time) (demo.Server, error) {
		c.Addr = "127.0.0.1:0"
		started, err := startDemo(c, log, now)
		s.server = &server{Parts: started.Parts}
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
	wantText(t, demoInvitation(t, out), string(s.Config.AdminPassword))

	for _, kind := range alert.Kinds() {
		expected := !slices.Contains([]alert.Kind{alert.Unfulfilled, alert.RefundFailed, alert.DisputeLost, alert.FulfilledTwice, alert.CatchUp}, kind)
		if open := s.alerts(kind); (len(open) == 1) != expected {
			t.Errorf("the %s alerts are %v", kind, open)
		}
	}
	days := must(ledger.NetSales(s.read(), 0))
	if len(days) < 14 || days[0].Net.Currency == days[len(days)-1].Net.Currency {
		t.Errorf("the chart has only %v", days)
	}
	must(s.Actions().RetryAll(context.Background()))
	s.drain()
	if left := append(s.alerts(alert.Failing), s.alerts(alert.Dead)...); len(left) > 0 {
		t.Errorf("retrying did not mend %v", left)
	}
}

func TestDemoFailsIfItsCountsAreWrong(t *testing.T) {
	t.Parallel()
	cmd := demo.Command(func(c *config.Config, log *slog.Logger, now func() time.Time) (demo.Server, error) {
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
