package client

import (
	"context"
	"net/http"

	sdk "github.com/stripe/stripe-go/v82"
)

// Delete deletes an object. Stripe's errors are of type *Error.
func (c *Client) Delete(ctx context.Context, path string) error {
	if err := c.limiter.wait(ctx, caller); err != nil {
		return err
	}
	_, err := c.call(ctx, http.MethodDelete, path, "", &sdk.Params{})
	return err
}
