package retention

import (
	"context"

	"paidonce/internal/shop"
)

func Run(ctx context.Context, s *shop.Shop) {}
