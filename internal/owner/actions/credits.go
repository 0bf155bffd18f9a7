package actions

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"paidonce/internal/benefit/credit"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/ledger/declaration"
	"paidonce/internal/stripe"
)

// CreditForm is what the owner types to book credits off or to give some.
type CreditForm struct {
	Buyer   ledger.Party
	Amount  string // with or without its unit: "1.5" or "1.5 hours"
	Unit    string // if neither this nor Amount has one, the buyer's only unit
	Note    string
	Expires string // of a gift, as in "90d"

	// Reference makes a repeat harmless for ever. Without one, the same form counts once within a minute or two.
	Reference string
}

// BookOff spends some of a buyer's credits.
func (a Actions) BookOff(ctx context.Context, form CreditForm) (Result, error) {
	return a.withCredits(ctx, form, "book", func(tx *db.Tx, r credit.Request) (Result, error) {
		s, err := a.Credits.Spend(tx, r)
		if s.Repeat {
			return Result{Text: fmt.Sprintf("That was booked off already, as %s.", s.ID)}, nil
		}
		return Result{Changed: true, Text: fmt.Sprintf("Booked off %s. That leaves %s.", s.Unit.Of(s.Amount), s.Unit.Of(s.Balance))}, err
	})
}

// GiveCredits adds to a buyer's credits with no order.
func (a Actions) GiveCredits(ctx context.Context, form CreditForm) (Result, error) {
	expiry, err := declaration.ParseExpiry(form.Expires)
	if err != nil || expiry.WithPeriod {
		return Result{}, Refusal("Say how long the credits last, such as 90d, 6 months or 1 year, or leave that out.")
	}
	return a.withCredits(ctx, form, "give", func(tx *db.Tx, r credit.Request) (Result, error) {
		var expiresAt stripe.Time
		if expiry != (declaration.Expiry{}) {
			expiresAt = stripe.Time(expiry.After(tx.Now).Unix())
		}
		gift, err := a.Credits.Give(tx, r, expiresAt)
		if gift.Repeat {
			return Result{Text: "That was given already."}, nil
		}
		return Result{Changed: true, Text: fmt.Sprintf("Gave %s.", gift.Unit.Of(gift.Amount))}, err
	})
}

// UndoSpend gives a spend back, whether the owner or the app made it.
func (a Actions) UndoSpend(ctx context.Context, id string) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		s, err := a.Credits.Reverse(tx, strings.TrimSpace(id))
		switch {
		case errors.Is(err, db.ErrNotFound):
			return Result{}, Refusal(fmt.Sprintf("There is no spend %.100q.", id))
		case s.Repeat:
			return Result{Text: "That was undone already."}, nil
		}
		return Result{Changed: true, Text: fmt.Sprintf("Gave back %s. The balance is %s.", s.Unit.Of(s.Amount), s.Unit.Of(s.Balance))}, err
	})
}

// TakeBackCredits undoes GiveCredits.
func (a Actions) TakeBackCredits(ctx context.Context, lot int64) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		gift, err := a.Credits.TakeBack(tx, lot)
		switch {
		case errors.Is(err, db.ErrNotFound):
			return Result{}, Refusal("There is no such gift. To take back an order's credits, refund the order.")
		case gift.Repeat:
			return Result{Text: "That was taken back already."}, nil
		}
		return Result{Changed: true, Text: fmt.Sprintf("Took back %s.", gift.Unit.Of(gift.Granted))}, err
	})
}

// withCredits reads a form, and acts on its request.
func (a Actions) withCredits(
	ctx context.Context,
	form CreditForm,
	verb string,
	act func(*db.Tx, credit.Request) (Result, error),
) (Result, error) {
	result, err := a.write(ctx, func(tx *db.Tx) (Result, error) {
		r, err := form.request(tx, verb)
		if err != nil {
			return Result{}, err
		}
		return act(tx, r)
	})
	refusal, refused := errors.AsType[*credit.Error](err)
	switch {
	case !refused:
		return result, err
	case refusal.Code == credit.Conflict && strings.HasPrefix(form.Reference, credit.OwnerPrefix):
		return Result{}, Refusal("That form had been sent before with something else in it, so nothing was done. Enter it again.")
	}
	return Result{}, Refusal(refusal.Message)
}

func (form CreditForm) request(tx *db.Tx, verb string) (credit.Request, error) {
	r := credit.Request{
		Customer:          form.Buyer.Customer,
		Email:             form.Buyer.Email,
		ClientReferenceID: form.Buyer.ClientReferenceID,
		Reference:         form.Reference,
		Note:              form.Note,
	}
	typed := form.Amount
	if _, err := declaration.ParseAmount(typed); err == nil {
		unit, err := form.unit(tx)
		if err != nil {
			return r, err
		}
		typed += " " + unit
	}
	credits, err := declaration.ParseCredits(typed)
	if err != nil {
		return r, Refusal(fmt.Sprintf("The amount %.40q cannot be read: %v.", typed, err))
	}
	r.Amount, r.Unit = credits.Amount, credits.Unit
	if r.Reference != "" {
		return r, nil
	}

	referenceAt := func(t time.Time) string {
		return fmt.Sprintf("%s%s_%x_%d", credit.OwnerPrefix, verb, uint64(r.Digest()), t.Unix()/60)
	}
	r.Reference = referenceAt(tx.Now.Add(-time.Minute))
	used, err := credit.Used(tx, r.Reference)
	if !used {
		r.Reference = referenceAt(tx.Now)
	}
	return r, err
}

func (form CreditForm) unit(tx *db.Tx) (string, error) {
	if strings.TrimSpace(form.Unit) != "" {
		return form.Unit, nil
	}
	balances, err := credit.Balances(tx, form.Buyer, tx.Now)
	switch {
	case err != nil || len(balances) == 0:
		return "", err
	case len(balances) > 1:
		return "", Refusal(fmt.Sprintf("Say which unit you mean: this buyer has %s and %s.", balances[0].Unit, balances[1].Unit))
	}
	return string(balances[0].Unit), nil
}
