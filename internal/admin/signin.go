package admin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
)

const cookieName = "paidonce_session"

type sessionKey struct{}

// sessionOf returns the session of a request that has passed signedIn, and otherwise nil.
func sessionOf(r *http.Request) *session {
	s, _ := r.Context().Value(sessionKey{}).(*session)
	return s
}

func (a *admin) findSession(r *http.Request) *session {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return nil
	}
	return a.sessions.find(cookie.Value, a.DB.Now())
}

// signedIn sends a request without a session to sign in, and from there back to its page.
func (a *admin) signedIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s := a.findSession(r); s != nil {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), sessionKey{}, s)))
			return
		}
		wanted, to := r.URL.RequestURI(), home+"/sign-in"
		if r.Method == http.MethodPost {
			wanted = r.Referer()
		}
		wanted = local(wanted)
		if wanted != home {
			to += "?next=" + url.QueryEscape(wanted)
		}
		http.Redirect(w, r, to, http.StatusSeeOther)
	})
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
	if a.findSession(r) != nil {
		http.Redirect(w, r, local(r.FormValue("next")), http.StatusSeeOther)
		return
	}
	a.askPassword(w, r, http.StatusOK, "")
}

func (a *admin) askPassword(w http.ResponseWriter, r *http.Request, status int, problem string) {
	a.render(w, r, page{status: status, template: "sign-in", Title: "Sign in",
		Data: struct{ Next, Problem string }{local(r.FormValue("next")), problem}})
}

func (a *admin) signIn(w http.ResponseWriter, r *http.Request) {
	// Comparing hashes, which all have one length, keeps the time taken from revealing the password's length.
	given := sha256.Sum256([]byte(strings.TrimSpace(r.PostFormValue("password"))))
	wanted := sha256.Sum256([]byte(a.Config.AdminPassword))
	right := subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
	client := clientOf(r, a.Config.OnFly)
	admitted := a.guesses.admit(client, right, a.DB.Now())
	switch {
	case !admitted:
		w.Header().Set("Retry-After", strconv.Itoa(int(guessEvery.Seconds())))
		a.askPassword(w, r, http.StatusTooManyRequests, "Too many wrong passwords. Wait a minute, then try again.")
	case !right:
		a.Log.Warn("wrong admin password", "from", client.String())
		a.askPassword(w, r, http.StatusForbidden, "That is not the password.")
	default:
		a.Log.Info("admin signed in", "from", client.String())
		a.setCookie(w, r, a.sessions.start(a.DB.Now()), int(sessionLife.Seconds()))
		http.Redirect(w, r, local(r.FormValue("next")), http.StatusSeeOther)
	}
}

func (a *admin) signOut(w http.ResponseWriter, r *http.Request) {
	a.sessions.end(sessionOf(r))
	a.setCookie(w, r, "", -1)
	http.Redirect(w, r, home+"/sign-in", http.StatusSeeOther)
}

func (a *admin) setCookie(w http.ResponseWriter, r *http.Request, token string, seconds int) {
	// TLS ends at a proxy. A forged header would only make the sender's own cookie stricter.
	https := strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https") ||
		strings.HasPrefix(r.Header.Get("Origin"), "https:") ||
		a.Config.PublicURL == "https://"+r.Host
	// Lax, so that a link in an alert's mail opens its order.
	http.SetCookie(
		w,
		&http.Cookie{
			Name:     cookieName,
			Value:    token,
			Path:     home,
			MaxAge:   seconds,
			HttpOnly: true,
			Secure:   https,
			SameSite: http.SameSiteLaxMode,
		},
	)
}
