package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"paidonce/internal/demo/stripesim"
	"paidonce/internal/outbox/alert"
)

func TestSecondTapIsIgnoredWhicheverButtonItHits(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	first := s.Play(s.Sim.Dispute(s.Play(s.sellTo("Ada Sample", "", "")).PaymentIntent))
	second := s.Play(s.Sim.Dispute(s.Play(s.sellTo("Bo Sample", "", "")).PaymentIntent))
	u := s.adminOwner()
	u.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	dismiss := func(dispute string) {
		u.sendAtOnce(http.MethodPost, "/admin/dismiss", "/admin", url.Values{"alert": {string(alert.Dispute.For(dispute))}})
	}

	dismiss(first.Dispute)
	dismiss(second.Dispute)
	u.sendAtOnce(http.MethodPost, "/admin/sign-out", "/admin", nil)
	u.open("/admin", "Dismissed “A payment is disputed” for Ada Sample.", "A second tap was ignored", "Undo")
	wantEqual(t, "open disputes after a double tap", len(s.OpenAlerts(alert.Dispute)), 1)

	s.Advance(time.Second)
	dismiss(second.Dispute)
	wantEqual(t, "open disputes after a later tap", len(s.OpenAlerts(alert.Dispute)), 0)
}

func TestTapDuringASlowActionIsIgnored(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Vars: onlyOwnerRetries})
	sale := s.Play(s.sellTo("Ada Sample", "ada@example.com", ""))
	s.Play(s.Sim.Dispute(s.Play(s.sellTo("Bo Sample", "", "")).PaymentIntent))
	u := s.adminOwner()
	home, order := u.open("/admin"), u.open("/admin/orders/"+sale.PaymentIntent)

	sending, release := make(chan struct{}), make(chan struct{})
	began := sync.OnceFunc(func() { close(sending) })
	s.SMTP.SetFault(func(string) int { began(); <-release; return 0 })
	var first sync.WaitGroup
	first.Go(func() { u.press(order, "Resend the receipt") })
	<-sending
	u.press(home, "Dismiss")
	close(release)
	first.Wait()
	wantEqual(t, "open disputes", len(s.OpenAlerts(alert.Dispute)), 1)
}

func TestDismissCanBeUndoneWhileItsCauseLasts(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.sellTo("Ada Sample", "", "order-1"))
	twice := s.Play(s.sellTo("Ada Sample", "", "order-1"))
	u := s.adminOwner()

	page := u.press(u.open("/admin"), "Dismiss", "Dismissed “A buyer paid twice” for Ada Sample.")
	page = u.press(page, "Undo", "Brought back “A buyer paid twice” for Ada Sample.")
	wantEqual(t, "open alerts", len(s.OpenAlerts(alert.Duplicate)), 1)
	u.open("/admin/orders/"+twice.PaymentIntent, "The owner brought back this alert")

	page = u.press(page, "Dismiss")
	s.Play(s.Sim.Refund(twice.PaymentIntent, 0))
	u.press(page, "Undo", "no longer applies")
	wantEqual(t, "open alerts after the refund", len(s.OpenAlerts(alert.Duplicate)), 0)
}

func TestBrowserDoubleTapActsOnce(t *testing.T) {
	b := newBrowserTab(t) // It is not parallel, because the taps must follow each other as a finger's do.
	s := newTestShop(t, setup{Mail: true, Vars: onlyOwnerRetries})
	sale := s.Play(s.sellTo("Ada Sample", "ada@example.com", ""))
	for range 3 {
		s.Play(s.Sim.Dispute(s.Play(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent))
	}
	b.do(chromedp.EmulateViewport(390, 900))
	b.signIn(s)

	// The first press leaves a notice showing, so that the reload puts a button in the same place.
	pressThenDoubleTap := func(label string, gap time.Duration) {
		button := fmt.Sprintf(`//button[.=%q]`, label)
		b.follow(chromedp.Click(button))
		at := must(chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(
			`{ window.tapped = true
			const box = document.evaluate(%q, document).iterateNext().getBoundingClientRect(); [box.x + 20, box.y + 20] }`, button))))
		var second sync.WaitGroup
		second.Go(func() {
			time.Sleep(gap)
			_ = chromedp.Do(b.ctx, chromedp.MouseClickXY(at[0], at[1])) // The page may be going away under it.
		})
		_ = chromedp.Do(b.ctx, chromedp.MouseClickXY(at[0], at[1]))
		second.Wait()
		for settled := false; !settled && b.ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			settled, _ = chromedp.Run(b.ctx, chromedp.Evaluate[bool](
				`!window.tapped && document.readyState == "complete" && document.getAnimations().length == 0`))
		}
		s.Drain()
	}

	pressThenDoubleTap("Dismiss", 200*time.Millisecond)
	wantEqual(t, "open disputes", len(s.OpenAlerts(alert.Dispute)), 1)

	before := len(s.SMTP.Accepted())
	b.follow(chromedp.Navigate(s.URL + "/admin/orders/" + sale.PaymentIntent))
	pressThenDoubleTap("Resend the receipt", 350*time.Millisecond)
	wantEqual(t, "mails for a press and a double tap", len(s.SMTP.Accepted())-before, 2)
}
