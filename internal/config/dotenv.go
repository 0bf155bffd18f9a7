package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 64 << 10

// Vars are settings by name, as text.
type Vars map[string]string

// Load reads and checks the settings in the environment and in ./.env.
func Load() (*Config, error) {
	vars, err := LoadVars()
	if err != nil {
		return nil, err
	}
	if err := useZone(vars["TZ"]); err != nil {
		return nil, err
	}
	return Parse(vars)
}

// LoadVars reads the settings in the environment and in ./.env, and does not check them.
func LoadVars() (Vars, error) { return readVars(".env", os.Environ()) }

// readVars reads a .env file, if there is one, and lays the environment over it.
func readVars(path string, environ []string) (Vars, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	vars, err := parseFile(path, text)
	if err != nil {
		return nil, err
	}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if value != "" {
			vars[name] = value
		}
	}
	return vars, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns a file as UTF-8 with \n for its line ends. A missing file reads as empty.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if len(data) > maxFile {
		return "", fmt.Errorf("%s is larger than %d KiB", path, maxFile>>10)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("decode %s: %w", path, err)
	}
	return lineEnds.Replace(string(data)), nil
}

// These are the parts of a line of .env. The libraries for such files all change
// some passwords without a word: godotenv fills in $NAME, go-envparse cuts at any #,
// and ini.v1 takes a backtick for a quote.
const (
	spaces  = `\t\v\f\x{85}\p{Zs}`
	space   = `[` + spaces + `]`
	comment = space + `*(?:#.*)?`

	nameAndSign  = `(?:export` + space + `+)?(?P<name>[\pL\pN_.]+)` + space + `*[=:]`
	singleQuoted = space + `*'(?P<single>[^']*)'` + comment
	doubleQuoted = space + `*"(?P<double>(?:\\"|[^"])*)"` + comment
	bare         = `(?P<bare>` + space + `*(?:[^'"\n` + spaces + `].*)?)`
	setting      = nameAndSign + `(?:` + singleQuoted + `|` + doubleQuoted + `|` + bare + `)`
)

var (
	// nextLine matches a setting, a comment or an empty line. A value in quotes may hold line breaks.
	nextLine = regexp.MustCompile(`^` + space + `*(?:` + setting + `|` + comment + `)(?:\n|$)`)

	// onlyComment matches a comment in place of a value, as in "NAME= # to do". "NAME=#1" has a value.
	onlyComment     = regexp.MustCompile(`^` + space + `+#|^#(?:` + space + `|$)`)
	trailingComment = regexp.MustCompile(space + `#.*`)
)

// parseFile returns the settings in the text of a .env file. Its error gives
// only the number of a line, because the line itself may hold a secret.
func parseFile(path, text string) (Vars, error) {
	vars := Vars{}
	for number := 1; text != ""; {
		match := nextLine.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("line %d of %s cannot be read. Each line must be NAME=value or a # comment, "+
				"and each quote must be closed at the end of its value", number, path)
		}
		line, name, single, double, bare := match[0], match[1], match[2], match[3], match[4]
		text = text[len(line):]
		number += strings.Count(line, "\n")
		if name == "" || onlyComment.MatchString(bare) {
			continue
		}
		double = strings.ReplaceAll(double, `\"`, `"`)
		bare = strings.TrimSpace(trailingComment.ReplaceAllString(bare, ""))
		vars[strings.ToUpper(name)] = cmp.Or(single, double, bare)
	}
	return vars, nil
}
