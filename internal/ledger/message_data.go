package ledger

import (
	"cmp"
	"slices"
)

// maxRefundsInMessage bounds a message's list of refunds. Each refund causes a
// message, so without a bound a sale's messages would grow with the square of its refunds.
const maxRefundsInMessage = 20

// inMessage returns the order as a message carries it: with only its latest refunds.
func (o *Order) inMessage() *Order {
	if len(o.Refunds) <= maxRefundsInMessage {
		return o
	}
	latest := slices.SortedStableFunc(slices.Values(o.Refunds), func(a, b Refund) int { return cmp.Compare(a.Created, b.Created) })
	trimmed := *o
	trimmed.Refunds = latest[len(latest)-maxRefundsInMessage:]
	return &trimmed
}
