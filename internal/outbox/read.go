package outbox

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/db"
	"paidonce/internal/job"
)

// Message is what the shop's app acts on. Its JSON is a callback's body.
type Message struct {
	ID        string         `json:"id"`
	Type      MessageType    `json:"type"`
	Timestamp time.Time      `json:"timestamp"`
	Livemode  bool           `json:"livemode"`
	Data      jsontext.Value `json:"data"`

	Seq      int64 `json:"-"`
	Sale     int64 `json:"-"`
	Callback State `json:"-"`
}

// Job names the job that delivers the message.
func (m Message) Job() job.Key { return job.Key{Kind: job.Callback, Subject: m.Seq} }

const selectMessages = `SELECT id, type, created_ms, data ->> 'livemode', data, seq, sale, callback FROM messages`

func messageFields(m *Message) []any {
	return []any{&m.ID, &m.Type, db.Time(&m.Timestamp), &m.Livemode, (*[]byte)(&m.Data), &m.Seq, &m.Sale, &m.Callback}
}

// GetMessage returns a message by its ID, or db.ErrNotFound.
func GetMessage(q db.Querier, id string) (Message, error) {
	return db.One(q, messageFields, selectMessages+` WHERE id = ?`, id)
}

// MessageAt returns a message by its seq, or db.ErrNotFound.
func MessageAt(q db.Querier, seq int64) (Message, error) {
	return db.One(q, messageFields, selectMessages+` WHERE seq = ?`, seq)
}

// MessageFilter selects messages. Its zero value is all of them, oldest first.
type MessageFilter struct {
	Type        MessageType
	Sale        int64
	Callback    State // Owed or Dismissed
	NewestFirst bool
}

// Messages returns a page of messages, or db.ErrNotFound if page.After names none.
func Messages(q db.Querier, f MessageFilter, page db.Page) (db.List[Message], error) {
	var where db.Where
	where.Equal("type", string(f.Type))
	if f.Sale != 0 {
		where.Add("sale = ?", f.Sale)
	}
	from, key := selectMessages, "seq"
	switch f.Callback {
	case Owed: // in the order of their jobs, so that a page reads only its part of a backlog
		from, key = from+` JOIN jobs ON kind = 'callback' AND subject = seq`, "subject"
	case Dismissed:
		where.Add("callback = 'dismissed'")
	}
	beyond, order := key+" > ?", key
	if f.NewestFirst {
		beyond, order = key+" < ?", key+" DESC"
	}
	if page.After != "" {
		last, err := GetMessage(q, page.After)
		if err != nil {
			return db.List[Message]{}, err
		}
		where.Add(beyond, last.Seq)
	}
	return db.Paged(q, messageFields, from, where, order, page)
}

const selectMails = `SELECT seq, id, kind, coalesce(sale, 0), amount, created_ms, state FROM mails`

func mailFields(m *Mail) []any {
	return []any{&m.Seq, &m.ID, &m.Kind, &m.Sale, &m.Amount, db.Time(&m.CreatedAt), &m.State}
}

// MailAt returns a mail by its seq, or db.ErrNotFound.
func MailAt(q db.Querier, seq int64) (Mail, error) {
	return db.One(q, mailFields, selectMails+` WHERE seq = ?`, seq)
}

// MailsOf returns the mails about a sale, oldest first.
func MailsOf(q db.Querier, sale int64) ([]Mail, error) {
	return db.All(q, mailFields, selectMails+` WHERE sale = ? ORDER BY seq`, sale)
}
