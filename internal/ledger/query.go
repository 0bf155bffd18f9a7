package ledger

import (
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// Fold returns an address or a name as the _key columns hold it: in lower case,
// with single spaces.
func Fold[S ~string](s S) string {
	return strings.Join(strings.Fields(strings.ToLower(string(s))), " ")
}

const orderColumns = `sale, id, status, amount, amount_refunded, currency, livemode, created, fulfilled, duplicate_of,
	payment_intent, checkout_session, invoice, subscription, customer, reference, client_reference_id, email, name, details`

// SelectOrders begins a query whose rows OrderFields scans.
const SelectOrders = `SELECT ` + orderColumns + ` FROM orders`

// OrderFields lists where the columns of SelectOrders go.
func OrderFields(o *Order) []any {
	return []any{&o.Sale, &o.ID, &o.Status, &o.Total.Amount, &o.AmountRefunded, &o.Total.Currency, &o.Livemode, &o.Created, &o.Fulfilled,
		db.Text(&o.DuplicateOf), db.Text(&o.PaymentIntent), db.Text(&o.CheckoutSession), db.Text(&o.Invoice), db.Text(&o.Subscription),
		db.Text(&o.Customer), db.Text(&o.Reference), db.Text(&o.ClientReferenceID), db.Text(&o.Email), db.Text(&o.Name), db.JSON{V: &o.Details}}
}

// GetOrder returns an order by its ID or by that of any of its Stripe objects, or db.ErrNotFound.
func GetOrder(q db.Querier, id OrderID) (Order, error) {
	return db.One(q, OrderFields, SelectOrders+` WHERE sale = (SELECT sale FROM sale_ids WHERE id = ?)`, id.stripeID())
}

// OrderOf returns a sale's order, or db.ErrNotFound.
func OrderOf(q db.Querier, sale int64) (Order, error) {
	return db.One(q, OrderFields, SelectOrders+` WHERE sale = ?`, sale)
}

// Party selects by who bought. Empty fields match all.
type Party struct {
	Customer          stripe.ID
	Email             string // in any letter case
	ClientReferenceID string
}

// Match adds the party's conditions to a query of orders or subscriptions.
func (p Party) Match(where *db.Where) {
	where.Equal("customer", string(p.Customer))
	where.Equal("email_key", Fold(p.Email))
	where.Equal("client_reference_id", p.ClientReferenceID)
}

// OrderFilter selects orders. Empty fields match all.
type OrderFilter struct {
	Party
	ID              OrderID
	Status          Status
	Reference       string
	PaymentIntent   stripe.ID
	CheckoutSession stripe.ID
	Invoice         stripe.ID
	Subscription    stripe.ID
	WasPaid         bool // only orders that have been paid, whatever came after

	Sales        []int64     // unless nil, only the orders of these sales
	From, Before stripe.Time // bounds on when it was made
}

// Orders returns a page of orders, newest first, or db.ErrNotFound if page.After names none.
func Orders(q db.Querier, f OrderFilter, page db.Page) (db.List[Order], error) {
	var where db.Where
	f.Match(&where)
	where.Equal("reference", f.Reference)
	where.Equal("payment_intent", string(f.PaymentIntent))
	where.Equal("checkout_session", string(f.CheckoutSession))
	where.Equal("invoice", string(f.Invoice))
	where.Equal("subscription", string(f.Subscription))
	if f.ID != "" {
		where.Add("sale = (SELECT sale FROM sale_ids WHERE id = ?)", f.ID.stripeID())
	}
	if f.Sales != nil {
		where.Add("sale IN (SELECT value FROM json_each(?))", db.JSON{V: f.Sales})
	}
	// The index on status leaves paid orders out, and any other filter is narrower.
	if f.Status != "" && f.Status != Paid && len(where.Args) == 0 {
		where.Add("status <> 'paid'")
	}
	where.Equal("status", string(f.Status))
	if f.WasPaid {
		where.Add("status NOT IN ('pending', 'failed', 'canceled')")
	}
	if f.From != 0 {
		where.Add("created >= ?", f.From)
	}
	if f.Before != 0 && page.After == "" { // later pages must seek by their cursor, the tighter bound
		where.Add("created < ?", f.Before)
	}
	page.After = string(OrderID(page.After).stripeID())
	return newestFirst(q, OrderFields, "orders", SelectOrders, where, page)
}

// newestFirst pages through a table that has a row for some sales.
func newestFirst[T any](q db.Querier, fields func(*T) []any, table, selectFrom string, where db.Where, page db.Page) (db.List[T], error) {
	if page.After != "" {
		last, err := db.One(q, func(at *[2]int64) []any { return []any{&at[0], &at[1]} },
			`SELECT created, sale FROM `+table+` WHERE sale = (SELECT sale FROM sale_ids WHERE id = ?)`, page.After)
		if err != nil {
			return db.List[T]{}, err
		}
		where.Add("(created, sale) < (?, ?)", last[0], last[1])
	}
	return db.Paged(q, fields, selectFrom, where, "created DESC, sale DESC", page)
}
