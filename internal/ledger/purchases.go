package ledger

import (
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// maxPurchasesRead bounds the work for an address that has very many orders.
const maxPurchasesRead = 1000

// PurchasesOf returns the paid orders whose mail goes to an address, newest first.
// Of a subscription it returns only the first order and the newest.
func PurchasesOf(q db.Querier, address string) (purchases []Order, err error) {
	orders, err := db.All(q, OrderFields, SelectOrders+` WHERE sale IN (
		SELECT * FROM (SELECT sale FROM orders WHERE email_key = ?1 ORDER BY created DESC LIMIT ?2)
		UNION SELECT sale FROM corrected_emails WHERE email_key = ?1)
		ORDER BY created DESC, sale DESC`, Fold(address), maxPurchasesRead)
	if err != nil {
		return nil, db.Wrap(err, "read the orders of an address")
	}
	listed := map[stripe.ID]bool{}
	for _, o := range orders {
		if !o.Status.WasPaid() || mailboxOf(string(o.MailTo())) != mailboxOf(address) {
			continue
		}
		renewal := o.Subscription != "" && o.CheckoutSession == "" && o.BillingReason != "subscription_create"
		if !renewal || !listed[o.Subscription] {
			purchases = append(purchases, o)
		}
		listed[o.Subscription] = true
	}
	return purchases, nil
}

// saveCorrectedEmail lets PurchasesOf find an order by the address that the owner gave it.
func saveCorrectedEmail(tx *db.Tx, o *Order) error {
	if o.CorrectedEmail == "" {
		return nil
	}
	err := tx.Exec(`INSERT INTO corrected_emails (sale, email_key) VALUES (?, ?)`, o.Sale, Fold(o.CorrectedEmail))
	return db.Wrap(err, "save the corrected address of order %s", o.ID)
}

// mailboxOf ignores the case of ASCII letters only. Fold also makes a k of the Kelvin sign and an
// i of the Turkish İ, and an address that is written with those can be somebody else's.
func mailboxOf(address string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, strings.TrimSpace(address))
}
