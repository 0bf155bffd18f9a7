// Package writes creates Checkout Sessions, PaymentIntents and refunds at Stripe, each once.
package writes

import (
	"paidonce/internal/db"
	"paidonce/internal/ledger"
)

// Erase drops the stored requests that hold a buyer's address. What prevents a
// repeat stays.
func Erase(tx *db.Tx, email string) error {
	return tx.Exec(`UPDATE writes SET form = NULL, email_key = NULL WHERE email_key = ?`, ledger.Fold(email))
}
