// Package buyer is the pages that a shop's buyers see: one for each order, the page
// that waits for an order after a checkout, and the form that mails lost links.
//
// Nobody signs in. The address of an order's page is its only secret, so no page
// loads anything from elsewhere, may be cached, or sends a referrer, and no log
// has a path or a query in it.
package buyer

import (
	"embed"
	"html/template"
	"log/slog"
	"net/http"

	"paidonce/internal/benefit/file"
	"paidonce/internal/billing"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/web"
)

//go:embed templates static
var files embed.FS

const (
	// The policy has no form-action, because a browser applies that to the
	// redirect to Stripe's portal, which can be on a domain of the shop's choosing.
	policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; " +
		"base-uri 'none'; frame-ancestors 'none'"
	maxForm = 4 << 10
)

// Options is the parts that the pages use.
type Options struct {
	DB      *db.DB
	Config  *config.Config
	Log     *slog.Logger
	Ledger  *ledger.Ledger
	Outbox  outbox.Outbox
	Files   *file.Store
	Billing *billing.Writer

	ShopName string // empty if the settings give none

	// Waiting is called every few seconds while a buyer waits for their order.
	Waiting func()
}

// Site is the buyers' pages of one shop.
type Site struct {
	Options
	pages     *ledger.Pages
	templates map[string]*template.Template
	waiter    db.Waiter
	portals   portalLimit
	asked     chan string // the addresses that "Find my purchases" has yet to look up
}

// New returns a shop's site. The server must call Run.
func New(o Options) *Site {
	return &Site{
		Options:   o,
		pages:     o.Ledger.Pages,
		templates: parseTemplates(),
		waiter:    db.Waiter{DB: o.DB},
		portals:   newPortalLimit(),
		asked:     make(chan string, maxAsked),
	}
}

// Routes returns what the server must serve. There is nothing if the owner has switched the pages off.
func (s *Site) Routes() (routes []web.Route) {
	if s.Config.BuyerPages == config.Off {
		return nil
	}
	for pattern, serve := range map[string]handler{
		"GET /thanks":                            s.thanks,
		"GET /thanks/{$}":                        s.thanks,
		"GET /orders/{id}/{secret}":              s.onOrder(s.showOrder),
		"GET /orders/{id}/{secret}/files/{file}": s.onOrder(s.download),
		"POST /orders/{id}/{secret}/portal":      s.onOrder(s.openPortal),
		"GET " + backPath:                        s.backFromPortal,
		"GET /orders/":                           notFound,
		"GET " + findPath:                        s.ifFindable(s.showFindForm),
		"POST " + findPath:                       s.ifFindable(s.find),
		"GET " + askedPath:                       s.ifFindable(s.showAsked),
	} {
		routes = append(routes, web.Route{Pattern: pattern, Handler: private(s.answer(serve))})
	}
	static := http.StripPrefix("/orders", http.FileServerFS(files))
	for _, name := range []string{"style.css", "copy.js"} {
		routes = append(routes, web.Route{Pattern: "GET /orders/static/" + name, Handler: private(static)})
	}
	return routes
}

// private keeps an answer, and the address that it came from, between the server and the browser.
//
// Forms from other sites are let in, so that a shop can put "Find my purchases" on its own. That
// is safe, because no cookie gives a request any right that its sender lacks.
func private(next http.Handler) http.Handler {
	limited := http.MaxBytesHandler(next, maxForm)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cache-Control", "private, no-store")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Robots-Tag", "noindex, nofollow")
		limited.ServeHTTP(w, r)
	})
}
