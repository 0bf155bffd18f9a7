// Package config reads and checks the settings.
package config

import (
	"encoding/base64"
	"errors"
	"log/slog"
	"net"
	"net/mail"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Secret is a setting that must not be shown. Convert it to a string to use it.
type Secret string

func (Secret) String() string { return "[secret]" }

// LogValue implements slog.LogValuer.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

// The shortest secrets that are accepted.
const (
	MinAPIKey   = 16
	MinPassword = 12
)

// Config is every setting, checked. docs/settings.md describes them.
type Config struct {
	WebhookSecrets []string
	ConnectSecrets []string
	StripeKey      Secret
	StripeBase     string // empty for Stripe's own
	StripeRate     int
	CatchUpEvery   time.Duration

	Addr          string
	MetricsAddr   string
	PublicURL     string // with no trailing slash; empty if unknown
	OnFly         bool
	DB            string
	APIKey        Secret
	AdminPassword Secret

	CallbackURL    *url.URL // nil if off; may hold a password
	CallbackSecret Secret

	SMTP          *url.URL // nil if off; may hold a password
	MailFrom      *mail.Address
	MailReplyTo   *mail.Address // nil if unset
	OwnerEmail    *mail.Address // nil if unset
	ShopName      string
	MailTemplates string
	MailsOff      []MailName

	BuyerPages Toggle

	RetryBase time.Duration
	Grace     time.Duration // of a past_due subscription
	Keep      time.Duration // payloads and history

	LitestreamSocket string // empty if there is no replica

	// Off lists the switches that are set to "off", which is not the same as leaving them out.
	Off []Switch

	// Ignore lists the products, prices and Payment Links of other apps.
	Ignore []string

	// Unknown lists PAIDONCE_ variables that are no setting, and so may be misspelt.
	Unknown []string
}

// LiveKey reports whether the Stripe key is one of live mode.
func (c *Config) LiveKey() bool { return strings.Contains(string(c.StripeKey), "_live_") }

// CheckServer returns an error if a server would have no way to get Stripe's events. Other commands do without.
func (c *Config) CheckServer() error {
	if c.StripeKey != "" || len(c.WebhookSecrets) > 0 {
		return nil
	}
	return errors.New("STRIPE_SECRET_KEY is not set. Set it, in the environment or in .env, to a key from " +
		"https://dashboard.stripe.com/test/apikeys, and paidonce sets up the rest. To run without a key, " +
		"set STRIPE_WEBHOOK_SECRET. To look around with neither, run `paidonce demo`")
}

// Parse checks the settings. Its error names every mistake with its fix, and no value.
func Parse(vars Vars) (*Config, error) {
	off, vars := takeOff(vars)
	p := &parser{vars: vars}
	c := &Config{
		Off: off,

		WebhookSecrets: p.webhookSecrets("STRIPE_WEBHOOK_SECRET"),
		ConnectSecrets: p.webhookSecrets("STRIPE_CONNECT_WEBHOOK_SECRET"),
		StripeKey:      p.stripeKey("STRIPE_SECRET_KEY"),
		StripeBase:     p.origin("STRIPE_API_BASE"),
		StripeRate:     p.number("PAIDONCE_STRIPE_RATE", 20, 100_000),
		CatchUpEvery:   p.duration("PAIDONCE_CATCHUP_EVERY", 15*time.Minute, time.Millisecond, 7*day),

		Addr:          p.address("PAIDONCE_ADDR", "localhost:3000"),
		MetricsAddr:   p.address("PAIDONCE_METRICS_ADDR", ""),
		PublicURL:     p.origin("PAIDONCE_PUBLIC_URL"),
		DB:            p.text("PAIDONCE_DB", "paidonce.db"),
		APIKey:        p.secret("PAIDONCE_API_KEY", MinAPIKey),
		AdminPassword: p.secret("PAIDONCE_ADMIN_PASSWORD", MinPassword),

		CallbackURL:    p.webAddress("PAIDONCE_CALLBACK_URL", "https://shop.example.com/paidonce"),
		CallbackSecret: p.callbackSecret("PAIDONCE_CALLBACK_SECRET"),

		SMTP:          p.mailServer("PAIDONCE_SMTP_URL"),
		MailFrom:      p.mailbox("PAIDONCE_MAIL_FROM"),
		MailReplyTo:   p.mailbox("PAIDONCE_MAIL_REPLY_TO"),
		OwnerEmail:    p.mailbox("PAIDONCE_OWNER_EMAIL"),
		ShopName:      p.text("PAIDONCE_SHOP_NAME", ""),
		MailTemplates: p.folder("PAIDONCE_MAIL_TEMPLATES"),
		MailsOff:      p.mailNames("PAIDONCE_MAIL_OFF"),

		BuyerPages: p.toggle("PAIDONCE_BUYER_PAGES"),

		Ignore: p.catalogueIDs("PAIDONCE_IGNORE"),

		RetryBase: p.duration("PAIDONCE_RETRY_BASE", 2*time.Second, time.Millisecond, time.Hour),
		Grace:     p.duration("PAIDONCE_GRACE", 7*day, 0, 365*day),
		Keep:      p.duration("PAIDONCE_KEEP", 90*day, time.Second, 36500*day),

		LitestreamSocket: p.text("PAIDONCE_LITESTREAM_SOCKET", ""),
	}
	if app := p.text("FLY_APP_NAME", ""); app != "" {
		c.OnFly = true
		if c.PublicURL == "" {
			c.PublicURL = "https://" + app + ".fly.dev"
		}
	}
	p.needs("PAIDONCE_CALLBACK_URL", "PAIDONCE_CALLBACK_SECRET", "Callbacks are signed with it. "+makeCallbackSecret)
	p.needs("PAIDONCE_SMTP_URL", "PAIDONCE_MAIL_FROM", "Set it to the sender, such as Example Shop <shop@example.com>.")
	for name := range vars {
		if strings.HasPrefix(name, "PAIDONCE_") && !slices.Contains(p.read, name) {
			c.Unknown = append(c.Unknown, name)
		}
	}
	slices.Sort(c.Unknown)
	return c, errors.Join(p.mistakes...)
}

func (p *parser) webhookSecrets(name string) []string {
	secrets := p.list(name)
	for _, secret := range secrets {
		rest, ok := strings.CutPrefix(secret, "whsec_")
		switch {
		case keyPrefix(secret, "sk_", "rk_", "rkcs_", "pk_"):
			p.wrong(name, "holds an API key. It needs the endpoint's signing secret, which begins with whsec_.")
		case !ok || strings.Trim(rest, ".…") == "":
			p.wrong(name, "is not a signing secret. Copy the whole whsec_… value from `stripe listen` or from the endpoint's page in the Dashboard.")
		}
	}
	return secrets
}

// catalogueIDs reads a list of products, prices and Payment Links. A shop can
// choose its own IDs for the first two, so only what is surely none is refused.
func (p *parser) catalogueIDs(name string) []string {
	ids := p.list(name)
	for _, id := range ids {
		switch {
		case strings.Contains(id, "buy.stripe.com"):
			p.wrong(name, "holds a Payment Link's address. It needs the link's ID, plink_…, from its page in the Dashboard.")
		case keyPrefix(id, "ca_", "http://", "https://"):
			p.wrong(name, "takes the IDs of products, prices and Payment Links. To ignore an app, run: paidonce sources ignore NAME")
		}
	}
	return ids
}

func keyPrefix(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func (p *parser) stripeKey(name string) Secret {
	key := p.text(name, "")
	switch {
	case key == "":
	case keyPrefix(key, "pk_"):
		p.wrong(name, "holds a publishable key. It needs a secret (sk_…) or restricted (rk_…) key, from the Dashboard's API keys page.")
	case keyPrefix(key, "sk_org"):
		p.wrong(name, "holds an organisation's key. Use a key of the one account that the shop sells through.")
	case !keyPrefix(key, "sk_test_", "sk_live_", "rk_test_", "rk_live_", "rkcs_") || strings.ContainsAny(key, " \t\r\n.…"):
		p.wrong(name, "is not a Stripe key. It must be a whole sk_test_…, sk_live_…, rk_test_… or rk_live_… key.")
	}
	return Secret(key)
}

func (p *parser) secret(name string, shortest int) Secret {
	secret := p.text(name, "")
	if secret != "" && len([]rune(secret)) < shortest {
		p.wrong(name, "is too short to be safe. Use at least %d characters, such as the output of: openssl rand -hex 16", shortest)
	}
	return Secret(secret)
}

const makeCallbackSecret = "Make one with: echo whsec_$(openssl rand -base64 32)"

func (p *parser) callbackSecret(name string) Secret {
	secret := p.text(name, "")
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if secret != "" && (err != nil || len(key) < 24 || len(key) > 64) {
		p.wrong(name, "must be whsec_ and then 24 to 64 random bytes in base64. "+makeCallbackSecret)
	}
	return Secret(secret)
}

func (p *parser) webAddress(name, example string) *url.URL {
	text := p.text(name, "")
	if text == "" {
		return nil
	}
	u, ok := parseURL(text, "https", "http")
	if !ok {
		p.wrong(name, "is not a URL like %s. In a password, write each of / ? # %% and space as its %%-code.", example)
		return nil
	}
	return u
}

// parseURL gives no error, because url.Parse's quotes the URL, password and all.
// A # is refused: in a password it would make a host of the user's name.
func parseURL(text string, schemes ...string) (_ *url.URL, ok bool) {
	u, err := url.Parse(text)
	return u, err == nil && slices.Contains(schemes, u.Scheme) && u.Hostname() != "" && !strings.Contains(text, "#")
}

// A mail server's URL has no path, so all before its last @ is the sign-in, whatever that holds.
var smtpURL = regexp.MustCompile(`^(\w+://)(?:([^:]*):?(.*)@)?([^@/?]+)/?$`)

func (p *parser) mailServer(name string) *url.URL {
	text := p.text(name, "")
	if text == "" {
		return nil
	}
	if part := smtpURL.FindStringSubmatch(text); part != nil {
		u, ok := parseURL(part[1]+part[4], "smtp", "smtps")
		user, userErr := url.PathUnescape(part[2])
		password, passwordErr := url.PathUnescape(part[3])
		if ok && userErr == nil && passwordErr == nil {
			u.User = url.UserPassword(user, password)
			return u
		}
	}
	p.wrong(name, "is not a URL like smtp://user:password@smtp.example.com:587. Put nothing after the port, and write a %% in the password as %%25.")
	return nil
}

func (p *parser) origin(name string) string {
	u := p.webAddress(name, "https://example.com")
	if u == nil {
		return ""
	}
	if strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.User != nil {
		p.wrong(name, "must be only a scheme and a host, like https://example.com.")
	}
	return u.Scheme + "://" + u.Host
}

func (p *parser) address(name, fallback string) string {
	addr := p.text(name, fallback)
	_, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if addr != "" && (err != nil || port == "") {
		p.wrong(name, "is not a host and a port. Write localhost:3000 for this machine only, or :3000 for every network.")
	}
	return addr
}

func (p *parser) mailbox(name string) *mail.Address {
	text := p.text(name, "")
	if text == "" {
		return nil
	}
	address, err := mail.ParseAddress(text)
	if err != nil {
		p.wrong(name, "is not one mail address. Write shop@example.com, or Example Shop <shop@example.com>.")
	}
	return address
}

func (p *parser) folder(name string) string {
	path := p.text(name, "")
	if info, err := os.Stat(path); path != "" && (err != nil || !info.IsDir()) {
		p.wrong(name, "names no folder. Give the path of the folder that holds your templates.")
	}
	return path
}

// MailName names a kind of mail in PAIDONCE_MAIL_OFF.
type MailName string

// OptionalMails lists the mails that a shop can switch off.
var OptionalMails = []MailName{"receipt", "refund", "payment_failed", "shipped"}

func (p *parser) mailNames(name string) (names []MailName) {
	for _, word := range p.list(name) {
		mailName := MailName(strings.ToLower(word))
		if !slices.Contains(OptionalMails, mailName) {
			p.wrong(name, "may list only these, separated by commas: %s.", OptionalMails)
		}
		names = append(names, mailName)
	}
	return names
}
