package billing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	sdk "github.com/stripe/stripe-go/v82"

	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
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
}

// Item is a line of a session: a price of the catalogue, or one given in place.
type Item struct {
	Price     string     `json:"price,omitzero"`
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
	ID        stripe.ID     `json:"id"`
	Status    stripe.Status `json:"status"`
	URL       stripe.Text   `json:"url"` // while it is open
	ExpiresAt stripe.Time   `json:"expires_at"`
}

// Session returns the reference's Checkout Session, and creates one if it has
// none or its last has expired.
func (w *Writer) Session(ctx context.Context, r SessionRequest) (Session, error) {
	if err := r.tidy(); err != nil {
		return Session{}, err
	}
	req := request{scope: saleScope, path: sessionsPath, reference: r.Reference, email: r.CustomerEmail}
	req.params = func(ctx context.Context, ownMetadata stripe.Metadata) (any, error) {
		mode, err := r.mode(ctx, w.Stripe)
		return r.params(mode, ownMetadata), err
	}
	o, err := w.write(ctx, req, r)
	if o.Status != stripe.Open {
		o.URL = ""
	}
	return Session{o.ID, o.Status, o.URL, o.ExpiresAt}, err
}

func (r *SessionRequest) tidy() error {
	var c checker
	c.reference(&r.Reference)
	c.require(len(r.Items) > 0 && len(r.Items) <= maxItems, "items", "must have 1 to %d entries", maxItems)
	for i := range r.Items {
		r.Items[i].tidy(&c, fmt.Sprintf("items[%d]", i))
	}
	c.url("success_url", &r.SuccessURL)
	c.require(r.SuccessURL != "", "success_url", "is required")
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
	return c.err()
}

func (item *Item) tidy(c *checker, field string) {
	item.Quantity = cmp.Or(item.Quantity, 1)
	c.text(field+".price", &item.Price, maxName)
	c.require((item.Price == "") != (item.PriceData == nil), field, "needs either price or price_data")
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

// mode asks Stripe whether any price recurs, if the request leaves that open.
func (r *SessionRequest) mode(ctx context.Context, stripeAPI *client.Client) (string, error) {
	if mode := r.statedMode(); mode != "" {
		return mode, nil
	}
	for _, item := range r.Items {
		if item.Price == "" {
			continue
		}
		answer, err := stripeAPI.Get(ctx, "/v1/prices/"+url.PathEscape(item.Price), nil)
		if e, ok := errors.AsType[*client.Error](err); ok && !e.Passing {
			// A restricted key may not be allowed to read prices, so assume payment mode. If that is wrong, or the
			// price does not exist, Stripe refuses the session with a clear message.
			break
		} else if err != nil {
			return "", err
		}
		var price struct {
			Type string `json:"type"`
		}
		if err := json.Unmarshal(answer.JSON, &price, stripe.Lenient); err != nil {
			return "", err
		}
		if price.Type == "recurring" {
			return subscriptionMode, nil
		}
	}
	return paymentMode, nil
}

func (r *SessionRequest) params(mode string, ownMetadata stripe.Metadata) *sdk.CheckoutSessionCreateParams {
	p := &sdk.CheckoutSessionCreateParams{
		Mode: &mode, SuccessURL: &r.SuccessURL, CancelURL: given(r.CancelURL), Metadata: merged(r.Metadata, ownMetadata),
		Customer: given(r.Customer), CustomerEmail: given(r.CustomerEmail), ClientReferenceID: given(r.ClientReferenceID),
		AllowPromotionCodes: given(r.AllowPromotionCodes),
	}
	for _, item := range r.Items {
		p.LineItems = append(p.LineItems, &sdk.CheckoutSessionCreateLineItemParams{
			Price: given(item.Price), PriceData: item.PriceData.params(), Quantity: new(int64(item.Quantity))})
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
