package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/actions"
)

// refundView asks for a refund's amount, or for its confirmation once there is one.
type refundView struct {
	ledger.Order
	Refundable actions.Refundable
	Typed      string
	Problem    error        // with what was typed
	Amount     *money.Money // to confirm
	Mailed     bool         // the buyer gets a refund notice
}

// Kept is what the shop keeps after the refund.
func (v refundView) Kept() money.Money {
	return v.Total.Currency.Of(v.Refundable.Left.Amount - v.Amount.Amount)
}

// refundPage has the refund's number in its address. Once that refund is made, the back button therefore leads to
// the order, and not to the offer of another refund.
func (a *admin) refundPage(r *http.Request, q db.Querier) (page, error) {
	o, err := ledger.GetOrder(q, ledger.OrderID(r.PathValue("id")))
	if err != nil {
		return page{}, err
	}
	refundable, err := a.Actions.Refundable(q, o)
	if err != nil {
		return page{}, err
	}
	isOnOffer := refundable.WhyNot == nil && r.PathValue("number") == strconv.Itoa(refundable.Number)
	if !isOnOffer {
		return page{redirect: pageOf("orders", o.ID)}, nil
	}
	v := &refundView{Order: o, Refundable: refundable, Typed: r.FormValue("amount")}
	v.Mailed = o.MailTo() != "" && slices.Contains(a.Actions.Outbox.Mails, outbox.RefundNotice)
	switch {
	case r.Form.Has("all"):
		v.Amount = &refundable.Left
	case r.Form.Has("amount"):
		v.Amount, v.Problem = readRefund(v.Typed, refundable)
	}
	return page{template: "refund", Title: "Refund", Tab: "orders", Data: v}, nil
}

func readRefund(typed string, refundable actions.Refundable) (*money.Money, error) {
	amount, err := refundable.Left.Currency.Parse(typed)
	if err != nil {
		return nil, err
	}
	if err := refundable.Allows(amount.Amount); err != nil {
		return nil, err
	}
	return &amount, nil
}

func (a *admin) refund(r *http.Request) (actions.Result, error) {
	offered, err := a.offered(r)
	if err != nil {
		return actions.Result{}, err
	}
	// The page that asks for confirmation follows a link, which taps knows nothing of.
	if a.DB.Now().Sub(offered) < doubleTap {
		return actions.Result{}, actions.Refusal("That was taken for a double tap, so nothing was refunded.")
	}
	number, numberErr := strconv.Atoi(r.PathValue("number"))
	amount, amountErr := strconv.ParseInt(r.PostFormValue("amount"), 10, 64)
	left, leftErr := strconv.ParseInt(r.PostFormValue("left"), 10, 64)
	if errors.Join(numberErr, amountErr, leftErr) != nil {
		return actions.Result{}, badRequest("That form is incomplete. Go back, reload the page and try again.")
	}
	return a.onSale(func(ctx context.Context, sale int64) (actions.Result, error) {
		return a.Actions.Refund(ctx, sale, actions.ConfirmedRefund{Number: number, Amount: amount, Left: left})
	})(r)
}
