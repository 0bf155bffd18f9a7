package admin

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/owner/signin"
	"paidonce/internal/web"
)

const (
	signInPath = home + "/sign-in"

	sessionCookie = "paidonce_session"
	browserCookie = "paidonce_browser"

	droppedAction = "You were signed out, so the last action was not carried out."
	deadLink      = "That link has been used or has expired."
)

// withSignIn adds the pages for signing in, and puts all the others behind them.
func (a *admin) withSignIn(mux *http.ServeMux, pages http.Handler) {
	mux.HandleFunc("GET "+signInPath, a.signInForm)
	mux.HandleFunc("POST "+signInPath, a.signIn)
	mux.HandleFunc("GET "+signin.LinkPath, a.linkForm)
	mux.HandleFunc("POST "+signin.LinkPath, a.signInByLink)
	mux.Handle("/", a.signedIn(pages))
}

// signedIn sends a request without a session to sign in, and from there back to its page.
func (a *admin) signedIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s, err := a.findSession(r)
		switch {
		case err != nil:
			a.fail(w, r, err)
		case s == nil:
			http.Redirect(w, r, signInURL(r), http.StatusSeeOther)
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), sessionKey{}, s)))
		}
	})
}

// signInURL returns where to send a request that has no session. An action is not carried out later, when the owner
// may no longer mean it. They are told so instead, and return to the page that has its button.
func signInURL(r *http.Request) string {
	query := url.Values{}
	wanted := local(r.URL.RequestURI())
	if r.Method == http.MethodPost {
		wanted = local(r.Referer())
		if r.URL.Path != home+"/sign-out" {
			query.Set("dropped", "1")
		}
	}
	if wanted != home {
		query.Set("next", wanted)
	}
	return (&url.URL{Path: signInPath, RawQuery: query.Encode()}).String()
}

// local returns the path and query of a URL if those name one of our pages, and otherwise the home page.
func local(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(u.Path, home+"/") || path.Clean(u.Path) != u.Path {
		return home
	}
	return (&url.URL{Path: u.Path, RawQuery: u.Query().Encode()}).String()
}

func (a *admin) signInForm(w http.ResponseWriter, r *http.Request) {
	s, _ := a.findSession(r) // If the database cannot be read, signing in will say so.
	switch {
	case s != nil:
		http.Redirect(w, r, local(r.FormValue("next")), http.StatusSeeOther)
	case wasDropped(r):
		a.askToSignIn(w, r, http.StatusOK, droppedAction+" Sign in, then try it again.")
	default:
		a.askToSignIn(w, r, http.StatusOK, "")
	}
}

func wasDropped(r *http.Request) bool { return r.FormValue("dropped") != "" }

// askToSignIn asks for the password. If there is none, it says how to get a link.
func (a *admin) askToSignIn(w http.ResponseWriter, r *http.Request, status int, problem string) {
	type form struct {
		Next, Problem string
		Dropped       bool
	}
	p := page{status: status, template: "sign-in", Title: "Sign in"}
	p.Data = form{Next: local(r.FormValue("next")), Problem: problem, Dropped: wasDropped(r)}
	if a.Config.AdminPassword == "" {
		p.status, p.template = http.StatusForbidden, "closed"
	}
	a.render(w, r, p)
}

func (a *admin) signIn(w http.ResponseWriter, r *http.Request) {
	if a.Config.AdminPassword == "" {
		a.askToSignIn(w, r, http.StatusForbidden, "")
		return
	}
	right := a.Tokens.IsPassword(strings.TrimSpace(r.PostFormValue("password")))
	client := web.ClientOf(r, a.Config.OnFly)
	admitted := a.guesses.admit(a.knownBrowser(r), client, right, a.DB.Now())
	switch {
	case !admitted:
		w.Header().Set("Retry-After", strconv.Itoa(int(guessEvery.Seconds())))
		a.askToSignIn(w, r, http.StatusTooManyRequests, "Too many wrong passwords. Wait a minute, then try again.")
	case !right:
		a.Log.Warn("wrong admin password", "from", client.String())
		a.askToSignIn(w, r, http.StatusForbidden, "That is not the password.")
	default:
		a.letIn(w, r)
	}
}

// knownBrowser returns the token of a browser that has signed in before, and otherwise an empty one.
func (a *admin) knownBrowser(r *http.Request) signin.Token {
	token := tokenIn(r, browserCookie)
	known, err := a.Tokens.IsKnownBrowser(r.Context(), token)
	if err != nil || !known {
		return ""
	}
	return token
}

// linkForm only shows a button, because chat programs and browsers fetch links that nobody has opened.
func (a *admin) linkForm(w http.ResponseWriter, r *http.Request) {
	token := signin.Token(r.FormValue("token"))
	if err := a.Tokens.CheckLink(r.Context(), token); err != nil {
		a.refuseLink(w, r, err)
		return
	}
	a.render(w, r, page{template: "sign-in-link", Title: "Sign in", Data: token})
}

func (a *admin) signInByLink(w http.ResponseWriter, r *http.Request) {
	if err := a.Tokens.UseLink(r.Context(), signin.Token(r.PostFormValue("token"))); err != nil {
		a.refuseLink(w, r, err)
		return
	}
	a.letIn(w, r)
}

func (a *admin) refuseLink(w http.ResponseWriter, r *http.Request, cause error) {
	s, _ := a.findSession(r) // The cause says more than this error could.
	switch {
	case !errors.Is(cause, signin.ErrDeadLink):
		a.fail(w, r, cause)
	case s != nil:
		http.Redirect(w, r, home, http.StatusSeeOther)
	default:
		a.askToSignIn(w, r, http.StatusForbidden, deadLink)
	}
}

// letIn starts a session for a browser that has given the password or a link.
func (a *admin) letIn(w http.ResponseWriter, r *http.Request) {
	a.Log.Info("admin signed in", "from", web.ClientOf(r, a.Config.OnFly).String())
	token, browser := a.Tokens.StartSession(r.Context(), a.knownBrowser(r))
	a.setCookie(w, r, sessionCookie, home, token, signin.SessionLife)
	a.setCookie(w, r, browserCookie, signInPath, browser, signin.BrowserLife)
	if wasDropped(r) {
		a.sessions.get(token).notice.Store(&notice{Text: droppedAction + " Try it again.", Tone: bad})
	}
	http.Redirect(w, r, local(r.FormValue("next")), http.StatusSeeOther)
}

func (a *admin) signOut(w http.ResponseWriter, r *http.Request) {
	if err := a.Tokens.EndSession(r.Context(), tokenIn(r, sessionCookie)); err != nil {
		a.fail(w, r, err)
		return
	}
	a.setCookie(w, r, sessionCookie, home, "", -time.Second)
	http.Redirect(w, r, signInPath, http.StatusSeeOther)
}

// tokenIn returns the token in one of a request's cookies, or an empty one.
func tokenIn(r *http.Request, name string) signin.Token {
	cookie, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	return signin.Token(cookie.Value)
}

func (a *admin) setCookie(w http.ResponseWriter, r *http.Request, name, under string, t signin.Token, life time.Duration) {
	// TLS ends at a proxy. A forged header would only make the sender's own cookie stricter.
	https := strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https") ||
		strings.HasPrefix(r.Header.Get("Origin"), "https:") ||
		a.Config.PublicURL == "https://"+r.Host
	http.SetCookie(w, &http.Cookie{
		Name:     name,
		Value:    string(t),
		Path:     under,
		MaxAge:   int(life.Seconds()),
		HttpOnly: true,
		Secure:   https,
		SameSite: http.SameSiteLaxMode, // so that a link in an alert's mail opens its order
	})
}
