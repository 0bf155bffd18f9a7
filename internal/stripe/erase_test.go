package stripe

import (
	"reflect"
	"testing"
)

func TestFieldsAreErasedUnlessTaggedOtherwise(t *testing.T) {
	type Phone string
	type Birthday struct{ Year, Month, Day int }
	type line struct {
		Note   Text
		Amount int64
	}
	type later struct {
		ID       ID
		Amount   int64
		Nickname Text
		Phone    Phone
		Born     *Birthday
		Answers  []Text
		Extra    map[string]string
		Metadata Metadata
		Lines    []line `erase:"keep"`
		Plan     Text   `erase:"keep"`
		User     Text   `erase:"address"`
		Login    Text   `erase:"address"`
	}
	given := later{
		ID: "pi_1", Amount: 500, Nickname: "Sample", Phone: "+10000000000", Born: &Birthday{2000, 1, 1},
		Answers: []Text{"engraving"}, Extra: map[string]string{"a": "b"}, Metadata: Metadata{"order_id": "7", "name": "Sample"},
		Lines: []line{{"for Sample", 500}}, Plan: "pro", User: "user_7", Login: "buyer@example.com",
	}
	want := later{
		ID: "pi_1", Amount: 500, Metadata: Metadata{"order_id": "7"},
		Lines: []line{{Amount: 500}}, Plan: "pro", User: "user_7", Login: Anonymous("buyer@example.com"),
	}
	if have := Erased(given); !reflect.DeepEqual(have, want) {
		t.Errorf("have %+v\nwant %+v", have, want)
	}
	if given.Lines[0].Note == "" || given.Metadata["name"] == "" {
		t.Errorf("the original was changed: %+v", given)
	}
}
