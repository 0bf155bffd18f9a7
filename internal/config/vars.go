package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/joho/godotenv"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Vars are settings by name, as text.
type Vars map[string]string

// Load reads and checks the settings in the environment and in ./.env.
func Load() (*Config, error) {
	vars, err := ReadVars(".env", os.Environ())
	if err != nil {
		return nil, err
	}
	return Parse(vars)
}

// ReadVars reads a .env file, if there is one, and lays the environment over it.
func ReadVars(path string, environ []string) (Vars, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var file map[string]string
	if text, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), text); err == nil {
		file, err = godotenv.UnmarshalBytes(text)
	}
	// The parser's own error quotes the file, secrets and all.
	if _, nameless := file[""]; err != nil || nameless {
		return nil, fmt.Errorf("%s cannot be read. Each line must be NAME=value or a # comment, and each quote must be closed", path)
	}
	vars := Vars{}
	for name, value := range file {
		vars[strings.ToUpper(name)] = value
	}
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); value != "" {
			vars[name] = value
		}
	}
	return vars, nil
}

const day = 24 * time.Hour

// parser reads settings and collects the mistakes in them.
type parser struct {
	vars     Vars
	read     []string
	mistakes []error
}

func (p *parser) wrong(name, format string, args ...any) {
	p.mistakes = append(p.mistakes, errors.New(name+" "+fmt.Sprintf(format, args...)))
}

func (p *parser) needs(name, other, fix string) {
	if p.text(name, "") != "" && p.text(other, "") == "" {
		p.wrong(other, "is not set, and %s needs it. %s", name, fix)
	}
}

func (p *parser) text(name, fallback string) string {
	p.read = append(p.read, name)
	if value := unquote(p.vars[name]); value != "" {
		return value
	}
	return fallback
}

// unquote drops the spaces and the pair of quotes that come along with a pasted value.
func unquote(s string) string {
	s = strings.TrimSpace(s)
	for _, pair := range [][2]string{{`"`, `"`}, {`'`, `'`}, {"“", "”"}, {"‘", "’"}} {
		if rest, opened := strings.CutPrefix(s, pair[0]); opened {
			if inner, closed := strings.CutSuffix(rest, pair[1]); closed {
				return strings.TrimSpace(inner)
			}
		}
	}
	return s
}

func (p *parser) list(name string) []string {
	return strings.FieldsFunc(p.text(name, ""), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,"'`, r) })
}

func (p *parser) number(name string, fallback, most int) int {
	n, err := strconv.Atoi(p.text(name, strconv.Itoa(fallback)))
	if err != nil || n < 1 || n > most {
		p.wrong(name, "must be a whole number from 1 to %d, such as %d.", most, fallback)
	}
	return n
}

func (p *parser) duration(name string, fallback, least, most time.Duration) time.Duration {
	d, err := ParseDuration(p.text(name, fallback.String()))
	if err != nil || d < least || d > most {
		p.wrong(name, "must be a length of time with its unit, like 30s, 15m, 12h or 7d, from %s to %s.", least, inDays(most))
	}
	return d
}

// ParseDuration is time.ParseDuration for text as people type it, and it knows days: 90d.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	if number, ok := strings.CutSuffix(text, "d"); ok {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * day, err
	}
	return time.ParseDuration(text)
}

func inDays(d time.Duration) string {
	if d < day {
		return d.String()
	}
	return fmt.Sprintf("%dd", d/day)
}
