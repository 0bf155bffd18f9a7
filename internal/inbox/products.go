package inbox

import (
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// reviewProducts tells the owner while Stripe refuses the key its products. Orders go
// out all the same, and nobody else would notice that they lack what a product declares.
func (p *Processor) reviewProducts(tx *db.Tx, read *stripe.Objects) error {
	switch {
	case p.Stripe == nil:
		return nil
	case slices.ContainsFunc(read.Related.Products, func(product *stripe.Product) bool { return product.AsOf.Fetched }):
		return alert.End(tx, alert.ProductsRefused.For(""))
	case !p.Stripe.Refused(client.Extras[stripe.KindProduct]):
		return nil
	}
	return p.Ledger.Alerts.Raise(tx, alert.Alert{
		Kind: alert.ProductsRefused,
		Text: "Orders are fulfilled, but without any credits, licences or files that their products declare. " +
			"Give the key Read on Products in Stripe's Dashboard. A product's next sale, or a replay of " +
			"one of its orders' events, then completes its earlier orders. If no product declares any, dismiss this.",
		ShowAt: tx.Now,
		MailAt: tx.Now,
	})
}
