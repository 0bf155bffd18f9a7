package ledger

// This file is the ledger's rules: what is an order, what its status is, and
// what it says. Each is a pure function of a sale's facts, so the order in which
// events arrived cannot matter. messages.go has what each change owes.

import (
	"cmp"
	"maps"
	"slices"

	"paidonce/internal/stripe"
)

// isOrder reports whether the sale is an order: a completed Checkout Session, an
// invoice that was paid or failed to be paid, or a PaymentIntent that carries
// metadata.order_id. Once the shop has been told of an order, it stays one.
func (s *sale) isOrder() bool {
	if s.session() != nil || s.Owner.Adopted || s.Notified.PaidAs != "" || s.Notified.Failed {
		return true
	}
	if slices.ContainsFunc(s.Intents, func(i *stripe.Intent) bool { return i.Reference() != "" && (attempted(i) || s.hasFailed()) }) {
		return true
	}
	return s.invoice() != nil && (s.hasFailed() || s.settled() && !s.unplacedInvoice())
}

func attempted(i *stripe.Intent) bool {
	return i.Declined || slices.Contains([]stripe.Status{stripe.Processing, stripe.RequiresCapture, stripe.Succeeded, stripe.Canceled}, i.Status)
}

// unplacedInvoice reports whether the sale is an invoice that may yet turn out to
// belong to a Checkout Session: it bills no subscription, and its payload names no payment.
func (s *sale) unplacedInvoice() bool {
	i := s.invoice()
	return i != nil && i.Subscription == "" && !i.AsOf.Fetched &&
		s.session() == nil && len(s.Payments) == 0 && s.Intent() == "" && i.Links.Charge == ""
}

// orderID derives from Stripe's IDs, so that a rebuilt database repeats it. It
// is fixed once order.paid has carried it.
func (s *sale) orderID() OrderID {
	links := s.Links()
	from := links.Begins
	if i := s.invoice(); i != nil && i.Subscription != "" {
		from = cmp.Or(from, i.ID)
	}
	from = cmp.Or(from, links.Intent, links.Invoice, s.sessionID(), links.Charge)
	return cmp.Or(s.Notified.PaidAs, OrderID(orderPrefix+from))
}

// status ranks what has happened to an order, the most pressing first.
func (s *sale) status() Status {
	settled := s.settled()
	switch {
	case slices.ContainsFunc(s.Disputes, func(d *stripe.Dispute) bool { return !d.Closed() }):
		return Disputed
	case slices.ContainsFunc(s.Disputes, func(d *stripe.Dispute) bool { return d.Status == stripe.Lost }):
		return ChargedBack
	case settled && s.refunded() > 0 && s.refunded() >= s.total().Amount:
		return Refunded
	case settled && s.DuplicateOf != "" && !s.Owner.Fulfil:
		return Duplicate
	case settled:
		return Paid
	case s.abandoned():
		return Canceled
	case s.hasFailed() && !s.retrying():
		return Failed
	}
	return Pending
}

// settled reports whether the sale was paid, or had nothing to pay. No later state undoes that.
func (s *sale) settled() bool {
	if session := s.session(); session != nil && session.Settled && !s.onlyAuthorised() {
		return true
	}
	if i := s.invoice(); i != nil {
		// An invoice can be paid in parts.
		return i.Status == stripe.Paid || s.received() >= max(i.Total.Amount, 1)
	}
	return s.received() > 0
}

// onlyAuthorised reports whether a read from Stripe shows that the card was not
// captured. A Checkout Session can call itself paid all the same.
func (s *sale) onlyAuthorised() bool {
	i := s.intent()
	return i != nil && i.AsOf.Fetched && (i.Status == stripe.RequiresCapture || i.Status == stripe.Canceled)
}

// received is the money that came in. Intents, charges and invoice payments all
// tell of the same money, and any of them may be yet to arrive.
func (s *sale) received() int64 {
	return max(
		sum(s.Intents, func(i *stripe.Intent) int64 { return i.Received }),
		sum(s.Charges, func(c *stripe.Charge) int64 { return c.Captured }),
		sum(s.Payments, func(p *stripe.InvoicePayment) int64 { return p.Total.Amount }))
}

func (s *sale) abandoned() bool {
	if i := s.invoice(); i != nil {
		return i.Status == stripe.Void
	}
	i := s.intent()
	return i != nil && i.Status == stripe.Canceled
}

// hasFailed reports whether any attempt to pay has failed, whatever came after.
func (s *sale) hasFailed() bool {
	if i := s.invoice(); i != nil && i.Attempts > 0 && (i.Status == stripe.Void || i.Status == stripe.Uncollectible) {
		return true
	}
	return s.EventsSeen.FailedAt != 0 || slices.ContainsFunc(s.Intents, func(i *stripe.Intent) bool { return i.Declined })
}

// retrying reports whether a payment is under way that began after the last failure.
func (s *sale) retrying() bool {
	return slices.ContainsFunc(s.Intents, func(i *stripe.Intent) bool {
		return i.Status == stripe.RequiresCapture ||
			i.Status == stripe.Processing && (i.AsOf.Fetched || i.AsOf.Time() > s.EventsSeen.FailedAt)
	})
}

// refunded is the total of the refunds that have not failed.
func (s *sale) refunded() int64 {
	if !s.settled() {
		return 0 // releasing a card's authorisation can be booked as a refund
	}
	total := sum(s.Refunds, func(r *stripe.Refund) int64 { return when(!r.Undone(), r.Total.Amount) })
	total = max(total, sum(s.Charges, s.refundedOf))
	// Stripe may have booked the uncaptured remainder as a refund. It must have, if
	// the total is more than the buyer paid.
	if s.EventsSeen.Remainder == remainderRefunded || s.EventsSeen.Remainder == remainderPresumedRefunded || total > s.received() {
		total -= uncaptured(&s.Objects)
	}
	return max(total, 0)
}

// refundedOf returns a charge's own refunded total, adjusted for the refunds that
// were made or failed after the charge's state. Without a key that total matters,
// because it covers refunds whose own events have not come and may never come.
// A read from Stripe lists every refund, so the total is then not needed.
func (s *sale) refundedOf(c *stripe.Charge) int64 {
	if c.AsOf.Fetched && len(s.Refunds) > 0 {
		return 0
	}
	counted := c.AsOf.Time()
	return c.Refunded + sum(s.Refunds, func(r *stripe.Refund) int64 {
		switch {
		case len(s.Charges) > 1 && r.Links.Charge != c.ID:
		case !r.Undone() && r.Created > counted:
			return r.Total.Amount
		case r.Undone() && r.Created <= counted && r.AsOf.Time() >= counted:
			return -r.Total.Amount
		}
		return 0
	})
}

// uncaptured is the part of an authorised amount that the shop let go.
func uncaptured(o *stripe.Objects) int64 {
	return max(
		sum(o.Intents, func(i *stripe.Intent) int64 { return when(i.Received > 0, i.Total.Amount-i.Received) }),
		sum(o.Charges, func(c *stripe.Charge) int64 { return when(c.Captured > 0, c.Total.Amount-c.Captured) }))
}

// reference is the shop's own name for the sale. An invoice's metadata does not
// count: a subscription can copy its own to every renewal.
func (s *sale) reference() (reference stripe.Text) {
	if session := s.session(); session != nil {
		reference = session.Reference()
	}
	for _, i := range s.Intents {
		reference = cmp.Or(reference, i.Reference())
	}
	return reference
}

// order returns the sale's order, or nil if it has none.
func (s *sale) order() *Order {
	if !s.isOrder() {
		return nil
	}
	links, buyer := s.Links(), s.buyer()
	o := &Order{
		Sale: s.seq, ID: s.orderID(), Status: s.status(), Livemode: s.Livemode, Created: s.principal().Created,
		Total: s.total(), AmountRefunded: s.refunded(), Fulfilled: s.Notified.PaidAs != "", DuplicateOf: s.DuplicateOf,
		Email: buyer.Email, Name: buyer.Name, Customer: buyer.Customer, Reference: s.reference(),
		PaymentIntent: links.Intent, Invoice: links.Invoice, Subscription: links.Begins,
	}
	if i := s.invoice(); i != nil {
		o.Subscription = cmp.Or(o.Subscription, i.Subscription)
		o.Items, o.BillingReason, o.PeriodEnd, o.Proration = i.Items, i.Reason, i.PeriodEnd, i.Proration
	}
	if session := s.session(); session != nil {
		o.CheckoutSession, o.ClientReferenceID = session.ID, session.ClientReferenceID
		if len(session.Items) > 0 {
			o.Items = session.Items
		}
	}
	// Backwards, so that the session has the last word, then the invoice.
	described := stripe.Objects{Sessions: s.Sessions, Invoices: s.Invoices, Intents: s.Intents, Charges: s.Charges}
	o.Metadata = stripe.Metadata{}
	for _, object := range slices.Backward(described.All()) {
		o.Shipping = cmp.Or(object.Shipping, o.Shipping)
		maps.Copy(o.Metadata, object.Metadata)
	}
	for _, r := range s.Refunds {
		o.Refunds = append(o.Refunds, Refund{r.ID, r.Status, r.Total, r.Created})
	}
	for _, d := range s.Disputes {
		o.Disputes = append(o.Disputes, Dispute{d.ID, d.Status, d.Total, d.Reason, d.DueBy, d.Created})
	}
	return o
}

// unmatched returns the money that came in with no order to put it to, or nil.
func (s *sale) unmatched() *UnmatchedPayment {
	if s.isOrder() {
		return nil
	}
	var payment *stripe.Object
	var reason string
	switch intent := s.intent(); {
	case s.unplacedInvoice() && s.settled():
		payment = &s.invoice().Object
		reason = "This paid invoice names no payment, so it may belong to a Checkout Session. " +
			"It becomes an order when that session or an invoice_payment.paid event arrives."
	case intent != nil && intent.Status == stripe.Succeeded:
		payment = &intent.Object
		reason = "This payment names no order: it has no metadata.order_id, and no completed Checkout Session or paid invoice names it so far."
	case s.Intent() == "" && s.Links().Invoice == "" && s.received() > 0 && len(s.Charges) > 0:
		payment = &s.Charges[0].Object
		reason = "This charge was made without a PaymentIntent, and no invoice names it."
	default:
		return nil
	}
	buyer := s.buyer()
	return &UnmatchedPayment{Sale: s.seq, ID: payment.ID, Reason: reason, Total: s.total(), AmountRefunded: s.refunded(),
		PaymentIntent: s.Intent(), Invoice: s.Links().Invoice, Customer: buyer.Customer, Email: buyer.Email, Name: buyer.Name,
		Livemode: s.Livemode, Created: payment.Created}
}

// subscription returns the subscription that this sale began, or nil.
func (s *sale) subscription() *Subscription {
	state := s.Subscription()
	if state == nil {
		return nil
	}
	sub := &Subscription{Sale: s.seq, ID: state.ID, Status: state.Status, Customer: state.Buyer.Customer, Email: s.buyer().Email,
		Items: state.Items, Currency: state.Total.Currency, CurrentPeriodStart: state.PeriodStart, CurrentPeriodEnd: state.PeriodEnd,
		CancelAt: state.CancelAt, EndedAt: state.EndedAt, Metadata: state.Metadata, Livemode: s.Livemode, Created: state.Created}
	if len(state.Items) > 0 {
		sub.Plan, sub.Quantity = state.Items[0].Plan, state.Items[0].Quantity
	}
	if state.Status == stripe.PastDue {
		sub.PastDueSince = state.Since
	}
	if session := s.session(); session != nil {
		sub.ClientReferenceID = session.ClientReferenceID
	}
	return sub
}

func sum[T any](list []T, amount func(T) int64) (total int64) {
	for _, v := range list {
		total += amount(v)
	}
	return total
}

func when(condition bool, amount int64) int64 {
	if condition {
		return amount
	}
	return 0
}
