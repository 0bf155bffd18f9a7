package ledger

// Without a key a sale arrives in pieces. This file says when order.paid waits
// for the next piece, which is only when Stripe is sure to send it and it could
// change the answer. A wait that lasts is shown to the owner, who can end it.

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// A companion is the event that an order waits for.
type companion int

const (
	noCompanion companion = iota
	thePayment            // or, for a subscription, its first invoice
	theSession
	theLink // between an invoice and its payment
)

// String names the companion for the owner.
func (c companion) String() string {
	return map[companion]string{
		thePayment: "the event about its payment, which says whose sale it is and whether it repeats another",
		theSession: "a checkout.session.completed, which says whether it repeats another order",
		theLink:    "an invoice_payment.paid, which says whether a payment and an invoice are the same money",
	}[c]
}

// referenceOnPayment is the habit of putting order_id on a Checkout's PaymentIntent, and not on its session.
const referenceOnPayment = "reference_on_payment"

// readyToFulfil reports whether a paid order that waits for no companion can have
// its order.paid. That needs an event that reports the payment, or the owner's word.
func (s *sale) readyToFulfil() bool {
	checkingOut := slices.ContainsFunc(s.Sessions, func(s *stripe.Session) bool { return s.Status == stripe.Open })
	paymentUnnamed := s.unplacedInvoice() && s.invoice().Collected > 0
	reported := s.EventsSeen.Paid && !checkingOut && !paymentUnnamed
	return s.Owner.Fulfil || !s.LeftToOwner && (reported || s.Owner.Adopted)
}

// findCompanion sets what the order waits for, unless checkDuplicate has. An order that
// waits has no message of any kind, since it may yet turn out to be another app's or another order.
func (c *change) findCompanion(o *Order) (err error) {
	if o.Fulfilled || c.sale.Owner.Fulfil {
		c.waitsFor = noCompanion
		return nil
	}
	if c.waitsFor == noCompanion {
		c.waitsFor, err = c.awaitedPayment()
	}
	if err == nil && c.waitsFor == noCompanion && c.sale.settled() {
		c.waitsFor, err = c.awaitedLink()
	}
	return err
}

// awaitedPayment makes a Checkout Session wait for the objects that it names. They
// may hold its reference or another app's mark, which a session's payload lacks.
func (c *change) awaitedPayment() (companion, error) {
	s, session := c.sale, c.sale.session()
	if session == nil || session.AsOf.Fetched || s.Marks.Requested {
		return noCompanion, nil
	}
	paymentToCome := session.Links.Intent != "" && len(s.Intents)+len(s.Charges) == 0
	subscriptionToCome := session.Links.Begins != "" && len(s.Invoices)+len(s.Subscriptions) == 0
	if !paymentToCome && !subscriptionToCome {
		return noCompanion, nil
	}
	itemsMatter := slices.ContainsFunc(c.Ignore, func(entry string) bool { return !strings.HasPrefix(entry, "plink_") })
	if subscriptionToCome && itemsMatter {
		return thePayment, nil
	}
	referenceToCome := paymentToCome && session.Reference() == "" && s.settled()
	matters, err := db.Value[bool](c.tx, `SELECT EXISTS (SELECT 1 FROM sources WHERE decision <> 'accepted')
		OR ? AND EXISTS (SELECT 1 FROM habits WHERE name = ?)`, referenceToCome, referenceOnPayment)
	if !matters {
		return noCompanion, db.Wrap(err, "read how the account is used")
	}
	return thePayment, nil
}

// showsReferenceOnPayment reports whether the sale is an example of that habit.
func (s *sale) showsReferenceOnPayment() bool {
	session := s.session()
	return s.ours() && session != nil && session.Reference() == "" && s.reference() != ""
}

// learnHabits records what the sale has newly shown of how the shop uses Stripe.
func (c *change) learnHabits() error {
	if !c.after.bearing.referenceOnPayment || c.before.bearing.referenceOnPayment && !c.rebuilding {
		return nil
	}
	err := c.tx.Exec(`INSERT INTO habits (name) VALUES (?) ON CONFLICT DO NOTHING`, referenceOnPayment)
	return db.Wrap(err, "record where the shop puts order_id")
}

// awaitedLink makes an order wait if one that has had order.paid could be the
// same money. From basil on, an invoice and its payment do not name each other.
func (c *change) awaitedLink() (companion, error) {
	s := c.sale
	customer, payment := s.buyer().Customer, s.loosePayment()
	var candidates string
	switch {
	case customer == "": // an invoice always has one
		return noCompanion, nil
	case payment != nil && !payment.AsOf.Fetched:
		if invoiceNamedBy(payment) != "" && !s.Owner.Adopted {
			return theLink, nil
		}
		candidates = `invoice IS NOT NULL OR subscription IS NOT NULL`
	case s.unexplained() > 0 && !s.principal().AsOf.Fetched:
		candidates = `payment_intent IS NOT NULL AND checkout_session IS NULL AND subscription IS NULL`
	default:
		return noCompanion, nil
	}

	// The two are paid at the same moment, so the other is among the customer's latest orders.
	seqs, err := db.All(c.tx, db.Self[int64], `SELECT sale FROM (SELECT sale, fulfilled, invoice, subscription, payment_intent,
		checkout_session FROM orders WHERE customer = ? ORDER BY created DESC LIMIT 100)
		WHERE fulfilled AND sale <> ? AND (`+candidates+`)`, customer, s.seq)
	if err != nil {
		return noCompanion, db.Wrap(err, "list the customer's orders")
	}
	for _, seq := range seqs {
		other, err := loadSale(c.tx, seq)
		if err != nil {
			return noCompanion, err
		}
		if couldPay(s, other) || couldPay(other, s) {
			c.watch(orderKey(other.orderID()))
			return theLink, nil
		}
	}
	return noCompanion, nil
}

// loosePayment returns the sale's PaymentIntent if no session or invoice is known to go with it, and else nil.
func (s *sale) loosePayment() *stripe.Intent {
	if len(s.Sessions)+len(s.Invoices) > 0 {
		return nil
	}
	return s.intent()
}

var invoiceID = regexp.MustCompile(`^in_[0-9A-Za-z]+$`)

// invoiceNamedBy returns the invoice that a payment says it is for, or "". It is
// only a hint, because a shop can set order_reference too.
func invoiceNamedBy(i *stripe.Intent) stripe.ID {
	if !invoiceID.MatchString(string(i.OrderReference)) {
		return ""
	}
	return stripe.ID(i.OrderReference)
}

// unexplained is how much was paid for the sale's invoice by payments that are not known to be its own.
func (s *sale) unexplained() int64 {
	var paid int64
	if i := s.invoice(); i != nil {
		paid = i.Collected
	} else if session := s.session(); session != nil && session.Links.Begins != "" {
		paid = session.Total.Amount
	}
	if links := s.Links(); len(s.Payments) == 0 && (links.Intent != "" || links.Charge != "") {
		return 0 // before basil, the invoice names its one payment
	}
	return max(paid-s.received(), 0)
}

// couldPay reports whether one sale could be the payment of another's invoice. They have the same customer.
func couldPay(payer, billed *sale) bool {
	const sameTime = 24 * 60 * 60 // seconds
	payment := payer.loosePayment()
	if payment == nil || billed.unexplained() == 0 {
		return false
	}
	named, invoice := cmp.Or(payer.Links().Invoice, invoiceNamedBy(payment)), billed.Links().Invoice
	if named != "" && invoice != "" {
		return named == invoice
	}
	bill := billed.principal()
	gap := paidAbout(&payment.Object) - paidAbout(bill)
	return bill.Total.Currency.Of(billed.unexplained()) == payment.Total && max(gap, -gap) <= sameTime
}

// paidAbout is when an object was paid, or else the time of the state that shows it paid.
func paidAbout(o *stripe.Object) stripe.Time { return cmp.Or(o.When.Paid, o.AsOf.Time()) }
