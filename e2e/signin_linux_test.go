package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
)

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	fd := must(unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0))
	screen = os.NewFile(uintptr(fd), "screen")
	t.Cleanup(func() { screen.Close() })
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	name := fmt.Sprint("/dev/pts/", must(unix.IoctlGetInt(fd, unix.TIOCGPTN)))
	terminal = must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))
	t.Cleanup(func() { terminal.Close() })
	return screen, terminal
}

func TestStartingOnATerminalPrintsALinkThatSignsIn(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{Vars: config.Vars{"PAIDONCE_ADMIN_PASSWORD": ""}})
	screen, terminal := openTerminal(t)
	serve := s.Command("serve")
	serve.Stderr = terminal
	if err := serve.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = serve.Process.Kill(), serve.Wait() })
	if err := screen.SetReadDeadline(time.Now().Add(shoptest.Patience)); err != nil {
		t.Fatal(err)
	}
	var printed string
	for lines := bufio.NewReader(screen); !signInLink.MatchString(printed); {
		printed = must(lines.ReadString('\n'))
	}
	link := must(url.Parse(strings.TrimSpace(printed)))
	form := link.Query()
	link.RawQuery = ""
	answer := must(s.adminVisitor().client.PostForm(link.String(), form))
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK || answer.Request.URL.Path != "/admin" {
		t.Errorf("the link led to %s with %s", answer.Request.URL, answer.Status)
	}
}

func TestStartingWithoutATerminalMakesNoLink(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{})
	s.ServeProcess(s.Command("serve"))
	_, token := s.adminLink()
	if logs := s.Logs.String(); strings.Contains(logs, token) || signInLink.MatchString(logs) {
		t.Errorf("a link is in the log:\n%s", logs)
	}
}
