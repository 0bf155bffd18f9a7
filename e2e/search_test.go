package e2e

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
)

func (s *testShop) waitUntilIndexed() {
	s.T.Helper()
	s.WaitFor("the search index", func() bool {
		return must(db.Value[bool](s.Read(), `SELECT last_sale = (SELECT max(seq) FROM sales)
			AND NOT EXISTS (SELECT 1 FROM search_outdated) FROM search_progress`))
	})
}

func searchFor(text string) string { return "/admin/search?q=" + url.QueryEscape(text) }

func TestSearchFindsASaleByAllThatNamesIt(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	gift := s.Play(s.Sim.Checkout(stripesim.Checkout{
		Buyer: stripesim.Buyer{Name: "María García López", Email: "mgl.home@example.com",
			Shipping: &stripesim.Shipping{Name: "José Müller", Address: stripesim.Address{Line1: "1 Example Street", Country: "DE"}}},
		Items: []stripesim.Item{{Price: s.Sim.AddPrice(stripesim.Price{Amount: 1000, ProductMetadata: oneOfEach})}},
	}))
	member := s.Play(s.Sim.Checkout(stripesim.Checkout{Items: s.monthly(""), Buyer: stripesim.Buyer{Name: "山田太郎", Email: "taro@example.com"}}))
	stray := s.Play(s.Sim.Pay(stripesim.Payment{Buyer: stripesim.Buyer{Name: "Siobhán O’Brien"}}))
	other := s.Play(s.Sim.Pay(stripesim.Payment{Buyer: stripesim.Buyer{Name: "Пётр Иванов"},
		Metadata: stripesim.Metadata{"site_url": "https://other.example.com", "order_id": "7", "order_key": "wc_order_sample"}}))
	s.exec(`UPDATE sales SET facts = json_set(facts, '$.charges[0].buyer.email', 'card.holder@example.com') WHERE seq = 1`)
	order, first := s.OrderOf(gift.Session), s.OrderOf(member.Session)
	key := order.Benefits.Licenses[0].Key
	u := s.adminOwner()

	for range 2 {
		for _, text := range []string{"García", "muller", "mgl.home", "Card.Holder@example.com", "holder", key,
			strings.ToLower(strings.NewReplacer("-", " ", "0", "o").Replace(key))} {
			wantEqual(t, "the page for "+text, u.open(searchFor(text)).path, "/admin/orders/"+string(order.ID))
		}
		for _, text := range []string{"太郎", strings.ToLower(string(first.InvoiceNumber))} {
			u.open(searchFor(text), "/admin/subscriptions/"+member.Subscription, "/admin/orders/"+string(first.ID))
		}
		wantEqual(t, "the page for obrien", u.open(searchFor("obrien")).path, "/admin/payments/"+stray.PaymentIntent)
		u.open(searchFor("иванов"), "Other apps’ sales", "/admin/payments/"+other.PaymentIntent)
		s.wantRun(0, "orders garcia", string(order.ID), "María García López", "Timeline")
		s.waitUntilIndexed()
	}
}

func TestSearchFindsStuckEventsAndOpensNoOrderBesideThem(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Vars: onlyOwnerRetries})
	s.WaitFor("the first catch-up", func() bool { return must(s.Status(s.Read())).CaughtUp != 0 })
	earlier := s.OrderOf(s.Play(s.sellTo("José Müller", "jose@example.com", "")).Session)
	event := s.sellTo("José Müller", "jose@example.com", "order-9").Events.First("checkout.session.completed")
	s.Sim.SetFault(func(stripesim.Request) stripesim.Fault { return stripesim.Forbidden })
	s.Deliver(event)
	s.waitUntilStuck(1)

	u := s.adminOwner()
	for _, text := range []string{"muller", "JOSE@example.com"} {
		u.open(searchFor(text), "not handled yet", "/admin/events/"+event.ID, "/admin/orders/"+string(earlier.ID))
	}
	u.open(searchFor("order-9"), "/admin/events/"+event.ID)
	s.wantRun(0, "orders muller", event.ID, string(earlier.ID))
}

func TestEraseReachesTheSearchIndex(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: erasedBuyer}))
	s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: erasedBuyer, Items: s.monthly("")}))
	neighbour := s.OrderOf(s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: neighbourBuyer})).Session)
	s.waitUntilIndexed()
	s.Stop() // The command must not depend on the server's indexer.

	s.wantRun(0, "erase bob@example.com", "Erased.")
	wantEqual(t, "traces in the files", s.tracesOnDisk(), 0)
	s.wantRun(1, "orders quillfeather", "No orders")
	s.wantRun(0, "orders sample", string(neighbour.ID), string(ledger.Paid))
}

func TestBrowserSearchListsEveryoneWhoMatches(t *testing.T) {
	t.Parallel()
	b := newBrowserTab(t)
	s := newTestShop(t, setup{})
	for _, name := range []string{"Anna Smith-Berg", "John Smith Jr.", "山田太郎"} {
		s.Play(s.sellTo(name, "", ""))
	}
	b.signIn(s)
	wantText(t, b.follow(chromedp.SendKeys(chromedp.CSS(`[name=q]`), "Smith\r")), "Found for", "Anna Smith-Berg", "John Smith Jr.")
	wantText(t, b.follow(chromedp.Navigate(s.URL+searchFor("太郎"))), "山田太郎", "Timeline")
}
