package catchup

import (
	"context"

	"paidonce/internal/inbox"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
)

// Record is the path that webhooks take.
type Record func(ctx context.Context, e stripe.Envelope, body []byte, source inbox.Source) (isNew bool, err error)

func Run(ctx context.Context, s *shop.Shop, record Record) {}
