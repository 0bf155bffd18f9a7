package admin

import (
	"context"
	"errors"
	"net/http"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/owner/actions"
)

type sourcesView struct {
	Sources []ledger.KnownSource
	Sales   listView[ledger.OtherSale]
}

// sources shows the other apps that sell through the account, and their sales.
func (a *admin) sources(r *http.Request, q db.Querier) (page, error) {
	sources, sourcesErr := a.Actions.Ledger.Sources(q)
	sales, err := loadList(r, nil, func(s ledger.OtherSale) string { return string(s.ID) },
		func(_ string, p db.Page) (db.List[ledger.OtherSale], error) { return ledger.OtherSales(q, "", p) })
	p := page{template: "sources", Title: "Other apps’ sales", Tab: "more", Data: sourcesView{sources, sales}}
	return p, errors.Join(sourcesErr, err)
}

func onSource(do func(context.Context, string) (actions.Result, error)) action {
	return func(r *http.Request) (actions.Result, error) { return do(r.Context(), r.PostFormValue("source")) }
}
