package mail

import (
	"context"
	"errors"

	"paidonce/internal/config"
	"paidonce/internal/job"
	"paidonce/internal/outbox"
	"paidonce/internal/shop"
)

const Slots = 4

type Mailer struct{}

// Letter is a mail as it would be sent.
type Letter struct{ To, Subject, Text, HTML string }

// New works without SMTP settings too, for previews.
func New(s *shop.Shop) (*Mailer, error) { return &Mailer{}, nil }

func (*Mailer) Send(ctx context.Context, j job.Job, finish job.Finish) error {
	return errors.New("todo")
}
func (*Mailer) Digest(ctx context.Context, j job.Job, finish job.Finish) error {
	return errors.New("todo")
}

// Write renders a mail from its order as that now is. m need not be stored: Kind and Sale (and Amount for a refund) suffice.
func (*Mailer) Write(ctx context.Context, m outbox.Mail) (Letter, error) {
	return Letter{}, errors.New("todo")
}

// Check connects and signs in to the mail server, and sends nothing.
func Check(ctx context.Context, c *config.Config) error { return errors.New("todo") }
