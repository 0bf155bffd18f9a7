package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	sdk "github.com/stripe/stripe-go/v82"

	"paidonce/e2e/shoptest"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/demo/stripesim/model"
	"paidonce/internal/ledger"
)

// The simulator was written by the same hands as the client, so it cannot show
// that a request is right. These tests hold the requests against Stripe's own
// mock server and OpenAPI specification.

func TestRequestsKeepStripesContract(t *testing.T) {
	t.Parallel()
	spec := loadStripeSpec(t)
	mock := startStripeMock(t)
	requests := everyKindOfRequest(t)

	for _, r := range requests {
		if status, answer := askStripeMock(mock, r); status != http.StatusOK {
			t.Errorf("%s %s %v: %d %s", r.Method, r.Path, r.Params, status, answer)
		}
		if !permitted(r) {
			t.Errorf("client.Permissions has nothing that allows %s %s", r.Method, r.Path)
		}
		for _, field := range r.Params["expand[]"] {
			if !spec.canExpand(r, field) {
				t.Errorf("%s %s cannot expand %s", r.Method, r.Path, field)
			}
		}
	}
	for _, path := range stripePathsInTheSource() {
		if !slices.ContainsFunc(requests, func(r sim.Request) bool { return strings.HasPrefix(r.Path, path) }) {
			t.Errorf("the source names %s, and everyKindOfRequest does not make a request to it", path)
		}
	}

	// The checks must be able to fail.
	wrong := sim.Request{Method: http.MethodGet, Path: "/v1/invoices", Params: map[string][]string{"paid": {"true"}}}
	if status, _ := askStripeMock(mock, wrong); status == http.StatusOK || spec.canExpand(wrong, "data.payment_intent") {
		t.Error("a parameter or an expansion that Stripe does not have was accepted")
	}
}

func TestEventTypesAreStripes(t *testing.T) {
	t.Parallel()
	endpoint := loadStripeSpec(t).Paths["/v1/webhook_endpoints"]["post"].RequestBody.Content["application/x-www-form-urlencoded"]
	known := endpoint.Schema.Properties["enabled_events"].Items.Enum
	for _, eventType := range ledger.EventTypes() {
		if !slices.Contains(known, any(string(eventType))) {
			t.Errorf("Stripe has no event %s", eventType)
		}
	}
}

// everyKindOfRequest uses all of a shop's features, and returns one request of each shape that they made.
func everyKindOfRequest(t *testing.T) []sim.Request {
	account := newStripe(t, sim.Options{Now: time.Now().Add(-time.Hour)})
	h := model.Play(account, rand.New(rand.NewPCG(1, 0)), 40)
	s := newTestShop(t, setup{Key: true, Sim: account})
	s.Play(sim.Result{Events: h.Events})

	var manyPlans []sim.Item
	for i := range 15 { // more than fit on an object's own page of lines
		manyPlans = append(manyPlans, s.monthly(fmt.Sprint("plan-", i))...)
	}
	subscriber := s.Play(s.Sim.Checkout(sim.Checkout{Items: manyPlans}))
	s.Play(s.Sim.Renew(subscriber.Subscription, sim.Succeeds))
	s.makeEveryWrite(subscriber)
	authorised := s.Sim.Pay(sim.Payment{Amount: 10000, OrderID: "captured-in-part", Outcome: sim.Authorised})
	s.Play(s.Sim.Capture(authorised.PaymentIntent, 6000))
	s.Play(s.Sim.Refund(authorised.PaymentIntent, 4000))
	invoice := s.Play(s.invoiceFor(s.Sim.AddPrice(sim.Price{Amount: 5000}))).Invoice
	s.Play(s.Sim.Credit(invoice, sim.CreditNote{Balance: 1000}))

	s.rebuild(true)
	for _, command := range [][]string{{"import"}, {"import", "--since", "30m"}} {
		if out := s.Run(command...); out.Code != 0 {
			t.Errorf("%v: %s", command, out.Stderr)
		}
	}
	s.Run("doctor")
	s.readFees()
	s.Advance(time.Hour)
	s.Restart()
	s.WaitFor("catch-up", func() bool { return time.Since(must(s.Status(s.Read())).CaughtUp.UTC()) < time.Minute })
	s.Drain()

	stripeID := regexp.MustCompile(`\b[a-z]+_(test_)?[A-Za-z0-9]{14,}`)
	shapes := map[string]sim.Request{}
	for _, r := range append(s.Sim.Requests(), endpointAndPollRequests(t)...) {
		shape := fmt.Sprint(r.Method, stripeID.ReplaceAllString(r.Path, "ID"), slices.Sorted(maps.Keys(r.Params)),
			r.Params["expand[]"], r.Params["status"], r.Params["type"], r.Params["types[]"])
		shapes[shape] = r
	}
	t.Logf("%d requests in %d shapes", len(s.Sim.Requests()), len(shapes))
	return slices.Collect(maps.Values(shapes))
}

func (s *testShop) makeEveryWrite(subscriber sim.Result) {
	paid := s.Sim.Pay(sim.Payment{Amount: 5000}).PaymentIntent
	authorised := s.Sim.Pay(sim.Payment{Amount: 5000, Outcome: sim.Authorised}).PaymentIntent
	metered := s.Sim.AddPrice(sim.Price{Amount: 2, Interval: sim.Monthly, Metered: true})
	for _, w := range []writeCall{
		sessionCall(),
		refundCall(paid),
		realCheckout(s.Sim.AddShippingRate("Post", 500, "usd")),
		{route: "/api/checkout_sessions", body: fmt.Sprintf(`{"reference":"contract-1","customer":%q,"trial_days":7,
			"items":[{"plan":"plan-1"},{"price":%q},{"price_data":{"name":"Pro","unit_amount":900,"currency":"usd","interval":"month"}}],
			"success_url":"https://example.com/","cancel_url":"https://example.com/","client_reference_id":"user-1",
			"metadata":{"team":"a"},"allow_promotion_codes":true}`, subscriber.Customer, metered)},
		{route: "/api/payment_intents", body: fmt.Sprintf(`{"reference":"contract-2","amount":900,"currency":"usd","customer":%q,
			"description":"Mug","receipt_email":"buyer@example.com","capture_method":"manual",
			"stripe":{"automatic_payment_methods":{"enabled":true}}}`, subscriber.Customer)},
		{route: "/api/captures", body: fmt.Sprintf(`{"reference":"contract-3","payment_intent":%q,"amount":500}`, authorised)},
		{route: "/api/portal_sessions", body: fmt.Sprintf(`{"customer":%q,"return_url":"https://example.com/"}`, subscriber.Customer)},
	} {
		if w.route != "/api/portal_sessions" {
			s.failPosts(sim.AnswerLost, sim.NoFault) // so that the search for its object is made too
		}
		s.wantWritten(w)
		s.wantWritten(w)
	}
	s.Sim.SetFault(nil)
}

// stripePathsInTheSource returns the paths of Stripe's API that the product's own code names.
func stripePathsInTheSource() (paths []string) {
	shoptest.DependOnSources()
	literal := regexp.MustCompile(`"(/v1/[a-z_/]*[a-z])`)
	_ = filepath.WalkDir("../internal", func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "stripesim") {
			for _, match := range literal.FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
				paths = append(paths, match[1])
			}
		}
		return nil
	})
	return paths
}

// startStripeMock starts Stripe's mock server on loopback, and returns its URL.
func startStripeMock(t *testing.T) string {
	program, err := exec.LookPath("stripe-mock")
	need(t, err == nil, "stripe-mock on the PATH")
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, "-http-addr", "127.0.0.1:0", "-https-addr", "127.0.0.1:0", "-strict-version-check")
	output := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { stop(); _ = cmd.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "Listening for HTTP at address: "); ok {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return "http://" + address
		}
	}
	t.Fatal("stripe-mock did not start")
	return ""
}

func askStripeMock(mock string, r sim.Request) (int, string) {
	request := must(http.NewRequest(r.Method, mock+r.Path, strings.NewReader(r.Params.Encode())))
	if r.Method != http.MethodPost {
		request = must(http.NewRequest(r.Method, mock+r.Path+"?"+r.Params.Encode(), nil))
	}
	request.Header.Set("Authorization", "Bearer sk_test_contract")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Stripe-Version", sdk.APIVersion)
	answer := must(http.DefaultClient.Do(request))
	defer answer.Body.Close()
	return answer.StatusCode, fmt.Sprintf("%.400s", must(io.ReadAll(answer.Body)))
}

// stripeSpec is the part of Stripe's OpenAPI specification that stripe-mock does not enforce.
type stripeSpec struct {
	Paths map[string]map[string]struct {
		RequestBody specBody            `json:"requestBody"`
		Responses   map[string]specBody `json:"responses"`
	} `json:"paths"`
	Components struct {
		Schemas map[string]*specSchema `json:"schemas"`
	} `json:"components"`
}

type specBody struct {
	Content map[string]struct {
		Schema *specSchema `json:"schema"`
	} `json:"content"`
}

type specSchema struct {
	Ref        string                 `json:"$ref"`
	AnyOf      []*specSchema          `json:"anyOf"`
	Items      *specSchema            `json:"items"`
	Enum       []any                  `json:"enum"`
	Properties map[string]*specSchema `json:"properties"`
	Expandable []string               `json:"x-expandableFields"`
}

func loadStripeSpec(t *testing.T) (spec stripeSpec) {
	path := os.Getenv("STRIPE_OPENAPI_SPEC")
	need(t, path != "", "STRIPE_OPENAPI_SPEC, the path of stripe-mock's spec3.json")
	if err := json.Unmarshal(must(os.ReadFile(path)), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

// canExpand reports whether the answer to a request has a field to expand, within Stripe's limit of four levels.
func (spec stripeSpec) canExpand(r sim.Request, field string) bool {
	steps := strings.Split(field, ".")
	for pattern, operations := range spec.Paths {
		matches := regexp.MustCompile("^" + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "[^/]+") + "$")
		answer := operations[strings.ToLower(r.Method)].Responses["200"].Content["application/json"].Schema
		if matches.MatchString(r.Path) && spec.leadsTo(answer, steps) {
			return len(steps) <= 4
		}
	}
	return false
}

func (spec stripeSpec) leadsTo(schema *specSchema, steps []string) bool {
	switch {
	case schema == nil:
		return false
	case len(steps) == 0:
		return true
	case schema.Ref != "":
		return spec.leadsTo(spec.Components.Schemas[filepath.Base(schema.Ref)], steps)
	case schema.Items != nil:
		return spec.leadsTo(schema.Items, steps)
	case slices.Contains(schema.Expandable, steps[0]):
		return spec.leadsTo(schema.Properties[steps[0]], steps[1:])
	}
	return slices.ContainsFunc(schema.AnyOf, func(option *specSchema) bool { return spec.leadsTo(option, steps) })
}
