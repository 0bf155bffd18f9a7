package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"paidonce/e2e/shoptest"
	"paidonce/internal/demo/stripesim"
)

var screenshotDir = flag.String("screenshots", "", "save a picture of each page in this folder")

// browserTab is a tab of a real Chromium.
type browserTab struct {
	t   *testing.T
	ctx context.Context
}

func newBrowserTab(t *testing.T) browserTab {
	path, err := exec.LookPath("chromium")
	need(t, err == nil, "chromium on the PATH")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // Chromium does not start as root with its sandbox
	ctx, stop := context.WithTimeout(context.Background(), 4*shoptest.Patience)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	return browserTab{t, ctx}
}

func (b browserTab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatalf("browser: %v", err)
	}
}

// follow takes a step that loads a page, and returns the page's text as it shows.
func (b browserTab) follow(step chromedp.Action[chromedp.Void]) string {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, step); err != nil {
		b.t.Fatalf("browser: %v", err)
	}
	// The page that follows an action takes no taps at first.
	for b.holds(`document.getAnimations().length > 0`) {
		time.Sleep(50 * time.Millisecond)
	}
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText`)))
}

func (b browserTab) holds(condition string) bool {
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition)))
}

func (b browserTab) signIn(s *testShop) string {
	b.t.Helper()
	wantText(b.t, b.follow(chromedp.Navigate(s.URL+"/admin")), "Sign in")
	return b.follow(chromedp.SendKeys(chromedp.CSS(`[name=password]`), shoptest.Password+"\r"))
}

func TestBrowserOwnerFindsAnOrderAndMendsItsCallback(t *testing.T) {
	t.Parallel()
	b := newBrowserTab(t)
	s := newTestShop(t, setup{Callbacks: true, Mail: true, Vars: onlyOwnerRetries})
	s.Play(s.sellTo("Ada Sample", "ada@example.com", ""))
	s.refuseCallbacks()
	s.Deliver(s.sellTo(markupName, "eve@example.com", "").Events...)
	s.waitUntilStuck(1)

	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	wantText(t, b.signIn(s), "Test mode", "Net sales", "$40.00")
	if !b.holds(`document.querySelector("rect:last-of-type").getBoundingClientRect().width > 5 && getComputedStyle(document.body).margin == "0px"`) {
		t.Error("the chart or the style sheet does not work under the policy")
	}
	order := b.follow(chromedp.SendKeys(chromedp.CSS(`[name=q]`), "Eve <EVE@example.com>\r"))
	wantText(t, order, markupName, "has not accepted a message", "may have got nothing", "503", "Failing")
	if !b.holds(`!document.querySelector("main img") && document.documentElement.scrollWidth <= 360`) {
		t.Error("the buyer's name became markup, or the page is wider than a phone")
	}
	orderURL := must(chromedp.Run(b.ctx, chromedp.Location()))

	// Another port of the same host is another origin, and the browser still sends the cookie.
	s.App.SetFault(nil)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/admin/retry"><button>Press</button></form>`, s.URL)
	}))
	defer elsewhere.Close()
	b.follow(chromedp.Navigate(elsewhere.URL))
	wantText(t, b.follow(chromedp.Click(chromedp.CSS(`button`))), "came from another site")
	wantText(t, b.follow(chromedp.Navigate(orderURL)), "Failing")

	wantText(t, b.follow(chromedp.Click(`//button[.="Retry now"]`)), "The owner retried this")
	s.Drain()
	order = b.follow(chromedp.Reload())
	if wantText(t, order, "Delivered", "Your app accepted it"); strings.Contains(order, "Retry now") || len(s.App.Accepted()) != 2 {
		t.Errorf("the app has %d callbacks, and the page says:\n%s", len(s.App.Accepted()), order)
	}

	wantText(t, b.follow(chromedp.Click(`//a[.="Preview the receipt"]`)), "eve@example.com")
	if !b.holds(`document.querySelector("iframe").contentDocument === null`) {
		t.Error("the mail's frame shares the admin's origin")
	}
	b.follow(chromedp.Click(`//button[.="Sign out"]`))
	if page := b.follow(chromedp.Navigate(orderURL)); strings.Contains(page, "eve@example.com") {
		t.Errorf("the order shows signed out:\n%s", page)
	}
	wantText(t, b.follow(chromedp.SendKeys(chromedp.CSS(`[name=password]`), shoptest.Password+"\r")), "Timeline", "eve@example.com")
}

func monthOfSales(t *testing.T) *testShop {
	s := newTestShop(t, setup{Callbacks: true, Mail: true, Vars: onlyOwnerRetries})
	var sale stripesim.Result
	for day := range 30 {
		s.Sim.SetNow(time.Now().AddDate(0, 0, day-29))
		for range 1 + day/6 + day*day%7/2 {
			sale = s.Play(s.sellTo("Ada Sample", "ada@example.com", ""))
		}
		s.Play(sale)
	}
	s.Play(s.Sim.Dispute(sale.PaymentIntent))
	s.refuseCallbacks()
	s.Deliver(s.sellTo("Bo Sample", "bo@example.com", "").Events...)
	s.waitUntilStuck(1)
	s.Advance(61 * time.Minute)
	return s
}

// shoot saves pictures of a page on a phone and on a desk, in light and in dark.
func (b browserTab) shoot(name, address string) {
	wantText(b.t, b.follow(chromedp.Navigate(address)), " ")
	for _, width := range []int64{390, 1100} {
		for _, scheme := range []string{"light", "dark"} {
			must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
			b.do(chromedp.EmulateViewport(width, 700))
			if !b.holds(`document.documentElement.scrollWidth <= innerWidth`) {
				b.t.Errorf("%s is wider than %d pixels", name, width)
			}
			file := filepath.Join(*screenshotDir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme))
			if err := os.WriteFile(file, must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}

// TestBrowserScreenshots is for whoever changes the pages:
//
//	go test -run BrowserScreenshots ./e2e -screenshots /tmp/pages
func TestBrowserScreenshots(t *testing.T) {
	if *screenshotDir == "" {
		t.Skip("skipped: this runs with -screenshots FOLDER")
	}
	b, s := newBrowserTab(t), troubledShop(t)
	b.shoot("sign-in", s.URL+"/admin")
	b.signIn(s)
	pages := oneOfEachPage(s)
	maps.Copy(pages, map[string]string{
		"order-stuck": "/admin/search?q=bo@example.com", "order-disputed": "/admin/search?q=order-2",
		"order-parcel": "/admin/orders/" + string(s.Orders()[0].ID), "order-duplicate": "/admin/orders/" + s.OpenAlerts("duplicate")[0].About,
		"search": "/admin/search?q=sample", "search-none": "/admin/search?q=nobody", "credits": "/admin/balance?buyer=ada@example.com",
	})
	for name, path := range pages {
		b.shoot(strings.ReplaceAll(strings.TrimPrefix(name, "/"), "/", "-"), s.URL+path)
	}
	digital := newTestShop(t, setup{Key: true, Callbacks: true, Mail: true, Vars: onlyOwnerRetries})
	licensed, license := digital.sellLicense("3", "ada@example.com")
	digital.askLicense("activate", license.Key, "Ada’s laptop", "")
	digital.sellFiles("book.pdf, extras.zip")
	digital.adminOwner().upload("", "book.pdf", noise(4096))
	digital.refuseCallbacks()
	digital.SMTP.SetFault(func(string) int { return 550 })
	digital.Deliver(digital.sellTo("Bo Sample", "bo@example.com", "").Events...)
	digital.waitUntilStuck(2)
	b.signIn(digital)
	b.shoot("order-license", digital.URL+"/admin/orders/"+licensed.PaymentIntent)
	b.shoot("license", digital.URL+oneOfEachPage(digital)["/admin/licenses/one"])
	b.shoot("files", digital.URL+"/admin/files")
	b.shoot("stuck-together", digital.URL+"/admin/stuck")
	month := monthOfSales(t)
	b.signIn(month)
	b.shoot("home-month", month.URL+"/admin") // docs/admin.png is the top of this
	empty := newTestShop(t, setup{})
	b.signIn(empty)
	b.shoot("home-empty", empty.URL+"/admin")
	b.shoot("closed", newTestShop(t, setup{Vars: map[string]string{"PAIDONCE_ADMIN_PASSWORD": ""}}).URL+"/admin")
}
