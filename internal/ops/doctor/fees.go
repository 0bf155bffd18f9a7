package doctor

import (
	"context"

	"paidonce/internal/inbox/fees"
	"paidonce/internal/stripe/client"
)

// checkFees reports a key that may not read Stripe's fees.
func checkFees(ctx context.Context, s setup) []Finding {
	if _, err := probe(ctx, s, client.Resource{Path: fees.Path}); !forbidden(err) {
		return nil
	}
	return []Finding{Permissions.note(
		"The key may not read "+fees.Path+". Money entries then lack Stripe's fees.",
		"Give the key Read on Balance. The missing fees are then filled in within six hours, or at the next start.",
	)}
}
