// Package declaration reads the metadata by which a shop says what a purchase
// gives: credits, a licence and files. It takes values as people type them.
package declaration

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Key is a key of Stripe's metadata that declares something.
type Key string

// The keys.
const (
	CreditsKey Key = "paidonce_credits"
	ExpireKey  Key = "paidonce_credits_expire"
	LicenseKey Key = "paidonce_license"
	FilesKey   Key = "paidonce_files"
)

// Keys lists every key.
var Keys = []Key{CreditsKey, ExpireKey, LicenseKey, FilesKey}

// spellings holds each way to write a key, without its prefix and in lower case.
var spellings = map[string]Key{
	"credits": CreditsKey, "credit": CreditsKey,
	"credits_expire": ExpireKey, "credits_expires": ExpireKey, "credits_expiry": ExpireKey, "credit_expire": ExpireKey,
	"license": LicenseKey, "licence": LicenseKey, "licenses": LicenseKey, "licences": LicenseKey,
	"files": FilesKey, "file": FilesKey,
}

// Values are declarations as they were typed.
type Values map[Key]string

// In returns the declarations in some metadata, or nil if it has none.
func In(metadata map[string]string) (values Values) {
	spelled := map[Key]string{}
	for name, value := range metadata {
		key, value := keyOf(name), trim(value)
		if key == "" || value == "" {
			continue
		}
		// Of two spellings of one key, the proper one wins, and otherwise the first in the alphabet.
		if other, twice := spelled[key]; twice && name != string(key) && (other == string(key) || other < name) {
			continue
		}
		if values == nil {
			values = Values{}
		}
		values[key], spelled[key] = value, name
	}
	return values
}

func keyOf(name string) Key {
	const prefix = "paidonce"
	name = trim(name)
	if len(name) <= len(prefix) || !strings.EqualFold(name[:len(prefix)], prefix) {
		return ""
	}
	words := strings.FieldsFunc(strings.ToLower(name[len(prefix):]), func(r rune) bool { return !unicode.IsLetter(r) })
	return spellings[strings.Join(words, "_")]
}

// trim drops the spaces and quotes that come along with a pasted value.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'`“”‘’\u200b\ufeff", r)
	})
}

// fold returns text in lower case with single spaces.
func fold(text string) string { return strings.Join(strings.Fields(strings.ToLower(trim(text))), " ") }

// isNothing reports whether a value declares nothing, as a price does to opt out of what its product gives.
func isNothing(value string) bool {
	return slices.Contains([]string{"", "0", "no", "none", "false"}, fold(value))
}

// Check returns why a key's value cannot be read, or nil.
func Check(key Key, value string) (err error) {
	switch key {
	case CreditsKey:
		_, err = ParseCredits(value)
	case ExpireKey:
		_, err = ParseExpiry(value)
	case LicenseKey:
		_, err = ParseDevices(value)
	case FilesKey:
		_, err = ParseFiles(value)
	}
	return err
}

// Credits is an amount of a unit.
type Credits struct {
	Amount Amount
	Unit   Unit
}

// amountAndUnit splits "1,000 API calls". A unit begins with a letter.
var amountAndUnit = regexp.MustCompile(`^([\d.,' _]*\d)\s*(\pL.*)?$`)

// ParseCredits reads a value such as "10 hours" or "1000". The amount is zero if it declares nothing.
func ParseCredits(value string) (Credits, error) {
	if isNothing(value) {
		return Credits{}, nil
	}
	parts := amountAndUnit.FindStringSubmatch(fold(value))
	if parts == nil {
		return Credits{}, errors.New("write an amount and its unit, such as 10 hours, or only an amount, such as 1000")
	}
	if first, _, _ := strings.Cut(parts[2], " "); slices.Contains([]string{"k", "m", "x", "thousand", "million"}, first) {
		return Credits{}, errors.New("write the amount in digits alone, such as 10000 credits")
	}
	amount, err := ParseAmount(parts[1])
	if err != nil {
		return Credits{}, err
	}
	unit, err := ParseUnit(parts[2])
	if err != nil {
		return Credits{}, err
	}
	return Credits{amount, unit}, nil
}

// Expiry says when credits end. The zero value is never.
type Expiry struct {
	WithPeriod          bool // at the end of the subscription's period
	Years, Months, Days int
}

// After returns the end of credits that last for a length of time from start. A month after 31 January is the last of February.
func (e Expiry) After(start time.Time) time.Time {
	end := start.AddDate(e.Years, e.Months, 0)
	if end.Day() != start.Day() {
		end = end.AddDate(0, 0, -end.Day())
	}
	return end.AddDate(0, 0, e.Days)
}

var lengthOfTime = regexp.MustCompile(`^([1-9]\d{0,3}) ?(d|days?|w|weeks?|mo|months?|y|years?)$`)

// ParseExpiry reads a value such as "90d", "6 months", "period" or "never".
func ParseExpiry(value string) (Expiry, error) {
	value = fold(value)
	if isNothing(value) || value == "never" {
		return Expiry{}, nil
	}
	if value == "period" {
		return Expiry{WithPeriod: true}, nil
	}
	parts := lengthOfTime.FindStringSubmatch(value)
	if parts == nil {
		return Expiry{}, errors.New("write a length of time, such as 90d, 6 months or 1 year, or the word period")
	}
	n, _ := strconv.Atoi(parts[1]) // the pattern allows only digits
	switch parts[2][0] {
	case 'w':
		return Expiry{Days: 7 * n}, nil
	case 'm':
		return Expiry{Months: n}, nil
	case 'y':
		return Expiry{Years: min(n, 100)}, nil
	}
	return Expiry{Days: n}, nil
}

// Devices is how many devices a licence is for. Zero is no licence.
type Devices int64

// Unlimited is more devices than any licence can be declared for.
const Unlimited Devices = 1_000_000_000

var deviceCount = regexp.MustCompile(`^(\d{1,6}|unlimited) ?(?:devices?|seats?|computers?|machines?)?$`)

// ParseDevices reads a value such as "3", "3 devices" or "unlimited".
func ParseDevices(value string) (Devices, error) {
	if isNothing(value) {
		return 0, nil
	}
	parts := deviceCount.FindStringSubmatch(fold(value))
	if parts == nil {
		return 0, errors.New("write a number of devices below a million, such as 3, or the word unlimited")
	}
	if parts[1] == "unlimited" {
		return Unlimited, nil
	}
	n, err := strconv.Atoi(parts[1])
	return Devices(n), err
}

// Times returns the devices for a quantity.
func (d Devices) Times(quantity int64) Devices {
	return min(d*Devices(min(quantity, int64(Unlimited))), Unlimited)
}

// File is a download: the name of a file that the owner uploads, or a link.
type File struct {
	Name string // of a link, the last part of its path
	URL  string // empty for an uploaded file
}

// MaxFileName is the most bytes in a file's name.
const MaxFileName = 200

// fileEntry finds a link, which may hold commas but no space, or else a name, which may hold spaces but no comma.
var fileEntry = regexp.MustCompile(`(?i)["'“‘]?[a-z]+://\S+|[^,;\s][^,;\r\n]*`)

// nextLink finds where one link follows another with no space between.
var nextLink = regexp.MustCompile(`(?i)[,;](https?://)`)

// ParseFiles reads a list of names and https links, such as "book.pdf, book.epub".
func ParseFiles(value string) (files []File, err error) {
	if isNothing(value) {
		return nil, nil
	}
	for _, entry := range fileEntry.FindAllString(nextLink.ReplaceAllString(value, " $1"), -1) {
		file, err := parseFile(trim(strings.TrimRight(entry, ",;")))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return nil, errors.New("write the names of files with commas between them, or an https link")
	}
	return files, nil
}

func parseFile(entry string) (File, error) {
	if strings.Contains(entry, "://") {
		link, err := url.Parse(entry)
		if err != nil || link.Scheme != "https" || link.Host == "" {
			return File{}, errors.New("a link must begin with https:// and name a host")
		}
		path := strings.Split(strings.TrimRight(link.Host+link.Path, "/"), "/")
		return File{Name: path[len(path)-1], URL: link.String()}, nil
	}
	if entry == "" || strings.ContainsAny(entry, `/\`) || strings.ContainsFunc(entry, unicode.IsControl) {
		return File{}, errors.New("write a file's name without its folder, or a link that begins with https://")
	}
	if len(entry) > MaxFileName {
		return File{}, fmt.Errorf("a file's name can have at most %d characters", MaxFileName)
	}
	return File{Name: entry}, nil
}
