package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
)

var update = flag.Bool("update", false, "rewrite the parts of the docs that derive from the code")

func TestDocsListTheEventsThatWeActOn(t *testing.T) {
	t.Chdir("..")
	var types string
	for _, eventType := range ledger.EventTypes() {
		types += string(eventType) + "\n"
	}
	block := regexp.MustCompile("(?s)(<!-- event types[^>]*-->\n```\\w*\n).*?```")
	for path, text := range map[string]string{"docs/ledger.md": types, "README.md": inbox.ListenCommand("http://localhost:3000") + "\n"} {
		have := string(must(os.ReadFile(path)))
		want := block.ReplaceAllString(have, "${1}"+text+"```")
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if have != want || !block.MatchString(have) {
			t.Errorf("%s is out of date: run go test ./e2e -run TestDocs -update", path)
		}
	}
}

func TestDocsDescribeEverySetting(t *testing.T) {
	t.Chdir("..")
	setting := regexp.MustCompile(`\b(PAIDONCE|STRIPE)_[A-Z_]+`)
	read, described := string(must(os.ReadFile("internal/config/config.go"))), string(must(os.ReadFile("docs/settings.md")))
	wantText(t, described, setting.FindAllString(read, -1)...)
	wantText(t, read, setting.FindAllString(described+string(must(os.ReadFile(".env.example"))), -1)...)
}

func TestDocsLinkToFilesThatExist(t *testing.T) {
	t.Chdir("..")
	link := regexp.MustCompile(`\]\(([^)#]+)`)
	for _, page := range append(must(filepath.Glob("docs/*.md")), "README.md") {
		for _, match := range link.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil && !strings.Contains(match[1], "://") {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			}
		}
	}
}
