package inbox

import (
	"errors"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// Job describes the job that takes an event through the ledger.
func (p *Processor) Job() job.Descriptor {
	d := job.Descriptor{
		Kind:       job.Event,
		Title:      "Handling an event from Stripe",
		StuckTitle: "An event from Stripe could not be handled",
		Run:        p.run,
		// One transaction's worth of events is made ready while another is written.
		Slots:  2 * db.MaxBatch,
		Refill: db.MaxBatch,
		// Reading many small payloads in one query costs a fraction of reading each by itself.
		Preload: `(SELECT body FROM payloads WHERE event = subject AND length(body) <= 8192)`,
		About:   aboutEvent,
		GiveUp:  giveUpEvent,
		Erase:   erasePayloads,
	}
	if p.Stripe != nil {
		// Enough that the rate limit sets the pace, even when Stripe takes a second to answer.
		d.UrgentSlots = min(db.MaxBatch, 8+2*p.Stripe.PerSecond)
		// Renewals that come from pages wait only for the disk, so many must share each commit.
		d.Slots, d.Refill = max(d.UrgentSlots, db.MaxBatch/2), 1
		p.invoices = newReadAhead(stripe.KindInvoice, p.Stripe, p.Log)
		p.payments = newReadAhead(stripe.KindInvoicePayment, p.Stripe, p.Log)
	}
	return d
}

func aboutEvent(q db.Querier, seq int64) (job.About, error) {
	e, err := At(q, seq)
	if err != nil {
		return job.About{}, err
	}
	// An event joins its sale only when it is done, but another may have brought its object.
	sale, err := ledger.SaleOf(q, e.Object)
	if errors.Is(err, db.ErrNotFound) {
		err = nil
	}
	return job.About{Sale: sale, Event: string(e.ID)}, err
}

func giveUpEvent(tx *db.Tx, j job.Job) error {
	if j.Attempts == 0 {
		return job.ErrUntried
	}
	// An event that has an outcome was being replayed, and is as done as it was before.
	err := tx.Exec(`UPDATE events SET state = iif(outcome = '', 'ignored', 'done'), ignored_for = iif(outcome = '', ?, NULL),
		sale = coalesce(sale, (SELECT sale FROM sale_ids WHERE sale_ids.id = events.object)) WHERE seq = ?`, GivenUp, j.Subject)
	return db.Wrap(err, "give up event %d", j.Subject)
}

func erasePayloads(tx *db.Tx, sale int64) ([]int64, error) {
	events, err := db.All(tx, db.Self[int64], `SELECT seq FROM events WHERE sale = ?`, sale)
	if err != nil {
		return nil, db.Wrap(err, "list the events of sale %d", sale)
	}
	for _, seq := range events {
		if err := DeletePayload(tx, seq); err != nil {
			return nil, err
		}
	}
	return events, nil
}
