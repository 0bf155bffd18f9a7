package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"

	"paidonce/internal/config"
	"paidonce/internal/job"
	"paidonce/internal/text"
)

// timeout bounds each stage: connecting, signing in, and handing over a mail.
// It is generous, because giving up on a slow server risks sending a mail twice.
const timeout = time.Minute

// relay is the mail server at PAIDONCE_SMTP_URL. Its errors are for the owner
// to read, and hold no credentials and no address.
type relay struct {
	addr           string
	user, password string
	tls            *tls.Config
	implicitTLS    bool // smtps://
	cleartextOK    bool // smtp:// on loopback
}

func newRelay(u *url.URL) relay {
	host := u.Hostname()
	r := relay{user: u.User.Username(), implicitTLS: u.Scheme == "smtps"}
	r.password, _ = u.User.Password()
	port := "587"
	if r.implicitTLS {
		port = "465"
	}
	r.addr = net.JoinHostPort(host, cmp.Or(u.Port(), port))
	r.cleartextOK = !r.implicitTLS && (strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
	// A relay on this machine may be used with no TLS at all, so its self-signed certificate is accepted too.
	r.tls = &tls.Config{ServerName: host, InsecureSkipVerify: r.cleartextOK}
	return r
}

// Check connects and signs in to the mail server, which must be set, and sends nothing.
func Check(ctx context.Context, c *config.Config) error { return newRelay(c.SMTP).send(ctx) }

// send connects, signs in and hands over the mails, if any.
func (r relay) send(ctx context.Context, mails ...*gomail.Msg) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	client, err := gomail.NewClient(r.tls.ServerName, r.options(ctx)...)
	if err != nil {
		return fmt.Errorf("set up the mail client: %w", err)
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return r.notConnected(cmp.Or(ctx.Err(), err))
	}
	defer session.Quit() //nolint:errcheck // a mail that was accepted is sent, however the goodbye goes
	if err := client.SendWithSMTPClient(session, mails...); err != nil {
		return r.notSent(err)
	}
	return nil
}

func (r relay) options(session context.Context) []gomail.Option {
	policy := gomail.TLSMandatory
	mechanisms := []gomail.SMTPAuthType{gomail.SMTPAuthPlain, gomail.SMTPAuthLogin}
	if r.implicitTLS {
		policy = gomail.NoTLS // The connection is encrypted already, so STARTTLS is not used.
	} else if r.cleartextOK {
		policy = gomail.TLSOpportunistic
		mechanisms = []gomail.SMTPAuthType{gomail.SMTPAuthPlainNoEnc, gomail.SMTPAuthLoginNoEnc}
	}
	options := []gomail.Option{gomail.WithTLSPolicy(policy), gomail.WithTLSConfig(r.tls), gomail.WithTimeout(timeout),
		gomail.WithoutNoop(), gomail.WithoutRset(),
		// go-mail watches a context only while it dials, and leaves the connection open if the sign-in fails.
		gomail.WithDialContextFunc(func(ctx context.Context, network, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, r.addr)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(session, func() { conn.Close() })
			if r.implicitTLS {
				return tls.Client(conn, r.tls), nil
			}
			return conn, nil
		})}
	if r.user != "" {
		options = append(
			options,
			gomail.WithOpportunisticSMTPAuth(mechanisms...),
			gomail.WithUsername(r.user),
			gomail.WithPassword(r.password),
		)
	}
	return options
}

// notConnected describes a failure to connect or to sign in. go-mail tells
// those apart only by their text.
func (r relay) notConnected(err error) error {
	reply, replied := errors.AsType[*textproto.Error](err)
	switch text := err.Error(); {
	case replied && strings.HasPrefix(text, "SMTP AUTH failed"):
		return r.failure(
			"refused the sign-in, so check the user and password in PAIDONCE_SMTP_URL. It said “%d %s”",
			reply.Code,
			r.excerpt(reply.Msg),
		)
	case replied:
		return r.failure("turned the connection away. It said “%d %s”", reply.Code, r.excerpt(reply.Msg))
	case strings.Contains(text, "does not support STARTTLS"):
		return r.failure(
			"does not offer STARTTLS, and mail never leaves this machine unencrypted. " +
				"Try its port 587, or smtps:// and port 465.",
		)
	case strings.Contains(text, "does not support SMTP AUTH"):
		return r.failure("takes no sign-in. Leave the user and password out of PAIDONCE_SMTP_URL, or try another port.")
	}
	return r.failure("%s.", text.Trouble(err, r.user, r.password))
}

// notSent describes a mail that was not accepted. Only a refused recipient is
// permanent. Any other 5xx may be about the sender, its sign-in or its quota, at
// whatever stage it comes, and every mail should go out by itself once that is mended.
func (r relay) notSent(err error) error {
	refusal, ok := errors.AsType[*gomail.SendError](err)
	if !ok || refusal.ErrorCode() == 0 {
		return r.failure("broke off before it had accepted the mail.")
	}
	reply, _, _ := strings.Cut(strings.TrimPrefix(refusal.Error(), refusal.Reason.String()+": "), ", affected ")
	reply = strings.NewReplacer(`\n`, " ", `"`, "").Replace(reply)
	serverText := r.excerpt(reply)
	const signInRequired = 530
	switch code := refusal.ErrorCode(); {
	case code < 500:
		return r.failure("cannot take the mail for now. It said “%s”", serverText)
	case code == signInRequired:
		return r.failure(
			"wants a sign-in, so put a user and password in PAIDONCE_SMTP_URL. It said “%s”",
			serverText,
		)
	case refusal.Reason == gomail.ErrSMTPMailFrom:
		return r.failure("refused the sender, so check PAIDONCE_MAIL_FROM. It said “%s”", serverText)
	case refusal.Reason == gomail.ErrSMTPRcptTo && refusesRecipient(reply):
		return job.Permanent(r.failure("refused the recipient. It said “%s”", serverText))
	}
	return r.failure("refused the mail, so check your account there and PAIDONCE_MAIL_FROM. It said “%s”", serverText)
}

func (r relay) excerpt(serverText string) string { return text.Excerpt(serverText, r.user, r.password) }

func (r relay) failure(format string, args ...any) error {
	return fmt.Errorf("The mail server at %s %s", r.addr, fmt.Sprintf(format, args...))
}
