package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
)

// refundsAtStripe lists the amounts that have really left the account.
func (s *testShop) refundsAtStripe() string {
	var amounts []int64
	for _, moved := range s.Sim.BalanceTransactions() {
		if moved.Category == "refund" {
			amounts = append(amounts, -moved.Amount)
		}
	}
	return fmt.Sprint(amounts)
}

func refundPath(o ledger.Order, number int) string {
	return fmt.Sprintf("/admin/orders/%s/refunds/%d", o.ID, number)
}

func TestOwnerRefundsAPartAndThenTheRest(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true, Mail: true, Vars: onlyOwnerRetries})
	o := s.OrderOf(s.Play(s.Sim.Checkout(parcelFor("Ada"))).PaymentIntent)
	u := s.adminOwner()
	u.open("/admin/orders/"+string(o.ID), refundPath(o, 1))
	for typed, want := range map[string]string{"1,000": "two ways", "21": "more than the $20.00", "0": "more than nothing"} {
		u.open(refundPath(o, 1)+"?amount="+url.QueryEscape(typed), want, `value="`+typed+`"`)
	}
	five := u.open(refundPath(o, 1)+"?amount=5,5", "Refund $5.50?", "You keep $14.50")
	seven := u.open(refundPath(o, 1) + "?amount=7")
	// Its amount differs, or the real confirmation could be the very same form if both were offered in one millisecond.
	atOnce := url.Values{"amount": {"300"}, "left": {"2000"}, "offered": {fmt.Sprint(s.Now().UnixMilli())}}
	wantText(t, u.sendAtOnce(http.MethodPost, refundPath(o, 1), five.path, atOnce).html, "taken for a double tap")
	wantEqual(t, "refunds before confirming", s.refundsAtStripe(), "[]")

	u.submit(five, "Yes, refund $5.50", nil, "A refund of $5.50 for Ada is on its way.", "Stripe has taken your refund of $5.50")
	u.submit(seven, "Yes, refund $7.00", nil, "nothing more was refunded")
	s.Restart()
	u.submit(five, "Yes, refund $5.50", nil, "nothing more was refunded")
	wantEqual(t, "where the back button leads", u.open(refundPath(o, 1)+"?amount=5,5").path, "/admin/orders/"+string(o.ID))

	// A refund is made in the Dashboard while the owner is looking at the confirmation.
	outdated := u.open(refundPath(o, 2)+"?amount=1", "You keep $13.50")
	s.Play(s.Sim.Refund(string(o.PaymentIntent), 100))
	u.submit(outdated, "Yes, refund $1.00", nil, "refunds changed after that page was shown")

	u.submit(u.open(refundPath(o, 2)+"?all"), "Yes, refund $13.50", nil, "All of it has been refunded.")
	wantEqual(t, "refunds", s.refundsAtStripe(), "[550 100 1350]")
	s.Play(stripesim.Result{Events: s.Sim.Events()})
	s.OnlyOrder(ledger.Refunded)
	wantEqual(t, "order.refunded", len(s.Messages(outbox.OrderRefunded)), 2)
}

func TestTwoBrowsersRefundOnce(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	o := s.OrderOf(s.Play(s.Sim.Checkout(parcelFor("Ada"))).PaymentIntent)
	var browsers sync.WaitGroup
	start := make(chan struct{})
	for _, amount := range []string{"3.00", "3.00", "4.00", "5.00"} {
		u := s.adminOwner()
		page := u.open(refundPath(o, 1) + "?amount=" + amount)
		browsers.Go(func() { <-start; u.submit(page, "Yes, refund $"+amount, nil) })
	}
	close(start)
	browsers.Wait()
	wantEqual(t, "refunds", len(strings.Fields(strings.Trim(s.refundsAtStripe(), "[]"))), 1)
}

func TestRefundWhoseAnswerIsLostIsFinishedAndNotRepeated(t *testing.T) {
	t.Parallel()
	for _, fault := range []stripesim.Fault{stripesim.AnswerLost, stripesim.ErrorBefore} {
		s := webhooksOnly(t, setup{Key: true})
		o := s.OrderOf(s.Play(s.Sim.Checkout(parcelFor("Ada"))).PaymentIntent)
		u := s.adminOwner()
		five, seven := u.open(refundPath(o, 1)+"?amount=5"), u.open(refundPath(o, 1)+"?amount=7")
		var sent atomic.Bool
		s.Sim.SetFault(func(r stripesim.Request) stripesim.Fault {
			if r.Method == http.MethodPost {
				sent.Store(true)
				return fault
			}
			if sent.Load() {
				return stripesim.ErrorBefore
			}
			return stripesim.NoFault
		})
		order := u.submit(five, "Yes, refund $5.00", nil, "It is not known whether Stripe made the refund.")
		s.Sim.SetFault(nil)
		u.submit(seven, "Yes, refund $7.00", nil, "Nothing was refunded. An earlier refund must be finished first.")
		u.submit(order, "Finish this refund", nil, "A refund of $5.00 for Ada is on its way.", refundPath(o, 2))
		wantEqual(t, "refunds", s.refundsAtStripe(), "[500]")
	}
}

func TestRefundThatStripeRefusesCanBeAskedAgain(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	o := s.OrderOf(s.Play(s.Sim.Checkout(parcelFor("Ada"))).PaymentIntent)
	s.Sim.Refund(string(o.PaymentIntent), 1500) // Its event has not come.
	u := s.adminOwner()
	u.submit(u.open(refundPath(o, 1)+"?all"), "Yes, refund $20.00", nil, "Nothing was refunded. Stripe answered 400")
	u.submit(u.open(refundPath(o, 1)+"?amount=5"), "Yes, refund $5.00", nil, "is on its way")
	wantEqual(t, "refunds", s.refundsAtStripe(), "[1500 500]")
}

func TestOrderSaysWhyAButtonIsMissing(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	u := s.adminOwner()
	sale := s.Play(s.sellTo("Ada Sample", "ada@example.com", ""))
	order := "/admin/orders/" + sale.PaymentIntent
	u.open(order, "STRIPE_SECRET_KEY is not set", "PAIDONCE_SMTP_URL is not set", "It has no shipping address.")
	s.Play(s.Sim.Dispute(sale.PaymentIntent))
	u.open(order, "holds the money until the dispute is decided")
	u.open("/admin/orders/"+s.Play(s.Sim.Checkout(stripesim.Checkout{Outcome: stripesim.Processing})).PaymentIntent, "It has not been paid.")
}

func TestBrowserOwnerShipsAndRefundsFromAPhone(t *testing.T) {
	t.Parallel()
	b := newBrowserTab(t)
	s := newTestShop(t, setup{Key: true, Mail: true, Vars: onlyOwnerRetries})
	o := s.OrderOf(s.Play(s.Sim.Checkout(parcelFor("Ada"))).PaymentIntent)
	second := parcelFor("Eve")
	second.Buyer.Shipping.Name = markupName
	s.Play(s.Sim.Refund(s.Play(s.Sim.Checkout(second)).PaymentIntent, 500))
	look := func(name string) {
		if !b.holds(`document.documentElement.scrollWidth <= innerWidth && !document.querySelector("main img")`) {
			t.Errorf("%s is too wide, or a name on it became markup", name)
		}
		if *screenshotDir != "" {
			picture := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
			if err := os.WriteFile(filepath.Join(*screenshotDir, name+".png"), picture, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	showAs := func(media string, width int64) {
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: media}))
		b.do(chromedp.EmulateViewport(width, 740))
	}
	b.signIn(s)

	showAs("print", 720)
	printed := b.follow(chromedp.Navigate(s.URL + "/admin/to-ship"))
	wantText(t, printed, "2 × Blue mug", "For Mum", "Boston MA 02134", markupName)
	if strings.Contains(printed, "Mark as shipped") || strings.Contains(printed, "Sign out") {
		t.Errorf("buttons are printed:\n%s", printed)
	}
	look("to-ship-print")

	showAs("screen", 360)
	look("to-ship")
	b.follow(chromedp.Navigate(s.URL + "/admin/orders/" + string(o.ID)))
	look("order-to-ship")
	wantText(t, b.follow(chromedp.SendKeys(chromedp.CSS(`[name=tracking]`), trackingLink+"\r")), "is marked as shipped", "Track the parcel")
	b.holds(`document.querySelectorAll("details").forEach(d => d.open = true), true`)
	look("order-shipped")

	b.follow(chromedp.Click(`//a[.="Refund…"]`))
	look("refund")
	wantText(t, b.follow(chromedp.SendKeys(chromedp.CSS(`[name=amount]`), "5,50\r")), "Refund $5.50?")
	look("refund-confirm")
	s.Advance(time.Second)
	wantText(t, b.follow(chromedp.Click(chromedp.CSS(`button.danger`))), "A refund of $5.50 for Ada is on its way.")
	if back := b.leaveBy(`history.back()`); strings.Contains(back, "Yes, refund") {
		s.Advance(time.Second)
		again := b.leaveBy(`document.querySelector("button.danger").click()`) // The browser had kept the page.
		wantText(t, again, "A second tap was ignored")
	}
	wantEqual(t, "refunds", s.refundsAtStripe(), "[500 550]")
	b.follow(chromedp.Navigate(s.URL + "/admin/mails"))
	look("mails")
}

// leaveBy runs a script that leads to another page, and returns that page's text. Unlike follow, it works with a page
// that the browser has kept for its back button, which comes with no response.
func (b browserTab) leaveBy(script string) string {
	b.holds(`window.leaving = true, ` + script + `, true`)
	const arrived = `!window.leaving && document.readyState == "complete" && document.getAnimations().length == 0`
	for b.ctx.Err() == nil {
		if done, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](arrived)); done { // It fails between two pages.
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText`)))
}
