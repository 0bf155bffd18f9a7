package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ops/backup"
	"paidonce/internal/outbox"
)

// jsonFrom runs a command with --json, and expects it to succeed.
func jsonFrom[T any](s *testShop, args ...string) (v T) {
	s.T.Helper()
	out := s.Run(append(args, "--json")...)
	if err := json.Unmarshal([]byte(out.Stdout), &v); out.Code != 0 || err != nil {
		s.T.Fatalf("%v: %+v %v", args, out, err)
	}
	return v
}

func (s *testShop) wantCommandRefused(why string, args ...string) {
	s.T.Helper()
	out := s.Run(args...)
	if out.Code != 1 {
		s.T.Errorf("%v: %+v", args, out)
	}
	wantText(s.T, out.Stderr, why)
}

func TestBackupIsConsistentWhileSelling(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.Sim.Checkout(stripesim.Checkout{}))
	file := filepath.Join(t.TempDir(), "it's a copy?.db")
	shoptest.Binary()

	var selling sync.WaitGroup
	saved := make(chan struct{})
	selling.Go(func() {
		for {
			select {
			case <-saved:
				return
			default:
				s.Deliver(s.Sim.Checkout(stripesim.Checkout{}).Events...)
			}
		}
	})
	out := s.Run("backup", file)
	close(saved)
	selling.Wait()
	if out.Code != 0 {
		t.Fatalf("%+v", out)
	}
	if mode := must(os.Stat(file)).Mode().Perm(); mode != 0o600 || len(must(os.ReadDir(filepath.Dir(file)))) != 1 {
		t.Errorf("want one file of mode 0600, have mode %o", mode)
	}

	before := must(os.ReadFile(file))
	s.wantCommandRefused("never overwrites", "backup", file)
	if !bytes.Equal(before, must(os.ReadFile(file))) {
		t.Error("the first backup was changed")
	}

	restored := stoppedShop(t, setup{Sim: s.Sim})
	jsonFrom[backup.Restored](restored, "restore", file)
	restored.Start()
	restored.Drain()
	if pending := must(db.Value[int](restored.Read(), `SELECT count(*) FROM events WHERE state = 'pending'`)); pending > 0 {
		t.Errorf("%d events of the backup lost their jobs", pending)
	}
	if orders, paid := len(restored.Orders()), len(restored.Messages(outbox.OrderPaid)); orders == 0 || orders != paid {
		t.Errorf("the backup has %d orders and %d order.paid", orders, paid)
	}
}

func TestBackupTakesNoWriteLock(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.Sim.Checkout(stripesim.Checkout{}))
	var contents backup.Contents
	s.Write(func(*db.Tx) (err error) {
		contents, err = backup.Save(t.Context(), s.Config.DB, filepath.Join(t.TempDir(), "copy.db"))
		return err
	})
	if contents.Orders != 1 {
		t.Errorf("%+v", contents)
	}
}

func TestRestoreKeepsTheDatabaseThatWasThere(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{})
	path, file := s.Vars["PAIDONCE_DB"], filepath.Join(t.TempDir(), "copy.db")
	s.Start()
	s.Play(s.Sim.Checkout(stripesim.Checkout{}))
	jsonFrom[backup.Contents](s, "backup", file)
	s.wantCommandRefused("a server is running", "restore", file)
	s.Stop()

	// After a crash the second sale is in the write-ahead log alone.
	crashing := s.Command()
	url := s.ServeProcess(crashing)
	for _, e := range s.Sim.Checkout(stripesim.Checkout{}).Events {
		if status, _, err := s.Sim.Deliver(t.Context(), url+"/webhooks/stripe", e); status != 200 {
			t.Fatal(status, err)
		}
	}
	_, _ = crashing.Process.Kill(), crashing.Wait()
	notes := filepath.Join(filepath.Dir(path), ".shop.db-litestream")
	if err := os.Mkdir(notes, 0o700); err != nil {
		t.Fatal(err)
	}

	aside := jsonFrom[backup.Restored](s, "restore", file).SetAside
	kept := must(filepath.Glob(filepath.Join(filepath.Dir(aside), "*")))
	if !slices.Contains(kept, aside+"-wal") || filepath.Base(kept[0]) != filepath.Base(notes) || must(os.Stat(path)).Mode().Perm() != 0o600 {
		t.Errorf("set aside: %v", kept)
	}
	s.Start()
	if n := len(s.Orders()); n != 1 {
		t.Errorf("the restored database has %d orders", n)
	}
	s.Stop()

	jsonFrom[backup.Restored](s, "restore", aside)
	s.Start()
	s.Drain()
	if n := len(s.Orders()); n != 2 {
		t.Errorf("going back gave %d orders", n)
	}
}

func TestRestoreRefusesWhatIsNoSoundBackup(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.Sim.Checkout(stripesim.Checkout{}))
	s.Stop()
	path := s.Vars["PAIDONCE_DB"]
	good := must(os.ReadFile(path))
	holed := slices.Clone(good)
	clear(holed[5*4096 : 9*4096])

	for _, c := range []struct {
		why     string
		content []byte
		sql     string
	}{
		{"it is empty", nil, ""},
		{"cannot be read as a database", bytes.Repeat([]byte("id,amount\n"), 100), ""},
		{"cannot be read as a database", good[:len(good)/2], ""},
		{"cannot restore", holed, ""},
		{"not a paidonce database", nil, `CREATE TABLE recipes (name)`},
		{"newer paidonce", good, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)`},
	} {
		file := filepath.Join(t.TempDir(), "bad.db")
		if err := os.WriteFile(file, c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		if c.sql != "" {
			conns := db.Open(file)
			must(conns.Exec(c.sql))
			conns.Close()
		}
		s.wantCommandRefused(c.why, "restore", file)
	}
	s.wantCommandRefused("no such file", "restore", "missing.db")
	s.wantCommandRefused("the database itself", "restore", path)
	if !bytes.Equal(good, must(os.ReadFile(path))) || len(must(filepath.Glob(path+".before*"))) > 0 {
		t.Error("a refused restore touched the database")
	}

	if err := os.WriteFile(path, holed, 0o600); err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	s.wantCommandRefused("shop.db", "backup", filepath.Join(folder, "copy.db"))
	if left := must(os.ReadDir(folder)); len(left) > 0 {
		t.Errorf("a failed backup left %v", left)
	}
}
