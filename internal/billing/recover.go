package billing

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// A database that is restored from a backup has forgotten the sales that were
// begun after the backup, and it cannot tell that it has. Stripe's idempotency
// key catches a repeat for only a day. So before a server first creates a
// session, or a PaymentIntent, it lists those made since the last one that the
// database knows of, and records any that paidonce created. That is usually one
// read per start, where searching before every write would be one per sale.

const (
	// sessionLife is the longest that a Checkout Session can be paid.
	sessionLife = 24 * time.Hour
	// lookBack is how far back a database that knows of no PaymentIntent of ours looks for them.
	lookBack = 30 * 24 * time.Hour
)

// recovery is how far this process has come in listing one kind of object.
type recovery struct {
	turn  *semaphore.Weighted // held while listing
	done  bool
	since time.Time
	after stripe.ID // so that a long listing goes on where a time-out stopped it
	found []object
}

// recoverForgotten records the objects under path that this database has
// forgotten. Once it has succeeded, it returns at once. It must come before any
// send, because the listing starts from the latest send that is recorded.
func (w *Writer) recoverForgotten(ctx context.Context, path string) error {
	stored, _ := w.recoveries.LoadOrStore(path, &recovery{turn: semaphore.NewWeighted(1)})
	r := stored.(*recovery)
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	if r.done {
		return nil
	}
	if err := w.listForgotten(ctx, path, r); err != nil {
		return err
	}
	if len(r.found) > 0 {
		err := w.DB.Write(ctx, func(tx *db.Tx) error { return w.recordForgotten(tx, r) })
		if err != nil {
			return err
		}
	}
	r.done, r.found = true, nil
	return nil
}

func (w *Writer) listForgotten(ctx context.Context, path string, r *recovery) (err error) {
	if r.since.IsZero() {
		if r.since, err = w.knownUntil(ctx, path); err != nil {
			return err
		}
	}
	query := url.Values{"created[gte]": {strconv.FormatInt(r.since.Add(-clockSkew).Unix(), 10)}}
	for {
		answers, next, err := w.Stripe.Page(ctx, path, query, r.after)
		if err != nil {
			return err
		}
		for _, answer := range answers {
			o, err := read(answer, nil)
			if err != nil {
				return err
			}
			if reference, digest := saleScope.marksOf(o); reference != "" && digest != "" && o.Status != stripe.Expired {
				r.found = append(r.found, object{ID: o.ID, Metadata: saleScope.marks(reference, digest)})
			}
		}
		if next == "" {
			return nil
		}
		r.after = next
	}
}

// knownUntil returns the time up to which the database knows every object under path that can still be paid.
func (w *Writer) knownUntil(ctx context.Context, path string) (time.Time, error) {
	now, prefix := w.DB.Now(), "pi_"
	if path == sessionsPath {
		prefix = "cs_"
	}
	last, err := lastSent(w.DB.Read(ctx), prefix)
	switch {
	case err != nil:
		return time.Time{}, err
	case path == sessionsPath:
		return latest(last, now.Add(-sessionLife)), nil
	case last.IsZero():
		return now.Add(-lookBack), nil
	}
	return last, nil
}

func (w *Writer) recordForgotten(tx *db.Tx, r *recovery) error {
	for _, o := range r.found {
		reference, digest := saleScope.marksOf(o)
		rec, err := load(tx, saleScope, reference)
		if err != nil {
			return err
		}
		if rec.state == created {
			continue // if that session has expired since, rereading it finds its successor
		}
		rec.state, rec.object, rec.digest = created, o.ID, digest
		rec.since, rec.sent = r.since, r.since
		if err := rec.save(tx); err != nil {
			return err
		}
	}
	return nil
}
