package api

import (
	"net/http"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/ledger/access"
	"paidonce/internal/outbox"
	"paidonce/internal/owner"
	"paidonce/internal/stripe"
)

func (a *api) read(r *http.Request) db.Querier { return a.DB.Read(r.Context()) }

func (a *api) status(r *http.Request) (any, error) {
	if err := (params{}).read(r); err != nil {
		return nil, err
	}
	return owner.ReadStatus(a.read(r), a.DB.Now())
}

func (a *api) events(r *http.Request) (any, error) {
	var f inbox.Filter
	var page db.Page
	if err := (params{"state": oneOf(&f.State, inbox.States)}).paging(&page).read(r); err != nil {
		return nil, err
	}
	return listResponse(inbox.List(a.read(r), f, page))
}

func (a *api) event(r *http.Request) (any, error) {
	if err := (params{}).read(r); err != nil {
		return nil, err
	}
	return getByPathID(r, a.read(r), "event", inbox.Get)
}

func (a *api) orders(r *http.Request) (any, error) {
	var f ledger.OrderFilter
	var page db.Page
	var timeout time.Duration
	err := params{
		"id":               text(&f.ID),
		"status":           oneOf(&f.Status, ledger.Statuses),
		"reference":        text(&f.Reference),
		"payment_intent":   text(&f.PaymentIntent),
		"checkout_session": text(&f.CheckoutSession),
		"invoice":          text(&f.Invoice),
		"subscription":     text(&f.Subscription),
		"wait":             wait(&timeout),
	}.party(&f.Party).paging(&page).read(r)
	if err != nil {
		return nil, err
	}
	if err := a.waitUntilPaid(r, f, timeout); err != nil {
		return nil, err
	}
	orders, err := ledger.Orders(a.read(r), f, page)
	if err == nil {
		err = a.Pages.LinkAll(a.read(r), orders.Data)
	}
	return listResponse(orders, err)
}

func (a *api) order(r *http.Request) (any, error) {
	var timeout time.Duration
	if err := (params{"wait": wait(&timeout)}).read(r); err != nil {
		return nil, err
	}
	if err := a.waitUntilPaid(r, ledger.OrderFilter{ID: pathID[ledger.OrderID](r)}, timeout); err != nil {
		return nil, err
	}
	return getByPathID(r, a.read(r), "order", a.Pages.GetOrder)
}

func (a *api) subscriptions(r *http.Request) (any, error) {
	var f ledger.SubscriptionFilter
	var page db.Page
	accepted := params{"status": oneOf(&f.Status, stripe.SubscriptionStatuses)}.party(&f.Party).paging(&page)
	if err := accepted.read(r); err != nil {
		return nil, err
	}
	return listResponse(ledger.Subscriptions(a.read(r), f, page))
}

func (a *api) subscription(r *http.Request) (any, error) {
	if err := (params{}).read(r); err != nil {
		return nil, err
	}
	return getByPathID(r, a.read(r), "subscription", ledger.GetSubscription)
}

func (a *api) unmatchedPayments(r *http.Request) (any, error) {
	var address string
	var page db.Page
	if err := (params{"email": email(&address)}).paging(&page).read(r); err != nil {
		return nil, err
	}
	return listResponse(ledger.UnmatchedPayments(a.read(r), address, page))
}

func (a *api) messages(r *http.Request) (any, error) {
	var page db.Page
	if err := (params{}).paging(&page).read(r); err != nil {
		return nil, err
	}
	return listResponse(outbox.Messages(a.read(r), outbox.MessageFilter{}, page))
}

func (a *api) access(r *http.Request) (any, error) {
	var ask access.Question
	accepted := params{"plan": text(&ask.Plan), "product": text(&ask.Product)}.party(&ask.Party)
	if err := accepted.read(r); err != nil {
		return nil, err
	}
	if ask.Party == (ledger.Party{}) {
		return nil, invalid("Say whose access to check: give customer, email or client_reference_id.")
	}
	return access.Check(a.read(r), ask, a.DB.Now(), a.Config.Grace)
}
