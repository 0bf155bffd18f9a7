package shoptest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/go-json-experiment/json"
)

// Environ returns the shop's settings as a process's whole environment.
func (s *Shop) Environ() (environ []string) {
	for name, value := range s.Vars {
		environ = append(environ, fmt.Sprintf("%s=%s", name, value))
	}
	return environ
}

// Command prepares the real program with the shop's settings, in the database's folder.
func (s *Shop) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(Binary(), args...)
	cmd.Env, cmd.Dir = s.Environ(), filepath.Dir(s.Vars["PAIDONCE_DB"])
	return cmd
}

// Output is what a command printed, and its exit code.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command of the real program to its end.
func (s *Shop) Run(args ...string) Output {
	s.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		s.T.Fatalf("run %v: %v", args, err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// ServeProcess starts a command that runs a server, and returns the server's
// URL once it listens. Its log goes to s.Logs.
func (s *Shop) ServeProcess(cmd *exec.Cmd) string {
	s.T.Helper()
	logs, sink, err := os.Pipe()
	if err == nil {
		cmd.Stderr = sink
		err = errors.Join(cmd.Start(), sink.Close())
	}
	if err != nil {
		s.T.Fatalf("start the server: %v", err)
	}
	s.T.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // both fail if the test has ended it
	for lines := bufio.NewScanner(io.TeeReader(logs, s.Logs)); lines.Scan(); {
		var line struct {
			Msg string `json:"msg"`
			URL string `json:"url"`
		}
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "listening" {
			go func() { _, _ = io.Copy(s.Logs, logs); logs.Close() }()
			return line.URL
		}
	}
	s.T.Fatalf("the server did not start:\n%s", s.Logs.String())
	return ""
}
