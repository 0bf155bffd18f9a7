// Package text turns text and errors from outside into short lines that are
// safe to keep and to show to the owner.
package text

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode"
)

// maxExcerpt is the most characters of another server's words that are kept.
const maxExcerpt = 200

// Line returns text as one line, with single spaces and nothing that could move
// a terminal's cursor or turn the text around.
func Line[S ~string](text S) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(string(text), " "), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}

var mailAddress = regexp.MustCompile(`[^\s<>"(),:;]+(@|%40)[^\s<>"(),:;\\]+`)

// Excerpt returns the start of what another server said, as a Line. Servers
// echo what they are sent, so it leaves out mail addresses and the given secrets.
func Excerpt(text string, secrets ...string) string {
	text = mailAddress.ReplaceAllLiteralString(Line(hide(text, secrets)), "[address]")
	if letters := []rune(text); len(letters) > maxExcerpt {
		return string(letters[:maxExcerpt]) + "…"
	}
	return text
}

func hide(text string, secrets []string) string {
	// The longest come first, because one secret can be the start of another.
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if secret != "" {
			pairs = append(pairs, secret, "[hidden]")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Trouble says why a server could not be talked to, in words that follow its
// name: "refused the connection".
func Trouble(err error, secrets ...string) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot be found: its name does not resolve"
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "has a certificate that cannot be trusted: " + Excerpt(strings.TrimPrefix(bad.Err.Error(), "x509: "))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "does not speak TLS on that port"
	}
	switch slow, ok := errors.AsType[net.Error](err); {
	case ok && slow.Timeout():
		return "did not answer in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "refused the connection"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return "hung up without answering"
	}
	return "could not be talked to: " + Excerpt(err.Error(), secrets...)
}
