package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"paidonce/internal/outbox"
)

// tabTo presses Tab until the focus is on something with a label. Each stop on the way must show that it has the focus.
func (b browserTab) tabTo(label string) {
	b.t.Helper()
	for range 60 {
		b.do(chromedp.KeyEvent("\t"))
		if !b.holds(`getComputedStyle(document.activeElement).outlineStyle != "none"`) {
			b.t.Fatalf("on the way to %q, the focus does not show", label)
		}
		if b.holds(fmt.Sprintf(`document.activeElement.innerText.startsWith(%q)`, label)) {
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach %q", label)
}

func TestBrowserOwnerWorksByKeyboardAlone(t *testing.T) {
	t.Parallel()
	b := newBrowserTab(t)
	s := newTestShop(t, setup{Callbacks: true, Vars: onlyOwnerRetries})
	s.refuseCallbacks()
	s.Deliver(s.sellTo("Ada Sample", "ada@example.com", "").Events...)
	s.waitUntilStuck(1)

	enter := chromedp.KeyEvent("\r")
	b.signIn(s)
	for _, link := range []string{"More", "Stuck work", "Details"} {
		b.tabTo(link)
		b.follow(enter)
	}
	b.tabTo("Skip to the page")
	b.do(enter, chromedp.KeyEvent("\t"))
	if !b.holds(`document.querySelector("main").contains(document.activeElement)`) {
		t.Error("the link that skips the navigation does not")
	}
	b.tabTo("Dismiss")
	b.do(enter)
	b.tabTo("Give up on it")
	wantText(t, b.follow(enter), "App not told")
	if state := s.Messages()[0].Callback; state != outbox.Dismissed {
		t.Errorf("the message is %s", state)
	}
}

var idInAddress = regexp.MustCompile(`/(\w+_\w+|\d+)|\?.*`)

// oneOfEachPage follows every link, and returns one address for each kind of page.
func oneOfEachPage(s *testShop) map[string]string {
	pages := s.adminOwner().crawl()
	kinds := map[string]string{}
	for _, address := range slices.Sorted(maps.Keys(pages)) {
		kind := idInAddress.ReplaceAllString(address, "/one")
		if strings.Contains(pages[address].html, `<main id="main"`) && kinds[kind] == "" {
			kinds[kind] = address
		}
	}
	return kinds
}

func TestBrowserEveryPageFitsAPhoneAndNamesItsControls(t *testing.T) {
	t.Parallel()
	b, s := newBrowserTab(t), troubledShop(t)
	b.do(chromedp.EmulateViewport(360, 740))
	b.signIn(s)
	for _, address := range oneOfEachPage(s) {
		b.follow(chromedp.Navigate(s.URL + address))
		for fault, condition := range map[string]string{
			"is wider than a phone":  `document.documentElement.scrollWidth > 360`,
			"hides part of its menu": `document.querySelector(".top nav").scrollWidth > 360`,
			"lacks its one heading":  `document.querySelectorAll("h1").length != 1`,
			"shows a raw backtick":   "document.body.innerText.includes('`')",
			"has a field without a label": `[...document.querySelectorAll("input:not([type=hidden])")]
				.some(field => !field.labels.length && !field.ariaLabel)`,
		} {
			if b.holds(condition) {
				t.Errorf("%s %s", address, fault)
			}
		}
	}
}
