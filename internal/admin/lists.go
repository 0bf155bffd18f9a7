package admin

import (
	"cmp"
	"net/http"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/search"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/stripe"
)

const rowsPerPage = 50

// more lists the pages that have no place in the navigation.
func more(*http.Request, db.Querier) (page, error) {
	return page{template: "more", Title: "More", Tab: "more"}, nil
}

// listView is a page of rows, with its filters and its neighbours.
type listView[T any] struct {
	Rows          []T
	Status        string // the chosen filter; empty for all
	Filters       []filter
	Newest, Older string // addresses; empty where there is no such page
}

type filter struct {
	Label, Address string
	Chosen         bool
}

// loadList reads the page that the request's "status" and "after" parameters select. The function id returns a
// row's ID, which the link to the next page passes as "after".
func loadList[T any, S ~string](
	r *http.Request,
	statuses []S,
	id func(T) string,
	read func(S, db.Page) (db.List[T], error),
) (listView[T], error) {
	status, err := chosen(r, statuses)
	if err != nil {
		return listView[T]{}, err
	}
	address := func(status S, after string) string {
		u := *r.URL
		query := u.Query()
		for name, value := range map[string]string{"status": string(status), "after": after} {
			query.Set(name, value)
			if value == "" {
				query.Del(name)
			}
		}
		u.RawQuery = query.Encode()
		return u.RequestURI()
	}
	after := r.FormValue("after")
	list, err := read(status, db.Page{Limit: rowsPerPage, After: after})
	v := listView[T]{Rows: list.Data, Status: string(status)}
	if len(statuses) > 0 {
		v.Filters = []filter{{"All", address("", ""), status == ""}}
	}
	for _, s := range statuses {
		v.Filters = append(v.Filters, filter{badgeOf(string(s)).Label, address(s, ""), s == status})
	}
	if after != "" {
		v.Newest = address(status, "")
	}
	if list.HasMore {
		v.Older = address(status, id(list.Data[len(list.Data)-1]))
	}
	return v, err
}

func chosen[S ~string](r *http.Request, statuses []S) (S, error) {
	status := S(r.FormValue("status"))
	if status != "" && !slices.Contains(statuses, status) {
		return "", badRequest("This list has no such filter.")
	}
	return status, nil
}

func loadOrders(
	r *http.Request,
	q db.Querier,
	statuses []ledger.Status,
	f ledger.OrderFilter,
) (listView[ledger.Order], error) {
	return loadList(r, statuses, func(o ledger.Order) string { return string(o.ID) },
		func(status ledger.Status, p db.Page) (db.List[ledger.Order], error) {
			f.Status = status
			return ledger.Orders(q, f, p)
		})
}

func (a *admin) orders(r *http.Request, q db.Querier) (page, error) {
	list, err := loadOrders(r, q, ledger.Statuses, ledger.OrderFilter{})
	return page{template: "orders", Title: "Orders", Tab: "orders", Data: list}, err
}

func (a *admin) payments(r *http.Request, q db.Querier) (page, error) {
	list, err := loadList(r, nil, func(p ledger.UnmatchedPayment) string { return string(p.ID) },
		func(_ string, p db.Page) (db.List[ledger.UnmatchedPayment], error) {
			return ledger.UnmatchedPayments(q, "", p)
		})
	return page{template: "payments", Title: "Payments without an order", Tab: "orders", Data: list}, err
}

func (a *admin) subscriptions(r *http.Request, q db.Querier) (page, error) {
	list, err := loadList(r, stripe.SubscriptionStatuses, func(s ledger.Subscription) string { return string(s.ID) },
		func(status stripe.Status, p db.Page) (db.List[ledger.Subscription], error) {
			return ledger.Subscriptions(q, ledger.SubscriptionFilter{Status: status}, p)
		})
	return page{template: "subscriptions", Title: "Subscriptions", Tab: "subscriptions", Data: list}, err
}

// messageRow is a message with who it is about.
type messageRow struct {
	outbox.Message
	Delivery timeline.Delivery
	About    struct {
		ID    stripe.Text `json:"id"`
		Name  stripe.Text `json:"name"`
		Email stripe.Text `json:"email"`
	}
}

func describeMessage(q db.Querier, m outbox.Message) (messageRow, error) {
	delivery, deliveryErr := timeline.DeliveryOf(q, m)
	row := messageRow{Message: m, Delivery: delivery}
	err := db.JSON{V: &row.About}.Scan(string(m.Data))
	return row, cmp.Or(deliveryErr, err)
}

func (a *admin) messages(r *http.Request, q db.Querier) (page, error) {
	list, err := loadList(r, []outbox.State{outbox.Owed, outbox.Dismissed}, func(m messageRow) string { return m.ID },
		func(state outbox.State, p db.Page) (db.List[messageRow], error) {
			messages, err := outbox.Messages(q, outbox.MessageFilter{Callback: state, NewestFirst: true}, p)
			rows := db.List[messageRow]{HasMore: messages.HasMore}
			for _, m := range messages.Data {
				row, rowErr := describeMessage(q, m)
				rows.Data = append(rows.Data, row)
				err = cmp.Or(err, rowErr)
			}
			return rows, err
		})
	return page{template: "messages", Title: "Messages", Tab: "more", Data: list}, err
}

// unprocessed is the filter for events that are pending or dead.
const unprocessed inbox.State = "unprocessed"

func (a *admin) events(r *http.Request, q db.Querier) (page, error) {
	states := []inbox.State{unprocessed, inbox.Dead, inbox.Done, inbox.Ignored}
	list, err := loadList(r, states, func(e inbox.Event) string { return string(e.ID) },
		func(state inbox.State, p db.Page) (db.List[inbox.Event], error) {
			return inbox.List(q, inbox.Filter{State: state, Unfinished: state == unprocessed}, p)
		})
	return page{template: "events", Title: "Events", Tab: "more", Data: list}, err
}

type searchView struct {
	*search.Found
	Orders listView[ledger.Order]
}

// search goes straight to what it finds, if that is one thing.
func (a *admin) search(r *http.Request, q db.Querier) (page, error) {
	found, err := search.Find(q, r.FormValue("q"))
	if err != nil || found.Term == "" {
		return page{redirect: home + "/orders"}, err
	}
	orders, err := loadOrders(r, q, nil, ledger.OrderFilter{Sales: found.Sales})
	p := page{template: "search", Title: "Search", Search: found.Term, Data: searchView{found, orders}}
	switch id := stripe.ID(found.Term); {
	case found.Message != "":
		p.redirect = pageOf("messages", id)
	case found.Stray != "":
		p.redirect = pageOf("payments", id)
	case len(found.Events) == 1 && found.Events[0].ID == id:
		p.redirect = pageOf("events", id)
	case len(found.Subscriptions) == 1 && found.Subscriptions[0].ID == id:
		p.redirect = pageOf("subscriptions", id)
	case !found.Single || len(found.Subscriptions) > 0 || len(orders.Rows)+len(found.Unmatched) != 1:
		// There is no single match to go to, so the results are shown.
	case len(orders.Rows) == 1:
		p.redirect = pageOf("orders", orders.Rows[0].ID)
	default:
		p.redirect = pageOf("payments", found.Unmatched[0].ID)
	}
	return p, err
}
