package retention

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"paidonce/internal/billing"
	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/shop"
)

// Erased is what an erasure did.
type Erased struct {
	Sales    int `json:"sales"` // orders, subscriptions and unmatched payments
	Payloads int `json:"payloads"`
	// LogEmptied is false if another program, such as Litestream, holds on to the
	// write-ahead log. Old pages then stay in the files until they are overwritten.
	LogEmptied bool `json:"log_emptied"`
}

const erasedNote = "The details of this were erased with the buyer's."

// Erase removes a person's details from the database and from the bytes of its
// files, and keeps the amounts. It works beside a server, and can be repeated.
func Erase(ctx context.Context, s *shop.Shop, address Address) (Erased, error) {
	// This comes first, for the events that arrive during the search.
	if err := s.DB.Write(ctx, func(tx *db.Tx) error { return ledger.EraseAddress(tx, string(address)) }); err != nil {
		return Erased{}, err
	}
	p, err := find(s.DB.Read(ctx), address)
	if err != nil {
		return Erased{}, fmt.Errorf("search the database: %w", err)
	}
	// It is not interrupted, since it removes the clues that a second search would need.
	if err := p.erase(context.WithoutCancel(ctx), s); err != nil {
		return Erased{}, fmt.Errorf("the erasure is unfinished, so run it again: %w", err)
	}
	if err := scrub(ctx, s.DB); err != nil {
		return Erased{}, fmt.Errorf("the file may still hold traces, so run it again: %w", err)
	}
	emptied, err := emptyLog(ctx, s.Config.DB)
	return Erased{Sales: len(p.sales), Payloads: len(p.events), LogEmptied: emptied}, err
}

func (p *person) erase(ctx context.Context, s *shop.Shop) error {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(p.objects)), maps.Keys(p.customers))
	if err := inBatches(ctx, s.DB, ids, ledger.EraseID); err != nil {
		return err
	}
	if err := inBatches(ctx, s.DB, p.events, p.eraseEvent); err != nil {
		return err
	}
	err := inBatches(ctx, s.DB, slices.Sorted(maps.Keys(p.sales)), func(tx *db.Tx, sale int64) error { return eraseSale(tx, s.Ledger, sale) })
	if err != nil {
		return err
	}
	if err := inBatches(ctx, s.DB, p.notes, func(tx *db.Tx, n note) error { return tx.Exec(n.blank, erasedNote, n.key) }); err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error { return billing.Erase(tx, string(p.address)) })
}

// eraseEvent deletes a payload, or redacts it if a job still needs it.
func (p *person) eraseEvent(tx *db.Tx, found event) error {
	e, err := inbox.At(tx, found.seq) // its job may have finished since the search
	if err != nil {
		return err
	}
	if found.theirs {
		if e.Sale != 0 {
			p.sales[e.Sale] = true
		}
		if err := errors.Join(ledger.EraseID(tx, e.Object), eraseFailures(tx, e.Job())); err != nil {
			return err
		}
	}
	if e.State == inbox.Done || e.State == inbox.Ignored {
		return tx.Exec(`DELETE FROM payloads WHERE event = ?`, e.Seq)
	}
	body, err := inbox.Payload(tx, e.Seq)
	if err != nil {
		return err
	}
	if body, err = redact(body); err != nil {
		return fmt.Errorf("redact %s: %w", e.ID, err)
	}
	return inbox.SetPayload(tx, e.Seq, inbox.Pack(body))
}

func eraseSale(tx *db.Tx, l *ledger.Ledger, sale int64) error {
	// It may have been joined to another since the search.
	joined, err := db.Value[int64](tx, `SELECT coalesce(facts ->> 'joined', 0) FROM sales WHERE seq = ?`, sale)
	if err != nil {
		return err
	} else if joined != 0 {
		return eraseSale(tx, l, joined)
	}
	if err := l.Erase(tx, sale); err != nil {
		return err
	}
	err = tx.Exec(`DELETE FROM payloads WHERE event IN (SELECT seq FROM events WHERE sale = ? AND state = 'done')`, sale)
	if err != nil {
		return err
	}
	jobs, err := db.All(tx, func(k *job.Key) []any { return []any{&k.Kind, &k.Subject} },
		`SELECT 'callback', seq FROM messages WHERE sale = ?1 UNION ALL SELECT 'mail', seq FROM mails WHERE sale = ?1`, sale)
	if err != nil {
		return err
	}
	for _, key := range jobs {
		if err := eraseFailures(tx, key); err != nil {
			return err
		}
	}
	return nil
}

// eraseFailures blanks the errors of a job: the other side's answer may have
// quoted any of what it was sent.
func eraseFailures(tx *db.Tx, key job.Key) error {
	return errors.Join(
		tx.Exec(`UPDATE history SET text = ? WHERE topic = ? AND subject = ? AND kind = ?`, erasedNote, key.Kind, key.Subject, history.Failed),
		tx.Exec(`UPDATE jobs SET last_error = ? WHERE kind = ? AND subject = ? AND last_error <> ''`, erasedNote, key.Kind, key.Subject),
		tx.Exec(`UPDATE alerts SET text = ? WHERE id IN (?, ?)`, "A job has failed. "+erasedNote, alert.Failing.For(key.String()), alert.Dead.For(key.String())))
}
