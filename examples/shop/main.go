// Command shop is a tiny shop that sells licence keys through paidonce. It has
// no Stripe code: it starts a checkout, shows a success page, and fulfils each
// order once when the callback says so. docs/integrating.md says how to run it.
package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	_ "modernc.org/sqlite"
)

type shop struct {
	url      string // its own
	paidonce string
	apiKey   string
	verifier *webhooks.Webhook
	db       *sql.DB
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	s := &shop{paidonce: cmp.Or(os.Getenv("PAIDONCE_URL"), "http://localhost:3000"), apiKey: os.Getenv("PAIDONCE_API_KEY")}
	secret := os.Getenv("PAIDONCE_CALLBACK_SECRET")
	if s.apiKey == "" || secret == "" {
		return errors.New("set PAIDONCE_API_KEY and PAIDONCE_CALLBACK_SECRET to the values that paidonce has")
	}
	if s.verifier, err = webhooks.NewWebhook(secret); err != nil {
		return fmt.Errorf("PAIDONCE_CALLBACK_SECRET: %w", err)
	}
	if s.db, err = sql.Open("sqlite", cmp.Or(os.Getenv("SHOP_DB"), "example-shop.db")); err != nil {
		return err
	}
	defer s.db.Close()
	s.db.SetMaxOpenConns(1)
	if _, err := s.db.Exec(`CREATE TABLE IF NOT EXISTS licences (order_id TEXT PRIMARY KEY, key TEXT NOT NULL)`); err != nil {
		return err
	}

	listener, err := net.Listen("tcp", cmp.Or(os.Getenv("SHOP_ADDR"), "127.0.0.1:4000"))
	if err != nil {
		return err
	}
	s.url = "http://" + listener.Addr().String()
	fmt.Println("The shop is open at", s.url)

	mux := http.NewServeMux()
	mux.Handle("GET /{$}", handler(s.home))
	mux.Handle("POST /buy", handler(s.buy))
	mux.Handle("GET /thanks", handler(s.thanks))
	mux.Handle("POST /paidonce", handler(s.callback))
	return (&http.Server{Handler: mux, ReadTimeout: 10 * time.Second}).Serve(listener)
}

// home names the sale before the buyer clicks, so that two clicks are one checkout.
func (s *shop) home(w http.ResponseWriter, _ *http.Request) error {
	return pages.ExecuteTemplate(w, "home", "cart-"+rand.Text())
}

func (s *shop) buy(w http.ResponseWriter, r *http.Request) error {
	var session struct{ ID, URL string }
	err := s.call(r.Context(), http.MethodPost, "/api/checkout_sessions", map[string]any{
		"reference":   r.PostFormValue("cart"),
		"items":       []any{map[string]any{"price_data": map[string]any{"name": "Sample licence", "unit_amount": 1500, "currency": "usd"}}},
		"success_url": s.url + "/thanks?session={CHECKOUT_SESSION_ID}",
		"cancel_url":  s.url,
	}, &session)
	if err != nil {
		return err
	}
	// A session that has been paid already has no URL.
	http.Redirect(w, r, cmp.Or(session.URL, "/thanks?session="+session.ID), http.StatusSeeOther)
	return nil
}

// thanks only shows the order. A buyer may never come back, so it fulfils nothing.
func (s *shop) thanks(w http.ResponseWriter, r *http.Request) error {
	var orders struct {
		Data []struct{ ID, Status, Email string }
	}
	query := url.Values{"checkout_session": {r.FormValue("session")}, "wait": {"10s"}}
	if err := s.call(r.Context(), http.MethodGet, "/api/orders?"+query.Encode(), nil, &orders); err != nil {
		return err
	}
	return pages.ExecuteTemplate(w, "thanks", orders.Data)
}

// callback answers 2xx only once its work is stored. Anything else is sent again.
func (s *shop) callback(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 4<<20))
	if err != nil {
		return err
	}
	if err := s.verifier.Verify(body, r.Header); err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return nil
	}
	var message struct {
		Type string
		Data struct{ ID string }
	}
	if err := json.Unmarshal(body, &message); err != nil || message.Type != "order.paid" {
		return err
	}
	// A message can come twice. The primary key makes the second change nothing.
	result, err := s.db.ExecContext(r.Context(), `INSERT INTO licences VALUES (?, ?) ON CONFLICT DO NOTHING`, message.Data.ID, rand.Text())
	if err != nil {
		return err
	}
	issued, err := result.RowsAffected()
	if issued > 0 {
		fmt.Println("Issued a licence for", message.Data.ID)
	}
	return err
}

// call makes a request of paidonce's API.
func (s *shop) call(ctx context.Context, method, path string, request, answer any) error {
	var body bytes.Buffer
	if request != nil {
		if err := json.NewEncoder(&body).Encode(request); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, s.paidonce+path, &body)
	if err != nil {
		return err
	}
	r.Header.Set("Authorization", "Bearer "+s.apiKey)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(response.Body)
		return fmt.Errorf("paidonce answered %s: %s", response.Status, problem)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		log.Printf("%s: %v", r.Pattern, err)
		http.Error(w, "Something went wrong. Please try again.", http.StatusInternalServerError)
	}
}

var pages = template.Must(template.New("").Parse(`
{{define "top"}}<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Example shop</title>
<style>body{font:1rem/1.6 system-ui;max-width:28rem;margin:4rem auto;padding:0 1rem}button{font:inherit}</style>
<h1>Example shop</h1>
{{end}}

{{define "home"}}{{template "top"}}
<form method="post" action="/buy">
<input type="hidden" name="cart" value="{{.}}">
<button>Buy a licence for $15</button>
</form>
{{end}}

{{define "thanks"}}{{template "top"}}
{{range .}}<p>Thank you, {{.Email}}. Your order {{.ID}} is {{.Status}}.</p>
{{else}}<p>Your payment has not reached us yet. Reload this page in a moment.</p>{{end}}
{{end}}`))
