package admin

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/inbox/endpoint"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner"
	"paidonce/internal/owner/attention"
)

const (
	itemsOnHome  = 3 // of each kind
	ordersOnHome = 5
)

type homeView struct {
	Status   owner.Status
	Stranded []string
	Groups   []attention.Group
	Stuck    bool // some work is failing, perhaps too briefly for an alert
	GivenUp  db.List[attention.Item]
	Takings  takings
	Latest   []ledger.Order

	Begun            bool          // an event has told of a sale
	Events           []inbox.Event // the latest, which are shown until then
	Way              endpoint.Way
	Endpoint, Listen string // for a shop that has had no event
	Off              []feature
}

// feature is something that a setting switches on.
type feature struct{ Setting, Gives string }

func (a *admin) home(r *http.Request, q db.Querier) (page, error) {
	now := a.DB.Now()
	status, statusErr := owner.ReadStatus(q, now)
	stranded, strandedErr := a.Attention.Stranded(q)
	groups, groupsErr := a.Attention.OpenByPurchase(q, now, itemsOnHome, alert.Kinds()...)
	stuck, stuckErr := a.Attention.Stuck(q, 0)
	givenUp, givenUpErr := a.Attention.Undelivered(q, now, itemsOnHome)
	begun, begunErr := owner.HasHeardOfASale(q)
	events, eventsErr := inbox.List(q, inbox.Filter{}, db.Page{Limit: itemsOnHome})
	takings, takingsErr := readTakings(q, now)
	latest, latestErr := ledger.Orders(q, ledger.OrderFilter{}, db.Page{Limit: ordersOnHome})
	return page{template: "home", Title: "Home", Tab: "home", Data: homeView{
		Status: status, Stranded: stranded, Groups: groups, Stuck: stuck.HasMore, Takings: takings, Latest: latest.Data,
		GivenUp: givenUp, Begun: begun, Events: events.Data,
		Endpoint: cmp.Or(a.Config.PublicURL, "https://your-address") + endpoint.Path,
		Way:      a.Endpoint.Way(),
		Listen:   inbox.ListenCommand(r.Host),
		Off:      a.switchedOff(),
	}}, errors.Join(statusErr, strandedErr, groupsErr, stuckErr, givenUpErr, begunErr, eventsErr, takingsErr, latestErr)
}

func (a *admin) switchedOff() (off []feature) {
	add := func(missing bool, setting, gives string) {
		if missing {
			off = append(off, feature{setting, gives})
		}
	}
	add(a.Config.StripeKey == "", "STRIPE_SECRET_KEY", "See what was bought, and catch up on events that never arrived")
	add(a.Config.CallbackURL == nil, "PAIDONCE_CALLBACK_URL", "Tell your shop’s app when to fulfil an order")
	add(a.Config.SMTP == nil, "PAIDONCE_SMTP_URL", "Send buyers their receipts")
	add(a.Config.OwnerEmail == nil, "PAIDONCE_OWNER_EMAIL", "Get a mail when something needs you")
	return off
}

type itemsView struct {
	db.List[attention.Item]
	RetryAll bool
}

func (a *admin) attention(r *http.Request, q db.Querier) (page, error) {
	kind := alert.Kind(r.PathValue("kind"))
	if !slices.Contains(alert.Kinds(), kind) {
		return page{}, db.ErrNotFound
	}
	groups, err := a.Attention.OpenByPurchase(q, a.DB.Now(), rowsPerPage, kind)
	if len(groups) == 0 {
		return page{redirect: home}, err
	}
	return page{
		template: "items",
		Title:    "Needs attention",
		Tab:      "home",
		Data:     itemsView{groups[0].List, kind == alert.Dead || kind == alert.Failing},
	}, err
}

func (a *admin) stuck(_ *http.Request, q db.Querier) (page, error) {
	items, err := a.Attention.StuckByPurchase(q, rowsPerPage)
	return page{template: "items", Title: "Stuck work", Tab: "more", Data: itemsView{items, len(items.Data) > 0}}, err
}
