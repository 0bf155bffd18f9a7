package outbox

import (
	"fmt"
	"slices"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/outbox/alert"
)

// ChannelState is how callbacks, mail or the owner's alerts stood when a server last started.
type ChannelState string

// The states of a channel.
const (
	ChannelOn      ChannelState = "on"
	ChannelMissing ChannelState = "missing" // it has been on, and its setting is gone: all is owed, and nothing goes out
	ChannelOff     ChannelState = "off"     // it was never on, or was switched off
)

// Channels holds the state of each channel, by the setting that switches it on.
type Channels map[config.Switch]ChannelState

// Owes reports whether what is recorded now must be delivered through a channel, now or later.
func (c Channels) Owes(setting config.Switch) bool {
	return c[setting] == ChannelOn || c[setting] == ChannelMissing
}

// channel describes one way of sending things.
type channel struct {
	setting config.Switch
	title   string   // of what it carries
	counted job.Kind // one such job is owed for each of those things
	jobs    []job.Kind
	usedSQL string // tells whether anything was ever queued for it
}

var channels = []channel{
	{
		setting: config.CallbackSwitch,
		title:   "Callbacks to your app",
		counted: job.Callback,
		jobs:    []job.Kind{job.Callback},
		usedSQL: `SELECT EXISTS (SELECT 1 FROM messages WHERE callback <> 'off')`,
	},
	{
		setting: config.MailSwitch,
		title:   "Mails to buyers",
		counted: job.Mail,
		jobs:    []job.Kind{job.Mail, job.OwnerMail, job.Digest},
		usedSQL: `SELECT EXISTS (SELECT 1 FROM mails) OR EXISTS (SELECT 1 FROM alerts WHERE mail_ms IS NOT NULL)`,
	},
	{
		setting: config.AlertSwitch,
		title:   "Mails to you",
		jobs:    []job.Kind{job.OwnerMail, job.Digest},
		usedSQL: `SELECT EXISTS (SELECT 1 FROM mails WHERE sale IS NULL)
			OR EXISTS (SELECT 1 FROM alerts WHERE mail_ms IS NOT NULL)`,
	},
}

// ReadChannels returns the channels as a server last recorded them. Where none has, a channel is on if it has been
// used. It works on a database that has not been migrated, too.
func ReadChannels(q db.Querier) (Channels, error) {
	states := Channels{}
	for _, c := range channels {
		state, err := c.read(q)
		if err != nil {
			return nil, fmt.Errorf("find out whether %s has been set: %w", c.setting, err)
		}
		states[c.setting] = state
	}
	return states, nil
}

func (c channel) read(q db.Querier) (ChannelState, error) {
	migrated, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'channels')`)
	if err != nil {
		return "", err
	}
	if migrated {
		state, err := db.Maybe(db.Value[ChannelState](q, `SELECT state FROM channels WHERE setting = ?`, c.setting))
		if err != nil {
			return "", err
		}
		if state != nil {
			return *state, nil
		}
	}
	used, err := db.Value[bool](q, c.usedSQL)
	if used {
		return ChannelOn, err
	}
	return ChannelOff, err
}

// RecordChannels records the settings that a server starts with. A channel that has been on stays owed until its
// setting says "off", and then all that it still owes is dropped.
func RecordChannels(tx *db.Tx, settings *config.Config) error {
	before, err := ReadChannels(tx)
	if err != nil {
		return err
	}
	after := Channels{}
	for _, c := range channels {
		state := ChannelOff
		switch {
		case settings.Has(c.setting):
			state = ChannelOn
		case slices.Contains(settings.Off, c.setting):
			if err := c.dropOwed(tx); err != nil {
				return fmt.Errorf("switch %s off: %w", c.setting, err)
			}
		case c.setting == config.AlertSwitch && !after.Owes(config.MailSwitch):
			// Without mail, the owner's address is not missed.
		case before.Owes(c.setting):
			state = ChannelMissing
		}
		after[c.setting] = state
		if err := tx.Exec(`REPLACE INTO channels (setting, state) VALUES (?, ?)`, c.setting, state); err != nil {
			return fmt.Errorf("record that %s is %s: %w", c.setting, state, err)
		}
	}
	// The other two channels cannot be reported by mail, since mail needs them both.
	if after[config.CallbackSwitch] == ChannelMissing && before[config.CallbackSwitch] != ChannelMissing {
		return mailMissing(tx, New(settings, after).Board(settings), config.CallbackSwitch)
	}
	return nil
}

// mailMissing tells the owner that a setting has gone missing. The alert is only mailed. The pages show Stranded
// in its place, which cannot be dismissed.
func mailMissing(tx *db.Tx, alerts alert.Board, setting config.Switch) error {
	return alerts.Raise(tx, alert.Alert{
		Kind:  alert.SettingMissing,
		About: fmt.Sprint(setting, "@", tx.Now.UnixMilli()),
		Text: fmt.Sprintf("paidonce was started without %s, so your app hears of no orders. They are kept for it. %s",
			setting, MissingFix),
		ShowAt: tx.Now,
		MailAt: tx.Now,
		Over:   true,
	})
}

// dropOwed ends the channel's jobs, and marks what they were to send as unsent.
func (c channel) dropOwed(tx *db.Tx) error {
	const subjects = `(SELECT subject FROM jobs WHERE kind = ?)`
	for _, kind := range c.jobs {
		var err error
		switch kind {
		case job.Callback:
			err = tx.Exec(`UPDATE messages SET callback = 'off' WHERE seq IN `+subjects, kind)
		case job.Digest:
			err = alert.MailNone(tx)
		default:
			err = tx.Exec(`UPDATE mails SET state = 'skipped' WHERE seq IN `+subjects, kind)
		}
		if err != nil {
			return err
		}
		if err := alert.ResolveJobs(tx, kind); err != nil {
			return err
		}
		if err := job.RemoveAll(tx, kind); err != nil {
			return err
		}
	}
	return nil
}

// MissingFix tells the owner what to do about a setting that has gone missing.
const MissingFix = "Set it again and restart, and they go out. To do without them, set it to off."

// Stranded returns a warning for each channel whose setting the server lacks, although it has been on.
func Stranded(q db.Querier) (warnings []string, err error) {
	states, err := ReadChannels(q)
	if err != nil {
		return nil, err
	}
	for _, c := range channels {
		if states[c.setting] != ChannelMissing {
			continue
		}
		owed, err := job.CountKind(q, c.counted)
		if err != nil {
			return nil, err
		}
		what := c.title + " are being kept"
		if owed > 0 {
			what = fmt.Sprintf("%s are still owed (%d)", c.title, owed)
		}
		warnings = append(warnings, fmt.Sprintf("%s, but %s is no longer set. %s", what, c.setting, MissingFix))
	}
	return warnings, nil
}
