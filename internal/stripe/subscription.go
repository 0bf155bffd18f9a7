package stripe

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
)

// subscriptionWire is a subscription.
type subscriptionWire struct {
	commonWire
	CurrentPeriodStart Time `json:"current_period_start"` // before basil
	CurrentPeriodEnd   Time `json:"current_period_end"`   // before basil
	CancelAt           Time `json:"cancel_at"`
	CancelAtPeriodEnd  bool `json:"cancel_at_period_end"`
	EndedAt            Time `json:"ended_at"`

	Items list[subscriptionItemWire] `json:"items"`

	// These describe the only item of a subscription whose payload lists none.
	Plan        planWire `json:"plan"`
	Quantity    int64    `json:"quantity"`
	Description Text     `json:"description"`
}

func (w *subscriptionWire) read(r reading) *Object {
	s := w.state(r)
	r.into.addState(s)
	return &s.Object
}

// state converts the subscription without adding it to r.
func (w *subscriptionWire) state(r reading) *Subscription {
	s := &Subscription{
		Object:   r.object(&w.commonWire, 0),
		CancelAt: w.CancelAt,
		EndedAt:  w.EndedAt,
		Since:    r.asOf.Time(),
	}
	s.Links.Begins = s.ID
	s.PeriodStart, s.PeriodEnd = w.period()
	if w.CancelAtPeriodEnd {
		s.CancelAt = cmp.Or(s.CancelAt, s.PeriodEnd)
	}

	s.Items, s.MoreItems = itemsOf(w.Items)
	if len(s.Items) == 0 && w.Plan.ID != "" {
		s.Items = []Item{newItem(w.Description, w.Plan.price(), w.Quantity, w.Plan.Amount*w.Quantity)}
	}
	for item := range w.Items.all {
		s.Total.Currency = cmp.Or(s.Total.Currency, item.price().Currency)
	}
	return s
}

// period returns the current billing period. From basil on each item has a
// period of its own, and they can differ. The one that ends first is used.
func (w *subscriptionWire) period() (start, end Time) {
	start, end = w.CurrentPeriodStart, w.CurrentPeriodEnd
	if end != 0 {
		return start, end
	}
	for item := range w.Items.all {
		if item.CurrentPeriodEnd != 0 && (end == 0 || item.CurrentPeriodEnd < end) {
			start, end = item.CurrentPeriodStart, item.CurrentPeriodEnd
		}
	}
	return start, end
}

// termsBefore returns the subscription's terms as they were before an update.
// It decodes the update's previous_attributes over a copy of the subscription.
func (w *subscriptionWire) termsBefore(previous []byte) (Terms, error) {
	before := *w
	// Decoding writes into maps and slices, so the copy must not share them with w.
	before.Metadata = nil
	before.Items.Data = slices.Clone(w.Items.Data)
	if err := json.Unmarshal(previous, &before, Lenient); err != nil {
		return "", err
	}
	return before.state(reading{}).Terms(), nil
}

// subscriptionItemWire is an item of a subscription.
type subscriptionItemWire struct {
	Quantity           int64     `json:"quantity"`
	Price              priceWire `json:"price"`
	Plan               planWire  `json:"plan"`
	CurrentPeriodStart Time      `json:"current_period_start"` // from basil
	CurrentPeriodEnd   Time      `json:"current_period_end"`   // from basil
}

func (w subscriptionItemWire) item() Item {
	price := w.price()
	return newItem("", price, w.Quantity, price.UnitAmount*w.Quantity)
}

// price returns the item's price, or its plan in a payload from before prices.
func (w subscriptionItemWire) price() priceWire {
	if w.Price.ID != "" {
		return w.Price
	}
	return w.Plan.price()
}
