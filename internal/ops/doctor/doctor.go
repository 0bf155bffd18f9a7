// Package doctor checks a set-up, and changes nothing.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/delivery/callback"
	"paidonce/internal/delivery/mail"
	"paidonce/internal/stripe/client"
)

// Level is how much a finding matters.
type Level string

// The levels of a finding.
const (
	OK      Level = "ok"
	Note    Level = "note" // worth knowing, and may be as the owner wants it
	Problem Level = "problem"
)

// Topic is what a finding is about.
type Topic string

// The topics, in the order of a report.
const (
	Settings    Topic = "settings"
	Database    Topic = "database"
	Disk        Topic = "disk"
	Replica     Topic = "replica"
	Key         Topic = "key"
	Clock       Topic = "clock"
	Permissions Topic = "permissions"
	Endpoint    Topic = "endpoint"
	Mail        Topic = "mail"
	Callback    Topic = "callback"
)

// Finding is the result of one check.
type Finding struct {
	Topic Topic  `json:"check"`
	Level Level  `json:"level"`
	Text  string `json:"text"`
	Fix   string `json:"fix,omitzero"` // for all but OK
}

func (t Topic) ok(format string, args ...any) Finding {
	return Finding{t, OK, fmt.Sprintf(format, args...), ""}
}
func (t Topic) note(text, fix string) Finding    { return Finding{t, Note, text, fix} }
func (t Topic) problem(text, fix string) Finding { return Finding{t, Problem, text, fix} }

// Report is all the findings.
type Report struct {
	Problems int       `json:"problems"`
	Findings []Finding `json:"findings"`
}

// setup is what is being checked. It has no open database, because opening one
// in the usual way would create or migrate it.
type setup struct {
	Config *config.Config
	Stripe *client.Client // nil without a key
}

type check func(context.Context, setup) []Finding

// Examine checks the settings that config.Load returned, with its error. The
// checks run side by side, and each gives up after timeout.
func Examine(ctx context.Context, c *config.Config, mistakes error, timeout time.Duration) Report {
	if c == nil {
		return reportOf(settingProblem(mistakes))
	}
	checks := []check{checkDatabase, checkDisk, checkReplica, checkStripe, checkMail, checkCallback}
	findings := checkSettings(c, mistakes)
	if mistakes != nil {
		// A setting that was misread could send a secret to the wrong server.
		checks = []check{checkDatabase, checkDisk, checkReplica}
		findings = append(
			findings,
			Settings.note(
				"Stripe, mail and the callback were not checked.",
				"Run this again when the settings are right.",
			),
		)
	}

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s := setup{Config: c, Stripe: client.FromConfig(c, time.Now, func(string, int) {})}
	results := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { results[i] = check(ctx, s) })
	}
	running.Wait()
	return reportOf(append(findings, slices.Concat(results...)...)...)
}

func reportOf(findings ...Finding) Report {
	report := Report{Findings: findings}
	for _, f := range findings {
		if f.Level == Problem {
			report.Problems++
		}
	}
	return report
}

func checkSettings(c *config.Config, mistakes error) (findings []Finding) {
	if joined, ok := mistakes.(interface{ Unwrap() []error }); ok {
		for _, mistake := range joined.Unwrap() {
			findings = append(findings, settingProblem(mistake))
		}
	}
	if err := c.CheckServer(); err != nil {
		findings = append(findings, settingProblem(err))
	}
	for _, name := range c.Unknown {
		findings = append(findings, Settings.note(name+" is not a setting.", "Correct its spelling, or remove it."))
	}
	if len(findings) == 0 {
		return []Finding{Settings.ok("All are well formed.")}
	}
	return findings
}

// settingProblem turns an error in the settings into a finding. The error's first sentence says what is wrong, and
// the others say how to fix it.
func settingProblem(mistake error) Finding {
	text, fix, _ := strings.Cut(sentence(mistake), ". ")
	return Settings.problem(strings.TrimSuffix(text, ".")+".", cmp.Or(fix, "Correct it in the environment or in .env."))
}

func sentence(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer came in time."
	}
	return strings.TrimSuffix(err.Error(), ".") + "."
}

func checkMail(ctx context.Context, s setup) (findings []Finding) {
	c := s.Config
	if err := (&mail.Mailer{Config: c}).LoadTemplates(); err != nil {
		findings = append(findings, Mail.problem("A template cannot be used: "+sentence(err),
			"Correct it, or remove it from PAIDONCE_MAIL_TEMPLATES to use the built-in one."))
	}
	if c.SMTP == nil {
		return append(findings, Mail.note("Mail is off, so buyers get no receipts from paidonce and you get no alerts.",
			"Set PAIDONCE_SMTP_URL, PAIDONCE_MAIL_FROM and PAIDONCE_OWNER_EMAIL."))
	}
	if err := mail.Check(ctx, c); err != nil {
		findings = append(findings, Mail.problem(
			"The mail server cannot be used: "+sentence(err),
			"Check the host, port, user and password in PAIDONCE_SMTP_URL: smtp:// usually takes port 587, "+
				"and smtps:// 465.",
		))
	} else {
		findings = append(findings, Mail.ok("%s accepts our connection. No mail was sent.", c.SMTP.Host))
	}
	if c.OwnerEmail == nil {
		findings = append(
			findings,
			Mail.note("Nobody is mailed about disputes or failing work.", "Set PAIDONCE_OWNER_EMAIL."),
		)
	}
	return findings
}

func checkCallback(ctx context.Context, s setup) []Finding {
	c := s.Config
	if c.CallbackURL == nil {
		return []Finding{Callback.note("Callbacks are off, so your app learns of sales only by asking /api.",
			"Set PAIDONCE_CALLBACK_URL and PAIDONCE_CALLBACK_SECRET.")}
	}
	if err := callback.Check(ctx, c); err != nil {
		return []Finding{
			Callback.problem(
				"The callback URL cannot be used: "+sentence(err),
				"Start your app, or correct PAIDONCE_CALLBACK_URL.",
			),
		}
	}
	return []Finding{Callback.ok("%s answers. No message was sent.", c.CallbackURL.Host)}
}
