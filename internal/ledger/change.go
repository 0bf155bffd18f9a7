package ledger

import (
	"cmp"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// change is one sale being changed in one transaction.
type change struct {
	*Ledger
	tx    *db.Tx
	sale  *sale
	event *stripe.Event // nil if no event is behind it

	silent     bool    // nobody is told of it
	rebuilding bool    // it only derives the sale afresh
	keepID     OrderID // if set, the order has this ID whatever the rules would give it

	telling telling // who hears of it; if it is empty, silent and rebuilding say
	reread  bool    // its states come only from payloads that were read before

	dependedOn []dependency // what the sale depended on before

	others

	benefits      Benefits     // all that the sale gives
	benefitsEnded bool         // it gave something, and now gives nothing
	edited        []dependency // the declarations that this change shows an edit of

	unlisted []stripe.ID // the IDs that sale_ids does not hold yet
	before   view        // zero for a new sale
	after    view
	messages []message
	mails    []mail
}

// view is what is derived from a sale. Each part may be nil.
type view struct {
	order        *Order
	subscription *Subscription
	unmatched    *UnmatchedPayment
	other        *OtherSale // if it is set, no other part is

	bearing   bearing // on other sales
	inquiries []stripe.ID

	bill    *bill        // for its subscription
	bequest inheritance  // to its subscription's later orders
	terms   stripe.Terms // of its subscription, if the app was last told before an upgrade
}

func (s *sale) view() view {
	if !s.ours() {
		return view{other: s.otherSale(), bearing: s.bearing(nil)}
	}
	v := view{order: s.order(), subscription: s.subscription(), unmatched: s.unmatched(), bequest: s.bequest()}
	v.bill = s.bill(v.order)
	v.bearing, v.inquiries = s.bearing(v.order), s.inquiries()
	if v.subscription != nil && s.Notified.Terms != "" {
		v.terms = s.Subscription().Terms()
	}
	return v
}

// merge adds new states to the sale that was gathered, and commits the change.
// seen is all that they came from, which adds to what is known of prices, customers and pauses.
func (c *change) merge(objects *stripe.Objects, seen ...*stripe.Objects) (Result, error) {
	// The stored states may be older than the catalogue, and have a lookup key that the new ones have lost.
	seen = append([]*stripe.Objects{&c.sale.Objects}, seen...)
	changed, err := remember(c.tx, seen...)
	if err != nil {
		return Result{}, err
	}
	for _, states := range seen {
		c.sale.notePauses(states)
	}

	knownEmail := c.sale.buyer().Email
	chargesSaid := c.sale.chargesRefunded()
	c.sale.Merge(objects)
	c.sale.noteRefunds(chargesSaid)
	if err := c.checkErased(knownEmail); err != nil {
		return Result{}, err
	}
	if err := c.commit(); err != nil {
		return Result{}, err
	}
	if err := c.refreshAll(c.tx, changed, c.telling.onward()); err != nil {
		return Result{}, err
	}
	return Result{Sale: c.sale.seq, Outcome: c.outcome(), Erased: c.sale.Owner.Erased}, nil
}

// commit derives what the sale now is and what it owes, and writes all of that.
func (c *change) commit() error {
	s, isNew := c.sale, c.sale.seq == 0
	c.telling = cmp.Or(c.telling, c.impliedTelling())
	s.Marks = s.Marks.merge(marksOn(&s.Objects))
	if s.Owner.Erased {
		s.Objects = stripe.Erased(s.Objects)
		s.Owner = stripe.Erased(s.Owner)
		if err := eraseMessages(c.tx, s.seq); err != nil {
			return err
		}
	}
	for _, step := range []func() error{c.readBeginning, c.screen, c.checkDuplicate, c.readContext} {
		if err := step(); err != nil {
			return err
		}
	}
	c.after = s.view()
	if o := c.after.order; o != nil {
		o.ID = cmp.Or(s.Notified.PaidAs, c.keepID, o.ID)
		c.skipOldParticulars(o)
		if err := c.followPlan(o); err != nil {
			return err
		}
		if err := c.oweForOrder(o); err != nil {
			return err
		}
		c.followInheritance(o)
	}
	if err := c.deriveBenefits(); err != nil {
		return err
	}
	if err := c.linkPage(); err != nil {
		return err
	}
	subscriptionChanged := c.oweSubscription()
	if err := c.findTwins(); err != nil {
		return err
	}
	c.keepWatching()

	if err := c.save(); err != nil {
		return err
	}
	if err := c.timeReceipt(); err != nil {
		return err
	}
	if err := c.post(); err != nil {
		return err
	}
	if subscriptionChanged {
		if err := c.tellSubscription(); err != nil {
			return err
		}
	}
	if err := c.scheduleAccess(); err != nil {
		return err
	}
	if err := c.alertOwner(isNew); err != nil {
		return err
	}
	if err := c.grant(); err != nil {
		return err
	}
	if err := c.passOn(); err != nil {
		return err
	}
	return c.tellOthers()
}
