package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"paidonce/internal/benefit/license"
	"paidonce/internal/config"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/ledger"
	"paidonce/internal/ops/backup"
	"paidonce/internal/outbox"
)

// sellLicense sells a licence through a Payment Link, which needs no Stripe key.
func (s *testShop) sellLicense(devices, email string) (sim.Result, ledger.License) {
	paid := s.Play(s.Sim.Checkout(sim.Checkout{
		PaymentLink: true,
		Buyer:       sim.Buyer{Name: "Ada Sample", Email: email},
		Metadata:    sim.Metadata{"paidonce_license": devices},
	}))
	return paid, s.OrderOf(paid.Session).Benefits.Licenses[0]
}

func (s *testShop) postLicense(route, contentType, body string) (int, string) {
	return s.Request(http.MethodPost, "/licenses/"+route, http.Header{"Content-Type": {contentType}}, strings.NewReader(body))
}

// askLicense returns "valid", the reason why not, or the status of an error. Empty fields are left out.
func (s *testShop) askLicense(route, key, device, product string) string {
	form := url.Values{"key": {key}, "product": {product}}
	if device != "" {
		form.Set("device", device)
	}
	status, body := s.postLicense(route, "application/x-www-form-urlencoded", form.Encode())
	var answer license.Answer
	if err := json.Unmarshal([]byte(body), &answer); err != nil || status != http.StatusOK {
		return fmt.Sprint(status)
	}
	if answer.Valid {
		return "valid" + string(answer.Reason)
	}
	return string(answer.Reason)
}

func (s *testShop) wantLicense(route, key, device, want string) {
	s.T.Helper()
	if got := s.askLicense(route, key, device, ""); got != want {
		s.T.Errorf("%s %q: %s, want %s", route, device, got, want)
	}
}

func TestLicenseSeatsFollowTheOrder(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	paid, l := s.sellLicense("2", "ada@example.com")
	typed := " " + strings.ToLower(strings.ReplaceAll(l.Key, "-", " ")) + "\r\n"

	s.wantLicense("validate", typed, "", "valid")
	s.wantLicense("validate", typed, "Laptop", "not_activated")
	s.wantLicense("activate", typed, "Laptop", "valid")
	s.wantLicense("activate", l.Key, " LAPTOP ", "valid")
	s.wantLicense("activate", l.Key, "Desktop", "valid")
	s.wantLicense("activate", l.Key, "Phone", "no_seats")
	s.wantLicense("activate", l.Key, "laptop", "valid")
	s.wantLicense("deactivate", l.Key, "desktop", "deactivated")
	s.wantLicense("deactivate", l.Key, "desktop", "deactivated")
	s.wantLicense("validate", l.Key, "Desktop", "not_activated")
	s.wantLicense("activate", l.Key, "Phone", "valid")

	dispute := s.Play(s.Sim.Dispute(paid.PaymentIntent)).Dispute
	s.wantLicense("validate", l.Key, "Laptop", "disputed")
	s.Play(s.Sim.UpdateDispute(dispute, sim.Won))
	s.Restart()
	s.wantLicense("validate", l.Key, "Laptop", "valid")
	s.Play(s.Sim.Refund(paid.PaymentIntent, 0))
	s.wantLicense("validate", l.Key, "Laptop", "refunded")
	s.wantLicense("deactivate", l.Key, "Laptop", "deactivated")
	s.wantLicense("activate", l.Key, "Laptop", "refunded")
}

func TestLicenseRequestsAsAppsSendThem(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	paid, l := s.sellLicense("unlimited", "ada@example.com")
	const form, multipart = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
	const answer = `{"valid":true,"reason":null,"license":{"devices":null,"devices_used":0,"products":[],"plans":[],"expires_at":null}}`
	for _, c := range []struct {
		route, contentType, body string
		status                   int
		want                     string
	}{
		{"validate", "application/json", `{"key": "KEY", "product": null}`, 200, answer},
		{"validate", form, "\ufeff" + `{"key": "KEY"}`, 200, answer},
		{"validate", "text/plain", "key=KEY\n", 200, answer},
		{"validate", multipart, "--b\r\nContent-Disposition: form-data; name=key\r\n\r\nKEY\r\n--b--\r\n", 200, answer},
		{"validate", form, "key=KEY&product=" + string(s.OrderOf(paid.Session).PaymentLink), 200, answer},
		{"activate", form, "key=KEY&device=a&product=prod_other", 200, `"reason":"wrong_product","license":null`},
		{"activate", form, "key=nonsense&device=a", 200, `{"valid":false,"reason":"unknown_key","license":null}`},
		{"deactivate", form, "key=00000-00000-00000-00000&device=a", 200, "unknown_key"},
		{"activate", form, "key=KEY", 400, "device is missing"},
		{"validate", form, "key=KEY&device=+", 400, "device is empty"},
		{"validate", form, "key=KEY&product_id=x", 400, "no field"},
		{"validate", form, "", 400, "key is missing"},
		{"validate", form, `{"key": 1}`, 400, "object of strings"},
		{"activate", form, "key=KEY&device=" + strings.Repeat("é", 201), 400, "at most 200"},
		{"activate", form, "key=" + strings.Repeat("x", 9000), 400, "8 KiB"},
		{"verify", form, "key=KEY", 404, "/licenses/validate"},
	} {
		status, body := s.postLicense(c.route, c.contentType, strings.ReplaceAll(c.body, "KEY", l.Key))
		if status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s %.60q: %d %s", c.route, c.body, status, body)
		}
	}
	if devices := s.rowsIn("devices"); devices != 0 {
		t.Errorf("%d refused devices took seats", devices)
	}
	if strings.Contains(s.Logs.String(), l.Key) {
		t.Error("the key is in the log")
	}
}

func TestRacingActivationsNeverExceedTheSeats(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	_, l := s.sellLicense("3", "ada@example.com")
	var racing sync.WaitGroup
	var valid atomic.Int64
	for i := range 40 {
		racing.Go(func() {
			switch got := s.askLicense("activate", l.Key, fmt.Sprint("device ", i/2), ""); got {
			case "valid":
				valid.Add(1)
			case "no_seats":
			default:
				t.Errorf("activation: %s", got)
			}
		})
	}
	racing.Wait()
	if devices := s.rowsIn("devices"); devices != 3 || valid.Load() != 6 {
		t.Errorf("%d devices have seats, and %d requests were valid; want 3 devices, each twice", devices, valid.Load())
	}
}

func TestTooManyRequestsLockNoBuyerOut(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	_, l := s.sellLicense("2", "ada@example.com")
	askUntilLimited := func(key string) {
		for i := range 2000 {
			if s.askLicense("validate", key, fmt.Sprint("stranger ", i), "") == "429" {
				return
			}
		}
		t.Fatal("there is no limit")
	}
	// Everything here comes from one address, as it does behind a proxy.
	askUntilLimited("00000-00000-00000-00000")
	s.wantLicense("activate", l.Key, "Laptop", "valid")
	askUntilLimited(l.Key)
	for range 10 {
		s.wantLicense("validate", l.Key, "Laptop", "valid")
	}
	s.Advance(time.Second)
	s.wantLicense("activate", l.Key, "Desktop", "valid")
}

func TestASubscriptionsLicenseFollowsItsAccess(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Vars: config.Vars{"PAIDONCE_GRACE": "72h"}})
	pro := s.Play(s.Sim.CreatePrice(sim.Price{
		Amount: 1000, LookupKey: "pro", Interval: sim.Monthly, ProductMetadata: sim.Metadata{"paidonce_license": "1"},
	}))
	basic := s.Play(s.Sim.CreatePrice(sim.Price{Amount: 500, Interval: sim.Monthly}))
	began := s.Play(s.Sim.Checkout(sim.Checkout{Items: []sim.Item{{Price: pro.Price, Quantity: 2}}}))
	order := s.OrderOf(began.Session)
	key := order.Benefits.Licenses[0].Key
	for product, want := range map[string]string{"PRO": "valid", pro.Price: "valid", pro.Product: "valid", basic.Product: "wrong_product"} {
		if got := s.askLicense("activate", key, "first", product); got != want {
			t.Errorf("for %s: %s", product, got)
		}
	}
	s.wantLicense("activate", key, "second", "valid")

	change := func(item sim.Item) {
		s.Sim.Advance(time.Minute)
		s.Play(s.Sim.ChangeSubscription(began.Subscription, item))
	}
	change(sim.Item{Price: pro.Price, Quantity: 1})
	s.wantLicense("validate", key, "first", "valid")
	s.wantLicense("validate", key, "second", "no_seats")
	change(sim.Item{Price: basic.Price})
	s.wantLicense("validate", key, "first", "withdrawn")
	change(sim.Item{Price: pro.Price})
	s.wantLicense("validate", key, "first", "valid")

	s.Play(s.Sim.Renew(began.Subscription, sim.Declined))
	s.wantLicense("validate", key, "first", "valid")
	end := must(s.Licenses().OfSale(s.Read(), order.Sale))[0].ExpiresAt.UTC()
	if atEnd := must(s.Ledger.BenefitsAt(s.Read(), order.Sale, end)); atEnd.Licenses[0].Reason != "past_due" {
		t.Errorf("before any job has run, at the end of grace it is %+v", atEnd.Licenses[0].Standing)
	}
	s.Advance(end.Sub(s.Now()) + time.Second)
	s.wantLicense("validate", key, "first", "past_due")
}

func TestOwnerFreesASeatAndReplacesAKey(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	paid, l := s.sellLicense("1", "ada@example.com")
	s.wantLicense("activate", l.Key, markupName, "valid")
	owner := s.adminOwner()
	owner.open("/admin/orders/"+string(s.OrderOf(paid.Session).ID), l.Key, "/admin/licenses/"+l.ID)
	page := owner.open("/admin/licenses/"+l.ID, "1 of 1 seats", "&lt;b&gt;Eve")

	owner.press(page, "Free this seat", "The seat is free", "No device is activated")
	s.wantLicense("validate", l.Key, markupName, "not_activated")
	s.wantLicense("activate", l.Key, "Laptop", "valid")
	owner.press(page, "Free this seat")
	s.wantLicense("validate", l.Key, "Laptop", "valid")

	owner.press(page, "Replace the key", "The key is replaced", "No device is activated")
	fresh := s.OrderOf(paid.Session).Benefits.Licenses[0].Key
	s.wantLicense("activate", fresh, "Desktop", "valid")
	owner.press(page, "Replace the key", fresh)
	s.wantLicense("validate", fresh, "Desktop", "valid")
	s.wantLicense("activate", l.Key, "Laptop", "key_replaced")
	s.wantLicense("deactivate", l.Key, "Desktop", "key_replaced")
	s.WantMessages(outbox.OrderPaid, outbox.OrderUpdated)
	wantText(t, string(s.Messages(outbox.OrderUpdated)[0].Data), fresh)
}

func TestErasureReachesTheNamesOfDevices(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	_, own := s.sellLicense("2", "ada@example.com")
	_, employers := s.sellLicense("2", "office@example.com")
	s.wantLicense("activate", own.Key, "Ada's laptop", "valid")
	s.wantLicense("activate", employers.Key, "PC of Ada@example.com", "valid")
	s.wantLicense("activate", employers.Key, "Reception", "valid")
	if out := s.Run("erase", "ada@example.com"); out.Code != 0 {
		t.Fatalf("%+v", out)
	}
	s.wantLicense("validate", own.Key, "Ada's laptop", "valid")
	s.wantLicense("activate", own.Key, "Ada's phone", "valid")
	if s.rowsIn("devices WHERE name IS NOT NULL") != 1 || s.rowsIn("devices WHERE name = 'Reception'") != 1 {
		t.Error("want only the name of the device at the reception to remain")
	}
	s.adminOwner().open("/admin/licenses/"+own.ID, "Name erased", "2 of 2 seats")
}

func TestARestoreRepeatsLicenseKeys(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	file := filepath.Join(t.TempDir(), "before-any-sale.db")
	jsonFrom[backup.Contents](s, "backup", file)
	first, firstLicense := s.sellLicense("1", "ada@example.com")
	second, secondLicense := s.sellLicense("1", "bo@example.com")

	restored := stoppedShop(t, setup{Sim: s.Sim})
	jsonFrom[backup.Restored](restored, "restore", file)
	restored.Start()
	restored.Play(second) // in the other order, so that no key can rest on a row's number
	restored.Play(first)
	restored.wantLicense("activate", firstLicense.Key, "Laptop", "valid")
	restored.wantLicense("activate", secondLicense.Key, "Laptop", "valid")
	if again := restored.OrderOf(first.Session).Benefits.Licenses[0].Key; again != firstLicense.Key {
		t.Errorf("the key was %s, and is now %s", firstLicense.Key, again)
	}

	another := newTestShop(t, setup{Sim: s.Sim})
	another.Play(first)
	another.wantLicense("validate", firstLicense.Key, "", "unknown_key")
}

func TestLicenseRoutesAreAsDescribed(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	_, l := s.sellLicense("1", "ada@example.com")
	d := describe(s)
	for _, route := range []string{"activate", "validate", "deactivate"} {
		for _, key := range []string{l.Key, "wrong"} {
			d.check(http.MethodPost, "/licenses/"+route, `{"key": "`+key+`", "device": "Laptop"}`, http.StatusOK)
		}
	}
}
