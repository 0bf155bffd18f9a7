package admin

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/benefit/credit"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/actions"
	"paidonce/internal/stripe"
)

// account is a buyer under one identifier.
type account struct {
	Field, Value string // as in the page's address
}

func accountOf(p ledger.Party) account {
	switch {
	case p.Email != "":
		return account{"email", p.Email}
	case p.Customer != "":
		return account{"customer", string(p.Customer)}
	}
	return account{"client_reference_id", p.ClientReferenceID}
}

// accountsOf returns a buyer under each of their identifiers, the email first.
func accountsOf(p ledger.Party) (accounts []account) {
	for _, one := range slices.Backward(credit.Each(p)) {
		accounts = append(accounts, accountOf(one))
	}
	return accounts
}

// Page returns the address of the account's balance.
func (a account) Page() string { return home + "/balance?" + a.Field + "=" + url.QueryEscape(a.Value) }

// buyerIn returns the buyer that a request names. The field "buyer" holds any one identifier, as it was typed.
func buyerIn(r *http.Request) ledger.Party {
	if typed := r.FormValue("buyer"); typed != "" {
		return credit.ParseBuyer(typed)
	}
	named := credit.Request{
		Customer:          stripe.ID(r.FormValue("customer")),
		Email:             r.FormValue("email"),
		ClientReferenceID: r.FormValue("client_reference_id"),
	}
	// The page is of one identifier, so that its forms act on the balance that it shows.
	if each := credit.Each(named.Buyer()); len(each) > 0 {
		return each[0]
	}
	return ledger.Party{}
}

type balanceView struct {
	account
	Balances []credit.Balance
	Lots     db.List[credit.Lot]
	Spends   listView[credit.Spend]
	Others   []account // that the same lots go by
	Now      time.Time
	Token    string // begins the reference of each form, so that sending one twice counts once
}

// balance shows a buyer's credits with their history, or asks whose to show.
func (a *admin) balance(r *http.Request, q db.Querier) (page, error) {
	p := page{template: "balance", Title: "Credits", Tab: "more"}
	buyer := buyerIn(r)
	if buyer == (ledger.Party{}) {
		return p, nil
	}
	v := balanceView{account: accountOf(buyer), Now: a.DB.Now(), Token: credit.OwnerPrefix + strings.ToLower(rand.Text())}
	var balancesErr, lotsErr, spendsErr error
	v.Balances, balancesErr = credit.Balances(q, buyer, v.Now)
	v.Lots, lotsErr = credit.Lots(q, buyer)
	v.Spends, spendsErr = loadList(r, nil, func(s credit.Spend) string { return s.ID },
		func(_ string, page db.Page) (db.List[credit.Spend], error) { return credit.Spends(q, buyer, page) })
	for _, lot := range v.Lots.Data {
		for _, other := range accountsOf(lot.Buyer) {
			if other != v.account && !slices.Contains(v.Others, other) {
				v.Others = append(v.Others, other)
			}
		}
	}
	p.Data = v
	return p, errors.Join(balancesErr, lotsErr, spendsErr)
}

func creditForm(r *http.Request) actions.CreditForm {
	return actions.CreditForm{
		Buyer:     buyerIn(r),
		Amount:    r.PostFormValue("amount"),
		Unit:      r.PostFormValue("unit"),
		Note:      r.PostFormValue("note"),
		Expires:   r.PostFormValue("expires"),
		Reference: r.PostFormValue("reference"),
	}
}

func (a *admin) bookOff(r *http.Request) (actions.Result, error) {
	return a.Actions.BookOff(r.Context(), creditForm(r))
}

func (a *admin) giveCredits(r *http.Request) (actions.Result, error) {
	return a.Actions.GiveCredits(r.Context(), creditForm(r))
}

func (a *admin) undoSpend(r *http.Request) (actions.Result, error) {
	return a.Actions.UndoSpend(r.Context(), r.PathValue("id"))
}

func (a *admin) takeBackCredits(r *http.Request) (actions.Result, error) {
	lot, _ := strconv.ParseInt(r.PathValue("lot"), 10, 64) // A bad number matches no gift.
	return a.Actions.TakeBackCredits(r.Context(), lot)
}

// Accounts returns the balances that the order's credits are part of.
func (v orderView) Accounts() []account { return accountsOf(credit.BuyerOf(&v.Order)) }

// balancePageOf returns the page of the balance that a balance.depleted tells of.
func balancePageOf(m outbox.Message) (string, error) {
	var named credit.Request
	err := db.JSON{V: &named}.Scan(string(m.Data))
	return accountOf(named.Buyer()).Page(), err
}
