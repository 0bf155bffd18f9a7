// Gosqlite is the usual hand-written receiver in Go: ConstructEvent, then the
// event's ID and the order in one durable SQLite transaction per event.
package main

import (
	"database/sql"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/stripe/stripe-go/v82"
	"github.com/stripe/stripe-go/v82/webhook"
	_ "modernc.org/sqlite"
)

const pragmas = "?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"

const schema = `
	CREATE TABLE events (id TEXT PRIMARY KEY) WITHOUT ROWID;
	CREATE TABLE orders (
		payment_intent TEXT PRIMARY KEY,
		reference TEXT NOT NULL,
		amount INTEGER NOT NULL,
		currency TEXT NOT NULL,
		email TEXT
	) WITHOUT ROWID`

type shop struct {
	secret                   string
	db                       *sql.DB
	insertEvent, insertOrder *sql.Stmt
}

func main() {
	s, err := openShop(os.Getenv("DATABASE_PATH"), os.Getenv("STRIPE_WEBHOOK_SECRET"))
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("POST /webhooks/stripe", func(w http.ResponseWriter, r *http.Request) {
		if err := s.receive(http.MaxBytesReader(w, r.Body, 1<<20), r.Header.Get("Stripe-Signature")); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(w, `{"received":true}`)
	})
	log.Fatal(http.ListenAndServe(os.Getenv("ADDR"), nil))
}

func openShop(path, secret string) (*shop, error) {
	db, err := sql.Open("sqlite", path+pragmas)
	if err != nil {
		return nil, err
	}
	// Writers queue in Go, which is far quicker than in SQLite's busy handler.
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(schema); err != nil {
		return nil, err
	}
	s := &shop{secret: secret, db: db}
	if s.insertEvent, err = db.Prepare(`INSERT INTO events VALUES (?) ON CONFLICT DO NOTHING`); err != nil {
		return nil, err
	}
	s.insertOrder, err = db.Prepare(`INSERT INTO orders VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`)
	return s, err
}

func (s *shop) receive(r io.Reader, signature string) error {
	body, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	event, err := webhook.ConstructEvent(body, signature, s.secret)
	if err != nil || event.Type != stripe.EventTypePaymentIntentSucceeded {
		return err
	}
	var payment stripe.PaymentIntent
	if err := json.Unmarshal(event.Data.Raw, &payment); err != nil {
		return err
	}
	return s.record(event.ID, &payment)
}

func (s *shop) record(eventID string, p *stripe.PaymentIntent) error {
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	result, err := tx.Stmt(s.insertEvent).Exec(eventID)
	if err != nil {
		return err
	}
	if inserted, err := result.RowsAffected(); err != nil || inserted == 0 {
		return err
	}
	if _, err := tx.Stmt(s.insertOrder).Exec(p.ID, p.Metadata["order_id"], p.Amount, string(p.Currency), p.ReceiptEmail); err != nil {
		return err
	}
	return tx.Commit()
}
