package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/e2e/shoptest"
	"paidonce/internal/benefit/credit"
	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ops/backup"
	"paidonce/internal/outbox"
)

// sellCredits sells to user_1, whose email is buyer@example.com.
func (s *testShop) sellCredits(credits, expire string) sim.Result {
	metadata := sim.Metadata{"paidonce_credits": credits, "paidonce_credits_expire": expire}
	return s.Play(s.Sim.Checkout(sim.Checkout{ClientReferenceID: "user_1", Metadata: metadata}))
}

func spendBody(reference any, amount string) string {
	return fmt.Sprintf(`{"client_reference_id":"user_1","reference":"%v","amount":%s}`, reference, amount)
}

func (s *testShop) wantPost(path, body string, status int, texts ...string) string {
	s.T.Helper()
	got, answer := s.Call(http.MethodPost, path, body)
	if got != status {
		s.T.Fatalf("POST %s %s: %d %s, want %d", path, body, got, answer, status)
	}
	wantText(s.T, answer, texts...)
	return answer
}

func (s *testShop) wantBalance(want string) {
	s.T.Helper()
	var got []string
	for _, b := range get[db.List[credit.Balance]](s, "/api/balances?email=Buyer@example.com").Data {
		got = append(got, b.Unit.Of(b.Balance))
	}
	if strings.Join(got, ", ") != want {
		s.T.Errorf("the balance is %v, want %s", got, want)
	}
}

var spendIDs = regexp.MustCompile(`spend_\d+_[0-9a-f]{8}`)

// checkCredits holds the routes and the message of credits against their description.
func (d *described) checkCredits() {
	d.sellCredits("10", "90d")
	d.check(http.MethodGet, "/api/balances?client_reference_id=user_1", "", http.StatusOK)
	d.check(http.MethodPost, "/api/spends", spendBody("a", "10"), http.StatusOK)
	d.check(http.MethodPost, "/api/spends", spendBody("b", "0.5"), http.StatusPaymentRequired)
	id := spendIDs.FindString(d.wantPost("/api/spends", spendBody("a", "10"), http.StatusOK))
	d.check(http.MethodPost, "/api/spends/"+id+"/reverse", "", http.StatusOK)
}

func TestASpendGetsItsFirstAnswerForEver(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.wantPost("/api/spends", spendBody("a", "2.5"), http.StatusPaymentRequired, "insufficient_balance")
	s.sellCredits("10", "")
	first := s.wantPost("/api/spends", spendBody("a", "2.5"), http.StatusOK, `"balance":7.5`)
	s.wantPost("/api/spends", spendBody("b", "7.51"), http.StatusPaymentRequired, "7.5 credits")
	s.wantPost("/api/spends", spendBody("a", "2"), http.StatusConflict, "reference_conflict")
	reverse := "/api/spends/" + spendIDs.FindString(first) + "/reverse"
	reversed := s.wantPost(reverse, "", http.StatusOK, `"balance":10`)
	s.wantPost("/api/spends", spendBody("b", "10"), http.StatusOK, `"balance":0`)

	s.Advance(400 * 24 * time.Hour)
	s.Restart()
	wantEqual(t, "a repeat", s.wantPost("/api/spends", spendBody("a", "2.50"), http.StatusOK), first)
	wantEqual(t, "a second reversal", s.wantPost(reverse, "", http.StatusOK), reversed)
	s.wantBalance("0 credits")
	s.wantPost("/api/spends/spend_1_00000000/reverse", "", http.StatusNotFound)
}

func TestABadSpendNamesItsCause(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.sellCredits("10", "")
	for body, cause := range map[string]string{
		spendBody("a", "0"):                                       "above zero",
		spendBody("a", "-1"):                                      "above zero",
		spendBody("a", "0.001"):                                   "two decimals",
		spendBody("a", `"1"`):                                     "must be a number",
		spendBody("a", "99999999999999999999"):                    "at most",
		spendBody("", "1"):                                        "reference",
		spendBody(strings.Repeat("a", 201), "1"):                  "200 characters",
		`{"reference":"a","amount":1}`:                            "whose credits",
		`{"email":" ","reference":"a","amount":1}`:                "whose credits",
		`{"email":"a@b.c","reference":"a","amount":1,"unit":"$"}`: "unit",
	} {
		s.wantPost("/api/spends", body, http.StatusBadRequest, cause)
	}
	if status, _ := s.Call(http.MethodGet, "/api/balances", ""); status != http.StatusBadRequest {
		t.Errorf("nobody's balance gets %d", status)
	}
	s.wantBalance("10 credits")
}

func TestRacingSpendsNeverOverdraw(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.sellCredits("30", "")
	s.sellCredits("20", "9d")
	var answers sync.Map
	var racers sync.WaitGroup
	for i := range 120 {
		racers.Go(func() {
			if status, answer := s.Call(http.MethodPost, "/api/spends", spendBody(i/2, "3")); status == http.StatusOK {
				answers.Store(answer, true)
			} else if status != http.StatusPaymentRequired {
				t.Errorf("%d %s", status, answer)
			}
		})
	}
	racers.Wait()
	distinct := 0
	for range answers.Range {
		distinct++
	}
	if distinct != 16 {
		t.Errorf("%d spends of 3 were made from 50", distinct)
	}
	s.wantBalance("2 credits")
}

// postSpend returns "" if the server did not answer.
func postSpend(t *testing.T, server, body string) string {
	r := must(http.NewRequest(http.MethodPost, server+"/api/spends", strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+shoptest.APIKey)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return ""
	}
	if response.StatusCode != http.StatusOK {
		t.Errorf("%d %s", response.StatusCode, answer)
		return ""
	}
	return string(answer)
}

func TestKillsLoseNoAcknowledgedSpend(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.sellCredits("100000", "")
	s.Stop()
	var acknowledged sync.Map
	var sent atomic.Int64
	for round := range int64(8) {
		cmd := s.Command("serve")
		server := s.ServeProcess(cmd)
		var answers atomic.Int64
		var spenders sync.WaitGroup
		for range 8 {
			spenders.Go(func() {
				defer func() { _ = cmd.Process.Kill() }() // The others are then in the middle of their spends.
				for answers.Add(1) < 20+7*round {
					reference := sent.Add(1)
					answer := postSpend(t, server, spendBody(reference, "1"))
					if answer == "" {
						return
					}
					acknowledged.Store(reference, answer)
				}
			})
		}
		spenders.Wait()
		_ = cmd.Wait() // it was killed
	}

	s.Start()
	s.wantBalance(fmt.Sprint(100000-s.rowsIn("spends"), " credits"))
	for reference := range acknowledged.Range {
		if !must(credit.Used(s.Read(), fmt.Sprint(reference))) {
			t.Errorf("spend %v was acknowledged and is gone", reference)
		}
	}
	for reference := int64(1); reference <= sent.Load(); reference++ {
		answer := s.wantPost("/api/spends", spendBody(reference, "1"), http.StatusOK)
		if first, ok := acknowledged.Load(reference); ok && first != answer {
			t.Errorf("the answer %s became %s", first, answer)
		}
	}
	s.wantBalance(fmt.Sprint(100000-sent.Load(), " credits"))
	s.wantIntactFile()
}

func TestTheAppHearsWhenABalanceRunsOut(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true})
	s.sellCredits("10", "")
	for _, reference := range []string{"a", "b", "b"} {
		s.wantPost("/api/spends", spendBody(reference, "5"), http.StatusOK)
	}
	s.Play(s.Sim.Refund(s.sellCredits("10", "").PaymentIntent, 2000))
	s.Play(s.Sim.Dispute(s.sellCredits("10", "").PaymentIntent))
	for _, lasts := range []string{"1d", "5d", "5d"} {
		s.sellCredits("10", lasts)
	}
	for _, want := range []string{"20 credits", "0 credits"} {
		s.Advance(3 * 24 * time.Hour)
		s.Drain()
		s.wantBalance(want)
	}
	var causes []string
	for _, m := range s.Messages(outbox.BalanceDepleted) {
		var data map[string]any
		if err := json.Unmarshal(m.Data, &data); err != nil || data["client_reference_id"] != "user_1" || m.Callback != outbox.Sent {
			t.Errorf("the message is %s, %s: %v", m.Data, m.Callback, err)
		}
		causes = append(causes, fmt.Sprint(data["cause"]))
		s.adminOwner().open("/admin/messages/"+m.ID, "/admin/balance?")
	}
	wantEqual(t, "the causes", strings.Join(causes, " "), "spend taken_back frozen expiry")
}

func TestTheOwnerBooksHoursOffAndGivesSome(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	paid := s.sellCredits("10 hours", "")
	const address = "/admin/balance?email=buyer%40example.com"
	u := s.adminOwner()
	u.open("/admin/orders/ord_"+paid.PaymentIntent, "10 hours", address)
	u.open("/admin/balance", "Show the balance")
	u.open("/admin/balance?buyer=user_1", "10 hours")

	send := func(action string, form url.Values, texts ...string) adminPage {
		t.Helper()
		form.Set("email", "buyer@example.com")
		p := u.send(http.MethodPost, "/admin/balance/"+action, address, form)
		wantText(t, p.html, texts...)
		p.path = address
		return p
	}
	booking := url.Values{"reference": {"owner_1"}, "amount": {" 1,5 "}, "unit": {"hours"}, "note": {"<b>Scales"}}
	send("book", booking, "leaves 8.5 hours", "&lt;b&gt;Scales")
	page := send("book", booking, "already")
	s.wantBalance("8.5 hours")
	u.press(page, "Undo", "Gave back 1.5 hours")
	u.press(page, "Undo", "already")
	send("book", url.Values{"reference": {"owner_2"}, "amount": {"11"}}, "The balance is 10 hours")
	send("book", url.Values{"reference": {"owner_2"}, "amount": {"two"}}, "cannot be read")

	gift := url.Values{"reference": {"owner_3"}, "amount": {"1"}, "unit": {"Hour"}, "expires": {"30 days"}}
	send("give", gift, "Gave 1 hour")
	page = send("give", gift, "already")
	s.wantBalance("11 hours")
	u.press(page, "Take back", "Took back 1 hour")
	s.wantBalance("10 hours")

	for _, want := range []string{"leaves 8 hours", "already"} {
		wantText(t, s.Run("credits", "book", "Buyer@example.com", "2", "--note", "Chords").Stdout, want)
	}
	wantText(t, s.Run("credits", "give", "buyer@example.com", "3", "lessons").Stdout, "Gave 3 lessons")
	s.wantBalance("8 hours, 3 lessons")
	s.wantCommandRefused("which unit", "credits", "book", "buyer@example.com", "1")
	report := s.Run("credits", "buyer@example.com").Stdout
	wantText(t, report, "Balance: 8 hours", "Chords", "gift_3")
	wantText(t, s.Run("credits", "undo", spendIDs.FindString(report)).Stdout, "Gave back 2 hours")
	wantText(t, s.Run("credits", "undo", "gift_3").Stdout, "Took back 3 lessons")
	s.wantCommandRefused("refund the order", "credits", "undo", "gift_1")
}

func TestErasureReachesCreditsAndKeepsTheirAmounts(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.Sim.Checkout(sim.Checkout{Buyer: erasedBuyer, ClientReferenceID: "user_1", Metadata: oneOfEach}))
	s.Run("credits", "give", "bob@example.com", "1 lesson", "--note", "For Quillfeather")
	s.Run("credits", "book", "bob@example.com", "1 lesson", "--note", "With Quillfeather")
	s.Run("credits", "give", "user_1", "1 day", "--note", "At Zanzibar Row")
	const spend = `{"email":"bob@example.com","reference":"bob@example.com/1","unit":"hours","amount":10,"note":"Quillfeather"}`
	first := s.wantPost("/api/spends", spend, http.StatusOK)
	if told := len(s.Messages(outbox.BalanceDepleted)); told != 2 {
		t.Fatalf("%d balances ran out", told)
	}
	if out := s.Run("erase", "bob@example.com"); out.Code != 0 {
		t.Fatal(out)
	}
	if n := s.tracesOnDisk(); n > 0 {
		t.Errorf("%d traces are left", n)
	}
	wantEqual(t, "a repeat", s.wantPost("/api/spends", spend, http.StatusOK), first)
	s.wantPost("/api/spends/"+spendIDs.FindString(first)+"/reverse", "", http.StatusOK)
	wantText(t, s.Run("credits", "user_1").Stdout, "Balance: 10 hours", "Balance: 1 day")
}

func TestARestoreRepeatsTheKeyOfALaterSale(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true})
	file := filepath.Join(t.TempDir(), "backup.db")
	if out := s.Run("backup", file); out.Code != 0 {
		t.Fatal(out)
	}
	paid := s.Play(s.Sim.Checkout(sim.Checkout{Metadata: oneOfEach}))
	key := s.OrderOf(paid.Session).Benefits.Licenses[0].Key
	s.adminOwner().open("/admin/orders/ord_"+paid.PaymentIntent+"/receipt/body", key, "10 hours", "book.pdf")

	restored, unrelated := stoppedShop(t, setup{Sim: s.Sim, Mail: true}), newTestShop(t, setup{Sim: s.Sim})
	jsonFrom[backup.Restored](restored, "restore", file)
	restored.Start()
	restored.Play(paid)
	unrelated.Play(paid)
	wantEqual(t, "the restored key", restored.OrderOf(paid.Session).Benefits.Licenses[0].Key, key)
	if bytes.Contains(unrelated.Messages(outbox.OrderPaid)[0].Data, []byte(key)) {
		t.Error("a shop with another secret makes the same key")
	}
}
