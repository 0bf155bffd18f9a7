package stripe

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"

	"paidonce/internal/demo/stripesim"
)

func event(object, previous string) []byte {
	return fmt.Appendf(nil, `{"id":"evt_1","type":"t","created":100,"data":{"object":%s,"previous_attributes":%s}}`, object, previous)
}

func read(t *testing.T, kind Kind, object, previous string) *Event {
	t.Helper()
	p, err := ReadEvent(event(object, previous), func(EventType) Kind { return kind })
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestMovedFieldsReadAlikeInEveryVersion(t *testing.T) {
	const address = `{"name":"Sample Buyer","address":{"line1":"1 Example Street"}}`
	for kind, shapes := range map[Kind][]string{
		KindSession: {
			`{"id":"cs_1","payment_status":"paid","shipping":` + address + `}`,
			`{"id":"cs_1","status":"complete","payment_status":"paid","shipping_details":` + address + `}`,
			`{"id":"cs_1","status":"complete","payment_status":"paid","collected_information":{"shipping_details":` + address + `}}`,
		},
		KindInvoice: {
			`{"id":"in_1","date":5,"paid":true,"subscription":"sub_1","lines":{"data":[{"plan":{"id":"p","product":"prod_1"}}]}}`,
			`{"id":"in_1","created":5,"status":"paid","subscription":"sub_1","lines":{"data":[{"price":{"id":"p","product":{"id":"prod_1"}}}]}}`,
			`{"id":"in_1","created":5,"status":"paid","parent":{"subscription_details":{"subscription":"sub_1"}},
				"lines":{"data":[{"pricing":{"price_details":{"price":"p","product":"prod_1"}}}]}}`,
		},
		KindSubscription: {
			`{"id":"sub_1","current_period_end":9,"cancel_at_period_end":true,"quantity":2,"plan":{"id":"p","amount":5}}`,
			`{"id":"sub_1","cancel_at":9,"items":{"data":[{"current_period_end":9,"quantity":2,"price":{"id":"p","unit_amount":5}}]}}`,
		},
	} {
		want := read(t, kind, shapes[0], "null").Objects
		want.Related = Related{}
		for _, shape := range shapes[1:] {
			have := read(t, kind, shape, "null").Objects
			have.Related = Related{}
			if !reflect.DeepEqual(have, want) {
				t.Errorf("%s reads as %+v, want %+v", shape, have.All()[0], want.All()[0])
			}
		}
	}
}

func TestPreviousAttributesBreakATie(t *testing.T) {
	// Against the usual order of a dispute's life, so only the previous status can tell.
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		states := []*Event{
			read(t, KindDispute, `{"id":"dp_1","status":"lost"}`, "null"),
			read(t, KindDispute, `{"id":"dp_1","status":"won"}`, `{"status":"lost"}`),
		}
		merged := &states[order[0]].Objects
		if merged.Merge(&states[order[1]].Objects); merged.Disputes[0].Status != "won" {
			t.Errorf("in the order %v the dispute is %s", order, merged.Disputes[0].Status)
		}
	}
}

func TestOlderReadIsDropped(t *testing.T) {
	var o Objects
	for micro, status := range map[int64]Status{1: Active, 3: PastDue, 2: Trialing} {
		for _, kind := range []Kind{KindSubscription, KindDispute} {
			if err := o.Read(kind, fmt.Appendf(nil, `{"id":"x","status":%q}`, status), Stamp{Micro: micro, Fetched: true}); err != nil {
				t.Fatal(err)
			}
		}
	}
	if o.Subscription().Status != PastDue || o.Disputes[0].Status != PastDue {
		t.Errorf("kept %s and %s", o.Subscription().Status, o.Disputes[0].Status)
	}
}

// Whatever is read must survive being stored, and merging it again must change nothing.
func FuzzReadEvent(f *testing.F) {
	for _, version := range []stripesim.Version{stripesim.V2023, stripesim.Basil} {
		sim := stripesim.New(stripesim.Options{Version: version})
		r := sim.Checkout(stripesim.Checkout{Items: []stripesim.Item{{Price: sim.AddPrice(stripesim.Price{Amount: 900, Interval: stripesim.Monthly})}}})
		sim.Refund(r.PaymentIntent, 100)
		sim.Dispute(r.PaymentIntent)
		for _, e := range sim.Events() {
			f.Add(e.Body)
		}
	}
	f.Add(event(`{"id":"x","items":{"data":[null]},"charges":{"data":[null]},"payment":null,"customer_name":"\ud800"}`, `{"items":null}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if e, err := ReadEnvelope(body); err == nil && (e.ID == "" || e.Type == "") {
			t.Errorf("accepted %+v", e)
		}
		for _, kind := range append(Kinds, KindPrice, KindProduct, KindCustomer, KindPaymentLink) {
			p, err := ReadEvent(body, func(EventType) Kind { return kind })
			if err != nil || p.Subject == nil {
				continue
			}
			stored, err := json.Marshal(&p.Objects, Lenient)
			var loaded Objects
			if err == nil {
				err = json.Unmarshal(stored, &loaded)
			}
			if err != nil {
				t.Fatalf("%s cannot be stored: %v", kind, err)
			}
			if loaded.Merge(&p.Objects); !reflect.DeepEqual(loaded.IDs(), p.IDs()) || loaded.Find(p.Subject.ID) == nil {
				t.Errorf("%s has IDs %v after storing, and had %v", kind, loaded.IDs(), p.IDs())
			}
		}
	})
}
