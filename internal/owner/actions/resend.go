package actions

import (
	"context"
	"fmt"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
)

// ResendCallback and ResendReceipt take the time at which the owner was shown the button, and send nothing if the
// owner has acted since then. Checking the delivery's state would not stop a double click, because the first send
// can finish before the second click arrives.

var alreadyResent = Result{Text: "This has been queued once, and is not sent twice."}

// ResendCallback delivers a message again, under the same ID.
func (a Actions) ResendCallback(ctx context.Context, id string, offered time.Time) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		m, err := outbox.GetMessage(tx, id)
		if err != nil {
			return Result{}, err
		}
		if err := a.canRun(job.Callback); err != nil {
			return Result{}, err
		}
		past, err := history.Of(tx, history.Topic(job.Callback), m.Seq)
		if err != nil || actedSince(past, offered) {
			return alreadyResent, err
		}
		if m.Callback == outbox.Owed {
			return a.retry(tx, m.Job())
		}
		if err := stillTrue(tx, m); err != nil {
			return Result{}, err
		}
		if err := outbox.SettleMessage(tx, m.Seq, outbox.Owed); err != nil {
			return Result{}, err
		}
		if err := job.AddToLane(tx, m.Job(), outbox.Lane(m.Type, m.Sale)); err != nil {
			return Result{}, err
		}
		buyer, err := forBuyer(tx, m.Sale)
		if err != nil {
			return Result{}, err
		}
		result := Result{Changed: true, Text: "The message " + string(m.Type) + buyer + " was queued.", Job: m.Job()}
		return result, m.Job().Note(tx, history.Action, "The owner had this sent again.")
	})
}

// stillTrue returns a Refusal if a message announces something that has since been undone.
func stillTrue(q db.Querier, m outbox.Message) error {
	if m.Type == outbox.OrderPaid {
		o, err := ledger.OrderOf(q, m.Sale)
		if err != nil || o.Status == ledger.Paid {
			return err
		}
		return Refusal("This message tells your app to fulfil the order, " +
			"and the order no longer stands as paid. It was not sent.")
	}
	sequel, err := outbox.SequelOf(q, m)
	if err != nil || !sequel.Undone {
		return err
	}
	return Refusal("A later message about this order says the opposite, so this one was not sent. Send the later one.")
}

// CanSendReceipt returns a Refusal unless an order's buyer can be sent a receipt.
func (a Actions) CanSendReceipt(o ledger.Order) error {
	if err := a.canRun(job.Mail); err != nil {
		return err
	}
	switch {
	case !slices.Contains(a.Outbox.Mails, outbox.Receipt):
		return Refusal("Receipts are switched off in this shop’s settings.")
	case o.Status != ledger.Paid:
		return Refusal("Only an order that stands as paid gets a receipt.")
	case o.MailTo() == "":
		return Refusal("The buyer’s email address is not known.")
	}
	return nil
}

// ResendReceipt mails an order's receipt again. It gets a Message-ID of its own,
// because mail programs hide a second mail that has the first one's.
func (a Actions) ResendReceipt(ctx context.Context, sale int64, offered time.Time) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) { return a.resendReceipt(tx, sale, offered) })
}

func (a Actions) resendReceipt(tx *db.Tx, sale int64, offered time.Time) (Result, error) {
	o, err := ledger.OrderOf(tx, sale)
	if err != nil {
		return Result{}, err
	}
	if err := a.CanSendReceipt(o); err != nil {
		return Result{}, err
	}
	mails, err := outbox.MailsOf(tx, sale)
	if err != nil {
		return Result{}, err
	}
	for _, m := range slices.Backward(mails) {
		if m.Kind != outbox.Receipt {
			continue
		}
		if m.State == outbox.Owed {
			return a.retry(tx, m.Job())
		}
		past, err := history.Of(tx, history.Topic(job.Mail), m.Seq)
		if err != nil || actedSince(past, offered) {
			return alreadyResent, err
		}
		break
	}
	id := fmt.Sprintf("%s.%s.%d", outbox.Receipt, o.ID, offered.UnixMilli())
	m := outbox.Mail{ID: id, Kind: outbox.Receipt, Sale: sale}
	m.Seq, err = a.Outbox.Mail(tx, m, tx.Now)
	if err != nil || m.Seq == 0 {
		return alreadyResent, err
	}
	result := Result{Changed: true, Text: "A receipt was queued for " + string(o.MailTo()) + ".", Job: m.Job()}
	return result, m.Job().Note(tx, history.Action, "The owner had this receipt sent.")
}

// ResumeMail queues a mail that the owner had given up on.
func (a Actions) ResumeMail(ctx context.Context, seq int64) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		m, err := outbox.MailAt(tx, seq)
		if err != nil || m.State != outbox.Dismissed {
			return alreadyResent, err
		}
		if err := a.canRun(m.Job().Kind); err != nil {
			return Result{}, err
		}
		if err := outbox.SettleMail(tx, m.Seq, outbox.Owed); err != nil {
			return Result{}, err
		}
		if err := job.Add(tx, m.Job(), tx.Now); err != nil {
			return Result{}, err
		}
		buyer, err := forBuyer(tx, m.Sale)
		if err != nil {
			return Result{}, err
		}
		result := Result{Changed: true, Text: "The mail" + buyer + " was queued.", Job: m.Job()}
		return result, m.Job().Note(tx, history.Action, "The owner had this sent after all.")
	})
}

func actedSince(past []history.Entry, t time.Time) bool {
	return slices.ContainsFunc(past, func(h history.Entry) bool { return h.Kind == history.Action && !h.At.Before(t) })
}
