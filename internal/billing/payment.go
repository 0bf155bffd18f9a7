package billing

import (
	"context"

	sdk "github.com/stripe/stripe-go/v82"

	"paidonce/internal/money"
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
	c.metadata(r.Metadata)
	if err := c.err(); err != nil {
		return Intent{}, err
	}
	req := request{scope: saleScope, path: intentsPath, reference: r.Reference, email: r.ReceiptEmail}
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

// RefundRequest asks for a refund. Its JSON is used as SessionRequest's is.
type RefundRequest struct {
	Reference     string          `json:"reference"`
	PaymentIntent string          `json:"payment_intent"`
	Amount        Positive        `json:"amount,omitzero"` // left out: all that remains
	Reason        string          `json:"reason,omitzero"`
	Metadata      stripe.Metadata `json:"metadata,omitempty"`
}

// Refund is a refund as it now is. Its JSON is the public API.
type Refund struct {
	ID     stripe.ID     `json:"id"`
	Status stripe.Status `json:"status"`
	money.Money
}

// Refund returns the reference's refund, and creates one if it has none.
func (w *Writer) Refund(ctx context.Context, r RefundRequest) (Refund, error) {
	var c checker
	c.reference(&r.Reference)
	c.required("payment_intent", &r.PaymentIntent, maxName)
	c.choice("reason", &r.Reason, "duplicate", "fraudulent", "requested_by_customer")
	c.metadata(r.Metadata)
	if err := c.err(); err != nil {
		return Refund{}, err
	}
	req := request{scope: refundScope, path: refundsPath, reference: r.Reference, payment: r.PaymentIntent}
	req.params = func(_ context.Context, ownMetadata stripe.Metadata) (any, error) {
		return &sdk.RefundCreateParams{
			PaymentIntent: &r.PaymentIntent,
			Amount:        given(int64(r.Amount)),
			Reason:        given(r.Reason),
			Metadata:      merged(r.Metadata, ownMetadata),
		}, nil
	}
	o, err := w.write(ctx, req, r)
	return Refund{o.ID, o.Status, o.Currency.Of(o.Amount)}, err
}
