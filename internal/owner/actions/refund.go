package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"paidonce/internal/billing"
	"paidonce/internal/db"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// Refundable says where an order stands for a refund by the owner.
type Refundable struct {
	Number int         // of the next refund; see billing.HandRefund
	Left   money.Money // the most that it can be for
	WhyNot error       // a Refusal, if there can be no new refund

	InDoubt  *money.Money  // the amount of refund Number, if that was asked for and Stripe's answer was lost
	Unlisted []money.Money // the refunds that Stripe has made, and that no event has told of yet
}

// Refundable reads where an order stands for a refund.
func (a Actions) Refundable(q db.Querier, o ledger.Order) (Refundable, error) {
	earlier, err := billing.HandRefunds(q, o.PaymentIntent)
	if err != nil {
		return Refundable{}, err
	}
	objects, err := ledger.ObjectsOf(q, o.Sale)
	if err != nil {
		return Refundable{}, err
	}
	r := Refundable{Number: len(earlier) + 1, Left: o.Net()}
	for _, refund := range earlier {
		amount := o.Total.Currency.Of(refund.Amount)
		switch {
		case refund.ID == "":
			r.Number, r.InDoubt = refund.Number, &amount
		case objects.Find(refund.ID) == nil:
			r.Unlisted = append(r.Unlisted, amount)
			r.Left.Amount -= refund.Amount
		}
	}
	r.WhyNot = a.whyNoRefund(o, objects, r)
	return r, nil
}

func (a Actions) whyNoRefund(o ledger.Order, objects *stripe.Objects, r Refundable) error {
	isOpenChargeback := func(d *stripe.Dispute) bool { return !d.Closed() && !ledger.IsInquiry(d) }
	isOtherPayment := func(i *stripe.Intent) bool {
		return i.Received > 0 && (i.ID != o.PaymentIntent || i.Total.Currency != o.Total.Currency)
	}
	switch {
	case !o.Status.WasPaid():
		return Refusal("It has not been paid.")
	case o.Total.Amount == 0:
		return Refusal("Nothing was charged for it.")
	case o.Status == ledger.ChargedBack:
		return Refusal("The buyer’s bank has taken the money back.")
	case slices.ContainsFunc(objects.Disputes, isOpenChargeback):
		return Refusal("The buyer’s bank holds the money until the dispute is decided.")
	case r.Left.Amount <= 0:
		return Refusal("All of it has been refunded.")
	case r.InDoubt != nil:
		return Refusal("An earlier refund must be finished first.")
	case a.Billing.Stripe == nil:
		return Refusal("STRIPE_SECRET_KEY is not set. Set it, or make the refund in Stripe.")
	case o.PaymentIntent == "":
		return Refusal("No payment through Stripe is known for it. Open it in Stripe to see how it was paid.")
	case slices.ContainsFunc(objects.Intents, isOtherPayment):
		return Refusal("It was paid in several parts or in another currency. Make the refund in Stripe.")
	}
	return nil
}

// Allows returns a Refusal unless a new refund can be for an amount.
func (r Refundable) Allows(amount int64) error {
	switch {
	case r.WhyNot != nil:
		return r.WhyNot
	case amount <= 0:
		return Refusal("A refund must be for more than nothing.")
	case amount > r.Left.Amount:
		return Refusal(fmt.Sprintf("%s is more than the %s that is left to refund.", r.Left.Currency.Of(amount), r.Left))
	}
	return nil
}

// ConfirmedRefund is what the owner saw on the page on which they confirmed a refund.
type ConfirmedRefund struct {
	Number       int
	Amount, Left int64
}

// Refund gives money back through Stripe, once for each number. The ledger learns of it from Stripe's event, as it
// does of any other refund, and then tells the app and the buyer.
func (a Actions) Refund(ctx context.Context, sale int64, confirmed ConfirmedRefund) (Result, error) {
	q := a.DB.Read(ctx)
	o, err := ledger.OrderOf(q, sale)
	if err != nil {
		return Result{}, err
	}
	buyer, buyerErr := forBuyer(q, sale)
	r, err := a.Refundable(q, o)
	if err := errors.Join(buyerErr, err); err != nil {
		return Result{}, err
	}
	switch refusal := r.Allows(confirmed.Amount); {
	case confirmed.Number < r.Number:
		return Result{Text: "A refund was made after that page was shown, so nothing more was refunded."}, nil
	case confirmed.Number == r.Number && r.InDoubt != nil && r.InDoubt.Amount == confirmed.Amount:
		// The same request is repeated. It may have taken effect, so what is left no longer says anything about it.
	case refusal != nil:
		return Result{}, Refusal("Nothing was refunded. " + refusal.Error())
	case confirmed.Number != r.Number || confirmed.Left != r.Left.Amount:
		return Result{}, Refusal("Nothing was refunded, because the order’s refunds changed after that page was shown.")
	}

	asked := billing.HandRefund{Payment: o.PaymentIntent, Number: confirmed.Number, Amount: confirmed.Amount}
	refund, err := a.Billing.RefundByHand(ctx, asked)
	if err != nil {
		return Result{}, explainRefund(err)
	}
	amount := o.Total.Currency.Of(refund.Amount)
	result := Result{Changed: true, Text: fmt.Sprintf("A refund of %s%s is on its way.", amount, buyer)}
	if slices.ContainsFunc(o.Refunds, func(known ledger.Refund) bool { return known.ID == refund.ID }) {
		result.Text = fmt.Sprintf("Stripe already had this refund of %s%s, and made no other.", amount, buyer)
	}
	note := fmt.Sprintf("The owner refunded %s (%s).", amount, refund.ID)
	return result, a.DB.Write(ctx, func(tx *db.Tx) error {
		past, err := history.Of(tx, history.Sale, sale)
		if err != nil || slices.ContainsFunc(past, func(h history.Entry) bool { return h.Text == note }) {
			return err // Another browser shared this refund, and has noted it.
		}
		return history.Add(tx, history.Sale, sale, history.Action, note)
	})
}

// explainRefund turns a failed write, whose own advice is meant for a program, into a Refusal.
func explainRefund(err error) error {
	failure, ok := errors.AsType[*billing.Error](err)
	switch {
	case !ok:
		return err
	case failure.Code == billing.OutcomeUnknown:
		return Refusal("It is not known whether Stripe made the refund. " + failure.Cause + ".")
	case failure.Cause != "":
		return Refusal("Nothing was refunded. " + failure.Cause + ".")
	}
	return Refusal("Nothing was refunded. " + failure.Message)
}
