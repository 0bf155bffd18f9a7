package api

import (
	"context"
	"errors"
	"net/http"

	"paidonce/internal/benefit/credit"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/web"
)

// creditStatuses gives the HTTP status of each reason to refuse a request about credits.
var creditStatuses = map[credit.Code]int{
	credit.Invalid:      http.StatusBadRequest,
	credit.Insufficient: http.StatusPaymentRequired,
	credit.Conflict:     http.StatusConflict,
}

func creditProblem(err error) error {
	if refusal, ok := errors.AsType[*credit.Error](err); ok {
		return web.Problemf(creditStatuses[refusal.Code], string(refusal.Code), "%s", refusal.Message)
	}
	return err
}

func (a *api) balances(r *http.Request) (any, error) {
	var buyer ledger.Party
	if err := (params{}).party(&buyer).read(r); err != nil {
		return nil, err
	}
	balances, err := credit.Balances(a.read(r), buyer, a.DB.Now())
	return db.List[credit.Balance]{Data: balances}, creditProblem(err)
}

func (a *api) spend(ctx context.Context, request credit.Request) (spend credit.Spend, err error) {
	err = a.DB.Write(ctx, func(tx *db.Tx) (err error) {
		spend, err = a.Credits.Spend(tx, request)
		return err
	})
	return spend, creditProblem(err)
}

func (a *api) reverseSpend(r *http.Request) (any, error) {
	if err := (params{}).read(r); err != nil {
		return nil, err
	}
	var spend credit.Spend
	err := a.DB.Write(r.Context(), func(tx *db.Tx) (err error) {
		spend, err = a.Credits.Reverse(tx, pathID[string](r))
		return err
	})
	if errors.Is(err, db.ErrNotFound) {
		return nil, web.Problemf(http.StatusNotFound, "not_found", "There is no spend %.100q.", pathID[string](r))
	}
	return spend, err
}
