package e2e

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/e2e/shoptest"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/owner"
)

// entrypoint prepares the image's entrypoint, with the real binary on its PATH.
func (s *testShop) entrypoint(args ...string) *exec.Cmd {
	cmd := exec.Command(must(filepath.Abs("../deploy/entrypoint.sh")), args...)
	cmd.Env = append(s.Environ(), "PATH="+filepath.Dir(shoptest.Binary())+string(os.PathListSeparator)+os.Getenv("PATH"))
	cmd.Dir = filepath.Dir(shoptest.Binary())
	return cmd
}

// machine is a run of the entrypoint.
type machine struct {
	*testShop
	cmd     *exec.Cmd
	booted  time.Time
	address string
}

func (s *testShop) boot() machine {
	s.T.Helper()
	cmd := s.entrypoint()
	m := machine{s, cmd, time.Now(), s.ServeProcess(cmd)}
	// Litestream passes this on to the server, which a kill would leave running.
	s.T.Cleanup(func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() })
	return m
}

func (m machine) halt() {
	m.T.Helper()
	if err := errors.Join(m.cmd.Process.Signal(syscall.SIGTERM), m.cmd.Wait()); err != nil {
		m.T.Fatalf("halt: %v\n%s", err, m.Logs.String())
	}
}

// until polls, since another process gives no signal.
func (m machine) until(what string, holds func() bool) {
	m.T.Helper()
	for deadline := time.Now().Add(shoptest.Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.T.Fatalf("still waiting for %s\n%s", what, m.Logs.String())
		}
	}
}

func (m machine) status() (status owner.Status) {
	r := must(http.NewRequest(http.MethodGet, m.address+"/api/status", nil))
	r.Header.Set("Authorization", "Bearer "+shoptest.APIKey)
	answer, err := http.DefaultClient.Do(r)
	if err != nil {
		m.T.Fatalf("status: %v", err)
	}
	defer answer.Body.Close()
	if err := json.UnmarshalRead(answer.Body, &status); err != nil {
		m.T.Fatalf("status: %v", err)
	}
	return status
}

func (m machine) settleAt(orders int64) {
	m.T.Helper()
	m.until("the orders", func() bool { s := m.status(); return s.Orders == orders && s.JobsPending == 0 })
}

func (m machine) sell(to stripesim.Buyer) {
	m.T.Helper()
	before := m.status().Orders
	m.Sim.AutoDeliver(m.address + "/webhooks/stripe")
	m.Sim.Checkout(stripesim.Checkout{Buyer: to})
	m.Sim.Flush()
	m.Sim.AutoDeliver("")
	m.settleAt(before + 1)
}

// awaitReplica waits until Litestream has begun to copy since the boot. From then on a halt uploads the rest.
func (m machine) awaitReplica(replica string) {
	m.T.Helper()
	m.until("the replica", func() bool {
		return slices.ContainsFunc(must(filepath.Glob(replica+m.Vars["PAIDONCE_DB"]+"/ltx/0/*.ltx")), func(file string) bool {
			info, err := os.Stat(file)
			return err == nil && info.ModTime().After(m.booted)
		})
	})
}

func needLitestream(t *testing.T) {
	_, err := exec.LookPath("litestream")
	need(t, err == nil, "litestream on PATH")
}

func TestLitestreamAndCatchUpBringBackALostDisk(t *testing.T) {
	t.Parallel()
	needLitestream(t)
	replica, behind := t.TempDir(), t.TempDir()
	s := stoppedShop(t, setup{Key: true, Callbacks: true, Vars: map[string]string{"REPLICA_URL": "file://" + replica + "/"}})
	path := s.Vars["PAIDONCE_DB"]

	m := s.boot()
	m.sell(neighbourBuyer)
	m.awaitReplica(replica)
	m.halt()
	if err := os.CopyFS(behind, os.DirFS(replica)); err != nil {
		t.Fatal(err)
	}
	m = s.boot()
	m.sell(neighbourBuyer)
	m.halt()

	// The disk goes before the second sale reaches the replica, and a third is made meanwhile.
	if err := errors.Join(os.RemoveAll(filepath.Dir(path)), os.RemoveAll(replica), os.CopyFS(replica, os.DirFS(behind))); err != nil {
		t.Fatal(err)
	}
	s.Sim.Checkout(stripesim.Checkout{})
	m = s.boot()
	m.settleAt(3)
	m.halt()

	var ids []string
	for _, c := range s.App.Accepted() {
		ids = append(ids, c.ID)
	}
	if len(ids) != 4 || slices.Contains(ids[1:], ids[0]) || !slices.Contains(ids[2:], ids[1]) || ids[2] == ids[3] {
		t.Errorf("want three order.paid, the second repeated under its ID: %v", ids)
	}
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the restored database has mode %o", mode)
	}

	s.Vars["PAIDONCE_DB"], s.Vars["STRIPE_SECRET_KEY"] = filepath.Join(filepath.Dir(path), "live.db"), ""
	m = s.boot()
	if status := m.status(); status.Events > 0 {
		t.Errorf("a new PAIDONCE_DB got the old one's replica: %+v", status)
	}
	m.halt()
}

func TestARestartUnderLitestreamFinishesAnErasure(t *testing.T) {
	t.Parallel()
	needLitestream(t)
	replica := t.TempDir()
	s := stoppedShop(t, setup{Vars: map[string]string{"REPLICA_URL": "file://" + replica}})
	path := s.Vars["PAIDONCE_DB"]
	m := s.boot()
	m.awaitReplica(replica)
	m.sell(erasedBuyer)
	wantText(t, s.Run("erase", erasedBuyer.Email).Stdout, "Sales: 1", "restart")
	m.halt()

	m = s.boot()
	if n := s.tracesOnDisk(); n > 0 {
		t.Errorf("the files hold %d traces", n)
	}
	m.sell(neighbourBuyer)
	m.awaitReplica(replica)
	m.halt()

	if err := os.RemoveAll(filepath.Dir(path)); err != nil {
		t.Fatal(err)
	}
	if m = s.boot(); m.status().Orders != 2 || s.tracesOnDisk() > 0 {
		t.Errorf("the replica gave %+v and %d traces", m.status(), s.tracesOnDisk())
	}
	m.halt()
}

func TestEntrypointFailsWhenTheServerCannotStart(t *testing.T) {
	t.Parallel()
	needLitestream(t)
	s := stoppedShop(t, setup{Vars: map[string]string{"REPLICA_URL": "file://" + t.TempDir(), "STRIPE_WEBHOOK_SECRET": ""}})
	out, err := s.entrypoint().CombinedOutput()
	if err == nil {
		t.Error("it exited with 0")
	}
	wantText(t, string(out), "STRIPE_SECRET_KEY is not set")
	wantText(t, string(must(s.entrypoint("version").Output())), "paidonce ")
}

func TestEntrypointWithoutAReplicaRunsTheBinaryAlone(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{})
	m := s.boot()
	m.sell(neighbourBuyer)
	m.halt()
	if notes := must(filepath.Glob(filepath.Join(filepath.Dir(s.Vars["PAIDONCE_DB"]), ".*-litestream"))); len(notes) > 0 {
		t.Errorf("Litestream ran: %v", notes)
	}
}
