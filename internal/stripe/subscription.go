package stripe

import (
	"cmp"
	"slices"

	"paidonce/internal/money"
)

// subscriptionWire is a subscription.
type subscriptionWire struct {
	commonWire
	CurrentPeriodStart Time `json:"current_period_start"` // before basil
	CurrentPeriodEnd   Time `json:"current_period_end"`   // before basil
	CancelAt           Time `json:"cancel_at"`
	CancelAtPeriodEnd  bool `json:"cancel_at_period_end"`
	EndedAt            Time `json:"ended_at"`
	TrialEnd           Time `json:"trial_end"`
	LatestInvoice      ID   `json:"latest_invoice"`

	PauseCollection Pause        `json:"pause_collection"`
	Discount        discountWire `json:"discount"` // before basil
	Discounts       []ID         `json:"discounts"`

	Items list[subscriptionItemWire] `json:"items"`

	// These describe the only item of a subscription whose payload lists none.
	Plan     planWire `json:"plan"`
	Quantity int64    `json:"quantity"`
}

func (w *subscriptionWire) read(r reading) *Object {
	s := w.state(r)
	r.into.addState(s)
	return &s.Object
}

// state converts the subscription, and adds only its prices to r.
func (w *subscriptionWire) state(r reading) *Subscription {
	s := &Subscription{
		Object:   r.object(&w.commonWire, 0),
		CancelAt: w.CancelAt,
		EndedAt:  w.EndedAt,
		Since:    r.asOf.Time(),
		TrialEnd: w.TrialEnd,
		Pause:    w.PauseCollection,
	}
	s.Links.Begins = s.ID
	s.PeriodStart, s.PeriodEnd = w.period()
	if w.CancelAtPeriodEnd {
		s.CancelAt = cmp.Or(s.CancelAt, s.PeriodEnd)
	}

	if len(w.Discounts) <= 1 {
		s.Coupon = w.Discount.coupon()
	}
	s.Discounted = w.Discount != discountWire{} || len(w.Discounts) > 0
	for item := range w.Items.all {
		if price := priceOrPlan(item.Price, item.Plan); price != nil {
			s.Total.Currency = cmp.Or(s.Total.Currency, lower(price.Currency))
		}
		if len(item.Discounts) > 0 {
			s.Discounted, s.Coupon = true, nil
		}
	}

	s.Items, s.MoreItems = itemsOf(r, w.Items, s.Total.Currency)
	if len(s.Items) == 0 && w.Plan.ID != "" {
		item := subscriptionItemWire{Plan: &w.Plan, Quantity: w.Quantity}.item(r, s.Total.Currency)
		item.Description = cmp.Or(w.Description, item.Description)
		s.Items = []Item{item}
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

// stateBefore returns the subscription as it was before an update.
// It decodes the update's previous_attributes over a copy of the subscription.
func (w *subscriptionWire) stateBefore(previous []byte) (*Subscription, error) {
	before := *w
	// Decoding writes into maps, slices and pointers, so the copy must not share them with w.
	before.Metadata, before.Discounts = nil, nil
	before.Plan = planWire{commonWire: commonWire{ID: w.Plan.ID}}
	before.Items.Data = slices.Clone(w.Items.Data)
	if err := decode(previous, &before); err != nil {
		return nil, err
	}
	return before.state(reading{into: new(Objects)}), nil
}

// subscriptionItemWire is an item of a subscription.
type subscriptionItemWire struct {
	Quantity           int64      `json:"quantity"`
	Price              *priceWire `json:"price"`
	Plan               *planWire  `json:"plan"`
	Discounts          []ID       `json:"discounts"`
	CurrentPeriodStart Time       `json:"current_period_start"` // from basil
	CurrentPeriodEnd   Time       `json:"current_period_end"`   // from basil
}

func (w subscriptionItemWire) item(r reading, currency money.Currency) Item {
	price := priceOrPlan(w.Price, w.Plan)
	item := r.newItem("", price, w.Quantity)
	item.Billed = Recurring
	known := false
	if price != nil {
		item.Amount, known = price.state().Cost(w.Quantity, currency)
	}
	item.AmountUnknown = !known
	return item
}

// discountWire is a discount, which only versions before basil include whole.
type discountWire struct {
	ID     ID   `json:"id"`
	End    Time `json:"end"`
	Coupon struct {
		AmountOff  int64          `json:"amount_off"`
		Currency   money.Currency `json:"currency"`
		PercentOff float64        `json:"percent_off"`
		Duration   Text           `json:"duration"`
	} `json:"coupon"`
}

// coupon returns what the discount takes off, or nil if the payload does not say.
func (w discountWire) coupon() *Coupon {
	c := w.Coupon
	if c.AmountOff == 0 && c.PercentOff == 0 {
		return nil
	}
	return &Coupon{
		AmountOff:  lower(c.Currency).Of(c.AmountOff),
		PercentOff: c.PercentOff,
		Duration:   c.Duration,
		End:        w.End,
	}
}
