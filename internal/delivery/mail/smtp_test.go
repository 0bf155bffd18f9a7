package mail

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	gomail "github.com/wneessen/go-mail"

	"paidonce/internal/config"
	"paidonce/internal/job"
)

const user, password = "SECRETuser", "SECRET p@ss/word"

// provider is a mail server that wants a sign-in.
type provider struct {
	startTLS, implicitTLS bool
	refuseAt              string // MAIL, RCPT or DATA
	refuseWith            int

	accepted *atomic.Int64
	signedIn bool
}

func (p *provider) Reset()                   {}
func (p *provider) Logout() error            { return nil }
func (p *provider) AuthMechanisms() []string { return []string{sasl.Plain} }

func (p *provider) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, u, pw string) error {
		if p.signedIn = u == user && pw == password; !p.signedIn {
			return &smtp.SMTPError{Code: 535, Message: "no " + u + " with " + pw}
		}
		return nil
	}), nil
}

func (p *provider) at(command string) error {
	if !p.signedIn {
		return &smtp.SMTPError{Code: 530, Message: "sign in first"}
	} else if command == p.refuseAt {
		return &smtp.SMTPError{Code: p.refuseWith, Message: "no such user <SECRETbuyer@example.com>"}
	}
	return nil
}

func (p *provider) Mail(string, *smtp.MailOptions) error { return p.at("MAIL") }
func (p *provider) Rcpt(string, *smtp.RcptOptions) error { return p.at("RCPT") }

func (p *provider) Data(r io.Reader) error {
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	err := p.at("DATA")
	if err == nil {
		p.accepted.Add(1)
	}
	return err
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// start returns the provider's URL, and the authority behind its certificate.
func (p *provider) start(t *testing.T) (*url.URL, *x509.CertPool) {
	donor := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	donor.Close()
	roots, secure := x509.NewCertPool(), &tls.Config{Certificates: donor.TLS.Certificates}
	roots.AddCert(donor.Certificate())

	p.accepted = new(atomic.Int64)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return new(*p), nil }))
	server.AllowInsecureAuth, server.ErrorLog = true, log.New(io.Discard, "", 0)
	listener := listen(t)
	u := &url.URL{Scheme: "smtp", User: url.UserPassword(user, password), Host: listener.Addr().String()}
	if p.startTLS {
		server.TLSConfig, server.AllowInsecureAuth = secure, false
	} else if p.implicitTLS {
		listener, u.Scheme = tls.NewListener(listener, secure), "smtps"
	}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	t.Cleanup(func() { server.Close() })
	return u, roots
}

func TestRelay(t *testing.T) {
	// elsewhere treats the server as it would one on another machine.
	elsewhere := func(r *relay) { r.cleartextOK, r.tls.InsecureSkipVerify = false, false }
	stranger := func(r *relay) { elsewhere(r); r.tls.RootCAs = x509.NewCertPool() }
	asIs := func(*relay) {}
	for name, c := range map[string]struct {
		server    provider
		change    func(*relay)
		want      string // of the error; empty for none
		permanent bool
	}{
		"cleartext on loopback":   {provider{}, asIs, "", false},
		"self-signed on loopback": {provider{startTLS: true}, func(r *relay) { r.tls.RootCAs = nil }, "", false},
		"STARTTLS":                {provider{startTLS: true}, elsewhere, "", false},
		"smtps":                   {provider{implicitTLS: true}, asIs, "", false},
		"cleartext elsewhere":     {provider{}, elsewhere, "does not offer STARTTLS", false},
		"untrusted STARTTLS":      {provider{startTLS: true}, stranger, "certificate that cannot be trusted", false},
		"untrusted smtps":         {provider{implicitTLS: true}, stranger, "certificate that cannot be trusted", false},
		"smtps on the wrong port": {provider{}, func(r *relay) { r.implicitTLS = true }, "does not speak TLS", false},
		"wrong password":          {provider{}, func(r *relay) { r.password = "SECRETtypo" }, "refused the sign-in", false},
		"no sign-in":              {provider{}, func(r *relay) { r.user = "" }, "wants a sign-in", false},
		"sender refused":          {provider{refuseAt: "MAIL", refuseWith: 553}, asIs, "check PAIDONCE_MAIL_FROM", false},
		"recipient put off":       {provider{refuseAt: "RCPT", refuseWith: 450}, asIs, "for now", false},
		"recipient refused":       {provider{refuseAt: "RCPT", refuseWith: 550}, asIs, "said “550 5.0.0 no such user <[address]>”", true},
		"content put off":         {provider{refuseAt: "DATA", refuseWith: 451}, asIs, "for now", false},
		"content refused":         {provider{refuseAt: "DATA", refuseWith: 554}, asIs, "refused the mail", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, roots := c.server.start(t)
			r := newRelay(u)
			r.tls.RootCAs = roots
			c.change(&r)
			m := gomail.NewMsg()
			if err := errors.Join(m.From("shop@example.com"), m.To("SECRETbuyer@example.com")); err != nil {
				t.Fatal(err)
			}
			err := r.send(t.Context(), m)
			if (err == nil) != (c.want == "") || (err == nil) != (c.server.accepted.Load() == 1) {
				t.Fatalf("%d accepted, with the error %v", c.server.accepted.Load(), err)
			}
			failure, ok := errors.AsType[*job.Failure](err)
			if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "SECRET") || c.permanent != (ok && failure.Permanent) {
				t.Errorf("the error is %q (%T), want %q, permanent: %t", text, err, c.want, c.permanent)
			}
		})
	}
}

func TestURLDecidesPortAndEncryption(t *testing.T) {
	for text, want := range map[string]relay{
		"smtp://mail.example.com":        {addr: "mail.example.com:587"},
		"smtps://mail.example.com":       {addr: "mail.example.com:465", implicitTLS: true},
		"smtp://localhost.example.com:1": {addr: "localhost.example.com:1"},
		"smtp://LocalHost:1025":          {addr: "LocalHost:1025", cleartextOK: true},
		"smtp://a%40b:c%2Fd@[::1]:25":    {addr: "[::1]:25", cleartextOK: true, user: "a@b", password: "c/d"},
		"smtps://127.0.0.1":              {addr: "127.0.0.1:465", implicitTLS: true},
	} {
		u, err := url.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		have := newRelay(u)
		if want.tls = have.tls; have != want || have.tls.InsecureSkipVerify != want.cleartextOK {
			t.Errorf("%s is %+v", text, have)
		}
	}
}

func TestCheckSignsInAndSendsNothing(t *testing.T) {
	var p provider
	u, _ := p.start(t)
	if err := Check(t.Context(), &config.Config{SMTP: u}); err != nil || p.accepted.Load() != 0 {
		t.Errorf("%d accepted, with the error %v", p.accepted.Load(), err)
	}
	u.User = url.UserPassword(user, "wrong")
	if err := Check(t.Context(), &config.Config{SMTP: u}); !strings.Contains(fmt.Sprint(err), "refused the sign-in") {
		t.Errorf("a wrong password gives %v", err)
	}
}

func TestSilentServerIsLeftWhenTheContextEnds(t *testing.T) {
	listener := listen(t)
	ctx, cancel := context.WithCancel(t.Context())
	checked := make(chan error)
	go func() {
		checked <- Check(ctx, &config.Config{SMTP: &url.URL{Scheme: "smtp", Host: listener.Addr().String()}})
	}()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	cancel()
	if err := <-checked; !strings.Contains(fmt.Sprint(err), "canceled") {
		t.Errorf("the check ends with %v", err)
	}
}
