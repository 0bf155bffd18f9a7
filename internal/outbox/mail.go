package outbox

import (
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
)

// MailKind is what a mail is for. It also names the mail's templates.
type MailKind string

// The kinds of mail.
const (
	Receipt        MailKind = "receipt"
	BenefitsNotice MailKind = "late_benefits" // of what an order turned out to give after its receipt
	RefundNotice   MailKind = "refund"
	FailureNotice  MailKind = "payment_failed"
	ShippingNotice MailKind = "shipped"
	Purchases      MailKind = "purchases" // the answer to "Find my purchases"
	Digest         MailKind = "digest"    // to the owner
)

// BuyerMails lists the kinds that go to buyers.
var BuyerMails = []MailKind{Receipt, BenefitsNotice, RefundNotice, FailureNotice, ShippingNotice, Purchases}

// Mail is a mail that is or was owed. It is written when it is sent, from the
// order as it then is.
type Mail struct {
	Seq       int64
	ID        string // the Message-ID's local part
	Kind      MailKind
	Sale      int64 // 0 for a digest
	Amount    int64 // of a refund notice, in the order's currency
	CreatedAt time.Time
	State     State
}

// Job names the job that sends the mail.
func (m Mail) Job() job.Key {
	if m.Kind == Digest {
		return job.Key{Kind: job.OwnerMail, Subject: m.Seq}
	}
	return job.Key{Kind: job.Mail, Subject: m.Seq}
}

// Mail queues a mail to be sent at a time and returns its seq. It returns 0 if
// its kind is off or a mail with its ID was queued before.
func (o Outbox) Mail(tx *db.Tx, m Mail, at time.Time) (int64, error) {
	if !slices.Contains(o.Mails, m.Kind) {
		return 0, nil
	}
	var err error
	m.Seq, err = tx.Insert(`INSERT INTO mails (id, kind, sale, amount, created_ms, state)
		VALUES (?, ?, nullif(?, 0), ?, ?, 'owed')
		ON CONFLICT DO NOTHING`, m.ID, m.Kind, m.Sale, m.Amount, tx.Now.UnixMilli())
	if m.Seq == 0 {
		return 0, db.Wrap(err, "record mail %s", m.ID)
	}
	return m.Seq, job.Add(tx, m.Job(), at)
}

// SettleMail records how far a mail has come.
func SettleMail(tx *db.Tx, seq int64, state State) error {
	err := tx.Exec(`UPDATE mails SET state = ? WHERE seq = ?`, state, seq)
	return db.Wrap(err, "mark mail %d as %s", seq, state)
}

const selectMails = `SELECT seq, id, kind, coalesce(sale, 0), amount, created_ms, state FROM mails`

func mailFields(m *Mail) []any {
	return []any{&m.Seq, &m.ID, &m.Kind, &m.Sale, &m.Amount, db.Time(&m.CreatedAt), &m.State}
}

// MailAt returns a mail by its seq, or db.ErrNotFound.
func MailAt(q db.Querier, seq int64) (Mail, error) {
	m, err := db.One(q, mailFields, selectMails+` WHERE seq = ?`, seq)
	return m, db.Wrap(err, "read mail %d", seq)
}

// MailsOf returns the mails about a sale, oldest first.
func MailsOf(q db.Querier, sale int64) ([]Mail, error) {
	mails, err := db.All(q, mailFields, selectMails+` WHERE sale = ? ORDER BY seq`, sale)
	return mails, db.Wrap(err, "read the mails of sale %d", sale)
}
