package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func load(t *testing.T, file string, environ ...string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	vars, err := readVars(path, environ)
	if err != nil {
		return nil, err
	}
	return Parse(vars)
}

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	const clean = "STRIPE_WEBHOOK_SECRET=whsec_a,whsec_b\nPAIDONCE_KEEP=30d\nPAIDONCE_MAIL_OFF=refund\n"
	want, err := load(t, clean)
	if err != nil || len(want.WebhookSecrets) != 2 || want.Keep != 30*24*time.Hour || len(want.MailsOff) != 1 || want.Addr != "localhost:3000" {
		t.Fatalf("%+v, %v", want, err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, file := range []string{
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll("# mine\n"+clean, "\n", "\r"), "\uFEFF" + clean, utf16, strings.TrimSpace(clean),
		"# mine\nexport stripe_webhook_secret = \"whsec_a, whsec_b,\" \n\nPAIDONCE_KEEP='30 D' # a month\nPAIDONCE_MAIL_OFF=“Refund”\nPAIDONCE_DB=\n",
	} {
		if have, err := load(t, file); err != nil || !reflect.DeepEqual(have, want) {
			t.Errorf("%q reads as %+v, %v", file, have, err)
		}
	}
}

func TestPasswordsAreTakenAsWritten(t *testing.T) {
	for _, password := range []string{`long-pa$SWORD-1`, `long-pa$$word$1`, `1234#long-enough`, `#long-enough-too`, `12/long?p@ss:w+rd`, `long\new\$pass^[ü]`} {
		for _, quote := range []string{``, `'`, `"`} {
			file := fmt.Sprintf("PAIDONCE_ADMIN_PASSWORD=%[1]s%[2]s%[1]s # mine\nPAIDONCE_MAIL_FROM=shop@example.com\n"+
				"PAIDONCE_SMTP_URL=%[1]ssmtp://me%%40shop@example.com:%[2]s@smtp.example.com:587%[1]s\n", quote, password)
			c, err := load(t, file)
			if err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			smtp, _ := c.SMTP.User.Password()
			if string(c.AdminPassword) != password || smtp != password || c.SMTP.User.Username() != "me@shop@example.com" || c.SMTP.Host != "smtp.example.com:587" {
				t.Errorf("%s reads as %s and %s", file, string(c.AdminPassword), c.SMTP)
			}
		}
	}
}

func TestPlaceholdersDoNotBecomePasswords(t *testing.T) {
	if c, err := load(t, "PAIDONCE_ADMIN_PASSWORD= # twelve characters or more\n"); err != nil || c.AdminPassword != "" {
		t.Errorf("a comment opens the admin: %v", err)
	}
	for _, value := range []string{"$(openssl rand -hex 16)", "${MY_ADMIN_PASSWORD}", "$MY_ADMIN_PASSWORD"} {
		if _, err := load(t, "PAIDONCE_ADMIN_PASSWORD="+value); !strings.Contains(fmt.Sprint(err), "Write the value itself") {
			t.Errorf("%s gave: %v", value, err)
		}
	}
}

func TestBrokenLineIsNamed(t *testing.T) {
	for file, line := range map[string]int{"oops!": 1, "A=1\nset B=2\n": 2, "A=1\r\n\r\nwhsec_x\r\nB=2\r\n": 3, "A='two\nlines'\nB=\"open\nC=1\n": 3} {
		if _, err := load(t, file); !strings.HasPrefix(fmt.Sprint(err), fmt.Sprintf("line %d of ", line)) {
			t.Errorf("%q gave: %v", file, err)
		}
	}
}

func TestEnvironmentWinsOverTheFile(t *testing.T) {
	c, err := load(t, "PAIDONCE_DB=file.db", `PAIDONCE_DB="other.db" `, "PAIDONCE_PORT=:1")
	if err != nil || c.DB != "other.db" || fmt.Sprint(c.Unknown) != "[PAIDONCE_PORT]" {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestEveryMistakeIsNamedAndNoValueShown(t *testing.T) {
	var file string
	mistakes := map[string]string{
		"STRIPE_WEBHOOK_SECRET=sk_test_hush":        "STRIPE_WEBHOOK_SECRET holds an API key",
		"STRIPE_CONNECT_WEBHOOK_SECRET=whsec_...":   "STRIPE_CONNECT_WEBHOOK_SECRET is not a signing secret",
		"STRIPE_SECRET_KEY=pk_test_hush":            "publishable",
		"STRIPE_API_BASE=http://localhost/hush":     "STRIPE_API_BASE must be only a scheme and a host",
		"PAIDONCE_ADDR=3000":                        "localhost:3000",
		"PAIDONCE_API_KEY=hush":                     "PAIDONCE_API_KEY is too short",
		"PAIDONCE_ADMIN_PASSWORD=hush":              "PAIDONCE_ADMIN_PASSWORD is too short",
		"PAIDONCE_CALLBACK_URL=example.com/hush":    "PAIDONCE_CALLBACK_SECRET is not set",
		"PAIDONCE_SMTP_URL=smtp://a:hush%@host:587": "PAIDONCE_SMTP_URL is not a URL",
		"PAIDONCE_OWNER_EMAIL=hush":                 "PAIDONCE_OWNER_EMAIL is not one mail address",
		"PAIDONCE_MAIL_OFF=hush":                    "payment_failed",
		"PAIDONCE_RETRY_BASE=2":                     "with its unit",
		"PAIDONCE_SHOP_NAME=${hush}":                "PAIDONCE_SHOP_NAME holds a shell's variable",
		"PAIDONCE_PUBLIC_URL=http://a:1#hush@host":  "PAIDONCE_PUBLIC_URL is not a URL",
		"PAIDONCE_STRIPE_RATE=0":                    "whole number",
	}
	for line := range mistakes {
		file += line + "\n"
	}
	_, err := load(t, file)
	for line, want := range mistakes {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: want %q in:\n%v", line, want, err)
		}
	}
	for _, broken := range []string{file, "A='hush\nB=hush", "not a setting!\nB=hush", "A=1\nwhsec_hush"} {
		if _, err := load(t, broken); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gave: %v", broken, err)
		}
	}
}
