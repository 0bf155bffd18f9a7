package e2e

import (
	"bufio"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
)

func TestExampleShopSellsOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "../examples/shop").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}

	// Each of the two needs the other's address to start, so one is behind a proxy.
	s := stoppedShop(t, setup{Key: true})
	proxy := httptest.NewUnstartedServer(nil)
	t.Cleanup(proxy.Close)
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte("a sample secret of the example shop"))
	example := exec.Command(filepath.Join(dir, "shop"))
	example.Dir, example.Env = dir, []string{"SHOP_ADDR=127.0.0.1:0", "PAIDONCE_URL=http://" + proxy.Listener.Addr().String(),
		"PAIDONCE_API_KEY=" + shoptest.APIKey, "PAIDONCE_CALLBACK_SECRET=" + secret}
	printed := bufio.NewReader(must(example.StdoutPipe()))
	if err := example.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = example.Process.Kill(), example.Wait() }) // both report that it was killed
	shopURL := strings.TrimSpace(strings.TrimPrefix(must(printed.ReadString('\n')), "The shop is open at"))
	s.Vars["PAIDONCE_CALLBACK_URL"], s.Vars["PAIDONCE_CALLBACK_SECRET"] = shopURL+"/paidonce", secret
	s.Start()
	proxy.Config.Handler = httputil.NewSingleHostReverseProxy(must(url.Parse(s.URL)))
	proxy.Start()
	s.Sim.AutoDeliver(s.URL + "/webhooks/stripe")

	// browse follows redirects, and returns where it ended and what is there.
	browse := func(method, address string, form url.Values) (at, page string) {
		r := must(http.NewRequest(method, address, strings.NewReader(form.Encode())))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		answer, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		return answer.Request.URL.String(), answer.Status + "\n" + string(must(io.ReadAll(answer.Body)))
	}
	_, home := browse(http.MethodGet, shopURL, nil)
	cart := url.Values{"cart": {regexp.MustCompile(`cart-\w+`).FindString(home)}}
	payPage, page := browse(http.MethodPost, shopURL+"/buy", cart)
	wantText(t, page, "Simulated checkout", "Sample licence")
	secondClick, _ := browse(http.MethodPost, shopURL+"/buy", cart)
	wantEqual(t, "the second click's page", secondClick, payPage)

	_, thanks := browse(http.MethodPost, payPage, url.Values{"email": {"sample@example.com"}})
	wantEqual(t, "undelivered events", len(s.Sim.Flush()), 0)
	s.Drain()
	order := s.OnlyOrder(ledger.Paid)
	wantText(t, thanks, "Thank you, sample@example.com", string(order.ID)+" is paid")
	_, page = browse(http.MethodPost, shopURL+"/buy", cart)
	wantEqual(t, "the page of a click after paying", page, thanks)

	_, page = browse(http.MethodPost, shopURL+"/paidonce", nil)
	wantText(t, page, "401 Unauthorized")
	paid := s.Messages(outbox.OrderPaid)[0]
	s.Write(func(tx *db.Tx) error { return job.Add(tx, paid.Job(), tx.Now) })
	s.Drain()
	if err := example.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "what the shop did", string(must(io.ReadAll(printed))), "Issued a licence for "+string(order.ID)+"\n")
}
