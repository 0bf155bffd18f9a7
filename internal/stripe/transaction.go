package stripe

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/money"
)

// ReadTransaction reads a balance transaction as Stripe's API returned it.
func ReadTransaction(object []byte) (Transaction, error) {
	var w transactionWire
	if err := decode(object, &w); err != nil {
		return Transaction{}, fmt.Errorf("read balance transaction: %w", err)
	}
	return Transaction(w), nil
}

// transactionWire is a balance transaction, or only its ID.
type transactionWire Transaction

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *transactionWire) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return t.ID.UnmarshalJSONFrom(dec)
	}
	var w struct {
		ID       ID             `json:"id"`
		Source   ID             `json:"source"`
		Created  Time           `json:"created"`
		Amount   int64          `json:"amount"`
		Currency money.Currency `json:"currency"`
		Fee      int64          `json:"fee"`
		Category Text           `json:"reporting_category"`
	}
	if err := json.UnmarshalDecode(dec, &w); err != nil {
		return err
	}
	*t = transactionWire{
		ID:       w.ID,
		Source:   w.Source,
		Created:  w.Created,
		Amount:   lower(w.Currency).Of(w.Amount),
		Fee:      w.Fee,
		Category: w.Category,
	}
	return nil
}
