package ledger

import (
	"time"

	"paidonce/internal/job"
	"paidonce/internal/outbox"
)

// trialWait is the longest that a receipt waits for its subscription, whose event normally comes within seconds.
const trialWait = 5 * time.Minute

// timeReceipt lets the receipt of a subscription that began with nothing to pay
// wait for the subscription itself. Only that tells of the trial and the first charge.
func (c *change) timeReceipt() error {
	o := c.after.order
	if o == nil || o.Total.Amount > 0 || c.sale.Links().Begins == "" {
		return nil
	}
	if c.after.subscription == nil {
		for i := range c.mails {
			if c.mails[i].Kind == outbox.Receipt {
				c.mails[i].delay = trialWait
			}
		}
		return nil
	}
	if c.before.order == nil || c.before.subscription != nil {
		return nil
	}
	mails, err := outbox.MailsOf(c.tx, c.sale.seq)
	if err != nil {
		return err
	}
	for _, m := range mails {
		if m.Kind != outbox.Receipt || m.State != outbox.Owed {
			continue
		}
		if err := job.Add(c.tx, m.Job(), c.tx.Now); err != nil {
			return err
		}
	}
	return nil
}
