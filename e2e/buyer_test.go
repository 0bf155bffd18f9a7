package e2e

import (
	"fmt"
	"io"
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
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
)

var pagesOn = config.Vars{"PAIDONCE_BUYER_PAGES": "on", "PAIDONCE_SHOP_NAME": "Example Books"}

// buyerPage is what a buyer's browser ends up with, after any redirects.
type buyerPage struct {
	*http.Response
	t    tb
	body string
}

func readBuyerPage(t tb, answer *http.Response) buyerPage {
	defer answer.Body.Close()
	return buyerPage{answer, t, string(must(io.ReadAll(answer.Body)))}
}

// openAsBuyer opens a URL, or a path on the server.
func (s *testShop) openAsBuyer(address string) buyerPage {
	if strings.HasPrefix(address, "/") {
		address = s.URL + address
	}
	return readBuyerPage(s.T, must(http.Get(address)))
}

func (p buyerPage) want(status int, parts ...string) buyerPage {
	p.t.Helper()
	if p.StatusCode != status {
		p.t.Fatalf("%s answered %d, want %d:\n%s", p.Request.URL, p.StatusCode, status, p.body)
	}
	wantText(p.t, p.body, parts...)
	return p
}

func (p buyerPage) wantNone(parts ...string) buyerPage {
	p.t.Helper()
	for _, part := range parts {
		if strings.Contains(p.body, part) {
			p.t.Errorf("%s shows %q", p.Request.URL, part)
		}
	}
	return p
}

// downloadLink returns the path of the page's first download.
func (p buyerPage) downloadLink() string {
	p.t.Helper()
	link := regexp.MustCompile(`/orders/[^"]+/files/\w+`).FindString(p.body)
	if link == "" {
		p.t.Fatalf("the page has no download:\n%s", p.body)
	}
	return link
}

// pageURL returns the url that the API gives for the order of a Stripe object.
func (s *testShop) pageURL(id string) string {
	return string(get[ledger.Order](s, "/api/orders/"+string(s.OrderOf(id).ID)).URL)
}

func (s *testShop) buyAs(email string, gives sim.Metadata) sim.Result {
	return s.Play(s.Sim.Checkout(sim.Checkout{Buyer: sim.Buyer{Name: "Ada Sample", Email: email}, Metadata: gives}))
}

const bookText = "Chapter one"

func (s *testShop) uploadBook() { s.adminOwner().upload("", "book.pdf", strings.NewReader(bookText)) }

func TestBuyerPageFollowsTheOrder(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := newTestShop(t, setup{Key: key, Mail: true})
		s.buyAs("ada@example.com", sim.Metadata{"paidonce_credits": "777 hours"})
		paid := s.buyAs("ada@example.com", oneOfEach)
		address, licenseKey := s.pageURL(paid.Session), s.OrderOf(paid.Session).Benefits.Licenses[0].Key
		wantText(t, string(s.Messages(outbox.OrderPaid)[1].Data), `"url":"`+address+`"`)
		receipt := s.mailsAbout("Your receipt")[1] // The owner is mailed too, about the missing file.
		wantText(t, receipt.Text, address)
		wantText(t, receipt.HTML, address)
		s.openAsBuyer(address).want(http.StatusOK, "book.pdf", "Not uploaded yet")

		s.uploadBook()
		page := s.openAsBuyer("/thanks?session="+paid.Session).
			want(http.StatusOK, "Thank you", licenseKey, "For 3 devices", "10 hours left").
			wantNone("777 hours", "787 hours", "ada@example.com", "Ada Sample")
		if page.Request.URL.String() != address {
			t.Errorf("/thanks led to %s, want %s", page.Request.URL, address)
		}
		book := page.downloadLink()
		for _, answer := range []*http.Response{
			page.Request.Response, page.Response, s.openAsBuyer(book).want(http.StatusOK, bookText).Response,
		} {
			wantText(t, answer.Header.Get("Cache-Control"), "no-store")
			wantText(t, answer.Header.Get("Referrer-Policy"), "no-referrer")
		}

		dispute := s.Play(s.Sim.Dispute(paid.PaymentIntent)).Dispute
		s.openAsBuyer(address).want(http.StatusOK, "is disputed", "On hold").wantNone(licenseKey, book)
		s.Play(s.Sim.UpdateDispute(dispute, sim.Won))
		total := s.OrderOf(paid.Session).Total.Amount
		s.Play(s.Sim.Refund(paid.PaymentIntent, total/2))
		s.openAsBuyer(address).want(http.StatusOK, "We have refunded", "5 hours left", licenseKey, book)
		s.Play(s.Sim.Refund(paid.PaymentIntent, total-total/2))
		s.openAsBuyer(address).want(http.StatusOK, "was refunded", "Ended with the refund").wantNone(licenseKey, book)
		s.openAsBuyer(book).want(http.StatusForbidden, "Ended with the refund").wantNone(bookText)

		if logs := s.Logs.String(); strings.Contains(logs, address[len(address)-32:]) {
			t.Errorf("the log has the page's secret:\n%s", logs)
		}
	})
}

func TestBuyerPageNeedsItsOwnSecretAndEndsWithAnErasure(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.uploadBook()
	ada, bo := s.buyAs("ada@example.com", oneOfEach), s.buyAs("bo@example.com", oneOfEach)
	adas, bos := strings.TrimPrefix(s.pageURL(ada.Session), s.URL), strings.TrimPrefix(s.pageURL(bo.Session), s.URL)
	book := s.openAsBuyer(adas).downloadLink()
	nothing := s.openAsBuyer("/orders/ord_pi_none/0").want(http.StatusNotFound).body
	secret := len(adas) - 32
	for _, wrong := range []string{adas[:len(adas)-1], adas[:secret], adas[:secret] + bos[len(bos)-32:], adas + "/files/0"} {
		s.openAsBuyer(wrong).want(http.StatusNotFound, nothing)
	}

	s.Restart()
	s.openAsBuyer(adas).want(http.StatusOK)
	if out := s.Run("erase", "ada@example.com"); out.Code != 0 {
		t.Fatalf("erase: %+v", out)
	}
	for _, ended := range []string{adas, book, "/thanks?session=" + ada.Session} {
		s.openAsBuyer(ended).want(http.StatusNotFound, nothing)
	}
	s.Play(s.Sim.Refund(ada.PaymentIntent, 100))
	_, messages := s.Call(http.MethodGet, "/api/messages", "")
	if s.pageURL(ada.Session) != "" || strings.Contains(messages, adas) {
		t.Errorf("the erased order still has its url:\n%s", messages)
	}
	s.openAsBuyer(bos).want(http.StatusOK)
}

func TestBuyerPagesAreOffUntilABenefitIsDeclared(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true})
	plain := s.buyAs("ada@example.com", nil)
	s.Vars["PAIDONCE_BUYER_PAGES"] = "on"
	s.Restart()
	path := strings.TrimPrefix(s.pageURL(plain.Session), s.URL)
	delete(s.Vars, "PAIDONCE_BUYER_PAGES")
	s.Restart()
	wantOff := func() {
		t.Helper()
		for _, address := range []string{path, "/thanks", "/thanks?session=" + plain.Session, "/purchases"} {
			s.openAsBuyer(address).want(http.StatusNotFound)
		}
		if address := s.pageURL(plain.Session); address != "" {
			t.Errorf("the order has the url %s", address)
		}
	}
	wantOff()
	if receipt := s.SMTP.Accepted()[0].Text; strings.Contains(receipt, "/orders/") {
		t.Errorf("the receipt has a link:\n%s", receipt)
	}

	s.buyAs("bo@example.com", oneOfEach)
	s.Restart()
	s.buyAs("cy@example.com", nil)
	wantText(t, string(s.Messages(outbox.OrderPaid)[2].Data), s.URL+"/orders/")
	s.openAsBuyer(path).want(http.StatusOK, "Thank you")

	s.Vars["PAIDONCE_PUBLIC_URL"] = "https://pay.example.com"
	s.Restart()
	wantText(t, s.pageURL(plain.Session), "https://pay.example.com"+path)
	s.Vars["PAIDONCE_BUYER_PAGES"] = "Off"
	s.Restart()
	wantOff()
}

func TestBuyerIsToldHowThePaymentWent(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Vars: pagesOn})
	s.openAsBuyer("/thanks?session={CHECKOUT_SESSION_ID}").want(http.StatusBadRequest, "names no checkout")
	debit := s.Sim.Checkout(sim.Checkout{Outcome: sim.Processing, Metadata: oneOfEach})
	thanks := "/thanks?session=" + debit.Session
	s.openAsBuyer(thanks).want(http.StatusAccepted, "Example Books", "Waiting for your payment", "try=1")
	s.openAsBuyer(thanks+"&try=30").want(http.StatusNotFound, "have not heard", "do not pay again").wantNone("refresh")

	s.Play(debit)
	address := s.openAsBuyer(thanks).want(http.StatusOK, "is pending").wantNone("Licence").Request.URL.String()
	failing := s.Play(s.Sim.Checkout(sim.Checkout{Outcome: sim.Processing}))
	s.Play(s.Sim.Fail(failing.PaymentIntent))
	s.openAsBuyer("/thanks?session_id="+failing.Session).want(http.StatusOK, "did not go through")

	// A payment that comes days later does not make the session's ID open the page again.
	s.Advance(72 * time.Hour)
	s.Sim.SetNow(s.Now())
	s.Play(s.Sim.Settle(debit.PaymentIntent))
	o := s.OrderOf(debit.Session)
	s.openAsBuyer(thanks).want(http.StatusOK, "Thank you", "only for an hour").
		wantNone(o.Benefits.Licenses[0].Key, string(o.ID), o.Total.String())
	s.openAsBuyer(address).want(http.StatusOK, o.Benefits.Licenses[0].Key)
}

func TestBuyerManagesASubscriptionFromARenewal(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.uploadBook()
	monthly := s.Sim.AddPrice(sim.Price{Amount: 900, Interval: sim.Monthly, Metadata: oneOfEach})
	once := s.Sim.AddPrice(sim.Price{Amount: 500, Metadata: sim.Metadata{"paidonce_files": "extra.pdf"}})
	first := s.Play(s.Sim.Checkout(sim.Checkout{Items: []sim.Item{{Price: monthly}, {Price: once}}}))
	key := s.OrderOf(first.Session).Benefits.Licenses[0].Key
	address := s.pageURL(s.Play(s.Sim.Renew(first.Subscription, sim.Succeeds)).Invoice)
	page := s.openAsBuyer(address).want(http.StatusOK, key, "It renews on", "Manage subscription").wantNone("extra.pdf")
	s.openAsBuyer(page.downloadLink()).want(http.StatusOK, bookText)

	browser := &http.Client{Jar: must(cookiejar.New(nil))}
	press := func() buyerPage { return readBuyerPage(t, must(browser.PostForm(address+"/portal", nil))) }
	portal := press().want(http.StatusOK, "Simulated customer portal", s.URL+"/orders/back").wantNone(address)
	readBuyerPage(t, must(browser.Get(s.URL+"/orders/back"))).want(http.StatusOK, key)
	s.openAsBuyer("/orders/back").want(http.StatusOK, "Welcome back").wantNone(key)
	for presses := 1; portal.StatusCode == http.StatusOK && presses < 20; presses++ {
		portal = press()
	}
	portal.want(http.StatusTooManyRequests, "try again in a minute")

	s.Advance(time.Minute)
	s.Sim.SetFault(shoptest.Always(sim.Forbidden))
	press().want(http.StatusBadGateway, "could not open your subscription", "Back to your order")
}

func (s *testShop) askForPurchases(email string) buyerPage {
	return readBuyerPage(s.T, must(http.PostForm(s.URL+"/purchases", url.Values{"email": {email}})))
}

// purchaseMails returns the mails of purchases, once there is one to last. Addresses are looked
// up in turn, so those that were asked for before it have been dealt with by then.
func (s *testShop) purchaseMails(last string) []standin.Mail {
	s.T.Helper()
	s.buyAs(last, nil)
	s.askForPurchases(last)
	s.WaitFor("the mail to "+last, func() bool {
		return must(db.Value[bool](s.Read(),
			`SELECT EXISTS (SELECT 1 FROM mails JOIN orders USING (sale) WHERE kind = 'purchases' AND email = ?)`, last))
	})
	s.Drain()
	return slices.DeleteFunc(s.SMTP.Accepted(), func(m standin.Mail) bool {
		return !strings.Contains(m.Subject, "Your purchases") || strings.HasPrefix(m.To[0], "last")
	})
}

func TestBuyerFindsPurchasesAndCannotBeFlooded(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Vars: pagesOn})
	first, second := s.buyAs("Kim@example.com", nil), s.buyAs("kim@example.com", nil)
	lookalike := s.buyAs("\u212aim@example.com", nil) // with the Kelvin sign
	s.askForPurchases("not an address").want(http.StatusBadRequest, "one email address", `value="not an address"`)
	unknown := s.askForPurchases("nobody@example.com").want(http.StatusOK, "Check your mail")
	for range 5 {
		s.askForPurchases(" KIM@example.com ").want(http.StatusOK, unknown.body)
	}
	mails := s.purchaseMails("last@example.com")
	if len(mails) != 1 || mails[0].To[0] != "kim@example.com" || strings.Contains(mails[0].Text, s.pageURL(lookalike.Session)) {
		t.Fatalf("the mails are %+v", mails)
	}
	wantText(t, mails[0].Text, s.pageURL(first.Session), s.pageURL(second.Session))

	for i, step := range []struct {
		after time.Duration
		want  int
	}{{time.Minute, 1}, {time.Hour, 2}, {time.Hour, 3}, {time.Hour, 3}, {23 * time.Hour, 4}} {
		s.Restart()
		s.Advance(step.after)
		s.Sim.SetNow(s.Now())
		s.askForPurchases("kim@example.com").want(http.StatusOK, unknown.body)
		if got := len(s.purchaseMails(fmt.Sprintf("last%d@example.com", i))); got != step.want {
			t.Errorf("after step %d there are %d mails, want %d", i, got, step.want)
		}
	}
}

func TestBuyerOfALiveShopIsNeverLinkedToLocalhost(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Sim: newStripe(t, sim.Options{Livemode: true})})
	paid := s.buyAs("ada@example.com", oneOfEach)
	if address := s.pageURL(paid.Session); address != "" || strings.Contains(s.SMTP.Accepted()[0].Text, s.URL) {
		t.Errorf("the order's url is %q, and its receipt says:\n%s", address, s.SMTP.Accepted()[0].Text)
	}
	s.openAsBuyer("/thanks?session="+paid.Session).want(http.StatusOK, "Licence key").wantNone("/purchases", "Test mode")
	s.openAsBuyer("/purchases").want(http.StatusNotFound, "does not mail links")
	id := s.OrderOf(paid.Session).ID
	wantText(t, s.adminOwner().open("/admin/orders/"+string(id)).html, must(s.Ledger.Pages.Path(s.Read(), new(must(ledger.GetOrder(s.Read(), id))))))
	wantText(t, s.Run("doctor").Stdout, "cannot link to the buyer's page")
}

func TestBuyerPageFollowsWhatTheOwnerRecords(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Vars: pagesOn})
	paid := s.buyAs("typo@example.com", nil)
	sale, address := s.OrderOf(paid.Session).Sale, s.pageURL(paid.Session)
	s.Write(func(tx *db.Tx) error { return s.Ledger.CorrectEmail(tx, sale, "ada@example.com") })
	for _, email := range []string{"typo@example.com", "ada@example.com", "ada@example.com"} {
		s.askForPurchases(email)
	}
	mails := s.purchaseMails("last@example.com")
	if len(mails) != 1 || mails[0].To[0] != "ada@example.com" || !strings.Contains(mails[0].Text, address) {
		t.Errorf("the mails are %+v", mails)
	}

	const tracking = "https://carrier.example.com/track/1"
	s.Write(func(tx *db.Tx) error { return s.Ledger.Ship(tx, sale, tracking) })
	s.openAsBuyer(address).want(http.StatusOK, "It was shipped on", tracking)

	s.Run("erase", "typo@example.com")
	if kept := must(db.Value[int](s.Read(), `SELECT count(*) FROM corrected_emails`)); kept != 0 {
		t.Error("the erasure left the corrected address")
	}
}
