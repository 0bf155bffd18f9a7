package billing

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	pricesPath = "/v1/prices"
	// maxCachedPrices bounds the cache, for a shop that makes a price for each sale.
	maxCachedPrices = 10_000
)

// price is what a Checkout Session needs to know of a price. Stripe never changes any of it.
type price struct {
	ID        string `json:"id"`
	Recurring *struct {
		UsageType string `json:"usage_type"`
	} `json:"recurring"`
}

func (p price) metered() bool { return p.Recurring != nil && p.Recurring.UsageType == "metered" }

// priceCache saves a buyer the wait for a price that was read before.
type priceCache struct {
	mu   sync.Mutex
	byID map[string]price
}

func (c *priceCache) get(id string) (price, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, ok := c.byID[id]
	return p, ok
}

func (c *priceCache) put(p price) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil || len(c.byID) >= maxCachedPrices {
		c.byID = map[string]price{}
	}
	c.byID[p.ID] = p
}

// priceByID reads a price. If Stripe refuses, the price is taken for a one-time
// one: a restricted key may not be allowed to read prices, and if the guess is
// wrong Stripe refuses the session with a clear message.
func (w *Writer) priceByID(ctx context.Context, id string) (price, error) {
	if p, ok := w.prices.get(id); ok {
		return p, nil
	}
	answer, err := w.Stripe.Get(ctx, pricesPath+"/"+url.PathEscape(id), nil)
	if refusal, ok := errors.AsType[*client.Error](err); ok && !refusal.Passing {
		return price{ID: id}, nil
	} else if err != nil {
		return price{}, err
	}
	p, err := readPrice(answer)
	p.ID = id
	if err == nil {
		w.prices.put(p)
	}
	return p, err
}

// priceByPlan reads the price that has a lookup key today. That is never cached,
// because the shop can move the key to a new price. An order names a price
// without a lookup key by its ID, so a plan may be that too.
func (w *Writer) priceByPlan(ctx context.Context, plan, field string) (price, error) {
	answers, _, err := w.Stripe.Page(ctx, pricesPath, url.Values{"lookup_keys[]": {plan}, "active": {"true"}}, "")
	switch {
	case err != nil:
		return price{}, err
	case len(answers) > 0:
		return readPrice(answers[0])
	case strings.HasPrefix(plan, "price_"):
		return w.priceByID(ctx, plan)
	}
	return price{}, errorf(InvalidParameter, "The field %s is %q, and no active price at Stripe has that lookup key.", field, plan)
}

func readPrice(answer client.Answer) (p price, err error) {
	if err := json.Unmarshal(answer.JSON, &p, stripe.Lenient); err != nil {
		return price{}, fmt.Errorf("read a price: %w", err)
	}
	return p, nil
}
