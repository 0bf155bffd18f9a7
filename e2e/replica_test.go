//go:build unix

package e2e

import (
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
)

var replicaLoad = flag.Duration("replica-load", 6*time.Second, "how long TestRestorePoints sends webhooks")

// watched is a server as its owner sees it.
type watched struct {
	machine
	metrics string // the address
}

func (s *testShop) serveWatched(cmd *exec.Cmd) watched {
	s.T.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	listener.Close()
	cmd.Env = append(cmd.Env, "PAIDONCE_METRICS_ADDR="+listener.Addr().String())
	// With a group of their own, Litestream and the server can be ended together whatever state they are in.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	m := machine{s, cmd, time.Now(), s.ServeProcess(cmd)}
	s.T.Cleanup(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	return watched{m, "http://" + listener.Addr().String()}
}

// at returns a shop whose requests go to an address.
func (m machine) at(address string) *testShop {
	return &testShop{&shoptest.Shop{T: m.T, Vars: m.Vars, Server: &shoptest.Server{URL: address}}}
}

func (m machine) get(path string) (int, string) {
	return m.at(m.address).Call(http.MethodGet, path, "")
}

func (m watched) metric(name string) float64 {
	m.T.Helper()
	_, page := m.at(m.metrics).Call(http.MethodGet, "/metrics", "")
	match := regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindStringSubmatch(page)
	if match == nil {
		m.T.Fatalf("there is no %s in:\n%s", name, page)
	}
	return must(strconv.ParseFloat(match[1], 64))
}

// awaitTrouble waits until every way of telling the owner has told of a trouble.
func (m watched) awaitTrouble(code, title string) {
	m.T.Helper()
	m.until(code+" in /healthz", func() bool {
		status, body := m.get("/healthz")
		return status == http.StatusOK && strings.Contains(body, code)
	})
	if status, _ := m.get("/healthz?strict"); status != http.StatusServiceUnavailable {
		m.T.Errorf("the strict check answers %d", status)
	}
	m.until("a mail that says "+title, func() bool {
		return slices.ContainsFunc(m.SMTP.Accepted(), func(mail standin.Mail) bool {
			return strings.Contains(mail.Text, title)
		})
	})
	m.at(m.address).adminOwner().open("/admin", title)
	status := m.Run("status", "--check")
	wantText(m.T, status.Stdout, title)
	wantText(m.T, status.Stderr, "something needs attention")
}

func (m watched) awaitCalm() {
	m.T.Helper()
	m.until("/healthz to say ok", func() bool {
		status, _ := m.get("/healthz?strict")
		return status == http.StatusOK
	})
	m.until("the alerts to end", func() bool { return m.Run("status", "--check").Code == 0 })
}

func (s *testShop) openFile(path string) *sql.DB {
	conns := db.Open(path)
	s.T.Cleanup(func() { conns.Close() })
	return conns
}

func TestTheOwnerHearsOfAReplicaThatIsBehind(t *testing.T) {
	t.Parallel()
	needLitestream(t)
	type step func(m watched, replica string) error
	signal := func(s syscall.Signal) step {
		return func(m watched, _ string) error { return m.cmd.Process.Signal(s) }
	}
	for name, c := range map[string]struct {
		fault, mend step
		says        string
	}{
		"Litestream hangs": {signal(syscall.SIGSTOP), signal(syscall.SIGCONT), "Litestream does not answer"},
		"Litestream dies":  {signal(syscall.SIGKILL), nil, "Litestream cannot be reached"},
		"the replica refuses writes": {
			fault: func(_ watched, replica string) error {
				return errors.Join(os.Rename(replica, replica+".away"), os.Symlink(os.DevNull, replica))
			},
			mend: func(_ watched, replica string) error {
				return errors.Join(os.Remove(replica), os.Rename(replica+".away", replica))
			},
			says: "not a directory",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			replica := filepath.Join(t.TempDir(), "replica")
			s := stoppedShop(t, setup{Mail: true, Vars: map[string]string{"REPLICA_URL": "file://" + replica}})
			s.Vars["TMPDIR"] = filepath.Dir(s.Vars["PAIDONCE_DB"])
			m := s.serveWatched(s.entrypoint())
			m.sell(neighbourBuyer)
			wantText(t, s.Run("doctor").Stdout, "ok       replica")

			if err := c.fault(m, replica); err != nil {
				t.Fatal(err)
			}
			m.sell(neighbourBuyer)
			m.awaitTrouble("replica_behind", "The replica is behind")
			wantText(t, s.Run("doctor", "--timeout", "2s").Stdout, "problem  replica", c.says)
			lag := m.metric("paidonce_replica_lag_seconds")
			if lag < 2 {
				t.Errorf("the metrics have a lag of %v s", lag)
			}

			if c.mend == nil {
				return
			}
			if err := c.mend(m, replica); err != nil {
				t.Fatal(err)
			}
			m.awaitCalm()
			m.until("the lag to fall", func() bool { return m.metric("paidonce_replica_lag_seconds") < lag })
		})
	}
}

func TestRestorePointsTakenUnderLoadAreSound(t *testing.T) {
	t.Parallel()
	needLitestream(t)
	replica := t.TempDir()
	s := stoppedShop(t, setup{Vars: map[string]string{"REPLICA_URL": "file://" + replica}})
	m := s.boot()
	m.awaitReplica(replica)
	var acked ackedEvents
	var senders sync.WaitGroup
	end := time.Now().Add(*replicaLoad)
	for sender := range 3 {
		senders.Go(func() {
			for i := 0; time.Now().Before(end); i++ {
				if err := acked.deliver(s.Sim, m.address, s.Payment(fmt.Sprint(sender, "-", i))); err != nil {
					t.Error(err)
					return
				}
				time.Sleep(15 * time.Millisecond) // about 150 events a second in all
			}
		})
	}
	senders.Wait()
	m.halt()

	path := s.Vars["PAIDONCE_DB"]
	files := must(filepath.Glob(replica + path + "/ltx/0/*.ltx"))
	if len(files) < 4 {
		t.Fatalf("there are only %d restore points", len(files))
	}
	for _, file := range files {
		_, point, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".ltx"), "-")
		restored := filepath.Join(t.TempDir(), "restored.db")
		restore := exec.Command("litestream", "restore",
			"-txid", point, "-integrity-check", "full", "-o", restored, "file://"+replica+path)
		if out, err := restore.CombinedOutput(); err != nil {
			t.Errorf("restore point %s: %v\n%s", point, err, out)
		}
		os.Remove(restored)
	}
	t.Logf("%d restore points", len(files))

	// Only the database goes, so its log and Litestream's notes are left to get in the way.
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	s.boot().halt()
	s.Start()
	if err := acked.allStored(s); err != nil {
		t.Error(err)
	}
	s.wantIntactFile()
}

func TestLosingAFileUnderLitestreamLosesNoEvent(t *testing.T) {
	t.Parallel()
	needLitestream(t)
	for _, file := range []string{"shop.db", "shop.db-wal"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			replica := t.TempDir()
			s := stoppedShop(t, setup{Vars: map[string]string{"REPLICA_URL": "file://" + replica}})
			s.Vars["PAIDONCE_RETRY_BASE"] = "2s"
			folder := filepath.Dir(s.Vars["PAIDONCE_DB"])
			m := s.boot()
			m.awaitReplica(replica)
			m.sell(neighbourBuyer)
			if err := os.Remove(filepath.Join(folder, file)); err != nil {
				t.Fatal(err)
			}
			if err := new(ackedEvents).deliver(s.Sim, m.address, s.Payment("too late")); err == nil {
				t.Error("an event got 200")
			}
			m.awaitFailure(file + " was deleted")

			// The first start has what was rescued, and the second what then reached the replica.
			for range 2 {
				m = s.boot()
				if _, orders := m.get("/api/orders"); !strings.Contains(orders, neighbourBuyer.Email) {
					t.Errorf("the order is gone: %s\n%s", orders, s.Logs)
				}
				wantText(t, s.Run("doctor").Stdout, "is sound", "ok       replica")
				m.halt()
				if err := os.RemoveAll(folder); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

// The damage is the kind that quick_check passes: an index that disagrees with its table.
func TestADamagedIndexStopsARestoreAndFailsDoctor(t *testing.T) {
	t.Parallel()
	needLitestream(t)
	replica := t.TempDir()
	s := newTestShop(t, setup{Vars: map[string]string{"REPLICA_URL": "file://" + replica}})
	s.Stop()
	path := s.Vars["PAIDONCE_DB"]
	conns := s.openFile(path)
	must(conns.Exec(`CREATE TABLE pairs (a, b); CREATE INDEX pair ON pairs (a); INSERT INTO pairs VALUES (1, 2);
		PRAGMA writable_schema = ON;
		UPDATE sqlite_schema SET sql = 'CREATE INDEX pair ON pairs (b)' WHERE name = 'pair'`))
	conns.Close()
	wantText(t, s.Run("doctor").Stdout, "it is damaged")

	m := s.boot()
	m.awaitReplica(replica)
	m.halt()
	if err := os.RemoveAll(filepath.Dir(path)); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		out, err := s.entrypoint().CombinedOutput()
		if _, statErr := os.Stat(path); err == nil || statErr == nil {
			t.Errorf("the damaged copy was used: %v", err)
		}
		wantText(t, string(out), "integrity check failed")
	}
}

func TestTheImageAndCIPinOneLitestream(t *testing.T) {
	t.Parallel()
	pinned := regexp.MustCompile(`litestream_version=(\S+)`).FindSubmatch(must(os.ReadFile("../.ci/run")))
	wantText(t, string(must(os.ReadFile("../Dockerfile"))), "litestream/litestream:"+string(pinned[1])+" ")
}
