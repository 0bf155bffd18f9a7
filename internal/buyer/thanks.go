package buyer

// This file is where a checkout sends its buyer.
//
// A session's ID is a poor secret: it is in the shop's logs, in Stripe's Dashboard and
// perhaps in analytics. So it leads to the order's page only just after the checkout,
// and from then on tells no more than how the payment went.

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/web"
)

const (
	// sessionOpens is how long after a checkout its session's ID opens the order's page.
	sessionOpens = time.Hour

	// Each request waits this long, and its page then asks again, for about two minutes in all.
	waitPerTry = 3 * time.Second
	maxTries   = 30
)

var sessionID = regexp.MustCompile(`^cs_\w{1,250}$`)

func (s *Site) thanks(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	// Stripe's own examples call it session_id.
	session := strings.TrimSpace(cmp.Or(query.Get("session"), query.Get("session_id")))
	q := s.DB.Read(r.Context())
	if !sessionID.MatchString(session) {
		return s.showUnlessOff(w, r, notice(http.StatusBadRequest, "", "This link names no checkout",
			"If you have paid, your payment is not affected. The shop’s link to this page "+
				"must end in /thanks?session={CHECKOUT_SESSION_ID}, which Stripe fills in."))
	}
	o, err := s.awaitOrder(r, stripe.ID(session))
	if err != nil {
		return err
	}
	if o == nil {
		tries, _ := strconv.Atoi(query.Get("try")) // none is the first
		on, err := s.pages.On(q)
		if err != nil {
			return err
		}
		return s.render(w, r, noOrderYet(session, max(tries, 0), on))
	}

	path, err := s.pages.Path(q, o)
	if path == "" {
		return cmp.Or(err, db.ErrNotFound)
	}
	completed, err := completedAt(q, o)
	if err != nil {
		return err
	}
	if s.DB.Now().Sub(completed.UTC()) < sessionOpens {
		http.Redirect(w, r, path, http.StatusSeeOther)
		return nil
	}
	p := headline(o, s.DB.Now())
	p.template = "notice"
	p.Text = "To keep your order private, this link showed it only for an hour after the checkout. " +
		"The link in your receipt does not expire."
	return s.render(w, r, p)
}

func (s *Site) showUnlessOff(w http.ResponseWriter, r *http.Request, p page) error {
	on, err := s.pages.On(s.DB.Read(r.Context()))
	if !on {
		return cmp.Or(err, db.ErrNotFound)
	}
	return s.render(w, r, p)
}

// awaitOrder returns a session's order, or nil if there is none within waitPerTry.
func (s *Site) awaitOrder(r *http.Request, session stripe.ID) (o *ledger.Order, err error) {
	q := s.DB.Read(r.Context())
	err = s.waiter.Until(r.Context(), web.Stopping(r), waitPerTry, func() (bool, error) {
		orders, err := ledger.Orders(q, ledger.OrderFilter{CheckoutSession: session}, db.Page{Limit: 1})
		if len(orders.Data) == 0 {
			s.Waiting()
			return false, db.Wrap(err, "look for a session's order")
		}
		o = &orders.Data[0]
		return true, nil
	})
	return o, err
}

// noOrderYet returns the page for a session that nothing is known of. It waits even while
// the pages are not on, because this may be the sale that declares the shop's first benefit.
func noOrderYet(session string, tries int, on bool) page {
	again := url.Values{"session": {session}}
	if tries >= maxTries {
		p := notice(http.StatusNotFound, waiting, "We have not heard of this payment",
			"Stripe has not told us that this checkout was completed. If you have paid, please do not pay again: "+
				"the news may only be late. Check again in a few minutes, or get in touch.")
		p.Action = &link{"Check again", "/thanks?" + again.Encode()}
		return p
	}
	p := notice(http.StatusAccepted, busy, "Waiting for your payment",
		"Stripe has not confirmed it yet. This usually takes a few seconds, and the page will move on by itself.")
	if !on {
		p.status = http.StatusNotFound
	}
	again.Set("try", strconv.Itoa(tries+1))
	p.Refresh = &refresh{Seconds: 1, URL: "/thanks?" + again.Encode()}
	return p
}

// completedAt returns when the buyer finished an order's checkout. A session can be opened a day
// before that, and a bank debit paid days after it, so the order's own times are only a fallback.
func completedAt(q db.Querier, o *ledger.Order) (stripe.Time, error) {
	completed, err := db.Value[stripe.Time](q, `SELECT coalesce(min(created), 0) FROM events
		WHERE sale = ? AND type = 'checkout.session.completed'`, o.Sale)
	return cmp.Or(completed, o.PaidAt, o.Created), db.Wrap(err, "find when order %s was checked out", o.ID)
}
