package stripesim

import (
	"cmp"
	"strconv"
)

const (
	day           = 24 * 60 * 60
	sessionIDSlot = "{CHECKOUT_SESSION_ID}"
	defaultEmail  = "buyer@example.com"
)

// Checkout describes a Checkout Session. Recurring items put it in subscription mode.
type Checkout struct {
	Items    []Item // Items that add up to nothing make a free order.
	Currency string // Of items with no Price, or with that among its options. Default: usd.
	Extras   Extras
	Buyer    Buyer // The email defaults to buyer@example.com: Checkout always asks for one.
	Outcome  Outcome

	OrderID              string // Becomes the session's metadata.order_id.
	PaymentOrderID       string // Becomes the PaymentIntent's, in subscription mode too.
	Metadata             Metadata
	PaymentMetadata      Metadata
	SubscriptionMetadata Metadata
	ClientReferenceID    string

	CustomFields []CustomField
	Presentment  Presentment // What the buyer sees. Before basil the sale itself is in that currency.
	Description  string      // Of the PaymentIntent.
	Application  string      // The Connect app that made it. The session does not show that, and its other objects do.
	Link         string      // The session comes from this Payment Link, and has its metadata and by default its items.

	PaymentLink     bool // The session comes from a Payment Link that nobody else uses.
	CreateCustomer  bool // A guest becomes a customer, as they always do for an invoice or a subscription.
	InvoiceCreation bool
	ManualCapture   bool // Success only authorises, as with the outcome Authorised.
	Setup           bool // Setup mode: a card is saved and nothing is sold.
	TrialDays       int64
	SuccessURL      string
	CancelURL       string
	ExpiresAt       int64 // Default: in a day. Only ExpireCheckout ends a session.
}

type session struct {
	header
	AmountSubtotal       *int64              `json:"amount_subtotal"`
	AmountTotal          *int64              `json:"amount_total"`
	CancelURL            text                `json:"cancel_url"`
	ClientReferenceID    text                `json:"client_reference_id"`
	ClientSecret         text                `json:"client_secret"`
	CollectedInformation *shippingDetails    `json:"collected_information,omitzero"`
	Currency             text                `json:"currency"`
	CurrencyConversion   *currencyConversion `json:"currency_conversion"`
	CustomFields         []customField       `json:"custom_fields"`
	Customer             ref                 `json:"customer"`
	CustomerDetails      *customerDetails    `json:"customer_details"`
	CustomerEmail        text                `json:"customer_email"`
	ExpiresAt            int64               `json:"expires_at"`
	Invoice              ref                 `json:"invoice"`
	InvoiceCreation      *toggle             `json:"invoice_creation"`
	LineItems            *list               `json:"line_items,omitzero"`
	Metadata             Metadata            `json:"metadata"`
	Mode                 string              `json:"mode"`
	PaymentIntent        ref                 `json:"payment_intent"`
	PaymentLink          ref                 `json:"payment_link"`
	PaymentStatus        string              `json:"payment_status"`
	PresentmentDetails   Presentment         `json:"presentment_details,omitzero"`
	SetupIntent          text                `json:"setup_intent"`
	ShippingCost         *shippingCost       `json:"shipping_cost"`
	*shippingDetails                         // Before basil.
	Status               string              `json:"status"`
	Subscription         ref                 `json:"subscription"`
	SuccessURL           text                `json:"success_url"`
	TotalDetails         totalDetails        `json:"total_details"`
	URL                  text                `json:"url"`

	spec         Checkout
	basket       basket
	bill         bill
	link         *paymentLink
	items        []*lineItem
	customer     *customer
	intent       *paymentIntent
	invoice      *invoice
	subscription *subscription
}

type customerDetails struct {
	contact
	TaxExempt string  `json:"tax_exempt"`
	TaxIDs    []TaxID `json:"tax_ids"`
}

// A currencyConversion holds the shop's own amounts, in a session that was priced for the buyer before basil.
type currencyConversion struct {
	AmountSubtotal int64  `json:"amount_subtotal"`
	AmountTotal    int64  `json:"amount_total"`
	FXRate         string `json:"fx_rate"`
	SourceCurrency string `json:"source_currency"`
}

type shippingDetails struct {
	ShippingDetails *Shipping `json:"shipping_details"`
}

type toggle struct {
	Enabled bool `json:"enabled"`
}

type totalDetails struct {
	AmountDiscount int64 `json:"amount_discount"`
	AmountShipping int64 `json:"amount_shipping"`
	AmountTax      int64 `json:"amount_tax"`
}

type lineItem struct {
	identity
	AmountDiscount int64  `json:"amount_discount"`
	AmountSubtotal int64  `json:"amount_subtotal"`
	AmountTax      int64  `json:"amount_tax"`
	AmountTotal    int64  `json:"amount_total"`
	Currency       string `json:"currency"`
	Description    string `json:"description"`
	Price          ref    `json:"price"`
	Quantity       *int64 `json:"quantity"`

	price *price
}

func (l *lineItem) render(v view) any {
	out := *l
	out.Price = ref{l.price.render(v.into("price"))}
	return &out
}

func (cs *session) render(v view) any {
	out := *cs
	out.Customer = link(v, "customer", cs.customer)
	out.Invoice = link(v, "invoice", cs.invoice)
	out.Subscription = link(v, "subscription", cs.subscription)
	out.PaymentLink = link(v, "payment_link", cs.link)
	out.CustomFields = renderFields(cs.spec.CustomFields, cs.Status == "complete")
	out.ShippingCost = cs.bill.shippingCost(v)
	if cs.Mode == "payment" {
		out.PaymentIntent = link(v, "payment_intent", cs.intent)
	}
	if v.legacy {
		out.shippingDetails, out.CollectedInformation = cs.CollectedInformation, nil
	}
	if v.expands("line_items") {
		out.LineItems = embeddedList(v.into("line_items"), cs.items, "/v1/checkout/sessions/"+cs.ID+"/line_items")
	}
	return &out
}

func (cs *session) result() Result {
	var r Result
	if cs.intent != nil {
		r = cs.intent.result()
	} else if cs.invoice != nil {
		r = cs.invoice.result()
	}
	r.Session, r.Customer, r.URL = cs.ID, idOf(cs.customer), string(cs.URL)
	return r
}

// Checkout opens a session and has the buyer try to pay it. After Declined or Challenged it stays open.
func (s *Stripe) Checkout(c Checkout) Result {
	return s.act(func() Result {
		cs := s.openSession(c)
		s.paySession(cs, c.Outcome)
		return cs.result()
	})
}

// OpenCheckout opens a session that nobody has tried to pay yet.
func (s *Stripe) OpenCheckout(c Checkout) Result {
	return s.act(func() Result { return s.openSession(c).result() })
}

// PayCheckout has the buyer try to pay an open session, whether a script or the API made it.
func (s *Stripe) PayCheckout(sessionID string, outcome Outcome) Result {
	return s.PayCheckoutAs(sessionID, Buyer{}, outcome)
}

// PayCheckoutAs is PayCheckout with the details that the buyer types in.
func (s *Stripe) PayCheckoutAs(sessionID string, typed Buyer, outcome Outcome) Result {
	return s.act(func() Result {
		cs := get[*session](s, sessionID)
		typed.Customer = ""
		cs.spec.Buyer = typed.or(cs.spec.Buyer)
		s.paySession(cs, outcome)
		return cs.result()
	})
}

// ExpireCheckout ends an open session unpaid.
func (s *Stripe) ExpireCheckout(sessionID string) Result {
	return s.act(func() Result {
		cs := get[*session](s, sessionID)
		s.expireSession(cs)
		return cs.result()
	})
}

func (s *Stripe) openSession(c Checkout) *session {
	c = s.throughLink(c)
	cs := &session{
		header: s.newHeader("cs_"+s.mode(), "checkout.session"), CancelURL: text(c.CancelURL),
		ClientReferenceID: text(c.ClientReferenceID), CollectedInformation: &shippingDetails{},
		ExpiresAt: cmp.Or(c.ExpiresAt, s.now()+day), Metadata: c.Metadata.withOrderID(c.OrderID),
		Status: "open", SuccessURL: text(c.SuccessURL), spec: c,
	}
	cs.URL = text(s.URL + payPath + cs.ID)
	if c.Link != "" {
		cs.link = get[*paymentLink](s, c.Link)
	}
	if c.Setup {
		cs.Mode, cs.PaymentStatus, cs.SetupIntent = "setup", "no_payment_required", text(s.newID("seti"))
	} else {
		s.priceSession(cs)
	}
	if known := s.knownCustomer(c.Buyer); known != nil {
		s.attachCustomer(cs, known)
	}
	return store(s, cs, &s.sessions)
}

func (s *Stripe) priceSession(cs *session) {
	cs.basket = s.newBasket(cs.spec.Items, cs.spec.Currency)
	cs.Mode, cs.Currency, cs.PaymentStatus = "subscription", text(cs.basket.currency()), "unpaid"
	if len(cs.basket.recurring()) == 0 {
		cs.Mode, cs.InvoiceCreation = "payment", &toggle{cs.spec.InvoiceCreation}
	}
	rows := make([]billRow, len(cs.basket))
	for i, l := range cs.basket {
		if cs.spec.TrialDays == 0 || l.price.Recurring == nil { // A trial makes the recurring lines free.
			rows[i] = billRow{amount: l.amount(), itemDiscount: l.discount}
		}
	}
	cs.bill = s.newBill(rows, cs.spec.Extras)
	s.presentSession(cs)

	items := cs.bill.items()
	cs.AmountSubtotal, cs.AmountTotal = &items.amount, new(cs.bill.total())
	cs.TotalDetails = totalDetails{AmountDiscount: items.discount, AmountShipping: cs.bill.shipping.amount, AmountTax: cs.bill.tax()}
	for i, l := range cs.basket {
		row := cs.bill.rows[i]
		cs.items = append(cs.items, store(s, &lineItem{
			identity: s.newLineIdentity("li", "item"), AmountDiscount: row.discount, AmountSubtotal: row.amount,
			AmountTax: row.tax, AmountTotal: cs.bill.totalOf(row), Currency: string(cs.Currency),
			Description: l.price.product.Name, Quantity: l.shownQuantity(), price: l.price,
		}))
	}
}

// presentSession applies Adaptive Pricing. Before basil, that converted a plain payment's whole session.
func (s *Stripe) presentSession(cs *session) {
	seen := cs.spec.Presentment
	if seen.Currency == "" || !s.version.BeforeBasil() || cs.Mode != "payment" || cs.spec.InvoiceCreation {
		cs.PresentmentDetails = seen
		return
	}
	total := cs.bill.total()
	require(total > 0, "a free order has nothing to convert")
	cs.CurrencyConversion = &currencyConversion{
		AmountSubtotal: cs.bill.items().amount, AmountTotal: total, SourceCurrency: string(cs.Currency),
		FXRate: strconv.FormatFloat(float64(seen.Amount)/float64(total), 'f', 6, 64),
	}
	cs.bill, cs.Currency = cs.bill.converted(seen.Amount), text(seen.Currency)
}

func (s *Stripe) attachCustomer(cs *session, c *customer) {
	cs.customer, cs.spec.Buyer.Customer = c, c.ID
	store(s, cs, &c.sessions)
}

func (s *Stripe) paySession(cs *session, outcome Outcome) {
	require(cs.Status == "open", "%s is %s", cs.ID, cs.Status)
	require(outcome != NotTried, "use OpenCheckout for a session that nobody tries to pay")
	spec := &cs.spec
	spec.Buyer.Email = cmp.Or(string(s.contactOf(spec.Buyer).Email), defaultEmail)
	if cs.customer == nil && (spec.CreateCustomer || spec.InvoiceCreation || cs.Mode == "subscription") {
		s.attachCustomer(cs, s.customerFor(spec.Buyer))
	}
	owes := cs.AmountTotal != nil && *cs.AmountTotal > 0
	if owes && (outcome == Declined || outcome == Challenged) {
		s.attempt(s.sessionPayment(cs), outcome)
		return
	}

	cs.CustomerDetails = &customerDetails{contact: s.contactOf(spec.Buyer), TaxExempt: "none", TaxIDs: spec.Buyer.TaxID.list()}
	cs.CollectedInformation = &shippingDetails{spec.Buyer.Shipping}
	if cs.Mode == "subscription" {
		s.startSessionSubscription(cs)
	}
	switch {
	case !owes:
		s.markSessionPaid(cs, "no_payment_required")
	case cs.invoice != nil && !cs.invoice.unpaid(): // The customer's balance has paid it.
		s.markSessionPaid(cs, "paid")
	default:
		s.attempt(s.sessionPayment(cs), outcome)
	}
	cs.Status, cs.URL = "complete", ""
	s.emit("checkout.session.completed", cs)
}

// startSessionSubscription waits for a payment that is not declined: until then Stripe makes
// neither subscription nor invoice, and the failed PaymentIntent belongs to nothing.
func (s *Stripe) startSessionSubscription(cs *session) {
	spec := cs.spec
	sub := s.startSubscription(cs.customer, cs.basket, Subscription{
		TrialDays: spec.TrialDays, Metadata: spec.SubscriptionMetadata, Extras: spec.Extras,
		Application: spec.Application, PaymentOrderID: spec.PaymentOrderID,
	})
	cs.subscription, cs.invoice, sub.session = sub, sub.invoice, cs
	if cs.intent != nil && cs.invoice.unpaid() {
		cs.intent.Amount = cs.invoice.AmountRemaining
		s.attachPayment(cs.invoice, cs.intent)
	}
}

// sessionPayment makes the PaymentIntent at the first attempt, as Checkout does.
func (s *Stripe) sessionPayment(cs *session) *paymentIntent {
	switch {
	case cs.intent != nil:
	case cs.invoice != nil:
		cs.intent = s.paymentOf(cs.invoice)
	default:
		cs.intent = s.createPayment(Payment{
			Amount: *cs.AmountTotal, Currency: string(cs.Currency), Buyer: cs.spec.Buyer,
			OrderID: cs.spec.PaymentOrderID, Metadata: cs.spec.PaymentMetadata,
			Description: cs.spec.Description, Application: cs.spec.Application,
		}, func(pi *paymentIntent) {
			pi.ReceiptEmail = ""
			if cs.spec.ManualCapture {
				pi.CaptureMethod = "manual"
			}
		})
	}
	cs.intent.session, cs.intent.payer = cs, s.contactOf(cs.spec.Buyer)
	cs.intent.PresentmentDetails = cs.PresentmentDetails
	return cs.intent
}

func (s *Stripe) markSessionPaid(cs *session, paymentStatus string) {
	cs.PaymentStatus = paymentStatus
	if cs.Mode != "payment" || !cs.spec.InvoiceCreation {
		return
	}
	cs.invoice = s.draftInvoice(cs.customer, s.oneTimeLines(cs.basket), cs.spec.Extras, "manual")
	cs.invoice.CustomerShipping, cs.invoice.Application = cs.spec.Buyer.Shipping, text(cs.spec.Application)
	cs.invoice.startFromBalance(0) // The buyer has already paid the whole of it.
	if cs.intent != nil {
		s.attachPayment(cs.invoice, cs.intent)
	}
	s.issueInvoice(cs.invoice)
}

func (s *Stripe) expireSession(cs *session) {
	require(cs.Status == "open", "%s is %s", cs.ID, cs.Status)
	cs.Status, cs.URL = "expired", ""
	if cs.intent != nil {
		s.cancelPayment(cs.intent, "expired")
	}
	s.emit("checkout.session.expired", cs)
}
