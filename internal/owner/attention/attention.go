// Package attention lists what the owner should look at, and what each item is about.
package attention

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner/timeline"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
)

// Item is an alert, a stuck job, or both.
type Item struct {
	Alert    alert.ID    `json:"alert,omitzero"`
	Kind     alert.Kind  `json:"kind"`
	Title    string      `json:"title"`
	Text     string      `json:"text"`
	Since    time.Time   `json:"since"` // of refused webhooks, the latest
	Deadline stripe.Time `json:"deadline,omitzero"`

	Job      string    `json:"job,omitzero"` // its key
	Attempts int       `json:"attempts,omitzero"`
	NextTry  time.Time `json:"next_try,omitzero"` // zero if it is dead or waits for another

	Order  ledger.OrderID `json:"order,omitzero"`
	Buyer  stripe.Text    `json:"buyer,omitzero"`
	Object stripe.ID      `json:"object,omitzero"` // the dispute, refund or payment
	timeline.Ref
}

var jobTitles = map[job.Kind]string{
	job.Event:     "An event from Stripe could not be handled",
	job.Callback:  "Your shop’s app has not accepted a message",
	job.Mail:      "A mail to a buyer has not gone out",
	job.OwnerMail: "A mail to you has not gone out",
	job.Digest:    "Your alerts could not be gathered",
}

// Group is the newest items of one kind.
type Group struct {
	Kind alert.Kind `json:"kind"`
	db.List[Item]
}

// Open returns up to limit items of each kind that has any, the most pressing kind first.
func Open(q db.Querier, now time.Time, limit int, kinds ...alert.Kind) (groups []Group, err error) {
	for _, kind := range kinds {
		alerts, err := alert.Open(q, kind, now, limit+1)
		if err != nil {
			return nil, err
		}
		items, err := each(q, alerts[:min(limit, len(alerts))], ofAlert)
		if err != nil {
			return nil, err
		} else if len(items) > 0 {
			groups = append(groups, Group{kind, db.List[Item]{Data: items, HasMore: len(alerts) > limit}})
		}
	}
	return groups, nil
}

// OfSale returns the stuck work of a sale's timeline, then the open alerts about
// the sale, even those not yet due to show.
func OfSale(q db.Querier, sale int64, t *timeline.Timeline) ([]Item, error) {
	alerts, alertsErr := alert.OfSale(q, sale)
	stuck, stuckErr := OfJobs(q, t.Stuck)
	open, err := each(q, alerts, ofAlert)
	return append(stuck, open...), errors.Join(alertsErr, stuckErr, err)
}

// OfJobs describes jobs that are failing or dead.
func OfJobs(q db.Querier, jobs []job.Job) ([]Item, error) { return each(q, jobs, ofJob) }

// Stuck returns up to limit of the jobs that are dead or failing, however briefly, the dead first.
func Stuck(q db.Querier, limit int) (db.List[Item], error) {
	jobs, err := db.All(q, job.Fields, job.Select+`WHERE attempts > 0 AND state IN ('dead', 'ready') ORDER BY state LIMIT ?`, limit+1)
	if err != nil {
		return db.List[Item]{}, err
	}
	items, err := OfJobs(q, jobs[:min(limit, len(jobs))])
	return db.List[Item]{Data: items, HasMore: len(jobs) > limit}, err
}

func each[T any](q db.Querier, list []T, describe func(db.Querier, T) (Item, error)) (items []Item, err error) {
	items = make([]Item, len(list))
	for i, v := range list {
		if items[i], err = describe(q, v); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func ofAlert(q db.Querier, a alert.Alert) (Item, error) {
	if key, err := job.ParseKey(a.About); err == nil && (a.Kind == alert.Dead || a.Kind == alert.Failing) {
		if j, err := job.Get(q, key); !errors.Is(err, db.ErrNotFound) {
			item, describeErr := ofJob(q, j)
			item.Alert = a.ID()
			return item, cmp.Or(err, describeErr)
		}
	}
	item := Item{Alert: a.ID(), Kind: a.Kind, Title: a.Kind.Title(), Text: a.Text, Since: a.ShowAt, Deadline: stripe.Time(a.Deadline)}
	if a.Kind == alert.Dispute || a.Kind == alert.DisputeLost || a.Kind == alert.RefundFailed || a.Kind == alert.Unmatched {
		item.Object = stripe.ID(a.About)
	}
	err := item.addBuyer(q, a.Sale)
	return item, err
}

func ofJob(q db.Querier, j job.Job) (Item, error) {
	item := Item{Kind: alert.Failing, Title: jobTitles[j.Kind], Text: timeline.Capital(j.LastError),
		Since: cmp.Or(j.FailingSince, j.QueuedAt), Job: j.String(), Attempts: j.Attempts}
	switch j.State {
	case job.Dead:
		item.Kind = alert.Dead
	case job.Ready:
		item.NextTry = j.RunAt
	}
	var sale int64
	switch j.Kind {
	case job.Event:
		e, err := inbox.At(q, j.Subject)
		if err != nil {
			return item, err
		}
		item.Event = e.ID
		if sale, err = ledger.SaleOf(q, e.Object); err != nil && !errors.Is(err, db.ErrNotFound) {
			return item, err
		}
	case job.Callback:
		m, err := outbox.MessageAt(q, j.Subject)
		if err != nil {
			return item, err
		}
		if item.Message, sale = m.ID, m.Sale; m.Type == outbox.OrderPaid {
			item.Text = "The buyer has paid and may have got nothing. " + item.Text
		}
	case job.Mail, job.OwnerMail:
		m, err := outbox.MailAt(q, j.Subject)
		if err != nil {
			return item, err
		}
		item.Mail, sale = m.Seq, m.Sale
	}
	err := item.addBuyer(q, sale)
	return item, err
}

func (item *Item) addBuyer(q db.Querier, sale int64) error {
	if o, err := db.Maybe(ledger.OrderOf(q, sale)); err != nil {
		return err
	} else if o != nil {
		item.Order, item.Buyer = o.ID, cmp.Or(o.Name, o.Email)
		return nil
	}
	p, err := db.Maybe(ledger.UnmatchedOf(q, sale))
	if p != nil {
		item.Buyer = cmp.Or(p.Name, p.Email)
	}
	return err
}

// Stranded says which work is owed but cannot run, because its setting has been removed.
func Stranded(q db.Querier, s *shop.Shop) (warnings []string, err error) {
	for _, kind := range []job.Kind{job.Callback, job.Mail, job.OwnerMail} {
		setting := MissingSetting(s, kind)
		if setting == "" {
			continue
		}
		owed, err := db.Value[int](q, `SELECT count(*) FROM jobs WHERE kind = ?`, kind)
		if err != nil {
			return nil, err
		} else if owed > 0 {
			what := map[job.Kind]string{job.Callback: "Callbacks to your app", job.Mail: "Mails to buyers", job.OwnerMail: "Mails to you"}[kind]
			warnings = append(warnings, fmt.Sprintf("%s are still owed (%d), but %s is no longer set. Set it again and restart, and they go out.", what, owed, setting))
		}
	}
	return warnings, nil
}

// MissingSetting names the setting for want of which no job of a kind runs, or returns "".
func MissingSetting(s *shop.Shop, kind job.Kind) string {
	switch {
	case kind == job.Callback && s.Config.CallbackURL == nil:
		return "PAIDONCE_CALLBACK_URL"
	case kind != job.Callback && kind != job.Event && s.Config.SMTP == nil:
		return "PAIDONCE_SMTP_URL"
	}
	return ""
}
