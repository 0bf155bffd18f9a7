package ledger

import (
	"fmt"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// A likeness says whether two orders with one reference are the same purchase.
type likeness int

const (
	samePurchase   likeness = iota
	otherPurchase           // they are different buyers' orders through a Payment Link
	likenessUnsure          // a Checkout Session that is yet to arrive will tell
)

// compare says whether two sales with one reference are the same purchase. A
// Payment Link gives its metadata to every buyer, so there the buyer decides.
func compare(a, b *sale) likeness {
	mayBeLinked := func(s *sale) bool { return s.paymentLink() != "" || s.mayGetSession() }
	if a.paymentLink() == "" && b.paymentLink() == "" || !mayBeLinked(a) || !mayBeLinked(b) {
		return samePurchase
	}
	x, y := a.buyer(), b.buyer()
	switch {
	case x.Email != "" && Fold(x.Email) == Fold(y.Email), x.Customer != "" && x.Customer == y.Customer:
		return samePurchase
	case a.mayGetSession() || b.mayGetSession():
		return likenessUnsure
	}
	return otherPurchase
}

// mayGetSession reports whether a Checkout Session may yet name the sale's payment.
func (s *sale) mayGetSession() bool {
	i := s.intent()
	return i != nil && len(s.Sessions) == 0 && s.Links().Invoice == "" && !i.AsOf.Fetched
}

// checkDuplicate marks an order that is paid although the same purchase has had
// order.paid. It takes the mark away if later facts show that it was wrong.
func (c *change) checkDuplicate() error {
	s, reference := c.sale, c.sale.reference()
	if !s.ours() || !s.settled() {
		return nil
	}
	if s.DuplicateOf != "" {
		if err := c.reviewDuplicate(); err != nil || s.DuplicateOf != "" {
			return err
		}
	} else if c.checkedBefore(reference) {
		return nil
	}
	if reference == "" {
		return nil
	}

	earlier, err := c.fulfilledWith(reference, `reference = ?1`, reference)
	if err != nil || earlier == nil {
		return err
	}
	switch compare(s, earlier) {
	case likenessUnsure:
		c.waitsFor = theSession
		c.watch(orderKey(earlier.orderID()))
		return nil
	case otherPurchase:
		if earlier, err = c.sameBuyerWith(reference); err != nil || earlier == nil {
			return err
		}
	case samePurchase:
	}
	s.DuplicateOf, c.original = earlier.orderID(), earlier
	c.watch(orderKey(s.DuplicateOf))
	return nil
}

// reviewDuplicate loads the sale that this one repeats, and lifts the mark if
// that has turned out to be another app's or another buyer's.
func (c *change) reviewDuplicate() error {
	s := c.sale
	original, err := saleWith(c.tx, s.DuplicateOf.stripeID())
	if err != nil || original == nil {
		return err
	}
	erased := s.Owner.Erased || original.Owner.Erased // their buyers can no longer be compared
	if original.ours() && (erased || compare(s, original) != otherPurchase) {
		c.original = original
		c.watch(orderKey(s.DuplicateOf))
		return nil
	}
	s.DuplicateOf = ""
	// A rebuild sends nothing, and the owner may long since have dealt with the order by hand.
	s.LeftToOwner = c.silent
	return nil
}

// sameBuyerWith returns the buyer's own fulfilled sale with a reference, or nil.
func (c *change) sameBuyerWith(reference stripe.Text) (*sale, error) {
	buyer := c.sale.buyer()
	earlier, err := c.fulfilledWith(reference, `email_key = ?1`, Fold(buyer.Email))
	if err != nil || earlier != nil {
		return earlier, err
	}
	return c.fulfilledWith(reference, `customer = ?1`, buyer.Customer)
}

// fulfilledWith returns the first other sale with a reference that has had
// order.paid and meets a condition, or nil. The condition's index is the one used.
func (c *change) fulfilledWith(reference stripe.Text, condition string, value any) (*sale, error) {
	seq, err := db.Maybe(db.Value[int64](c.tx, `SELECT sale FROM orders WHERE `+condition+`
		AND +reference = ?2 AND fulfilled AND sale <> ?3 ORDER BY created LIMIT 1`, value, string(reference), c.sale.seq))
	if seq == nil {
		return nil, db.Wrap(err, "look for an earlier order with the same reference")
	}
	return loadSale(c.tx, *seq)
}

// checkedBefore reports whether the order has passed checkDuplicate under this
// reference for good. Checking it again would compare it with orders that came
// after it, and mark the first payment as a duplicate of the second.
func (c *change) checkedBefore(reference stripe.Text) bool {
	before := c.before.order
	if before == nil || before.Reference != reference {
		return false
	}
	return c.sale.Notified.PaidAs != "" || c.rebuilding && before.Status.WasPaid()
}

// duplicateAdvice says what the owner should do about a second payment, or "" if nothing is left to do.
func (c *change) duplicateAdvice() string {
	s, o := c.sale, c.after.order
	if c.original == nil || s.Owner.Fulfil {
		return ""
	}
	original := c.original.order()
	paidTwice := fmt.Sprintf("A buyer paid %s a second time for the same purchase.", o.Total)
	var cancel string
	// If the first subscription has been stopped, the owner may mean to keep the second.
	firstStopped := c.original.Subscription() != nil && !renews(c.original.Subscription())
	if renews(s.Subscription()) && (!firstStopped || o.Status != Duplicate) {
		cancel = fmt.Sprintf(" The second subscription, %s, is still live: cancel it at Stripe, or it will bill them again.",
			o.Subscription)
	}
	firstReturned := original.Status == Refunded || original.Status == ChargedBack

	switch {
	case o.Status != Duplicate && cancel == "", firstReturned && o.Fulfilled && cancel == "":
		return ""
	case o.Status != Duplicate:
		return paidTwice + cancel
	case firstReturned && !o.Fulfilled:
		return paidTwice + " The first payment has been refunded, so this is the only one that you hold. " +
			"Keep it, and fulfil this order if the buyer still lacks the goods." + cancel
	case o.Fulfilled:
		return paidTwice + " Both were fulfilled, because Stripe linked them only afterwards. " +
			"Stop one delivery and refund this payment, or let the buyer keep both." + cancel
	case o.Total != original.Total:
		return fmt.Sprintf("A buyer paid %s under the same reference as %s, which was %s. The amounts differ, so this may be "+
			"the rest of the price or another purchase. Check what it was for, and fulfil it if it is owed.%s",
			o.Total, original.ID, original.Total, cancel)
	case original.AmountRefunded > 0:
		return fmt.Sprintf("%s Of the first payment, %s has been refunded. Allow for that if you refund this one, or fulfil it too.%s",
			paidTwice, o.Total.Currency.Of(original.AmountRefunded), cancel)
	}
	return paidTwice + " Refund this payment at Stripe, or fulfil it too." + cancel
}

// DuplicatesOf returns the sales of the first few orders that are held as duplicates of a sale's order.
func DuplicatesOf(q db.Querier, sale int64) ([]int64, error) {
	sales, err := db.All(q, db.Self[int64], `SELECT sale FROM orders WHERE status <> 'paid' AND status = 'duplicate'
		AND duplicate_of = (SELECT id FROM orders WHERE sale = ?) ORDER BY created LIMIT 5`, sale)
	return sales, db.Wrap(err, "list the duplicates of sale %d", sale)
}

// renews reports whether a subscription is live and will bill again. It may be nil.
func renews(s *stripe.Subscription) bool {
	return s != nil && s.CancelAt == 0 && (s.Status == stripe.Active || s.Status == stripe.Trialing || s.Status == stripe.PastDue)
}
