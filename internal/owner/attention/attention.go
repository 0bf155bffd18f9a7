// Package attention lists what the owner should look at, and what each item is about.
package attention

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/money"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner/timeline"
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
	Total  *money.Money   `json:"-"`               // of the purchase; nil if it is not known
	Object stripe.ID      `json:"object,omitzero"` // the dispute, refund or payment
	Source ledger.Source  `json:"source,omitzero"` // that the owner is asked about
	timeline.Ref

	Work      string `json:"-"` // the name of its event, message or mail
	IfGivenUp string `json:"-"` // what comes of giving up on its job
	GivenUp   bool   `json:"-"` // it is about an order.paid that was given up on
	Also      []Item `json:"-"` // the other stuck work of its purchase, where that is gathered

	purchase []string // names that every item about the same purchase shares one of
}

// Group is the first items of one kind: the newest, or of disputes those that are due first.
type Group struct {
	Kind alert.Kind `json:"kind"`
	db.List[Item]
}

// Reader reads what needs attention.
type Reader struct {
	Jobs job.Table
	// Unsaved returns the alerts that cannot be stored, and so cannot be dismissed either.
	Unsaved func() []alert.Alert
}

// Open returns up to limit items of each kind that has any, the most pressing kind first.
func (r Reader) Open(q db.Querier, now time.Time, limit int, kinds ...alert.Kind) (groups []Group, err error) {
	unsaved := r.Unsaved()
	for _, kind := range kinds {
		alerts, err := alert.Open(q, kind, now, limit+1)
		if err != nil {
			return nil, err
		}
		items, err := describeEach(q, alerts[:min(limit, len(alerts))], r.describeAlert)
		if err != nil {
			return nil, err
		}
		for _, a := range unsaved {
			if a.Kind == kind {
				items = append(items, Item{Kind: kind, Title: kind.Title(), Text: a.Text, Since: a.ShowAt})
			}
		}
		if len(items) > 0 {
			groups = append(groups, Group{kind, db.List[Item]{Data: items, HasMore: len(alerts) > limit}})
		}
	}
	return groups, nil
}

// OfSale returns the work in a sale's timeline that is given up or stuck, then the open alerts about
// the sale, even those not yet due to show.
func (r Reader) OfSale(q db.Querier, sale int64, t *timeline.Timeline) ([]Item, error) {
	stuck, err := r.OfJobs(q, t.Stuck)
	if err != nil {
		return nil, err
	}
	givenUp, err := undeliveredIn(q, sale, t)
	if err != nil {
		return nil, err
	}
	alerts, err := alert.OfSale(q, sale)
	if err != nil {
		return nil, err
	}
	repeats, err := duplicateAlerts(q, sale)
	if err != nil {
		return nil, err
	}
	open, err := describeEach(q, append(alerts, repeats...), r.describeAlert)
	return slices.Concat(givenUp, stuck, open), err
}

// duplicateAlerts returns the alerts about second payments of a sale, which concern the first order too.
func duplicateAlerts(q db.Querier, sale int64) (alerts []alert.Alert, err error) {
	duplicates, err := ledger.DuplicatesOf(q, sale)
	if err != nil {
		return nil, err
	}
	for _, duplicate := range duplicates {
		open, err := alert.OfSale(q, duplicate)
		if err != nil {
			return nil, err
		}
		for _, a := range open {
			if a.Kind == alert.Duplicate {
				a.Text = "This order is the first payment, and the advice is about the second, " + a.About + ". " + a.Text
				alerts = append(alerts, a)
			}
		}
	}
	return alerts, nil
}

// OfJobs describes jobs that are failing or dead.
func (r Reader) OfJobs(q db.Querier, jobs []job.Job) ([]Item, error) {
	return describeEach(q, jobs, r.describeJob)
}

// Stuck returns up to limit of the jobs that are dead or failing, however briefly, the dead first.
func (r Reader) Stuck(q db.Querier, limit int) (db.List[Item], error) {
	jobs, err := job.Stuck(q, limit+1)
	if err != nil {
		return db.List[Item]{}, err
	}
	items, err := r.OfJobs(q, jobs[:min(limit, len(jobs))])
	return db.List[Item]{Data: items, HasMore: len(jobs) > limit}, err
}

// Stranded says which work is owed but cannot run, because its setting has been removed.
func (r Reader) Stranded(q db.Querier) ([]string, error) { return outbox.Stranded(q) }

func describeEach[T any](q db.Querier, list []T, describe func(db.Querier, T) (Item, error)) (items []Item, err error) {
	items = make([]Item, len(list))
	for i, v := range list {
		items[i], err = describe(q, v)
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (r Reader) describeAlert(q db.Querier, a alert.Alert) (Item, error) {
	if key, ok := a.Job(); ok {
		j, err := db.Maybe(job.Get(q, key))
		if err != nil {
			return Item{}, err
		}
		if j != nil {
			item, err := r.describeJob(q, *j)
			item.Alert = a.ID()
			return item, err
		}
	}
	item := Item{
		Alert:    a.ID(),
		Kind:     a.Kind,
		Title:    a.Kind.Title(),
		Text:     a.Text,
		Since:    a.ShowAt,
		Deadline: stripe.Time(a.Deadline),
	}
	switch a.Kind {
	case alert.Dispute, alert.DisputeLost, alert.FraudWarning, alert.RefundFailed, alert.Unmatched, alert.SecondSubscription:
		item.Object = stripe.ID(a.About)
	case alert.Source:
		item.Source = ledger.Source(a.About)
	}
	err := item.addSale(q, a.Sale)
	return item, err
}

func (r Reader) describeJob(q db.Querier, j job.Job) (Item, error) {
	kind, err := r.Jobs.Get(j.Kind)
	if err != nil {
		return Item{}, err
	}
	about, err := r.Jobs.About(q, j.Key)
	if err != nil {
		return Item{}, err
	}
	item := Item{
		Kind:     alert.Failing,
		Title:    kind.StuckTitle,
		Text:     strings.TrimSpace(about.Consequence + " " + timeline.Capital(j.LastError)),
		Since:    cmp.Or(j.FailingSince, j.QueuedAt),
		Job:      j.String(),
		Attempts: j.Attempts,
		Ref:      timeline.Ref{Event: stripe.ID(about.Event), Message: about.Message, Mail: about.Mail},
	}
	switch j.State {
	case job.Dead:
		item.Kind = alert.Dead
	case job.Ready:
		item.NextTry = j.RunAt
	}
	if err := item.addWork(q, about); err != nil {
		return Item{}, err
	}
	err = item.addSale(q, about.Sale)
	return item, err
}

// addWork names a stuck job, and says what giving up on it would mean.
func (item *Item) addWork(q db.Querier, about job.About) error {
	switch {
	case about.Event != "":
		e, err := inbox.Get(q, stripe.ID(about.Event))
		if err != nil {
			return err
		}
		item.Work = "From Stripe: " + timeline.EventName(e.Type)
		item.IfGivenUp = "What it tells of is not recorded. If that is a payment, the buyer may get nothing."
		return item.addPayload(q, e)
	case about.Message != "":
		m, err := outbox.GetMessage(q, about.Message)
		item.Work = "To your app: " + timeline.MessageName(m.Type)
		item.IfGivenUp = "Your app never hears of this."
		if m.Type == outbox.OrderPaid {
			item.IfGivenUp = "The buyer has paid, and gets nothing: your app is never told to fulfil this order."
		}
		return err
	case about.Mail != 0:
		m, err := outbox.MailAt(q, about.Mail)
		item.Work = timeline.MailName(m.Kind)
		item.IfGivenUp = "The mail is never sent."
		return err
	}
	return nil
}
