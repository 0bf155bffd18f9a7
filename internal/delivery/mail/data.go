package mail

import (
	"cmp"
	"fmt"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/outbox"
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
	PayURL string      // of a failure notice: Stripe's page where the buyer can pay, if there is one

	TrackingURL string // if the order was shipped with one

	Purchases     []purchase // of the answer to "Find my purchases"
	MorePurchases bool       // there are older ones

	Alerts   []alertEntry // of a digest
	Count    int          // of all its alerts
	More     int          // of those that Alerts leaves out
	AdminURL string
}

type order struct {
	ID            ledger.OrderID
	Number        string // the shop's reference, else the ID
	URL           string // of the buyer's page, if it has one
	InvoiceNumber string
	Date          string // when it was made
	PaidDate      string
	Description   string
	Subscription  bool
	Trial         *trial
	Benefits      []benefit

	Lines       []line // they add up to Total
	Total       money.Money
	Tax         money.Money
	TaxIncluded money.Money // the part of Tax that is no line, because the prices include it
	Presentment money.Money // zero unless the buyer paid in another currency
	Refunded    money.Money

	// Items have Stripe's own amounts, which on a checkout are after discount and tax.
	Items      []item
	Adjustment money.Money // the total less the items

	Name         string
	Phone        string
	ShipTo       []string
	BillTo       []string
	TaxIDs       []ledger.Fact
	CustomFields []ledger.Fact
	Metadata     map[string]string
}

type trial struct {
	End         string
	FirstCharge money.Money // zero if it is not known
	Every       string      // such as "month" or "3 months"; may be empty
}

type line struct {
	Kind ledger.LineKind
	item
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

// dataFor returns the data of a mail to the buyer of an order.
func (m *Mailer) dataFor(q db.Querier, mail outbox.Mail, o ledger.Order) (data, error) {
	d := data{Shop: m.shopName(), Test: !o.Livemode, Order: describeOrder(o), Refund: o.Total.Currency.Of(mail.Amount)}
	if o.Shipment != nil {
		d.TrackingURL = text.Line(o.Shipment.TrackingURL)
	}
	if mail.Kind != outbox.FailureNotice {
		return d, nil
	}
	objects, err := ledger.ObjectsOf(q, o.Sale)
	if err != nil {
		return data{}, fmt.Errorf("read the order's invoice: %w", err)
	}
	for _, invoice := range objects.Invoices {
		if invoice.Status != stripe.Void {
			d.PayURL = text.Line(invoice.PayURL)
		}
	}
	return d, nil
}

func describeOrder(o ledger.Order) order {
	currency := o.Total.Currency
	d := order{
		ID:            o.ID,
		Number:        cmp.Or(text.Line(o.Reference), string(o.ID)),
		URL:           string(o.URL),
		InvoiceNumber: text.Line(o.InvoiceNumber),
		Date:          date(o.Created),
		PaidDate:      date(o.PaidAt),
		Description:   text.Line(o.Description),
		Subscription:  o.Subscription != "",
		Trial:         describeTrial(o.Trial, currency),
		Benefits:      describeBenefits(o.Benefits),
		Lines:         describeLines(o),
		Total:         o.Total,
		Tax:           currency.Of(0),
		TaxIncluded:   o.TaxIncluded(),
		Refunded:      currency.Of(o.AmountRefunded),
		Adjustment:    currency.Of(0),
		Name:          text.Line(o.Name),
		Phone:         text.Line(o.Phone),
		TaxIDs:        oneLineEach(o.TaxNumbers()),
		CustomFields:  oneLineEach(o.Answers()),
		Metadata:      map[string]string{},
	}
	if o.AmountTax != nil {
		d.Tax.Amount = *o.AmountTax
	}
	if presented := o.Presented(); presented != nil {
		d.Presentment = *presented
	}
	if o.Shipping != nil {
		d.ShipTo = addressLines(o.Shipping.Name, o.Shipping.Address)
	}
	// A card form often asks only for a country and a postal code, which are no address to print.
	if o.Billing != nil && o.Billing.Address.Line1 != "" {
		d.BillTo = addressLines(o.Billing.Name, o.Billing.Address)
	}
	if len(o.Items) > 0 {
		d.Adjustment = o.Total
	}
	for _, i := range o.Items {
		d.Items = append(d.Items, item{text.Line(ledger.LineOf(i, currency).Label), i.Quantity, currency.Of(i.Amount)})
		d.Adjustment.Amount -= i.Amount
	}
	for key, value := range o.Metadata {
		d.Metadata[key] = text.Line(value)
	}
	return d
}

func describeLines(o ledger.Order) (lines []line) {
	for _, l := range o.Lines() {
		lines = append(lines, line{l.Kind, item{text.Line(l.Label), l.Quantity, l.Amount}})
	}
	return lines
}

func describeTrial(t *ledger.Trial, currency money.Currency) *trial {
	if t == nil {
		return nil
	}
	d := &trial{End: date(t.End), FirstCharge: currency.Of(0), Every: text.Line(t.Interval.Unit)}
	if t.FirstCharge != nil {
		d.FirstCharge.Amount = *t.FirstCharge
	}
	if t.Interval.Count > 1 {
		d.Every = fmt.Sprintf("%d %ss", t.Interval.Count, d.Every)
	}
	return d
}

// date writes the day of a time in the server's zone. It is empty for no time.
func date(t stripe.Time) string {
	if t == 0 {
		return ""
	}
	return t.UTC().Local().Format("2 January 2006")
}

func oneLineEach(facts []ledger.Fact) []ledger.Fact {
	for i, f := range facts {
		facts[i] = ledger.Fact{Label: text.Line(f.Label), Value: text.Line(f.Value)}
	}
	return facts
}

func addressLines(name stripe.Text, a stripe.Address) []string {
	lines := []string{text.Line(name), text.Line(a.Line1), text.Line(a.Line2),
		text.Line(a.City + " " + a.State + " " + a.PostalCode), text.Line(a.Country)}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}
