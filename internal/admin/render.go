package admin

import (
	"bytes"
	"cmp"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/shop"
)

// page is a template, and what the layout and the template show.
type page struct {
	status   int // 0 for 200
	template string
	redirect string // if set, there is nothing to show but this

	Title  string
	Tab    string // the part of the navigation that it belongs to
	Search string // what the search box holds
	Data   any

	// render fills these in.
	Shop     string
	SignedIn bool
	TestMode bool
	ToShip   bool // some order waits to be shipped
	Notice   *notice
}

// A loader reads what a page shows. db.ErrNotFound and badRequest become pages that say so.
type loader func(r *http.Request, q db.Querier) (page, error)

// badRequest says what is wrong with what was asked for.
type badRequest string

func (b badRequest) Error() string { return string(b) }

func notFound(*http.Request, db.Querier) (page, error) { return page{}, db.ErrNotFound }

// parseTemplates joins each page's template to those whose names begin with "shared".
func parseTemplates(functions template.FuncMap) map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/shared-*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // only a malformed pattern fails
	templates := map[string]*template.Template{}
	for _, file := range names {
		if name := strings.TrimSuffix(path.Base(file), ".html"); !strings.HasPrefix(name, "shared-") {
			templates[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, file))
		}
	}
	return templates
}

func (a *admin) show(load loader) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p, err := load(r, a.DB.Read(r.Context()))
		switch {
		case err != nil:
			a.fail(w, r, err)
		case p.redirect != "":
			http.Redirect(w, r, p.redirect, http.StatusSeeOther)
		default:
			a.render(w, r, p)
		}
	}
}

// plain serves a page that shows no data.
func (a *admin) plain(status int, template, title string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		a.render(w, r, page{status: status, template: template, Title: title})
	}
}

func (a *admin) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := page{template: "problem"}
	switch {
	case errors.Is(err, db.ErrNotFound):
		p.status = http.StatusNotFound
		p.Title = "Nothing here"
		p.Data = "There is nothing at this address. Try the search box."
	case errors.As(err, new(badRequest)):
		p.status = http.StatusBadRequest
		p.Title = "That did not work"
		p.Data = err.Error()
	case r.Context().Err() != nil:
		return // the browser has gone
	default:
		a.Log.Error("admin page failed", "route", r.Pattern, "error", err)
		p.status = http.StatusInternalServerError
		p.Title = "Something went wrong"
		p.Data = "Try again in a moment. The cause was: " + err.Error()
	}
	a.render(w, r, p)
}

func (a *admin) render(w http.ResponseWriter, r *http.Request, p page) {
	p.Shop = "paidonce"
	if s := sessionOf(r); s != nil {
		p.Shop = cmp.Or(a.Config.ShopName, p.Shop)
		p.SignedIn = true
		// Errors are ignored here so that a page that reports a broken database can still be shown.
		state, _ := shop.ReadState(a.DB.Read(r.Context()))
		p.TestMode = state.Mode == shop.Test
		p.ToShip, _ = ledger.AnyParcel(a.DB.Read(r.Context()))
		p.Notice = s.notice.Swap(nil)
	}
	var html bytes.Buffer
	if err := a.templates[p.template].ExecuteTemplate(&html, "layout", p); err != nil {
		a.Log.Error("admin page failed", "template", p.template, "error", err)
		http.Error(w, "The page could not be written.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = html.WriteTo(w) // it fails only if the browser has gone
}
