package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"paidonce/internal/inbox"
	"paidonce/internal/stripe"
)

// STRIPE_SAMPLE_EVENTS names a folder with subfolders of public Stripe events.
// Run with -v to read what became of each.
func TestPublicPayloads(t *testing.T) {
	folder := os.Getenv("STRIPE_SAMPLE_EVENTS")
	need(t, folder != "", "STRIPE_SAMPLE_EVENTS, a folder of sample events")
	files := must(filepath.Glob(filepath.Join(folder, "*", "*.json")))
	if len(files) == 0 {
		t.Fatalf("no events in %s", folder)
	}
	t.Parallel()
	for _, file := range files {
		t.Run(must(filepath.Rel(folder, file)), func(t *testing.T) {
			s := newTestShop(t, setup{}) // a database each, since their IDs repeat
			body := must(os.ReadFile(file))
			if status, answer := s.PostSigned(body); status != http.StatusOK {
				t.Fatalf("%d %s", status, answer)
			}
			s.Drain()
			e := s.Event(string(must(stripe.ReadEnvelope(body)).ID))
			if e.State != inbox.Done && e.State != inbox.Ignored || e.Outcome == "" {
				t.Errorf("it ended as %+v", e)
			}
			t.Log(e.State, ":", e.Outcome)
			for _, m := range s.Messages() {
				t.Logf("%s %s", m.Type, m.Data)
			}
		})
	}
}
