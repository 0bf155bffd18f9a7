package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	sim "paidonce/internal/demo/stripesim"
)

// lastPost returns the parameters of the latest write to Stripe.
func (s *testShop) lastPost() url.Values {
	posts := s.postsToStripe()
	return posts[len(posts)-1].Params
}

func checkoutCall(fields string) writeCall {
	return writeCall{route: "/api/checkout_sessions", body: `{"reference":"cart-1",` + fields + `}`}
}

// realCheckout uses the parameters that a shop with tax, shipping and discounts needs.
func realCheckout(shippingRate string) writeCall {
	return checkoutCall(fmt.Sprintf(`"items":[{"price_data":{"name":"Mug","unit_amount":2000,"currency":"usd"}}],
		"shipping_countries":["DE"], "stripe":{
			"ui_mode":"embedded", "return_url":"https://example.com/thanks", "locale":"de", "submit_type":null,
			"automatic_tax":{"enabled":true}, "discounts":[{"coupon":"SPRING"}], "shipping_options":[{"shipping_rate":%q}],
			"custom_fields":[{"key":"engraving","type":"text","label":{"type":"custom","custom":"Engraving & more"}}],
			"line_items":[{"adjustable_quantity":{"enabled":true,"maximum":10}}],
			"payment_intent_data":{"description":"A mug","metadata":{"team":"a"}}}`, shippingRate))
}

func TestStripeParametersReachStripe(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	call := realCheckout(s.Sim.AddShippingRate("Post", 500, "usd"))
	session := s.wantWritten(call)
	sent := s.lastPost()
	for name, want := range map[string]string{
		"locale":                                      "de",
		"automatic_tax[enabled]":                      "true",
		"discounts[0][coupon]":                        "SPRING",
		"custom_fields[0][label][custom]":             "Engraving & more",
		"line_items[0][adjustable_quantity][maximum]": "10",
		"line_items[0][quantity]":                     "1",
		"payment_intent_data[metadata][team]":         "a",
		"payment_intent_data[metadata][order_id]":     "cart-1",
	} {
		wantEqual(t, name, sent.Get(name), want)
	}
	wantEqual(t, "whether a null was sent", sent.Has("submit_type"), false)
	wantText(t, session.ClientSecret, "_secret_")

	s.Sim.ForgetIdempotencyKeys()
	wantEqual(t, "the repeat's client secret", s.wantWritten(call).ClientSecret, session.ClientSecret)
	call.body = strings.Replace(call.body, `"locale":"de"`, `"locale":"fr"`, 1)
	s.wantWriteError(call, http.StatusConflict, "reference_conflict")
}

func TestStripeParametersCannotUndoTheGuarantee(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	for params, words := range map[string]string{
		`{"metadata":{"order_id":"other"}}`:                       "written by paidonce",
		`{"subscription_data":{"metadata":{"order_id":"other"}}}`: "written by paidonce",
		`{"metadata":""}`:                                    "cannot be given again",
		`{"payment_intent_data":{"metadata":""}}`:            "cannot be given again",
		`{"mode":"setup"}`:                                   "cannot be given again",
		`{"mode":{"a":1}}`:                                   "cannot be given again",
		`{"metadata[order_id]":"other"}`:                     "square brackets",
		`{"after_expiration":{"recovery":{"enabled":true}}}`: "second session",
		`"locale=de"`:                                        "must be an object",
		`{"a":` + strings.Repeat("[", 20) + strings.Repeat("]", 20) + `}`: "nested 10 deep",
	} {
		s.wantWriteError(checkoutCall(`"items":[{"price_data":{"name":"Mug","unit_amount":2000,"currency":"usd"}}],
			"success_url":"https://example.com/","stripe":`+params), http.StatusBadRequest, "invalid_parameter", words)
	}
	wantEqual(t, "writes to Stripe", s.Sim.Writes(), 0)
}

func TestCheckoutTakesPlansAndMeteredPrices(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	pro := s.Sim.AddPrice(sim.Price{LookupKey: "pro", Amount: 900, Interval: sim.Monthly})
	usage := s.Sim.AddPrice(sim.Price{Amount: 2, Interval: sim.Monthly, Metered: true})
	items := func(list string) writeCall {
		return checkoutCall(`"success_url":"https://example.com/","items":[` + list + `]`)
	}
	s.wantWriteError(items(`{"plan":"por"}`), http.StatusBadRequest, "invalid_parameter", "items[0].plan", "lookup key")
	s.wantWriteError(items(fmt.Sprintf(`{"price":%q,"quantity":2}`, usage)), http.StatusBadRequest, "invalid_parameter", "metered")

	call := items(fmt.Sprintf(`{"plan":" pro ","quantity":3},{"price":%q}`, usage))
	first := s.wantWritten(call)
	sent := s.lastPost()
	if sent.Get("mode") != "subscription" || sent.Get("line_items[0][price]") != pro || sent.Has("line_items[1][quantity]") {
		t.Errorf("Stripe was sent %v", sent)
	}
	s.Sim.MoveLookupKey("pro", s.Sim.AddPrice(sim.Price{Amount: 1900, Interval: sim.Monthly}))
	wantEqual(t, "the session after the plan moved", s.wantWritten(call).ID, first.ID)
}

func TestPortalIsOfTheUsersLiveSubscription(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	plan := s.monthly("pro")
	live := s.Play(s.Sim.Checkout(sim.Checkout{Items: plan, ClientReferenceID: "user-1"}))
	s.Sim.Advance(time.Second)
	ended := s.Play(s.Sim.Checkout(sim.Checkout{Items: plan, ClientReferenceID: "user-1"}))
	s.Play(s.Sim.CancelSubscription(ended.Subscription))
	s.Play(s.Sim.Checkout(sim.Checkout{ClientReferenceID: "guest"}))
	portal := func(buyer string) writeCall {
		return writeCall{route: "/api/portal_sessions", body: `{` + buyer + `"return_url":"https://example.com/account"}`}
	}

	wantText(t, s.wantWritten(portal(`"client_reference_id":"user-1",`)).URL, s.Sim.URL)
	wantEqual(t, "the portal's customer", s.lastPost().Get("customer"), live.Customer)
	s.wantWriteError(portal(`"client_reference_id":"guest",`), http.StatusNotFound, "no_customer")
	s.wantWriteError(portal(`"customer":"cus_none",`), http.StatusBadRequest, "stripe_refused", "No such customer")
	s.wantWriteError(portal(``), http.StatusBadRequest, "invalid_parameter")
}
