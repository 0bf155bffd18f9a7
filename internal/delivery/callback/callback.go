// Package callback delivers messages to the shop's app, signed as Standard
// Webhooks. The jobs table keeps them in order and decides when to try again.
package callback

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/outbox"
)

const (
	// Slots is how many callbacks are under way at once, while the app answers.
	Slots = 16
	// urgentSlots is how many that buyers are waiting for can pass a backlog.
	urgentSlots = 8
	// SpareSlots is how many more there can be while it does not. One opens each stall and is free again by the
	// time-out, so they never run out.
	SpareSlots = int(timeout/stall) + 2

	stall = 500 * time.Millisecond
)

// Job describes the job that delivers a message to the shop's app.
func Job(d *db.DB, c *config.Config) (job.Descriptor, error) {
	descriptor := job.Descriptor{
		Kind:        job.Callback,
		Title:       "A callback to your shop's app",
		StuckTitle:  "Your shop’s app has not accepted a message",
		Slots:       Slots,
		UrgentSlots: urgentSlots,
		SpareSlots:  SpareSlots,
		Stall:       stall,
		Sends:       true,
		Forever:     true,
		About:       aboutMessage,
		GiveUp:      func(tx *db.Tx, j job.Job) error { return outbox.SettleMessage(tx, j.Subject, outbox.Dismissed) },
		Erase:       messagesOf,
	}
	if c.CallbackURL == nil {
		descriptor.MissingSetting = string(config.CallbackSwitch)
		return descriptor, nil
	}
	signer, err := webhooks.NewWebhook(string(c.CallbackSecret))
	if err != nil {
		return job.Descriptor{}, fmt.Errorf("PAIDONCE_CALLBACK_SECRET: %w", err)
	}
	descriptor.Run = (&sender{db: d, app: newApp(c.CallbackURL), signer: signer}).run
	return descriptor, nil
}

func aboutMessage(q db.Querier, seq int64) (job.About, error) {
	m, err := outbox.MessageAt(q, seq)
	about := job.About{Sale: m.Sale, Message: m.ID}
	if m.Type == outbox.OrderPaid {
		about.Consequence = "The buyer has paid and may have got nothing."
	}
	return about, err
}

// messagesOf only lists a sale's messages, because the ledger erases what they carry.
func messagesOf(tx *db.Tx, sale int64) (seqs []int64, err error) {
	messages, err := outbox.MessagesOf(tx, sale)
	for _, m := range messages {
		seqs = append(seqs, m.Seq)
	}
	return seqs, err
}

type sender struct {
	db     *db.DB
	app    *app
	signer *webhooks.Webhook
}

// run delivers one message. Only a 2xx answer accepts it.
func (s *sender) run(ctx context.Context, j job.Job, finish job.Finish) error {
	q := s.db.Read(ctx)
	m, err := outbox.MessageAt(q, j.Subject)
	if err != nil {
		return fmt.Errorf("read the message: %w", err)
	}
	// A message that goes out of turn may be the last that the app acts on, so it must be true today.
	sequel, err := outbox.SequelOf(q, m)
	if err != nil {
		return err
	}
	if sequel.Overtaken && sequel.Undone {
		return finish(func(tx *db.Tx) error { return outbox.SettleMessage(tx, j.Subject, outbox.Skipped) })
	}
	if sequel.Overtaken {
		m.Data, err = currentData(q, m)
		if err != nil {
			return err
		}
	}
	r, err := s.request(ctx, m)
	if err != nil {
		return err
	}
	a, err := s.app.ask(r)
	if err != nil {
		return err
	}
	if a.status/100 != 2 {
		return &job.Failure{Err: s.app.refusal(a, buyerDetails(m)...), RetryAfter: a.retryAfter()}
	}
	return finish(func(tx *db.Tx) error {
		if err := outbox.SettleMessage(tx, j.Subject, outbox.Sent); err != nil {
			return err
		}
		return j.Note(tx, history.Sent, fmt.Sprintf("Your app accepted it with %s.", a.statusLine()))
	})
}

func (s *sender) request(ctx context.Context, m outbox.Message) (*http.Request, error) {
	body, err := json.Marshal(m, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, fmt.Errorf("write the message: %w", err)
	}
	now := time.Now() // not the database's clock: the app compares it with its own
	signature, err := s.signer.Sign(m.ID, now, body)
	if err != nil {
		return nil, fmt.Errorf("sign the message: %w", err)
	}
	r, err := s.app.request(ctx, http.MethodPost, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set(webhooks.HeaderWebhookID, m.ID)
	r.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	r.Header.Set(webhooks.HeaderWebhookSignature, signature)
	return r, nil
}

// buyerDetails returns what an app's error page might repeat of the buyer,
// other than their mail address.
func buyerDetails(m outbox.Message) []string {
	var buyer struct {
		Name     string `json:"name"`
		Shipping struct {
			Name    string `json:"name"`
			Phone   string `json:"phone"`
			Address struct {
				Line1 string `json:"line1"`
			} `json:"address"`
		} `json:"shipping"`
	}
	_ = json.Unmarshal(m.Data, &buyer, jsontext.AllowInvalidUTF8(true)) // the ledger wrote it
	return []string{buyer.Name, buyer.Shipping.Name, buyer.Shipping.Phone, buyer.Shipping.Address.Line1}
}

// Check reports whether the callback URL, which must be set, answers at all. It
// sends a HEAD request and no message. An app that routes only POST may well
// say 404 or 405 to that, so only answers that a POST would get too are errors.
func Check(ctx context.Context, c *config.Config) error {
	app := newApp(c.CallbackURL)
	defer app.client.CloseIdleConnections()
	r, err := app.request(ctx, http.MethodHead, nil)
	if err != nil {
		return err
	}
	a, err := app.ask(r)
	if err != nil {
		return err
	}
	switch a.status {
	case http.StatusMovedPermanently, http.StatusPermanentRedirect,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return app.refusal(a)
	}
	return nil
}
