package stripe

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json"

	"paidonce/internal/money"
)

// A lineWire is a line of a Checkout Session, an invoice or a subscription, in
// the shape that Stripe sends. Each is declared beside the object that has it.
type lineWire interface {
	item() Item
}

// ReadItem reads one line of a Checkout Session, an invoice or a subscription.
func ReadItem(kind Kind, line []byte) (Item, error) {
	var w lineWire
	switch kind {
	case KindSession:
		w = new(sessionLineWire)
	case KindInvoice:
		w = new(invoiceLineWire)
	case KindSubscription:
		w = new(subscriptionItemWire)
	default:
		return Item{}, fmt.Errorf("read line of %s: this kind of object has no lines", kind)
	}
	if err := json.Unmarshal(line, w, Lenient); err != nil {
		return Item{}, fmt.Errorf("read line of %s: %w", kind, err)
	}
	return w.item(), nil
}

// priceWire is a Price.
type priceWire struct {
	ID         ID             `json:"id"`
	LookupKey  Text           `json:"lookup_key"`
	Nickname   Text           `json:"nickname"`
	Product    ID             `json:"product"`
	UnitAmount int64          `json:"unit_amount"`
	Currency   money.Currency `json:"currency"`
}

// planWire is a Plan, which is what Stripe had before it had prices.
type planWire struct {
	ID       ID             `json:"id"`
	Nickname Text           `json:"nickname"`
	Product  ID             `json:"product"`
	Amount   int64          `json:"amount"`
	Currency money.Currency `json:"currency"`
}

// price returns the plan as the price that it stands for.
func (w planWire) price() priceWire {
	return priceWire{ID: w.ID, Nickname: w.Nickname, Product: w.Product, UnitAmount: w.Amount, Currency: w.Currency}
}

// leadingQuantity matches the description that Stripe writes for a
// subscription's line, such as "10 user × Team (at $25.00 / month)". An Item has
// a field for the quantity, so only the part after the × is kept.
var leadingQuantity = regexp.MustCompile(`^\d+ [^×]*× (.+ \(at .+\))$`)

// newItem builds an Item from what every kind of line has. The amount is that
// of the whole line.
func newItem(description Text, price priceWire, quantity, amount int64) Item {
	description = Text(leadingQuantity.ReplaceAllString(string(description), "$1"))
	return Item{
		Description: cmp.Or(description, price.Nickname),
		Price:       price.ID,
		Plan:        cmp.Or(price.LookupKey, Text(price.ID)),
		Product:     price.Product,
		Quantity:    quantity,
		Amount:      amount,
	}
}

// itemsOf returns the items in a page of lines, and whether more pages follow.
func itemsOf[L lineWire](lines list[L]) (items []Item, more bool) {
	for line := range lines.all {
		items = append(items, (*line).item())
	}
	return items, lines.HasMore
}
