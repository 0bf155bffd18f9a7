package money

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxDigits is the most digits that an amount may have, which is Stripe's own limit.
const maxDigits = 12

// localSigns are what people write for a currency at home, where it cannot be taken for another.
var localSigns = map[Currency]string{
	"aud": "$", "cad": "$", "hkd": "$", "mxn": "$", "nzd": "$", "sgd": "$", "brl": "r$", "cny": "¥", "jpy": "円",
	"dkk": "kr", "isk": "kr", "nok": "kr", "sek": "kr", "czk": "kč", "pln": "zł", "huf": "ft", "krw": "원",
}

var (
	// A number is digits, and then perhaps a decimal mark with a fraction. Anything between the digits groups them.
	typedNumber = regexp.MustCompile(`^([\d.,' ]*?)(?:([.,])(\d+))?$`)
	// Groups have three digits, or two in India except for the last.
	groupedDigits = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(_\d{3})+|[1-9]\d?(_\d{2})+_\d{3})$`)
)

// Parse reads an amount of this currency as a person types it: 12.50, 12,50, $1,234.50 or 1 234,50 €. It refuses
// what could be read in two ways, such as 1,250 dollars. Its errors are sentences for that person to read.
func (c Currency) Parse(typed string) (Money, error) {
	number := c.withoutSign(strings.Map(plainCharacter, typed))
	parts := typedNumber.FindStringSubmatch(number)
	if parts == nil || number == "" {
		return Money{}, c.errNoAmount()
	}
	whole, mark, fraction := parts[1], parts[2], parts[3]

	// A last mark with three digits after it may be no decimal mark, and group thousands.
	mayGroup := len(fraction) == 3 && isGrouped(whole+mark+fraction)
	switch {
	case !mayGroup:
	case strings.Contains(whole, mark) || c.typedDecimals() == 0:
		whole, mark, fraction = whole+mark+fraction, "", ""
	case c.typedDecimals() != 3 || mark != ".":
		return Money{}, fmt.Errorf("%s could be read in two ways. Leave out any mark between thousands, as in %s.",
			number, c.example())
	}
	if !isGrouped(whole) || mark != "" && strings.Contains(whole, mark) {
		return Money{}, c.errNoAmount()
	}

	fraction = strings.TrimRight(fraction, "0")
	if len(fraction) > c.typedDecimals() {
		return Money{}, fmt.Errorf("%s has more decimal places than %s has.", number, c.Code())
	}
	digits := groupMarks.Replace(whole) + fraction + strings.Repeat("0", c.decimals()-len(fraction))
	digits = strings.ReplaceAll(digits, "_", "")
	if len(digits) > maxDigits {
		return Money{}, errors.New("That amount is too large.")
	}
	amount, err := strconv.ParseInt("0"+digits, 10, 64)
	return c.Of(amount), err
}

var groupMarks = strings.NewReplacer(".", "_", ",", "_", "'", "_", " ", "_")

// isGrouped reports whether a whole number has no marks, or has one kind of mark in the right places.
func isGrouped(whole string) bool {
	marks := slices.DeleteFunc([]rune(whole), unicode.IsDigit)
	return len(slices.Compact(marks)) <= 1 && groupedDigits.MatchString(groupMarks.Replace(whole))
}

// plainCharacter maps what phones and East Asian keyboards type to the plain lower-case character.
func plainCharacter(r rune) rune {
	switch {
	case unicode.IsSpace(r):
		return ' '
	case r == '’':
		return '\''
	case r == '￥':
		return '¥'
	case r >= '！' && r <= '～':
		r -= '！' - '!'
	}
	return unicode.ToLower(r)
}

// withoutSign takes this currency's code or sign off either end. Another currency's stays, and spoils the number.
func (c Currency) withoutSign(typed string) string {
	for _, sign := range []string{string(c), signs[c], localSigns[c]} {
		typed = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(typed), sign), sign)
	}
	return strings.TrimSpace(typed)
}

// typedDecimals is how many decimal places people can pay in.
func (c Currency) typedDecimals() int {
	if slices.Contains(wholeUnits, c) {
		return 0
	}
	return c.decimals()
}

func (c Currency) example() string {
	if c.typedDecimals() == 0 {
		return "1250"
	}
	return "1250 or 12.50"
}

func (c Currency) errNoAmount() error {
	return fmt.Errorf("That is not an amount in %s. Write it like %s.", c.Code(), c.example())
}
