package stripe

import (
	"cmp"
	"fmt"
	"regexp"

	"paidonce/internal/money"
)

// A lineWire is a line of a Checkout Session, an invoice or a subscription, in
// the shape that Stripe sends. Each is declared beside the object that has it.
type lineWire interface {
	// item converts the line, and adds its price to r. The currency is that of the object that has the line.
	item(r reading, currency money.Currency) Item
}

// ReadItem reads one more line of a Checkout Session, an invoice or a subscription that is among o.
func (o *Objects) ReadItem(kind Kind, of *Object, line []byte, asOf Stamp) error {
	var w lineWire
	switch kind {
	case KindSession:
		w = new(sessionLineWire)
	case KindInvoice:
		w = new(invoiceLineWire)
	case KindSubscription:
		w = new(subscriptionItemWire)
	default:
		return fmt.Errorf("read line of %s: this kind of object has no lines", kind)
	}
	if err := decode(line, w); err != nil {
		return fmt.Errorf("read line of %s: %w", kind, err)
	}
	of.Items = append(of.Items, w.item(reading{into: o, asOf: asOf}, of.Total.Currency))
	return nil
}

// leadingQuantity matches the description that Stripe writes for a
// subscription's line, such as "10 user × Team (at $25.00 / month)". An Item has
// a field for the quantity, so only the part after the × is kept.
var leadingQuantity = regexp.MustCompile(`^\d+ [^×]*× (.+ \(at .+\))$`)

// newItem builds an Item from what every kind of line has, and adds its price
// to r. The price is nil if the line does not include it.
func (r reading) newItem(description Text, w *priceWire, quantity int64) Item {
	item := Item{Description: Text(leadingQuantity.ReplaceAllString(string(description), "$1")), Quantity: quantity}
	if w == nil {
		return item
	}
	r.add(w)
	price := w.state()
	item.Description = cmp.Or(item.Description, price.Nickname)
	item.Price = price.ID
	item.Plan = cmp.Or(price.LookupKey, Text(price.ID))
	item.Product = price.Product
	item.Billed = price.Billed
	item.Interval = price.Interval
	return item
}

// itemsOf returns the items in a page of lines, and whether more pages follow.
func itemsOf[L lineWire](r reading, lines list[L], currency money.Currency) (items []Item, more bool) {
	for line := range lines.all {
		items = append(items, (*line).item(r, currency))
	}
	return items, lines.HasMore
}
