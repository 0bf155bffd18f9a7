package declaration

import (
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Amount is an amount of credit, in hundredths. In JSON it is a number with up to two decimals.
type Amount int64

// MaxAmount is the most that one line gives or one spend takes: a trillion.
const MaxAmount Amount = 1e12 * 100

// String returns the amount without needless decimals: 10, 1.5 or -0.25.
func (a Amount) String() string {
	if a < 0 {
		return "-" + (-a).String()
	}
	whole := strconv.FormatInt(int64(a/100), 10)
	if a%100 == 0 {
		return whole
	}
	return strings.TrimSuffix(fmt.Sprintf("%s.%02d", whole, int64(a%100)), "0")
}

// MarshalJSONTo implements json.MarshalerTo.
func (a Amount) MarshalJSONTo(enc *jsontext.Encoder) error { return enc.WriteValue([]byte(a.String())) }

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (a *Amount) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	if err != nil {
		return err
	}
	digits, negative := strings.CutPrefix(string(value), "-")
	*a, err = ParseNumber(digits)
	if negative {
		*a = -*a
	}
	return err
}

// ParseNumber reads digits with an optional decimal point, as a program writes them.
func ParseNumber(text string) (Amount, error) {
	whole, decimals, _ := strings.Cut(text, ".")
	if whole+decimals == "" || strings.Trim(whole+decimals, "0123456789") != "" {
		return 0, errors.New("an amount must be a number above zero, such as 10 or 1.5")
	}
	decimals = strings.TrimRight(decimals, "0")
	if len(decimals) > 2 {
		return 0, errors.New("an amount can have at most two decimals")
	}
	hundredths, err := strconv.ParseInt(whole+(decimals + "00")[:2], 10, 64)
	if err != nil || Amount(hundredths) > MaxAmount {
		return 0, fmt.Errorf("an amount can be at most %s", MaxAmount)
	}
	return Amount(hundredths), nil
}

var (
	inThousands  = regexp.MustCompile(`^[1-9]\d{0,2}([,' _]\d{3})+(\.\d+)?$`)
	decimalComma = regexp.MustCompile(`^\d+,\d{1,2}$`)
	ambiguous    = regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+$`)
)

// ParseAmount reads an amount as a person writes it: 1.5, 1,5 or 10,000.
func ParseAmount(text string) (Amount, error) {
	text = fold(text)
	switch {
	case ambiguous.MatchString(text):
		return 0, errors.New("write thousands without a point, such as 1000, and at most two decimals")
	case inThousands.MatchString(text):
		text = strings.NewReplacer(",", "", "'", "", " ", "", "_", "").Replace(text)
	case decimalComma.MatchString(text):
		text = strings.Replace(text, ",", ".", 1)
	}
	return ParseNumber(text)
}

// Times returns the amount for a quantity, up to MaxAmount.
func (a Amount) Times(quantity int64) Amount {
	if quantity > 0 && a > MaxAmount/Amount(quantity) {
		return MaxAmount
	}
	return a * Amount(quantity)
}

// Share returns part/whole of the amount, rounded down.
func (a Amount) Share(part, whole int64) Amount {
	if part <= 0 {
		return 0
	}
	if part >= whole {
		return a
	}
	high, low := bits.Mul64(uint64(a), uint64(part))
	share, _ := bits.Div64(high, low, uint64(whole))
	return Amount(share)
}

// Unit is what credits are counted in, in lower case.
type Unit string

// DefaultUnit is the unit of an amount that names none.
const DefaultUnit Unit = "credits"

// plurals lets "1 hour" and "10 hours" add up to one balance. No rule would get every language's words right.
var plurals = map[string]Unit{
	"": DefaultUnit, "credit": DefaultUnit, "hour": "hours", "h": "hours", "hr": "hours", "hrs": "hours",
	"minute": "minutes", "min": "minutes", "mins": "minutes", "day": "days", "lesson": "lessons", "session": "sessions",
	"class": "classes", "visit": "visits", "token": "tokens", "point": "points", "ticket": "tickets", "call": "calls",
	"image": "images", "page": "pages", "download": "downloads", "request": "requests", "report": "reports",
}

var unitName = regexp.MustCompile(`^\pL[\pL\pM\d _-]{0,39}$`)

// secondAmount finds a number that stands by itself, as in "hours and 5 lessons". One in a name, as in "gpt-4 calls", is none.
var secondAmount = regexp.MustCompile(` \d+( |$)`)

// ParseUnit reads the name of a unit, in any letter case.
func ParseUnit(text string) (Unit, error) {
	text = fold(text)
	if plural, known := plurals[text]; known {
		return plural, nil
	}
	if !unitName.MatchString(text) || secondAmount.MatchString(text) {
		return "", errors.New("a unit must be one name of up to 40 letters, such as hours")
	}
	return Unit(text), nil
}

// Of returns an amount with its unit, for people to read: "10 hours" or "1 hour".
func (u Unit) Of(amount Amount) string {
	name := string(u)
	for _, ending := range []string{"s", "es"} {
		if singular := strings.TrimSuffix(string(u), ending); amount == 100 && plurals[singular] == u {
			name = singular
		}
	}
	return amount.String() + " " + name
}
