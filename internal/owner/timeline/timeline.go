// Package timeline tells what happened to a sale, in order and in plain words.
package timeline

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// The kinds of entry that package history does not keep.
const (
	Received history.Kind = "received" // an event came from Stripe
	Recorded history.Kind = "recorded" // a message or mail became owed
)

// Ref names the event, message or mail that something is about. At most one field is set.
type Ref struct {
	Event   stripe.ID `json:"event,omitzero"`
	Message string    `json:"message,omitzero"`
	Mail    int64     `json:"mail,omitzero"`
}

// Entry is one thing that happened, once or several times running.
type Entry struct {
	At    time.Time    `json:"at"` // the latest time
	Kind  history.Kind `json:"kind"`
	Title string       `json:"title"`
	Text  string       `json:"text"`
	Times int          `json:"times"`
	Ref
}

// Delivery is where a callback or a mail now stands.
type Delivery struct {
	Ref
	Title string
	Type  outbox.MessageType // empty for a mail
	News  string             // what it tells, where its title is not enough
	At    time.Time
	State outbox.State
	Job   *job.Job // nil once it is settled
}

// Timeline is the story of a sale, or of one event, message or mail.
type Timeline struct {
	Entries    []Entry // oldest first
	Deliveries []Delivery
	Stuck      []job.Job // its work that is failing or dead
	Cut        bool      // only the latest db.MaxLimit events and messages are told of
}

// OfSale returns a sale's timeline.
func OfSale(q db.Querier, sale int64) (*Timeline, error) {
	t := new(Timeline)
	events, err := inbox.List(q, inbox.Filter{Sale: sale}, db.Page{})
	if err != nil {
		return nil, err
	}
	unfinished, err := unfinishedEvents(q, sale)
	if err != nil {
		return nil, err
	}
	messages, err := outbox.Messages(q, outbox.MessageFilter{Sale: sale, NewestFirst: true}, db.Page{})
	if err != nil {
		return nil, err
	}
	mails, err := mailsOf(q, sale)
	if err != nil {
		return nil, err
	}
	t.Cut = events.HasMore || messages.HasMore

	// Entries of the same millisecond keep this order, which is that of cause and effect.
	errs := []error{t.addHistory(q, history.Sale, sale, "By hand", Ref{})}
	for _, e := range slices.Backward(append(unfinished, events.Data...)) {
		errs = append(errs, t.addEvent(q, e))
	}
	for _, m := range slices.Backward(messages.Data) {
		errs = append(errs, t.addMessage(q, m))
	}
	for _, m := range mails {
		errs = append(errs, t.addMail(q, m))
	}
	slices.SortStableFunc(t.Entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	return t, errors.Join(errs...)
}

// OfEvent returns an event's timeline.
func OfEvent(q db.Querier, e inbox.Event) (*Timeline, error) {
	t := new(Timeline)
	return t, t.addEvent(q, e)
}

// OfMessage returns a message's timeline.
func OfMessage(q db.Querier, m outbox.Message) (*Timeline, error) {
	t := new(Timeline)
	return t, t.addMessage(q, m)
}

// OfMail returns a mail's timeline.
func OfMail(q db.Querier, m outbox.Mail) (*Timeline, error) {
	t := new(Timeline)
	return t, t.addMail(q, m)
}

// unfinishedEvents returns the events about a sale's objects that have not joined it yet.
func unfinishedEvents(q db.Querier, sale int64) ([]inbox.Event, error) {
	objects, err := ledger.ObjectsOf(q, sale)
	if err != nil {
		return nil, err
	}
	events, err := inbox.UnfinishedAbout(q, objects.IDs()...)
	return slices.DeleteFunc(events, func(e inbox.Event) bool { return e.Sale != 0 }), err
}

// mailsOf returns the mails to a sale's buyer, then the digests that told the owner of it.
func mailsOf(q db.Querier, sale int64) ([]outbox.Mail, error) {
	mails, err := outbox.MailsOf(q, sale)
	if err != nil {
		return nil, err
	}
	// The unary plus keeps SQLite from choosing the index on mail over the one on sale.
	digests, err := db.All(q, db.Self[int64],
		`SELECT DISTINCT mail FROM alerts WHERE sale = ? AND +mail IS NOT NULL`, sale)
	if err != nil {
		return nil, db.Wrap(err, "list the digests about sale %d", sale)
	}
	for _, seq := range digests {
		digest, err := db.Maybe(outbox.MailAt(q, seq))
		if err != nil {
			return nil, err
		} else if digest != nil {
			mails = append(mails, *digest)
		}
	}
	return mails, nil
}

var namedOrder = regexp.MustCompile(`\b(order|subscription) (?:ord|sub)_\w+`)

// Outcome returns what an event did in one sentence, without long IDs or advice for developers.
func Outcome(e inbox.Event) string {
	switch {
	case e.State == inbox.Dead:
		return "Stopped until someone retries it"
	case e.Outcome == "":
		return "Not handled yet"
	case e.State == inbox.Ignored:
		return "Ignored: " + string(e.Outcome)
	}
	sentence, _, _ := strings.Cut(string(e.Outcome), ". ")
	return Capital(namedOrder.ReplaceAllString(sentence, "the $1"))
}

func (t *Timeline) addEvent(q db.Querier, e inbox.Event) error {
	title := "From Stripe: " + EventName(e.Type)
	text := Outcome(e)
	ref := Ref{Event: e.ID}
	if e.Source == inbox.CatchUp {
		text += " (found by catch-up, before any webhook came)"
	}
	t.Entries = append(t.Entries, Entry{e.ReceivedAt, Received, title, text, 1, ref})
	_, err := t.addWork(q, e.Job(), e.State == inbox.Pending || e.State == inbox.Dead, title, ref)
	return err
}

func (t *Timeline) addMessage(q db.Querier, m outbox.Message) error {
	d, err := DeliveryOf(q, m)
	if err != nil {
		return err
	}
	return t.addDelivery(q, d, m.Job())
}

func (t *Timeline) addMail(q db.Querier, m outbox.Mail) error {
	d := Delivery{Ref: Ref{Mail: m.Seq}, Title: MailName(m.Kind), At: m.CreatedAt, State: m.State}
	return t.addDelivery(q, d, m.Job())
}

// recorded is the text of a delivery's first entry. It includes the outcome, because the later entries come from
// the history, which may have been pruned.
var recorded = map[outbox.State]string{
	outbox.Off:       "Recorded for your app to read. No callback address was set.",
	outbox.Owed:      "Queued for sending.",
	outbox.Sent:      "Queued, and later sent.",
	outbox.Skipped:   "Queued, then left unsent: it no longer applied.",
	outbox.Dismissed: "Queued, and later given up on.",
}

func (t *Timeline) addDelivery(q db.Querier, d Delivery, key job.Key) (err error) {
	first := len(t.Entries)
	d.Job, err = t.addWork(q, key, d.State == outbox.Owed, d.Title, d.Ref)
	// If the first attempt succeeded, its entry is enough, and the "queued" entry is left out.
	if first == len(t.Entries) || t.Entries[first].Kind != history.Sent {
		t.Entries = slices.Insert(t.Entries, first, Entry{d.At, Recorded, d.Title, recorded[d.State], 1, d.Ref})
	}
	if d.News != "" {
		t.Entries[first].Text = d.News + ". " + t.Entries[first].Text
	}
	t.Deliveries = append(t.Deliveries, d)
	return err
}

// addWork adds the history of a job, and returns the job if it is still there.
func (t *Timeline) addWork(q db.Querier, key job.Key, unfinished bool, title string, ref Ref) (*job.Job, error) {
	if err := t.addHistory(q, history.Topic(key.Kind), key.Subject, title, ref); err != nil || !unfinished {
		return nil, err
	}
	j, err := db.Maybe(job.Get(q, key))
	if j != nil && j.Attempts > 0 && j.State != job.Held {
		t.Stuck = append(t.Stuck, *j)
	}
	return j, err
}

// addHistory adds a subject's history. A run of like entries becomes one.
func (t *Timeline) addHistory(q db.Querier, topic history.Topic, subject int64, title string, ref Ref) error {
	past, err := history.Of(q, topic, subject)
	for i, h := range past {
		if i > 0 && h.Kind == past[i-1].Kind && h.Text == past[i-1].Text {
			last := &t.Entries[len(t.Entries)-1]
			last.At = h.At
			last.Times++
		} else {
			t.Entries = append(t.Entries, Entry{h.At, h.Kind, title, Capital(h.Text), 1, ref})
		}
	}
	return err
}
