package stripesim

import (
	"cmp"
	"math"
	"net/http"
	"path"
	"slices"
)

const (
	defaultPageSize = 10
	maxPageSize     = 100
	maxEventTypes   = 20
	eventRetention  = 30 * day
)

func (s *Stripe) routes() http.Handler {
	mux := http.NewServeMux()
	for _, route := range []struct {
		pattern, kind string
		run           endpoint
	}{
		{"GET /v1/checkout/sessions", listOf + "checkout_session", s.listSessions},
		{"GET /v1/checkout/sessions/{id}", "checkout_session", retrieve[*session]},
		{"GET /v1/checkout/sessions/{id}/line_items", listOf + "item", listLineItems},
		{"GET /v1/payment_intents", listOf + "payment_intent", s.listPayments},
		{"GET /v1/payment_intents/{id}", "payment_intent", retrieve[*paymentIntent]},
		{"GET /v1/charges", listOf + "charge", s.listCharges},
		{"GET /v1/charges/{id}", "charge", retrieve[*charge]},
		{"GET /v1/invoices", listOf + "invoice", s.listInvoices},
		{"GET /v1/invoices/{id}", "invoice", retrieve[*invoice]},
		{"GET /v1/invoices/{id}/lines", listOf + "line_item", listInvoiceLines},
		{"GET /v1/invoice_payments", listOf + "invoice_payment", s.listInvoicePayments},
		{"GET /v1/invoice_payments/{id}", "invoice_payment", retrieve[*invoicePayment]},
		{"GET /v1/subscriptions", listOf + "subscription", s.listSubscriptions},
		{"GET /v1/subscriptions/{id}", "subscription", retrieve[*subscription]},
		{"GET /v1/subscription_items", listOf + "subscription_item", listSubscriptionItems},
		{"GET /v1/refunds", listOf + "refund", s.listRefunds},
		{"GET /v1/refunds/{id}", "refund", retrieve[*refund]},
		{"GET /v1/disputes", listOf + "dispute", s.listDisputes},
		{"GET /v1/disputes/{id}", "dispute", retrieve[*dispute]},
		{"GET /v1/credit_notes", listOf + "credit_note", s.listCreditNotes},
		{"GET /v1/credit_notes/{id}", "credit_note", retrieve[*creditNote]},
		{"GET /v1/radar/early_fraud_warnings", listOf + "early_fraud_warning", s.listFraudWarnings},
		{"GET /v1/radar/early_fraud_warnings/{id}", "early_fraud_warning", retrieve[*fraudWarning]},
		{"GET /v1/balance_transactions", listOf + "balance_transaction", s.listBalanceTransactions},
		{"GET /v1/balance_transactions/{id}", "balance_transaction", retrieve[*balanceTransaction]},
		{"GET /v1/subscription_schedules/{id}", "subscription_schedule", retrieve[*schedule]},
		{"GET /v1/payment_links/{id}", "payment_link", retrieve[*paymentLink]},
		{"GET /v1/shipping_rates/{id}", "shipping_rate", retrieve[*shippingRate]},
		{"GET /v1/products", listOf + "product", s.listProducts},
		{"GET /v1/products/{id}", "product", retrieve[*product]},
		{"GET /v1/prices", listOf + "price", s.listPrices},
		{"GET /v1/customers", listOf + "customer", s.listCustomers},
		{"GET /v1/customers/{id}", "customer", retrieve[*customer]},
		{"GET /v1/prices/{id}", "price", retrieve[*price]},
		{"GET /v1/events", listOf + "event", s.listEvents},
		{"GET /v1/events/{id}", "event", retrieve[*storedEvent]},
		{"GET /v1/webhook_endpoints", listOf + "webhook_endpoint", func(c *call) any { return page(c, s.endpoints, nil) }},
		{"POST /v1/checkout/sessions", "checkout_session", s.postSession},
		{"POST /v1/checkout/sessions/{id}/expire", "checkout_session", s.postExpire},
		{"POST /v1/payment_intents", "payment_intent", s.postPayment},
		{"POST /v1/payment_intents/{id}/capture", "payment_intent", s.postCapture},
		{"POST /v1/billing_portal/sessions", "billing_portal_session", s.postPortal},
		{"POST /v1/refunds", "refund", s.postRefund},
		{"POST /v1/webhook_endpoints", "webhook_endpoint", s.postWebhookEndpoint},
		{"POST /v1/webhook_endpoints/{id}", "webhook_endpoint", updateWebhookEndpoint},
		{"DELETE /v1/webhook_endpoints/{id}", "webhook_endpoint", s.deleteWebhookEndpoint},
		{"/", "", unrecognized},
	} {
		mux.Handle(route.pattern, s.serve(route.kind, route.run))
	}
	mux.HandleFunc("GET "+portalPath+"{id}", s.showPortal)
	mux.HandleFunc("GET "+payPath+"{id}", s.showPayPage)
	mux.HandleFunc("POST "+payPath+"{id}", s.submitPayPage)
	return mux
}

func unrecognized(c *call) any {
	c.fail(refusal(http.StatusNotFound, "", "Unrecognized request URL ("+c.Method+": "+c.Path+")."))
	return nil
}

func retrieve[T object](c *call) any {
	if o, ok := find[T](c, "id", c.resource, c.id); ok {
		return o.render(c.view)
	}
	return nil
}

// page renders one page, newest first, of rows that are held oldest first. A nil keep keeps all.
func page[T object](c *call, rows []T, keep func(T) bool) any {
	limit := int(cmp.Or(c.number("limit", 1, maxPageSize), defaultPageSize))
	if cursor, ok := named[T](c, "starting_after", c.resource); ok {
		i, _ := position(rows, cursor.ident())
		rows = rows[:i]
	}
	walk := slices.Backward(rows)
	cursor, towardsNewer := named[T](c, "ending_before", c.resource)
	if towardsNewer {
		if c.Params.Has("starting_after") {
			c.fail(invalid("parameters_exclusive", "", "You may only specify one of these parameters: ending_before, starting_after."))
		}
		i, _ := position(rows, &identity{at: cursor.ident().at, seq: cursor.ident().seq + 1})
		walk = slices.All(rows[i:])
	}
	var found []T
	for _, row := range walk {
		if keep == nil || keep(row) {
			if found = append(found, row); len(found) > limit {
				break
			}
		}
	}
	hasMore := len(found) > limit
	found = found[:min(len(found), limit)]
	if towardsNewer {
		slices.Reverse(found)
	}
	return renderList(c.view, found, hasMore, c.Path)
}

// datedPage is page for lists that take the created filters.
func datedPage[T object](c *call, rows []T, keep func(T) bool) any {
	bound := func(name string, inclusive int64, narrow func([]T, int64) []T) {
		if c.Params.Has(name) {
			rows = narrow(rows, c.number(name, math.MinInt32, math.MaxInt64-1)+inclusive)
		}
	}
	bound("created[gte]", 0, since)
	bound("created[gt]", 1, since)
	bound("created[lt]", 0, before)
	bound("created[lte]", 1, before)
	return page(c, rows, keep)
}

func before[T object](rows []T, at int64) []T {
	i, _ := position(rows, &identity{at: at})
	return rows[:i]
}

func since[T object](rows []T, at int64) []T { return rows[len(before(rows, at)):] }

func reversed[T any](rows []T) []T {
	rows = slices.Clone(rows)
	slices.Reverse(rows)
	return rows
}

// matches reports whether a value passes a filter that may be unset.
func matches(filter, value string) bool { return filter == "" || filter == value }

func (s *Stripe) listSessions(c *call) any {
	rows := s.sessions
	only := func(cs *session, mode string) {
		if rows = nil; cs != nil && cs.Mode == mode {
			rows = []*session{cs}
		}
	}
	if buyer, ok := named[*customer](c, "customer", "customer"); ok {
		rows = buyer.sessions
	}
	if pi, ok := named[*paymentIntent](c, "payment_intent", "payment_intent"); ok {
		only(pi.session, "payment")
	}
	if sub, ok := named[*subscription](c, "subscription", "subscription"); ok {
		only(sub.session, "subscription")
	}
	status, customerID := c.choice("status", "open", "complete", "expired"), c.text("customer")
	return datedPage(c, rows, func(cs *session) bool { return matches(status, cs.Status) && matches(customerID, idOf(cs.customer)) })
}

func listLineItems(c *call) any {
	if cs, ok := find[*session](c, "id", "checkout_session", c.id); ok {
		return page(c, reversed(cs.items), nil)
	}
	return nil
}

func (s *Stripe) listPayments(c *call) any {
	customerID := c.text("customer")
	return datedPage(c, s.intents, func(pi *paymentIntent) bool { return matches(customerID, idOf(pi.customer)) })
}

func (s *Stripe) listCharges(c *call) any {
	rows := s.charges
	if pi, ok := named[*paymentIntent](c, "payment_intent", "payment_intent"); ok {
		rows = pi.charges
	}
	return datedPage(c, rows, nil)
}

func (s *Stripe) listInvoices(c *call) any {
	rows := s.invoices
	if sub, ok := named[*subscription](c, "subscription", "subscription"); ok {
		rows = sub.invoices
	}
	status, customerID := c.choice("status", "draft", "open", "paid", "uncollectible", "void"), c.text("customer")
	return datedPage(c, rows, func(in *invoice) bool { return matches(status, in.Status) && matches(customerID, in.customer.ID) })
}

func listInvoiceLines(c *call) any {
	if in, ok := find[*invoice](c, "id", "invoice", c.id); ok {
		return page(c, reversed(in.lines), nil)
	}
	return nil
}

func (s *Stripe) listInvoicePayments(c *call) any {
	rows := s.invoicePayments
	if c.has("payment") {
		c.need("payment[type]", "payment[payment_intent]")
		c.choice("payment[type]", "payment_intent")
	}
	if pi, ok := named[*paymentIntent](c, "payment[payment_intent]", "payment_intent"); ok {
		if rows = nil; pi.invoice != nil {
			rows = []*invoicePayment{pi.invoicePayment}
		}
	} else if in, ok := named[*invoice](c, "invoice", "invoice"); ok {
		rows = in.payments
	}
	status, invoiceID := c.choice("status", "open", "paid", "canceled"), c.text("invoice")
	return page(c, rows, func(p *invoicePayment) bool { return matches(status, p.Status) && matches(invoiceID, p.invoice.ID) })
}

func (s *Stripe) listSubscriptions(c *call) any {
	rows := s.subscriptions
	if buyer, ok := named[*customer](c, "customer", "customer"); ok {
		rows = buyer.subscriptions
	}
	status := c.choice("status", "all", "active", "canceled", "incomplete", "incomplete_expired", "past_due", "paused", "trialing", "unpaid")
	return datedPage(c, rows, func(sub *subscription) bool {
		return status == "all" || status == sub.Status || status == "" && sub.Status != "canceled"
	})
}

func listSubscriptionItems(c *call) any {
	c.need("subscription")
	if sub, ok := named[*subscription](c, "subscription", "subscription"); ok {
		return page(c, reversed(sub.items), nil)
	}
	return nil
}

func (s *Stripe) listRefunds(c *call) any {
	return pageOfPayment(c, s.refunds, func(pi *paymentIntent) []*refund { return pi.refunds })
}

func (s *Stripe) listDisputes(c *call) any {
	return pageOfPayment(c, s.disputes, func(pi *paymentIntent) []*dispute { return pi.disputes })
}

// pageOfPayment is datedPage for lists that can be filtered by payment_intent or charge.
func pageOfPayment[T object](c *call, rows []T, of func(*paymentIntent) []T) any {
	if pi, ok := named[*paymentIntent](c, "payment_intent", "payment_intent"); ok {
		rows = of(pi)
	}
	if ch, ok := named[*charge](c, "charge", "charge"); ok {
		if rows = nil; ch == ch.intent.charge {
			rows = of(ch.intent)
		}
	}
	return datedPage(c, rows, nil)
}

func (s *Stripe) listEvents(c *call) any {
	types, pattern := c.array("types"), c.text("type")
	if len(types) > maxEventTypes {
		c.fail(invalid("", "types", "Array types exceeded maximum %d allowed elements.", maxEventTypes))
	}
	if len(types) > 0 && pattern != "" {
		c.fail(invalid("parameters_exclusive", "", "You may only specify one of these parameters: type, types."))
	}
	return datedPage(c, since(s.events, s.now()-eventRetention), func(e *storedEvent) bool {
		if len(types) > 0 {
			return slices.Contains(types, e.event.Type)
		}
		matched, _ := path.Match(cmp.Or(pattern, "*"), e.event.Type) // A malformed pattern matches nothing.
		return matched
	})
}
