package buyer

import (
	"bytes"
	"cmp"
	"errors"
	"html/template"
	"net/http"

	"github.com/dustin/go-humanize"

	"paidonce/internal/db"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/text"
)

// page is a template, and what the layout and the template show.
type page struct {
	status   int // 0 for 200
	template string

	Title   string
	Text    string // what stands under the title
	Tone    tone
	Refresh *refresh // nil if the page stays as it is
	Action  *link    // the one thing to do next, if there is one
	Data    any

	// render fills these in.
	Shop     string
	Contact  string // a mail address, if the shop has one for replies
	TestMode bool
	Findable bool // "Find my purchases" works
}

// tone is the CSS class that says how good the news is. The zero tone is neutral.
type tone string

const (
	good    tone = "good"
	waiting tone = "waiting"
	busy    tone = "busy" // waiting, and only for moments
	bad     tone = "bad"
)

// refresh has the browser load an address after a time, with no script.
type refresh struct {
	Seconds int
	URL     string
}

type link struct{ Label, URL string }

// notice returns a page that has only something to say.
func notice(status int, t tone, title, text string) page {
	return page{status: status, template: "notice", Tone: t, Title: title, Text: text}
}

// A handler answers a request, or else writes nothing and returns an error.
type handler func(w http.ResponseWriter, r *http.Request) error

func notFound(http.ResponseWriter, *http.Request) error { return db.ErrNotFound }

// answer turns a handler's error into a page. A wrong secret, an unknown order
// and an erased one all get the same.
func (s *Site) answer(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		var p page
		switch {
		case err == nil || r.Context().Err() != nil:
			return
		case errors.Is(err, db.ErrNotFound):
			p = notice(http.StatusNotFound, "", "There is no page here",
				"If you followed a link, check that you have the whole of it.")
		default:
			s.Log.Error("buyer's page failed", "route", r.Pattern, "error", err)
			p = notice(http.StatusInternalServerError, bad, "Something went wrong",
				"The fault is ours, and your order is not affected. Please try again in a moment.")
		}
		if err := s.render(w, r, p); err != nil {
			http.Error(w, "The page could not be written.", http.StatusInternalServerError)
		}
	}
}

func parseTemplates() map[string]*template.Template {
	functions := template.FuncMap{"date": date, "line": text.Line[string], "size": size}
	templates := map[string]*template.Template{}
	for _, name := range []string{"notice", "order", "find"} {
		set := template.New("").Funcs(functions)
		templates[name] = template.Must(set.ParseFS(files, "templates/layout.html", "templates/"+name+".html"))
	}
	return templates
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func date(t stripe.Time) string { return t.UTC().Local().Format("2\u00a0January\u00a02006") }

func (s *Site) render(w http.ResponseWriter, r *http.Request, p page) error {
	// These errors are ignored so that the page which reports a broken database can still be shown.
	q := s.DB.Read(r.Context())
	on, _ := s.pages.On(q)
	if on {
		state, _ := shop.ReadState(q)
		p.TestMode = state.Mode == shop.Test
		p.Findable = s.findable(state)
		p.Shop = s.ShopName
		if address := cmp.Or(s.Config.MailReplyTo, s.Config.MailFrom); address != nil {
			p.Contact = address.Address
		}
	}
	var html bytes.Buffer
	if err := s.templates[p.template].ExecuteTemplate(&html, "layout", p); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = html.WriteTo(w) // it fails only if the browser has gone
	return nil
}
