package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/web"
)

const (
	maxActionBody = 4 << 10
	maxAdvance    = 400 * 24 * time.Hour
)

// devServer serves /dev/ACTION.
type devServer struct {
	stage
	ready     chan struct{} // closed once the stage has its server
	advancing sync.Mutex
}

// actionRequest is the body of POST /dev/ACTION.
type actionRequest struct {
	ID     string `json:"id"` // for advance, a length of time
	Email  string `json:"email,omitzero"`
	Amount int64  `json:"amount,omitzero"`
}

// actionAnswer is how things stand once an action's events have been handled and its callbacks tried.
type actionAnswer struct {
	Order        *ledger.Order        `json:"order"`
	Subscription *ledger.Subscription `json:"subscription"`
	Now          stripe.Time          `json:"now"`
	Failing      []string             `json:"failing"` // such as callbacks that the app has not accepted
}

// An action makes something happen at the simulated Stripe.
type action struct {
	name, help string
	do         func(d *devServer, ctx context.Context, r actionRequest) (stripesim.Result, error)
}

var devActions = []action{
	{"pay", "pays a Checkout Session, PaymentIntent or open invoice, or buys a price", paying(stripesim.Succeeds)},
	{"decline", "tries the same with a card that is declined", paying(stripesim.Declined)},
	{"refund", "refunds a payment", (*devServer).refund},
	{"dispute", "opens a chargeback", (*devServer).dispute},
	{"renew", "bills and pays a subscription's next period", renewing(stripesim.Succeeds)},
	{"fail-renewal", "bills it with a card that is declined", renewing(stripesim.Declined)},
	{"cancel", "ends a subscription at once", (*devServer).cancel},
	{"advance", "moves time on, such as by 30d, and renews what falls due", (*devServer).advance},
}

func describeActions() (help string) {
	for _, a := range devActions {
		help += fmt.Sprintf("\n  %-13s %s", a.name, a.help)
	}
	return help
}

func findAction(name string) (action, error) {
	var names []string
	for _, a := range devActions {
		if strings.EqualFold(a.name, name) {
			return a, nil
		}
		names = append(names, a.name)
	}
	return action{}, web.Problemf(http.StatusNotFound, "unknown_action",
		"There is no action %.50q. The actions are %s.", name, strings.Join(names, ", "))
}

func (d *devServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	<-d.ready
	answer, err := d.answer(r)
	if problem, ok := errors.AsType[*web.Problem](err); ok {
		web.Error(w, problem.Status, problem.Code, problem.Message)
	} else if err != nil {
		web.Error(w, http.StatusInternalServerError, "internal", err.Error())
	} else {
		web.JSON(w, http.StatusOK, answer)
	}
}

func (d *devServer) answer(r *http.Request) (actionAnswer, error) {
	a, err := findAction(strings.TrimPrefix(r.URL.Path, "/dev/"))
	if err != nil {
		return actionAnswer{}, err
	}
	if r.Method != http.MethodPost {
		return actionAnswer{}, web.Problemf(http.StatusMethodNotAllowed, "method_not_allowed", "An action takes POST.")
	}
	var request actionRequest
	err = json.UnmarshalRead(http.MaxBytesReader(nil, r.Body, maxActionBody), &request, json.RejectUnknownMembers(true))
	request.ID = strings.TrimSpace(request.ID)
	if err != nil || request.ID == "" || request.Amount < 0 {
		return actionAnswer{}, web.Problemf(http.StatusBadRequest, "invalid_parameter",
			`The body must be JSON like {"id": "cs_test_123"}. It may also have an "email", and an "amount" in minor units.`)
	}
	result, err := d.perform(r.Context(), a, request)
	if err != nil {
		return actionAnswer{}, err
	}
	if err := d.catchUp(r.Context()); err != nil {
		return actionAnswer{}, err
	}
	return d.describe(r.Context(), result)
}

// perform takes an action, and turns the simulator's refusal of it into an error.
func (d *devServer) perform(ctx context.Context, a action, r actionRequest) (_ stripesim.Result, err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case stripesim.Misuse:
			err = cannot("That cannot happen at Stripe: %s.", strings.TrimSuffix(string(p), "."))
		default:
			panic(p)
		}
	}()
	return a.do(d, ctx, r)
}

func cannot(format string, args ...any) error {
	return web.Problemf(http.StatusConflict, "wrong_state", format, args...)
}

// catchUp waits until the webhooks have been delivered, and the work that they cause has been tried.
func (d *devServer) catchUp(ctx context.Context) error {
	d.stripe.Flush()
	return d.wake(ctx)
}

func (d *devServer) describe(ctx context.Context, result stripesim.Result) (answer actionAnswer, err error) {
	q := d.server.DB.Read(ctx)
	answer.Now = stripe.Time(d.now().Unix())
	id := cmp.Or(result.Invoice, result.PaymentIntent, result.Session)
	if answer.Order, err = db.Maybe(d.server.Ledger.Pages.GetOrder(q, ledger.OrderID(id))); err != nil {
		return actionAnswer{}, err
	}
	if answer.Subscription, err = db.Maybe(ledger.GetSubscription(q, stripe.ID(result.Subscription))); err != nil {
		return actionAnswer{}, err
	}
	stuck, err := d.server.Attention().Stuck(q, 10)
	for _, item := range stuck.Data {
		answer.Failing = append(answer.Failing, item.Title+". "+item.Text)
	}
	return answer, err
}

// inspect finds what an ID names at the simulated Stripe. It may also be an order's.
func (d *devServer) inspect(ctx context.Context, id string) (stripesim.Standing, error) {
	if strings.HasPrefix(id, "ord_") {
		o, err := db.Maybe(ledger.GetOrder(d.server.DB.Read(ctx), ledger.OrderID(id)))
		if err != nil {
			return stripesim.Standing{}, err
		}
		if o != nil {
			id = string(cmp.Or(o.Invoice, o.PaymentIntent, o.CheckoutSession))
		}
	}
	found, ok := d.stripe.Inspect(id)
	if !ok {
		return found, web.Problemf(http.StatusNotFound, "unknown_id", "The simulated Stripe has nothing with the ID %.100q. "+
			"Give that of an order, Checkout Session, PaymentIntent, invoice, subscription or price, made since `paidonce dev` started.", id)
	}
	return found, nil
}

func paying(outcome stripesim.Outcome) func(*devServer, context.Context, actionRequest) (stripesim.Result, error) {
	return func(d *devServer, ctx context.Context, r actionRequest) (stripesim.Result, error) {
		found, err := d.inspect(ctx, r.ID)
		buyer := stripesim.Buyer{Email: strings.TrimSpace(r.Email)}
		switch {
		case err != nil:
			return stripesim.Result{}, err
		case found.Price != "":
			items := []stripesim.Item{{Price: found.Price}}
			return d.stripe.Checkout(stripesim.Checkout{Items: items, Buyer: buyer, PaymentLink: true, Outcome: outcome}), nil
		case found.SessionStatus == "open":
			return d.stripe.PayCheckoutAs(found.Session, buyer, outcome), nil
		case found.InvoiceStatus == "open":
			return d.stripe.PayInvoice(found.Invoice, outcome), nil
		case found.Session == "" && found.PaymentStatus == "requires_payment_method":
			return d.stripe.Confirm(found.PaymentIntent, outcome), nil
		}
		status := cmp.Or(found.PaymentStatus, found.InvoiceStatus, found.SessionStatus)
		return stripesim.Result{}, cannot("%s has nothing left to pay: its status is %s.", r.ID, status)
	}
}

// paidPayment returns the PaymentIntent behind an ID, if money has come in for it.
func (d *devServer) paidPayment(ctx context.Context, id string) (string, error) {
	found, err := d.inspect(ctx, id)
	if err == nil && found.PaymentStatus != "succeeded" {
		err = cannot("No money has come in for %s.", id)
	}
	return found.PaymentIntent, err
}

func (d *devServer) refund(ctx context.Context, r actionRequest) (stripesim.Result, error) {
	payment, err := d.paidPayment(ctx, r.ID)
	if err != nil {
		return stripesim.Result{}, err
	}
	return d.stripe.Refund(payment, r.Amount), nil
}

func (d *devServer) dispute(ctx context.Context, r actionRequest) (stripesim.Result, error) {
	payment, err := d.paidPayment(ctx, r.ID)
	if err != nil {
		return stripesim.Result{}, err
	}
	return d.stripe.Dispute(payment), nil
}

// subscription returns the subscription behind an ID.
func (d *devServer) subscription(ctx context.Context, id string) (string, error) {
	found, err := d.inspect(ctx, id)
	if err == nil && found.Subscription == "" {
		err = cannot("%s has no subscription. A Checkout Session for a recurring price gets one when it is paid.", id)
	}
	return found.Subscription, err
}

func renewing(outcome stripesim.Outcome) func(*devServer, context.Context, actionRequest) (stripesim.Result, error) {
	return func(d *devServer, ctx context.Context, r actionRequest) (stripesim.Result, error) {
		subscription, err := d.subscription(ctx, r.ID)
		if err != nil {
			return stripesim.Result{}, err
		}
		return d.stripe.Renew(subscription, outcome), nil
	}
}

func (d *devServer) cancel(ctx context.Context, r actionRequest) (stripesim.Result, error) {
	subscription, err := d.subscription(ctx, r.ID)
	if err != nil {
		return stripesim.Result{}, err
	}
	return d.stripe.CancelSubscription(subscription), nil
}

// advance moves both clocks on. It stops at each renewal and expiry on the way, so that each happens at its own time.
func (d *devServer) advance(ctx context.Context, r actionRequest) (stripesim.Result, error) {
	by, err := config.ParseDuration(r.ID)
	if err != nil || by <= 0 || by > maxAdvance {
		return stripesim.Result{}, web.Problemf(http.StatusBadRequest, "invalid_parameter",
			"In place of an ID, advance takes a length of time such as 2h or 30d, up to 400d.")
	}
	d.advancing.Lock()
	defer d.advancing.Unlock()
	until := d.now().Add(by)
	for {
		at, happen := d.stripe.NextDue()
		if happen == nil || at.After(until) {
			return stripesim.Result{}, d.moveTo(ctx, until)
		}
		if err := d.moveTo(ctx, at); err != nil {
			return stripesim.Result{}, err
		}
		happen()
		if err := d.catchUp(ctx); err != nil {
			return stripesim.Result{}, err
		}
	}
}

// moveTo moves the clock to a time, unless that has passed. No event is missed in the time that it skips, so catch-up
// is moved on too. It would otherwise warn of a month whose events Stripe no longer keeps.
func (d *devServer) moveTo(ctx context.Context, t time.Time) error {
	d.behind.Add(-int64(max(t.Sub(d.now()), 0)))
	return d.server.DB.Write(ctx, func(tx *db.Tx) error { return shop.MarkCaughtUp(tx, stripe.Time(tx.Now.Unix())) })
}
