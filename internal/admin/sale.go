package admin

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/owner/actions"
	"paidonce/internal/owner/attention"
	"paidonce/internal/owner/search"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/stripe"
)

// activity is the timeline that a page shows, with the items in it that need the owner's attention.
type activity struct {
	*timeline.Timeline
	Concerns []attention.Item
	Given    given // of a sale
}

func (a *admin) activityOf(q db.Querier, t *timeline.Timeline, err error) (activity, error) {
	if err != nil {
		return activity{}, err
	}
	items, err := a.Attention.OfJobs(q, t.Stuck)
	return activity{Timeline: t, Concerns: items}, err
}

func (a *admin) saleActivity(q db.Querier, sale int64) (activity, error) {
	t, err := timeline.OfSale(q, sale)
	if err != nil {
		return activity{}, err
	}
	items, err := a.Attention.OfSale(q, sale, t)
	gifts, givenErr := a.givenBy(q, sale)
	return activity{Timeline: t, Concerns: items, Given: gifts}, errors.Join(err, givenErr)
}

type orderView struct {
	ledger.Order
	activity
	Moved     db.List[ledger.Entry]
	AtStripe  stripe.ID // what its link to the Dashboard opens
	BuyerPage string    // its path; empty if the order has none
	NoReceipt error     // why none can be sent

	CanReaddress bool // a receipt can be sent to another address
	Parcel       ledger.ParcelState
	NoShipping   error // why it cannot be marked as shipped
	Refundable   actions.Refundable
}

// CanFulfil reports whether the owner may have the order fulfilled.
func (v orderView) CanFulfil() bool {
	return v.Status == ledger.Duplicate || v.Status == ledger.Paid && !v.Fulfilled
}

// Undelivered reports whether the order is paid, and its order.paid was given up on.
func (v orderView) Undelivered() bool {
	return slices.ContainsFunc(v.Concerns, func(item attention.Item) bool { return item.GivenUp })
}

// RefundsNeedSum reports whether the list of refunds leaves their total unclear.
func (v orderView) RefundsNeedSum() bool {
	return v.AmountRefunded > 0 && (len(v.Refunds) != 1 || v.Refunds[0].Total.Amount != v.AmountRefunded)
}

// sale shows a sale by any of its IDs: its order if it has one, else what is known of it.
func (a *admin) sale(r *http.Request, q db.Querier) (page, error) {
	id := r.PathValue("id")
	sale, err := search.Sale(q, id)
	if err != nil {
		return page{}, err
	}
	s, err := a.saleActivity(q, sale)
	if err != nil {
		return page{}, err
	}
	if o, err := ledger.OrderOf(q, sale); !errors.Is(err, db.ErrNotFound) {
		if err != nil || string(o.ID) != id {
			return page{redirect: pageOf("orders", o.ID)}, err
		}
		return a.orderPage(q, o, s)
	}
	return paymentPage(q, sale, stripe.ID(id), s)
}

// buyerPageOf returns a path and not the order's URL, so that the link works without a public URL too.
func (a *admin) buyerPageOf(q db.Querier, o *ledger.Order) (string, error) {
	return a.Actions.Ledger.Pages.Path(q, o)
}

func (a *admin) orderPage(q db.Querier, o ledger.Order, s activity) (page, error) {
	buyerPage, err := a.buyerPageOf(q, &o)
	if err != nil {
		return page{}, err
	}
	entries, entriesErr := ledger.Entries(q, ledger.EntryFilter{Order: o.ID}, db.Page{})
	parcel, parcelErr := ledger.ParcelStateOf(q, o.Sale)
	refundable, refundableErr := a.Actions.Refundable(q, o)
	ownID := stripe.ID(strings.TrimPrefix(string(o.ID), "ord_"))
	view := &orderView{
		Order:        o,
		activity:     s,
		Moved:        entries,
		BuyerPage:    buyerPage,
		AtStripe:     cmp.Or(o.PaymentIntent, o.Invoice, o.Subscription, o.CheckoutSession, ownID),
		NoReceipt:    a.Actions.CanSendReceipt(o),
		CanReaddress: a.Actions.CanSendReceiptElsewhere(o) == nil,
		Parcel:       parcel,
		NoShipping:   actions.CanShip(o),
		Refundable:   refundable,
	}
	p := page{template: "order", Title: "Order of " + o.Total.String(), Tab: "orders", Data: view}
	return p, errors.Join(entriesErr, parcelErr, refundableErr)
}

type subscriptionView struct {
	ledger.Subscription
	activity
	Orders listView[ledger.Order]
}

func (a *admin) subscription(r *http.Request, q db.Querier) (page, error) {
	sub, err := ledger.GetSubscription(q, stripe.ID(r.PathValue("id")))
	if err != nil {
		return page{}, err
	}
	s, activityErr := a.saleActivity(q, sub.Sale)
	orders, err := loadOrders(r, q, nil, ledger.OrderFilter{Subscription: sub.ID})
	view := subscriptionView{Subscription: sub, activity: s, Orders: orders}
	p := page{template: "subscription", Title: "Subscription", Tab: "subscriptions", Data: view}
	return p, errors.Join(activityErr, err)
}
