package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/delivery/callback"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

// patientRetries puts each retry so far off that a test sees one attempt at a time.
var patientRetries = config.Vars{"PAIDONCE_RETRY_BASE": "5m"}

// wantCallbacks expects the app to have accepted exactly these types, in this order.
func (s *testShop) wantCallbacks(want ...outbox.MessageType) {
	s.T.Helper()
	var have []outbox.MessageType
	for _, c := range s.App.Accepted() {
		have = append(have, outbox.MessageType(c.Type))
	}
	if !slices.Equal(have, want) {
		s.T.Errorf("callbacks are %v, want %v", have, want)
	}
}

// firstFailure waits for a job of a kind to have failed, and returns it.
func (s *testShop) firstFailure(kind job.Kind) (failed job.Job) {
	s.T.Helper()
	s.WaitFor("a failed "+string(kind), func() bool {
		jobs := slices.DeleteFunc(s.AllJobs(), func(j job.Job) bool { return j.Kind != kind || j.Attempts == 0 })
		if len(jobs) > 0 {
			failed = jobs[0]
		}
		return len(jobs) > 0
	})
	return failed
}

// finishAll waits until no job of these kinds is left but held ones.
func (s *testShop) finishAll(kinds ...job.Kind) {
	s.T.Helper()
	s.WaitFor("some jobs to finish", func() bool {
		return !slices.ContainsFunc(s.AllJobs(), func(j job.Job) bool { return slices.Contains(kinds, j.Kind) && j.State != job.Held })
	})
}

// record delivers the events of something that happened, and waits for the ledger alone.
func (s *testShop) record(r stripesim.Result) stripesim.Result {
	s.T.Helper()
	s.Deliver(r.Events...)
	s.finishAll(job.Event)
	return r
}

func appIsDown(standin.Callback, http.Header) int { return http.StatusServiceUnavailable }

// shopCalling returns a shop whose app is h, at a URL full of secrets.
func shopCalling(t *testing.T, h http.HandlerFunc) (*testShop, *httptest.Server) {
	app := httptest.NewServer(h)
	t.Cleanup(app.Close)
	s := stoppedShop(t, setup{Callbacks: true, Vars: patientRetries})
	s.Vars["PAIDONCE_CALLBACK_URL"] = "http://hook:SECRETword@" + app.Listener.Addr().String() + "/in/SECRETpath?token=SECRETquery"
	s.Start()
	return s, app
}

func TestOnePurchaseGivesOneCallbackAndOneMail(t *testing.T) {
	t.Parallel()
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := newTestShop(t, setup{Key: key, Callbacks: true, Mail: true})
		events := s.Sim.Checkout(stripesim.Checkout{InvoiceCreation: true}).Events
		for range 4 {
			s.Deliver(events.First("checkout.session.completed"), events.First("invoice.paid"), events.First("payment_intent.succeeded"))
		}
		s.Drain()
		s.Restart()
		s.Drain()

		s.wantCallbacks(outbox.OrderPaid)
		s.wantMails("Your receipt")
		got, m := s.App.Accepted()[0], s.Messages()[0]
		listed := get[db.List[jsontext.Value]](s, "/api/messages").Data[0]
		if got.Header.Get("webhook-id") != m.ID || got.Data.ID != string(s.OnlyOrder(ledger.Paid).ID) || string(got.Body) != string(listed) {
			t.Errorf("the callback is %v %s, but the message is %s", got.Header, got.Body, listed)
		}
		notes := must(history.Of(s.Read(), history.Topic(job.Callback), m.Seq))
		if m.Callback != outbox.Sent || len(notes) != 1 || notes[0].Kind != history.Sent {
			t.Errorf("the callback is %s, with history %v", m.Callback, notes)
		}
	})
}

func TestCallbackOutageDelaysNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Mail: true, Vars: patientRetries})
	s.App.SetFault(appIsDown)
	const sales = callback.Slots + 2
	for i := range sales {
		sale := s.record(s.Sim.Pay(stripesim.Payment{OrderID: fmt.Sprint("A-", i), Buyer: sampleBuyer}))
		s.record(s.Sim.Refund(sale.PaymentIntent, 500))
	}
	s.finishAll(job.Mail)
	if orders, mails := len(s.Orders()), len(s.SMTP.Accepted()); orders != sales || mails != 2*sales {
		t.Fatalf("%d orders and %d mails while the app is down", orders, mails)
	}

	s.Advance(7 * 24 * time.Hour) // other work would be dead by now
	s.WaitFor("more attempts", func() bool { return s.firstFailure(job.Callback).Attempts > 1 })
	s.Stop()
	s.App.SetFault(nil)
	s.Start()
	s.Drain()
	next := map[string][]string{}
	for _, c := range s.App.Accepted() {
		next[c.Data.ID] = append(next[c.Data.ID], c.Type)
	}
	for _, o := range s.Orders() {
		if have := next[string(o.ID)]; !slices.Equal(have, []string{"order.paid", "order.refunded"}) {
			t.Errorf("%s had %v", o.ID, have)
		}
	}
	if open := s.OpenAlerts(alert.Failing); len(open) > 0 {
		t.Errorf("still alerting: %v", open)
	}
}

func TestStuckCallbackHoldsUpOnlyItsOwnOrder(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true})
	stuck := s.Sim.Checkout(stripesim.Checkout{})
	release := make(chan struct{})
	s.App.SetFault(func(c standin.Callback, _ http.Header) int {
		if strings.Contains(c.ID, stuck.PaymentIntent) && c.Type == "order.paid" {
			<-release
		}
		return 0
	})
	s.record(stuck)
	s.record(s.Sim.Refund(stuck.PaymentIntent, 500))
	s.record(s.Sim.Checkout(stripesim.Checkout{}))
	s.WaitFor("the other order's callback", func() bool { return len(s.AllJobs()) <= 2 })
	s.wantCallbacks(outbox.OrderPaid)
	close(release)
	s.Drain()
	s.wantCallbacks(outbox.OrderPaid, outbox.OrderPaid, outbox.OrderRefunded)
}

func TestUnsentOrderPaidIsHeldUntilTheOrderIsPaidAgain(t *testing.T) {
	t.Parallel()
	type turn func(*stripesim.Stripe, stripesim.Result) stripesim.Result
	dispute := func(sim *stripesim.Stripe, r stripesim.Result) stripesim.Result { return sim.Dispute(r.PaymentIntent) }
	decide := func(status stripesim.DisputeStatus) turn {
		return func(sim *stripesim.Stripe, r stripesim.Result) stripesim.Result {
			return sim.UpdateDispute(r.Dispute, status)
		}
	}
	for name, c := range map[string]struct {
		hold, then turn
		want       []outbox.MessageType
	}{
		"dispute won":  {dispute, decide(stripesim.Won), []outbox.MessageType{outbox.OrderDisputed, outbox.OrderPaid, outbox.OrderDisputeClosed}},
		"dispute lost": {dispute, decide(stripesim.Lost), []outbox.MessageType{outbox.OrderDisputed, outbox.OrderDisputeClosed}},
		"refund fails": {
			func(sim *stripesim.Stripe, r stripesim.Result) stripesim.Result {
				return sim.Refund(r.PaymentIntent, 0)
			},
			func(sim *stripesim.Stripe, r stripesim.Result) stripesim.Result { return sim.FailRefund(r.Refund) },
			[]outbox.MessageType{outbox.OrderRefunded, outbox.OrderPaid, outbox.OrderRefundFailed}},
	} {
		for when, midAttempt := range map[string]bool{"between attempts": false, "during an attempt": true} {
			t.Run(name+" "+when, func(t *testing.T) {
				t.Parallel()
				s := newTestShop(t, setup{Key: true, Callbacks: true, Vars: patientRetries})
				arrived, refuse := make(chan struct{}), make(chan struct{})
				s.App.SetFault(func(standin.Callback, http.Header) int {
					s.App.SetFault(nil)
					close(arrived)
					<-refuse
					return http.StatusInternalServerError
				})
				sale := s.record(s.Sim.Checkout(stripesim.Checkout{}))
				<-arrived
				if !midAttempt {
					close(refuse)
					s.firstFailure(job.Callback)
				}
				held := s.record(c.hold(s.Sim, sale))
				if midAttempt {
					close(refuse)
					s.firstFailure(job.Callback)
				}
				s.Advance(2 * time.Hour)
				s.Drain()
				s.wantCallbacks(c.want[0])
				if open := s.OpenAlerts(alert.Failing); len(open) > 0 {
					t.Errorf("a held callback is said to keep failing: %v", open)
				}
				s.Play(c.then(s.Sim, held))
				s.wantCallbacks(c.want...)
			})
		}
	}
}

func TestCallbackHonoursRetryAfter(t *testing.T) {
	t.Parallel()
	const appClock = "Mon, 01 Jan 2001 00:00:00 GMT"
	for value, want := range map[string]time.Duration{
		"7200": 2 * time.Hour, "Mon, 01 Jan 2001 03:00:00 GMT": 3 * time.Hour,
		"99999999999999999999": 24 * time.Hour, "-1": 5 * time.Minute, "soon": 5 * time.Minute,
	} {
		t.Run(value, func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{Callbacks: true, Vars: patientRetries})
			var refusedID atomic.Value
			s.App.SetFault(func(c standin.Callback, answer http.Header) int {
				refusedID.Store(c.ID)
				answer.Set("Date", appClock)
				answer.Set("Retry-After", value)
				return http.StatusTooManyRequests
			})
			s.record(s.Sim.Checkout(stripesim.Checkout{}))
			j := s.firstFailure(job.Callback)
			if wait := j.RunAt.Sub(j.FailingSince); wait > want || wait < want*4/5 {
				t.Errorf("the next attempt is in %s, want %s", wait, want)
			}
			s.App.SetFault(nil)
			s.Advance(want)
			s.Drain()
			if id := s.App.Accepted()[0].Header.Get("webhook-id"); id != refusedID.Load() {
				t.Errorf("the retry is %s, but the first attempt was %s", id, refusedID.Load())
			}
		})
	}
}

func TestCallbackFailuresAreToldPlainlyAndWithoutSecrets(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		app  http.HandlerFunc
		want string
	}{
		"redirect": {func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/SECRET" {
				http.Redirect(w, r, "/SECRET", http.StatusTemporaryRedirect)
			}
		}, "307 Temporary Redirect. Redirects are not followed"},
		"echo": {func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(http.StatusNotFound)
			user, password, _ := r.BasicAuth()
			_, _ = io.WriteString(w, "<head><title>x</title></head><pre>Cannot\r\nPOST\x1b "+r.RequestURI+"</pre> "+
				user+":"+password+" "+sampleBuyer.Name+" "+sampleBuyer.Email)
		}, "404 Not Found: “Cannot POST [hidden]?[hidden] [hidden]:[hidden] [hidden] [address]”"},
		"endless": {func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, "oops ")
			}
		}, "oops …”"},
		"hang-up": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "hung up without answering"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := shopCalling(t, c.app)
			s.record(s.Sim.Checkout(stripesim.Checkout{Buyer: sampleBuyer}))
			j := s.firstFailure(job.Callback)
			wantText(t, j.LastError, c.want)
			if told := j.LastError + s.Logs.String(); strings.Contains(told, "SECRET") || len(j.LastError) > 300 {
				t.Errorf("too much is told:\n%s", told)
			}
		})
	}
}

func TestCallbackCheckDeliversNothing(t *testing.T) {
	t.Parallel()
	var status atomic.Int64
	s, app := shopCalling(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodHead {
			t.Errorf("the check sent a %s", r.Method)
		}
		w.WriteHeader(int(status.Load()))
	})
	for code, fine := range map[int64]bool{200: true, 404: true, 405: true, 308: false, 502: false} {
		status.Store(code)
		if err := callback.Check(t.Context(), s.Config); (err == nil) != fine {
			t.Errorf("after a %d: %v", code, err)
		}
	}
	app.Close()
	err := callback.Check(t.Context(), s.Config)
	if want := "Your app at " + app.Listener.Addr().String() + " refused the connection."; err == nil || err.Error() != want {
		t.Errorf("the check says %v, want %s", err, want)
	}
}

func TestSettingCallbacksAndMailLaterDoesNotSendThePast(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{Callbacks: true, Mail: true})
	appURL := s.Vars["PAIDONCE_CALLBACK_URL"]
	s.Vars["PAIDONCE_CALLBACK_URL"], s.Vars["PAIDONCE_SMTP_URL"] = "", ""
	s.Start()
	past := s.Play(s.Sim.Checkout(stripesim.Checkout{}))
	s.Play(s.Sim.Dispute(s.Play(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent))

	s.Vars["PAIDONCE_CALLBACK_URL"], s.Vars["PAIDONCE_SMTP_URL"] = appURL, s.SMTP.URL
	s.Restart()
	s.Play(past)
	s.Play(s.Sim.Refund(past.PaymentIntent, 500))
	s.Advance(2 * time.Hour)
	s.Drain()
	s.wantCallbacks(outbox.OrderRefunded)
	s.wantMails("Your refund")
}
