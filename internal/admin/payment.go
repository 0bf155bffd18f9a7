package admin

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// paymentView is a sale that has no order.
type paymentView struct {
	activity
	ID          stripe.ID
	Live        bool
	Payment     *ledger.UnmatchedPayment // nil if no money is known to have come in
	Other       *ledger.OtherSale        // nil unless it is another app's
	Status      ledger.Status            // that its order would have
	Objects     []*stripe.Object
	Description stripe.Text
	Metadata    stripe.Metadata
}

func paymentPage(q db.Querier, sale int64, id stripe.ID, s activity) (page, error) {
	payment, paymentErr := db.Maybe(ledger.UnmatchedOf(q, sale))
	other, otherErr := db.Maybe(ledger.OtherSaleOf(q, sale))
	status, statusErr := ledger.StatusOf(q, sale)
	objects, objectsErr := ledger.ObjectsOf(q, sale)
	live, liveErr := isLive(q)
	v := paymentView{
		activity: s, ID: id, Live: live, Payment: payment, Other: other, Status: status,
		Objects: objects.All(), Metadata: stripe.Metadata{},
	}
	// Backwards, so that the payment has the last word over its charges and refunds.
	for _, object := range slices.Backward(v.Objects) {
		v.Description = cmp.Or(object.Description, v.Description)
		maps.Copy(v.Metadata, object.Metadata)
	}
	p := page{template: "payment", Title: "Payment without an order", Tab: "orders", Data: v}
	return p, errors.Join(paymentErr, otherErr, statusErr, objectsErr, liveErr)
}

var reasonsNotToAdopt = map[ledger.Status]string{
	ledger.Refunded:    "This payment was refunded in full, so there is nothing to fulfil.",
	ledger.ChargedBack: "This payment was charged back, so there is nothing to fulfil.",
	ledger.Disputed:    "This payment is disputed. You can make an order of it if the dispute ends in your favour.",
}

// NoOffer says why the owner is not offered to make an order of the payment. It is empty if they are.
func (v paymentView) NoOffer() string { return reasonsNotToAdopt[v.Status] }
