package buyer

// This file takes a subscriber to Stripe's portal and back.

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"paidonce/internal/billing"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

const (
	// Stripe shows a portal's return address in its logs. So it is given
	// backPath, and only the buyer's browser remembers which order that leads to.
	backPath   = "/orders/back"
	backCookie = "paidonce_order"

	portalBurst  = 5
	portalEvery  = 20 * time.Second
	portalGroups = 64
)

// portalLimit keeps a page's button from using up the requests that Stripe allows the shop.
// Customers are hashed into a fixed number of limiters, which bounds the requests of all of them together.
type portalLimit struct {
	seed   maphash.Seed
	groups [portalGroups]*rate.Limiter
}

func newPortalLimit() portalLimit {
	l := portalLimit{seed: maphash.MakeSeed()}
	for i := range l.groups {
		l.groups[i] = rate.NewLimiter(rate.Every(portalEvery), portalBurst)
	}
	return l
}

func (l *portalLimit) take(customer stripe.ID, now time.Time) bool {
	return l.groups[maphash.Comparable(l.seed, customer)%portalGroups].AllowN(now, 1)
}

func (s *Site) hasPortal(v visit) bool {
	return s.Billing.Stripe != nil && v.subscription != nil && v.subscription.Customer != ""
}

func (s *Site) openPortal(w http.ResponseWriter, r *http.Request, v visit) error {
	if !s.hasPortal(v) {
		return db.ErrNotFound
	}
	refuse := func(status int, text string) error {
		p := notice(status, waiting, "We could not open your subscription", text)
		p.Action = &link{"Back to your order", v.path}
		return s.render(w, r, p)
	}
	customer := v.subscription.Customer
	if !s.portals.take(customer, s.DB.Now()) {
		return refuse(http.StatusTooManyRequests, "It has been opened several times just now. Please try again in a minute.")
	}
	origin := cmp.Or(s.pages.Origin(v.order.Livemode), "https://"+r.Host)
	request := billing.PortalRequest{Customer: string(customer), ReturnURL: origin + backPath}
	portal, err := s.Billing.Portal(r.Context(), request)
	if err != nil {
		s.Log.Error("cannot open Stripe's portal for a buyer", "order", v.order.ID, "error", err)
		return refuse(http.StatusBadGateway, "Nothing has changed. Please try again in a moment, or get in touch.")
	}
	http.SetCookie(w, &http.Cookie{
		Name:     backCookie,
		Value:    v.path,
		Path:     backPath,
		MaxAge:   int(time.Hour.Seconds()),
		Secure:   strings.HasPrefix(origin, "https:"),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
	})
	http.Redirect(w, r, string(portal.URL), http.StatusSeeOther)
	return nil
}

func (s *Site) backFromPortal(w http.ResponseWriter, r *http.Request) error {
	// A neighbouring subdomain can set a cookie too, so it is followed only to an order's page.
	if cookie, err := r.Cookie(backCookie); err == nil {
		id, secret, _ := strings.Cut(strings.TrimPrefix(cookie.Value, "/orders/"), "/")
		q := s.DB.Read(r.Context())
		o, err := db.Maybe(s.pages.Open(q, ledger.OrderID(id), secret))
		if err != nil {
			return err
		}
		if o != nil {
			return s.redirectToOrder(w, r, o)
		}
	}
	return s.showUnlessOff(w, r, notice(http.StatusOK, "", "Welcome back",
		"To see your order again, follow the link in your receipt."))
}

func (s *Site) redirectToOrder(w http.ResponseWriter, r *http.Request, o *ledger.Order) error {
	path, err := s.pages.Path(s.DB.Read(r.Context()), o)
	if path == "" {
		return cmp.Or(err, db.ErrNotFound)
	}
	http.Redirect(w, r, path, http.StatusSeeOther)
	return nil
}
