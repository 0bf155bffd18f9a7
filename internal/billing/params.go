package billing

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stripe/stripe-go/v82/form"
)

// Limits on a request's further parameters. Stripe's own nest five deep.
const (
	maxParamDepth = 10
	maxParams     = 2000
)

// Params is further parameters for Stripe, in Stripe's own names. It is read
// from nested JSON and held as a form, as in "automatic_tax[enabled]": "true".
type Params map[string]string

// ErrBadParams begins an error that completes the sentence "The field stripe …".
var ErrBadParams = errors.New("cannot be sent to Stripe")

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (p *Params) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind != '{' && kind != 'n' {
		return fmt.Errorf("%w: it must be an object", ErrBadParams)
	}
	*p = Params{}
	return p.read(dec, "", 0)
}

// read adds the next JSON value under a name. A null is left out, as Stripe's libraries leave it out.
func (p Params) read(dec *jsontext.Decoder, name string, depth int) error {
	if depth > maxParamDepth || len(p) > maxParams {
		return fmt.Errorf("%w: it may hold %d values, nested %d deep", ErrBadParams, maxParams, maxParamDepth)
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	switch token.Kind() {
	case 'n':
		return nil
	case '{':
		return p.readObject(dec, name, depth)
	case '[':
		return p.readArray(dec, name, depth)
	}
	p[name] = token.String()
	return nil
}

func (p Params) readObject(dec *jsontext.Decoder, name string, depth int) error {
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return err
		}
		key := token.String()
		if key == "" || len(key) > maxName || strings.ContainsAny(key, "[]") {
			return fmt.Errorf("%w: %.50q is not a name. Nest objects instead of writing square brackets", ErrBadParams, key)
		}
		if name != "" {
			key = name + "[" + key + "]"
		}
		if err := p.read(dec, key, depth+1); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

func (p Params) readArray(dec *jsontext.Decoder, name string, depth int) error {
	for i := 0; dec.PeekKind() != ']'; i++ {
		if err := p.read(dec, name+"["+strconv.Itoa(i)+"]", depth+1); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

// params refuses the parameters that would undo the promise of one object for each reference.
func (c *checker) params(p Params) {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		_, key, inMetadata := strings.Cut(strings.ReplaceAll(name, "]", ""), "metadata[")
		c.require(!inMetadata || !isMarkKey(key), paramField(name), "is written by paidonce; give reference instead")
		c.require(!strings.HasPrefix(name, "after_expiration"), paramField(name),
			"would let a buyer pay through a second session. Repeat the request instead: an expired session is replaced")
	}
}

// paramField writes a[b][0] as stripe.a.b.0.
func paramField(name string) string {
	return fmt.Sprintf("stripe.%.100s", strings.NewReplacer("[", ".", "]", "").Replace(name))
}

// encodeForm returns the SDK's parameters as a form, followed by the caller's
// further ones. Those may add to ours, but not replace one or a part of one.
func encodeForm(params any, extra Params) (string, error) {
	var values form.Values
	form.AppendTo(&values, params)
	own := values.ToValues()
	parents := map[string]bool{}
	for name := range own {
		for _, parent := range parentsOf(name) {
			parents[parent] = true
		}
	}
	var c checker
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		clashes := own.Has(name) || parents[name] || slices.ContainsFunc(parentsOf(name), own.Has)
		c.require(!clashes, paramField(name), "is set by paidonce from the request's own fields, and cannot be given again")
		values.Add(name, extra[name])
	}
	return values.Encode(), c.err()
}

// parentsOf returns a and a[b] for a[b][c].
func parentsOf(name string) (parents []string) {
	for i, r := range name {
		if r == '[' {
			parents = append(parents, name[:i])
		}
	}
	return parents
}
