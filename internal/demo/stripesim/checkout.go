package stripesim

import (
	"cmp"
	"maps"
)

const (
	day           = 24 * 60 * 60
	sessionIDSlot = "{CHECKOUT_SESSION_ID}"
	defaultEmail  = "buyer@example.com"
)

// Checkout describes a Checkout Session. Recurring items put it in subscription mode.
type Checkout struct {
	Items    []Item // Items that add up to nothing make a free order.
	Currency string // Of items with no Price. Default: usd.
	Buyer    Buyer  // The email defaults to buyer@example.com: Checkout always asks for one.
	Outcome  Outcome

	OrderID              string // Becomes the session's metadata.order_id.
	PaymentOrderID       string // Becomes the PaymentIntent's.
	Metadata             Metadata
	PaymentMetadata      Metadata
	SubscriptionMetadata Metadata
	ClientReferenceID    string

	PaymentLink     bool // The session comes from a Payment Link.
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
	AmountSubtotal       *int64           `json:"amount_subtotal"`
	AmountTotal          *int64           `json:"amount_total"`
	CancelURL            text             `json:"cancel_url"`
	ClientReferenceID    text             `json:"client_reference_id"`
	CollectedInformation *shippingDetails `json:"collected_information,omitzero"`
	Currency             text             `json:"currency"`
	Customer             ref              `json:"customer"`
	CustomerDetails      *contact         `json:"customer_details"`
	CustomerEmail        text             `json:"customer_email"`
	ExpiresAt            int64            `json:"expires_at"`
	Invoice              ref              `json:"invoice"`
	InvoiceCreation      *toggle          `json:"invoice_creation"`
	LineItems            *list            `json:"line_items,omitzero"`
	Metadata             Metadata         `json:"metadata"`
	Mode                 string           `json:"mode"`
	PaymentIntent        ref              `json:"payment_intent"`
	PaymentLink          text             `json:"payment_link"`
	PaymentStatus        string           `json:"payment_status"`
	SetupIntent          text             `json:"setup_intent"`
	*shippingDetails                      // Before basil.
	Status               string           `json:"status"`
	Subscription         ref              `json:"subscription"`
	SuccessURL           text             `json:"success_url"`
	TotalDetails         totalDetails     `json:"total_details"`
	URL                  text             `json:"url"`

	spec         Checkout
	basket       basket
	items        []*lineItem
	customer     *customer
	intent       *paymentIntent
	invoice      *invoice
	subscription *subscription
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
	Price          *price `json:"price"`
	Quantity       int64  `json:"quantity"`
}

func (l *lineItem) render(view) any { return l }

func (cs *session) render(v view) any {
	out := *cs
	out.Customer = link(v, "customer", cs.customer)
	out.Invoice = link(v, "invoice", cs.invoice)
	out.Subscription = link(v, "subscription", cs.subscription)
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

// Checkout opens a session and has the buyer try to pay it. After Declined it stays open.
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

// PayCheckoutAs is PayCheckout with the email, name and shipping that the buyer types in.
func (s *Stripe) PayCheckoutAs(sessionID string, typed Buyer, outcome Outcome) Result {
	return s.act(func() Result {
		cs := get[*session](s, sessionID)
		b := &cs.spec.Buyer
		b.Email, b.Name, b.Shipping = cmp.Or(typed.Email, b.Email), cmp.Or(typed.Name, b.Name), cmp.Or(typed.Shipping, b.Shipping)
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
	cs := &session{
		header: s.newHeader("cs_"+s.mode(), "checkout.session"), CancelURL: text(c.CancelURL),
		ClientReferenceID: text(c.ClientReferenceID), CollectedInformation: &shippingDetails{},
		ExpiresAt: cmp.Or(c.ExpiresAt, s.now()+day), Metadata: c.Metadata.withOrderID(c.OrderID),
		Status: "open", SuccessURL: text(c.SuccessURL), spec: c,
	}
	cs.URL = text(s.URL + payPath + cs.ID)
	if c.PaymentLink {
		cs.PaymentLink = text(s.newID("plink"))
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
	total := cs.basket.firstBill(cs.spec.TrialDays)
	cs.AmountSubtotal, cs.AmountTotal, cs.Currency, cs.PaymentStatus = &total, &total, text(cs.basket.currency()), "unpaid"
	cs.Mode = "subscription"
	if cs.basket.recurring() == nil {
		cs.Mode, cs.InvoiceCreation = "payment", &toggle{cs.spec.InvoiceCreation}
	}
	for _, l := range cs.basket {
		amount := basket{l}.firstBill(cs.spec.TrialDays)
		cs.items = append(cs.items, store(s, &lineItem{
			identity: s.newLineIdentity("li", "item"), AmountSubtotal: amount, AmountTotal: amount,
			Currency: l.price.Currency, Description: l.price.name, Price: l.price, Quantity: l.quantity,
		}))
	}
}

func (s *Stripe) attachCustomer(cs *session, c *customer) {
	cs.customer, cs.spec.Buyer.Customer = c, c.ID
	store(s, cs, &c.sessions)
}

func (s *Stripe) paySession(cs *session, outcome Outcome) {
	require(cs.Status == "open", "%s is %s", cs.ID, cs.Status)
	spec := &cs.spec
	spec.Buyer.Email = cmp.Or(string(s.contactOf(spec.Buyer).Email), defaultEmail)
	if cs.customer == nil && (spec.CreateCustomer || spec.InvoiceCreation || cs.Mode == "subscription") {
		s.attachCustomer(cs, s.customerFor(spec.Buyer))
	}
	owes := cs.AmountTotal != nil && *cs.AmountTotal > 0
	if owes && outcome == Declined {
		s.attempt(s.sessionPayment(cs), Declined)
		return
	}

	cs.CustomerDetails = new(s.contactOf(spec.Buyer))
	cs.CollectedInformation = &shippingDetails{spec.Buyer.Shipping}
	if cs.Mode == "subscription" {
		s.startSessionSubscription(cs)
	}
	if owes {
		s.attempt(s.sessionPayment(cs), outcome)
	} else {
		s.markSessionPaid(cs, "no_payment_required")
	}
	cs.Status, cs.URL = "complete", ""
	s.emit("checkout.session.completed", cs)
}

// startSessionSubscription waits for a payment that is not declined: until then Stripe makes
// neither subscription nor invoice, and the failed PaymentIntent belongs to nothing.
func (s *Stripe) startSessionSubscription(cs *session) {
	sub := s.startSubscription(cs.customer, cs.basket, cs.spec.TrialDays, maps.Clone(cs.spec.SubscriptionMetadata))
	cs.subscription, cs.invoice, sub.session = sub, sub.invoice, cs
	if cs.intent != nil {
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
		}, func(pi *paymentIntent) {
			pi.ReceiptEmail = ""
			if cs.spec.ManualCapture {
				pi.CaptureMethod = "manual"
			}
		})
	}
	cs.intent.session, cs.intent.payer = cs, s.contactOf(cs.spec.Buyer)
	return cs.intent
}

func (s *Stripe) markSessionPaid(cs *session, paymentStatus string) {
	cs.PaymentStatus = paymentStatus
	if cs.Mode != "payment" || !cs.spec.InvoiceCreation {
		return
	}
	cs.invoice = s.draftInvoice(cs.customer, cs.basket, nil, "manual")
	cs.invoice.CustomerShipping = cs.spec.Buyer.Shipping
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
