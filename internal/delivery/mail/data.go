package mail

import (
	"cmp"
	"slices"

	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/stripe"
	"paidonce/internal/text"
)

// data is what a template is given. Shops' own templates rely on these names,
// which docs/mail.md lists. Each string is one line.
type data struct {
	Shop    string
	Test    bool
	Subject string // empty in the subject's own template

	Order  order       // of a mail to a buyer
	Refund money.Money // of a refund notice

	Alerts   []alertEntry // of a digest
	Count    int          // of all its alerts
	More     int          // of those that Alerts leaves out
	AdminURL string
}

type order struct {
	ID           ledger.OrderID
	Number       string // the shop's reference, else the ID
	Date         string
	Name         string
	Items        []item
	Adjustment   money.Money // the total less the items: shipping, tax and discounts
	Total        money.Money
	Refunded     money.Money
	ShipTo       []string
	Subscription bool
	Metadata     map[string]string
}

type item struct {
	Description string
	Quantity    int64
	Amount      money.Money
}

type alertEntry struct {
	Title string
	Text  string
	Order ledger.OrderID // empty if it concerns none
	URL   string         // of the order's admin page, if that is known
}

func describeOrder(o ledger.Order) order {
	currency := o.Total.Currency
	d := order{
		ID:           o.ID,
		Number:       cmp.Or(text.Line(o.Reference), string(o.ID)),
		Date:         o.Created.UTC().Format("2 January 2006"),
		Name:         text.Line(o.Name),
		Total:        o.Total,
		Refunded:     currency.Of(o.AmountRefunded),
		Adjustment:   currency.Of(0),
		ShipTo:       addressLines(o.Shipping),
		Subscription: o.Subscription != "",
		Metadata:     map[string]string{},
	}
	if len(o.Items) > 0 {
		d.Adjustment = o.Total
	}
	for _, i := range o.Items {
		d.Items = append(d.Items, item{cmp.Or(text.Line(i.Description), "Item"), i.Quantity, currency.Of(i.Amount)})
		d.Adjustment.Amount -= i.Amount
	}
	for key, value := range o.Metadata {
		d.Metadata[key] = text.Line(value)
	}
	return d
}

func addressLines(s *stripe.Shipping) []string {
	if s == nil {
		return nil
	}
	a := s.Address
	lines := []string{text.Line(s.Name), text.Line(a.Line1), text.Line(a.Line2),
		text.Line(a.City + " " + a.State + " " + a.PostalCode), text.Line(a.Country)}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}
