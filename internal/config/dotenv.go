package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 64 << 10

// Vars are settings by name, as text.
type Vars map[string]string

// Load reads and checks the settings in the environment and in ./.env.
func Load() (*Config, error) {
	vars, err := readVars(".env", os.Environ())
	if err != nil {
		return nil, err
	}
	return Parse(vars)
}

// readVars reads a .env file, if there is one, and lays the environment over it.
func readVars(path string, environ []string) (Vars, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if len(text) > maxFile {
		err = fmt.Errorf("%s is larger than %d KiB", path, maxFile>>10)
	} else if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, err
	}
	lines := lineEnds.Replace(string(text))
	vars, ok := parseFile(lines)
	if !ok {
		return nil, fmt.Errorf("line %d of %s cannot be read. Each line must be NAME=value or a # comment, and each quote must be closed at the end of its value",
			brokenLine(lines), path)
	}
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); value != "" {
			vars[name] = value
		}
	}
	return vars, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// godotenv takes $ for a variable and \ for an escape, and would silently change
// a password or a Windows path. So it is shown private-use characters instead.
var (
	disguise = strings.NewReplacer(`\"`, `\"`, `$`, "\ue000", `\`, "\ue001")
	reveal   = strings.NewReplacer("\ue000", `$`, "\ue001", `\`)
)

// parseFile gives no error, because godotenv's quotes the file, secrets and all.
func parseFile(text string) (_ Vars, ok bool) {
	file, err := godotenv.Unmarshal(disguise.Replace(text))
	vars := Vars{}
	for name, value := range file {
		if len(strings.Fields(name)) != 1 {
			return nil, false
		}
		// godotenv takes the comment in "NAME= # to do" for the value.
		if !strings.HasPrefix(value+" ", "# ") {
			vars[strings.ToUpper(name)] = reveal.Replace(value)
		}
	}
	return vars, err == nil
}

// brokenLine returns the number of the line after the longest start of text that can be read.
func brokenLine(text string) int {
	for ok := false; !ok; _, ok = parseFile(text) {
		text = text[:strings.LastIndex(strings.TrimSuffix(text, "\n"), "\n")+1]
	}
	return strings.Count(text, "\n") + 1
}
