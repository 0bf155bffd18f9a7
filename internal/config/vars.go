package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const day = 24 * time.Hour

// parser reads settings and collects the mistakes in them.
type parser struct {
	vars     Vars
	read     []string
	faulty   []string
	mistakes []error
}

// wrong records a setting's first mistake, from which its others follow.
func (p *parser) wrong(name, format string, args ...any) {
	if !slices.Contains(p.faulty, name) {
		p.faulty = append(p.faulty, name)
		p.mistakes = append(p.mistakes, errors.New(name+" "+fmt.Sprintf(format, args...)))
	}
}

func (p *parser) needs(name, other, fix string) {
	if p.text(name, "") != "" && p.text(other, "") == "" {
		p.wrong(other, "is not set, and %s needs it. %s", name, fix)
	}
}

// forShell matches what was written for a shell to fill in. Taken as it stands,
// $(openssl rand -hex 16) would be a password that anyone can guess.
var forShell = regexp.MustCompile(`\$\{\w+\}|^(whsec_)?\$\(.+\)$|^\$[A-Z_]+(/|$)`)

func (p *parser) text(name, fallback string) string {
	p.read = append(p.read, name)
	value := unquote(p.vars[name])
	if forShell.MatchString(value) {
		p.wrong(name, "holds a shell's variable or command, and nothing fills those in. Write the value itself.")
	}
	return cmp.Or(value, fallback)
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
