package mail

import (
	"cmp"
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

	"paidonce/internal/ledger"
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
	return t, t.check(sources)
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

// check finds the mistakes that parsing does not. It renders each mail with every
// optional part and with none, and then runs the branches that neither took.
func (t *templates) check(sources map[string]string) error {
	bare, full := samples()
	var textNames, htmlNames []string
	for _, kind := range append([]outbox.MailKind{outbox.Digest}, outbox.BuyerMails...) {
		for _, d := range []data{bare, full} {
			if _, err := t.render(kind, "", d); err != nil {
				return err
			}
		}
		textNames = append(textNames, string(kind)+".subject", string(kind)+".txt")
		htmlNames = append(htmlNames, string(kind)+".html")
	}
	// The two sets are kept apart, because each may define a part of the same name.
	textSources, htmlSources := maps.Clone(sources), maps.Clone(sources)
	maps.DeleteFunc(textSources, func(name, _ string) bool { return path.Ext(name) == ".html" })
	maps.DeleteFunc(htmlSources, func(name, _ string) bool { return path.Ext(name) != ".html" })
	return cmp.Or(checkBranches(textSources, textNames, full), checkBranches(htmlSources, htmlNames, full))
}

// samples returns the data of a mail with no optional part, and of one with all of them.
func samples() (bare, full data) {
	const day = "1 May 2025"
	amount := money.Money{Amount: 100, Currency: "usd"}
	sold := item{Description: "Item", Quantity: 2, Amount: amount}
	facts := []ledger.Fact{{Label: "Label", Value: "Value"}}
	bare = data{
		Shop:   "Shop",
		Order:  order{ID: "ord_1", Number: "1", Date: day, Total: amount, Lines: []line{{ledger.UnlistedLine, sold}}},
		Refund: amount,
		Alerts: []alertEntry{{Title: "Title", Text: "Text"}},
		Count:  1,
	}
	full = bare
	full.Test = true
	full.Count = 2
	full.More = 1
	full.AdminURL = "https://example.com/admin"
	full.TrackingURL = "https://example.com/track"
	full.PayURL = "https://example.com/pay"
	full.Alerts = []alertEntry{{Title: "Title", Text: "Text", Order: "ord_1", URL: full.AdminURL}}
	full.Order = order{
		ID: "ord_1", Number: "1", InvoiceNumber: "A-1", Date: day, PaidDate: day, Description: "Description",
		Subscription: true, Trial: &trial{End: day, FirstCharge: amount, Every: "month"},
		Benefits: []benefit{{Label: "Download", Value: "Name", Detail: "Detail", URL: full.PayURL}},
		Lines:    []line{{ledger.ItemLine, sold}}, Items: []item{sold},
		Total: amount, Tax: amount, TaxIncluded: amount, Presentment: amount, Refunded: amount, Adjustment: amount,
		Name: "Name", Phone: "1", ShipTo: []string{"Street"}, BillTo: []string{"Street"},
		TaxIDs: facts, CustomFields: facts, Metadata: map[string]string{"key": "value"},
	}
	full.Order.URL = "https://example.com/order"
	full.Purchases = []purchase{{Title: "Title", Date: day, Total: amount, URL: full.Order.URL}}
	full.MorePurchases = true
	return bare, full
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
