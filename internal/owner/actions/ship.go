package actions

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
	"paidonce/internal/text"
)

const (
	// ShippingNoticeDelay is the time in which the owner can undo a mistake before the buyer hears of it.
	ShippingNoticeDelay = 2 * time.Minute
	maxTrackingURL      = 2000 // bytes
)

const buyerErased Refusal = "This buyer’s details were erased, so nothing new about them is kept."

// whyNotShippable is in the words of the order's page.
var whyNotShippable = map[ledger.Status]Refusal{
	ledger.Refunded:    "It was refunded, so it should not be shipped.",
	ledger.Disputed:    "It is disputed, so it should not be shipped until that is decided.",
	ledger.ChargedBack: "It was charged back, so it should not be shipped.",
	ledger.Duplicate:   "It repeats an earlier order, so it is shipped only if you fulfil it first.",
}

// CanShip returns a Refusal unless an order can be marked as shipped.
func CanShip(o ledger.Order) error {
	switch {
	case o.Shipping == nil:
		return Refusal("It has no shipping address.")
	case !o.Status.WasPaid():
		return Refusal("It has not been paid, so it should not be shipped.")
	case o.Status != ledger.Paid:
		return whyNotShippable[o.Status]
	}
	return nil
}

// Ship marks an order as shipped, tells the app and mails the buyer. The tracking link may be empty.
func (a Actions) Ship(ctx context.Context, sale int64, typedLink string) (Result, error) {
	link, err := trackingURL(typedLink)
	if err != nil {
		return Result{}, err
	}
	return a.onOrder(ctx, sale, func(tx *db.Tx, o ledger.Order, name string) (Result, error) {
		if o.Shipment != nil && link != "" && link != o.Shipment.TrackingURL {
			return Result{}, Refusal(name + " was already marked as shipped. Change its tracking link on its page.")
		}
		if o.Shipment != nil {
			return Result{Text: name + " was already marked as shipped."}, nil
		}
		if err := CanShip(o); err != nil {
			return Result{}, Refusal(name + " was not marked as shipped. " + err.Error())
		}
		mailed, err := a.ship(tx, sale, link)
		return Result{Changed: true, Text: name + " is marked as shipped. " + mailed, Shipped: o.ID}, err
	})
}

// ChangeTracking gives a shipped order another tracking link, or none.
func (a Actions) ChangeTracking(ctx context.Context, sale int64, typedLink string) (Result, error) {
	link, err := trackingURL(typedLink)
	if err != nil {
		return Result{}, err
	}
	return a.onOrder(ctx, sale, func(tx *db.Tx, o ledger.Order, name string) (Result, error) {
		if o.Shipment == nil {
			return Result{}, Refusal(name + " is not marked as shipped.")
		}
		if link == o.Shipment.TrackingURL {
			return Result{Text: "The tracking link is unchanged."}, nil
		}
		mailed, err := a.ship(tx, sale, link)
		return Result{Changed: true, Text: "The tracking link was changed. " + mailed}, err
	})
}

// ship records a shipment and queues its mail. It returns a sentence that says whether the buyer will be mailed.
func (a Actions) ship(tx *db.Tx, sale int64, link stripe.Text) (string, error) {
	if err := a.Ledger.Ship(tx, sale, link); err != nil {
		return "", err
	}
	o, err := ledger.OrderOf(tx, sale)
	if err != nil {
		return "", err
	}
	if !slices.Contains(a.Outbox.Mails, outbox.ShippingNotice) {
		return "The buyer is not mailed, because this shop sends no shipping notices.", nil
	}
	if o.MailTo() == "" {
		return "The buyer is not mailed, because their address is not known.", nil
	}
	mails, err := outbox.MailsOf(tx, sale)
	if err != nil {
		return "", err
	}
	notice := outbox.Mail{ID: o.ShippingNoticeID(), Kind: outbox.ShippingNotice, Sale: sale}
	for _, m := range mails {
		// A notice without a link would add nothing to any earlier one.
		if m.Kind == notice.Kind && m.State == outbox.Sent && (m.ID == notice.ID || link == "") {
			return "The buyer has been mailed already, and is not mailed again.", nil
		}
		if m.ID == notice.ID {
			notice = m
		}
	}
	mailed := fmt.Sprintf("The buyer is mailed within %.0f minutes.", ShippingNoticeDelay.Minutes())
	due := tx.Now.Add(ShippingNoticeDelay)
	if notice.Seq == 0 {
		_, err := a.Outbox.Mail(tx, notice, due)
		return mailed, err
	}
	// It was queued before an undo, and has not gone out.
	return mailed, errors.Join(outbox.SettleMail(tx, notice.Seq, outbox.Owed), job.Add(tx, notice.Job(), due))
}

// Unship undoes Ship. The buyer's mail is skipped when its time comes, if it has not gone out yet.
func (a Actions) Unship(ctx context.Context, sale int64) (Result, error) {
	return a.onOrder(ctx, sale, func(tx *db.Tx, o ledger.Order, name string) (Result, error) {
		if o.Shipment == nil {
			return Result{Text: name + " is not marked as shipped."}, nil
		}
		mails, err := outbox.MailsOf(tx, sale)
		if err != nil {
			return Result{}, err
		}
		mailed := "The buyer was not mailed."
		for _, m := range mails {
			if m.Kind == outbox.ShippingNotice && m.State == outbox.Sent {
				mailed = "The buyer had been mailed already, so you may want to write to them."
			}
		}
		return Result{Changed: true, Text: name + " is no longer marked as shipped. " + mailed}, a.Ledger.Unship(tx, sale)
	})
}

// SetAside takes an order off the list of those to ship, and tells nobody.
func (a Actions) SetAside(ctx context.Context, sale int64) (Result, error) {
	return a.moveParcel(ctx, sale, ledger.ParcelSetAside, " is off the list of orders to ship. Nobody was told.")
}

// PutBack undoes SetAside.
func (a Actions) PutBack(ctx context.Context, sale int64) (Result, error) {
	return a.moveParcel(ctx, sale, ledger.ParcelWaiting, " is back on the list of orders to ship.")
}

func (a Actions) moveParcel(ctx context.Context, sale int64, to ledger.ParcelState, done string) (Result, error) {
	return a.onOrder(ctx, sale, func(tx *db.Tx, _ ledger.Order, name string) (Result, error) {
		from, err := ledger.ParcelStateOf(tx, sale)
		switch {
		case err != nil:
			return Result{}, err
		case from == ledger.NoParcel:
			return Result{Text: name + " no longer waits to be shipped."}, nil
		case from == to:
			return Result{Text: name + done}, nil
		}
		return Result{Changed: true, Text: name + done}, a.Ledger.SetAside(tx, sale, to == ledger.ParcelSetAside)
	})
}

// onOrder acts on a sale's order, whose name is words such as "The order for Ada Sample".
func (a Actions) onOrder(
	ctx context.Context,
	sale int64,
	act func(tx *db.Tx, o ledger.Order, name string) (Result, error),
) (Result, error) {
	result, err := a.write(ctx, func(tx *db.Tx) (Result, error) {
		o, err := ledger.OrderOf(tx, sale)
		if err != nil {
			return Result{}, err
		}
		buyer, err := forBuyer(tx, sale)
		if err != nil {
			return Result{}, err
		}
		return act(tx, o, "The order"+buyer)
	})
	if errors.Is(err, ledger.ErrErased) {
		return Result{}, buyerErased
	}
	return result, err
}

// trackingURL reads a link as it is pasted or typed. One that leaves out its scheme is taken for https.
func trackingURL(typed string) (stripe.Text, error) {
	link := strings.Trim(text.Line(typed), `"'<>“” `)
	if link == "" {
		return "", nil
	}
	if len(link) > maxTrackingURL {
		return "", Refusal(fmt.Sprintf("Nothing was changed: a tracking link can have at most %d characters.", maxTrackingURL))
	}
	notALink := Refusal(fmt.Sprintf("Nothing was changed: “%.200s” is not a tracking link. "+
		"Paste the address of the carrier’s page, which begins with https:// or http://.", link))
	if host, _, hasPath := strings.Cut(link, "/"); hasPath && strings.Contains(host, ".") {
		link = "https://" + link
	}
	u, err := url.Parse(link)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return "", notALink
	}
	if u.Hostname() == "" || u.User != nil || strings.Contains(link, " ") {
		return "", notALink
	}
	return stripe.Text(u.Scheme + link[len(u.Scheme):]), nil // A phone may have typed Https.
}
