package ledger

// A licence key is derived from the shop's secret and from Stripe's IDs. Nobody
// can work one out without the database, and any backup that holds the secret
// repeats it, even for a sale that was made after that backup.

import (
	"encoding/base32"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"paidonce/internal/db"
	"paidonce/internal/job/history"
	"paidonce/internal/shop"
)

const (
	keyAlphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ" // Crockford's, which has no I, L, O or U
	keyLength   = 20                                 // 100 bits
	keyGroup    = 5
)

var keyEncoding = base32.NewEncoding(keyAlphabet)

// deriveKeys gives licences their keys.
func (c *change) deriveKeys(lists ...[]License) error {
	if len(slices.Concat(lists...)) == 0 {
		return nil
	}
	secret, err := shop.EnsureSecret(c.tx)
	if err != nil {
		return err
	}
	for _, licenses := range lists {
		for i, license := range licenses {
			about := fmt.Sprintf("%s %d", license.ID, c.sale.Benefits.Replaced[license.ID])
			licenses[i].Key = inGroups(keyEncoding.EncodeToString(secret.Derive("license key", about))[:keyLength])
		}
	}
	return nil
}

func inGroups(key string) string {
	var groups []string
	for group := range slices.Chunk([]byte(key), keyGroup) {
		groups = append(groups, string(group))
	}
	return strings.Join(groups, "-")
}

// ParseLicenseKey returns a key as it was issued, or "" if the text cannot be one. It takes
// any letter case, any spaces, dashes and quotes, and the letters that look like 0 and 1.
func ParseLicenseKey(text string) string {
	key := strings.Map(func(r rune) rune {
		switch r = unicode.ToUpper(r); {
		case r == 'O':
			return '0'
		case r == 'I' || r == 'L':
			return '1'
		case !unicode.IsLetter(r) && !unicode.IsDigit(r):
			return -1
		}
		return r
	}, text)
	if len(key) != keyLength || strings.Trim(key, keyAlphabet) != "" {
		return ""
	}
	return inGroups(key)
}

// ReplaceKey gives a sale's licence a new key, and tells the app with order.updated. It
// does nothing if no licence has the old key any more, so a second tap is harmless.
func (l *Ledger) ReplaceKey(tx *db.Tx, sale int64, oldKey string) error {
	c, err := l.reopen(tx, sale, tellChanges)
	if err != nil {
		return err
	}
	benefits, err := BenefitsOf(tx, c.sale.seq)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(benefits.Licenses, func(license License) bool { return license.Key == oldKey })
	if i < 0 {
		return nil
	}
	facts := &c.sale.Benefits
	if facts.Replaced == nil {
		facts.Replaced = map[string]int{}
	}
	facts.Replaced[benefits.Licenses[i].ID]++
	if err := c.commit(); err != nil {
		return err
	}
	return history.Add(tx, history.Sale, c.sale.seq, history.Action, "The owner replaced a licence key.")
}

// BenefitsOf returns all that a sale gives: its order's benefits, or else its subscription's.
func BenefitsOf(q db.Querier, sale int64) (Benefits, error) {
	b, err := db.One(q, func(b *Benefits) []any { return []any{db.JSON{V: b}} }, `SELECT coalesce(
		(SELECT details -> 'benefits' FROM orders WHERE sale = ?1),
		(SELECT body -> 'benefits' FROM subscriptions WHERE sale = ?1), '{}')`, sale)
	return b, db.Wrap(err, "read the benefits of sale %d", sale)
}
