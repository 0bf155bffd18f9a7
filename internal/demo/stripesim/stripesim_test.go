package stripesim

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v82"
	"github.com/stripe/stripe-go/v82/webhook"
	"github.com/tidwall/gjson"
)

func start(t *testing.T) (*Stripe, *stripe.Client) {
	t.Helper()
	s := must(Start(Options{Now: time.Unix(1_760_000_000, 0)}))
	t.Cleanup(s.Close)
	return s, stripe.NewClient(s.Key, stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL: &s.URL, MaxNetworkRetries: new(int64(0)), LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
		// On a reused connection net/http would silently repeat a request whose answer is lost.
		HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	})))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func all[T any](rows stripe.Seq2[T, error]) (out []T) {
	for row, err := range rows {
		out = append(out, must(row, err))
	}
	return out
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func refused(t *testing.T, err error, status int, part string) {
	t.Helper()
	e, ok := errors.AsType[*stripe.Error](err)
	if !ok || e.HTTPStatusCode != status || !strings.Contains(e.Error(), part) || e.RequestID == "" {
		t.Errorf("got %v, want %d with %q", err, status, part)
	}
}

func TestSessionLeadsToAllItsParts(t *testing.T) {
	s, client := start(t)
	sale := s.Checkout(Checkout{Items: slices.Repeat([]Item{{Amount: 100}}, 25), InvoiceCreation: true, Outcome: Declined})
	sale = s.PayCheckout(sale.Session, Succeeds)

	cs := must(client.V1CheckoutSessions.Retrieve(t.Context(), sale.Session, &stripe.CheckoutSessionRetrieveParams{
		Expand: stripe.StringSlice([]string{"line_items", "payment_intent.latest_charge", "invoice.payments", "subscription"}),
	}))
	equal(t, "captured", cs.PaymentIntent.LatestCharge.AmountCaptured, 2500)
	equal(t, "invoice's payment", cs.Invoice.Payments.Data[0].Payment.PaymentIntent.ID, sale.PaymentIntent)
	equal(t, "embedded items", len(cs.LineItems.Data), 10)
	equal(t, "more invoice lines", cs.Invoice.Lines.HasMore, true)

	items := all(client.V1CheckoutSessions.ListLineItems(t.Context(), &stripe.CheckoutSessionListLineItemsParams{Session: &sale.Session}))
	equal(t, "items", len(items), 25)
	equal(t, "tenth item", items[9].ID, cs.LineItems.Data[9].ID)
	equal(t, "lines", len(all(client.V1Invoices.ListLines(t.Context(), &stripe.InvoiceListLinesParams{Invoice: &sale.Invoice}))), 25)
	equal(t, "sessions", len(all(client.V1CheckoutSessions.List(t.Context(), &stripe.CheckoutSessionListParams{PaymentIntent: &sale.PaymentIntent}))), 1)
}

func TestSubscriptionPaymentIsFoundOnlyThroughItsInvoice(t *testing.T) {
	s, client := start(t)
	sale := s.Checkout(Checkout{Items: []Item{{Price: s.AddPrice(Price{Amount: 900, Interval: Monthly})}}})

	equal(t, "sessions", len(all(client.V1CheckoutSessions.List(t.Context(), &stripe.CheckoutSessionListParams{PaymentIntent: &sale.PaymentIntent}))), 0)
	payments := all(client.V1InvoicePayments.List(t.Context(), &stripe.InvoicePaymentListParams{
		Payment: &stripe.InvoicePaymentListPaymentParams{Type: new("payment_intent"), PaymentIntent: &sale.PaymentIntent},
		Expand:  stripe.StringSlice([]string{"data.invoice.payments", "data.payment.payment_intent.latest_charge"}),
	}))
	equal(t, "subscription", payments[0].Invoice.Parent.SubscriptionDetails.Subscription.ID, sale.Subscription)
	equal(t, "charged", payments[0].Payment.PaymentIntent.LatestCharge.Amount, 900)

	s.CancelSubscription(sale.Subscription)
	equal(t, "listed", len(all(client.V1Subscriptions.List(t.Context(), &stripe.SubscriptionListParams{}))), 0)
	equal(t, "listed with all", len(all(client.V1Subscriptions.List(t.Context(), &stripe.SubscriptionListParams{Status: new("all")}))), 1)
}

func TestEventsFollowTheAPIVersion(t *testing.T) {
	for _, version := range []Version{V2023, Basil, Clover} {
		s, old := New(Options{Version: version}), version == V2023
		plan := s.AddPrice(Price{Amount: 900, Interval: Monthly})
		events := s.Checkout(Checkout{Items: []Item{{Price: plan}}}).Events
		for field, want := range map[string]bool{
			"invoice.paid payment_intent":                                   old,
			"invoice.paid lines.data.0.price":                               old,
			"invoice.paid parent":                                           !old,
			"payment_intent.succeeded invoice":                              old,
			"checkout.session.completed shipping_details":                   old,
			"customer.subscription.created current_period_end":              old,
			"customer.subscription.created items.data.0.current_period_end": !old,
		} {
			eventType, path, _ := strings.Cut(field, " ")
			equal(t, string(version)+" "+field, gjson.GetBytes(events.First(eventType).Body, "data.object."+path).Exists(), want)
		}
		equal(t, "invoice_payment.paid", len(events.Only("invoice_payment.paid")) == 1, !old)
		previous := gjson.GetBytes(events.First("customer.subscription.updated").Body, "data.previous_attributes|@ugly")
		equal(t, "previous_attributes", previous.Raw, `{"status":"incomplete"}`)
	}
}

func TestListsPageByTimeInBothDirections(t *testing.T) {
	s, client := start(t)
	began := s.Now().Unix()
	var ids []string
	for range 25 {
		ids = append(ids, s.Pay(Payment{}).Events.First("payment_intent.succeeded").ID)
		s.Advance(time.Second)
	}
	s.Advance(-31 * 24 * time.Hour)
	s.Pay(Payment{})
	s.SetNow(time.Unix(began+25, 0))

	list := func(p stripe.EventListParams) (got []string) {
		p.Types = []*string{new("payment_intent.succeeded")}
		for _, e := range all(client.V1Events.List(t.Context(), &p)) {
			got = append(got, e.ID)
		}
		return got
	}
	equal(t, "30 days, newest first", slices.Equal(list(stripe.EventListParams{}), reversed(ids)), true)
	equal(t, "oldest first", slices.Equal(list(stripe.EventListParams{ListParams: stripe.ListParams{EndingBefore: &ids[0]}}), ids[1:]), true)
	window := &stripe.RangeQueryParams{GreaterThan: began + 2, LesserThanOrEqual: began + 20}
	equal(t, "window", slices.Equal(list(stripe.EventListParams{CreatedRange: window}), reversed(ids[3:21])), true)
}

func TestBadRequestsAreRefused(t *testing.T) {
	s, client := start(t)
	id := s.Pay(Payment{}).PaymentIntent
	retrieve := func(id, param, value string) error {
		p := &stripe.PaymentIntentRetrieveParams{}
		p.AddExtra(param, value)
		_, err := client.V1PaymentIntents.Retrieve(t.Context(), id, p)
		return err
	}
	refused(t, retrieve("pi_none", "expand[]", "latest_charge"), 404, "resource_missing")
	refused(t, retrieve(id, "colour", "red"), 400, "parameter_unknown")
	refused(t, retrieve(id, "expand[]", "invoice"), 400, "cannot be expanded")
	refused(t, retrieve(id, "expand[]", "latest_charge.payment_intent.latest_charge.payment_intent.customer"), 400, "4 levels")

	_, err := client.V1Refunds.Create(t.Context(), &stripe.RefundCreateParams{PaymentIntent: &id, Amount: new(int64(2001))})
	refused(t, err, 400, "greater than unrefunded")
	s.Dispute(id)
	_, err = client.V1Refunds.Create(t.Context(), &stripe.RefundCreateParams{PaymentIntent: &id})
	refused(t, err, 400, "charge_disputed")

	s.Key = "sk_test_another"
	_, err = client.V1PaymentIntents.Retrieve(t.Context(), id, nil)
	refused(t, err, 401, "Invalid API Key")
}

func TestIdempotencyKeysUnderFaults(t *testing.T) {
	s, client := start(t)
	id := s.Pay(Payment{}).PaymentIntent
	refund := func(ctx context.Context, key string, amount int64, fault Fault) error {
		s.SetFault(func(Request) Fault { return fault })
		_, err := client.V1Refunds.Create(ctx, &stripe.RefundCreateParams{Params: stripe.Params{IdempotencyKey: &key}, PaymentIntent: &id, Amount: &amount})
		return err
	}
	refunds := func() int { return len(s.Events().Only("refund.created")) }
	ctx := t.Context()

	refused(t, refund(ctx, "a", 100, RateLimited), 429, "rate_limit")
	refused(t, refund(ctx, "a", 100, Forbidden), 403, "rak_charge_write")
	refused(t, refund(ctx, "a", 100, ErrorBefore), 500, "api_error")
	refused(t, refund(ctx, "a", -1, NoFault), 400, "amount")
	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	equal(t, "hang", errors.Is(refund(brief, "a", 100, Hang), context.DeadlineExceeded), true)
	equal(t, "refunds before any ran", refunds(), 0)

	equal(t, "answer lost", refund(ctx, "b", 100, AnswerLost) != nil, true)
	equal(t, "replay", refund(ctx, "b", 100, NoFault), nil)
	refused(t, refund(ctx, "b", 200, NoFault), 400, "idempotency_error")
	refused(t, refund(ctx, "c", 100, ErrorAfter), 500, "api_error")
	refused(t, refund(ctx, "c", 100, NoFault), 500, "api_error")
	equal(t, "refunds under two keys", refunds(), 2)

	s.ForgetIdempotencyKeys()
	equal(t, "forgotten key", refund(ctx, "b", 100, NoFault), nil)
	equal(t, "refunds after forgetting", refunds(), 3)
}

func TestPayPageCompletesASessionAndDeliversSignedEvents(t *testing.T) {
	s, client := start(t)
	received := make(chan string, 100)
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			event := must(webhook.ConstructEvent(must(io.ReadAll(r.Body)), r.Header.Get("Stripe-Signature"), s.WebhookSecret))
			received <- string(event.Type)
		}
	}))
	defer shop.Close()
	s.AutoDeliver(shop.URL)

	params := &stripe.CheckoutSessionCreateParams{
		Mode: new("payment"), SuccessURL: new(shop.URL + "/thanks/{CHECKOUT_SESSION_ID}"), Metadata: Metadata{"order_id": "A1"},
		LineItems: []*stripe.CheckoutSessionCreateLineItemParams{{Price: new("price_mug"), Quantity: new(int64(2))}},
	}
	_, err := client.V1CheckoutSessions.Create(t.Context(), params)
	refused(t, err, 400, "No such price")
	s.AddPrice(Price{ID: "price_mug", Name: "Mug", Amount: 1500})
	params.IdempotencyKey = nil
	cs := must(client.V1CheckoutSessions.Create(t.Context(), params))
	equal(t, "total", cs.AmountTotal, 3000)
	equal(t, "order_id", cs.Metadata["order_id"], "A1")

	page, err := http.Get(cs.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer page.Body.Close()
	equal(t, "page lists the goods", strings.Contains(string(must(io.ReadAll(page.Body))), "2 × Mug"), true)
	paid, err := http.PostForm(cs.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	paid.Body.Close()
	equal(t, "landing page", paid.Request.URL.Path, "/thanks/"+cs.ID)
	equal(t, "refused deliveries", len(s.Flush()), 0)
	equal(t, "deliveries", len(received), len(s.Events()))
	equal(t, "completions", len(s.Events().Only("checkout.session.completed")), 1)

	_, err = client.V1CheckoutSessions.Expire(t.Context(), cs.ID, nil)
	refused(t, err, 400, "can be expired")
}

func BenchmarkSilentCheckout(b *testing.B) {
	s := New(Options{})
	s.SetSilent(true)
	for b.Loop() {
		s.Checkout(Checkout{})
	}
}

func TestAKeyInUseIsAConflict(t *testing.T) {
	s, client := start(t)
	s.SetLatency(time.Hour) // Whichever request takes the key holds it until Close.
	errs := make(chan error, 2)
	for range 2 {
		go func() {
			_, err := client.V1PaymentIntents.Create(t.Context(), &stripe.PaymentIntentCreateParams{
				Params: stripe.Params{IdempotencyKey: new("k")}, Amount: new(int64(500)), Currency: new("usd"),
			})
			errs <- err
		}()
	}
	refused(t, <-errs, 409, "idempotency_key_in_use")
	equal(t, "writes", s.Writes(), 2)
}

func TestAPaymentMadeThroughTheAPICanBePaid(t *testing.T) {
	s, client := start(t)
	pi := must(client.V1PaymentIntents.Create(t.Context(), &stripe.PaymentIntentCreateParams{
		Amount: new(int64(500)), Currency: new("usd"), CaptureMethod: new("manual"),
	}))
	equal(t, "has a client secret", strings.HasPrefix(pi.ClientSecret, pi.ID+"_secret_"), true)
	s.Confirm(pi.ID, Succeeds)
	s.Capture(pi.ID, 300)
	s.FailRefund(s.Refund(pi.ID, 0).Refund)
	s.UpdateDispute(s.Inquiry(pi.ID).Dispute, WarningClosed)

	refunds := all(client.V1Refunds.List(t.Context(), &stripe.RefundListParams{PaymentIntent: &pi.ID}))
	equal(t, "refund", refunds[0].Amount, 300)
	equal(t, "refund status", refunds[0].Status, "failed")
	disputes := all(client.V1Disputes.List(t.Context(), &stripe.DisputeListParams{Charge: &refunds[0].Charge.ID}))
	equal(t, "dispute status", disputes[0].Status, "warning_closed")
}
