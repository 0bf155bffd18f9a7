package mail

import (
	"embed"
	"errors"
	"fmt"
	htmltemplate "html/template"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	texttemplate "text/template"
	"unicode/utf8"

	"paidonce/internal/money"
	"paidonce/internal/outbox"
	"paidonce/internal/text"
)

//go:embed templates
var builtIn embed.FS

const (
	maxTemplateSize = 256 << 10
	maxSubject      = 200 // characters
)

// templates holds every template under its file's name. Each kind of mail has
// a .subject, a .txt and an .html; the other files are parts that those share.
type templates struct {
	text *texttemplate.Template
	html *htmltemplate.Template
}

// loadTemplates parses the built-in templates, with the files of a folder, if
// one is given, in place of those of the same name.
func loadTemplates(folder string) (*templates, error) {
	sources, err := readSources(builtIn, "templates", nil)
	if err != nil {
		return nil, err
	}
	if folder != "" {
		own, err := readSources(os.DirFS(folder), ".", slices.Sorted(maps.Keys(sources)))
		if err != nil {
			return nil, err
		}
		maps.Copy(sources, own)
	}
	t := &templates{texttemplate.New("").Option("missingkey=zero"), htmltemplate.New("").Option("missingkey=zero")}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if path.Ext(name) == ".html" {
			_, err = t.html.New(name).Parse(sources[name])
		} else {
			_, err = t.text.New(name).Parse(sources[name])
		}
		if err != nil {
			return nil, err
		}
	}
	return t, t.renderSamples()
}

// readSources reads the files of a folder, except hidden ones. Unless known is
// nil, it lists the only names allowed.
func readSources(fsys fs.FS, folder string, known []string) (map[string]string, error) {
	files, err := fs.ReadDir(fsys, folder)
	if err != nil {
		return nil, err
	}
	sources := map[string]string{}
	for _, file := range files {
		name := file.Name()
		if strings.HasPrefix(name, ".") {
			continue
		}
		if known != nil && !slices.Contains(known, name) {
			return nil, fmt.Errorf(
				"%s is not the name of a template. Remove it, or name it one of: %s",
				name,
				strings.Join(known, ", "),
			)
		}
		source, err := fs.ReadFile(fsys, path.Join(folder, name))
		switch {
		case err != nil:
			return nil, err
		case len(source) > maxTemplateSize:
			return nil, fmt.Errorf("%s is larger than %d KiB", name, maxTemplateSize>>10)
		case !utf8.Valid(source):
			return nil, fmt.Errorf("%s is not UTF-8 text. Save it as that", name)
		}
		sources[name] = strings.ReplaceAll(strings.TrimPrefix(string(source), "\ufeff"), "\r\n", "\n")
	}
	return sources, nil
}

// renderSamples checks the templates by rendering each mail twice: with every optional part, and with none. Parsing
// is not enough, because a misspelt field is reported only when its line is executed.
func (t *templates) renderSamples() error {
	amount := money.Money{Amount: 100, Currency: "usd"}
	bare := data{Shop: "Shop", Order: order{ID: "ord_1", Number: "1", Date: "1 May 2025", Total: amount}, Refund: amount,
		Alerts: []alertEntry{{Title: "Title", Text: "Text"}}, Count: 1}
	full := bare
	full.Test = true
	full.Count = 2
	full.More = 1
	full.AdminURL = "https://example.com/admin"
	full.Alerts = []alertEntry{{Title: "Title", Text: "Text", Order: "ord_1", URL: full.AdminURL}}
	full.Order.Name = "Name"
	full.Order.Items = []item{{Description: "Item", Quantity: 2, Amount: amount}}
	full.Order.ShipTo = []string{"Street"}
	full.Order.Subscription = true
	full.Order.Adjustment = amount
	full.Order.Refunded = amount

	for _, kind := range append([]outbox.MailKind{outbox.Digest}, outbox.BuyerMails...) {
		for _, d := range []data{bare, full} {
			if _, err := t.render(kind, "", d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *templates) render(kind outbox.MailKind, to string, d data) (Letter, error) {
	subject, err := execute(t.text.ExecuteTemplate, string(kind)+".subject", d)
	if err != nil {
		return Letter{}, err
	}
	if d.Test {
		subject = "[Test] " + subject
	}
	d.Subject = fmt.Sprintf("%.*s", maxSubject, text.Line(subject))
	letter := Letter{To: to, Subject: d.Subject}
	letter.Text, err = execute(t.text.ExecuteTemplate, string(kind)+".txt", d)
	if err != nil {
		return Letter{}, err
	}
	letter.HTML, err = execute(t.html.ExecuteTemplate, string(kind)+".html", d)
	return letter, err
}

func execute(run func(w io.Writer, name string, data any) error, name string, d data) (string, error) {
	var out strings.Builder
	if err := run(&out, name, d); err != nil {
		return "", err
	}
	result := strings.TrimSpace(out.String())
	if result == "" {
		return "", errors.New(name + " comes out empty")
	}
	return result + "\n", nil
}
