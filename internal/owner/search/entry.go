package search

import (
	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// An entry is what the ledger holds of a sale that a search looks at.
type entry struct {
	sale    int64
	listed  bool // it has a row in one of the lists, and so can be shown as a match
	objects stripe.Objects

	// An order and a subscription may have their buyer from the customer, and not from the sale's own objects.
	order        stripe.Buyer
	subscription stripe.Buyer
	corrected    stripe.Buyer // the address that the owner has the order's mails go to
	licenses     []struct {
		Key string `json:"key"`
	}
}

const selectEntries = `SELECT seq, facts, o.name, o.email, s.body ->> 'name', s.body ->> 'email',
		o.details ->> 'corrected_email',
		coalesce(o.details -> '$.benefits.licenses', s.body -> '$.benefits.licenses', '[]'),
		coalesce(o.sale, s.sale, (SELECT sale FROM unmatched_payments WHERE sale = seq),
			(SELECT sale FROM other_sales WHERE sale = seq)) IS NOT NULL
	FROM sales LEFT JOIN orders o ON o.sale = seq LEFT JOIN subscriptions s ON s.sale = seq
	WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq`

// readEntries returns the entries of some sales, oldest first.
func readEntries(q db.Querier, sales []int64) ([]entry, error) {
	entries, err := db.All(q, func(e *entry) []any {
		return []any{&e.sale, db.JSON{V: &e.objects}, db.Text(&e.order.Name), db.Text(&e.order.Email),
			db.Text(&e.subscription.Name), db.Text(&e.subscription.Email), db.Text(&e.corrected.Email),
			db.JSON{V: &e.licenses}, &e.listed}
	}, selectEntries, db.JSON{V: sales})
	return entries, db.Wrap(err, "read the sales to search")
}

func (e *entry) words() (w words) {
	if !e.listed {
		return nil
	}
	// Most of a sale's objects name the same buyer.
	buyers := map[stripe.Buyer]bool{e.order: true, e.subscription: true, e.corrected: true}
	for _, object := range e.objects.All() {
		buyers[stripe.Buyer{Name: object.Buyer.Name, Email: object.Buyer.Email}] = true
		if object.Shipping != nil {
			buyers[stripe.Buyer{Name: object.Shipping.Name}] = true
		}
	}
	for buyer := range buyers {
		w.addName(string(buyer.Name))
		w.addEmail(string(buyer.Email))
	}
	for _, invoice := range e.objects.Invoices {
		w.addCode(string(invoice.Number))
	}
	for _, note := range e.objects.CreditNotes {
		w.addCode(string(note.Number))
	}
	for _, license := range e.licenses {
		w.addCode(license.Key)
	}
	return w
}
