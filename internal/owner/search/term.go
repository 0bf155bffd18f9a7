package search

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// MaxLength is how many bytes of a search count. Stripe's metadata holds no longer reference.
const MaxLength = 2000

var (
	bracketed = regexp.MustCompile(`<\s*([^<>\s]+@[^<>\s]+)\s*>`)
	idInURL   = regexp.MustCompile(`\b[a-z]{2,6}_\w{6,}`)
	stripeID  = regexp.MustCompile(`^([A-Za-z]{2,6})(_\w+)$`)
)

// visible drops the marks of direction and width that come along with copied text.
func visible(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text[:min(len(text), MaxLength)]))
}

// Clean returns the address, ID, reference or name in what someone pasted.
func Clean(text string) string {
	text = visible(text)
	if match := bracketed.FindStringSubmatch(text); match != nil {
		text = match[1]
	}
	text = strings.Trim(text, " \t\r\n\"'`“”‘’<>()[],;.#")
	if u, err := url.Parse(text); err == nil && u.Scheme == "mailto" {
		if address, err := url.PathUnescape(u.Opaque); err == nil {
			return address
		}
	}
	if strings.Contains(text, "://") || strings.HasPrefix(text, "dashboard.stripe.com/") {
		// The account comes first in a Dashboard URL, and what is on the page after it.
		for _, id := range idInURL.FindAllString(text, -1) {
			if !strings.HasPrefix(id, "acct_") {
				text = id
				break
			}
		}
	}
	if match := stripeID.FindStringSubmatch(text); match != nil {
		// A phone capitalises the first letter, and a client secret begins with its payment's ID.
		text, _, _ = strings.Cut(strings.ToLower(match[1])+match[2], "_secret_")
	}
	return strings.Join(strings.Fields(text), " ")
}
