package e2e

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"paidonce/internal/config"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ops/doctor"
)

// examine runs doctor, and holds its exit code and its fixes to its findings.
func (s *testShop) examine(args ...string) (report doctor.Report) {
	s.T.Helper()
	out := s.Run(append([]string{"doctor", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil || out.Code != min(report.Problems, 1) {
		s.T.Fatalf("%+v %v", out, err)
	}
	for _, f := range report.Findings {
		if (f.Fix == "") != (f.Level == doctor.OK) {
			s.T.Errorf("a fix belongs with every finding but ok: %+v", f)
		}
	}
	if strings.Contains(out.Stdout, s.Sim.Key) || strings.Contains(out.Stdout, s.Sim.WebhookSecret) {
		s.T.Errorf("a secret was printed:\n%s", out.Stdout)
	}
	return report
}

func TestDoctorPassesASoundShopAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{Key: true, Callbacks: true, Mail: true})
	s.Sim.SetWebhookEndpoints(stripesim.WebhookEndpoint{URL: "https://shop.example.com/webhooks/stripe"})
	path := s.Vars["PAIDONCE_DB"]
	if report := s.examine(); report.Problems > 0 || len(must(os.ReadDir(filepath.Dir(path)))) > 0 {
		t.Errorf("before the first start it must pass and make no file: %+v", report)
	}

	s.Start()
	wantText(t, s.Run("doctor").Stdout, "is sound")
	s.Stop()
	files, content := must(filepath.Glob(path+"*")), must(os.ReadFile(path))
	report := s.examine()
	if len(report.Findings) != 9 || slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool { return f.Level != doctor.OK }) {
		t.Errorf("%+v", report)
	}
	if !slices.Equal(files, must(filepath.Glob(path+"*"))) || !bytes.Equal(content, must(os.ReadFile(path))) {
		t.Error("the database changed")
	}
	if s.Sim.Writes()+len(s.App.Accepted())+len(s.SMTP.Accepted()) > 0 {
		t.Error("something was sent")
	}
}

func TestDoctorFindsEachFault(t *testing.T) {
	t.Parallel()
	set := func(vars config.Vars) func(*testShop) { return func(s *testShop) { maps.Copy(s.Vars, vars) } }
	fail := func(path string, fault stripesim.Fault) func(*testShop) {
		return func(s *testShop) {
			s.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
				if r.Path == path {
					return fault
				}
				return stripesim.NoFault
			})
		}
	}
	endpoint := func(e stripesim.WebhookEndpoint) func(*testShop) {
		return func(s *testShop) {
			s.Vars["PAIDONCE_PUBLIC_URL"], e.URL = "https://shop.example.com", "https://shop.example.com/webhooks/stripe"
			s.Sim.SetWebhookEndpoints(e, stripesim.WebhookEndpoint{URL: "https://other.example.com/webhooks/stripe"})
		}
	}
	write := func(name, text string) func(*testShop) {
		return func(s *testShop) {
			s.Vars["PAIDONCE_MAIL_TEMPLATES"] = "."
			if err := os.WriteFile(filepath.Join(filepath.Dir(s.Vars["PAIDONCE_DB"]), name), []byte(text), 0o600); err != nil {
				s.T.Fatalf("%v", err)
			}
		}
	}
	for name, c := range map[string]struct {
		arrange func(*testShop)
		topic   doctor.Topic
		level   doctor.Level
		says    string
	}{
		"no secret":        {set(config.Vars{"STRIPE_WEBHOOK_SECRET": "", "STRIPE_SECRET_KEY": ""}), doctor.Settings, doctor.Problem, "STRIPE_SECRET_KEY is not set"},
		"short password":   {set(config.Vars{"PAIDONCE_ADMIN_PASSWORD": "short"}), doctor.Settings, doctor.Problem, "openssl rand"},
		"misspelt setting": {set(config.Vars{"PAIDONCE_KEPE": "7d"}), doctor.Settings, doctor.Note, "PAIDONCE_KEPE"},
		"broken .env":      {write(".env", `A="open`), doctor.Settings, doctor.Problem, "each quote must be closed"},
		"not a database":   {write("shop.db", strings.Repeat("text ", 100)), doctor.Database, doctor.Problem, "paidonce restore"},
		"broken template":  {write("receipt.html", "{{"), doctor.Mail, doctor.Problem, "receipt.html"},
		"rolled key":       {set(config.Vars{"STRIPE_SECRET_KEY": "sk_test_rolled"}), doctor.Key, doctor.Problem, "does not accept"},
		"silent Stripe":    {fail("/v1/events", stripesim.Hang), doctor.Key, doctor.Problem, "could not be tried"},
		"no disputes":      {fail("/v1/disputes", stripesim.Forbidden), doctor.Permissions, doctor.Problem, "rak_dispute_read"},
		"no events":        {fail("/v1/events", stripesim.Forbidden), doctor.Permissions, doctor.Problem, "rak_event_read"},
		"hidden endpoints": {fail("/v1/webhook_endpoints", stripesim.Forbidden), doctor.Endpoint, doctor.Note, "not checked"},
		"laptop":           {func(*testShop) {}, doctor.Endpoint, doctor.Note, "stripe listen"},
		"disabled":         {endpoint(stripesim.WebhookEndpoint{Disabled: true}), doctor.Endpoint, doctor.Problem, "add or enable"},
		"too few events":   {endpoint(stripesim.WebhookEndpoint{Events: []string{"invoice.paid"}}), doctor.Endpoint, doctor.Problem, "charge.refunded"},
		"mail is down":     {func(s *testShop) { s.SMTP.Close() }, doctor.Mail, doctor.Problem, "PAIDONCE_SMTP_URL"},
		"app is down":      {func(s *testShop) { s.App.Close() }, doctor.Callback, doctor.Problem, "PAIDONCE_CALLBACK_URL"},
		"other mode": {func(s *testShop) { s.Start(); s.Vars["STRIPE_SECRET_KEY"] = "sk_live_other" },
			doctor.Database, doctor.Problem, "Set PAIDONCE_DB to a new file"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stoppedShop(t, setup{Key: true, Callbacks: true, Mail: true})
			c.arrange(s)
			var args []string
			if name == "silent Stripe" {
				args = []string{"--timeout", "300ms"}
			}
			report := s.examine(args...)
			found := slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
				return f.Topic == c.topic && f.Level == c.level && strings.Contains(f.Text+f.Fix, c.says)
			})
			if !found || c.level == doctor.Note && report.Problems > 0 {
				t.Errorf("want a %s about %s that says %q: %+v", c.level, c.topic, c.says, report)
			}
		})
	}
}
