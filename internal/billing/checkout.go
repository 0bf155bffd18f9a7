package billing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/stripe/stripe-go/v82"

	"paidonce/internal/stripe"
)

const (
	maxItems         = 100
	paymentMode      = "payment"
	subscriptionMode = "subscription"
)

// SessionRequest asks for a Checkout Session. Its JSON is the public API, and is
// what the digest is taken of: a new field must be left out while it is unset.
type SessionRequest struct {
	Reference           string          `json:"reference"`
	Items               []Item          `json:"items"`
	SuccessURL          string          `json:"success_url"`
	CancelURL           string          `json:"cancel_url,omitzero"`
	Mode                string          `json:"mode,omitzero"`
	Customer            string          `json:"customer,omitzero"`
	CustomerEmail       string          `json:"customer_email,omitzero"`
	ClientReferenceID   string          `json:"client_reference_id,omitzero"`
	Metadata            stripe.Metadata `json:"metadata,omitempty"`
	ShippingCountries   []string        `json:"shipping_countries,omitempty"`
	TrialDays           int64           `json:"trial_days,omitzero"`
	AllowPromotionCodes bool            `json:"allow_promotion_codes,omitzero"`
	CaptureMethod       string          `json:"capture_method,omitzero"`
	Stripe              Params          `json:"stripe,omitempty"`
}

// Item is a line of a session: a price of the catalogue, or one given in place.
type Item struct {
	Price     string     `json:"price,omitzero"`
	Plan      string     `json:"plan,omitzero"` // a price's lookup key
	PriceData *PriceData `json:"price_data,omitzero"`
	Quantity  Positive   `json:"quantity"`
}

// PriceData is a price that is not in the catalogue.
type PriceData struct {
	Name       string `json:"name"`
	UnitAmount *int64 `json:"unit_amount"`
	Currency   string `json:"currency"`
	Interval   string `json:"interval,omitzero"`
}

// Session is a Checkout Session as it now is. Its JSON is the public API.
type Session struct {
	ID           stripe.ID     `json:"id"`
	Status       stripe.Status `json:"status"`
	URL          stripe.Text   `json:"url"`           // while it is open
	ClientSecret stripe.Text   `json:"client_secret"` // of an embedded session, while it is open
	ExpiresAt    stripe.Time   `json:"expires_at"`
}

// Session returns the reference's Checkout Session, and creates one if it has
// none or its last has expired.
func (w *Writer) Session(ctx context.Context, r SessionRequest) (Session, error) {
	if err := r.tidy(); err != nil {
		return Session{}, err
	}
	req := request{scope: saleScope, path: sessionsPath, reference: r.Reference, extra: r.Stripe}
	req.email = cmp.Or(r.CustomerEmail, r.Stripe["customer_email"])
	req.params = func(ctx context.Context, ownMetadata stripe.Metadata) (any, error) {
		mode, lines, err := w.lines(ctx, &r)
		return r.params(mode, lines, ownMetadata), err
	}
	o, err := w.write(ctx, req, r)
	if o.Status != stripe.Open {
		o.URL, o.ClientSecret = "", ""
	}
	return Session{ID: o.ID, Status: o.Status, URL: o.URL, ClientSecret: o.ClientSecret, ExpiresAt: o.ExpiresAt}, err
}

func (r *SessionRequest) tidy() error {
	var c checker
	c.reference(&r.Reference)
	c.require(len(r.Items) > 0 && len(r.Items) <= maxItems, "items", "must have 1 to %d entries", maxItems)
	for i := range r.Items {
		r.Items[i].tidy(&c, fmt.Sprintf("items[%d]", i))
	}
	c.url("success_url", &r.SuccessURL)
	// A session that is embedded in the shop's page takes a return_url instead.
	c.require(r.SuccessURL != "" || r.Stripe["ui_mode"] != "", "success_url", "is required")
	c.url("cancel_url", &r.CancelURL)
	c.choice("mode", &r.Mode, paymentMode, subscriptionMode)
	c.text("customer", &r.Customer, maxName)
	c.text("customer_email", &r.CustomerEmail, maxText)
	c.require(r.Customer == "" || r.CustomerEmail == "", "customer_email", "cannot be given together with customer")
	c.text("client_reference_id", &r.ClientReferenceID, maxName)
	c.metadata(r.Metadata)
	for i, country := range r.ShippingCountries {
		r.ShippingCountries[i] = strings.ToUpper(strings.TrimSpace(country))
		c.require(
			len(r.ShippingCountries[i]) == 2,
			fmt.Sprintf("shipping_countries[%d]", i),
			"must be a two-letter code such as US",
		)
	}
	r.ShippingCountries = slices.Compact(slices.Sorted(slices.Values(r.ShippingCountries)))
	c.require(r.TrialDays >= 0, "trial_days", "cannot be negative")
	c.require(r.TrialDays == 0 || r.Mode != paymentMode, "trial_days", "is for subscription mode only")
	c.captureMethod(&r.CaptureMethod)
	c.require(r.CaptureMethod == "" || r.statedMode() == paymentMode, "capture_method", "is for payment mode only")
	c.params(r.Stripe)
	return c.err()
}

func (item *Item) tidy(c *checker, field string) {
	item.Quantity = cmp.Or(item.Quantity, 1)
	c.text(field+".price", &item.Price, maxName)
	c.text(field+".plan", &item.Plan, maxName)
	ways := slices.DeleteFunc([]bool{item.Price != "", item.Plan != "", item.PriceData != nil}, func(given bool) bool { return !given })
	c.require(len(ways) == 1, field, "needs either price, plan or price_data")
	if data := item.PriceData; data != nil {
		field += ".price_data"
		c.required(field+".name", &data.Name, maxText)
		c.require(
			data.UnitAmount != nil && *data.UnitAmount >= 0,
			field+".unit_amount",
			"must be a whole number of minor units, 0 or more",
		)
		c.currency(field+".currency", &data.Currency)
		c.choice(field+".interval", &data.Interval, "day", "week", "month", "year")
	}
}

// recurs reports whether the item has its own price with a billing interval.
func (item Item) recurs() bool {
	return item.PriceData != nil && item.PriceData.Interval != ""
}

// statedMode returns the mode that the request gives or implies, if any.
func (r *SessionRequest) statedMode() string {
	switch {
	case r.Mode != "":
		return r.Mode
	case r.TrialDays > 0 || slices.ContainsFunc(r.Items, Item.recurs):
		return subscriptionMode
	case r.CaptureMethod != "":
		return paymentMode
	}
	return ""
}

// lines returns the session's mode and its line items. It asks Stripe about each
// price of the catalogue: whether it recurs, and whether it is metered.
func (w *Writer) lines(ctx context.Context, r *SessionRequest) (mode string, lines []*lineParams, err error) {
	mode = r.statedMode()
	for i, item := range r.Items {
		field := fmt.Sprintf("items[%d]", i)
		p := price{ID: item.Price}
		switch {
		case item.Plan != "":
			p, err = w.priceByPlan(ctx, item.Plan, field+".plan")
		case item.Price != "" && mode != paymentMode:
			p, err = w.priceByID(ctx, item.Price)
		}
		if err != nil {
			return "", nil, err
		}
		if p.Recurring != nil {
			mode = cmp.Or(mode, subscriptionMode)
		}
		line := &lineParams{Price: given(p.ID), PriceData: item.PriceData.params()}
		switch {
		case !p.metered():
			line.Quantity = new(int64(item.Quantity))
		case item.Quantity > 1:
			return "", nil, errorf(InvalidParameter, "The field %s.quantity must be left out, because its price is metered.", field)
		}
		lines = append(lines, line)
	}
	return cmp.Or(mode, paymentMode), lines, nil
}

type lineParams = sdk.CheckoutSessionCreateLineItemParams

func (r *SessionRequest) params(mode string, lines []*lineParams, ownMetadata stripe.Metadata) *sdk.CheckoutSessionCreateParams {
	p := &sdk.CheckoutSessionCreateParams{
		Mode:                &mode,
		LineItems:           lines,
		SuccessURL:          given(r.SuccessURL),
		CancelURL:           given(r.CancelURL),
		Metadata:            merged(r.Metadata, ownMetadata),
		Customer:            given(r.Customer),
		CustomerEmail:       given(r.CustomerEmail),
		ClientReferenceID:   given(r.ClientReferenceID),
		AllowPromotionCodes: given(r.AllowPromotionCodes),
	}
	if len(r.ShippingCountries) > 0 {
		p.ShippingAddressCollection = &sdk.CheckoutSessionCreateShippingAddressCollectionParams{
			AllowedCountries: sdk.StringSlice(r.ShippingCountries),
		}
	}
	// Stripe does not copy a session's metadata to its subscription or PaymentIntent, so we set it on them. A
	// subscription does not get the reference, because that names only its first order.
	if mode == subscriptionMode {
		p.SubscriptionData = &sdk.CheckoutSessionCreateSubscriptionDataParams{
			Metadata:        r.Metadata,
			TrialPeriodDays: given(r.TrialDays),
		}
	} else {
		p.PaymentIntentData = &sdk.CheckoutSessionCreatePaymentIntentDataParams{
			Metadata:      merged(r.Metadata, stripe.Metadata{stripe.ReferenceKey: r.Reference}),
			CaptureMethod: given(r.CaptureMethod),
		}
	}
	return p
}

func (d *PriceData) params() *sdk.CheckoutSessionCreateLineItemPriceDataParams {
	if d == nil {
		return nil
	}
	p := &sdk.CheckoutSessionCreateLineItemPriceDataParams{Currency: &d.Currency, UnitAmount: d.UnitAmount,
		ProductData: &sdk.CheckoutSessionCreateLineItemPriceDataProductDataParams{Name: &d.Name}}
	if d.Interval != "" {
		p.Recurring = &sdk.CheckoutSessionCreateLineItemPriceDataRecurringParams{Interval: &d.Interval}
	}
	return p
}
