package billing

import (
	"cmp"
	"context"

	sdk "github.com/stripe/stripe-go/v82"

	"paidonce/internal/stripe"
)

// IntentRequest asks for a PaymentIntent. Its JSON is used as SessionRequest's is.
type IntentRequest struct {
	Reference     string          `json:"reference"`
	Amount        Positive        `json:"amount"`
	Currency      string          `json:"currency"`
	Customer      string          `json:"customer,omitzero"`
	Description   string          `json:"description,omitzero"`
	ReceiptEmail  string          `json:"receipt_email,omitzero"`
	CaptureMethod string          `json:"capture_method,omitzero"`
	Metadata      stripe.Metadata `json:"metadata,omitempty"`
	Stripe        Params          `json:"stripe,omitempty"`
}

// Intent is a PaymentIntent as it now is. Its JSON is the public API.
type Intent struct {
	ID           stripe.ID     `json:"id"`
	Status       stripe.Status `json:"status"`
	ClientSecret stripe.Text   `json:"client_secret"`
}

// Intent returns the reference's PaymentIntent, and creates one if it has none.
func (w *Writer) Intent(ctx context.Context, r IntentRequest) (Intent, error) {
	var c checker
	c.reference(&r.Reference)
	c.require(r.Amount > 0, "amount", "is required")
	c.currency("currency", &r.Currency)
	c.text("customer", &r.Customer, maxName)
	c.text("description", &r.Description, maxText)
	c.text("receipt_email", &r.ReceiptEmail, maxText)
	c.captureMethod(&r.CaptureMethod)
	c.params(r.Stripe)
	c.metadata(r.Metadata)
	if err := c.err(); err != nil {
		return Intent{}, err
	}
	req := request{scope: saleScope, path: intentsPath, reference: r.Reference, extra: r.Stripe}
	req.email = cmp.Or(r.ReceiptEmail, r.Stripe["receipt_email"])
	req.params = func(_ context.Context, ownMetadata stripe.Metadata) (any, error) {
		return &sdk.PaymentIntentCreateParams{
			Amount:        new(int64(r.Amount)),
			Currency:      &r.Currency,
			Customer:      given(r.Customer),
			Description:   given(r.Description),
			ReceiptEmail:  given(r.ReceiptEmail),
			CaptureMethod: given(r.CaptureMethod),
			Metadata:      merged(r.Metadata, ownMetadata),
		}, nil
	}
	o, err := w.write(ctx, req, r)
	return Intent{o.ID, o.Status, o.ClientSecret}, err
}
