package ledger

import (
	"paidonce/internal/db"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// UnmatchedPayment is money that came in with no order to put it to.
type UnmatchedPayment struct {
	Sale int64 `json:"-"`

	ID             stripe.ID   `json:"id"` // of the PaymentIntent, invoice or charge
	Reason         string      `json:"reason"`
	Total          money.Money `json:",embed"`
	AmountRefunded int64       `json:"amount_refunded"`
	PaymentIntent  stripe.ID   `json:"payment_intent"`
	Invoice        stripe.ID   `json:"invoice"`
	Customer       stripe.ID   `json:"customer"`
	Email          stripe.Text `json:"email"`
	Name           stripe.Text `json:"name"`
	Livemode       bool        `json:"livemode"`
	Created        stripe.Time `json:"created"`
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
	case intent != nil && intent.Status == stripe.Succeeded && s.Links().Invoice != "":
		payment = &intent.Object
		reason = "This payment is for an invoice that is not known to be paid in full. It joins the invoice's order once that is."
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

func insertUnmatched(tx *db.Tx, seq int64, p *UnmatchedPayment) error {
	return tx.Exec(`INSERT INTO unmatched_payments (sale, created, email_key, body) VALUES (?, ?, ?, ?)`,
		seq, p.Created, db.Null(Fold(p.Email)), db.JSON{V: p})
}

const selectUnmatched = `SELECT sale, body FROM unmatched_payments`

func unmatchedFields(p *UnmatchedPayment) []any { return []any{&p.Sale, db.JSON{V: p}} }

// UnmatchedOf returns a sale's unmatched payment, or db.ErrNotFound.
func UnmatchedOf(q db.Querier, sale int64) (UnmatchedPayment, error) {
	return db.One(q, unmatchedFields, selectUnmatched+` WHERE sale = ?`, sale)
}

// StatusOf returns the status that a sale's order has, or would have if the owner made one.
func StatusOf(q db.Querier, sale int64) (Status, error) {
	s, err := loadSale(q, sale)
	if err != nil {
		return "", err
	}
	return s.status(), nil
}

// UnmatchedPayments returns a page of unmatched payments, newest first, or
// db.ErrNotFound if page.After names none. An empty email matches all.
func UnmatchedPayments(q db.Querier, email string, page db.Page) (db.List[UnmatchedPayment], error) {
	var where db.Where
	where.Equal("email_key", Fold(email))
	return newestFirst(q, unmatchedFields, "unmatched_payments", selectUnmatched, where, page)
}
