package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
)

// Both resends take the time at which the owner was offered them, and each offer
// sends once. The state alone would not do: the first send can be over before
// the second half of a double click arrives.

var alreadyResent = Result{Text: "This has been queued once, and is not sent twice."}

// ResendCallback delivers a message again, under the same ID.
func (a Actions) ResendCallback(ctx context.Context, id string, offered time.Time) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		m, err := outbox.GetMessage(tx, id)
		if err != nil {
			return Result{}, err
		} else if err := a.canRun(job.Callback); err != nil {
			return Result{}, err
		}
		past, err := history.Of(tx, history.Topic(job.Callback), m.Seq)
		if err != nil || actedSince(past, offered) {
			return alreadyResent, err
		}
		if m.Callback == outbox.Owed {
			return a.retry(tx, m.Job())
		}
		if m.Type == outbox.OrderPaid {
			if o, err := ledger.OrderOf(tx, m.Sale); err != nil {
				return Result{}, err
			} else if o.Status != ledger.Paid {
				return Result{}, Refusal("This message tells your app to fulfil the order, and the order no longer stands as paid. It was not sent.")
			}
		}
		if err := outbox.SettleMessage(tx, m.Seq, outbox.Owed); err != nil {
			return Result{}, err
		}
		if err := job.AddToLane(tx, m.Job(), outbox.Lane(m.Type, m.Sale)); err != nil {
			return Result{}, err
		}
		return Result{true, "The message was queued for your app.", m.Job()}, m.Job().Note(tx, history.Action, "The owner had this sent again.")
	})
}

// CanSendReceipt returns a Refusal unless an order's buyer can be sent a receipt.
func (a Actions) CanSendReceipt(o ledger.Order) error {
	switch {
	case a.canRun(job.Mail) != nil:
		return a.canRun(job.Mail)
	case !slices.Contains(a.Outbox.Mails, outbox.Receipt):
		return Refusal("Receipts are switched off in this shop’s settings.")
	case o.Status != ledger.Paid:
		return Refusal("Only an order that stands as paid gets a receipt.")
	case o.Email == "":
		return Refusal("The buyer’s email address is not known.")
	}
	return nil
}

// ResendReceipt mails an order's receipt again. It gets a Message-ID of its own,
// because mail programs hide a second mail that has the first one's.
func (a Actions) ResendReceipt(ctx context.Context, sale int64, offered time.Time) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		o, err := ledger.OrderOf(tx, sale)
		if err != nil {
			return Result{}, err
		} else if err := a.CanSendReceipt(o); err != nil {
			return Result{}, err
		}
		mails, err := outbox.MailsOf(tx, sale)
		if err != nil {
			return Result{}, err
		}
		for _, m := range slices.Backward(mails) {
			if m.Kind != outbox.Receipt {
				continue
			} else if m.State == outbox.Owed {
				return a.retry(tx, m.Job())
			} else if past, err := history.Of(tx, history.Topic(job.Mail), m.Seq); err != nil || actedSince(past, offered) {
				return alreadyResent, err
			}
			break
		}
		m := outbox.Mail{ID: fmt.Sprintf("%s.%s.%d", outbox.Receipt, o.ID, offered.UnixMilli()), Kind: outbox.Receipt, Sale: sale}
		if m.Seq, err = a.Outbox.Mail(tx, m, tx.Now); err != nil || m.Seq == 0 {
			return alreadyResent, err
		}
		return Result{true, "A receipt was queued for the buyer.", m.Job()}, m.Job().Note(tx, history.Action, "The owner had this receipt sent.")
	})
}

// ResumeMail queues a mail that the owner had given up on.
func (a Actions) ResumeMail(ctx context.Context, seq int64) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		m, err := outbox.MailAt(tx, seq)
		if err != nil || m.State != outbox.Dismissed {
			return alreadyResent, err
		} else if err := a.canRun(m.Job().Kind); err != nil {
			return Result{}, err
		}
		return Result{true, "The mail was queued.", m.Job()}, errors.Join(outbox.SettleMail(tx, m.Seq, outbox.Owed),
			job.Add(tx, m.Job(), tx.Now), m.Job().Note(tx, history.Action, "The owner had this sent after all."))
	})
}

func actedSince(past []history.Entry, t time.Time) bool {
	return slices.ContainsFunc(past, func(h history.Entry) bool { return h.Kind == history.Action && !h.At.Before(t) })
}
