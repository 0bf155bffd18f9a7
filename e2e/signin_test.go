package e2e

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
	"paidonce/internal/db"
)

func (u *adminUser) wantSignedIn(want bool) {
	u.shop.T.Helper()
	if have := u.send(http.MethodGet, "/admin", "", nil).path == "/admin"; have != want {
		u.shop.T.Errorf("signed in: %v, want %v", have, want)
	}
}

func (u *adminUser) signOut() { u.send(http.MethodPost, "/admin/sign-out", "/admin", nil) }

// copyOfSession returns another browser that holds this one's session cookie.
func (u *adminUser) copyOfSession() *adminUser {
	other := u.shop.adminVisitor()
	other.header.Set("Cookie", u.client.Jar.Cookies(must(url.Parse(u.shop.URL + "/admin")))[0].String())
	return other
}

func (u *adminUser) useUpGuesses() {
	u.shop.T.Helper()
	for range 5 {
		wantText(u.shop.T, u.signIn("wrong", "").html, "not the password")
	}
	wantEqual(u.shop.T, "the sixth guess", u.signIn(shoptest.Password, "").status, http.StatusTooManyRequests)
}

func TestAKnownBrowserHasItsOwnGuesses(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	phone, laptop, stranger := s.adminOwner(), s.adminOwner(), s.adminVisitor()
	phone.signOut()
	laptop.signOut()
	s.Restart()

	stranger.useUpGuesses()
	stranger.header.Set("Cookie", "paidonce_browser=MADEUP")
	wantEqual(t, "a made-up cookie", stranger.signIn(shoptest.Password, "").status, http.StatusTooManyRequests)
	phone.useUpGuesses()
	laptop.signIn(shoptest.Password, "")
	laptop.wantSignedIn(true)
}

func TestASessionOutlivesARestartButNotSigningOutOrItsPassword(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	staying, leaving := s.adminOwner(), s.adminOwner()
	copied := leaving.copyOfSession()
	leaving.signOut()
	s.Restart()
	staying.wantSignedIn(true)
	copied.wantSignedIn(false)

	for _, password := range []string{"another-password", "", shoptest.Password} {
		s.Vars["PAIDONCE_ADMIN_PASSWORD"] = password
		s.Restart()
		staying.wantSignedIn(false)
	}
}

func TestNothingInTheDatabaseSignsIn(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.adminOwner()
	s.adminLink()
	stored := must(db.All(s.Read(), db.Self[string], `SELECT digest FROM admin_tokens UNION SELECT seal FROM admin_tokens`))
	if len(stored) < 3 {
		t.Fatalf("a session, a browser and a link left only %q", stored)
	}
	for _, value := range stored {
		u := s.adminVisitor()
		u.header.Set("Cookie", "paidonce_session="+value)
		u.send(http.MethodPost, "/admin/sign-in/link", "", url.Values{"token": {value}})
		u.wantSignedIn(false)
	}
}

func TestThePasswordWorksWhileTheDatabaseRefusesWrites(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.BreakTable("admin_tokens")
	owner := s.adminOwner()
	copied := owner.copyOfSession()
	copied.wantSignedIn(true)
	owner.signOut()
	copied.wantSignedIn(false)
}

var signInLink = regexp.MustCompile(`/admin/sign-in/link\?token=(\w+)`)

// adminLink runs the command, and returns the path and the token of its link.
func (s *testShop) adminLink() (path, token string) {
	s.T.Helper()
	out := s.Run("admin-link")
	link := signInLink.FindStringSubmatch(out.Stdout)
	if link == nil {
		s.T.Fatalf("no link in %+v", out)
	}
	return link[0], link[1]
}

func TestALinkSignsInOnce(t *testing.T) {
	t.Parallel()
	for _, password := range []string{"", shoptest.Password} {
		s := newTestShop(t, setup{Vars: config.Vars{"PAIDONCE_ADMIN_PASSWORD": password}})
		owner, preview := s.adminVisitor(), s.adminVisitor()
		wantText(t, owner.send(http.MethodGet, "/admin", "", nil).html, "paidonce admin-link")
		path, token := s.adminLink()
		previewed := preview.open(path)
		preview.wantSignedIn(false)

		owner.press(owner.open(path), "Sign in", "Sign out")
		preview.press(previewed, "Sign in", "has been used or has expired")
		preview.wantSignedIn(false)
		s.Restart()
		owner.wantSignedIn(true)
		if logs := s.Logs.String(); strings.Contains(logs, token) || signInLink.MatchString(logs) {
			t.Errorf("a link is in the log:\n%s", logs)
		}

		path, _ = s.adminLink()
		previewed = preview.open(path)
		s.Advance(11 * time.Minute)
		preview.press(previewed, "Sign in", "has been used or has expired")
		preview.wantSignedIn(false)
	}
}

func TestAnActionPressedAfterSigningOutSaysThatItWasNotDone(t *testing.T) {
	t.Parallel()
	const notDone = "was not carried out"
	s := newTestShop(t, setup{})
	owner := s.adminOwner()
	owner.signOut()
	asked := owner.send(http.MethodPost, "/admin/retry", "/admin/events", nil)
	wantText(t, asked.html, notDone, `name="dropped"`, `name="next" value="/admin/events"`)

	form := url.Values{"password": {shoptest.Password}, "next": {"/admin/events"}, "dropped": {"1"}}
	back := owner.send(http.MethodPost, "/admin/sign-in", "", form)
	wantEqual(t, "the page after signing in", back.path, "/admin/events")
	wantText(t, back.html, notDone)

	owner.signOut()
	if again := owner.send(http.MethodPost, "/admin/sign-out", "/admin", nil); strings.Contains(again.html, notDone) {
		t.Error("signing out twice is reported as a lost action")
	}
}
