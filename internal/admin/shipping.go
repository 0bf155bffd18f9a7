package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner/actions"
)

// parcelRow is an order on the list of those to ship.
type parcelRow struct {
	*ledger.Parcel
	Cautions []string // the titles of its open alerts, such as a warning of fraud
}

// Contents returns what to pack, without the lines of tax, discounts and adjustments to a subscription.
func (p parcelRow) Contents() (lines []ledger.Line) {
	for _, item := range p.Items {
		if !item.Proration && item.Amount >= 0 {
			lines = append(lines, ledger.LineOf(item, p.Total.Currency))
		}
	}
	return lines
}

func (a *admin) toShip(r *http.Request, q db.Querier) (page, error) {
	list, err := loadList(r, nil, func(p parcelRow) string { return string(p.ID) },
		func(_ string, p db.Page) (db.List[parcelRow], error) {
			parcels, err := ledger.Parcels(q, p)
			rows := db.List[parcelRow]{HasMore: parcels.HasMore}
			for _, parcel := range parcels.Data {
				cautions, cautionsErr := cautionsOf(q, parcel.Sale)
				rows.Data = append(rows.Data, parcelRow{&parcel, cautions})
				err = errors.Join(err, cautionsErr)
			}
			return rows, err
		})
	return page{template: "to-ship", Title: "To ship", Tab: "to-ship", Data: list}, err
}

func cautionsOf(q db.Querier, sale int64) (titles []string, err error) {
	alerts, err := alert.OfSale(q, sale)
	for _, open := range alerts {
		titles = append(titles, open.Kind.Title())
	}
	return slices.Compact(titles), err
}

// withField is onSale for an action that also takes what the owner typed into a field.
func (a *admin) withField(name string, do func(context.Context, int64, string) (actions.Result, error)) action {
	return func(r *http.Request) (actions.Result, error) {
		return a.onSale(func(ctx context.Context, sale int64) (actions.Result, error) {
			return do(ctx, sale, r.PostFormValue(name))
		})(r)
	}
}
