package outbox

import (
	"paidonce/internal/db"
	"paidonce/internal/job"
)

// Hurry makes the callbacks and mails that a sale still owes urgent, because its buyer is waiting.
func (o Outbox) Hurry(tx *db.Tx, sale int64) error {
	if o.Callbacks {
		if err := job.HurryLanes(tx, Lane(OrderPaid, sale), Lane(SubscriptionChanged, sale)); err != nil {
			return err
		}
	}
	if len(o.Mails) == 0 {
		return nil
	}
	owed, err := db.All(tx, db.Self[int64], `SELECT seq FROM mails WHERE sale = ? AND state = 'owed'`, sale)
	if err != nil {
		return db.Wrap(err, "list the mails that sale %d owes", sale)
	}
	for _, seq := range owed {
		if err := job.Hurry(tx, job.Key{Kind: job.Mail, Subject: seq}); err != nil {
			return err
		}
	}
	return nil
}
