package standin

import (
	"errors"
	"io"
	"log"
	"net"
	"sync/atomic"

	"github.com/emersion/go-message/mail"
	"github.com/emersion/go-smtp"
)

// Mail is a mail as its reader would see it.
type Mail struct {
	To         []string // the envelope's recipients
	Header     mail.Header
	MessageID  string
	Subject    string
	Text, HTML string
}

// MailServer is an SMTP server without TLS or sign-in.
type MailServer struct {
	inbox[Mail]
	URL string

	server   *smtp.Server
	listener net.Listener
	fault    atomic.Pointer[MailFault]
}

// A MailFault sees each recipient first. It returns the SMTP code to refuse it
// with, or 0 to accept it, and may block.
type MailFault func(to string) int

// StartMailServer starts a mail server.
func StartMailServer() (*MailServer, error) {
	listener, err := net.Listen("tcp", loopback)
	if err != nil {
		return nil, err
	}
	m := &MailServer{URL: "smtp://" + listener.Addr().String(), listener: listener}
	m.server = smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{server: m}, nil }))
	m.server.Domain = "localhost"
	m.server.ErrorLog = log.New(io.Discard, "", 0) // it would report each sender that is killed
	go m.server.Serve(listener)                    //nolint:errcheck // it ends with Close
	return m, nil
}

// SetFault installs a fault, or with nil removes it.
func (m *MailServer) SetFault(fault MailFault) { m.fault.Store(&fault) }

// Close stops the server.
func (m *MailServer) Close() {
	m.server.Close()
	m.listener.Close() // in case Serve has yet to take it over
}

type session struct {
	server *MailServer
	to     []string
}

func (s *session) Reset()                               { s.to = nil }
func (s *session) Logout() error                        { return nil }
func (s *session) Mail(string, *smtp.MailOptions) error { return nil }

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if fault := s.server.fault.Load(); fault != nil && *fault != nil {
		if code := (*fault)(to); code != 0 {
			return &smtp.SMTPError{Code: code, Message: "not accepting mail for this recipient"}
		}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(data io.Reader) error {
	parts, err := mail.CreateReader(data)
	if err != nil {
		return err
	}
	m := Mail{To: s.to, Header: parts.Header, MessageID: parts.Header.Get("Message-Id")}
	if m.Subject, err = parts.Header.Subject(); err != nil {
		return err
	}
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			s.server.accept(m)
			return nil
		} else if err != nil {
			return err
		}
		body, err := io.ReadAll(part.Body)
		if err != nil {
			return err
		}
		if inline, ok := part.Header.(*mail.InlineHeader); ok {
			if kind, _, _ := inline.ContentType(); kind == "text/html" {
				m.HTML = string(body)
			} else {
				m.Text = string(body)
			}
		}
	}
}
