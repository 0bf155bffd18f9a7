//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"paidonce/internal/db"
)

// overwrite writes one file over another in place, as cp does.
func overwrite(from, to string) error { return os.WriteFile(to, must(os.ReadFile(from)), 0o600) }

func TestAServerWhoseFilesAreTakenRefusesEventsAndStops(t *testing.T) {
	t.Parallel()
	const (
		nothing    = 0 // orders after a plain restart
		theBackup  = 1
		everything = 2
	)
	for name, c := range map[string]struct {
		mishap  func(path, backup string) error
		says    string
		leaves  int
		rescued bool
	}{
		"database deleted": {
			mishap: func(path, _ string) error { return os.Remove(path) },
			says:   "shop.db was deleted", leaves: nothing, rescued: true,
		},
		"all deleted": {
			mishap: func(path, _ string) error {
				return errors.Join(os.Remove(path), os.Remove(path+"-wal"), os.Remove(path+"-shm"), os.Remove(path+".lock"))
			},
			says: "was deleted", leaves: nothing, rescued: true,
		},
		"database replaced": {
			mishap: func(path, backup string) error { return os.Rename(backup, path) },
			says:   "shop.db was replaced", leaves: theBackup, rescued: true,
		},
		"database overwritten": {
			mishap: func(path, backup string) error { return overwrite(backup, path) },
			says:   "shop.db was overwritten", leaves: theBackup,
		},
		"database overwritten by a raw copy": {
			mishap: func(path, backup string) error {
				conns := db.Open(backup, "journal_mode(WAL)")
				_, err := conns.Exec(`CREATE TABLE bulk AS SELECT zeroblob(1e6)`)
				return errors.Join(err, conns.Close(), overwrite(backup, path))
			},
			says: "shop.db was overwritten", leaves: theBackup,
		},
		"log deleted": {
			mishap: func(path, _ string) error { return os.Remove(path + "-wal") },
			says:   "shop.db-wal was deleted", leaves: everything,
		},
		"log replaced": {
			mishap: func(path, backup string) error { return os.Rename(backup, path+"-wal") },
			says:   "shop.db-wal was replaced", leaves: everything,
		},
		"log emptied": {
			mishap: func(path, _ string) error { return os.Truncate(path+"-wal", 0) },
			says:   "shop.db-wal was overwritten", leaves: theBackup,
		},
		"index deleted": {
			mishap: func(path, _ string) error { return os.Remove(path + "-shm") },
			says:   "shop.db-shm was deleted", leaves: everything,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{})
			path, backup := s.Vars["PAIDONCE_DB"], filepath.Join(filepath.Dir(s.Vars["PAIDONCE_DB"]), "backup.db")
			s.Deliver(s.Payment("before the backup"))
			s.Drain()
			s.Stop()
			wantText(t, s.Run("backup", backup).Stdout, "Saved")

			m := s.serveAlone()
			m.sell(neighbourBuyer)
			if err := c.mishap(path, backup); err != nil {
				t.Fatal(err)
			}
			// The server may have noticed by itself, and be gone already.
			status, body, err := s.Sim.Deliver(t.Context(), m.address+"/webhooks/stripe", s.Payment("too late"))
			if err == nil && status != http.StatusServiceUnavailable {
				t.Fatalf("the server answered %d %s", status, body)
			}
			m.awaitFailure(c.says)

			wantOrders := func(want int) {
				t.Helper()
				s.Start()
				defer s.Stop()
				s.wantIntactFile()
				// The event that was refused may have been stored all the same.
				have := must(db.Value[int](s.Read(), `SELECT count(*) FROM orders WHERE reference IS NOT 'too late'`))
				if have != want {
					t.Errorf("there are %d orders, want %d", have, want)
				}
			}
			wantOrders(c.leaves)
			if c.rescued {
				advice := regexp.MustCompile(`paidonce restore (\S+)`).FindStringSubmatch(s.Logs.String())
				if advice == nil {
					t.Fatalf("no copy was saved:\n%s", s.Logs)
				}
				wantText(t, s.Run("restore", advice[1]).Stdout, "Restored")
				wantOrders(everything)
			}
		})
	}
}

func TestAnIdleServerNoticesThatItsFolderIsGone(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{})
	m := s.serveAlone()
	folder := filepath.Dir(s.Vars["PAIDONCE_DB"])
	if err := os.Rename(folder, filepath.Join(t.TempDir(), "moved")); err != nil {
		t.Fatal(err)
	}
	m.awaitFailure("shop.db was deleted or moved")
}

func TestAVacuumBesideTheServerIsNoLoss(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	conns := db.Open(s.Vars["PAIDONCE_DB"])
	defer conns.Close()
	for _, change := range []string{`CREATE TABLE bulk AS SELECT zeroblob(2e6)`, `DROP TABLE bulk; VACUUM`} {
		must(conns.Exec(change + `; PRAGMA wal_checkpoint(TRUNCATE)`))
		s.Deliver(s.Payment(change))
		s.Drain()
	}
}

func TestRemovingTheLockFileLetsNoSecondServerIn(t *testing.T) {
	t.Parallel()
	first := newTestShop(t, setup{})
	path := first.Vars["PAIDONCE_DB"]
	backup := filepath.Join(t.TempDir(), "backup.db")
	wantText(t, first.Run("backup", backup).Stdout, "Saved")
	if err := os.Remove(path + ".lock"); err != nil {
		t.Fatal(err)
	}
	err := stoppedShop(t, setup{Vars: first.Vars}).TryStart()
	wantText(t, fmt.Sprint(err), db.ErrInUse.Error())
	wantText(t, first.Run("restore", backup).Stderr, "a server is running")
	first.Deliver(first.Payment("order-1"))
}

// serveAlone runs the real binary, with no connection of the test's own to its files.
func (s *testShop) serveAlone() machine {
	s.T.Helper()
	cmd := s.Command("serve")
	return machine{testShop: s, cmd: cmd, address: s.ServeProcess(cmd)}
}

// awaitFailure waits until the server has stopped by itself, for a reason.
func (m machine) awaitFailure(reason string) {
	m.T.Helper()
	lastWords := regexp.MustCompile(`(?m)^paidonce: the server has stopped.*\n.*` + regexp.QuoteMeta(reason))
	m.until("the server to say "+reason, func() bool { return lastWords.MatchString(m.Logs.String()) })
	if m.cmd.Wait() == nil {
		m.T.Errorf("the server exited with 0")
	}
}
