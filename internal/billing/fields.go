package billing

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"paidonce/internal/stripe"
)

// Limits, in characters unless they count something else. Most are Stripe's own.
const (
	maxName          = 200 // references and IDs
	maxText          = 1000
	maxURL           = 5000
	maxMetadataKeys  = 48 // Stripe's 50, less ours
	maxMetadataKey   = 40
	maxMetadataValue = 500
)

// Positive is a whole number above zero, or zero if the field was left out. It refuses null, because JavaScript
// writes NaN as null: a miscalculated refund amount would otherwise be read as "refund everything".
type Positive int64

// ErrNotPositive completes the sentence "The field x …".
var ErrNotPositive = errors.New("must be a whole number above zero")

// UnmarshalJSON implements json.Unmarshaler.
func (p *Positive) UnmarshalJSON(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || n < 1 {
		return ErrNotPositive
	}
	*p = Positive(n)
	return nil
}

// checker tidies a request's fields, so that requests that mean the same have
// the same digest, and collects what is wrong with them.
type checker struct{ faults []string }

func (c *checker) require(ok bool, field, format string, args ...any) {
	if !ok {
		c.faults = append(c.faults, "The field "+field+" "+fmt.Sprintf(format, args...)+".")
	}
}

func (c *checker) err() error {
	if len(c.faults) == 0 {
		return nil
	}
	return errorf(InvalidParameter, "%s", strings.Join(c.faults[:min(len(c.faults), 10)], " "))
}

func (c *checker) text(field string, value *string, longest int) {
	*value = strings.TrimSpace(*value)
	c.require(utf8.RuneCountInString(*value) <= longest, field, "is longer than %d characters", longest)
}

func (c *checker) required(field string, value *string, longest int) {
	c.text(field, value, longest)
	c.require(*value != "", field, "is required")
}

func (c *checker) reference(value *string) {
	c.required("reference", value, maxName)
	c.require(
		!strings.ContainsFunc(*value, unicode.IsControl),
		"reference",
		"holds a line break or another control character",
	)
}

func (c *checker) choice(field string, value *string, allowed ...string) {
	*value = strings.ToLower(strings.TrimSpace(*value))
	c.require(*value == "" || slices.Contains(allowed, *value), field, "must be one of %v", allowed)
}

func (c *checker) captureMethod(value *string) {
	c.choice("capture_method", value, "automatic", "automatic_async", "manual")
}

var currencyCode = regexp.MustCompile(`^[a-z]{3}$`)

func (c *checker) currency(field string, value *string) {
	*value = strings.ToLower(strings.TrimSpace(*value))
	c.require(currencyCode.MatchString(*value), field, "must be a three-letter code such as usd")
}

func (c *checker) url(field string, value *string) {
	c.text(field, value, maxURL)
	u, err := url.Parse(*value)
	c.require(
		*value == "" || err == nil && u.Scheme != "" && u.Host != "",
		field,
		"must be a whole URL such as https://example.com/thanks",
	)
}

func (c *checker) metadata(m stripe.Metadata) {
	c.require(len(m) <= maxMetadataKeys, "metadata", "has more than %d keys", maxMetadataKeys)
	for _, key := range slices.Sorted(maps.Keys(m)) {
		field := fmt.Sprintf("metadata[%.50q]", key)
		c.require(
			!isMarkKey(key),
			field,
			"is written by paidonce; give reference instead",
		)
		c.require(key != "" && utf8.RuneCountInString(key) <= maxMetadataKey && !strings.ContainsAny(key, "[]"), field,
			"needs a key of 1 to %d characters, without square brackets", maxMetadataKey)
		c.require(
			utf8.RuneCountInString(m[key]) <= maxMetadataValue,
			field,
			"is longer than %d characters",
			maxMetadataValue,
		)
	}
}

// given returns nil for a field that was left out, which the form then leaves out too.
func given[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

func merged(own, marks stripe.Metadata) stripe.Metadata {
	all := stripe.Metadata{}
	maps.Copy(all, own)
	maps.Copy(all, marks)
	return all
}
