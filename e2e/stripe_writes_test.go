package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/e2e/shoptest"
	"paidonce/internal/billing"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// written is the answer to any of the writes.
type written struct {
	HTTP         int    `json:"-"`
	ID           string `json:"id"`
	Status       string `json:"status"`
	URL          string `json:"url"`
	ClientSecret string `json:"client_secret"`
	Amount       int64  `json:"amount"`
	Error        struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// writeCall is a write under the reference ref-1, and the same with another body.
type writeCall struct{ route, body, otherBody, stripePath string }

func (w writeCall) other() writeCall {
	w.body, w.otherBody = w.otherBody, w.body
	return w
}

func sessionCall() writeCall {
	body := `{"reference":"ref-1","items":[{"price_data":{"name":"Mug","unit_amount":%d,"currency":"usd"}}],
		"success_url":"https://example.com/thanks","customer_email":"Buyer@example.com"}`
	return writeCall{"/api/checkout_sessions", fmt.Sprintf(body, 1000), fmt.Sprintf(body, 1200), "/v1/checkout/sessions"}
}

func intentCall() writeCall {
	body := `{"reference":"ref-1","amount":%d,"currency":"usd"}`
	return writeCall{"/api/payment_intents", fmt.Sprintf(body, 1000), fmt.Sprintf(body, 1200), "/v1/payment_intents"}
}

func refundCall(payment string) writeCall {
	body := `{"reference":"ref-1","payment_intent":%q,"amount":%d}`
	return writeCall{"/api/refunds", fmt.Sprintf(body, payment, 100), fmt.Sprintf(body, payment, 120), "/v1/refunds"}
}

// eachWrite runs a test for each kind of write, on a shop of its own.
func eachWrite(t *testing.T, test func(s *testShop, w writeCall)) {
	t.Parallel()
	for name, call := range map[string]func(*testShop) writeCall{
		"session": func(*testShop) writeCall { return sessionCall() },
		"intent":  func(*testShop) writeCall { return intentCall() },
		"refund":  func(s *testShop) writeCall { return refundCall(s.Sim.Pay(sim.Payment{}).PaymentIntent) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{Key: true})
			test(s, call(s))
		})
	}
}

func (s *testShop) tryWrite(w writeCall) (answer written) {
	s.T.Helper()
	status, body := s.Call(http.MethodPost, w.route, w.body)
	if err := json.Unmarshal([]byte(body), &answer); err != nil {
		s.T.Errorf("POST %s: %d %s", w.route, status, body)
	}
	answer.HTTP = status
	return answer
}

func (s *testShop) wantWritten(w writeCall) written {
	s.T.Helper()
	answer := s.tryWrite(w)
	if answer.HTTP != http.StatusOK || answer.ID == "" {
		s.T.Fatalf("POST %s: %+v", w.route, answer)
	}
	return answer
}

func (s *testShop) wantWriteError(w writeCall, status int, code string, words ...string) {
	s.T.Helper()
	answer := s.tryWrite(w)
	if answer.HTTP != status || answer.Error.Code != code {
		s.T.Fatalf("POST %s: want %d %s, have %+v", w.route, status, code, answer)
	}
	wantText(s.T, answer.Error.Message, words...)
}

// wantAtStripe expects exactly these objects, newest first, where a write creates its own.
func (s *testShop) wantAtStripe(w writeCall, want ...string) {
	s.T.Helper()
	var have []string
	for answer, err := range s.Stripe.List(context.Background(), w.stripePath, nil) {
		var id stripe.ID
		if err != nil || json.Unmarshal(answer.JSON, &id) != nil {
			s.T.Fatalf("list %s: %v", w.stripePath, err)
		}
		have = append(have, string(id))
	}
	if !slices.Equal(have, want) {
		s.T.Errorf("Stripe has %v at %s, want %v", have, w.stripePath, want)
	}
}

// failPosts gives the next POSTs to Stripe these faults in turn. The last one
// stays, and while it is not NoFault, reads fail too once anything has been sent.
func (s *testShop) failPosts(faults ...sim.Fault) {
	var posts atomic.Int64
	last := len(faults) - 1
	s.Sim.SetFault(func(r sim.Request) sim.Fault {
		if r.Method == http.MethodPost {
			return faults[min(int(posts.Add(1))-1, last)]
		} else if posts.Load() > 0 && faults[last] != sim.NoFault {
			return sim.ErrorBefore
		}
		return sim.NoFault
	})
}

func (s *testShop) postsToStripe() []sim.Request {
	return slices.DeleteFunc(s.Sim.Requests(), func(r sim.Request) bool { return r.Method != http.MethodPost })
}

// snapshotWrites copies the database, and returns a function that restarts the shop on the copy.
func (s *testShop) snapshotWrites() (restore func()) {
	s.Stop()
	file := must(os.ReadFile(s.Vars["PAIDONCE_DB"]))
	s.Start()
	return func() {
		s.Stop()
		s.Vars["PAIDONCE_DB"] = filepath.Join(must(os.MkdirTemp(filepath.Dir(s.Vars["PAIDONCE_DB"]), "restored")), "shop.db")
		if err := os.WriteFile(s.Vars["PAIDONCE_DB"], file, 0o600); err != nil {
			s.T.Fatalf("restore: %v", err)
		}
		s.Start()
	}
}

// forgetWrites leaves the database as a backup from before any write would.
func (s *testShop) forgetWrites() {
	s.Write(func(tx *db.Tx) error { return tx.Exec(`DELETE FROM writes`) })
}

func (s *testShop) storedForms() []string {
	return must(db.All(s.Read(), db.Self[string], `SELECT form FROM writes WHERE form IS NOT NULL`))
}

func TestWriteIsRepeatedAfterStripeForgetsItsKey(t *testing.T) {
	eachWrite(t, func(s *testShop, w writeCall) {
		first := s.wantWritten(w)
		s.Sim.ForgetIdempotencyKeys()
		retyped := w
		retyped.body = strings.NewReplacer(`"ref-1"`, ` " ref-1\r\n"`, "usd", "USD").Replace(w.body)
		wantEqual(s.T, "the repeat", s.wantWritten(retyped), first)
		s.wantWriteError(w.other(), http.StatusConflict, "reference_conflict", first.ID)
		s.wantAtStripe(w, first.ID)
		wantEqual(s.T, "requests sent", s.Sim.Writes(), 1)
		wantEqual(s.T, "forms kept", len(s.storedForms()), 0)
	})
}

func TestWriteExistsOnceAfterLostAnswerRestartAndForgottenKeys(t *testing.T) {
	eachWrite(t, func(s *testShop, w writeCall) {
		s.failPosts(sim.AnswerLost)
		s.wantWriteError(w, http.StatusBadGateway, "outcome_unknown", "same reference and body")
		s.wantWriteError(w.other(), http.StatusConflict, "reference_conflict", "not known yet")
		wantEqual(s.T, "the stored form", must(url.ParseQuery(s.storedForms()[0])).Encode(), s.postsToStripe()[0].Params.Encode())

		s.Stop()
		s.Sim.SetFault(nil)
		s.Sim.ForgetIdempotencyKeys()
		s.Advance(30 * 24 * time.Hour)
		s.Start()
		sent := s.Sim.Writes()
		s.wantAtStripe(w, s.wantWritten(w).ID)
		wantEqual(s.T, "requests sent", s.Sim.Writes(), sent)
	})
}

func TestWriteRidesOutPassingFaultsUnderOneKey(t *testing.T) {
	eachWrite(t, func(s *testShop, w writeCall) {
		s.failPosts(sim.RateLimited, sim.ErrorBefore, sim.ErrorAfter, sim.NoFault)
		s.wantWriteError(w, http.StatusBadGateway, "outcome_unknown", "500")
		s.wantAtStripe(w, s.wantWritten(w).ID)
		posts := s.postsToStripe()
		for _, post := range posts {
			wantEqual(s.T, "the request", post.IdempotencyKey+post.Params.Encode(), posts[0].IdempotencyKey+posts[0].Params.Encode())
		}
	})
}

func TestWriteStaysInDoubtWhenItsRetryIsTurnedAway(t *testing.T) {
	eachWrite(t, func(s *testShop, w writeCall) {
		s.failPosts(sim.ErrorBefore, sim.RateLimited, sim.Forbidden, sim.NoFault)
		s.wantWriteError(w, http.StatusBadGateway, "outcome_unknown", "403")
		s.wantWriteError(w.other(), http.StatusConflict, "reference_conflict")
		s.wantAtStripe(w, s.wantWritten(w).ID)
	})
}

func TestWriteTurnedAwayAtOnceCanBeChanged(t *testing.T) {
	eachWrite(t, func(s *testShop, w writeCall) {
		s.failPosts(sim.Forbidden, sim.NoFault)
		s.wantWriteError(w, http.StatusBadGateway, "stripe_unavailable", "permission")
		s.wantAtStripe(w, s.wantWritten(w.other()).ID)
	})
}

func TestWriteSurvivesADatabaseThatForgotIt(t *testing.T) {
	eachWrite(t, func(s *testShop, w writeCall) {
		first := s.wantWritten(w)
		s.forgetWrites()
		wantEqual(s.T, "the repeat", s.wantWritten(w), first)
		s.forgetWrites()
		s.wantWriteError(w.other(), http.StatusConflict, "reference_conflict", first.ID)
		wantEqual(s.T, "the repeat after another body", s.wantWritten(w), first)
		s.wantAtStripe(w, first.ID)
	})
}

func TestWriteForgottenAfterA500IsFoundThoughOlderThanItsRecord(t *testing.T) {
	eachWrite(t, func(s *testShop, w writeCall) {
		s.failPosts(sim.ErrorAfter, sim.NoFault)
		first := s.wantWritten(w)
		s.forgetWrites()
		s.Advance(20 * time.Hour)
		wantEqual(s.T, "the repeat", s.wantWritten(w), first)
		s.wantAtStripe(w, first.ID)
	})
}

func TestWritesAtOnceShareOneSendThatOutlivesItsCaller(t *testing.T) {
	eachWrite(t, func(s *testShop, w writeCall) {
		arrived, release := make(chan struct{}, 64), make(chan struct{})
		s.Sim.SetFault(func(r sim.Request) sim.Fault {
			if r.Method == http.MethodPost {
				arrived <- struct{}{}
				<-release
			}
			return sim.NoFault
		})
		ctx, disconnect := context.WithCancel(context.Background())
		go func() { <-arrived; disconnect() }()
		r := must(http.NewRequestWithContext(ctx, http.MethodPost, s.URL+w.route, strings.NewReader(w.body)))
		r.Header.Set("Authorization", "Bearer "+shoptest.APIKey)
		if answer, err := http.DefaultClient.Do(r); err == nil {
			answer.Body.Close()
			s.T.Errorf("the first caller was answered")
		}

		answers := make([]written, 8)
		var callers sync.WaitGroup
		for i := range answers {
			callers.Go(func() { answers[i] = s.tryWrite(w) })
		}
		callers.Go(func() { wantEqual(s.T, "another body's status", s.tryWrite(w.other()).HTTP, http.StatusConflict) })
		close(release)
		callers.Wait()
		wantEqual(s.T, "different answers", len(slices.Compact(answers)), 1)
		s.wantAtStripe(w, answers[0].ID)
		wantEqual(s.T, "requests sent", s.Sim.Writes(), 1)
	})
}

func TestWriteKeepsItsKeyWhileStripeReplaysA500(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	payment := s.Sim.CreatePayment(sim.Payment{}).PaymentIntent
	w := refundCall(payment)
	s.failPosts(sim.ErrorAfter, sim.NoFault) // nothing is made, since nothing has been paid
	s.wantWriteError(w, http.StatusBadGateway, "outcome_unknown", "for about a day")
	s.Sim.Confirm(payment, sim.Succeeds)
	s.wantWriteError(w, http.StatusBadGateway, "outcome_unknown")
	s.wantAtStripe(w)
	s.Sim.ForgetIdempotencyKeys()
	s.wantAtStripe(w, s.wantWritten(w).ID)
}

func TestRefundIsFoundWithNeitherRecordNorKey(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	w := refundCall(s.Sim.Pay(sim.Payment{}).PaymentIntent)
	first := s.wantWritten(w)

	s.forgetWrites()
	s.wantWriteError(refundCall(s.Sim.Pay(sim.Payment{}).PaymentIntent), http.StatusConflict, "reference_conflict", first.ID)
	s.Sim.ForgetIdempotencyKeys()
	s.forgetWrites()
	s.wantWriteError(w.other(), http.StatusConflict, "reference_conflict")
	s.forgetWrites()
	wantEqual(t, "the repeat", s.wantWritten(w), first)

	s.Sim.FailRefund(first.ID)
	wantEqual(t, "a failed refund's status", s.wantWritten(w).Status, "failed")
	s.wantAtStripe(w, first.ID)
}

func TestWriteThatStripeRefusedCanBeCorrectedOrRepeated(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})

	// Stripe keeps this refusal under the key.
	corrected := intentCall()
	tooSmall := corrected
	tooSmall.body = strings.Replace(corrected.body, "1000", "1", 1)
	s.wantWriteError(tooSmall, http.StatusBadRequest, "stripe_refused", "Amount must be at least", "amount_too_small")
	first := s.wantWritten(corrected)
	s.forgetWrites()
	wantEqual(t, "the repeat after a restore", s.wantWritten(corrected), first)
	s.wantAtStripe(corrected, first.ID)

	// And this one, although the same request is right later.
	refund := refundCall(first.ID)
	s.wantWriteError(refundCall("pi_mistyped"), http.StatusBadRequest, "stripe_refused", "No such payment_intent")
	s.wantWriteError(refund, http.StatusBadRequest, "stripe_refused", "does not have a successful charge")
	s.wantWriteError(refund, http.StatusBadRequest, "stripe_refused", "does not have a successful charge")
	s.Sim.Confirm(first.ID, sim.Succeeds)
	s.wantAtStripe(refund, s.wantWritten(refund).ID)
}

func TestSessionIsReplacedOnlyOnceExpired(t *testing.T) {
	t.Parallel()
	s, w := newTestShop(t, setup{Key: true}), sessionCall()
	first := s.wantWritten(w)
	restore := s.snapshotWrites()
	s.Sim.ExpireCheckout(first.ID)
	second := s.wantWritten(w)
	wantEqual(t, "the replacement's status", second.Status, "open")

	s.forgetWrites()
	wantEqual(t, "the repeat with no record", s.wantWritten(w), second)
	s.Sim.ForgetIdempotencyKeys()
	restore()
	wantEqual(t, "the repeat with the old record and no key", s.wantWritten(w), second)

	s.Sim.PayCheckout(second.ID, sim.Succeeds)
	paid := s.wantWritten(w)
	wantEqual(t, "the paid session", paid.ID+paid.Status+paid.URL, second.ID+"complete")
	s.wantAtStripe(w, second.ID, first.ID)
}

func TestSaleIsNotPayableTwice(t *testing.T) {
	t.Parallel()
	t.Run("by the other kind of write", func(t *testing.T) {
		s := newTestShop(t, setup{Key: true})
		session := s.wantWritten(sessionCall())
		s.wantWriteError(intentCall(), http.StatusConflict, "reference_conflict", session.ID)
		s.forgetWrites()
		s.wantWriteError(intentCall(), http.StatusConflict, "reference_conflict", session.ID)
		s.wantAtStripe(intentCall())

		s.Play(s.Sim.PayCheckout(session.ID, sim.Succeeds))
		s.forgetWrites()
		s.Sim.ForgetIdempotencyKeys()
		s.wantWriteError(intentCall(), http.StatusConflict, "already_paid", string(s.OnlyOrder(ledger.Paid).ID))
		s.wantWriteError(sessionCall(), http.StatusConflict, "already_paid")
	})
	t.Run("while another payment is under way", func(t *testing.T) {
		s := newTestShop(t, setup{Key: true})
		open := s.wantWritten(sessionCall())
		debit := s.Play(s.Sim.Pay(sim.Payment{OrderID: "ref-1", Outcome: sim.Processing}))
		s.wantWriteError(sessionCall(), http.StatusConflict, "already_paid", "pending")
		s.Play(s.Sim.Fail(debit.PaymentIntent))
		wantEqual(t, "the session after the debit failed", s.wantWritten(sessionCall()), open)
	})
}

func TestWritesCarryTheirFieldsAndFindTheirOrders(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	wantSent := func(want url.Values) {
		t.Helper()
		posts := s.postsToStripe()
		for name := range want {
			wantEqual(t, name, posts[len(posts)-1].Params.Get(name), want.Get(name))
		}
	}
	wantOrder := func(reference string, r sim.Result) {
		t.Helper()
		s.Play(r)
		wantEqual(t, "paid orders of "+reference, len(get[db.List[ledger.Order]](s, "/api/orders?status=paid&reference="+url.QueryEscape(reference)).Data), 1)
	}

	reference := strings.Repeat("é&", 100)
	session := s.wantWritten(writeCall{route: "/api/checkout_sessions", body: fmt.Sprintf(`{"reference":%q,"items":[{"price":%q,"quantity":2}],
		"success_url":"https://example.com/{CHECKOUT_SESSION_ID}","cancel_url":"https://example.com/","client_reference_id":"user-1",
		"shipping_countries":["us"," ca"],"allow_promotion_codes":true,"metadata":{"note":"a&b=c"}}`, reference, s.Sim.AddPrice(sim.Price{Amount: 500}))})
	wantSent(url.Values{"mode": {"payment"}, "metadata[order_id]": {reference}, "payment_intent_data[metadata][order_id]": {reference},
		"metadata[note]": {"a&b=c"}, "line_items[0][quantity]": {"2"}, "shipping_address_collection[allowed_countries][0]": {"CA"},
		"allow_promotion_codes": {"true"}, "client_reference_id": {"user-1"}, "cancel_url": {"https://example.com/"}})
	wantOrder(reference, s.Sim.PayCheckout(session.ID, sim.Succeeds))

	subscribe := `{"reference":%q,"items":[{"price":%q}],"success_url":"https://example.com/"%s}`
	price := s.monthly("pro")[0].Price
	session = s.wantWritten(writeCall{route: "/api/checkout_sessions", body: fmt.Sprintf(subscribe, "sub-1", price, "")})
	wantSent(url.Values{"mode": {"subscription"}, "metadata[order_id]": {"sub-1"}, "subscription_data[metadata][order_id]": {""}})
	wantOrder("sub-1", s.Sim.PayCheckout(session.ID, sim.Succeeds))
	s.wantWritten(writeCall{route: "/api/checkout_sessions", body: fmt.Sprintf(subscribe, "sub-2", price, `,"trial_days":14`)})
	wantSent(url.Values{"mode": {"subscription"}, "subscription_data[trial_period_days]": {"14"}})

	intent := s.wantWritten(writeCall{route: "/api/payment_intents", body: `{"reference":"pay-1","amount":900,"currency":"EUR",
		"description":"Mug","receipt_email":"buyer@example.com","capture_method":"automatic"}`})
	wantSent(url.Values{"currency": {"eur"}, "description": {"Mug"}, "receipt_email": {"buyer@example.com"}, "capture_method": {"automatic"}})
	wantOrder("pay-1", s.Sim.Confirm(intent.ID, sim.Succeeds))

	// A refund's references are apart from those of sales.
	refund := s.wantWritten(writeCall{route: "/api/refunds", body: fmt.Sprintf(`{"reference":"pay-1","payment_intent":%q,"reason":"duplicate"}`, intent.ID)})
	wantSent(url.Values{"reason": {"duplicate"}, "metadata[paidonce_refund]": {"pay-1"}, "metadata[order_id]": {""}})
	wantEqual(t, "the refund's amount", refund.Amount, 900)

	if !strings.HasPrefix(intent.ClientSecret, intent.ID+"_secret_") || strings.Contains(s.Logs.String(), "_secret_") {
		t.Errorf("the client secret is %q, and the log:\n%s", intent.ClientSecret, s.Logs.String())
	}
}

func TestWriteFormIsErasedAndExpires(t *testing.T) {
	t.Parallel()
	s, w := newTestShop(t, setup{Key: true}), sessionCall()
	s.failPosts(sim.ErrorBefore)
	s.wantWriteError(w, http.StatusBadGateway, "outcome_unknown")
	wantText(t, s.storedForms()[0], "Buyer%40example.com")
	s.Write(func(tx *db.Tx) error { return billing.Erase(tx, " BUYER@example.com") })
	wantEqual(t, "forms after erasing", len(s.storedForms()), 0)

	s.failPosts(sim.ErrorBefore)
	s.wantWriteError(writeCall{route: "/api/payment_intents", body: `{"reference":"abandoned","amount":900,"currency":"usd"}`}, http.StatusBadGateway, "outcome_unknown")
	s.Sim.SetFault(nil)
	s.Advance(72 * time.Hour)
	s.wantAtStripe(w, s.wantWritten(w).ID)
	wantEqual(t, "forms after three days", len(s.storedForms()), 0)
}

func TestWriteMistakesAreNamedBeforeAnythingIsSent(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	const refund, session = `{"reference":"r","payment_intent":"pi_1",`, `{"reference":"r","success_url":"https://example.com",`
	for _, c := range []struct{ route, body, code, words string }{
		{"refunds", refund + `"amount":0}`, "invalid_parameter", "amount must be a whole number above zero"},
		{"refunds", refund + `"amount":null}`, "invalid_parameter", "amount must be a whole number above zero"},
		{"refunds", refund + `"amount":12.5}`, "invalid_parameter", "amount must be a whole number above zero"},
		{"refunds", refund + `"amout":5}`, "unknown_parameter", `"amout"`},
		{"refunds", refund + `"amount":5,"amount":6}`, "invalid_json", "duplicate"},
		{"refunds", refund + `"reason":"whim"}`, "invalid_parameter", "reason must be one of"},
		{"refunds", refund + `"metadata":{"order_id":"x"}}`, "invalid_parameter", "give reference instead"},
		{"refunds", refund + `"metadata":{"a]b":"x"}}`, "invalid_parameter", "square brackets"},
		{"refunds", refund + `"metadata":{"n":1}}`, "invalid_parameter", "metadata.n must be a string"},
		{"refunds?amount=5", refund + `"reason":"duplicate"}`, "unknown_parameter", `"amount"`},
		{"refunds", `reference=r`, "invalid_json", "one JSON object"},
		{"refunds", `[]`, "invalid_json", "one JSON object"},
		{"refunds", ``, "invalid_json", "one JSON object"},
		{"payment_intents", `{"reference":" "}`, "invalid_parameter", "reference is required. The field amount is required. The field currency"},
		{"payment_intents", `{"reference":"` + strings.Repeat("r", 201) + `"}`, "invalid_parameter", "longer than 200"},
		{"checkout_sessions", session + `"items":[]}`, "invalid_parameter", "items must have 1 to 100"},
		{"checkout_sessions", session + `"items":[{}]}`, "invalid_parameter", "items[0] needs either"},
		{"checkout_sessions", session + `"items":[{"price":"p","qty":2}]}`, "unknown_parameter", "items[0].qty"},
		{"checkout_sessions", session + `"items":[{"price_data":{"name":"Mug","currency":"usd"}}]}`, "invalid_parameter", "price_data.unit_amount"},
		{"checkout_sessions", session + `"items":[{"price_data":{"unit_amount":"5"}}]}`, "invalid_parameter", "unit_amount must be a whole number"},
		{"checkout_sessions", session + `"items":[{"price":"p"}],"cancel_url":"/cart"}`, "invalid_parameter", "cancel_url must be a whole URL"},
		{"checkout_sessions", session + `"items":[{"price":"p"}],"mode":"payment","trial_days":7}`, "invalid_parameter", "subscription mode only"},
	} {
		s.wantWriteError(writeCall{route: "/api/" + c.route, body: c.body}, http.StatusBadRequest, c.code, c.words)
	}
	s.wantWriteError(writeCall{route: "/api/refunds", body: strings.Repeat(" ", 257<<10)}, http.StatusRequestEntityTooLarge, "too_large", "256 KiB")
	wantEqual(t, "requests sent", s.Sim.Writes(), 0)

	newTestShop(t, setup{}).wantWriteError(intentCall(), http.StatusServiceUnavailable, "no_stripe_key", "STRIPE_SECRET_KEY")
}
