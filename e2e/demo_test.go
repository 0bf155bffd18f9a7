package e2e

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
)

func TestDemoIgnoresTheUsersSettingsAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{Key: true, Callbacks: true, Mail: true, Vars: config.Vars{"TMPDIR": t.TempDir(), "PAIDONCE_ADDR": "no address"}})
	folder := filepath.Dir(s.Vars["PAIDONCE_DB"])
	if err := os.WriteFile(filepath.Join(folder, ".env"), []byte("no setting'"), 0o600); err != nil {
		t.Fatal(err)
	}
	out := s.Run("demo", "--once")
	if out.Code != 0 || out.Stderr != "" || strings.Contains(out.Stdout, "Password") {
		t.Fatalf("the demo ended with %+v", out)
	}
	wantText(t, out.Stdout, "deliveries", "forged webhook, answered with 400", "order.paid", "Your receipt", "Nothing was sent twice")
	if used := len(s.Sim.Requests()) + len(s.App.Accepted()) + len(s.SMTP.Accepted()); used > 0 {
		t.Errorf("the user's own servers were used %d times", used)
	}
	if temporary, here := must(os.ReadDir(s.Vars["TMPDIR"])), must(os.ReadDir(folder)); len(temporary) > 0 || len(here) > 1 {
		t.Errorf("left behind: %v %v", temporary, here)
	}
}

func TestDemoStaysUpOnAFreePortUntilInterrupted(t *testing.T) {
	t.Parallel()
	if usual, err := net.Listen("tcp", "localhost:3000"); err == nil { // otherwise it is taken already
		defer usual.Close()
	}
	s := stoppedShop(t, setup{Vars: config.Vars{"TMPDIR": t.TempDir()}})
	cmd := s.Command("demo")
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() }) // fails once it has ended
	text := shoptest.DemoInvitation(t, out)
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
	if err, left := cmd.Wait(), must(os.ReadDir(s.Vars["TMPDIR"])); err != nil || len(left) > 0 {
		t.Errorf("the demo ended with %v and left %v", err, left)
	}
}
