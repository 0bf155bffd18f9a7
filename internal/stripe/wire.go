package stripe

import (
	"cmp"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/money"
)

// wire has every field that we read, of any object in any API version. Where
// two kinds of object share a field's name they share its meaning.
type wire struct {
	ID       ID             `json:"id"`
	Created  Time           `json:"created"`
	Date     Time           `json:"date"` // an invoice's creation before 2019
	Status   Status         `json:"status"`
	Currency money.Currency `json:"currency"`
	Metadata Metadata       `json:"metadata"`

	Amount         int64  `json:"amount"`
	AmountTotal    int64  `json:"amount_total"`
	AmountDue      int64  `json:"amount_due"`
	AmountPaid     int64  `json:"amount_paid"`
	AmountReceived int64  `json:"amount_received"`
	AmountCaptured *int64 `json:"amount_captured"`
	AmountRefunded int64  `json:"amount_refunded"`

	PaymentIntent ref   `json:"payment_intent"`
	Charge        ref   `json:"charge"`
	LatestCharge  ref   `json:"latest_charge"`
	Invoice       ref   `json:"invoice"`
	Subscription  ref   `json:"subscription"`
	Payment       *wire `json:"payment"`
	Payments      list  `json:"payments"` // from basil
	Charges       list  `json:"charges"`  // before 2022-11-15
	Refunds       list  `json:"refunds"`
	Parent        struct {
		SubscriptionDetails struct {
			Subscription ID `json:"subscription"`
		} `json:"subscription_details"`
		SubscriptionItemDetails prorated `json:"subscription_item_details"`
		InvoiceItemDetails      prorated `json:"invoice_item_details"`
	} `json:"parent"` // from basil

	Customer         ID        `json:"customer"`
	CustomerEmail    Text      `json:"customer_email"`
	CustomerName     Text      `json:"customer_name"`
	CustomerDetails  contact   `json:"customer_details"`
	BillingDetails   contact   `json:"billing_details"`
	ReceiptEmail     Text      `json:"receipt_email"`
	Shipping         *Shipping `json:"shipping"`
	ShippingDetails  *Shipping `json:"shipping_details"` // from 2022-08-01
	CustomerShipping *Shipping `json:"customer_shipping"`
	Collected        struct {
		ShippingDetails *Shipping `json:"shipping_details"`
	} `json:"collected_information"` // from basil

	Mode              string `json:"mode"`
	PaymentStatus     Status `json:"payment_status"`
	ClientReferenceID Text   `json:"client_reference_id"`
	LastPaymentError  *struct {
		PaymentMethod struct {
			BillingDetails contact `json:"billing_details"`
		} `json:"payment_method"`
	} `json:"last_payment_error"`
	Paid            bool  `json:"paid"`
	Captured        *bool `json:"captured"`
	Disputed        bool  `json:"disputed"`
	IsDefault       bool  `json:"is_default"`
	BillingReason   Text  `json:"billing_reason"`
	AttemptCount    int   `json:"attempt_count"`
	Reason          Text  `json:"reason"`
	EvidenceDetails struct {
		DueBy Time `json:"due_by"`
	} `json:"evidence_details"`

	LineItems   *list `json:"line_items"`
	Lines       list  `json:"lines"`
	Items       list  `json:"items"`
	Description Text  `json:"description"`
	Quantity    int64 `json:"quantity"`
	Proration   bool  `json:"proration"`
	Price       price `json:"price"`
	Plan        price `json:"plan"` // what came before prices
	Pricing     struct {
		PriceDetails struct {
			Price   ID `json:"price"`
			Product ID `json:"product"`
		} `json:"price_details"`
	} `json:"pricing"` // from basil
	Period struct {
		End Time `json:"end"`
	} `json:"period"`

	CurrentPeriodStart Time `json:"current_period_start"` // on the items from basil
	CurrentPeriodEnd   Time `json:"current_period_end"`
	CancelAt           Time `json:"cancel_at"`
	CancelAtPeriodEnd  bool `json:"cancel_at_period_end"`
	EndedAt            Time `json:"ended_at"`
}

type list struct {
	Data    []*wire `json:"data"`
	HasMore bool    `json:"has_more"`
}

type contact struct {
	Email Text `json:"email"`
	Name  Text `json:"name"`
	Phone Text `json:"phone"`
}

type prorated struct {
	Proration bool `json:"proration"`
}

type price struct {
	ID         ID             `json:"id"`
	LookupKey  Text           `json:"lookup_key"`
	Nickname   Text           `json:"nickname"`
	Product    ID             `json:"product"`
	UnitAmount int64          `json:"unit_amount"`
	Amount     int64          `json:"amount"`
	Currency   money.Currency `json:"currency"`
}

// ref names another object, and holds it if it was expanded.
type ref struct {
	id       ID
	expanded *wire
}

func (r *ref) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*r = ref{}
	if dec.PeekKind() != '{' {
		return r.id.UnmarshalJSONFrom(dec)
	}
	r.expanded = new(wire)
	err := json.UnmarshalDecode(dec, r.expanded)
	r.id = r.expanded.ID
	return err
}

func (w *wire) price() price {
	if w.Price.ID != "" {
		return w.Price
	}
	if details := w.Pricing.PriceDetails; details.Price != "" {
		return price{ID: details.Price, Product: details.Product}
	}
	return w.Plan
}

// counted matches a subscription's invoice line, whose description repeats its
// quantity: "10 user × Team (at $25.00 / month)".
var counted = regexp.MustCompile(`^\d+ [^×]*× (.+ \(at .+\))$`)

func (w *wire) item() Item {
	p := w.price()
	return Item{
		Description: cmp.Or(Text(counted.ReplaceAllString(string(w.Description), "$1")), p.Nickname),
		Price:       p.ID,
		Plan:        cmp.Or(p.LookupKey, Text(p.ID)),
		Product:     p.Product,
		Quantity:    w.Quantity,
		Amount:      cmp.Or(w.AmountTotal, w.Amount),
	}
}

func (l list) all(yield func(*wire) bool) {
	for _, w := range l.Data {
		if w != nil && !yield(w) {
			return
		}
	}
}

// shipping returns the first of the places that holds an address.
func (w *wire) shipping() *Shipping {
	for _, s := range []*Shipping{w.Collected.ShippingDetails, w.ShippingDetails, w.Shipping, w.CustomerShipping} {
		if s != nil && s.Address != (Address{}) {
			s.Phone = cmp.Or(s.Phone, w.CustomerDetails.Phone)
			return s
		}
	}
	return nil
}
