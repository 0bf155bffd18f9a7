package api

// This file is the routes under /licenses/. The buyer's copy of an app calls
// them, so they need no API key: the licence key is the secret.

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"paidonce/internal/benefit/license"
	"paidonce/internal/ledger"
	"paidonce/internal/web"
)

// A seatChange is what a route does once a request has been validated and admitted.
type seatChange func(ctx context.Context, req license.Request, seen license.Answer) (license.Answer, error)

type licenses struct {
	registry   license.Registry
	onFly      bool
	log        *slog.Logger
	allowances allowances
}

// Licenses returns the handler of everything under /licenses/.
func Licenses(registry license.Registry, onFly bool, log *slog.Logger) http.Handler {
	return &licenses{registry: registry, onFly: onFly, log: log}
}

func (l *licenses) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// An app may be a web page or a plug-in. No cookie counts here, so any origin may ask.
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Access-Control-Allow-Headers", "Content-Type")
	w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
	if r.Method == http.MethodOptions {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	answer, err := l.answer(w, r)
	if problem, ok := errors.AsType[*web.Problem](err); ok {
		web.Error(w, problem.Status, problem.Code, problem.Message)
		return
	}
	if err != nil {
		if r.Context().Err() == nil {
			l.log.Error("licence request failed", "route", r.URL.Path, "error", err)
		}
		web.Error(w, http.StatusInternalServerError, "internal", "The licence could not be checked. Try again in a moment.")
		return
	}
	web.JSON(w, http.StatusOK, answer)
}

func (l *licenses) answer(w http.ResponseWriter, r *http.Request) (license.Answer, error) {
	var change seatChange
	switch strings.TrimSuffix(r.URL.Path, "/") {
	case "/licenses/validate":
	case "/licenses/activate":
		change = l.registry.Activate
	case "/licenses/deactivate":
		change = l.registry.Deactivate
	default:
		return license.Answer{}, web.Problemf(http.StatusNotFound, "not_found",
			"The routes here are POST /licenses/activate, /licenses/validate and /licenses/deactivate.")
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return license.Answer{}, web.Problemf(http.StatusMethodNotAllowed, "method_not_allowed",
			"Use POST, with the key in the body.")
	}
	req, err := readLicenseRequest(w, r)
	if err != nil {
		return license.Answer{}, err
	}
	if change != nil && req.Device == "" {
		return license.Answer{}, invalid("The field device is missing. Send a name or ID that stays the same for one device.")
	}
	seen, err := l.registry.Validate(l.registry.DB.Read(r.Context()), req)
	if err != nil {
		return license.Answer{}, err
	}
	if err := l.admit(w, r, req, seen); err != nil {
		return license.Answer{}, err
	}
	if change == nil {
		return seen, nil
	}
	return change(r.Context(), req, seen)
}

// admit counts a request against an allowance.
//
// Behind a proxy everyone has one address, so only keys that lead nowhere are counted by address. A right key is
// counted by itself, and each activated device apart, so that not even someone who has the key can lock a device out.
// This does tell a guesser which key was right, but a key has 100 bits.
func (l *licenses) admit(w http.ResponseWriter, r *http.Request, req license.Request, seen license.Answer) error {
	var who caller
	message := "There have been too many requests with this key. Try again in a moment."
	switch {
	case seen.Reason == license.UnknownKey:
		who.address = web.ClientOf(r, l.onFly)
		message = "This key is not known, and too many unknown keys have come from your address. Check it for a typing mistake."
	case seen.Activated():
		who.key, who.device = ledger.ParseLicenseKey(req.Key), seen.Device()
	default:
		who.key = ledger.ParseLicenseKey(req.Key)
	}
	if l.allowances.take(who, l.registry.DB.Now()) {
		return nil
	}
	w.Header().Set("Retry-After", "1")
	return web.Problemf(http.StatusTooManyRequests, "rate_limited", "%s", message)
}
