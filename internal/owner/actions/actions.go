// Package actions is what the owner can do by hand, from a page or a command. Each
// action is safe to ask for twice, and is recorded in the timeline.
package actions

import (
	"context"
	"errors"
	"fmt"

	"paidonce/internal/benefit/credit"
	"paidonce/internal/billing"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

// Actions carries out what the owner asks for.
type Actions struct {
	DB      *db.DB
	Ledger  *ledger.Ledger
	Outbox  outbox.Outbox
	Credits credit.Accounts
	Billing *billing.Writer
	Jobs    job.Table
}

// Result is what an action did.
type Result struct {
	Changed bool    `json:"changed"` // false if there was nothing left to do
	Text    string  `json:"text"`
	Job     job.Key `json:"-"` // the work that it set going, if any

	Dismissed alert.ID       `json:"-"` // the alert that it dismissed, which Restore brings back
	Shipped   ledger.OrderID `json:"-"` // the order that it marked as shipped, which Unship undoes

	failures int       // of Job, until then
	retried  []attempt // all the work that RetryAll set going
}

// A Refusal says, for the owner to read, why an action cannot be taken.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func (a Actions) write(ctx context.Context, act func(*db.Tx) (Result, error)) (result Result, err error) {
	err = a.DB.Write(ctx, func(tx *db.Tx) (err error) {
		result, err = act(tx)
		return err
	})
	return result, err
}

// canRun refuses work that the server would not run. A command may lack a setting that the server has.
func (a Actions) canRun(kind job.Kind) error {
	d, err := a.Jobs.Get(kind)
	if d.MissingSetting != "" && a.Outbox.Channels[config.Switch(d.MissingSetting)] != outbox.ChannelOn {
		return Refusal("This cannot be sent, because " + d.MissingSetting + " is not set.")
	}
	return err
}

// Adopt makes an order of an unmatched payment.
func (a Actions) Adopt(ctx context.Context, sale int64) (Result, error) {
	return a.decide(
		ctx,
		sale,
		a.Ledger.Adopt,
		"The payment%s is now an order.",
		"No money has come in for this, so it cannot become an order.",
	)
}

// Fulfil gives order.paid to a duplicate, or to a paid order that has had none.
func (a Actions) Fulfil(ctx context.Context, sale int64) (Result, error) {
	return a.decide(
		ctx,
		sale,
		a.Ledger.Fulfil,
		"The order%s now counts as paid, and is marked for fulfilment.",
		"Only an order that is paid can be fulfilled.",
	)
}

func (a Actions) decide(
	ctx context.Context,
	sale int64,
	decision func(*db.Tx, int64) error,
	done string,
	refusal Refusal,
) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		before, err := db.Maybe(ledger.OrderOf(tx, sale))
		if err != nil {
			return Result{}, err
		}
		err = decision(tx, sale)
		if errors.Is(err, ledger.ErrNotApplicable) {
			return Result{}, refusal
		}
		if err != nil {
			return Result{}, err
		}
		after, err := ledger.OrderOf(tx, sale)
		if err != nil {
			return Result{}, err
		}
		buyer, err := forBuyer(tx, sale)
		changed := before == nil || before.Status != after.Status || before.Fulfilled != after.Fulfilled
		return Result{Changed: changed, Text: fmt.Sprintf(done, buyer)}, err
	})
}
