package retention

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"paidonce/internal/stripe"
)

// stringsOf yields every name and string in some JSON, unescaped.
func stringsOf(body []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		// Without escapes, each string lies between two quotes: several times quicker than decoding.
		if !bytes.Contains(body, []byte(`\`)) {
			quoted := false
			for text := range strings.SplitSeq(string(body), `"`) {
				if quoted && !yield(text) {
					return
				}
				quoted = !quoted
			}
			return
		}
		dec := jsontext.NewDecoder(bytes.NewBuffer(body), stripe.Lenient)
		for {
			token, err := dec.ReadToken()
			if err != nil || token.Kind() == '"' && !yield(token.String()) {
				return
			}
		}
	}
}

// impersonal lists the fields whose text the ledger needs to make an order.
// Listing these, and not the personal ones, stays safe as Stripe adds fields.
var impersonal = []string{
	"id", "object", "type", "api_version", "status", "payment_status", "mode", "billing_reason", "reason", "currency",
	"payment_intent", "charge", "latest_charge", "invoice", "subscription", "customer",
	"price", "product", "lookup_key", "nickname", "client_reference_id", stripe.ReferenceKey,
}

func isImpersonal(at jsontext.Pointer) bool {
	switch field := at.LastToken(); {
	case at.Parent().LastToken() == "metadata":
		return field == stripe.ReferenceKey
	case field == "description":
		return strings.Contains(string(at), "/lines/")
	default:
		return slices.Contains(impersonal, field)
	}
}

// redact returns a payload with its numbers and IDs, and null for all other text.
func redact(body []byte) ([]byte, error) {
	var out bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), stripe.Lenient)
	enc := jsontext.NewEncoder(&out, stripe.Lenient)
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return out.Bytes(), nil
		} else if err != nil {
			return nil, err
		}
		if token.Kind() == '"' {
			token = jsontext.String(string(stripe.Anonymous(stripe.Text(token.String()))))
			// Inside an object, names and values alternate, so every odd token is a name.
			container, tokensRead := dec.StackIndex(dec.StackDepth())
			isName := container == '{' && tokensRead%2 == 1
			if !isName && !isImpersonal(dec.StackPointer()) {
				token = jsontext.Null
			}
		}
		if err := enc.WriteToken(token); err != nil {
			return nil, err
		}
	}
}
