package retention

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"paidonce/internal/benefit/credit"
	"paidonce/internal/benefit/license"
	"paidonce/internal/billing"
	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/owner/search"
)

// Erased is what an erasure did.
type Erased struct {
	Sales    int `json:"sales"` // orders, subscriptions and unmatched payments
	Payloads int `json:"payloads"`
	// LogEmptied is false if another program, such as Litestream, holds on to the
	// write-ahead log. Old pages then stay in the files until they are overwritten.
	LogEmptied bool `json:"log_emptied"`
	// Resumed is true if an earlier erasure of the address had been interrupted.
	Resumed bool `json:"resumed"`
}

const erasedNote = "The details of this were erased with the buyer's."

// Eraser removes buyers' details.
type Eraser struct {
	DB     *db.DB
	Path   string // of the database's file
	Ledger *ledger.Ledger
	Jobs   job.Table
	Alerts alert.Board
	Log    *slog.Logger
}

// Erase removes a person's details from the database and from the bytes of its
// files, and keeps the amounts. It works beside a server. If it is interrupted at any point, a repeat finishes it.
func (e Eraser) Erase(ctx context.Context, address Address) (Erased, error) {
	var resumed bool
	err := e.DB.Write(ctx, func(tx *db.Tx) (err error) {
		// The address is marked first, so that events that arrive during the search do not store it again.
		if err := ledger.EraseAddress(tx, string(address)); err != nil {
			return err
		}
		resumed, err = begin(tx, address)
		return err
	})
	if err != nil {
		return Erased{}, err
	}
	erased, err := e.searchAndErase(ctx, address)
	if err != nil {
		return Erased{}, fmt.Errorf("the erasure is unfinished, so run it again: %w", err)
	}
	erased.Resumed = resumed
	return erased, nil
}

func (e Eraser) searchAndErase(ctx context.Context, address Address) (Erased, error) {
	p, err := find(e.DB.Read(ctx), address)
	if err != nil {
		return Erased{}, fmt.Errorf("search the database: %w", err)
	}
	// Erasing removes the very data that the search follows, so all that it found is on disk before any of it goes.
	var planned erasure
	err = e.DB.Write(ctx, func(tx *db.Tx) (err error) {
		planned, err = savePlan(tx, p)
		if err != nil {
			return err
		}
		return errors.Join(billing.Erase(tx, string(address)), credit.Erase(tx, string(address)))
	})
	if err != nil {
		return Erased{}, err
	}
	return e.finish(ctx, planned)
}

// finish does all of an erasure that follows its search. It needs no address, and each step can be repeated.
func (e Eraser) finish(ctx context.Context, u erasure) (Erased, error) {
	if err := e.carryOut(ctx, &u.plan); err != nil {
		return Erased{}, err
	}
	if err := search.DropOutdated(ctx, e.DB); err != nil {
		return Erased{}, fmt.Errorf("clear the search index: %w", err)
	}
	// The plan ties the address's digest to orders, so it goes before the files are cleaned.
	if err := e.DB.Write(ctx, u.forgetPlan); err != nil {
		return Erased{}, err
	}
	if err := scrub(ctx, e.DB); err != nil {
		return Erased{}, fmt.Errorf("clear the file's unused space: %w", err)
	}
	emptied, err := emptyLog(ctx, e.Path)
	if err != nil {
		return Erased{}, err
	}
	if err := e.DB.Write(ctx, u.end); err != nil {
		return Erased{}, err
	}
	payloads := len(u.plan.OwnEvents) + len(u.plan.OtherEvents)
	return Erased{Sales: len(u.plan.Sales), Payloads: payloads, LogEmptied: emptied}, nil
}

func (e Eraser) carryOut(ctx context.Context, p *plan) error {
	if err := inBatches(ctx, e.DB, p.IDs, ledger.EraseID); err != nil {
		return err
	}
	if err := inBatches(ctx, e.DB, p.OwnEvents, p.eraseOwnEvent); err != nil {
		return err
	}
	if err := inBatches(ctx, e.DB, p.OtherEvents, erasePayload); err != nil {
		return err
	}
	p.Sales = union(p.Sales)
	if err := inBatches(ctx, e.DB, p.Sales, e.eraseSale); err != nil {
		return err
	}
	return e.blankNotes(ctx, p.Notes)
}

func (e Eraser) blankNotes(ctx context.Context, n notes) error {
	blankHistory := func(tx *db.Tx, seq int64) error { return history.Blank(tx, seq, erasedNote) }
	blankAlert := func(tx *db.Tx, id alert.ID) error { return alert.Blank(tx, id, erasedNote) }
	blankJob := func(tx *db.Tx, name string) error {
		key, err := job.ParseKey(name)
		if err != nil {
			return err
		}
		return job.BlankErrors(tx, key, erasedNote)
	}
	return errors.Join(
		inBatches(ctx, e.DB, n.History, blankHistory),
		inBatches(ctx, e.DB, n.Alerts, blankAlert),
		inBatches(ctx, e.DB, n.Devices, license.EraseName),
		inBatches(ctx, e.DB, n.Jobs, blankJob))
}

// eraseOwnEvent erases an event of the person's own, and adds its sale to the plan: the event's job may have made
// that sale since the search.
func (p *plan) eraseOwnEvent(tx *db.Tx, seq int64) error {
	e, err := inbox.At(tx, seq)
	if err != nil {
		return err
	}
	if e.Sale != 0 {
		p.Sales = append(p.Sales, e.Sale)
	}
	return errors.Join(ledger.EraseID(tx, e.Object), eraseFailures(tx, e.Job()), erasePayload(tx, seq))
}

// erasePayload deletes a payload, or redacts it if a job still needs it.
func erasePayload(tx *db.Tx, seq int64) error {
	e, err := inbox.At(tx, seq)
	if err != nil {
		return err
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
	if err := license.Erase(tx, sale); err != nil {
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
