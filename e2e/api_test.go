package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/go-json-experiment/json"

	"paidonce/e2e/shoptest"
	"paidonce/internal/api"
	"paidonce/internal/config"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/web"
)

func TestAPINeedsItsKey(t *testing.T) {
	t.Parallel()
	open, closed := newTestShop(t, setup{}), newTestShop(t, setup{Vars: config.Vars{"PAIDONCE_API_KEY": ""}})
	ask := func(s *testShop, route, authorization string) string {
		method, path, _ := strings.Cut(route, " ")
		status, body := s.Request(method, path, http.Header{"Authorization": {authorization}}, nil)
		return fmt.Sprint(status, " ", body)
	}
	for _, route := range api.Routes() {
		for _, wrong := range []string{"", "Bearer", shoptest.APIKey, "Basic " + shoptest.APIKey, "Bearer " + shoptest.APIKey + "x", "Bearer " + shoptest.APIKey[1:]} {
			wantText(t, ask(open, route, wrong), `401 {"error":{"code":"unauthorized"`)
		}
		wantText(t, ask(closed, route, "Bearer "), `401 {"error":{"code":"api_closed"`, "set PAIDONCE_API_KEY")
	}
	wantText(t, ask(open, "GET /api/status", "bEARER  "+shoptest.APIKey), "200 {")
}

func TestAPINamesMistakes(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	for request, want := range map[string]string{
		"GET /api/orders?emial=a":                 `400 unknown_parameter There is no parameter "emial". This route takes checkout_session,`,
		"GET /api/status?limit=1":                 `400 unknown_parameter There is no parameter "limit"`,
		"GET /api/orders?email=":                  "400 invalid_parameter The parameter email is empty",
		"GET /api/subscriptions?customer=%20":     "400 invalid_parameter The parameter customer is empty",
		"GET /api/access?email=a&email=b":         "400 invalid_parameter The parameter email is given more than once",
		"GET /api/orders?email=a;b":               "400 invalid_parameter The query cannot be read",
		"GET /api/orders?email=%zz":               "400 invalid_parameter The query cannot be read",
		"GET /api/orders?status=payed":            "400 invalid_parameter The parameter status must be one of [pending paid",
		"GET /api/messages?limit=101":             "400 invalid_parameter The parameter limit must be a whole number from 1 to 100",
		"GET /api/orders?wait=61":                 "400 invalid_parameter The parameter wait must be a time such as 5s, and at most 60s",
		"GET /api/orders?wait=-1s":                "400 invalid_parameter The parameter wait",
		"GET /api/orders?starting_after=ord_none": "400 invalid_parameter The parameter starting_after names nothing",
		"GET /api/orders/ord_none?wait=0.01":      `404 not_found There is no order "ord_none"`,
		"GET /api/events/evt_none":                `404 not_found There is no event "evt_none"`,
		"GET /api/order":                          `404 not_found There is no route "/api/order"`,
		"DELETE /api/orders/ord_1":                "405 method_not_allowed /api/orders/{id} takes GET",
		"GET /api/refunds":                        "405 method_not_allowed /api/refunds takes POST",
	} {
		method, path, _ := strings.Cut(request, " ")
		status, body := s.Call(method, path, "")
		var answer written
		if err := json.Unmarshal([]byte(body), &answer); err != nil {
			t.Errorf("%s: %v", request, err)
		}
		wantText(t, fmt.Sprint(status, " ", answer.Error.Code, " ", answer.Error.Message), want)
	}
}

func TestAPIFiltersAndPagesOrders(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	for range 4 {
		s.Play(s.sale(sim.Payment{Outcome: sim.Declined}))
	}
	r := s.Play(s.Sim.Checkout(sim.Checkout{Items: s.monthly("pro"), OrderID: "sale 1", ClientReferenceID: "user-1", Buyer: sim.Buyer{Email: "A+b@example.com"}}))
	want := get[ledger.Order](s, "/api/orders/"+r.Session).ID
	for _, filter := range []string{"id=" + string(want), "status=Paid", "email=%20a%2BB@EXAMPLE.com%0D%0A", "email=a+b@example.com", "reference=sale+1",
		"client_reference_id=user-1", "customer=" + r.Customer, "payment_intent=" + r.PaymentIntent, "checkout_session=" + r.Session,
		"invoice=" + r.Invoice, "subscription=" + r.Subscription} {
		if list := get[db.List[ledger.Order]](s, "/api/orders?"+filter); len(list.Data) != 1 || list.Data[0].ID != want {
			t.Errorf("%s selects %+v", filter, list)
		}
	}

	var paged []ledger.Order
	for after, more := "", true; more; {
		list := get[db.List[ledger.Order]](s, "/api/orders?limit=2"+after)
		paged, more = append(paged, list.Data...), list.HasMore
		after = "&starting_after=" + string(paged[len(paged)-1].ID)
	}
	slices.Reverse(paged)
	if !slices.EqualFunc(paged, s.Orders(), func(a, b ledger.Order) bool { return a.ID == b.ID }) {
		t.Errorf("the pages hold %+v", paged)
	}
}

// heldRequest makes a request that waits, and returns once it is held. It is
// served by an API of its own over the shop's database, which shows when that is.
func (s *testShop) heldRequest(stopping context.Context, path string) <-chan string {
	held, answer := make(chan struct{}), make(chan string, 1)
	hold := sync.OnceFunc(func() { close(held) })
	watched := *s.Parts
	watched.DB = new(*s.DB)
	watched.DB.Changed = func() <-chan struct{} { defer hold(); return s.DB.Changed() }
	r := httptest.NewRequestWithContext(web.NewServer(stopping, nil, s.Log).BaseContext(nil), http.MethodGet, path, nil)
	r.Header.Set("Authorization", "Bearer "+shoptest.APIKey)
	go func() {
		w := httptest.NewRecorder()
		watched.API().ServeHTTP(w, r)
		answer <- fmt.Sprint(w.Code, " ", w.Body)
	}()
	select {
	case <-held:
	case early := <-answer:
		s.T.Fatalf("GET %s was not held: %s", path, early)
	}
	return answer
}

func TestAPIWaitsUntilPaid(t *testing.T) {
	t.Parallel()
	stopping, stop := context.WithCancel(t.Context())
	defer stop()
	s := newTestShop(t, setup{})
	declined := s.Play(s.Sim.Pay(sim.Payment{OrderID: "sale-1", Outcome: sim.Declined}))
	wantEqual(t, "the status at time-out", get[db.List[ledger.Order]](s, "/api/orders?reference=sale-1&wait=10ms").Data[0].Status, ledger.Failed)
	answer := s.heldRequest(stopping, "/api/orders?reference=sale-1&wait=60s")
	s.Play(s.sale(sim.Payment{}))
	s.Play(s.Sim.Confirm(declined.PaymentIntent, sim.Succeeds))
	wantText(t, <-answer, "200 ", declined.PaymentIntent, `"status":"paid"`)

	open := s.Sim.OpenCheckout(sim.Checkout{})
	answer = s.heldRequest(stopping, "/api/orders/"+open.Session+"?wait=60")
	s.Play(s.Sim.PayCheckout(open.Session, sim.Succeeds))
	wantText(t, <-answer, "200 ", open.Session, `"status":"paid"`)

	answer = s.heldRequest(stopping, "/api/orders?reference=never&wait=60s")
	stop()
	select {
	case text := <-answer:
		wantText(t, text, `200 {"data":[],"has_more":false}`)
	case <-time.After(shoptest.Patience / 2):
		t.Error("the request is still held although the server is stopping")
	}
}

// described makes calls that must be as docs/openapi.yaml describes them.
type described struct {
	*testShop
	spec     *openapi3.T
	untested map[string]bool // routes
}

func describe(s *testShop) *described {
	d := &described{s, must(openapi3.NewLoader().LoadFromFile("../docs/openapi.yaml")), map[string]bool{}}
	d.spec.Servers = nil
	// Clients must allow for new fields, but the server must send none that is not described.
	for _, schema := range d.spec.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	var routes []string
	for path, item := range d.spec.Paths.Map() {
		if !strings.HasPrefix(path, "/api/") {
			continue // The licence routes take no API key, and have a test of their own.
		}
		for method, operation := range item.Operations() {
			routes = append(routes, method+" "+path)
			d.untested[method+" "+path] = true
			var names []string
			for _, p := range operation.Parameters {
				if p.Value.In == openapi3.ParameterInQuery {
					names = append(names, p.Value.Name)
				}
			}
			// The server lists a route's parameters when it refuses one.
			_, refusal := s.Call(method, path+"?unknown=1", "")
			if slices.Sort(names); len(names) == 0 {
				names = []string{"none"}
			}
			wantText(s.T, refusal, "takes "+strings.Join(names, ", ")+".")
		}
	}
	wantEqual(s.T, "the described routes", fmt.Sprint(slices.Sorted(slices.Values(routes))), fmt.Sprint(slices.Sorted(slices.Values(api.Routes()))))
	return d
}

func (d *described) check(method, path, body string, wantStatus int) {
	d.T.Helper()
	r := httptest.NewRequest(method, path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	route, params, err := must(legacy.NewRouter(d.spec)).FindRoute(r)
	if err != nil {
		d.T.Fatalf("%s %s: %v", method, path, err)
	}
	delete(d.untested, method+" "+route.Path)
	request := &openapi3filter.RequestValidationInput{Request: r, PathParams: params, Route: route,
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}}
	if err := openapi3filter.ValidateRequest(context.Background(), request); err != nil {
		d.T.Errorf("%s %s: %v", method, path, err)
	}
	status, answer := d.Call(method, path, body)
	err = openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{RequestValidationInput: request,
		Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(answer))})
	if err != nil || status != wantStatus || strings.Contains(answer, `"data":[]`) || strings.Contains(answer, `"grants":[]`) {
		d.T.Errorf("%s %s: %d %s %v", method, path, status, answer, err)
	}
}

func TestAPIIsAsOpenAPIDescribesIt(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Callbacks: true})
	d := describe(s)
	d.check(http.MethodGet, "/api/status", "", http.StatusOK)

	sale := s.Play(s.Sim.Checkout(sim.Checkout{OrderID: "sale-1", Buyer: sim.Buyer{Name: "Sample Buyer",
		Shipping: &sim.Shipping{Name: "Sample Buyer", Address: sim.Address{Line1: "1 Sample Street", Country: "US"}}}}))
	s.Play(s.Sim.FailRefund(s.Play(s.Sim.Refund(sale.PaymentIntent, 500)).Refund))
	s.Play(s.Sim.UpdateDispute(s.Play(s.Sim.Dispute(sale.PaymentIntent)).Dispute, sim.Won))
	s.Play(s.Sim.Pay(sim.Payment{OrderID: "sale-1"}))
	s.Play(s.Sim.Pay(sim.Payment{}))
	sub := s.Play(s.Sim.Checkout(sim.Checkout{Items: s.monthly("pro")}))
	s.Play(s.Sim.Renew(sub.Subscription, sim.Declined))

	for _, path := range []string{"status", "events?limit=100", "events?state=done", "events/" + sale.Events[0].ID, "orders", "orders/" + sale.Session + "?wait=1s",
		"subscriptions?status=past_due", "subscriptions/" + sub.Subscription, "unmatched_payments", "entries",
		"messages", "access?email=buyer@example.com"} {
		d.check(http.MethodGet, "/api/"+path, "", http.StatusOK)
	}
	d.check(http.MethodGet, "/api/orders/ord_none", "", http.StatusNotFound)
	for _, w := range []writeCall{sessionCall(), refundCall(sale.PaymentIntent)} {
		d.check(http.MethodPost, w.route, w.body, http.StatusOK)
		d.check(http.MethodPost, w.route, w.otherBody, http.StatusConflict)
	}
	d.check(http.MethodPost, "/api/checkout_sessions", fmt.Sprintf(`{"reference":"sale-2","mode":"subscription","customer":%q,"trial_days":7,
		"items":[{"price_data":{"name":"Pro","unit_amount":900,"currency":"usd","interval":"month"},"quantity":3}],
		"success_url":"https://example.com/thanks","cancel_url":"https://example.com/","client_reference_id":"user-1",
		"metadata":{"team":"a"},"shipping_countries":["US"],"allow_promotion_codes":true}`, sub.Customer), http.StatusOK)
	d.check(http.MethodPost, "/api/payment_intents", fmt.Sprintf(`{"reference":"sale-3","amount":900,"currency":"usd","customer":%q,
		"description":"Mug","receipt_email":"buyer@example.com","capture_method":"manual","metadata":{"team":"a"}}`, sub.Customer), http.StatusOK)
	authorised := s.Sim.Pay(sim.Payment{Amount: 900, Outcome: sim.Authorised}).PaymentIntent
	d.check(http.MethodPost, "/api/captures", fmt.Sprintf(`{"reference":"sale-4","payment_intent":%q,"amount":500}`, authorised), http.StatusOK)
	d.check(http.MethodPost, "/api/portal_sessions", fmt.Sprintf(`{"customer":%q,"return_url":"https://example.com/"}`, sub.Customer), http.StatusOK)
	d.check(http.MethodPost, "/api/portal_sessions", `{"client_reference_id":"nobody","return_url":"https://example.com/"}`, http.StatusNotFound)
	d.check(http.MethodPost, "/api/checkout_sessions", `{"reference":"sale-5","items":[{"plan":"pro"}],
		"stripe":{"ui_mode":"embedded","return_url":"https://example.com/"}}`, http.StatusOK)
	d.checkCredits()
	if len(d.untested) > 0 {
		t.Errorf("not exercised: %v", d.untested)
	}

	message := d.spec.Components.Schemas["Message"].Value
	wantEqual(t, "the described types of message", fmt.Sprint(message.Properties["type"].Value.Enum), fmt.Sprint(outbox.MessageTypes))
	wantEqual(t, "the described statuses", fmt.Sprint(d.spec.Components.Schemas["OrderStatus"].Value.Enum), fmt.Sprint(ledger.Statuses))
	s.WaitFor("every callback", func() bool { return len(s.App.Accepted()) >= len(s.Messages()) })
	for _, callback := range s.App.Accepted() {
		var body any
		if err := json.Unmarshal(callback.Body, &body); err != nil {
			t.Fatal(err)
		}
		if err := message.VisitJSON(body); err != nil {
			t.Errorf("callback %s: %v", callback.ID, err)
		}
	}
}
