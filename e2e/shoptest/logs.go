package shoptest

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
)

// Logs is what all of a shop's servers have logged. It is a file and not a pipe,
// so that a test can read a line as soon as a child process has written it.
type Logs struct{ *os.File }

func newLogs(t TB) Logs {
	dir := Must(os.MkdirTemp("", "paidonce-log-"))
	file := Must(os.OpenFile(filepath.Join(dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	t.Cleanup(func() {
		file.Close()
		os.RemoveAll(dir)
	})
	return Logs{file}
}

// String returns all that has been logged so far.
func (l Logs) String() string { return string(Must(os.ReadFile(l.Name()))) }

func newLogger(to io.Writer) *slog.Logger { return slog.New(slog.NewJSONHandler(to, nil)) }
