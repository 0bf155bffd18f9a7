package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/outbox/alert"
)

// abandonedAfter is how long a running server leaves an erasure to the command that began it.
const abandonedAfter = 5 * time.Minute

// errNotSearched is why a server cannot finish an erasure that has no complete plan.
var errNotSearched = errors.New("it stopped while it was searching, and the address is not kept")

// Resume finishes interrupted erasures, now and then every few minutes, until ctx ends. It tells the owner of any that
// it cannot finish. No harm is done if the command turns out to be still at work.
func (e Eraser) Resume(ctx context.Context) {
	ticker := time.NewTicker(abandonedAfter)
	defer ticker.Stop()
	for minAge := time.Duration(0); ; minAge = abandonedAfter {
		if err := e.resumeAll(ctx, minAge); err != nil && ctx.Err() == nil {
			e.Log.Error("cannot resume erasures", "error", err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (e Eraser) resumeAll(ctx context.Context, minAge time.Duration) error {
	unfinished, err := db.All(e.DB.Read(ctx), erasureFields, selectErasures)
	if err != nil {
		return db.Wrap(err, "list the unfinished erasures")
	}
	for _, u := range unfinished {
		if e.DB.Now().Sub(u.since).Abs() < minAge {
			continue
		}
		if err := e.resume(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

func (e Eraser) resume(ctx context.Context, u erasure) error {
	if !u.searched {
		return e.tellOwner(ctx, u, errNotSearched)
	}
	erased, err := e.finish(ctx, u)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return e.tellOwner(ctx, u, err)
	}
	e.Log.Info("finished an interrupted erasure", "sales", erased.Sales, "log_emptied", erased.LogEmptied)
	return nil
}

func (e Eraser) tellOwner(ctx context.Context, u erasure, cause error) error {
	e.Log.Warn("an erasure is unfinished; run `paidonce erase` again", "since", u.since, "cause", cause)
	text := fmt.Sprintf("Run paidonce erase again with the address that you gave it on %s. It did not finish: %v.",
		u.since.Format("2 Jan 2006 at 15:04 MST"), cause)
	return e.DB.Write(ctx, func(tx *db.Tx) error {
		stillOpen, err := db.Value[bool](tx, `SELECT EXISTS (SELECT 1 FROM unfinished_erasures WHERE run = ?)`, u.run)
		if err != nil || !stillOpen {
			return db.Wrap(err, "look for an unfinished erasure")
		}
		return e.Alerts.Raise(tx, alert.Alert{Kind: alert.Erasure, About: u.address, Text: text, ShowAt: tx.Now, MailAt: tx.Now})
	})
}
