package mail

import (
	"context"
	"fmt"

	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/text"
)

// SendAlert mails one alert to the owner, past the outbox and with no retry. It
// is for the news that the database cannot be written. The owner's address and
// the mail server must be set.
func (m *Mailer) SendAlert(ctx context.Context, a alert.Alert) error {
	if err := m.LoadTemplates(); err != nil {
		return err
	}
	d, err := m.describeDigest(m.DB.Read(ctx), 0) // No digest has this number, so it lists nothing.
	if err != nil {
		return fmt.Errorf("describe the shop: %w", err)
	}
	d.Alerts = []alertEntry{{Title: a.Kind.Title(), Text: text.Line(a.Text)}}
	d.Count = 1
	letter, err := m.templates.render(outbox.Digest, m.Config.OwnerEmail.Address, d)
	if err != nil {
		return err
	}
	id := fmt.Sprintf("%s.%s.%d", outbox.Digest, a.Kind, a.ShowAt.UnixMilli())
	message, err := m.message(outbox.Mail{ID: id, Kind: outbox.Digest}, letter)
	if err != nil {
		return err
	}
	return newRelay(m.Config.SMTP).send(ctx, message)
}
