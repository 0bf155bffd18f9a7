package health

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/internal/db"
)

// ReplicaFix is what the owner can do about a replica that is behind.
const ReplicaFix = "Check the bucket, its keys and the room on the disk. If those are sound, restart the machine."

// A server under Litestream keeps a note beside the database, for the commands
// and for its own next start. The note holds the path of Litestream's control
// socket, and its modification time is when the replica was last confirmed.
// That can be set on a full disk, and gives Litestream nothing new to copy.
const noteSuffix = "-replica"

// maxAnswer is the most bytes that are read of Litestream's answer.
const maxAnswer = 16 << 10

// Replica is the copy of a database that Litestream keeps.
type Replica struct {
	Database string
	Socket   string
	// Confirmed is a time by which all that was committed is in the replica. Until
	// the first confirmation, it is when the server first ran under Litestream.
	Confirmed time.Time
}

// FindReplica returns the replica of the database at path, or nil if its server last ran without one.
func FindReplica(path string) (*Replica, error) {
	info, err := os.Stat(path + noteSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	socket, readErr := os.ReadFile(path + noteSuffix)
	if err := errors.Join(err, readErr); err != nil {
		return nil, fmt.Errorf("read the note of the replica: %w", err)
	}
	return &Replica{Database: path, Socket: string(socket), Confirmed: info.ModTime()}, nil
}

// save writes the note.
func (r Replica) save() error {
	note := r.Database + noteSuffix
	known, _ := os.ReadFile(note) // one that cannot be read is written afresh
	if string(known) != r.Socket {
		if err := os.WriteFile(note, []byte(r.Socket), 0o600); err != nil {
			return err
		}
	}
	return os.Chtimes(note, time.Time{}, r.Confirmed)
}

func forgetReplica(path string) error {
	return db.Wrap(os.RemoveAll(path+noteSuffix), "remove the note of the replica")
}

var errNoAnswer = errors.New("Litestream does not answer")

// Sync asks Litestream to copy all that has been committed, and waits until the
// replica has it. If there is nothing to copy, the replica is not contacted.
//
// Litestream's own time of the last sync would not do: it stays fresh while
// Litestream cannot write to the local disk.
func (r Replica) Sync(ctx context.Context) error {
	path, err := filepath.Abs(r.Database)
	if err != nil {
		return err
	}
	body, err := json.Marshal(struct {
		Path string `json:"path"`
		Wait bool   `json:"wait"`
	}{path, true})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://litestream/sync", bytes.NewReader(body))
	if err != nil {
		return err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: r.dial}
	answer, err := transport.RoundTrip(request)
	if ctx.Err() != nil && err != nil {
		return errNoAnswer
	} else if err != nil {
		return fmt.Errorf("Litestream cannot be reached: %w", err)
	}
	defer answer.Body.Close()
	if answer.StatusCode == http.StatusOK {
		return nil
	}
	var refusal struct {
		Error string `json:"error"`
	}
	if err := json.UnmarshalRead(io.LimitReader(answer.Body, maxAnswer), &refusal); err != nil {
		return fmt.Errorf("Litestream answers %s", answer.Status)
	}
	return fmt.Errorf("Litestream says “%.500s”", strings.Join(strings.Fields(refusal.Error), " "))
}

func (r Replica) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", r.Socket)
}

// Lag tells the owner how far the replica is behind, and why.
func (r Replica) Lag(cause error) string {
	return fmt.Sprintf("Changes since %s may be missing from the replica, and would be lost with the disk. %s.",
		r.Confirmed.UTC().Format("2 January, 15:04 MST"), cause)
}
