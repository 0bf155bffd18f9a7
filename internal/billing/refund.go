package billing

import (
	"context"

	sdk "github.com/stripe/stripe-go/v82"

	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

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
