package mail

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/shop"
	"paidonce/internal/text"
)

const (
	maxListed   = 20  // alerts in one digest; the rest are counted
	digestGap   = 30  // times PAIDONCE_RETRY_BASE, between two digests
	gatherBatch = 500 // alerts in one transaction
	// A new digest is scheduled this far ahead, and is moved to now once all its alerts have been added. If the
	// server crashes in between, the digest still goes out with the alerts that it has.
	gatherTime = time.Minute
)

// digest gathers the alerts that are due to be mailed into one mail to the
// owner, and queues itself for the next.
func (m *Mailer) digest(ctx context.Context, j job.Job, finish job.Finish) error {
	q, now := m.DB.Read(ctx), m.DB.Now()
	last, notBefore, err := m.lastDigest(q, now)
	if err != nil {
		return fmt.Errorf("read the last digest: %w", err)
	}
	var digest outbox.Mail
	if !now.Before(notBefore) {
		digest, err = m.gather(ctx, now, last)
		if err != nil {
			return fmt.Errorf("gather alerts: %w", err)
		}
	}
	return finish(func(tx *db.Tx) error {
		sending, err := db.Maybe(job.Get(tx, digest.Job()))
		if err != nil {
			return err
		}
		if sending != nil {
			// The digest is complete, so it can be sent now.
			if err := job.Add(tx, digest.Job(), tx.Now); err != nil {
				return err
			}
		}
		next, err := alert.NextMailTime(tx)
		if err != nil || next.IsZero() {
			return err
		}
		at := next.Add(m.Alerts.Gather)
		if at.Before(notBefore) {
			at = notBefore
		}
		return job.Add(tx, j.Key, at)
	})
}

// lastDigest returns the latest digest's seq, or 0, and the earliest time for the next one. No new digest is made
// while the latest is still being retried, so after a mail outage the owner gets two digests and not hundreds.
func (m *Mailer) lastDigest(q db.Querier, now time.Time) (seq int64, notBefore time.Time, err error) {
	last, err := db.One(q, func(d *outbox.Mail) []any { return []any{&d.Seq, &d.Kind, db.Time(&d.CreatedAt)} },
		`SELECT seq, kind, created_ms FROM mails WHERE sale IS NULL ORDER BY seq DESC LIMIT 1`)
	if errors.Is(err, db.ErrNotFound) {
		return 0, time.Time{}, nil
	}
	if err != nil {
		return 0, time.Time{}, err
	}
	gap := digestGap * m.Config.RetryBase
	sending, err := job.Get(q, last.Job())
	switch {
	case err == nil && sending.State != job.Dead:
		return last.Seq, now.Add(gap), nil
	case err != nil && !errors.Is(err, db.ErrNotFound):
		return 0, time.Time{}, err
	}
	return last.Seq, last.CreatedAt.Add(gap), nil
}

// gather puts every alert that is due into a new digest, a batch at a time. The
// digest's Seq is 0 if there was none.
func (m *Mailer) gather(ctx context.Context, now time.Time, last int64) (outbox.Mail, error) {
	digest := outbox.Mail{Kind: outbox.Digest}
	for taken := int64(gatherBatch); taken == gatherBatch; {
		queued := digest.Seq != 0
		err := m.DB.Write(ctx, func(tx *db.Tx) (err error) {
			taken = 0
			if !queued {
				digest.Seq, err = m.queueDigest(tx, now, last)
				if digest.Seq == 0 {
					return err
				}
			}
			taken, err = alert.PutInDigest(tx, digest.Seq, now, gatherBatch)
			return err
		})
		if err != nil {
			return outbox.Mail{}, err
		}
	}
	return digest, nil
}

// queueDigest records a new digest and returns its seq, or 0 if no alert is due. The Message-ID is a hash of the
// first alerts. A restored database therefore sends the same ID again, by which a repeat can be told.
func (m *Mailer) queueDigest(tx *db.Tx, now time.Time, last int64) (int64, error) {
	names, err := alert.DueNames(tx, now, gatherBatch)
	if len(names) == 0 {
		return 0, err
	}
	hash := sha256.Sum256([]byte(strings.Join(names, "\n")))
	digest := outbox.Mail{ID: fmt.Sprintf("%s.%x", outbox.Digest, hash[:12]), Kind: outbox.Digest}
	seq, err := m.Outbox.Mail(tx, digest, now.Add(gatherTime))
	if seq != 0 || err != nil {
		return seq, err
	}
	// The same alerts were raised again, and a mail client would drop a repeated ID.
	digest.ID += fmt.Sprint(".", last)
	return m.Outbox.Mail(tx, digest, now.Add(gatherTime))
}

func (m *Mailer) writeDigest(q db.Querier, seq int64) (Letter, error) {
	d, err := m.describeDigest(q, seq)
	if err != nil {
		return Letter{}, fmt.Errorf("read the digest's alerts: %w", err)
	}
	var to string
	if owner := m.Config.OwnerEmail; owner != nil {
		to = owner.Address
	}
	return m.templates.render(outbox.Digest, to, d)
}

func (m *Mailer) describeDigest(q db.Querier, seq int64) (data, error) {
	state, err := shop.ReadState(q)
	if err != nil {
		return data{}, err
	}
	d := data{Shop: m.shopName(), Test: state.Mode == shop.Test}
	if public := m.Config.PublicURL; public != "" {
		d.AdminURL = public + "/admin"
	}
	alerts, err := alert.OfMail(q, seq, maxListed)
	if err != nil {
		return data{}, err
	}
	for _, a := range alerts {
		entry := alertEntry{Title: a.Kind.Title(), Text: text.Line(a.Text)}
		entry.Order, err = m.orderBehind(q, a)
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return data{}, err
		}
		if entry.Order != "" && d.AdminURL != "" {
			entry.URL = d.AdminURL + "/orders/" + url.PathEscape(string(entry.Order))
		}
		d.Alerts = append(d.Alerts, entry)
	}
	d.Count, err = alert.CountInDigest(q, seq)
	d.More = d.Count - len(d.Alerts)
	return d, err
}

// orderBehind returns the order that an alert or its job concerns, or db.ErrNotFound.
func (m *Mailer) orderBehind(q db.Querier, a alert.Alert) (ledger.OrderID, error) {
	sale := a.Sale
	if key, ok := a.Job(); ok {
		about, err := m.Jobs.About(q, key)
		if err != nil {
			return "", err
		}
		sale = about.Sale
	}
	order, err := ledger.OrderOf(q, sale)
	return order.ID, err
}
