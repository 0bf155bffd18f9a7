package e2e

import (
	"encoding/csv"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// adminUser is the owner's browser without the browser: it keeps cookies and follows redirects.
type adminUser struct {
	shop   *testShop
	client *http.Client
	header http.Header // sent with each request
}

// adminPage is where a request ended.
type adminPage struct {
	status int
	path   string
	header http.Header
	html   string
}

func (s *testShop) adminVisitor() *adminUser {
	return &adminUser{s, &http.Client{Jar: must(cookiejar.New(nil))}, http.Header{}}
}

func (s *testShop) adminOwner() *adminUser {
	s.T.Helper()
	u := s.adminVisitor()
	if p := u.signIn(shoptest.Password, ""); p.status != http.StatusOK || p.path != "/admin" {
		s.T.Fatalf("sign in: %d at %s\n%s", p.status, p.path, p.html)
	}
	return u
}

// send lets a second pass before it presses a button, as a person would. Any sooner would be a double tap.
func (u *adminUser) send(method, path, from string, form url.Values) adminPage {
	if method == http.MethodPost && !strings.HasPrefix(path, "/admin/sign-in") {
		u.shop.Advance(time.Second)
	}
	return u.sendAtOnce(method, path, from, form)
}

func (u *adminUser) sendAtOnce(method, path, from string, form url.Values) adminPage {
	r := must(http.NewRequest(method, u.shop.URL+path, strings.NewReader(form.Encode())))
	r.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Referer": {u.shop.URL + from}}
	maps.Copy(r.Header, u.header)
	answer, err := u.client.Do(r)
	if err != nil {
		u.shop.T.Fatalf("%s %s: %v", method, path, err)
	}
	defer answer.Body.Close()
	return adminPage{answer.StatusCode, answer.Request.URL.Path, answer.Header, string(must(io.ReadAll(answer.Body)))}
}

func (u *adminUser) signIn(password, next string) adminPage {
	return u.send(http.MethodPost, "/admin/sign-in", "", url.Values{"password": {password}, "next": {next}})
}

// open expects a page to hold some texts.
func (u *adminUser) open(path string, texts ...string) adminPage {
	u.shop.T.Helper()
	p := u.send(http.MethodGet, path, "", nil)
	if p.status != http.StatusOK {
		u.shop.T.Fatalf("GET %s: %d\n%s", path, p.status, p.html)
	}
	wantText(u.shop.T, p.html, texts...)
	return p
}

var adminForms = regexp.MustCompile(`(?s)method="post" action="([^"]+)">.*?<button[^>]*?(?: name="(\w+)" value="([^"]*)")?>([^<]+)</button>`)

// press submits the first form of a page whose button has a label, and expects some texts on the next page.
func (u *adminUser) press(on adminPage, label string, texts ...string) adminPage {
	u.shop.T.Helper()
	for _, form := range adminForms.FindAllStringSubmatch(on.html, -1) {
		if form[4] == label {
			p := u.send(http.MethodPost, form[1], on.path, url.Values{form[2]: {html.UnescapeString(form[3])}})
			wantText(u.shop.T, p.html, texts...)
			return p
		}
	}
	u.shop.T.Fatalf("no button %q on:\n%s", label, on.html)
	return adminPage{}
}

const markupName = `<img src=x onerror=alert(1)><b>Eve</b> "Sample"`

// onlyOwnerRetries leaves failed work alone, and queues no digest beside it.
var onlyOwnerRetries = config.Vars{"PAIDONCE_RETRY_BASE": "30m", "PAIDONCE_OWNER_EMAIL": ""}

func (s *testShop) sellTo(name, email, reference string) stripesim.Result {
	return s.Sim.Checkout(stripesim.Checkout{Buyer: stripesim.Buyer{Name: name, Email: email}, OrderID: reference})
}

func (s *testShop) refuseCallbacks() {
	s.App.SetFault(func(standin.Callback, http.Header) int { return http.StatusServiceUnavailable })
}

// waitUntilStuck waits until n jobs are left, and all have failed.
func (s *testShop) waitUntilStuck(n int) {
	s.T.Helper()
	s.WaitFor("work to fail", func() bool {
		jobs := s.AllJobs()
		for _, j := range jobs {
			if j.Attempts == 0 {
				return false
			}
		}
		return len(jobs) == n
	})
}

// troubledShop has something of everything that the admin shows.
func troubledShop(t *testing.T) *testShop {
	s := newTestShop(t, setup{Key: true, Callbacks: true, Mail: true, Vars: onlyOwnerRetries})
	sim := s.Sim
	paid := sim.Checkout(stripesim.Checkout{OrderID: "order-1", Metadata: stripesim.Metadata{"gift_note": markupName},
		Items: []stripesim.Item{{Name: "Stoneware mug", Amount: 1800, Quantity: 2}, {Name: "Tea towel", Amount: 1200}},
		Buyer: stripesim.Buyer{Name: "Ada Sample", Email: "ada@example.com", Shipping: &stripesim.Shipping{Name: "Ada Sample",
			Address: stripesim.Address{Line1: "1 Example Street", City: "Sampleton", PostalCode: "12345", Country: "US"}}}})
	s.Play(paid)
	s.Play(paid)
	s.Play(sim.Refund(paid.PaymentIntent, 1200))
	s.Play(s.sellTo("Ada Sample", "ada@example.com", "order-1"))
	s.Play(sim.Dispute(s.Play(s.sellTo(markupName, "eve@example.com", "order-2")).PaymentIntent))
	s.Play(sim.Pay(stripesim.Payment{Amount: 4500, Buyer: stripesim.Buyer{Email: "stray@example.com"}}))
	plan := sim.AddPrice(stripesim.Price{Name: "Tea club", LookupKey: "tea_club", Amount: 1500, Currency: "jpy", Interval: stripesim.Monthly})
	s.Play(sim.Checkout(stripesim.Checkout{Items: []stripesim.Item{{Price: plan}}, Buyer: stripesim.Buyer{Name: "Cy Sample", Email: "cy@example.com"}}))
	s.refuseCallbacks()
	s.Deliver(s.sellTo("Bo Sample", "bo@example.com", "order-3").Events...)
	s.waitUntilStuck(1)
	s.postWithWrongSecret(webhookPath, paid.Events[0].Body)
	s.WaitFor("the refusal to show", func() bool { return len(s.OpenAlerts(alert.Refused)) == 1 })
	s.KeepTrying(61 * time.Minute)
	return s
}

var adminLinks = regexp.MustCompile(`(?:href|src)="(/admin[^"]*)"`)

// crawl opens every page that links lead to, and returns them by address.
func (u *adminUser) crawl() map[string]adminPage {
	pages := map[string]adminPage{}
	for queue := []string{"/admin"}; len(queue) > 0; queue = queue[1:] {
		if _, seen := pages[queue[0]]; !seen {
			pages[queue[0]] = u.open(queue[0])
			for _, link := range adminLinks.FindAllStringSubmatch(pages[queue[0]].html, -1) {
				queue = append(queue, html.UnescapeString(link[1]))
			}
		}
	}
	return pages
}

func TestAdminPagesAreSafeAndNeedTheOwner(t *testing.T) {
	t.Parallel()
	s := troubledShop(t)
	owner, visitor := s.adminOwner(), s.adminVisitor()
	pages := owner.crawl()
	wantText(t, pages["/admin"].html, "Test mode", "A payment is disputed", "Evidence is due in 6 days", "A buyer paid twice", "has not accepted a message",
		"Webhooks were refused", "A payment has no order", "$121.00", "¥1,500", "&lt;b&gt;Eve")

	forms := map[string]url.Values{}
	for address, p := range pages {
		for _, leak := range []string{"<b>Eve<", "<script", "_secret_", "ZgotmplZ", "<no value>", shoptest.Password, s.Sim.Key} {
			if strings.Contains(p.html, leak) {
				t.Errorf("%s holds %q", address, leak)
			}
		}
		if policy := p.header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || p.header.Get("Cache-Control") != "no-store" ||
			strings.HasSuffix(address, "/body") != strings.HasPrefix(policy, "sandbox;") {
			t.Errorf("%s has headers %v", address, p.header)
		}
		if at := visitor.open(address).path; at != "/admin/sign-in" && !strings.HasPrefix(address, "/admin/static/") {
			t.Errorf("%s opens signed out", address)
		}
		for _, form := range adminForms.FindAllStringSubmatch(p.html, -1) {
			forms[form[1]] = url.Values{form[2]: {form[3]}}
		}
	}
	if len(pages) < 50 || len(forms) < 20 || visitor.open("/admin/orders.csv").path != "/admin/sign-in" {
		t.Errorf("%d pages and %d forms, or the download is open", len(pages), len(forms))
	}

	for action, form := range forms {
		if p := visitor.send(http.MethodPost, action, "", form); p.path != "/admin/sign-in" {
			t.Errorf("%s works signed out", action)
		}
		for _, foreign := range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"https://other.example.com"}}} {
			if owner.header = foreign; owner.send(http.MethodPost, action, "", form).status != http.StatusForbidden {
				t.Errorf("%s works with %v", action, foreign)
			}
		}
	}
	if n := must(db.Value[int](s.Read(), `SELECT count(*) FROM history WHERE kind = 'action'`)); n != 0 {
		t.Errorf("%d actions were taken", n)
	}
	owner.header = nil
	for path, status := range map[string]int{"/admin/nothing": 404, "/admin/orders/ord_pi_none": 404, "/admin/orders?after=x": 404, "/admin/mails/x": 404,
		"/admin/orders?status=odd": 400, "/admin/orders.csv?from=yesterday": 400} {
		if p := owner.send(http.MethodGet, path, "", nil); p.status != status {
			t.Errorf("%s answers %d, want %d", path, p.status, status)
		}
	}
}

func TestAdminIsClosedWithoutAPassword(t *testing.T) {
	t.Parallel()
	u := newTestShop(t, setup{Vars: config.Vars{"PAIDONCE_ADMIN_PASSWORD": ""}}).adminVisitor()
	for _, p := range []adminPage{u.signIn("", ""), u.send(http.MethodGet, "/admin/orders", "", nil)} {
		if wantText(t, p.html, "PAIDONCE_ADMIN_PASSWORD="); p.status != http.StatusForbidden {
			t.Errorf("status %d", p.status)
		}
	}
}

func TestAdminSignInReturnsToOurOwnPagesOnly(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.adminVisitor().open("/admin/events?status=dead", `name="next" value="/admin/events?status=dead"`)
	u := s.adminVisitor()
	u.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, want := range map[string]string{"/admin/events?status=dead": "/admin/events?status=dead", "//example.com": "/admin", `/\example.com`: "/admin",
		"https://example.com/admin/orders": "/admin/orders", "/admin/../api/status": "/admin"} {
		if p := u.signIn(" "+shoptest.Password+"\n", next); p.header.Get("Location") != want {
			t.Errorf("next=%s leads to %q", next, p.header.Get("Location"))
		}
	}
	u.header.Set("X-Forwarded-Proto", "https")
	wantText(t, u.signIn(shoptest.Password, "").header.Get("Set-Cookie"), "HttpOnly", "Secure", "SameSite=Lax", "Max-Age=604800", "Path=/admin")
}

func TestAdminSessionsEnd(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	for _, end := range []func(*adminUser){
		func(u *adminUser) { u.press(u.open("/admin", "Next: connect Stripe", "stripe listen"), "Sign out") },
		func(*adminUser) { s.Advance(7 * 24 * time.Hour) },
		func(*adminUser) { s.Vars["PAIDONCE_ADMIN_PASSWORD"] = "another-password"; s.Restart() },
	} {
		owner, kept := s.adminOwner(), s.adminVisitor()
		kept.header.Set("Cookie", owner.client.Jar.Cookies(must(url.Parse(s.URL + "/admin")))[0].String())
		before := kept.open("/admin").path
		if end(owner); before != "/admin" || kept.open("/admin").path != "/admin/sign-in" {
			t.Error("a copy of the cookie did not work until the session's end, and no longer")
		}
	}
}

func TestAdminThrottlesGuessesButNotTheSignedInOwner(t *testing.T) {
	t.Parallel()
	for _, fly := range []string{"", "sample-app"} {
		s := newTestShop(t, setup{Vars: config.Vars{"FLY_APP_NAME": fly}})
		owner, u := s.adminOwner(), s.adminVisitor()
		for i := range 5 {
			u.header.Set("Fly-Client-IP", fmt.Sprintf("2001:db8::%d", i))
			wantText(t, u.signIn("wrong", "").html, "not the password")
		}
		if p := u.signIn(shoptest.Password, ""); p.status != http.StatusTooManyRequests {
			t.Errorf("the sixth guess got %d", p.status)
		}
		// One other address could share the allowance by chance, but not all three.
		admitted := slices.ContainsFunc([]string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}, func(other string) bool {
			u.header.Set("Fly-Client-IP", other)
			return u.signIn(shoptest.Password, "").status == http.StatusOK
		})
		if admitted != (fly != "") {
			t.Errorf("with FLY_APP_NAME=%q, another Fly-Client-IP was admitted: %v", fly, admitted)
		}
		owner.open("/admin", "Sign out")
		s.Advance(time.Minute)
		s.adminOwner()
	}
}

func TestAdminSearchFindsWhatWasPasted(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	sale := s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: stripesim.Buyer{Name: "Zoë van Östen", Email: "Zoe@Example.com"},
		OrderID: "#INV-7", ClientReferenceID: "User_42", CreateCustomer: true}))
	order := "/admin/orders/" + string(s.OnlyOrder(ledger.Paid).ID)
	s.Play(s.sellTo("Zora Sample", "zora@example.com", ""))
	stray := s.Play(s.Sim.Pay(stripesim.Payment{Buyer: stripesim.Buyer{Email: "stray@example.com"}}))
	dispute := s.Play(s.Sim.Dispute(s.Sim.Pay(stripesim.Payment{}).PaymentIntent))
	plan := s.Sim.AddPrice(stripesim.Price{Amount: 900, Interval: stripesim.Monthly})
	sub := s.Play(s.Sim.Checkout(stripesim.Checkout{Items: []stripesim.Item{{Price: plan}}, Buyer: stripesim.Buyer{Email: "member@example.com"}}))
	u, message := s.adminOwner(), s.Messages()[0].ID

	for want, searches := range map[string][]string{
		order: {" zoe@EXAMPLE.com ", "Zoë <zoe@example.com>", "mailto:zoe@example.com", "ZOË V", "öst", "#INV-7", "User_42", sale.PaymentIntent, sale.Session,
			sale.Charge, sale.Customer, "ord_" + sale.PaymentIntent, "https://dashboard.stripe.com/test/payments/" + sale.PaymentIntent},
		"/admin/events/" + sale.Events[0].ID:       {sale.Events[0].ID},
		"/admin/messages/" + message:               {message},
		"/admin/payments/" + stray.PaymentIntent:   {"STRAY@example.com", stray.PaymentIntent},
		"/admin/payments/" + dispute.Dispute:       {dispute.Dispute},
		"/admin/subscriptions/" + sub.Subscription: {sub.Subscription},
	} {
		for _, text := range searches {
			if at := u.open("/admin/search?q=" + url.QueryEscape(text)).path; at != want {
				t.Errorf("%q leads to %s, want %s", text, at, want)
			}
		}
	}
	u.open("/admin/search?q=zo", "Zoë van Östen", "Zora Sample")
	u.open("/admin/search?q=member@example.com", "/admin/subscriptions/"+sub.Subscription, "/admin/orders/ord_"+sub.Subscription)
	u.open("/admin/search?q=%25", "Nothing for")
	u.open("/admin/payments/"+dispute.Dispute, "A payment is disputed", "Dispute opened")
}

func TestAdminResendsOnceForADoubleClick(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Mail: true})
	sale := s.Play(s.sellTo("Ada Sample", "ada@example.com", ""))
	u, order, message := s.adminOwner(), "/admin/orders/"+sale.PaymentIntent, "/admin/messages/"+s.Messages()[0].ID
	for range 2 {
		for path, button := range map[string]string{order: "Resend the receipt", message: "Send it again"} {
			s.Advance(time.Second)
			page := u.open(path)
			u.press(page, button, "was queued")
			s.Drain()
			u.press(page, button, "A second tap was ignored")
			s.adminOwner().press(page, button, "not sent twice")
		}
	}
	s.Drain()
	callbacks, mails := s.App.Accepted(), s.SMTP.Accepted()
	if len(callbacks) != 3 || callbacks[2].ID != callbacks[0].ID || len(mails) != 3 || mails[1].MessageID == mails[0].MessageID || mails[2].MessageID == mails[1].MessageID {
		t.Errorf("want three callbacks under one ID and three mails under three, have %d and %d", len(callbacks), len(mails))
	}
	u.open(order, "The owner had this sent again", "The owner had this receipt sent")

	s.Advance(time.Second)
	stale := u.open(order)
	s.Play(s.Sim.Refund(sale.PaymentIntent, 0))
	u.press(u.open(message), "Send it again", "no longer stands as paid")
	u.press(stale, "Resend the receipt", "Only an order that stands as paid")
}

func TestAdminAdoptsFulfilsAndDismisses(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.sellTo("", "", "order-1"))
	twice, stray := s.Play(s.sellTo("", "", "order-1")), s.Play(s.Sim.Pay(stripesim.Payment{}))
	u := s.adminOwner()
	alerts := u.open("/admin")
	u.press(alerts, "Dismiss", "Dismissed “A buyer paid twice”")
	if u.press(alerts, "Dismiss"); len(s.OpenAlerts(alert.Duplicate)) != 0 {
		t.Error("the alert is still open")
	}
	for id, button := range map[string]string{twice.PaymentIntent: "Fulfil this order", stray.PaymentIntent: "Make an order of it"} {
		page := u.open("/admin/payments/" + id)
		u.press(page, button, `outcome good`)
		if p := u.press(page, button, "The owner "); p.path != "/admin/orders/ord_"+id || strings.Contains(p.html, "2 times") {
			t.Errorf("%s twice led to %s:\n%s", button, p.path, p.html)
		}
	}
	s.WantMessages(outbox.OrderPaid, outbox.OrderPaid, outbox.OrderPaid)
	u.open("/admin", "All is well")
	u.open("/admin/orders/"+twice.PaymentIntent, "The owner dismissed this alert")
}

func TestAdminGivesUpOnAnEventAndReplaysIt(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Vars: onlyOwnerRetries})
	s.WaitFor("the first catch-up", func() bool { return must(s.Status(s.Read())).CaughtUp != 0 })
	sale := s.sellTo("", "", "")
	event := sale.Events.First("checkout.session.completed")
	s.Sim.SetFault(func(stripesim.Request) stripesim.Fault { return stripesim.Forbidden })
	s.Deliver(event)
	s.waitUntilStuck(1)
	u, path := s.adminOwner(), "/admin/events/"+event.ID
	u.open("/admin/search?q="+sale.Session, "not handled yet", path)
	u.open("/admin/events?status=unprocessed", path)
	page := u.open(path)
	u.press(page, "Give up on it", "Given up", "the owner dismissed it")
	u.press(page, "Give up on it", "no longer being tried")
	if e := must(inbox.Get(s.Read(), stripe.ID(event.ID))); e.State != inbox.Ignored || len(s.AllJobs()) != 0 {
		t.Errorf("the event is %s, with jobs %v", e.State, s.AllJobs())
	}
	s.Sim.SetFault(nil)
	for range 2 {
		u.press(u.open(path), "Replay", "The owner replayed")
		s.Drain()
	}
	s.OnlyOrder(ledger.Paid)
	s.WantMessages(outbox.OrderPaid)
}

func TestAdminRetriesAllAndTellsOfStrandedWork(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Mail: true, Vars: onlyOwnerRetries})
	s.refuseCallbacks()
	s.SMTP.SetFault(func(string) int { return 550 })
	for range 4 {
		s.Deliver(s.sellTo("", "", "").Events...)
	}
	s.waitUntilStuck(8)
	u := s.adminOwner()
	u.open("/admin", "There are more like", "/admin/attention/dead")
	u.press(u.open("/admin/mails/1"), "Give up on it", "Given up")

	callbackURL, secret := s.Vars["PAIDONCE_CALLBACK_URL"], s.Vars["PAIDONCE_CALLBACK_SECRET"]
	s.Vars["PAIDONCE_CALLBACK_URL"], s.Vars["PAIDONCE_CALLBACK_SECRET"] = "", ""
	s.Restart()
	s.SMTP.SetFault(nil)
	u = s.adminOwner()
	u.open("/admin", "still owed (4)", "PAIDONCE_CALLBACK_URL is no longer set")
	u.press(u.open("/admin/stuck"), "Retry all", "Set to run again: 3.")
	given := u.open("/admin/mails/1")
	u.press(given, "Send it now")
	u.press(given, "Send it now", "not sent twice")
	s.waitUntilStuck(4)

	s.Vars["PAIDONCE_CALLBACK_URL"], s.Vars["PAIDONCE_CALLBACK_SECRET"] = callbackURL, secret
	s.App.SetFault(nil)
	s.Restart()
	s.Drain()
	if s.adminOwner().open("/admin", "All is well"); len(s.SMTP.Accepted()) != 4 || len(s.App.Accepted()) != 4 {
		t.Errorf("%d mails and %d callbacks, want 4 of each", len(s.SMTP.Accepted()), len(s.App.Accepted()))
	}
}

func TestAdminPagesThroughOrdersAndDownloadsThem(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	const orders = db.MaxLimit + 2
	for i := range orders - 1 {
		s.Deliver(s.Sim.Pay(stripesim.Payment{OrderID: fmt.Sprint("order-", i), Amount: 123456}).Events.First("payment_intent.succeeded"))
	}
	s.Drain()
	s.Sim.Advance(48 * time.Hour)
	s.Play(s.Sim.Checkout(stripesim.Checkout{Currency: "jpy", Buyer: stripesim.Buyer{Name: "=SUM(1,2)\n\"Zoë\""}}))
	u, listed := s.adminOwner(), map[string]bool{}
	for older := []string{"", "/admin/orders?status=paid"}; older != nil; {
		p := u.open(html.UnescapeString(older[1]))
		for _, id := range regexp.MustCompile(`/orders/ord_\w+`).FindAllString(p.html, -1) {
			listed[id] = true
		}
		older = regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(p.html)
	}

	download := func(query string) [][]string {
		text, marked := strings.CutPrefix(u.open("/admin/orders.csv"+query).html, "\ufeff")
		if !marked {
			t.Error("no byte order mark")
		}
		return must(csv.NewReader(strings.NewReader(text)).ReadAll())
	}
	rows, lastDay := download(""), s.Sim.Now().UTC()
	if len(listed) != orders || len(rows) != 1+orders {
		t.Fatalf("%d orders listed and %d rows downloaded", len(listed), len(rows))
	}
	cell := func(row int, column string) string { return rows[row][slices.Index(rows[0], column)] }
	if have := []string{cell(1, "name"), cell(1, "amount"), cell(2, "amount")}; !slices.Equal(have, []string{`'=SUM(1,2) "Zoë"`, "2000", "1234.56"}) {
		t.Errorf("cells are %q", have)
	}
	from, to := download("?from="+lastDay.Format(time.DateOnly)), download("?to="+lastDay.AddDate(0, 0, -1).Format(time.DateOnly))
	if len(from) != 2 || len(to) != orders {
		t.Errorf("%d rows from the last day and %d up to it", len(from), len(to))
	}
}
