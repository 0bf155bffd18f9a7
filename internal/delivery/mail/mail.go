// Package mail writes and sends the mails that the outbox owes: receipts and
// notices to buyers, and digests of alerts to the owner.
package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"sync"

	gomail "github.com/wneessen/go-mail"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/text"
)

// Mailer writes mails, and runs the jobs that gather and send them.
type Mailer struct {
	DB     *db.DB
	Config *config.Config
	Outbox outbox.Outbox
	Alerts alert.Board
	Pages  *ledger.Pages
	Jobs   *job.Table // to find the order behind an alert about a job

	loading   sync.Once
	templates *templates
	loadErr   error
}

// LoadTemplates reads and checks the templates, the first time that it is called.
// A server calls it at start-up, so that a mistake in one shows at once.
func (m *Mailer) LoadTemplates() error {
	m.loading.Do(func() {
		var err error
		m.templates, err = loadTemplates(m.Config.MailTemplates)
		if err != nil {
			m.loadErr = fmt.Errorf("PAIDONCE_MAIL_TEMPLATES: %w", err)
		}
	})
	return m.loadErr
}

// Letter is a mail as it would be sent. To is empty if no address is known.
type Letter struct{ To, Subject, Text, HTML string }

// send sends one mail, unless it is no longer called for.
func (m *Mailer) send(ctx context.Context, j job.Job, finish job.Finish) error {
	q := m.DB.Read(ctx)
	owed, err := outbox.MailAt(q, j.Subject)
	if err != nil {
		return fmt.Errorf("read the mail: %w", err)
	}
	stale, err := isStale(q, owed, m.DB.Now())
	if err != nil {
		return fmt.Errorf("check that the mail is still true: %w", err)
	}
	var letter Letter
	if !stale {
		if letter, err = m.Write(ctx, owed); err != nil {
			return err
		}
	}
	if stale || letter.To == "" || !slices.Contains(m.Outbox.Mails, owed.Kind) {
		return finish(func(tx *db.Tx) error { return outbox.SettleMail(tx, j.Subject, outbox.Skipped) })
	}
	message, err := m.message(owed, letter)
	if err != nil {
		return err
	}
	if err := newRelay(m.Config.SMTP).send(ctx, message); err != nil {
		return err
	}
	return finish(func(tx *db.Tx) error {
		if err := outbox.SettleMail(tx, j.Subject, outbox.Sent); err != nil {
			return err
		}
		return j.Note(tx, history.Sent, "The mail server accepted it.")
	})
}

// Write renders a mail from its order as that now is. The mail need not be
// stored: Kind and Sale, and Amount for a refund, suffice. The error wraps
// db.ErrNotFound if the sale has no order.
func (m *Mailer) Write(ctx context.Context, mail outbox.Mail) (Letter, error) {
	if err := m.LoadTemplates(); err != nil {
		return Letter{}, err
	}
	q := m.DB.Read(ctx)
	if mail.Kind == outbox.Digest {
		return m.writeDigest(q, mail.Seq)
	}
	o, err := ledger.OrderOf(q, mail.Sale)
	if err != nil {
		return Letter{}, fmt.Errorf("read the mail's order: %w", err)
	}
	if err := m.Pages.Link(q, &o); err != nil {
		return Letter{}, err
	}
	d, err := m.dataFor(q, mail, o)
	if err != nil {
		return Letter{}, err
	}
	if mail.Kind == outbox.Purchases {
		return m.writePurchases(q, string(o.MailTo()), d)
	}
	return m.templates.render(mail.Kind, string(o.MailTo()), d)
}

// shopName returns the best name that the settings have for the shop.
func (m *Mailer) shopName() string { return cmp.Or(m.ShopName(), "Your shop") }

// ShopName returns the name that buyers know the shop by, or "" if the settings give none.
func (m *Mailer) ShopName() string {
	c := m.Config
	if c.MailFrom == nil {
		return text.Line(c.ShopName)
	}
	return text.Line(cmp.Or(c.ShopName, c.MailFrom.Name, domainOf(c.MailFrom)))
}

func domainOf(a *mail.Address) string { return a.Address[strings.LastIndex(a.Address, "@")+1:] }

var errBadAddress = job.Permanent(errors.New("The buyer's mail address is not a valid one."))

func (m *Mailer) message(owed outbox.Mail, letter Letter) (*gomail.Msg, error) {
	// The brackets admit one bare address and nothing else: no name, no list, no line break.
	to, err := mail.ParseAddress("<" + letter.To + ">")
	if err != nil {
		return nil, errBadAddress
	}
	c := m.Config
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	message.FromMailAddress(&mail.Address{Name: cmp.Or(c.MailFrom.Name, m.shopName()), Address: c.MailFrom.Address})
	message.ToMailAddress(to)
	if owed.Kind != outbox.Digest {
		message.ReplyToMailAddress(c.MailReplyTo)
	}
	message.Subject(letter.Subject)
	message.SetMessageIDWithValue(owed.ID + "@" + domainOf(c.MailFrom))
	message.SetGenHeader("X-PM-KeepID", "true") // Postmark replaces the Message-ID unless it is told not to.
	// These keep out-of-office replies away; the second is for Exchange.
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetGenHeader(gomail.HeaderXAutoResponseSuppress, "OOF, AutoReply")
	message.SetBodyString(gomail.TypeTextPlain, letter.Text)
	message.AddAlternativeString(gomail.TypeTextHTML, letter.HTML)
	return message, nil
}
