package e2e

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/pressly/goose/v3"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/job"
	"paidonce/migrations"
)

func TestJobThatKillsTheProcessBecomesVisible(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{Callbacks: true, Vars: config.Vars{"PAIDONCE_RETRY_BASE": "1h"}})
	arrived, killed := make(chan struct{}), make(chan struct{})
	s.App.SetFault(func(standin.Callback, http.Header) int {
		arrived <- struct{}{}
		<-killed
		return http.StatusInternalServerError
	})
	// The first death goes uncounted, because nothing yet suggested that the job was dangerous.
	for run := range 2 {
		cmd := s.Command("serve")
		url := s.ServeProcess(cmd)
		if run == 0 {
			if status, body, err := s.Sim.Deliver(t.Context(), url+"/webhooks/stripe", s.Payment("order-1")); status != http.StatusOK {
				t.Fatal(status, body, err)
			}
		}
		<-arrived
		_, _ = cmd.Process.Kill(), cmd.Wait()
		killed <- struct{}{}
	}

	s.Start()
	stuck := must(s.Attention().Stuck(s.Read(), 10)).Data
	if len(stuck) != 1 || stuck[0].Attempts != 1 || !stuck[0].NextTry.After(s.Now()) {
		t.Fatalf("want one job that has failed once and backs off, have %+v", stuck)
	}
	wantText(t, stuck[0].Text, "stopped without warning")
}

func TestUnknownKindOfJobStopsTheStart(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Write(func(tx *db.Tx) error { return job.Add(tx, job.Key{Kind: "parcel", Subject: 1}, tx.Now) })
	s.Stop()
	wantText(t, fmt.Sprint(s.TryStart()), `does not know jobs of the kind "parcel"`)
}

func TestCommandMigratesOnlyWhileNoServerRuns(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{})
	path := s.Vars["PAIDONCE_DB"]
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	conns := db.Open(path)
	must(must(goose.NewProvider(goose.DialectSQLite3, conns, migrations.FS)).UpTo(t.Context(), 2))
	conns.Close()

	unlock := must(db.Lock(path)) // as the older server would hold it
	refused := s.Run("status")
	if refused.Code != 1 || must(db.IsCurrent(t.Context(), path)) {
		t.Errorf("the file was migrated under a running server: %+v", refused)
	}
	wantText(t, refused.Stderr, "Restart the server with this version")

	if err := unlock(); err != nil {
		t.Fatal(err)
	}
	if out := s.Run("status"); out.Code != 0 || !must(db.IsCurrent(t.Context(), path)) {
		t.Errorf("the file was not migrated: %+v", out)
	}
}
