package mail

import (
	"fmt"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/outbox"
	"paidonce/internal/text"
)

// maxPurchases is the most orders that one answer to "Find my purchases" lists.
const maxPurchases = 50

// purchase is an order in the answer to "Find my purchases".
type purchase struct {
	Title string
	Date  string
	Total money.Money
	URL   string
}

// writePurchases lists the orders of an address that have a page. If there are none, the letter goes to nobody.
func (m *Mailer) writePurchases(q db.Querier, address string, d data) (Letter, error) {
	orders, err := ledger.PurchasesOf(q, address)
	if err != nil {
		return Letter{}, err
	}
	d.MorePurchases = len(orders) > maxPurchases
	orders = orders[:min(len(orders), maxPurchases)]
	if err := m.Pages.LinkAll(q, orders); err != nil {
		return Letter{}, err
	}
	for _, o := range orders {
		if o.URL != "" {
			d.Purchases = append(d.Purchases, purchase{titleOf(o), date(o.Created), o.Total, string(o.URL)})
		}
	}
	if len(d.Purchases) == 0 {
		address = ""
	}
	return m.templates.render(outbox.Purchases, address, d)
}

func titleOf(o ledger.Order) string {
	title := text.Line(o.Lines()[0].Label)
	if len(o.Items) > 1 {
		return fmt.Sprintf("%s and %d more", title, len(o.Items)-1)
	}
	return title
}
