package stripesim

import (
	"cmp"
	"slices"
)

// Outcome is what happens when a buyer tries to pay.
type Outcome int

// The outcomes of an attempt.
const (
	Succeeds   Outcome = iota
	Declined           // The card is refused; the buyer may try again.
	Processing         // A bank debit begins: Settle or Fail follows.
	Authorised         // The card is held: Capture or Cancel follows.
	Challenged         // The bank asks for 3-D Secure. Nothing is declined, and another attempt ends the challenge.
	NotTried           // A subscription's invoice is left open: PayInvoice follows.
)

// Presentment is an amount as the buyer saw it, in their own currency.
type Presentment struct {
	Amount   int64  `json:"presentment_amount"`
	Currency string `json:"presentment_currency"`
}

// Payment describes a PaymentIntent that the shop makes directly.
type Payment struct {
	Amount      int64  // Default: 2000.
	Currency    string // Default: usd.
	OrderID     string // Becomes metadata.order_id.
	Metadata    Metadata
	Description string
	Buyer       Buyer
	Outcome     Outcome // For Pay.

	Application    string // The Connect app that made it, such as "ca_123".
	OrderReference string // The shop's own payment_details.order_reference, which events show from clover.
}

type paymentIntent struct {
	header
	Amount             int64           `json:"amount"`
	AmountCapturable   int64           `json:"amount_capturable"`
	AmountReceived     int64           `json:"amount_received"`
	Application        text            `json:"application"`
	CanceledAt         moment          `json:"canceled_at"`
	CancellationReason text            `json:"cancellation_reason"`
	CaptureMethod      string          `json:"capture_method"`
	ClientSecret       string          `json:"client_secret"`
	Currency           string          `json:"currency"`
	Customer           ref             `json:"customer"`
	Description        text            `json:"description"`
	Invoice            *ref            `json:"invoice,omitzero"` // Before basil.
	LastPaymentError   *paymentError   `json:"last_payment_error"`
	LatestCharge       ref             `json:"latest_charge"`
	Metadata           Metadata        `json:"metadata"`
	NextAction         *nextAction     `json:"next_action"`
	PaymentDetails     *paymentDetails `json:"payment_details,omitzero"` // From clover.
	PaymentMethod      text            `json:"payment_method"`
	PaymentMethodTypes []string        `json:"payment_method_types"`
	PresentmentDetails Presentment     `json:"presentment_details,omitzero"`
	ReceiptEmail       text            `json:"receipt_email"`
	Shipping           *Shipping       `json:"shipping"`
	Status             string          `json:"status"`

	payer    contact
	customer *customer
	charge   *charge // The latest.
	charges  []*charge
	session  *session
	invoice  *invoice
	refunds  []*refund
	disputes []*dispute

	orderReference string
	invoicePayment *invoicePayment
	fraudWarnings  []*fraudWarning
}

type nextAction struct {
	Type         string   `json:"type"`
	UseStripeSDK struct{} `json:"use_stripe_sdk"`
}

type paymentDetails struct {
	CustomerReference text   `json:"customer_reference"`
	OrderReference    string `json:"order_reference"`
}

type paymentError struct {
	Charge  string `json:"charge"`
	Code    string `json:"code"`
	Message string `json:"message"`
	Type    string `json:"type"`
}

func (pi *paymentIntent) render(v view) any {
	out := *pi
	out.Customer = link(v, "customer", pi.customer)
	out.LatestCharge = link(v, "latest_charge", pi.charge)
	if v.legacy {
		out.Invoice = new(link(v, "invoice", pi.invoice))
	}
	if v.clover && pi.orderReference != "" {
		out.PaymentDetails = &paymentDetails{OrderReference: pi.orderReference}
	}
	return &out
}

func (pi *paymentIntent) result() Result {
	r := Result{Customer: idOf(pi.customer)}
	if pi.invoice != nil {
		r = pi.invoice.result()
	}
	r.Session, r.PaymentIntent, r.Charge = idOf(pi.session), pi.ID, idOf(pi.charge)
	return r
}

func (pi *paymentIntent) awaitsBuyer() bool {
	return pi.Status == "requires_payment_method" || pi.Status == "requires_action"
}

func (pi *paymentIntent) requireStatus(allowed ...string) {
	require(slices.Contains(allowed, pi.Status), "%s is %s, not %v", pi.ID, pi.Status, allowed)
}

type charge struct {
	header
	Amount               int64         `json:"amount"`
	AmountCaptured       int64         `json:"amount_captured"`
	AmountRefunded       int64         `json:"amount_refunded"`
	Application          text          `json:"application"`
	BalanceTransaction   ref           `json:"balance_transaction"`
	BillingDetails       contact       `json:"billing_details"`
	Captured             bool          `json:"captured"`
	Currency             string        `json:"currency"`
	Customer             ref           `json:"customer"`
	Description          text          `json:"description"`
	Disputed             bool          `json:"disputed"`
	FailureCode          text          `json:"failure_code"`
	FailureMessage       text          `json:"failure_message"`
	Invoice              *ref          `json:"invoice,omitzero"` // Before basil.
	Metadata             Metadata      `json:"metadata"`
	Paid                 bool          `json:"paid"`
	PaymentIntent        ref           `json:"payment_intent"`
	PaymentMethod        text          `json:"payment_method"`
	PaymentMethodDetails methodDetails `json:"payment_method_details"`
	PresentmentDetails   Presentment   `json:"presentment_details,omitzero"`
	ReceiptEmail         text          `json:"receipt_email"`
	ReceiptURL           text          `json:"receipt_url"`
	Refunded             bool          `json:"refunded"`
	Refunds              *list         `json:"refunds,omitzero"`
	Shipping             *Shipping     `json:"shipping"`
	Status               string        `json:"status"`

	intent      *paymentIntent
	transaction *balanceTransaction
	capturedAt  int64
	released    int64 // The part of AmountRefunded that was never captured.
}

type methodDetails struct {
	Card *card  `json:"card,omitzero"`
	Type string `json:"type"`
}

type card struct {
	Brand string `json:"brand"`
	Last4 string `json:"last4"`
}

func (c *charge) render(v view) any {
	out := *c
	out.Customer = link(v, "customer", c.intent.customer)
	out.PaymentIntent = link(v, "payment_intent", c.intent)
	out.BalanceTransaction = link(v, "balance_transaction", c.transaction)
	if v.legacy {
		out.Invoice = new(link(v, "invoice", c.intent.invoice))
	}
	if v.expands("refunds") {
		out.Refunds = embeddedList(v.into("refunds"), reversed(c.refunds()), "/v1/charges/"+c.ID+"/refunds")
	}
	return &out
}

// refunds is empty for all but a payment's latest charge, since the earlier ones failed.
func (c *charge) refunds() []*refund {
	if c != c.intent.charge {
		return nil
	}
	return c.intent.refunds
}

// CreatePayment makes a PaymentIntent that nobody has tried to pay yet.
func (s *Stripe) CreatePayment(p Payment) Result {
	return s.act(func() Result { return s.createPayment(p, nil).result() })
}

// Pay makes a PaymentIntent and has the buyer try to pay it.
func (s *Stripe) Pay(p Payment) Result {
	return s.act(func() Result {
		pi := s.createPayment(p, nil)
		s.attempt(pi, p.Outcome)
		return pi.result()
	})
}

// Confirm has the buyer try to pay a PaymentIntent, for the first time or after a failure.
func (s *Stripe) Confirm(paymentIntentID string, outcome Outcome) Result {
	return s.onPayment(paymentIntentID, func(pi *paymentIntent) {
		if pi.session != nil && pi.session.Status == "open" {
			s.paySession(pi.session, outcome)
		} else {
			s.attempt(pi, outcome)
		}
	})
}

// Settle lets a processing payment succeed, and with it the session or invoice that it pays.
func (s *Stripe) Settle(paymentIntentID string) Result {
	return s.onPayment(paymentIntentID, func(pi *paymentIntent) {
		pi.requireStatus("processing")
		s.succeed(pi, pi.Amount, "charge.succeeded")
		if pi.session != nil {
			s.emit("checkout.session.async_payment_succeeded", pi.session)
		}
	})
}

// Fail lets a processing payment fail. If it paid a subscription's first invoice, the invoice is
// voided and the subscription stays active.
func (s *Stripe) Fail(paymentIntentID string) Result {
	return s.onPayment(paymentIntentID, func(pi *paymentIntent) {
		pi.requireStatus("processing")
		s.fail(pi, "insufficient_funds", "The customer's account has insufficient funds to cover this payment.")
		if pi.session != nil {
			s.emit("checkout.session.async_payment_failed", pi.session)
		}
		if pi.invoice != nil && pi.invoice.BillingReason == "subscription_create" {
			s.voidInvoice(pi.invoice)
		}
	})
}

// Capture takes an amount, or with 0 the whole, of an authorised payment. As from basil, releasing
// the rest makes no refund.
func (s *Stripe) Capture(paymentIntentID string, amount int64) Result {
	return s.onPayment(paymentIntentID, func(pi *paymentIntent) {
		pi.requireStatus("requires_capture")
		require(amount >= 0 && amount <= pi.Amount, "cannot capture %d of %d", amount, pi.Amount)
		s.succeed(pi, cmp.Or(amount, pi.Amount), "charge.captured")
	})
}

// CaptureBeforeBasil is Capture by a request in an older API version. The rest is released by a refund
// that moves no money, and that the charge's amount_refunded counts in every version.
func (s *Stripe) CaptureBeforeBasil(paymentIntentID string, amount int64) Result {
	return s.onPayment(paymentIntentID, func(pi *paymentIntent) {
		pi.requireStatus("requires_capture")
		require(amount > 0 && amount < pi.Amount, "cannot capture %d as a part of %d", amount, pi.Amount)
		pi.charge.released = pi.Amount - amount
		release := s.addRefund(pi, refund{Amount: pi.charge.released, Status: "succeeded"})
		s.succeed(pi, amount, "charge.captured")
		s.emit("refund.created", release)
	})
}

// Cancel abandons a payment that is unpaid or only authorised.
func (s *Stripe) Cancel(paymentIntentID string) Result {
	return s.onPayment(paymentIntentID, func(pi *paymentIntent) { s.cancelPayment(pi, "abandoned") })
}

func (s *Stripe) onPayment(id string, action func(*paymentIntent)) Result {
	return s.act(func() Result {
		pi := get[*paymentIntent](s, id)
		action(pi)
		return pi.result()
	})
}

// createPayment lets adjust, if not nil, finish the PaymentIntent before its first event shows it.
func (s *Stripe) createPayment(p Payment, adjust func(*paymentIntent)) *paymentIntent {
	pi := &paymentIntent{
		header: s.newHeader("pi", "payment_intent"), Amount: cmp.Or(p.Amount, defaultAmount),
		CaptureMethod: "automatic", Currency: cmp.Or(p.Currency, defaultCurrency), Description: text(p.Description),
		Metadata: p.Metadata.withOrderID(p.OrderID), PaymentMethodTypes: []string{"card", "us_bank_account"},
		ReceiptEmail: text(p.Buyer.Email), Shipping: p.Buyer.Shipping, Status: "requires_payment_method",
		payer: s.contactOf(p.Buyer), customer: s.knownCustomer(p.Buyer),
		Application: text(p.Application), orderReference: p.OrderReference,
	}
	if s.settlement.late {
		pi.CaptureMethod = "automatic_async"
	}
	pi.ClientSecret = s.newID(pi.ID + "_secret")
	if adjust != nil {
		adjust(pi)
	}
	s.emit("payment_intent.created", store(s, pi, &s.intents))
	return pi
}

func (s *Stripe) attempt(pi *paymentIntent, outcome Outcome) {
	pi.requireStatus("requires_payment_method", "requires_action")
	require(outcome != NotTried, "use CreatePayment for a payment that nobody tries")
	if outcome == Challenged {
		s.challenge(pi)
		return
	}
	if outcome == Succeeds && pi.CaptureMethod == "manual" {
		outcome = Authorised
	}
	prefix, method := "ch", methodDetails{Type: "card", Card: &card{Brand: "visa", Last4: "4242"}}
	if outcome == Processing {
		prefix, method = "py", methodDetails{Type: "us_bank_account"}
	}
	pi.PaymentMethod, pi.LastPaymentError, pi.NextAction = text(s.newID("pm")), nil, nil
	pi.charge = store(s, &charge{
		header: s.newHeader(prefix, "charge"), Amount: pi.Amount, BillingDetails: pi.payer, Currency: pi.Currency,
		Description: pi.Description, Metadata: pi.Metadata, PaymentMethod: pi.PaymentMethod, PaymentMethodDetails: method,
		ReceiptEmail: pi.ReceiptEmail, Shipping: pi.Shipping, Status: "pending", intent: pi,
		Application: pi.Application, PresentmentDetails: pi.PresentmentDetails,
	}, &s.charges, &pi.charges)

	switch outcome {
	case Succeeds:
		s.succeed(pi, pi.Amount, "charge.succeeded")
	case Declined:
		s.fail(pi, "card_declined", "Your card was declined.")
	case Processing:
		pi.Status = "processing"
		s.emit("charge.pending", pi.charge)
		s.emit("payment_intent.processing", pi)
		if pi.invoice != nil && pi.invoice.BillingReason == "subscription_create" {
			s.setSubscriptionStatus(pi.invoice.subscription, "active")
		}
	case Authorised:
		require(pi.invoice == nil, "an invoice's payment cannot be captured later")
		pi.Status, pi.CaptureMethod, pi.AmountCapturable = "requires_capture", "manual", pi.Amount
		pi.charge.Status, pi.charge.Paid = "succeeded", true
		s.emit("charge.succeeded", pi.charge)
		s.emit("payment_intent.amount_capturable_updated", pi)
	}
}

// challenge makes no charge: that comes once the buyer has authenticated.
func (s *Stripe) challenge(pi *paymentIntent) {
	pi.Status, pi.NextAction = "requires_action", &nextAction{Type: "use_stripe_sdk"}
	pi.PaymentMethod, pi.LastPaymentError = text(s.newID("pm")), nil
	s.emit("payment_intent.requires_action", pi)
	if pi.invoice != nil {
		s.markInvoiceFailed(pi.invoice)
	}
}

func (s *Stripe) succeed(pi *paymentIntent, amount int64, chargeEvent string) {
	c := pi.charge
	take := func() {
		c.Status, c.Paid, c.Captured, c.AmountCaptured, c.AmountRefunded = "succeeded", true, true, amount, c.released
		c.ReceiptURL, c.capturedAt = text("https://pay.stripe.example/receipts/"+c.ID), s.now()
		if pi.CaptureMethod != "automatic_async" {
			s.settleCharge(c)
		}
	}
	if chargeEvent == "charge.captured" {
		s.update(chargeEvent, c, take)
	} else {
		take()
		s.emit(chargeEvent, c)
	}
	pi.Status, pi.AmountReceived, pi.AmountCapturable = "succeeded", amount, 0
	s.emit("payment_intent.succeeded", pi)
	if pi.invoice != nil {
		s.applyPayment(pi)
	}
	if pi.session != nil {
		s.markSessionPaid(pi.session, "paid")
	}
}

func (s *Stripe) fail(pi *paymentIntent, code, message string) {
	c := pi.charge
	c.Status, c.FailureCode, c.FailureMessage = "failed", text(code), text(message)
	pi.Status, pi.PaymentMethod = "requires_payment_method", ""
	pi.LastPaymentError = &paymentError{Charge: c.ID, Code: code, Message: message, Type: "card_error"}
	s.emit("charge.failed", c)
	s.emit("payment_intent.payment_failed", pi)
	if pi.invoice != nil {
		s.markInvoiceFailed(pi.invoice)
	}
}

func (s *Stripe) cancelPayment(pi *paymentIntent, reason text) {
	pi.requireStatus("requires_payment_method", "requires_action", "requires_capture")
	pi.Status, pi.AmountCapturable, pi.LastPaymentError, pi.NextAction = "canceled", 0, nil, nil
	pi.CanceledAt, pi.CancellationReason = moment(s.now()), reason
	s.emit("payment_intent.canceled", pi)
}
