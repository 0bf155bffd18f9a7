package standin

import (
	"crypto/rand"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Callback is a message whose signature the app has verified.
type Callback struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Data struct {
		ID     string `json:"id"`
		Status string `json:"status"`
	} `json:"data"`
	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
}

// App is a shop's app that takes callbacks.
type App struct {
	inbox[Callback]
	URL    string
	Secret string

	server *http.Server
	fault  atomic.Pointer[AppFault]
}

// An AppFault sees each callback first. It returns the status to refuse it
// with, or 0 to accept it, and may block or set headers.
type AppFault func(c Callback, answer http.Header) int

// StartApp starts an app with a secret of its own.
func StartApp() (*App, error) {
	a := &App{Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
	verifier, err := webhooks.NewWebhook(a.Secret)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", loopback)
	if err != nil {
		return nil, err
	}
	a.URL = "http://" + listener.Addr().String() + "/paidonce"
	a.server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		c := Callback{Header: r.Header, Body: body}
		if err != nil || verifier.Verify(body, r.Header) != nil || json.Unmarshal(body, &c) != nil {
			http.Error(w, "not a signed message", http.StatusBadRequest)
			return
		}
		if fault := a.fault.Load(); fault != nil && *fault != nil {
			if status := (*fault)(c, w.Header()); status != 0 {
				http.Error(w, http.StatusText(status), status)
				return
			}
		}
		a.accept(c)
		w.WriteHeader(http.StatusNoContent)
	})}
	go a.server.Serve(listener) //nolint:errcheck // it ends with Close
	return a, nil
}

// SetFault installs a fault, or with nil removes it.
func (a *App) SetFault(fault AppFault) { a.fault.Store(&fault) }

// Close stops the app.
func (a *App) Close() { a.server.Close() }
