package stripesim

import (
	"cmp"
	"strconv"
	"time"
)

const (
	defaultAmount   = 2000
	defaultCurrency = "usd"
	maxItems        = 100
)

// Interval is how often a recurring price is billed.
type Interval string

// The billing intervals.
const (
	Monthly Interval = "month"
	Yearly  Interval = "year"
)

// After returns the end of a billing period that starts at the given Unix time.
func (i Interval) After(start int64) int64 {
	months := 1
	if i == Yearly {
		months = 12
	}
	return time.Unix(start, 0).UTC().AddDate(0, months, 0).Unix()
}

// Price is an entry in the catalogue. Empty IDs are generated.
type Price struct {
	ID        string
	Product   string // The product's ID.
	Name      string // The product's name.
	LookupKey string
	Amount    int64    // For one unit.
	Currency  string   // Default: usd.
	Interval  Interval // Empty for a one-time price.
}

// Item is one line of a sale: a Price from the catalogue, or else a Name and a unit Amount.
// A sale with no items has one of 2000 minor units.
type Item struct {
	Price    string
	Name     string
	Amount   int64
	Quantity int64 // Default: 1.
}

type price struct {
	header
	Active            bool       `json:"active"`
	BillingScheme     string     `json:"billing_scheme"`
	Currency          string     `json:"currency"`
	LookupKey         text       `json:"lookup_key"`
	Metadata          Metadata   `json:"metadata"`
	Nickname          text       `json:"nickname"`
	Product           string     `json:"product"`
	Recurring         *recurring `json:"recurring"`
	Type              string     `json:"type"`
	UnitAmount        int64      `json:"unit_amount"`
	UnitAmountDecimal string     `json:"unit_amount_decimal"`

	name string
}

type recurring struct {
	Interval      Interval `json:"interval"`
	IntervalCount int      `json:"interval_count"`
	UsageType     string   `json:"usage_type"`
}

func (p *price) render(view) any { return p }

// AddPrice adds a price to the catalogue and returns its ID.
func (s *Stripe) AddPrice(p Price) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return store(s, s.newPrice(p)).ID
}

func (s *Stripe) newPrice(p Price) *price {
	made := &price{
		header: s.newHeader("price", "price"), Active: true, BillingScheme: "per_unit",
		Currency: cmp.Or(p.Currency, defaultCurrency), LookupKey: text(p.LookupKey),
		Product: cmp.Or(p.Product, s.newID("prod")), Type: "one_time",
		UnitAmount: p.Amount, UnitAmountDecimal: strconv.FormatInt(p.Amount, 10),
		name: cmp.Or(p.Name, "Sample product"),
	}
	made.ID = cmp.Or(p.ID, made.ID)
	if p.Interval != "" {
		made.Type, made.Recurring = "recurring", &recurring{Interval: p.Interval, IntervalCount: 1, UsageType: "licensed"}
	}
	return made
}

// A basket is the priced lines of a sale, all in one currency.
type basket []line

type line struct {
	price    *price
	quantity int64
}

func (l line) amount() int64 { return l.price.UnitAmount * l.quantity }

func (b basket) currency() string { return b[0].price.Currency }

func (b basket) total() (total int64) {
	for _, l := range b {
		total += l.amount()
	}
	return total
}

func (b basket) recurring() (lines basket) {
	for _, l := range b {
		if l.price.Recurring != nil {
			lines = append(lines, l)
		}
	}
	return lines
}

// firstBill is what a new subscription owes at once: a trial makes its recurring lines free.
func (b basket) firstBill(trialDays int64) int64 {
	if trialDays > 0 {
		return b.total() - b.recurring().total()
	}
	return b.total()
}

func (s *Stripe) newBasket(items []Item, currency string) basket {
	require(len(items) <= maxItems, "%d items, but Stripe allows %d", len(items), maxItems)
	if len(items) == 0 {
		items = []Item{{Amount: defaultAmount}}
	}
	b := make(basket, len(items))
	for i, item := range items {
		b[i].quantity = cmp.Or(item.Quantity, 1)
		if item.Price != "" {
			b[i].price = get[*price](s, item.Price)
		} else {
			b[i].price = s.newPrice(Price{Name: item.Name, Amount: item.Amount, Currency: currency})
		}
		require(b[i].price.Currency == b.currency(), "the items differ in currency")
	}
	return b
}
