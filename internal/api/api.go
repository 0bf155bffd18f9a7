// Package api is the JSON API under /api, which docs/openapi.yaml describes.
package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"paidonce/internal/benefit/credit"
	"paidonce/internal/billing"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/inbox/catchup"
	"paidonce/internal/ledger"
	"paidonce/internal/web"
)

// Options is the parts that the API uses.
type Options struct {
	DB      *db.DB
	Config  *config.Config
	Log     *slog.Logger
	Billing *billing.Writer
	Pages   *ledger.Pages
	Credits credit.Accounts
	Buyers  *catchup.Buyers
}

type api struct {
	Options
	waiter db.Waiter
}

// An endpoint returns the body of a 200 answer, or an error.
type endpoint func(r *http.Request) (any, error)

// route is one thing that the API does. Each path has one method.
type route struct {
	method, path string
	serve        endpoint
}

func (a *api) routes() []route {
	return []route{
		{http.MethodGet, "/api/status", a.status},
		{http.MethodGet, "/api/events", a.events},
		{http.MethodGet, "/api/events/{id}", a.event},
		{http.MethodGet, "/api/orders", a.orders},
		{http.MethodGet, "/api/orders/{id}", a.order},
		{http.MethodGet, "/api/subscriptions", a.subscriptions},
		{http.MethodGet, "/api/subscriptions/{id}", a.subscription},
		{http.MethodGet, "/api/unmatched_payments", a.unmatchedPayments},
		{http.MethodGet, "/api/entries", a.entries},
		{http.MethodGet, "/api/messages", a.messages},
		{http.MethodGet, "/api/access", a.access},
		{http.MethodGet, "/api/balances", a.balances},
		{http.MethodPost, "/api/spends", post(a.spend)},
		{http.MethodPost, "/api/spends/{id}/reverse", a.reverseSpend},
		{http.MethodPost, "/api/checkout_sessions", a.sendsBuyerToPay(post(a.Billing.Session))},
		{http.MethodPost, "/api/payment_intents", a.sendsBuyerToPay(post(a.Billing.Intent))},
		{http.MethodPost, "/api/captures", post(a.Billing.Capture)},
		{http.MethodPost, "/api/portal_sessions", post(a.Billing.Portal)},
		{http.MethodPost, "/api/refunds", post(a.Billing.Refund)},
	}
}

// Routes returns the method and path of every route, as in "GET /api/status".
func Routes() (patterns []string) {
	for _, route := range new(api).routes() {
		patterns = append(patterns, route.method+" "+route.path)
	}
	return patterns
}

// New returns the handler of everything under /api/.
func New(o Options) http.Handler {
	a := &api{Options: o, waiter: db.Waiter{DB: o.DB}}
	mux := http.NewServeMux()
	for _, route := range a.routes() {
		mux.Handle(route.method+" "+route.path, a.answer(route.serve))
		mux.HandleFunc(route.path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", route.method)
			web.Error(
				w,
				http.StatusMethodNotAllowed,
				"method_not_allowed",
				fmt.Sprintf("%s takes %s, not %.20s.", route.path, route.method, r.Method),
			)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		web.Error(
			w,
			http.StatusNotFound,
			"not_found",
			fmt.Sprintf("There is no route %.100q. docs/openapi.yaml lists them.", r.URL.Path),
		)
	})
	return Authorize(a.Config.APIKey, mux)
}

// Authorize lets through only the requests that carry the API key.
func Authorize(apiKey config.Secret, next http.Handler) http.HandlerFunc {
	// Comparing hashes, which all have one length, keeps the time taken from revealing the key's length.
	key := sha256.Sum256([]byte(apiKey))
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		given := sha256.Sum256([]byte(strings.TrimSpace(token)))
		var code, message string
		switch {
		case apiKey == "":
			code = "api_closed"
			message = "The API is closed. To open it, set PAIDONCE_API_KEY to a long random string " +
				"(openssl rand -hex 24) and restart."
		case !strings.EqualFold(scheme, "Bearer"):
			code = "unauthorized"
			message = "Send the value of PAIDONCE_API_KEY in the header Authorization: Bearer <key>."
		case subtle.ConstantTimeCompare(key[:], given[:]) != 1:
			code = "unauthorized"
			message = "The bearer token is not the value of PAIDONCE_API_KEY."
		default:
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		web.Error(w, http.StatusUnauthorized, code, message)
	}
}

func (a *api) answer(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := serve(r)
		p, known := errors.AsType[*web.Problem](err)
		switch {
		case err == nil:
			web.JSON(w, http.StatusOK, body)
		case known:
			web.Error(w, p.Status, p.Code, p.Message)
		default:
			if r.Context().Err() == nil {
				a.Log.Error("API request failed", "route", r.Pattern, "error", err)
			}
			web.Error(
				w,
				http.StatusInternalServerError,
				"internal",
				"The request failed, and is safe to repeat. The server's log has the cause.",
			)
		}
	}
}
