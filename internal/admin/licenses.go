package admin

import (
	"errors"
	"net/http"
	"strconv"

	"paidonce/internal/benefit/license"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/owner/actions"
)

type licenseView struct {
	license.License
	Taken    int64 // seats
	Seated   listView[license.Device]
	Purchase string // the address of the page of its order or subscription
}

func (a *admin) license(r *http.Request, q db.Querier) (page, error) {
	l, err := a.Licenses.Get(q, r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	taken, takenErr := license.SeatsTaken(q, l.ID)
	purchase, purchaseErr := pageOfPurchase(q, l.Sale)
	devices, err := loadList(r, nil, func(d license.Device) string { return strconv.FormatInt(d.Seq, 10) },
		func(_ string, p db.Page) (db.List[license.Device], error) { return license.Devices(q, l.ID, p) })
	view := licenseView{License: l, Taken: taken, Seated: devices, Purchase: purchase}
	return page{template: "license", Title: "Licence", Tab: "orders", Data: view}, errors.Join(takenErr, purchaseErr, err)
}

// pageOfPurchase returns the page of a sale's order, or else of its subscription.
func pageOfPurchase(q db.Querier, sale int64) (string, error) {
	order, err := ledger.OrderOf(q, sale)
	if !errors.Is(err, db.ErrNotFound) {
		return pageOf("orders", order.ID), err
	}
	sub, err := ledger.SubscriptionOf(q, sale)
	return pageOf("subscriptions", sub.ID), err
}

func (a *admin) freeSeat(r *http.Request) (actions.Result, error) {
	device, err := strconv.ParseInt(r.PostFormValue("device"), 10, 64)
	if err != nil {
		return actions.Result{}, db.ErrNotFound
	}
	return a.Actions.FreeSeat(r.Context(), r.PathValue("id"), device)
}

func (a *admin) replaceKey(r *http.Request) (actions.Result, error) {
	return a.Actions.ReplaceKey(r.Context(), r.PathValue("id"), r.PostFormValue("key"))
}
