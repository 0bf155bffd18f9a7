package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"

	sim "paidonce/internal/demo/stripesim"
)

// waitForFile returns a download once the browser has given it its name, which it does last.
func (b browserTab) waitForFile(path string) string {
	b.t.Helper()
	for b.ctx.Err() == nil {
		if content, _ := os.ReadFile(path); len(content) > 0 {
			return string(content)
		}
		time.Sleep(20 * time.Millisecond)
	}
	b.t.Fatalf("%s was not downloaded", filepath.Base(path))
	return ""
}

func TestBrowserBuyerPaysAndComesAwayWithAKeyAndAFile(t *testing.T) {
	t.Parallel()
	b := newBrowserTab(t)
	s := webhooksOnly(t, setup{Key: true})
	s.uploadBook()
	price := s.Sim.AddPrice(sim.Price{Name: markupName, Amount: 900, Interval: sim.Monthly, Metadata: oneOfEach})
	_, answer := s.Call(http.MethodPost, "/api/checkout_sessions", `{"reference": "book-1", "items": [{"price": "`+price+`"}],
		"mode": "subscription", "success_url": "`+s.URL+`/thanks?session={CHECKOUT_SESSION_ID}"}`)
	var session struct {
		URL string `json:"url"`
	}
	if err := json.Unmarshal([]byte(answer), &session); err != nil || session.URL == "" {
		t.Fatalf("the checkout was answered with %s", answer)
	}

	// The webhooks are late, so the buyer gets to the shop first.
	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	b.follow(chromedp.Navigate(session.URL))
	wantText(t, b.follow(chromedp.Click(`//button[.="Pay"]`)), "Waiting for your payment")
	s.Deliver(s.Sim.Events()...)
	b.do(chromedp.WaitVisible(chromedp.CSS(`.license button`)))
	key := must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.querySelector("code").innerText`)))
	if !b.holds(`!document.querySelector("main img") && document.documentElement.scrollWidth <= 360`) {
		t.Error("the product's name became markup, or the page is wider than a phone")
	}
	_, activated := s.Call(http.MethodPost, "/licenses/activate", `{"key": "`+key+`", "device": "laptop"}`)
	wantText(t, activated, `"valid":true`)

	folder := t.TempDir()
	must(chromedp.Call(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder}))
	b.do(chromedp.Click(`//a[.="Download"]`))
	if got := b.waitForFile(filepath.Join(folder, "book.pdf")); got != bookText {
		t.Errorf("the file holds %q", got)
	}

	wantText(t, b.follow(chromedp.Click(`//button[.="Manage subscription"]`)), "Simulated customer portal")
	if !b.holds(`document.referrer === ""`) {
		t.Error("Stripe was sent a referrer")
	}
	wantText(t, b.follow(chromedp.Click(`//a[.="Return to the shop"]`)), key, "1 in use")
}

// TestBrowserScreenshotsForBuyers is run as TestBrowserScreenshots is.
func TestBrowserScreenshotsForBuyers(t *testing.T) {
	if *screenshotDir == "" {
		t.Skip("skipped: this runs with -screenshots FOLDER")
	}
	b, s := newBrowserTab(t), newTestShop(t, setup{Key: true, Mail: true, Vars: pagesOn})
	s.uploadBook()
	club := s.Sim.AddPrice(sim.Price{Name: "Writers’ club", Amount: 1900, Interval: sim.Monthly, Metadata: oneOfEach})
	book := s.Sim.AddPrice(sim.Price{Name: "Field guide", Amount: 2400, Metadata: oneOfEach})
	paid, refunded := s.buyPrice(club, 1), s.buyPrice(book, 2)
	s.Play(s.Sim.Refund(refunded.PaymentIntent, 4800))
	pending := s.Play(s.Sim.Checkout(sim.Checkout{Items: []sim.Item{{Price: book}}, Outcome: sim.Processing}))
	s.askForPurchases("buyer@example.com")
	mails := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mail := map[string]string{"/receipt": s.SMTP.Accepted()[0].HTML, "/purchases": s.purchaseMails("last@example.com")[0].HTML}
		_, _ = w.Write([]byte(mail[r.URL.Path]))
	}))
	defer mails.Close()
	for name, address := range map[string]string{
		"order": s.pageURL(paid.Session), "refunded": s.pageURL(refunded.Session), "pending": s.pageURL(pending.Session),
		"unknown": s.URL + "/thanks?session=cs_none&try=30", "find": s.URL + "/purchases",
		"mail-receipt": mails.URL + "/receipt", "mail-purchases": mails.URL + "/purchases",
	} {
		b.shoot("buyer-"+name, address)
	}
}
