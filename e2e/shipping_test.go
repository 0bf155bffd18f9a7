package e2e

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/ops/retention"
	"paidonce/internal/outbox"
	"paidonce/internal/owner/actions"
)

const trackingLink = "https://carrier.example/track?id=1Z999&lang=en"

func parcelFor(name string) stripesim.Checkout {
	address := stripesim.Address{Line1: "1 Sample Street", City: "Boston", State: "MA", PostalCode: "02134", Country: "US"}
	return stripesim.Checkout{
		Items:        []stripesim.Item{{Name: "Blue mug", Amount: 1000, Quantity: 2}},
		CustomFields: []stripesim.CustomField{{Key: "engraving", Label: "Engraving", Value: "For Mum"}},
		Buyer: stripesim.Buyer{
			Name: name, Email: strings.ToLower(name) + "@example.com",
			Shipping: &stripesim.Shipping{Name: name, Address: address},
		},
	}
}

var (
	postedForms = regexp.MustCompile(`(?s)<form[^>]* method="post" action="([^"]+)">(.*?)</form>`)
	formFields  = regexp.MustCompile(`name="(\w+)" value="([^"]*)"`)
)

// submit sends the first form of a page that has a button, with some of its fields filled in.
func (u *adminUser) submit(on adminPage, button string, typed url.Values, texts ...string) adminPage {
	u.shop.T.Helper()
	for _, form := range postedForms.FindAllStringSubmatch(on.html, -1) {
		if !strings.Contains(form[2], ">"+button+"</button>") {
			continue
		}
		values := url.Values{}
		for _, field := range formFields.FindAllStringSubmatch(form[2], -1) {
			values.Set(field[1], html.UnescapeString(field[2]))
		}
		for name := range typed {
			values.Set(name, typed.Get(name))
		}
		p := u.send(http.MethodPost, form[1], on.path, values)
		wantText(u.shop.T, p.html, texts...)
		return p
	}
	u.shop.T.Fatalf("no button %q on:\n%s", button, on.html)
	return adminPage{}
}

func tracking(link string) url.Values { return url.Values{"tracking": {link}} }

// wantParcels expects the list to hold orders for these names, in this order.
func (s *testShop) wantParcels(want string) []ledger.Parcel {
	s.T.Helper()
	parcels := must(ledger.Parcels(s.Read(), db.Page{})).Data
	var names []string
	for _, p := range parcels {
		names = append(names, string(p.Shipping.Name))
	}
	if got := strings.Join(names, " "); got != want {
		s.T.Fatalf("to ship: got %q, want %q", got, want)
	}
	return parcels
}

// mailsAbout lets any shipping notice fall due, and returns the mails with some words in their subject.
func (s *testShop) mailsAbout(words string) (mails []standin.Mail) {
	s.Advance(actions.ShippingNoticeDelay)
	s.Drain()
	for _, m := range s.SMTP.Accepted() {
		if strings.Contains(m.Subject, words) {
			mails = append(mails, m)
		}
	}
	return mails
}

func TestToShipListsOnlyWhatShouldGoOut(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	sell := func(name string, edit func(*stripesim.Checkout)) stripesim.Result {
		checkout := parcelFor(name)
		if edit != nil {
			edit(&checkout)
		}
		return s.Play(s.Sim.Checkout(checkout))
	}
	sameReference := func(c *stripesim.Checkout) { c.OrderID = "order-1" }
	sell("Ada", sameReference)
	sell("Ada", sameReference)
	s.Play(s.Sim.Refund(sell("Partly", nil).PaymentIntent, 500))
	refunded := sell("Refunded", nil)
	s.Play(s.Sim.Refund(refunded.PaymentIntent, 0))
	dispute := s.Play(s.Sim.Dispute(sell("Disputed", nil).PaymentIntent))
	sell("Pending", func(c *stripesim.Checkout) { c.Outcome = stripesim.Processing })
	sell("Digital", func(c *stripesim.Checkout) { c.Buyer.Shipping = nil })
	s.Play(s.Sim.Pay(stripesim.Payment{Buyer: parcelFor("Theirs").Buyer, Metadata: stripesim.WooCommerce("https://other.example", "7")}))
	s.Play(s.Sim.WarnOfFraud(sell("Suspect", nil).PaymentIntent))
	s.wantParcels("Ada Partly Suspect")

	u := s.adminOwner()
	u.open("/admin", `href="/admin/to-ship"`)
	u.open("/admin/to-ship", "2 ×", "Blue mug", "Engraving", "For Mum", "02134", "$5.00 of this was refunded", "before you ship it")
	u.open("/admin/orders/"+refunded.PaymentIntent, "It was refunded, so it should not be shipped.")

	s.Play(s.Sim.UpdateDispute(dispute.Dispute, stripesim.Won))
	parcels := s.wantParcels("Ada Partly Disputed Suspect")
	order := u.submit(u.open("/admin/orders/"+string(parcels[1].ID)), "It needs no shipping", nil, "Nobody was told")
	s.rebuild(false)
	s.wantParcels("Ada Disputed Suspect")
	if later := u.open("/admin/to-ship?after="+string(parcels[1].ID), "Disputed"); strings.Contains(later.html, "Ada") {
		t.Error("the next page repeats an earlier order")
	}
	u.submit(order, "Put it back on the list", nil)
	s.wantParcels("Ada Partly Disputed Suspect")
}

func TestEachPaidPeriodOfABoxIsAParcel(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	price := s.Sim.AddPrice(stripesim.Price{Name: "Tea box", Amount: 1500, Interval: stripesim.Monthly})
	subscribe := func(c stripesim.Checkout) stripesim.Result {
		c.Items = []stripesim.Item{{Price: price}}
		return s.Play(s.Sim.Checkout(c))
	}
	trial := parcelFor("Ada")
	trial.TrialDays = 7
	box := subscribe(trial)
	s.wantParcels("")

	s.Play(s.Sim.Renew(box.Subscription, stripesim.Succeeds))
	s.Play(s.Sim.ProrateNow(box.Subscription, stripesim.Succeeds, stripesim.Item{Price: price, Quantity: 2}))
	s.Play(s.Sim.UpdateCustomer(box.Customer, stripesim.Buyer{
		Shipping: &stripesim.Shipping{Name: "Moved", Address: stripesim.Address{Line1: "2 New Road", Country: "US"}},
	}))
	s.Play(s.Sim.Renew(box.Subscription, stripesim.Succeeds))
	parcels := s.wantParcels("Ada Moved")
	wantEqual(t, "a renewal's custom field", parcels[0].Answers()[0].Value, "For Mum")
	s.adminOwner().open("/admin/to-ship", "Tea box", "2 New Road", "not the one given at checkout")

	// This customer has an address at Stripe, but the checkout asked for none.
	digital := subscribe(stripesim.Checkout{Buyer: stripesim.Buyer{Email: "bo@example.com"}})
	s.Play(s.Sim.UpdateCustomer(digital.Customer, stripesim.Buyer{Shipping: parcelFor("Bo").Buyer.Shipping}))
	s.Play(s.Sim.Renew(digital.Subscription, stripesim.Succeeds))
	s.wantParcels("Ada Moved")
}

func TestRenewalWithoutAnAddressHasItsCheckouts(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	checkout := parcelFor("Ada")
	checkout.Items = []stripesim.Item{{Price: s.Sim.AddPrice(stripesim.Price{Amount: 1500, Interval: stripesim.Monthly})}}
	box := s.Sim.Checkout(checkout)
	renewal := s.Sim.Renew(box.Subscription, stripesim.Succeeds)
	for i, e := range renewal.Events {
		renewal.Events[i].Body = []byte(strings.ReplaceAll(string(e.Body), `"customer_shipping"`, `"left_out"`))
	}
	s.Play(renewal)
	s.wantParcels("")
	s.Play(box)
	s.wantParcels("Ada Ada")
}

func TestOldOrdersAreNotListedButCanBeShipped(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.Play(s.Sim.Checkout(parcelFor("Upgraded")))
	s.exec(`UPDATE sales SET facts = json_remove(facts, '$.told.screened')`) // as an earlier version left it
	s.rebuild(false)
	imported := s.Sim.Checkout(parcelFor("Imported"))
	s.Sim.Refund(imported.PaymentIntent, 100)
	s.importSince(0)
	s.wantParcels("")

	u := s.adminOwner()
	u.submit(u.open("/admin/orders/"+imported.PaymentIntent, "has not been fulfilled here"), "Mark as shipped", nil, "Shipped on")
	s.WantTold(s.OrderOf(imported.PaymentIntent), outbox.OrderShipped)
}

func TestShippingIsToldOnceAndCanBeUndone(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Mail: true, Vars: onlyOwnerRetries})
	sale := s.Play(s.Sim.Checkout(parcelFor("Ada")))
	u := s.adminOwner()
	list := u.open("/admin/to-ship")

	for _, typed := range []string{"javascript:alert(1)", "1Z999", "ftp://carrier.example/1", "https://a@carrier.example/", "https://"} {
		u.submit(list, "Mark as shipped", tracking(typed), "is not a tracking link")
	}
	page := u.submit(list, "Mark as shipped", tracking(trackingLink), "The order for Ada is marked as shipped.", "Nothing waits")
	u.submit(page, "Undo", nil, "The buyer was not mailed.", "1 Sample Street")
	wantEqual(t, "mails after an undo", len(s.mailsAbout("on its way")), 0)

	u.submit(list, "Mark as shipped", tracking(" <"+strings.TrimPrefix(trackingLink, "https://")+">\r\n"), "is marked as shipped")
	u.submit(list, "Mark as shipped", nil, "was already marked as shipped")
	mails := s.mailsAbout("on its way")
	wantEqual(t, "mails", len(mails), 1)
	wantText(t, mails[0].Text, trackingLink, "1 Sample Street")
	s.WantMessages(outbox.OrderPaid, outbox.OrderShipped, outbox.OrderUnshipped, outbox.OrderShipped)
	wantText(t, string(s.Messages(outbox.OrderShipped)[1].Data), `"tracking_url":"`+trackingLink)

	order := u.submit(u.open("/admin/orders/"+sale.PaymentIntent), "It has not been shipped", nil, "had been mailed already")
	order = u.submit(order, "Mark as shipped", tracking(trackingLink), "is not mailed again")
	u.submit(order, "Save the link", tracking("HTTP://carrier.example/other"), "The tracking link was changed.")
	mails = s.mailsAbout("on its way")
	wantEqual(t, "mails after a new link", len(mails), 2)
	wantText(t, mails[1].Text, "http://carrier.example/other")

	s.rebuild(false)
	s.wantParcels("")
	_, body := s.Call(http.MethodGet, "/api/orders/"+string(s.OrderOf(sale.PaymentIntent).ID), "")
	wantText(t, body, `"shipped_at"`, "http://carrier.example/other")
	u.open("/admin/mails", "Shipping notice to the buyer", "Receipt to the buyer", "ada@example.com", `href="/admin/mails/1"`)
}

func TestReceiptGoesToACorrectedAddressThatAnErasureReaches(t *testing.T) {
	t.Parallel()
	for _, erased := range []string{"ada@example.com", "right@example.com"} {
		s := newTestShop(t, setup{Mail: true, Vars: onlyOwnerRetries})
		sale := s.Play(s.Sim.Checkout(parcelFor("Ada")))
		u := s.adminOwner()
		order := u.open("/admin/orders/" + sale.PaymentIntent)
		for _, typed := range []string{"right@example", "a@example.com, b@example.com", "a@example.com\r\nBcc: b@example.com"} {
			u.submit(order, "Send it there", url.Values{"email": {typed}}, "is not one mail address")
		}
		u.submit(order, "Send it there", url.Values{"email": {" Ada <right@example.com> "}}, "queued for right@example.com. It is done.")
		u.submit(order, "Send it there", url.Values{"email": {"mailto:right@example.com"}}, "is not sent twice")
		u.submit(order, "Mark as shipped", tracking(trackingLink))
		var recipients []string
		for _, m := range s.mailsAbout("") {
			recipients = append(recipients, m.To...)
		}
		wantEqual(t, "recipients", strings.Join(recipients, " "), "ada@example.com right@example.com right@example.com")
		wantEqual(t, "the order's email", s.OrderOf(sale.PaymentIntent).Email, "ada@example.com")

		wantEqual(t, "found by that address", u.open("/admin/search?q=right@example.com").path, order.path)

		must(s.Eraser().Erase(t.Context(), retention.Address(erased)))
		rows := strings.Join(s.dump("sales", "orders", "messages", "mails", "history"), "\n")
		if strings.Contains(rows, "right@") || strings.Contains(rows, "1Z999") {
			t.Errorf("erasing %s left the corrected address or the tracking link:\n%s", erased, rows)
		}
		wantEqual(t, "still shipped", s.OrderOf(sale.PaymentIntent).Shipment != nil, true)
		u.submit(order, "Send it there", url.Values{"email": {"new@example.com"}}, "details were erased")
	}
}
