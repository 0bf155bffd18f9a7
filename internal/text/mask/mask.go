// Package mask hides secrets in what Stripe sends, so that it can be shown.
package mask

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Hidden stands in for a secret.
const Hidden = "[hidden]"

// maxShown bounds what JSON returns, since indenting can multiply a body's size.
const maxShown = 512 << 10

var (
	secretName = regexp.MustCompile(`(?i)secret|passw(or)?d|token$|api_?key|authorization$`)
	secretText = regexp.MustCompile(`\w*_secret_\w+|\b(?:sk|rk|ek)_(?:live|test)_\w+|whsec_[\w+/=]+|\bBearer [\w.~+/=-]{8,}`)
	// Whoever holds the link to a receipt, an invoice or a bank's redirect can
	// open it, and nothing marks such links. So every URL keeps only its host.
	link = regexp.MustCompile(`(\w+://)(?:[^\s/?#]*@)?([^\s/?#]*)([/?#]\S+)?`)
)

// anyText accepts whatever text a buyer has typed.
var anyText = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Text hides the secrets inside a string.
func Text(s string) string {
	s = link.ReplaceAllStringFunc(s, func(url string) string {
		part := link.FindStringSubmatch(url)
		if part[3] == "" {
			return part[1] + part[2]
		}
		return part[1] + part[2] + "/" + Hidden
	})
	return secretText.ReplaceAllString(s, Hidden)
}

// Field is Text for a named value, which is hidden whole if its name is a secret's.
func Field(name, value string) string {
	if secretName.MatchString(name) {
		return Hidden
	}
	return Text(value)
}

// JSON indents a body and hides its secrets. A long one is cut short, and says so.
func JSON(body []byte) (string, error) {
	var shown bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewReader(body), anyText)
	enc := jsontext.NewEncoder(&shown, anyText, jsontext.WithIndent("  "))
	for isSecret := false; enc.OutputOffset() < maxShown; {
		token, err := jsontext.String(Hidden), error(nil)
		if isSecret && dec.PeekKind() != 'n' {
			err = dec.SkipValue()
		} else {
			token, err = dec.ReadToken()
		}
		if errors.Is(err, io.EOF) {
			return shown.String(), nil
		} else if err != nil {
			return "", err
		}
		isSecret = false
		if token.Kind() == '"' {
			within, read := dec.StackIndex(dec.StackDepth())
			isSecret = within == '{' && read%2 == 1 && secretName.MatchString(token.String())
			token = jsontext.String(Text(token.String()))
		}
		if err := enc.WriteToken(token); err != nil {
			return "", err
		}
	}
	return string(shown.Bytes()[:min(shown.Len(), maxShown)]) + "\n… (the rest is too long to show)\n", nil
}
