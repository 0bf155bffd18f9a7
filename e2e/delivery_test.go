package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/delivery/callback"
	"paidonce/internal/demo/standin"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/job"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
)

func (s *testShop) lastCallback() standin.Callback {
	accepted := s.App.Accepted()
	return accepted[len(accepted)-1]
}

// giveUpOn has the app refuse the first message about something that happens, and the owner give up on it.
func (s *testShop) giveUpOn(r stripesim.Result) (page string) {
	s.T.Helper()
	s.App.SetFault(appIsDown)
	s.record(r)
	failed := s.firstFailure(job.Callback)
	page = "/admin/messages/" + must(outbox.MessageAt(s.Read(), failed.Subject)).ID
	s.App.SetFault(nil)
	u := s.adminOwner()
	u.press(u.open(page), "Give up on it")
	s.Drain()
	s.Advance(time.Second)
	return page
}

func TestOldSubscriptionMessageCarriesThePresentState(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Callbacks: true, Vars: patientRetries})
	plan := s.Sim.AddPrice(stripesim.Price{Amount: 900, Interval: stripesim.Monthly})
	sub := s.Play(s.Sim.Checkout(stripesim.Checkout{Items: []stripesim.Item{{Price: plan}}})).Subscription
	old := s.giveUpOn(s.Sim.CancelAtPeriodEnd(sub, true))
	s.Play(s.Sim.CancelSubscription(sub))

	u := s.adminOwner()
	u.press(u.open(old), "Send it now", "It is done")
	if last := s.lastCallback(); !strings.HasSuffix(old, last.ID) || last.Data.Status != "canceled" {
		t.Errorf("the last word is %s", last.Body)
	}
}

func TestOldOrderMessageCarriesThePresentState(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Callbacks: true, Vars: patientRetries})
	intent := s.Play(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent
	old := s.giveUpOn(s.Sim.Refund(intent, 500))
	s.Play(s.Sim.Refund(intent, 0))

	u := s.adminOwner()
	u.press(u.open(old), "Send it now", "It is done")
	if last := s.lastCallback(); !strings.HasSuffix(old, last.ID) || last.Data.Status != "refunded" {
		t.Errorf("the last word is %s", last.Body)
	}
}

func TestMessageThatWasUndoneIsNotSentAgain(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Callbacks: true, Vars: patientRetries})
	dispute := s.Sim.Dispute(s.Play(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent)
	old := s.giveUpOn(dispute)
	s.Play(s.Sim.UpdateDispute(dispute.Dispute, stripesim.Won))

	u := s.adminOwner()
	u.press(u.open(old), "Send it now", "says the opposite")
	s.Drain()
	s.wantCallbacks(outbox.OrderPaid, outbox.OrderDisputeClosed)
}

func TestRetryDropsAMessageThatWasUndoneOutOfTurn(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Callbacks: true, Vars: patientRetries})
	intent := s.Play(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent
	s.App.SetFault(appIsDown)
	dispute := s.record(s.Sim.Dispute(intent)).Dispute
	s.firstFailure(job.Callback)
	s.record(s.Sim.UpdateDispute(dispute, stripesim.Won))
	must(s.Actions().GiveUp(t.Context(), s.Messages(outbox.OrderDisputeClosed)[0].Job()))

	s.App.SetFault(nil)
	u := s.adminOwner()
	u.press(u.open("/admin/stuck"), "Retry now", "no longer applies")
	s.wantCallbacks(outbox.OrderPaid)
}

func TestHeldOrderPaidCarriesWhatHappenedMeanwhile(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true, Callbacks: true, Vars: patientRetries})
	s.App.SetFault(appIsDown)
	intent := s.record(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent
	s.firstFailure(job.Callback)
	s.App.SetFault(nil)
	dispute := s.Play(s.Sim.Dispute(intent)).Dispute
	s.Play(s.Sim.UpdateDispute(dispute, stripesim.Won))
	s.wantCallbacks(outbox.OrderDisputed, outbox.OrderPaid, outbox.OrderDisputeClosed)
	wantText(t, string(s.App.Accepted()[1].Body), dispute, `"won"`)
}

func TestHangingCallbacksDoNotHoldUpANewOrder(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Vars: patientRetries})
	var hanging atomic.Int64
	release := make(chan struct{})
	defer close(release)
	healthy := s.Sim.Checkout(stripesim.Checkout{})
	s.App.SetFault(func(c standin.Callback, _ http.Header) int {
		if !strings.Contains(c.ID, healthy.PaymentIntent) {
			hanging.Add(1)
			<-release
		}
		return 0
	})
	const backlog = 200
	var events stripesim.Events
	for i := range backlog {
		events = append(events, s.Payment(fmt.Sprint("hangs-", i)))
	}
	s.DeliverAtOnce(events...)
	s.finishAll(job.Event)
	s.record(healthy)

	// The healthy message must get through before any of the others has even timed out.
	s.WaitFor("the healthy callback", func() bool {
		for _, j := range s.AllJobs() {
			if j.Attempts > 0 {
				t.Fatalf("the healthy callback waited for a time-out: %s", j.LastError)
			}
		}
		return len(s.App.Accepted()) == 1
	})
	if open := hanging.Load(); open > int64(callback.Slots+callback.SpareSlots) {
		t.Errorf("%d requests are open at the app", open)
	}
}

func TestAcceptanceAfterGivingUpIsRecorded(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true})
	arrived, accept := make(chan struct{}), make(chan struct{})
	s.App.SetFault(func(standin.Callback, http.Header) int {
		close(arrived)
		<-accept
		return 0
	})
	s.record(s.Sim.Checkout(stripesim.Checkout{}))
	<-arrived
	must(s.Actions().GiveUp(t.Context(), s.Messages()[0].Job()))
	close(accept)
	s.WaitFor("the acceptance", func() bool { return s.Messages()[0].Callback == outbox.Sent })
}

func TestSleepDoesNotCountAsTrying(t *testing.T) {
	t.Parallel()
	const longWeekend = 4 * 24 * time.Hour
	for name, pause := range map[string]func(*testShop){
		"asleep":  func(s *testShop) { s.Advance(longWeekend) },
		"stopped": func(s *testShop) { s.Stop(); s.Advance(longWeekend); s.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{Mail: true, Vars: patientRetries})
			s.SMTP.SetFault(busyMailServer)
			s.record(s.Sim.Checkout(stripesim.Checkout{}))
			s.firstFailure(job.Mail)
			pause(s)
			s.KeepTrying(50 * time.Minute)
			if j := s.firstFailure(job.Mail); j.State != job.Ready || len(s.OpenAlerts(alert.Failing)) > 0 {
				t.Fatalf("after less than an hour of trying, the job is dead or warned of: %+v", j)
			}
			s.KeepTrying(10 * time.Minute)
			wantText(t, fmt.Sprint(s.OpenAlerts(alert.Failing)), "A mail to a buyer keeps failing")
		})
	}
}

func TestRetryAllCountsItsOutcomes(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Vars: onlyOwnerRetries})
	s.App.SetFault(appIsDown)
	doomed := s.record(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent
	s.record(s.Sim.Checkout(stripesim.Checkout{}))
	s.record(s.Sim.Checkout(stripesim.Checkout{}))
	s.waitUntilStuck(3)
	s.App.SetFault(func(c standin.Callback, answer http.Header) int {
		if strings.Contains(c.ID, doomed) {
			return appIsDown(c, answer)
		}
		return 0
	})
	u := s.adminOwner()
	u.press(u.open("/admin/stuck"), "Retry all", "2 succeeded, 1 failed again")
}

func TestSendingAMailThatIsSkippedSaysSo(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Mail: true, Vars: onlyOwnerRetries})
	s.SMTP.SetFault(busyMailServer)
	s.record(s.Sim.Checkout(stripesim.Checkout{}))
	must(s.Actions().GiveUp(t.Context(), s.firstFailure(job.Mail).Key))
	s.Vars["PAIDONCE_MAIL_OFF"] = "receipt"
	s.Restart()
	u := s.adminOwner()
	u.press(u.open("/admin/mails/1"), "Send it now", "It was not sent")
}

func TestForgottenSettingKeepsEverythingOwed(t *testing.T) {
	t.Parallel()
	for _, setting := range config.Switches {
		t.Run(string(setting), func(t *testing.T) {
			t.Parallel()
			s := newTestShop(t, setup{Callbacks: true, Mail: true})
			name := string(setting)
			value := s.Vars[name]
			delete(s.Vars, name)
			s.Restart()
			s.record(s.Sim.Dispute(s.record(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent))
			s.record(s.Sim.Checkout(stripesim.Checkout{}))

			warning := name + " is no longer set"
			s.adminOwner().open("/admin", warning)
			wantText(t, s.Logs.String(), warning)
			wantText(t, s.Run("status").Stdout, warning)

			s.Vars[name] = value
			s.Restart()
			s.mailsAfter(time.Minute)
			s.Drain()
			var mails, callbacks string
			for _, m := range s.SMTP.Accepted() {
				mails += m.Subject + m.Text
				wantText(t, m.Header.Get("X-PM-KeepID"), "true")
			}
			for _, c := range s.App.Accepted() {
				callbacks += c.Type
			}
			wantText(t, callbacks, "order.paid", "order.disputed")
			wantText(t, mails, "Your receipt", "A payment is disputed")
			if setting == config.CallbackSwitch {
				wantText(t, mails, "was started without "+name)
			}
			if warnings := must(outbox.Stranded(s.Read())); len(warnings) > 0 {
				t.Errorf("still warning: %q", warnings)
			}
		})
	}
}

func TestOffEndsWhatIsOwed(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Mail: true})
	s.Vars["PAIDONCE_CALLBACK_URL"], s.Vars["PAIDONCE_SMTP_URL"] = "", ""
	s.Restart()
	s.record(s.Sim.Dispute(s.record(s.Sim.Checkout(stripesim.Checkout{})).PaymentIntent))

	// Once they have been off, the settings may be left out again.
	for _, off := range []string{` "OFF" `, ""} {
		s.Vars["PAIDONCE_CALLBACK_URL"], s.Vars["PAIDONCE_SMTP_URL"] = off, off
		s.Restart()
		s.record(s.Sim.Checkout(stripesim.Checkout{}))
		if jobs, warnings := s.AllJobs(), must(outbox.Stranded(s.Read())); len(jobs)+len(warnings) > 0 {
			t.Errorf("with %q there are jobs %v and warnings %q", off, jobs, warnings)
		}
	}
	for _, m := range s.Messages() {
		if m.Callback != outbox.Off {
			t.Errorf("%s is %s", m.ID, m.Callback)
		}
	}
}

func TestCommandsFollowTheServersChannels(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Mail: true, Vars: onlyOwnerRetries})
	s.App.SetFault(appIsDown)
	s.record(s.Sim.Checkout(stripesim.Checkout{}))
	s.firstFailure(job.Callback)
	s.App.SetFault(nil)

	s.Vars = config.Vars{"PAIDONCE_DB": s.Vars["PAIDONCE_DB"]}
	if out := s.Run("status").Stdout; strings.Contains(out, "no longer set") {
		t.Errorf("status takes its own settings for the server's:\n%s", out)
	}
	wantText(t, s.Run("retry", "--all").Stdout, "Set to run again: 1.")
	s.Drain()
	s.wantCallbacks(outbox.OrderPaid)

	bare := outbox.New(must(config.Parse(s.Vars)), must(outbox.ReadChannels(s.Read())))
	if !bare.Callbacks || len(bare.Mails) == 0 {
		t.Errorf("what a command records would not be owed: %+v", bare)
	}
}

func TestReleasedDatabaseRemembersItsChannels(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{})
	old := gunzipFile(filepath.Join("testdata", "e296e43", "payloads.db.gz"))
	if err := os.WriteFile(s.Vars["PAIDONCE_DB"], old, 0o600); err != nil {
		t.Fatal(err)
	}
	s.Start()
	for _, setting := range config.Switches {
		wantText(t, s.Logs.String(), string(setting)+" is no longer set")
	}
}
