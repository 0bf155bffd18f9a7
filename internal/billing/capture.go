package billing

import (
	"context"

	sdk "github.com/stripe/stripe-go/v82"

	"paidonce/internal/money"
	"paidonce/internal/stripe"
)

// CaptureRequest asks for an authorised payment to be captured. Its JSON is used as SessionRequest's is.
type CaptureRequest struct {
	Reference     string   `json:"reference"`
	PaymentIntent string   `json:"payment_intent"`
	Amount        Positive `json:"amount,omitzero"` // left out: all that was authorised
}

// Capture is a captured PaymentIntent as it now is. Its JSON is the public API.
type Capture struct {
	ID          stripe.ID     `json:"id"`
	Status      stripe.Status `json:"status"`
	money.Money               // what was captured
}

// Capture captures a payment, unless the reference has done so already.
func (w *Writer) Capture(ctx context.Context, r CaptureRequest) (Capture, error) {
	var c checker
	c.reference(&r.Reference)
	c.required("payment_intent", &r.PaymentIntent, maxName)
	if err := c.err(); err != nil {
		return Capture{}, err
	}
	req := request{scope: captureScope, reference: r.Reference, payment: r.PaymentIntent}
	req.path = req.objectPath(stripe.ID(r.PaymentIntent)) + "/capture"
	req.params = func(_ context.Context, ownMetadata stripe.Metadata) (any, error) {
		return &sdk.PaymentIntentCaptureParams{AmountToCapture: given(int64(r.Amount)), Metadata: ownMetadata}, nil
	}
	o, err := w.write(ctx, req, r)
	return Capture{o.ID, o.Status, o.Currency.Of(o.Received)}, err
}
