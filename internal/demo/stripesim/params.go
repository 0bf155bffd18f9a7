package stripesim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxExpandDepth      = 4
	maxMetadataKeys     = 50
	maxMetadataKeyLen   = 40
	maxMetadataValueLen = 500
	listOf              = "[]"
)

// expandable gives, for each kind of object, the kind behind each field that can be expanded.
var expandable = map[string]map[string]string{
	"checkout_session": {
		"customer": "customer", "invoice": "invoice", "line_items": listOf + "item", "payment_intent": "payment_intent",
		"payment_link": "payment_link", "shipping_cost": "shipping_cost", "subscription": "subscription",
	},
	"item":           {"price": "price"},
	"price":          {"currency_options": "currency_options", "product": "product", "tiers": "tiers"},
	"shipping_cost":  {"shipping_rate": "shipping_rate"},
	"payment_intent": {"customer": "customer", "latest_charge": "charge"},
	"charge": {
		"balance_transaction": "balance_transaction", "customer": "customer", "payment_intent": "payment_intent",
		"refunds": listOf + "refund",
	},
	"invoice": {
		"customer": "customer", "parent": "parent", "payments": listOf + "invoice_payment", "shipping_cost": "shipping_cost",
	},
	"parent":               {"subscription_details": "subscription_details"},
	"subscription_details": {"subscription": "subscription"},
	"invoice_payment":      {"invoice": "invoice", "payment": "payment"},
	"payment":              {"payment_intent": "payment_intent"},
	"subscription":         {"customer": "customer", "items": listOf + "subscription_item", "latest_invoice": "invoice"},
	"subscription_item":    {"price": "price"},
	"refund": {
		"balance_transaction": "balance_transaction", "charge": "charge",
		"failure_balance_transaction": "balance_transaction", "payment_intent": "payment_intent",
	},
	"dispute":             {"charge": "charge", "payment_intent": "payment_intent"},
	"early_fraud_warning": {"charge": "charge", "payment_intent": "payment_intent"},
	"credit_note":         {"customer": "customer", "invoice": "invoice", "refunds": "credited_refund"},
	"credited_refund":     {"refund": "refund"},
	"balance_transaction": {"source": "source"},
}

// A call reads one request's parameters. It keeps the first error, and a parameter that no
// endpoint reads is an error too.
type call struct {
	Request
	stripe    *Stripe
	id        string // From the path.
	resource  string
	requestID string
	view      view
	fault     Fault
	latency   time.Duration

	unread    map[string][]string
	err       *apiError
	validated bool // From here on an idempotency key keeps the answer, whatever it is.
}

func newCall(s *Stripe, r *http.Request, kind, requestID string) *call {
	c := &call{
		Request: Request{Method: r.Method, Path: r.URL.Path, Params: r.Form, IdempotencyKey: r.Header.Get("Idempotency-Key")},
		stripe:  s, id: r.PathValue("id"), resource: strings.TrimPrefix(kind, listOf), requestID: requestID,
		view: view{expand: expansion{}}, unread: maps.Clone(r.Form),
	}
	for _, path := range c.array("expand") {
		c.expand(kind, path)
	}
	return c
}

func (c *call) expand(kind, path string) {
	fields := strings.Split(path, ".")
	if len(fields) > maxExpandDepth {
		c.fail(invalid("property_expansion_max_depth", "", "You cannot expand more than %d levels of a property. Property: %s", maxExpandDepth, path))
		return
	}
	node := c.view.expand
	for _, field := range fields {
		if element, isList := strings.CutPrefix(kind, listOf); isList && field == "data" {
			kind = element
		} else if kind = expandable[kind][field]; kind == "" {
			c.fail(invalid("", "", "This property cannot be expanded (%s).", path))
			return
		}
		if node[field] == nil {
			node[field] = expansion{}
		}
		node = node[field]
	}
}

func (c *call) fail(err *apiError) { c.err = cmp.Or(c.err, err) }

// valid reports whether all is well, once every parameter has been read.
func (c *call) valid() bool {
	for _, name := range slices.Sorted(maps.Keys(c.unread)) {
		c.fail(invalid("parameter_unknown", name, "Received unknown parameter: %s", name))
	}
	c.validated = c.validated || c.err == nil
	return c.err == nil
}

func (c *call) text(name string) string {
	delete(c.unread, name)
	return c.Params.Get(name)
}

func (c *call) need(names ...string) {
	for _, name := range names {
		if c.Params.Get(name) == "" {
			c.fail(invalid("parameter_missing", name, "Missing required param: %s.", name))
		}
	}
}

func (c *call) choice(name string, allowed ...string) string {
	value := c.text(name)
	if value != "" && !slices.Contains(allowed, value) {
		c.fail(invalid("", name, "Invalid %s: must be one of %s", name, strings.Join(allowed, ", ")))
	}
	return value
}

func (c *call) flag(name string) bool { return c.choice(name, "true", "false") == "true" }

// number returns 0 for a parameter that is absent or wrong.
func (c *call) number(name string, lowest, highest int64) int64 {
	value := c.text(name)
	if !c.Params.Has(name) {
		return 0
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < lowest || n > highest {
		c.fail(invalid("parameter_invalid_integer", name, "Invalid %s: must be an integer from %d to %d", name, lowest, highest))
		return 0
	}
	return n
}

// array reads both name[]=… and name[0]=….
func (c *call) array(name string) []string {
	values := slices.Clone(c.Params[name+"[]"])
	delete(c.unread, name+"[]")
	for i := 0; c.Params.Has(indexed(name, i)); i++ {
		values = append(values, c.text(indexed(name, i)))
	}
	return values
}

func indexed(name string, i int) string { return name + "[" + strconv.Itoa(i) + "]" }

// has reports whether any member of the named object is given.
func (c *call) has(name string) bool {
	for param := range c.Params {
		if strings.HasPrefix(param, name+"[") {
			return true
		}
	}
	return false
}

func (c *call) metadata(name string) Metadata {
	m := Metadata{}
	for param := range c.Params {
		key, ok := strings.CutPrefix(param, name+"[")
		if !ok {
			continue
		}
		key = strings.TrimSuffix(key, "]")
		m[key] = c.text(param)
		if len([]rune(key)) > maxMetadataKeyLen || strings.ContainsAny(key, "[]") || len([]rune(m[key])) > maxMetadataValueLen || len(m) > maxMetadataKeys {
			c.fail(invalid("", name, "Metadata can have up to %d keys, of up to %d characters without brackets, and values of up to %d characters.",
				maxMetadataKeys, maxMetadataKeyLen, maxMetadataValueLen))
		}
	}
	return m
}

// find returns the object with an ID that came in the named parameter, or in the path as "id".
func find[T object](c *call, param, kind, id string) (T, bool) {
	o, ok := c.stripe.objects[id].(T)
	if !ok {
		err := invalid("resource_missing", param, "No such %s: '%s'", kind, id)
		if param == "id" {
			err.status = http.StatusNotFound
		}
		c.fail(err)
	}
	return o, ok
}

// named returns the object that an optional parameter names, and false if there is none.
func named[T object](c *call, param, kind string) (o T, ok bool) {
	if id := c.text(param); id != "" {
		return find[T](c, param, kind, id)
	}
	return o, false
}
