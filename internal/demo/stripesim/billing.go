package stripesim

import (
	"cmp"
	"crypto/rand"
	"maps"
	"net/url"
	"slices"
	"strings"
)

const (
	minAmount          = 50
	maxAmount          = 99_999_999
	maxQuantity        = 999_999
	maxTrialDays       = 730
	maxClientReference = 200
	minSessionLife     = 30 * 60
)

func (s *Stripe) postSession(c *call) any {
	c.need("mode")
	embedded := cmp.Or(c.choice("ui_mode", "hosted", "embedded", "custom"), "hosted") != "hosted"
	if !embedded {
		c.need("success_url")
	}
	mode := c.choice("mode", "payment", "subscription")
	email := c.text("customer_email")
	spec := s.readCheckout(c)
	switch {
	case mode == "subscription" && c.has("payment_intent_data"):
		c.fail(invalid("", "payment_intent_data", "You can not pass `payment_intent_data` in `subscription` mode."))
	case mode == "payment" && c.has("subscription_data"):
		c.fail(invalid("", "subscription_data", "You can not pass `subscription_data` in `payment` mode."))
	case email != "" && spec.Buyer.Customer != "":
		c.fail(invalid("parameters_exclusive", "", "You may only specify one of these parameters: customer, customer_email."))
	case embedded && c.Params.Has("success_url"):
		c.fail(invalid("", "success_url", "`success_url` is not supported with `ui_mode: embedded`."))
	case len(spec.Items) == 0:
		c.need("line_items")
	case len(spec.Items) > maxItems:
		c.fail(invalid("", "line_items", "Array line_items exceeded maximum %d allowed elements.", maxItems))
	case len([]rune(spec.ClientReferenceID)) > maxClientReference:
		c.fail(invalid("", "client_reference_id", "Invalid string: must be at most %d characters", maxClientReference))
	}
	if !c.valid() {
		return nil
	}
	named[*customer](c, "customer", "customer")
	if checkPrices(c, mode, spec.Items); !c.valid() {
		return nil
	}
	cs := s.openSession(spec)
	cs.CustomerEmail = text(email)
	if embedded {
		cs.URL, cs.ClientSecret = "", text(cs.ID+"_secret_"+rand.Text())
	}
	return cs.render(c.view)
}

func (s *Stripe) readCheckout(c *call) Checkout {
	spec := Checkout{
		Buyer:                Buyer{Email: c.text("customer_email"), Customer: c.text("customer")},
		Metadata:             c.metadata("metadata"),
		PaymentMetadata:      c.metadata("payment_intent_data[metadata]"),
		SubscriptionMetadata: c.metadata("subscription_data[metadata]"),
		ClientReferenceID:    c.text("client_reference_id"),
		CreateCustomer:       c.choice("customer_creation", "always", "if_required") == "always",
		InvoiceCreation:      c.flag("invoice_creation[enabled]"),
		ManualCapture:        c.captureMethod("payment_intent_data[capture_method]") == "manual",
		TrialDays:            c.number("subscription_data[trial_period_days]", 1, maxTrialDays),
		SuccessURL:           c.webURL("success_url"),
		CancelURL:            c.webURL("cancel_url"),
		ExpiresAt:            c.number("expires_at", s.now()+minSessionLife, s.now()+day),
	}
	for i := 0; c.has(indexed("line_items", i)); i++ {
		item := indexed("line_items", i)
		c.ignore(item+"[adjustable_quantity]", item+"[tax_rates]", item+"[dynamic_tax_rates]")
		spec.Items = append(spec.Items, Item{Price: s.readPrice(c, item), Quantity: c.number(item+"[quantity]", 1, maxQuantity)})
	}
	for i := 0; c.has(indexed("custom_fields", i)); i++ {
		field := indexed("custom_fields", i)
		spec.CustomFields = append(spec.CustomFields, CustomField{
			Key: c.text(field + "[key]"), Label: c.text(field + "[label][custom]"), Type: FieldType(c.text(field + "[type]")),
		})
	}
	if rate, ok := named[*shippingRate](c, "shipping_options[0][shipping_rate]", "shipping rate"); ok {
		spec.Extras.ShippingRate = rate.ID // the buyer takes the first option
	}
	if country := c.text("shipping_address_collection[allowed_countries][0]"); country != "" {
		// Checkout would make the buyer give an address. This one stands in, unless a script types another.
		address := Address{Line1: "1 Sample Street", City: "Sample City", PostalCode: "12345", Country: country}
		spec.Buyer.Shipping = &Shipping{Name: "Sample Buyer", Address: address}
	}
	c.ignore(unmodelledSessionParams...)
	return spec
}

// Stripe takes these parameters, and here they have no effect.
var (
	unmodelledSessionParams = []string{
		"adaptive_pricing", "allow_promotion_codes", "automatic_tax", "billing_address_collection", "consent_collection",
		"currency", "custom_fields", "custom_text", "customer_update", "discounts", "invoice_creation", "locale",
		"optional_items", "origin_context", "payment_intent_data", "payment_method_collection",
		"payment_method_configuration", "payment_method_data", "payment_method_options", "payment_method_types",
		"permissions", "phone_number_collection", "redirect_on_completion", "return_url", "saved_payment_method_options",
		"shipping_address_collection", "shipping_options", "submit_type", "subscription_data", "tax_id_collection",
		"wallet_options",
	}
	unmodelledPaymentParams = []string{
		"application_fee_amount", "automatic_payment_methods", "excluded_payment_method_types", "on_behalf_of",
		"payment_method_configuration", "payment_method_options", "payment_method_types", "radar_options",
		"setup_future_usage", "shipping", "statement_descriptor", "statement_descriptor_suffix", "transfer_data",
		"transfer_group", "use_stripe_sdk",
	}
)

// ignore accepts some parameters and all their members.
func (c *call) ignore(names ...string) {
	maps.DeleteFunc(c.unread, func(param string, _ []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return param == name || strings.HasPrefix(param, name+"[") })
	})
}

// readPrice returns the ID of a line's price. Like Stripe, it makes one of price_data.
func (s *Stripe) readPrice(c *call, item string) string {
	data := item + "[price_data]"
	if !c.has(data) {
		c.need(item + "[price]")
		return c.text(item + "[price]")
	}
	c.need(data+"[currency]", data+"[unit_amount]", data+"[product_data][name]")
	return s.newPrice(Price{
		Name: c.text(data + "[product_data][name]"), Amount: c.number(data+"[unit_amount]", 0, maxAmount), Currency: c.text(data + "[currency]"),
		Interval: Interval(c.choice(data+"[recurring][interval]", string(Daily), string(Weekly), string(Monthly), string(Yearly))),
	}).ID
}

func checkPrices(c *call, mode string, items []Item) {
	var b basket
	for i, item := range items {
		p, ok := find[*price](c, indexed("line_items", i)+"[price]", "price", item.Price)
		if !ok {
			return
		}
		quantity := indexed("line_items", i) + "[quantity]"
		if p.Recurring == nil || p.Recurring.UsageType != "metered" {
			c.need(quantity)
		} else if c.Params.Has(quantity) {
			c.fail(invalid("", quantity, "Quantity should not be specified where usage_type is `metered`."))
		}
		if b = append(b, line{price: p, currency: p.Currency}); p.Currency != b.currency() {
			c.fail(invalid("", "line_items", "All line items must be in the same currency."))
		}
	}
	switch recurs := len(b.recurring()) > 0; {
	case mode == "payment" && recurs:
		c.fail(invalid("", "", "You specified `payment` mode but passed a recurring price."))
	case mode == "subscription" && !recurs:
		c.fail(invalid("", "", "You must provide at least one recurring price in `subscription` mode when using prices."))
	}
}

func (c *call) captureMethod(name string) string {
	return c.choice(name, "automatic", "automatic_async", "manual")
}

func (c *call) webURL(name string) string {
	value := c.text(name)
	if u, err := url.Parse(value); value != "" && (err != nil || u.Host == "") {
		c.fail(invalid("url_invalid", name, "Not a valid URL"))
	}
	return value
}

func (s *Stripe) postExpire(c *call) any {
	if !c.valid() {
		return nil
	}
	cs, ok := find[*session](c, "id", c.resource, c.id)
	if !ok {
		return nil
	}
	if cs.Status != "open" {
		c.fail(invalid("", "", "Only Checkout Sessions with a status in [\"open\"] can be expired. This Checkout Session has a status of %q.", cs.Status))
		return nil
	}
	s.expireSession(cs)
	return cs.render(c.view)
}

func (s *Stripe) postPayment(c *call) any {
	c.need("amount", "currency")
	p := Payment{
		Amount: c.number("amount", 1, maxAmount), Currency: strings.ToLower(c.text("currency")),
		Metadata: c.metadata("metadata"), Description: c.text("description"),
		Buyer: Buyer{Email: c.text("receipt_email"), Customer: c.text("customer")},
	}
	captureMethod := c.captureMethod("capture_method")
	c.ignore(unmodelledPaymentParams...)
	if len(p.Currency) != len(defaultCurrency) {
		c.fail(invalid("", "currency", "Invalid currency: %s.", p.Currency))
	}
	if !c.valid() {
		return nil
	}
	if p.Amount < minAmount {
		c.fail(invalid("amount_too_small", "amount", "Amount must be at least %d minor units of %s", minAmount, p.Currency))
	}
	if named[*customer](c, "customer", "customer"); !c.valid() {
		return nil
	}
	return s.createPayment(p, func(pi *paymentIntent) {
		if captureMethod != "" {
			pi.CaptureMethod = captureMethod
		}
	}).render(c.view)
}

func (s *Stripe) postCapture(c *call) any {
	amount, metadata := c.number("amount_to_capture", 1, maxAmount), c.metadata("metadata")
	if !c.valid() {
		return nil
	}
	pi, ok := find[*paymentIntent](c, "id", c.resource, c.id)
	switch {
	case !ok:
	case pi.Status != "requires_capture":
		c.fail(invalid("payment_intent_unexpected_state", "",
			"This PaymentIntent could not be captured because it has a status of %s.", pi.Status))
	case amount > pi.Amount:
		c.fail(invalid("amount_too_large", "amount_to_capture", "The amount to capture is more than is capturable."))
	default:
		maps.Insert(metadata, maps.All(pi.Metadata))
		pi.Metadata = metadata
		s.succeed(pi, cmp.Or(amount, pi.Amount), "charge.captured")
		return pi.render(c.view)
	}
	return nil
}

func (s *Stripe) postRefund(c *call) any {
	draft := refund{
		Amount: c.number("amount", 1, maxAmount), Metadata: c.metadata("metadata"), Status: "succeeded",
		Reason: text(c.choice("reason", "duplicate", "fraudulent", "requested_by_customer")),
	}
	if byPayment, byCharge := c.text("payment_intent") != "", c.text("charge") != ""; byPayment == byCharge {
		c.fail(invalid("parameter_missing", "", "Exactly one of the following params should be provided: payment_intent or charge."))
	}
	if !c.valid() {
		return nil
	}
	pi, _ := named[*paymentIntent](c, "payment_intent", "payment_intent")
	if ch, ok := named[*charge](c, "charge", "charge"); ok {
		pi = ch.intent
	}
	if !c.valid() {
		return nil
	}
	r, err := s.createRefund(pi, draft)
	if err != nil {
		c.fail(err)
		return nil
	}
	return r.render(c.view)
}
