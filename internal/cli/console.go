package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/lmittmann/tint"
	"github.com/mattn/go-isatty"

	"paidonce/internal/config"
	"paidonce/internal/inbox"
	"paidonce/internal/inbox/endpoint"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// NewLogger returns a logger that writes to w.
func NewLogger(w io.Writer) *slog.Logger {
	if isTerminal(w) {
		return slog.New(
			tint.NewTextHandler(w, &tint.Options{TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != ""}),
		)
	}
	return slog.New(slog.NewJSONHandler(w, nil))
}

type line struct{ name, text string }

// Announce says where a server listens, what is on and off, and which way events come.
func Announce(w io.Writer, log *slog.Logger, c *config.Config, serverURL string) {
	lines := describe(c, serverURL)
	forwardable := endpoint.Intended(c) == endpoint.Manual
	if isTerminal(w) {
		fmt.Fprint(w, "\npaidonce is running.\n\n")
		for _, l := range lines {
			fmt.Fprintf(w, "  %-10s %s\n", l.name, l.text)
		}
		if forwardable {
			fmt.Fprintf(w, "\nTo receive events on this machine, run:\n\n%s\n", inbox.ListenCommand(serverURL))
		}
		fmt.Fprintln(w)
	} else {
		attrs := []any{"url", serverURL}
		for _, l := range lines {
			attrs = append(attrs, l.name, l.text)
		}
		if forwardable {
			attrs = append(attrs, "forward_with", inbox.ListenCommand(serverURL))
		}
		log.Info("listening", attrs...)
	}
	for _, name := range c.Unknown {
		log.Warn("this is not a setting; is it misspelt?", "name", name)
	}
}

func describe(c *config.Config, serverURL string) []line {
	if c.PublicURL != "" {
		serverURL = c.PublicURL
	}
	either := func(on bool, text, setting string) string {
		if on {
			return text
		}
		return "off (set " + setting + ")"
	}
	key := "off: payloads are taken as they come, so no Checkout line items, " +
		"catch-up, import or writes to Stripe (set STRIPE_SECRET_KEY)"
	if c.StripeKey != "" {
		key = "on: state is read from Stripe, and missed events are caught up"
	}
	var callbackHost, mailHost string
	if c.CallbackURL != nil {
		callbackHost = c.CallbackURL.Host // the rest of a URL can hold a token
	}
	forAlerts := "PAIDONCE_SMTP_URL and PAIDONCE_OWNER_EMAIL"
	if c.SMTP != nil {
		mailHost, forAlerts = c.SMTP.Host, "PAIDONCE_OWNER_EMAIL"
	}
	return []line{
		{"events", describeEvents(c)},
		{"webhook", either(endpoint.Intended(c) != endpoint.Polling, serverURL+endpoint.Path, "PAIDONCE_PUBLIC_URL")},
		{
			"connect",
			either(len(c.ConnectSecrets) > 0, serverURL+"/webhooks/stripe/connect", "STRIPE_CONNECT_WEBHOOK_SECRET"),
		},
		{"database", c.DB},
		{"key", key},
		{"admin", serverURL + "/admin (for a sign-in link, run: paidonce admin-link)"},
		{"api", either(c.APIKey != "", serverURL+"/api", "PAIDONCE_API_KEY")},
		{"callbacks", either(c.CallbackURL != nil, "on, to "+callbackHost, "PAIDONCE_CALLBACK_URL")},
		{"mail", either(c.SMTP != nil, "on, through "+mailHost, "PAIDONCE_SMTP_URL")},
		{"alerts", either(c.SMTP != nil && c.OwnerEmail != nil, "on, by mail", forAlerts)},
		{"metrics", either(c.MetricsAddr != "", c.MetricsAddr+"/metrics", "PAIDONCE_METRICS_ADDR")},
	}
}

func describeEvents(c *config.Config) string {
	switch way := endpoint.Intended(c); {
	case way == endpoint.Manual:
		return "by webhook, signed with STRIPE_WEBHOOK_SECRET"
	case way == endpoint.Automatic:
		return "by webhook, from an endpoint that paidonce creates at Stripe; by polling while there is none"
	case c.LiveKey():
		return "by polling Stripe every few minutes, and sooner while a buyer waits"
	}
	return "by polling Stripe every few seconds"
}
