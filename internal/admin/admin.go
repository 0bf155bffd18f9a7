// Package admin is the owner's pages. They are rendered on the server, run no
// script and load nothing from elsewhere.
package admin

import (
	"embed"
	"html/template"
	"log/slog"
	"net/http"

	"paidonce/internal/benefit/file"
	"paidonce/internal/benefit/license"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/delivery/mail"
	"paidonce/internal/inbox/endpoint"
	"paidonce/internal/owner/actions"
	"paidonce/internal/owner/attention"
	"paidonce/internal/owner/signin"
)

//go:embed templates static
var files embed.FS

const (
	home   = "/admin"
	policy = "default-src 'none'; style-src 'self'; img-src 'self'; frame-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxForm = 16 << 10
)

// Options is the parts that the pages use.
type Options struct {
	DB        *db.DB
	Config    *config.Config
	Log       *slog.Logger
	Endpoint  *endpoint.Keeper
	Tokens    *signin.Tokens
	Attention attention.Reader
	Actions   actions.Actions
	Mailer    *mail.Mailer
	Licenses  license.Registry
	Files     *file.Store
}

type admin struct {
	Options
	templates map[string]*template.Template
	sessions  sessions
	guesses   *throttle
}

// New returns the handler of everything under /admin.
func New(o Options) http.Handler {
	a := &admin{Options: o, guesses: newThrottle()}
	a.templates = parseTemplates(a.functions())

	mux := http.NewServeMux()
	mux.Handle("GET /admin/static/{file}", http.StripPrefix(home, http.FileServerFS(files)))
	a.withSignIn(mux, a.routes())

	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(a.plain(http.StatusForbidden, "foreign", "That came from another site"))
	guarded := sameOrigin.Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cache-Control", "no-store")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Robots-Tag", "noindex")
		if r.URL.Path != uploadPath {
			r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		}
		guarded.ServeHTTP(w, r)
	})
}

// routes is everything that needs a session. Only a POST changes anything.
func (a *admin) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, load := range map[string]loader{
		"/admin":                              a.home,
		"/admin/{$}":                          a.home,
		"/admin/attention/{kind}":             a.attention,
		"/admin/more":                         more,
		"/admin/stuck":                        a.stuck,
		"/admin/search":                       a.search,
		"/admin/orders":                       a.orders,
		"/admin/orders/{id}":                  a.sale,
		"/admin/orders/{id}/receipt":          a.mailPage,
		"/admin/orders/{id}/refunds/{number}": a.refundPage,
		"/admin/to-ship":                      a.toShip,
		"/admin/mails":                        a.mails,
		"/admin/payments":                     a.payments,
		"/admin/payments/{id}":                a.sale,
		"/admin/balance":                      a.balance,
		"/admin/sources":                      a.sources,
		"/admin/subscriptions":                a.subscriptions,
		"/admin/subscriptions/{id}":           a.subscription,
		"/admin/licenses/{id}":                a.license,
		"/admin/files":                        a.fileList,
		"/admin/messages":                     a.messages,
		"/admin/messages/{id}":                a.message,
		"/admin/events":                       a.events,
		"/admin/events/{id}":                  a.event,
		"/admin/mails/{seq}":                  a.mailPage,
	} {
		mux.Handle("GET "+pattern, a.show(load))
	}
	mux.HandleFunc("GET /admin/orders/{id}/receipt/body", a.mailBody)
	mux.HandleFunc("GET /admin/mails/{seq}/body", a.mailBody)
	mux.HandleFunc("GET /admin/files/download", a.downloadFile)
	mux.HandleFunc("GET /admin/orders.csv", a.downloadOrders)
	mux.HandleFunc("GET /admin/entries.csv", a.downloadEntries)

	for pattern, do := range map[string]action{
		"/admin/retry":                        a.retryAll,
		"/admin/jobs/{keys}/retry":            a.retry,
		"/admin/jobs/{key}/give-up":           onJob(a.Actions.GiveUp),
		"/admin/sources/accept":               onSource(a.Actions.AcceptSource),
		"/admin/sources/ignore":               onSource(a.Actions.IgnoreSource),
		"/admin/balance/book":                 a.bookOff,
		"/admin/balance/give":                 a.giveCredits,
		"/admin/spends/{id}/undo":             a.undoSpend,
		"/admin/gifts/{lot}/take-back":        a.takeBackCredits,
		"/admin/dismiss":                      a.dismiss,
		"/admin/restore":                      a.restore,
		"/admin/events/{id}/replay":           a.replay,
		"/admin/messages/{id}/resend":         a.resendCallback,
		"/admin/orders/{id}/receipt":          a.resendReceipt,
		"/admin/licenses/{id}/free":           a.freeSeat,
		"/admin/licenses/{id}/replace":        a.replaceKey,
		"/admin/files/delete":                 a.deleteFile,
		"/admin/mails/{seq}/send":             a.resumeMail,
		"/admin/orders/{id}/receipt-to":       a.sendReceiptTo,
		"/admin/orders/{id}/refunds/{number}": a.refund,
		"/admin/orders/{id}/ship":             a.withField("tracking", a.Actions.Ship),
		"/admin/orders/{id}/tracking":         a.withField("tracking", a.Actions.ChangeTracking),
		"/admin/orders/{id}/unship":           a.onSale(a.Actions.Unship),
		"/admin/orders/{id}/set-aside":        a.onSale(a.Actions.SetAside),
		"/admin/orders/{id}/put-back":         a.onSale(a.Actions.PutBack),
		"/admin/orders/{id}/fulfil":           a.onSale(a.Actions.Fulfil),
		"/admin/payments/{id}/adopt":          a.onSale(a.Actions.Adopt),
	} {
		mux.Handle("POST "+pattern, a.perform(do))
	}
	mux.HandleFunc("POST "+uploadPath, a.uploadFile)
	mux.HandleFunc("POST /admin/sign-out", a.unlessRepeat(a.signOut))
	mux.Handle("GET /", a.show(notFound))
	return mux
}
