package mail

import (
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/outbox"
)

// buyerSlots is how many mails to buyers are under way at once.
const buyerSlots = 4

// BuyerJob describes the job that sends a mail to a buyer.
func (m *Mailer) BuyerJob() job.Descriptor {
	return job.Descriptor{
		Kind:           job.Mail,
		Title:          "A mail to a buyer",
		StuckTitle:     "A mail to a buyer has not gone out",
		MissingSetting: m.missing(config.MailSwitch),
		Run:            m.send,
		Slots:          buyerSlots,
		UrgentSlots:    1,
		Sends:          true,
		About:          aboutMail,
		GiveUp:         giveUpMail,
		Erase:          mailsOf,
	}
}

// OwnerJob describes the job that sends a digest of alerts to the owner.
func (m *Mailer) OwnerJob() job.Descriptor {
	return job.Descriptor{
		Kind:           job.OwnerMail,
		Title:          "A mail to you",
		StuckTitle:     "A mail to you has not gone out",
		MissingSetting: m.missing(config.MailSwitch, config.AlertSwitch),
		Run:            m.send,
		Slots:          1,
		Sends:          true,
		Unmailed:       true,
		About:          aboutMail,
		GiveUp:         giveUpMail,
	}
}

// DigestJob describes the job that gathers alerts into a digest.
func (m *Mailer) DigestJob() job.Descriptor {
	return job.Descriptor{
		Kind:           job.Digest,
		Title:          "Gathering alerts for you",
		StuckTitle:     "Your alerts could not be gathered",
		MissingSetting: m.missing(config.MailSwitch, config.AlertSwitch),
		Run:            m.digest,
		Slots:          1,
		Unmailed:       true,
	}
}

// missing names the first of these settings that the shop lacks, if any.
func (m *Mailer) missing(needed ...config.Switch) string {
	for _, setting := range needed {
		if !m.Config.Has(setting) {
			return string(setting)
		}
	}
	return ""
}

func aboutMail(q db.Querier, seq int64) (job.About, error) {
	mail, err := outbox.MailAt(q, seq)
	return job.About{Sale: mail.Sale, Mail: mail.Seq}, err
}

func giveUpMail(tx *db.Tx, j job.Job) error {
	return outbox.SettleMail(tx, j.Subject, outbox.Dismissed)
}

// mailsOf only lists a sale's mails. They hold nothing to erase, because each is written when it is sent.
func mailsOf(tx *db.Tx, sale int64) (seqs []int64, err error) {
	mails, err := outbox.MailsOf(tx, sale)
	for _, mail := range mails {
		seqs = append(seqs, mail.Seq)
	}
	return seqs, err
}
