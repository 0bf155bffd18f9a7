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
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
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

// Eraser removes buyers' details.
type Eraser struct {
	DB     *db.DB
	Path   string // of the database's file
	Ledger *ledger.Ledger
	Jobs   job.Table
}

// Erase removes a person's details from the database and from the bytes of its
// files, and keeps the amounts. It works beside a server, and can be repeated.
func (e Eraser) Erase(ctx context.Context, address Address) (Erased, error) {
	// Mark the address as erased first, so that events that arrive during the search do not store it again.
	if err := e.DB.Write(ctx, func(tx *db.Tx) error { return ledger.EraseAddress(tx, string(address)) }); err != nil {
		return Erased{}, err
	}
	p, err := find(e.DB.Read(ctx), address)
	if err != nil {
		return Erased{}, fmt.Errorf("search the database: %w", err)
	}
	// This step ignores cancellation. It removes the data that the search relies on, so a second run might not
	// find what an interrupted one had left.
	if err := e.erasePerson(context.WithoutCancel(ctx), p); err != nil {
		return Erased{}, fmt.Errorf("the erasure is unfinished, so run it again: %w", err)
	}
	if err := scrub(ctx, e.DB); err != nil {
		return Erased{}, fmt.Errorf("the file may still hold traces, so run it again: %w", err)
	}
	emptied, err := emptyLog(ctx, e.Path)
	return Erased{Sales: len(p.sales), Payloads: len(p.events), LogEmptied: emptied}, err
}

func (e Eraser) erasePerson(ctx context.Context, p *person) error {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(p.objects)), maps.Keys(p.customers))
	if err := inBatches(ctx, e.DB, ids, ledger.EraseID); err != nil {
		return err
	}
	if err := inBatches(ctx, e.DB, p.events, p.eraseEvent); err != nil {
		return err
	}
	err := inBatches(ctx, e.DB, slices.Sorted(maps.Keys(p.sales)), e.eraseSale)
	if err != nil {
		return err
	}
	if err := inBatches(ctx, e.DB, p.notes, func(tx *db.Tx, blank note) error { return blank(tx) }); err != nil {
		return err
	}
	return e.DB.Write(ctx, func(tx *db.Tx) error { return billing.Erase(tx, string(p.address)) })
}

// eraseEvent deletes a payload, or redacts it if a job still needs it.
func (p *person) eraseEvent(tx *db.Tx, found event) error {
	e, err := inbox.At(tx, found.seq) // its job may have finished since the search
	if err != nil {
		return err
	}
	if found.ownSale {
		if e.Sale != 0 {
			p.sales[e.Sale] = true
		}
		if err := errors.Join(ledger.EraseID(tx, e.Object), eraseFailures(tx, e.Job())); err != nil {
			return err
		}
	}
	if e.State == inbox.Done || e.State == inbox.Ignored {
		return inbox.DeletePayload(tx, e.Seq)
	}
	body, err := inbox.Payload(tx, e.Seq)
	if err != nil {
		return err
	}
	body, err = redact(body)
	if err != nil {
		return fmt.Errorf("redact %s: %w", e.ID, err)
	}
	return inbox.SetPayload(tx, e.Seq, inbox.Pack(body))
}

func (e Eraser) eraseSale(tx *db.Tx, sale int64) error {
	sale, err := ledger.Surviving(tx, sale) // it may have been joined to another since the search
	if err != nil {
		return err
	}
	if err := e.Ledger.Erase(tx, sale); err != nil {
		return err
	}
	for _, kind := range e.Jobs {
		if kind.Erase == nil {
			continue
		}
		subjects, err := kind.Erase(tx, sale)
		if err != nil {
			return err
		}
		for _, subject := range subjects {
			if err := eraseFailures(tx, job.Key{Kind: kind.Kind, Subject: subject}); err != nil {
				return err
			}
		}
	}
	return nil
}

// eraseFailures blanks the errors of a job, because the other side's answer may
// have quoted any of what it was sent.
func eraseFailures(tx *db.Tx, key job.Key) error {
	const alertText = "A job has failed. " + erasedNote
	return errors.Join(
		job.BlankErrors(tx, key, erasedNote),
		alert.Blank(tx, alert.Failing.For(key.String()), alertText),
		alert.Blank(tx, alert.Dead.For(key.String()), alertText))
}
