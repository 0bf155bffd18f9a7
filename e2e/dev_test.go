package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// devShop is `paidonce dev` as the real program, with an app that takes its callbacks.
type devShop struct {
	*testShop
	url string
}

func startDev(t *testing.T, args ...string) *devShop {
	s := stoppedShop(t, setup{Key: true, Callbacks: true, Mail: true})
	d := &devShop{s, s.ServeProcess(s.Command(append([]string{"dev"}, args...)...))}
	s.Vars["PAIDONCE_ADDR"] = strings.TrimPrefix(d.url, "http://")
	return d
}

func (d *devShop) call(method, path, body string, answer any) int {
	d.T.Helper()
	r := must(http.NewRequest(method, d.url+path, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+shoptest.APIKey)
	response := must(http.DefaultClient.Do(r))
	defer response.Body.Close()
	if err := json.UnmarshalRead(response.Body, answer); err != nil {
		d.T.Fatalf("%s %s: %v", method, path, err)
	}
	return response.StatusCode
}

type devAnswer struct {
	Order        *ledger.Order        `json:"order"`
	Subscription *ledger.Subscription `json:"subscription"`
	Failing      []string             `json:"failing"`
	Error        struct {
		Message string `json:"message"`
	} `json:"error"`
}

func (d *devShop) do(action, id string) (answer devAnswer) {
	d.T.Helper()
	if status := d.call(http.MethodPost, "/dev/"+action, fmt.Sprintf(`{"id":%q}`, id), &answer); status != http.StatusOK {
		d.T.Fatalf("%s %s: %d %s", action, id, status, answer.Error.Message)
	}
	return answer
}

func (d *devShop) checkout(reference, plan string) string {
	var session written
	d.call(http.MethodPost, "/api/checkout_sessions", fmt.Sprintf(`{"reference":%q,"items":[{"plan":%q}],
		"client_reference_id":"user-1","success_url":"https://example.com/"}`, reference, plan), &session)
	return session.ID
}

func (d *devShop) hasAccess() bool {
	var answer struct {
		Active bool `json:"active"`
	}
	d.call(http.MethodGet, "/api/access?client_reference_id=user-1", "", &answer)
	return answer.Active
}

// told returns the types of the callbacks that the app has accepted.
func (d *devShop) told() (types []string) {
	for _, c := range d.App.Accepted() {
		var m outbox.Message
		if err := json.Unmarshal(c.Body, &m); err != nil {
			d.T.Fatalf("%v", err)
		}
		types = append(types, string(m.Type))
	}
	return types
}

func TestDevPlaysAPurchaseToTheShopsOwnApp(t *testing.T) {
	t.Parallel()
	d := startDev(t)
	session := d.checkout("cart-1", "mug")
	wantEqual(t, "after a decline", d.do("decline", session).Order.Status, ledger.Failed)
	order := d.do("pay", session).Order
	wantEqual(t, "after paying", order.Status, ledger.Paid)
	wantText(t, d.Run("dev", "refund", string(order.ID), "--amount", "500").Stdout, `"amount_refunded": 500`)
	wantEqual(t, "after a dispute", d.do("dispute", string(order.PaymentIntent)).Order.Status, ledger.Disputed)
	wantEqual(t, "the callbacks", fmt.Sprint(d.told()), "[order.payment_failed order.paid order.refunded order.disputed]")

	_, err := os.Stat(d.Vars["PAIDONCE_DB"])
	if err == nil || len(d.Sim.Requests()) > 0 || len(d.SMTP.Accepted()) > 0 {
		t.Error("dev used the shop's own database, Stripe key or mail server")
	}
}

func TestDevPlaysASubscriptionThroughTime(t *testing.T) {
	t.Parallel()
	d := startDev(t)
	first := d.do("pay", d.checkout("cart-1", "pro_monthly"))
	id := string(first.Subscription.ID)
	d.do("advance", "32d")
	var orders db.List[ledger.Order]
	d.call(http.MethodGet, "/api/orders?status=paid&subscription="+id, "", &orders)
	wantEqual(t, "orders after a month", len(orders.Data), 2)
	var status struct {
		CaughtUp stripe.Time `json:"caught_up"`
	}
	d.call(http.MethodGet, "/api/status", "", &status)
	wantEqual(t, "catch-up has moved on with the clock", status.CaughtUp > first.Subscription.CurrentPeriodEnd, true)

	wantEqual(t, "a renewal", d.do("renew", id).Order.Status, ledger.Paid)
	wantEqual(t, "after a failed renewal", d.do("fail-renewal", id).Subscription.Status, stripe.PastDue)
	wantEqual(t, "access in the grace period", d.hasAccess(), true)
	d.do("advance", "8d")
	wantEqual(t, "access after it", d.hasAccess(), false)
	wantEqual(t, "after paying the invoice", d.do("pay", id).Subscription.Status, stripe.Active)
	wantEqual(t, "after cancelling", d.do("cancel", id).Subscription.Status, stripe.Canceled)
	wantEqual(t, "access at the end", d.hasAccess(), false)
}

func TestDevExplainsAMistakenAction(t *testing.T) {
	t.Parallel()
	d := startDev(t)
	open := d.checkout("cart-1", "mug")
	refunded := string(d.do("refund", string(d.do("pay", "mug").Order.ID)).Order.ID)
	ended := string(d.do("cancel", string(d.do("pay", "pro_monthly").Order.ID)).Subscription.ID)
	for _, mistake := range [][3]string{
		{"pay", "cs_none", "nothing with the ID"},
		{"pay", refunded, "nothing left to pay"},
		{"refund", open, "No money has come in"},
		{"refund", refunded, "refunded"},
		{"dispute", "mug", "No money has come in"},
		{"renew", open, "has no subscription"},
		{"renew", ended, "is canceled"},
		{"cancel", ended, "is canceled"},
		{"advance", "soon", "length of time"},
		{"ship", open, "There is no action"},
	} {
		out := d.Run("dev", mistake[0], mistake[1])
		if out.Code == 0 || !strings.Contains(out.Stderr, mistake[2]) {
			t.Errorf("%v gave %+v", mistake, out)
		}
	}
	wantEqual(t, "paying afterwards", d.do("pay", open).Order.Status, ledger.Paid)

	d.App.SetFault(func(standin.Callback, http.Header) int { return http.StatusInternalServerError })
	wantText(t, fmt.Sprint(d.do("pay", "mug").Failing), "Your app answered 500")
	d.Vars["PAIDONCE_API_KEY"] = "another-key-0123456789"
	wantText(t, d.Run("dev", "pay", "mug").Stderr, "is not the value of PAIDONCE_API_KEY")
}

func TestDevSellsThePricesOfAFile(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "prices.json")
	save := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("\ufeff" + `{"object": "list", "data": [{"id": "price_mine", "active": true, "lookup_key": null, "unit_amount": 1500,
		"currency": "EUR", "recurring": {"interval": "week"}, "product": {"id": "prod_mine", "name": "Vegetable box"}}]}`)
	d := startDev(t, "--prices", file)
	order := d.do("pay", "price_mine").Order
	if order.Total != money.Currency("eur").Of(1500) || order.Items[0].Product != "prod_mine" || order.Subscription == "" {
		t.Errorf("have %+v", order)
	}
	save(`[{"lookup_key": "mug", "amount": 20}]`)
	wantText(t, d.Run("dev", "--prices", file).Stderr, "price 1 of", "needs a unit_amount")
}

func TestServeHasNoDevActions(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Vars["PAIDONCE_ADDR"] = strings.TrimPrefix(s.URL, "http://")
	wantText(t, s.Run("dev", "pay", "mug").Stderr, "is not `paidonce dev`")
}
