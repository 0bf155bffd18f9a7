package e2e

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"paidonce/e2e/shoptest"
	"paidonce/internal/demo/stripesim"
)

// exampleSecret is a callback secret that is used only here.
const exampleSecret = "whsec_YSBzYW1wbGUgc2VjcmV0IG9mIHRoZSBleGFtcGxlcw=="

func needPrograms(t *testing.T, names ...string) {
	for _, name := range names {
		_, err := exec.LookPath(name)
		shoptest.Need(t, err == nil, name)
		if name == "node" {
			_, err = os.Stat("../examples/node_modules")
			shoptest.Need(t, err == nil, "the examples' packages (run npm ci in examples/)")
		}
	}
}

// startExample runs a program in examples/, and returns the URL at which it says that it listens.
func startExample(t *testing.T, command []string, settings ...string) string {
	shoptest.DependOnSources()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = "../examples", t.Output()
	cmd.Env = append(os.Environ(), append(settings, "PORT=0")...)
	printed := bufio.NewReader(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // both report that it was killed
	line, err := printed.ReadString('\n')
	if err != nil {
		t.Fatalf("%v did not start: %v", command, err)
	}
	return strings.TrimSpace(strings.TrimPrefix(line, "Listening at"))
}

// startDevFor starts `paidonce dev` with its callbacks going to an example.
func startDevFor(t *testing.T, appURL string) *devShop {
	s := stoppedShop(t, setup{})
	s.Vars["PAIDONCE_CALLBACK_URL"], s.Vars["PAIDONCE_CALLBACK_SECRET"] = appURL+"/paidonce", exampleSecret
	return &devShop{s, s.ServeProcess(s.Command("dev"))}
}

// postPaid posts an order.paid that was signed at a time, after edit has changed its body. It returns the answer's
// status, or 0 if there was no answer.
func postPaid(appURL, order string, signedAt time.Time, edit *strings.Replacer) int {
	id := "msg_" + order
	body := fmt.Sprintf(`{"id": %q, "type": "order.paid", "data": {"id": %q, "email": null, "name": "Zoë"}}`, id, order)
	r := must(http.NewRequest(http.MethodPost, appURL+"/paidonce", strings.NewReader(edit.Replace(body))))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("webhook-id", id)
	r.Header.Set("webhook-timestamp", strconv.FormatInt(signedAt.Unix(), 10))
	r.Header.Set("webhook-signature", must(must(webhooks.NewWebhook(exampleSecret)).Sign(id, signedAt, []byte(body))))
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestExampleCallbacksRecordEachPurchaseOnce(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"Express": {"node", "node/server.js"},
		"Next.js": {"node", "../e2e/testdata/serve-route.mjs", "node/app/paidonce/route.js"},
		"Python":  {"python3", "python/callback.py"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needPrograms(t, command[0])
			file := filepath.Join(t.TempDir(), "app.db")
			app := startExample(t, command, "APP_DB="+file, "PAIDONCE_CALLBACK_SECRET="+exampleSecret)
			appDB := must(sql.Open("sqlite", file))
			defer appDB.Close()
			purchases := func(like string) (n int) {
				if err := appDB.QueryRow(`SELECT count(*) FROM purchases WHERE order_id LIKE ?`, like).Scan(&n); err != nil {
					t.Fatal(err)
				}
				return n
			}

			d := startDevFor(t, app)
			first := d.do("pay", "pro_monthly")
			wantEqual(t, "purchases after paying", purchases(string(first.Order.ID)), 1)
			wantEqual(t, "callbacks that were refused", fmt.Sprint(d.do("advance", "32d").Failing), "[]")
			d.do("decline", "mug")
			wantEqual(t, "purchases after a renewal and a decline", purchases("%"), 2)

			asSigned := strings.NewReplacer()
			for range 2 {
				wantEqual(t, "a message or its repeat", postPaid(app, "ord_1", time.Now(), asSigned), http.StatusNoContent)
			}
			wantEqual(t, "purchases after a repeat", purchases("ord_1"), 1)

			edited := strings.NewReplacer("Zoë", "Zoe")
			wantEqual(t, "an edited body", postPaid(app, "ord_2", time.Now(), edited), http.StatusUnauthorized)
			wantEqual(t, "an old one", postPaid(app, "ord_2", time.Now().Add(-time.Hour), asSigned), http.StatusUnauthorized)
			unsigned := must(http.Post(app+"/paidonce", "", nil))
			unsigned.Body.Close()
			wantEqual(t, "no signature", unsigned.StatusCode, http.StatusUnauthorized)
			wantEqual(t, "purchases after those", purchases("ord_2"), 0)

			must(appDB.Exec(`ALTER TABLE purchases RENAME TO broken`))
			if postPaid(app, "ord_2", time.Now(), asSigned)/100 == 2 {
				t.Error("a message was accepted although its work failed")
			}
			must(appDB.Exec(`ALTER TABLE broken RENAME TO purchases`))
			postPaid(app, "ord_2", time.Now(), asSigned)
			wantEqual(t, "purchases after a failure and a retry", purchases("ord_2"), 1)
		})
	}
}

// shopVisitor is someone at the example shop, with cookies of their own.
type shopVisitor struct {
	client  *http.Client
	shopURL string
	at      string // where the last request ended, after redirects
}

func startExampleShop(t *testing.T) (*devShop, *shopVisitor) {
	d := startDev(t, "--prices", must(filepath.Abs("../examples/shop/prices.json")))
	return d, visitExampleShop(t, d.url)
}

// visitExampleShop starts the example shop in front of a paidonce.
func visitExampleShop(t *testing.T, paidonceURL string) *shopVisitor {
	needPrograms(t, "node")
	command := []string{"node", "shop/server.js"}
	return newShopVisitor(startExample(t, command, "PAIDONCE_URL="+paidonceURL, "PAIDONCE_API_KEY="+shoptest.APIKey))
}

func newShopVisitor(shopURL string) *shopVisitor {
	return &shopVisitor{client: &http.Client{Jar: must(cookiejar.New(nil))}, shopURL: shopURL}
}

func (v *shopVisitor) read(response *http.Response) string {
	defer response.Body.Close()
	v.at = response.Request.URL.String()
	return response.Status + "\n" + string(must(io.ReadAll(response.Body)))
}

func (v *shopVisitor) open(page string) string { return v.read(must(v.client.Get(v.shopURL + page))) }

func (v *shopVisitor) submit(action string, form url.Values) string {
	return v.read(must(v.client.PostForm(v.shopURL+action, form)))
}

// form loads the home page, and returns what its button for a plan would send.
func (v *shopVisitor) form(plan string) url.Values {
	id := regexp.MustCompile(`name="formID" value="(.+?)"`).FindStringSubmatch(v.open("/"))[1]
	return url.Values{"formID": {id}, "plan": {plan}}
}

// pay presses Pay on the simulated payment page that the visitor is at.
func (v *shopVisitor) pay() string {
	return v.read(must(v.client.PostForm(v.at, url.Values{"email": {"buyer@example.com"}})))
}

func TestExampleShopSellsASubscription(t *testing.T) {
	t.Parallel()
	d, buyer := startExampleShop(t)
	form := buyer.form("pro_monthly")
	wantText(t, buyer.open("/pro"), "403 Forbidden")
	wantText(t, buyer.submit("/portal", nil), "You have no subscription")
	wantText(t, buyer.submit("/buy", form), "Simulated checkout")
	session := path.Base(buyer.at)
	subscription := string(d.do("pay", session).Subscription.ID)
	wantText(t, buyer.open("/thanks?session="+session), "Thank you", "1 × Pro", "20 credits")
	wantText(t, buyer.open("/pro"), "Welcome to Pro")
	wantText(t, buyer.submit("/buy", buyer.form("pro_monthly")), "You have Pro")
	wantText(t, buyer.submit("/portal", nil), "200 OK")
	if strings.HasPrefix(buyer.at, buyer.shopURL) {
		t.Errorf("the portal's button led to %s", buyer.at)
	}

	wantText(t, buyer.submit("/report", buyer.form("")), "You have 10 credits left")
	d.do("advance", "32d")
	wantText(t, buyer.open("/"), "You have Pro", "You have 20 credits")
	d.do("fail-renewal", subscription)
	d.do("advance", "8d")
	wantText(t, buyer.open("/"), "on hold", "Change your card")
	d.do("pay", subscription)
	wantText(t, buyer.open("/pro"), "Welcome to Pro")
	d.do("cancel", subscription)
	wantText(t, buyer.open("/pro"), "403 Forbidden")
	wantText(t, buyer.open("/"), "Subscribe</button>")
}

func TestExampleShopSellsAndSpendsCreditsOnce(t *testing.T) {
	t.Parallel()
	_, buyer := startExampleShop(t)
	form := buyer.form("credit_pack")
	wantText(t, buyer.submit("/report", form), "402 Payment Required", "too few credits")
	buyer.submit("/buy", form)
	paymentPage := buyer.at
	buyer.submit("/buy", form)
	wantEqual(t, "the page of a second click", buyer.at, paymentPage)
	wantText(t, buyer.pay(), "Thank you", "1 × Credit pack", "10 credits")
	wantText(t, buyer.submit("/buy", form), "Thank you")
	wantText(t, buyer.open("/"), "You have 10 credits", "1 × Credit pack: paid")
	for range 2 {
		wantText(t, buyer.submit("/report", form), "You have 0 credits left")
	}
	wantText(t, buyer.submit("/report", buyer.form("")), "too few credits")
}

// A declined card keeps the buyer on Stripe's page. It is a bank debit that can fail after they have come back, and
// `paidonce dev` has none, so this test uses the simulator itself.
func TestExampleShopThanksOnlyABuyerWhoHasPaid(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.Sim.AddPrice(stripesim.Price{LookupKey: "credit_pack", Name: "<b>Pack</b>", Amount: 500})
	buyer := visitExampleShop(t, s.URL)
	for _, page := range []string{"/thanks", "/thanks", "/thanks?session=", "/thanks?session={CHECKOUT_SESSION_ID}"} {
		wantText(t, buyer.open(page), "200 OK", "Your account")
	}
	checkOut := func(outcome stripesim.Outcome) (thanks, payment string) {
		buyer.submit("/buy", buyer.form("credit_pack"))
		session := path.Base(buyer.at)
		return "/thanks?session=" + session, s.Play(s.Sim.PayCheckout(session, outcome)).PaymentIntent
	}

	thanks, payment := checkOut(stripesim.Processing)
	wantText(t, buyer.open(thanks), "Your payment is on its way")
	s.Play(s.Sim.Fail(payment))
	wantText(t, buyer.open(thanks), "Your payment did not go through")

	thanks, payment = checkOut(stripesim.Succeeds)
	wantText(t, buyer.open(thanks), "Thank you", "&lt;b&gt;Pack")
	stranger := newShopVisitor(buyer.shopURL)
	stranger.open("/")
	wantText(t, stranger.open(thanks), "We have not heard of your payment")
	s.Play(s.Sim.Refund(payment, 0))
	wantText(t, buyer.open(thanks), "marked as refunded")
}
