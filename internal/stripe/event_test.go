package stripe

import (
	"fmt"
	"strings"
	"testing"

	"paidonce/internal/demo/stripesim"
)

// kindByPrefix takes an event type's kind from its name: invoice.paid is about an invoice.
func kindByPrefix(eventType EventType) Kind {
	name := strings.TrimPrefix(string(eventType), "customer.")
	return Kind(name[:max(0, strings.LastIndex(name, "."))])
}

func TestObjectIsDecodedAsTheKindThatItsEventNames(t *testing.T) {
	// A charge's "captured" is a boolean, so this invoice would fail to decode as a charge.
	const invoice = `"id":"in_1","amount_due":900,"captured":{}`
	for name, layout := range map[string]string{
		"type last":                       `{"data":{"object":{%s}},"type": "invoice.paid"}`,
		"type first":                      `{"type":"invoice.paid","data":{"object":{%s}}}`,
		"type escaped":                    `{"data":{"object":{%s}},"\u0074ype":"invoice\u002epaid"}`,
		"later type of a kind that fits":  `{"type":"invoice.paid","data":{"object":{%s,"type":"refund.created"}}}`,
		"later type of a kind that fails": `{"type":"invoice.paid","data":{"object":{%s,"type":"charge.captured"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			e, err := ReadEvent(fmt.Appendf(nil, layout, invoice), kindByPrefix)
			if err != nil {
				t.Fatal(err)
			}
			if e.Kind != KindInvoice || len(e.Invoices) != 1 || len(e.All()) != 1 || e.Subject.Total.Amount != 900 {
				t.Errorf("read as %+v", e)
			}
		})
	}
}

func TestFieldOfTheWrongShapeFailsTheEvent(t *testing.T) {
	_, err := ReadEvent([]byte(`{"data":{"object":{"id":"ch_1","captured":{}}},"type":"charge.captured"}`), kindByPrefix)
	if err == nil || !strings.Contains(err.Error(), "/data/object/captured") {
		t.Errorf("the error is %v, want one that names the field", err)
	}
}

func TestEventWithoutAnObjectToKeepHasNoSubject(t *testing.T) {
	for _, body := range []string{
		`{"type":"invoice.paid"}`,
		`{"data":{"object":null},"type":"invoice.paid"}`,
		`{"data":{"object":{"amount_due":900}},"type":"invoice.upcoming"}`,
		`{"data":{"object":{"id":"ch_1","status":"failed"}},"type":"charge.failed"}`,
		`{"data":{"object":{"id":"acct_1","status":{}}},"type":"account.updated"}`,
	} {
		e, err := ReadEvent([]byte(body), kindByPrefix)
		if err != nil || e.Subject != nil || len(e.All()) != 0 {
			t.Errorf("%s reads as %+v, %v", body, e, err)
		}
	}
}

func TestPreviousAttributesDoNotChangeTheObject(t *testing.T) {
	charge := read(t, KindCharge,
		`{"id":"ch_1","shipping":{"address":{"line1":"2 New Street"}}}`,
		`{"shipping":{"address":{"line1":"1 Old Street"}}}`)
	if have := charge.Subject.Shipping.Address.Line1; have != "2 New Street" {
		t.Errorf("the charge ships to %q", have)
	}

	subscription := read(t, KindSubscription,
		`{"id":"sub_1","metadata":{"team":"new"},"items":{"data":[{"quantity":2}]}}`,
		`{"metadata":{"team":"old"},"items":{"data":[{"quantity":1}]}}`).Subscription()
	if subscription.Metadata["team"] != "new" || subscription.Items[0].Quantity != 2 {
		t.Errorf("the subscription is %+v", subscription)
	}
	earlier := read(t, KindSubscription, `{"id":"sub_1","items":{"data":[{"quantity":1}]}}`, "null").Subscription()
	if subscription.Before != earlier.Terms() {
		t.Errorf("its terms before were %q, want %q", subscription.Before, earlier.Terms())
	}
}

// BenchmarkReadEvent reads all the events of one subscription's checkout.
func BenchmarkReadEvent(b *testing.B) {
	sim := stripesim.New(stripesim.Options{})
	price := sim.AddPrice(stripesim.Price{Amount: 900, Interval: stripesim.Monthly})
	events := sim.Checkout(stripesim.Checkout{Items: []stripesim.Item{{Price: price}}}).Events
	b.ReportAllocs()
	for b.Loop() {
		for _, e := range events {
			if _, err := ReadEvent(e.Body, kindByPrefix); err != nil {
				b.Fatal(err)
			}
		}
	}
}
