package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
)

var buildDir string

func TestMain(m *testing.M) {
	buildDir = must(os.MkdirTemp("", "paidonce-build-"))
	defer os.RemoveAll(buildDir)
	m.Run()
}

// binary builds the real program, once, and returns its path.
var binary = sync.OnceValue(func() string {
	path := filepath.Join(buildDir, "paidonce")
	if out, err := exec.Command("go", "build", "-o", path, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("go build: %v\n%s", err, out))
	}
	return path
})

// command prepares the real program with the shop's settings, in the database's folder.
func (s *testShop) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary(), args...)
	cmd.Env, cmd.Dir = s.environ(), filepath.Dir(s.vars["PAIDONCE_DB"])
	return cmd
}

type output struct {
	stdout, stderr string
	code           int
}

// run runs a command of the real program to its end.
func (s *testShop) run(args ...string) output {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		s.t.Fatalf("run %v: %v", args, err)
	}
	return output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// serveProcess starts a command that runs a server, and returns the server's
// URL once it listens. Its log goes to s.logs.
func (s *testShop) serveProcess(cmd *exec.Cmd) string {
	s.t.Helper()
	logs, sink, err := os.Pipe()
	if err == nil {
		cmd.Stderr = sink
		err = errors.Join(cmd.Start(), sink.Close())
	}
	if err != nil {
		s.t.Fatalf("start the server: %v", err)
	}
	s.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // both fail if the test has ended it
	for lines := bufio.NewScanner(io.TeeReader(logs, &s.logs)); lines.Scan(); {
		var line struct {
			Msg string `json:"msg"`
			URL string `json:"url"`
		}
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "listening" {
			go func() { _, _ = io.Copy(&s.logs, logs); logs.Close() }()
			return line.URL
		}
	}
	s.t.Fatalf("the server did not start:\n%s", s.logs.String())
	return ""
}
