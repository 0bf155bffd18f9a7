package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

var sampleBuyer = stripesim.Buyer{Email: "sample@example.com", Name: "Sample Buyer"}

// wantMails expects the mail server to have accepted exactly one mail for each
// part of a subject, in this order, and returns them.
func (s *testShop) wantMails(subjects ...string) []standin.Mail {
	s.T.Helper()
	mails := s.SMTP.Accepted()
	var have []string
	for _, m := range mails {
		have = append(have, m.Subject)
	}
	if !slices.EqualFunc(have, subjects, strings.Contains) {
		s.T.Fatalf("mails are %q, want %q", have, subjects)
	}
	return mails
}

// mailsAfter moves the clock on, and waits for the mail that then falls due.
func (s *testShop) mailsAfter(d time.Duration) {
	s.T.Helper()
	s.Advance(d)
	s.WaitFor("mail", func() bool {
		return !slices.ContainsFunc(s.AllJobs(), func(j job.Job) bool {
			return j.Kind != job.Callback && j.State == job.Ready && j.RunAt.Before(s.Now().Add(time.Second))
		})
	})
}

func busyMailServer(string) int { return 451 }

func TestReceiptSaysWhatWasBought(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Mail: true, Vars: config.Vars{"PAIDONCE_MAIL_REPLY_TO": "help@example.com"}})
	buyer := sampleBuyer
	buyer.Shipping = &stripesim.Shipping{Name: buyer.Name, Address: stripesim.Address{Line1: "1 Sample Street", City: "Sampleton", Country: "US"}}
	sale := s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: buyer, OrderID: "A-1001",
		Items: []stripesim.Item{{Name: "Teapot", Amount: 4500}, {Name: "Cup", Amount: 1200, Quantity: 2}}}))

	m := s.wantMails("[Test] Your receipt from Example Shop")[0]
	for _, body := range []string{m.Text, m.HTML} {
		wantText(t, body, "Sample Buyer", "Teapot", "× 2", "$24.00", "$69.00", "A-1001", "1 Sample Street")
	}
	for name, want := range map[string]string{
		"From": `"Example Shop" <shop@example.com>`, "Reply-To": "<help@example.com>", "Auto-Submitted": "auto-generated",
		"Message-Id": "<receipt." + sale.PaymentIntent + "@example.com>",
	} {
		if have := m.Header.Get(name); have != want {
			t.Errorf("%s is %q, want %q", name, have, want)
		}
	}
	if state := must(outbox.MailAt(s.Read(), 1)).State; state != outbox.Sent || !slices.Equal(m.To, []string{buyer.Email}) {
		t.Errorf("the receipt is %s, to %v", state, m.To)
	}
}

func TestLiveReceiptsInEveryKindOfCurrency(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Sim: newStripe(t, stripesim.Options{Livemode: true})})
	for currency, want := range map[string]string{"eur": "€1,250.00", "jpy": "¥125,000", "kwd": "KWD 125.000", "isk": "ISK 1,250."} {
		s.Play(s.Sim.Checkout(stripesim.Checkout{Currency: currency, Items: []stripesim.Item{{Name: "Rug", Amount: 125000}}}))
		mails := s.SMTP.Accepted()
		m := mails[len(mails)-1]
		wantText(t, m.Text, want)
		wantText(t, m.HTML, want)
		if strings.Contains(m.Subject+m.Text+m.HTML, "Test") {
			t.Errorf("a live receipt speaks of a test: %s", m.Subject)
		}
	}
}

func TestBuyersTextStaysTextInMail(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	// As saved on Windows, with a byte order mark.
	if err := os.WriteFile(filepath.Join(folder, "receipt.subject"), []byte("\ufeffThanks, {{.Order.Name}}\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := newTestShop(t, setup{Key: true, Mail: true, Vars: config.Vars{"PAIDONCE_MAIL_TEMPLATES": folder}})
	const typed, line = "<b>Zoë</b> {{.Shop}}\r\nBcc: other@example.com\r\n.\r\n", "<b>Zoë</b> {{.Shop}} Bcc: other@example.com ."
	s.Play(s.Sim.Checkout(stripesim.Checkout{Items: []stripesim.Item{{Name: typed, Amount: 100}}, OrderID: typed,
		Buyer: stripesim.Buyer{Name: typed, Shipping: &stripesim.Shipping{Name: typed, Address: stripesim.Address{Line1: typed}}}}))

	m := s.wantMails("[Test] Thanks, " + line)[0]
	wantText(t, m.Text, "Hello "+line+",")
	wantText(t, m.HTML, "Hello &lt;b&gt;Zoë&lt;/b&gt; {{.Shop}}")
	if len(m.To) != 1 || m.Header.Has("Bcc") || strings.Contains(m.HTML, "<b>") || strings.Contains(m.Text, "\nBcc") {
		t.Errorf("the name got out of its place: %+v", m)
	}
}

func TestReceiptWaitsForAnAddress(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true})
	events := s.Sim.Checkout(stripesim.Checkout{PaymentOrderID: "A-1"}).Events
	s.Play(stripesim.Result{Events: events.Only("payment_intent.succeeded")})
	s.OnlyOrder(ledger.Paid)
	s.wantMails()
	s.Play(stripesim.Result{Events: events})
	s.wantMails("Your receipt")
}

func TestFreeRenewalHasNoReceipt(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Mail: true})
	for _, amount := range []int64{0, 900} {
		price := s.Sim.AddPrice(stripesim.Price{Name: "Club", Amount: amount, Interval: stripesim.Monthly})
		first := s.Play(s.Sim.Checkout(stripesim.Checkout{Items: []stripesim.Item{{Price: price}}}))
		s.Play(s.Sim.Renew(first.Subscription, stripesim.Succeeds))
	}
	mails := s.wantMails("Your receipt", "Your receipt", "Your receipt")
	wantText(t, mails[0].Text, "nothing to pay")
	wantText(t, mails[1].Text, "$9.00")
}

func TestBuyerMailsCanBeSwitchedOff(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Vars: config.Vars{"PAIDONCE_MAIL_OFF": "Receipt"}})
	s.Play(s.Sim.Refund(s.Play(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent, 500))
	s.Play(s.Sim.Pay(stripesim.Payment{OrderID: "A-1", Buyer: sampleBuyer, Outcome: stripesim.Declined}))
	s.Vars["PAIDONCE_MAIL_OFF"] = "payment_failed" // while its notice is waiting
	s.Restart()
	s.mailsAfter(time.Hour)
	s.wantMails("Your refund of $5.00")
}

func TestFailureNoticeComesAfterAnHourIfStillUnpaid(t *testing.T) {
	t.Parallel()
	payment := stripesim.Payment{OrderID: "A-1", Buyer: sampleBuyer}
	for name, c := range map[string]struct {
		meanwhile func(s *testShop, intent string)
		want      []string
	}{
		"still unpaid":   {func(*testShop, string) {}, []string{"did not go through"}},
		"paid":           {func(s *testShop, id string) { s.Play(s.Sim.Confirm(id, stripesim.Succeeds)) }, []string{"Your receipt"}},
		"being paid":     {func(s *testShop, id string) { s.Play(s.Sim.Confirm(id, stripesim.Processing)) }, nil},
		"paid elsewhere": {func(s *testShop, _ string) { s.Play(s.Sim.Pay(payment)) }, []string{"Your receipt"}},
		"erased":         {func(s *testShop, _ string) { s.Write(func(tx *db.Tx) error { return s.Ledger.Erase(tx, 1) }) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{Key: true, Mail: true})
			declined := payment
			declined.Outcome = stripesim.Declined
			intent := s.Play(s.Sim.Pay(declined)).PaymentIntent
			s.mailsAfter(55 * time.Minute)
			s.wantMails()
			c.meanwhile(s, intent)
			s.mailsAfter(5 * time.Minute)
			s.wantMails(c.want...)
			if notice := must(outbox.MailAt(s.Read(), 1)); (notice.State == outbox.Skipped) == (name == "still unpaid") {
				t.Errorf("the notice is %s", notice.State)
			}
		})
	}
}

func TestNoticeOfARefundThatHasFailedIsSkipped(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Mail: true, Vars: config.Vars{"PAIDONCE_OWNER_EMAIL": "", "PAIDONCE_RETRY_BASE": "5m"}})
	intent := s.Play(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent
	s.Play(s.Sim.Refund(intent, 500))
	s.SMTP.SetFault(busyMailServer)
	doomed := s.record(s.Sim.Refund(intent, 500))
	s.firstFailure(job.Mail)
	s.Advance(time.Second)
	s.record(s.Sim.FailRefund(doomed.Refund))
	s.SMTP.SetFault(nil)
	s.Advance(time.Hour)
	s.Drain()
	s.wantMails("Your receipt", "Your refund of $5.00")

	s.Play(s.Sim.Refund(intent, 500))
	wantText(t, s.wantMails("Your receipt", "Your refund of $5.00", "Your refund of $5.00")[2].Text, "Refunded so far: $10.00")
}

func TestTemporaryRefusalOfMailIsRetriedAndDelaysNoCallback(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Callbacks: true})
	s.SMTP.SetFault(busyMailServer)
	s.record(s.Sim.Checkout(stripesim.Checkout{}))
	wantText(t, s.firstFailure(job.Mail).LastError, "cannot take the mail for now", "451")
	s.finishAll(job.Callback)
	s.SMTP.SetFault(nil)
	s.Drain()
	s.wantMails("Your receipt")
}

func TestHopelessMailIsDeadAtOnceAndTheOwnerIsTold(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"gone@example.com":                   "refused the recipient. It said “550",
		"gone":                               "not a valid one",
		"gone@example.com, b@example.com":    "not a valid one",
		"gone@example.com>\r\nRCPT TO:<a@b>": "not a valid one",
	} {
		t.Run(address, func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{Mail: true, Vars: config.Vars{"PAIDONCE_PUBLIC_URL": "https://pay.example.com"}})
			s.SMTP.SetFault(func(to string) int { return map[string]int{"gone@example.com": 550}[to] })
			s.Play(s.Sim.Checkout(stripesim.Checkout{Buyer: stripesim.Buyer{Email: address}}))
			s.mailsAfter(0)
			if j := s.firstFailure(job.Mail); j.State != job.Dead || j.Attempts != 1 || strings.Contains(j.LastError, "gone") {
				t.Errorf("the job is %+v", j)
			}
			digest := s.wantMails("[Test] Example Shop: Some work has stopped")[0]
			wantText(t, digest.Text, want, "https://pay.example.com/admin/orders/"+string(s.OnlyOrder(ledger.Paid).ID))
		})
	}
}

func TestOwnerHearsOfEachKindOfTrouble(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Mail: true, Callbacks: true,
		Vars: config.Vars{"PAIDONCE_MAIL_OFF": "receipt,refund", "PAIDONCE_RETRY_BASE": "10s"}})
	s.App.SetFault(appIsDown)
	first := s.record(s.Sim.Checkout(stripesim.Checkout{OrderID: "A-1"}))
	second := s.record(s.Sim.Checkout(stripesim.Checkout{OrderID: "A-1"}))
	s.record(s.Sim.FailRefund(s.record(s.Sim.Refund(second.PaymentIntent, 500)).Refund))
	s.record(s.Sim.Dispute(first.PaymentIntent))
	s.record(s.Sim.Pay(stripesim.Payment{Amount: 777}))
	s.firstFailure(job.Callback)
	s.mailsAfter(time.Minute)
	digest := s.wantMails("[Test] Example Shop: 3 things need your attention")[0]
	deadline := time.Unix(s.OpenAlerts(alert.Dispute)[0].Deadline, 0).UTC().Format("2 January 2006")
	for _, body := range []string{digest.Text, digest.HTML} {
		wantText(t, body, "A payment is disputed", deadline, "A buyer paid twice", "A refund failed", "ord_"+first.PaymentIntent)
	}
	if !slices.Equal(digest.To, []string{shoptest.Owner}) {
		t.Errorf("the digest went to %v", digest.To)
	}

	s.KeepTrying(time.Hour)
	s.mailsAfter(0)
	s.mailsAfter(10 * time.Minute)
	var later string
	for _, m := range s.SMTP.Accepted()[1:] {
		later += m.Text
	}
	wantText(t, later, "$7.77 came in, and nothing says which order", "A callback to your shop's app keeps failing", "503")
}

// raiseForMail raises alerts that are to be mailed now.
func (s *testShop) raiseForMail(abouts ...string) {
	s.Write(func(tx *db.Tx) error {
		for _, about := range abouts {
			a := alert.Alert{Kind: alert.Duplicate, About: about, Sale: 1, Text: "About " + about + ".", ShowAt: tx.Now, MailAt: tx.Now}
			if err := s.Ledger.Alerts.Renew(tx, a); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestBurstOfAlertsIsOneDigestAndDigestsKeepTheirDistance(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Vars: config.Vars{"PAIDONCE_RETRY_BASE": "1m"}})
	var burst []string
	for i := range 600 {
		burst = append(burst, fmt.Sprint(i))
	}
	s.raiseForMail(burst...)
	s.mailsAfter(2 * time.Minute)
	text := s.wantMails("600 things")[0].Text
	if listed := strings.Count(text, "About "); listed != 20 || !strings.Contains(text, "And 580 more.") {
		t.Errorf("%d alerts are listed:\n%s", listed, text)
	}

	s.raiseForMail("late")
	s.mailsAfter(25 * time.Minute)
	s.wantMails("600 things")
	s.mailsAfter(5 * time.Minute)
	s.wantMails("600 things", "A buyer paid twice")
}

func TestDigestIDComesFromItsAlertsYetNeverRepeats(t *testing.T) {
	t.Parallel()
	idsOfThree := func() (ids []string) {
		s := newTestShop(t, setup{Mail: true})
		for range 3 {
			s.raiseForMail("same")
			s.mailsAfter(time.Minute)
		}
		for _, m := range s.wantMails("paid twice", "paid twice", "paid twice") {
			ids = append(ids, m.MessageID)
		}
		return ids
	}
	ids, rebuilt := idsOfThree(), idsOfThree()
	if !slices.Equal(ids, rebuilt) || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != 3 {
		t.Errorf("the IDs are %q, and in another database %q", ids, rebuilt)
	}
}

func TestFailingDigestRaisesNoMailAndOthersWaitBehindIt(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Vars: patientRetries})
	s.SMTP.SetFault(busyMailServer)
	for _, about := range []string{"a", "b", "c"} {
		s.raiseForMail(about)
		s.mailsAfter(3 * time.Hour)
	}
	s.KeepTrying(time.Hour)
	if shown := s.OpenAlerts(alert.Failing); len(shown) != 1 {
		t.Errorf("the failing digest shows as %v", shown)
	}
	s.SMTP.SetFault(nil)
	s.mailsAfter(time.Hour)
	s.mailsAfter(3 * time.Hour)
	s.wantMails("A buyer paid twice", "2 things")
}

func TestBadTemplateStopsStartUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ source, want string }{
		"receipts.html":   {"Hello", "not the name of a template"},
		"receipt.html":    {"{{if .Test}}", "unexpected EOF"},
		"refund.txt":      {"{{range .Order.Items}}{{.Prize}}{{end}}.", "can't evaluate field Prize"},
		"receipt.subject": {" \n", "comes out empty"},
		"digest.txt":      {"caf\xe9", "not UTF-8"},
	} {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, name), []byte(c.source), 0o600); err != nil {
			t.Fatal(err)
		}
		s := stoppedShop(t, setup{Vars: config.Vars{"PAIDONCE_MAIL_TEMPLATES": folder}})
		wantText(t, fmt.Sprint(s.TryStart()), "PAIDONCE_MAIL_TEMPLATES", name, c.want)
	}
}
