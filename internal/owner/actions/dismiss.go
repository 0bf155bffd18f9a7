package actions

import (
	"context"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/outbox/alert"
)

// Dismiss takes an alert off the list. If the alert is about a job, the job is still retried.
func (a Actions) Dismiss(ctx context.Context, id alert.ID) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		dismissed, err := alert.Get(tx, id)
		if err != nil {
			return Result{}, err
		}
		name, err := a.nameAlert(tx, dismissed)
		if err != nil {
			return Result{}, err
		}
		wasOpen, err := alert.Dismiss(tx, id)
		if err != nil || !wasOpen {
			return Result{Text: "The alert " + name + " was already gone."}, err
		}
		result := Result{Changed: true, Text: "Dismissed " + name + ".", Dismissed: id}
		return result, noteOnAlert(tx, dismissed, "dismissed")
	})
}

// Restore undoes Dismiss, unless the alert's cause has gone in the meantime.
func (a Actions) Restore(ctx context.Context, id alert.ID) (Result, error) {
	return a.write(ctx, func(tx *db.Tx) (Result, error) {
		restored, err := alert.Get(tx, id)
		if err != nil {
			return Result{}, err
		}
		name, err := a.nameAlert(tx, restored)
		if err != nil {
			return Result{}, err
		}
		wasDismissed, err := alert.Restore(tx, id)
		if err != nil {
			return Result{}, err
		}
		if err := a.resolveIfOver(tx, restored); err != nil {
			return Result{}, err
		}
		isOpen, err := alert.IsOpen(tx, id)
		if err != nil || !isOpen {
			return Result{Text: "The alert " + name + " no longer applies."}, err
		}
		result := Result{Changed: wasDismissed, Text: "Brought back " + name + "."}
		if !wasDismissed {
			return result, nil
		}
		return result, noteOnAlert(tx, restored, "brought back")
	})
}

// resolveIfOver makes up for the time in which an alert was dismissed, as only open alerts get resolved.
func (a Actions) resolveIfOver(tx *db.Tx, restored alert.Alert) error {
	if key, ok := restored.Job(); ok {
		j, err := db.Maybe(job.Get(tx, key))
		if err != nil || j != nil {
			return err
		}
		return alert.ResolveJob(tx, key)
	}
	if restored.Sale == 0 {
		return nil
	}
	return a.Ledger.Review(tx, restored.Sale)
}

// noteOnAlert records what the owner did to an alert, in the timeline of what it is about.
func noteOnAlert(tx *db.Tx, about alert.Alert, did string) error {
	if about.Sale != 0 {
		return history.Add(tx, history.Sale, about.Sale, history.Action, "The owner "+did+" this alert: "+about.Text)
	}
	if key, ok := about.Job(); ok {
		return key.Note(tx, history.Action, "The owner "+did+" the alert about this.")
	}
	return nil
}
