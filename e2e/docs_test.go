package e2e

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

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
	const page = "docs/ledger.md"
	have := string(must(os.ReadFile(page)))
	want := block.ReplaceAllString(have, "${1}"+types+"```")
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if have != want || !block.MatchString(have) {
		t.Errorf("%s is out of date: run go test ./e2e -run TestDocs -update", page)
	}
}

func TestDocsAreAllInTheReadme(t *testing.T) {
	t.Chdir("..")
	readme := string(must(os.ReadFile("README.md")))
	for _, page := range must(filepath.Glob("docs/*.md")) {
		if !strings.Contains(readme, "]("+page+") | ") {
			t.Errorf("the README's table of pages lacks %s", page)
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

func TestDocsLinkToFilesAndHeadingsThatExist(t *testing.T) {
	t.Chdir("..")
	link := regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	for _, page := range append(must(filepath.Glob("docs/*.md")), "README.md", "CHANGELOG.md", "examples/README.md") {
		for _, match := range link.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			file, anchor := match[1], match[2]
			if strings.Contains(file, "://") {
				continue
			}
			target := filepath.Join(filepath.Dir(page), cmp.Or(file, filepath.Base(page)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, file)
			} else if anchor != "" && !slices.Contains(anchorsOf(target), anchor) {
				t.Errorf("%s links to #%s, which is no heading of %s", page, anchor, target)
			}
		}
	}
}

// anchorsOf returns the names that GitHub gives to the headings of a page.
func anchorsOf(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
