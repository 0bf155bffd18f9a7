package retention

import (
	"fmt"
	"net/mail"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// Address is a mail address in lower case.
type Address string

// ParseAddress reads an address as people paste it: in any letter case, in
// quotes, or with a name.
func ParseAddress(text string) (Address, error) {
	bare := strings.TrimPrefix(strings.Trim(ledger.Fold(text), `"'“”‘’ `), "mailto:")
	for _, form := range []string{text, bare} {
		if parsed, err := mail.ParseAddress(form); err == nil && (form == bare || strings.Contains(form, "<")) {
			return Address(ledger.Fold(parsed.Address)), nil
		}
	}
	// Stripe takes some addresses that the standard does not.
	local, domain, _ := strings.Cut(bare, "@")
	validLocal := local != "" && !strings.Contains(local, " ")
	validDomain := domain != "" && !strings.ContainsAny(domain, "@ ,<>")
	if validLocal && validDomain {
		return Address(bare), nil
	}
	return "", fmt.Errorf("%q is not one mail address, like buyer@example.com", text)
}

// digest stands for the address where it must not be kept.
func (a Address) digest() string { return string(stripe.Anonymous(stripe.Text(a))) }

// in reports whether text holds the address, as it is or as a URL writes it,
// and not merely a longer one that contains it.
func (a Address) in(text string) bool {
	if !strings.Contains(text, "@") && !strings.Contains(text, "%40") {
		return false
	}
	text = strings.ToLower(text)
	return holdsWhole(text, string(a)) || holdsWhole(text, strings.ToLower(url.QueryEscape(string(a))))
}

func holdsWhole(text, address string) bool {
	continues := func(r rune, marks string) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(marks, r)
	}
	for from := 0; ; from++ {
		i := strings.Index(text[from:], address)
		if i < 0 {
			return false
		}
		from += i
		// An apostrophe before the match may be a quotation mark, and a dot after it may end a sentence. Look one
		// character further: "ann@example.com." matches ann@example.com, but "ann@example.com.au" does not.
		before, _ := utf8.DecodeLastRuneInString(strings.TrimSuffix(text[:from], "'"))
		after, _ := utf8.DecodeRuneInString(strings.TrimPrefix(text[from+len(address):], "."))
		if !continues(before, "._+-&") && !continues(after, "-") {
			return true
		}
	}
}
