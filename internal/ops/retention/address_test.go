package retention

import "testing"

func TestAnAddressIsFoundOnlyWhole(t *testing.T) {
	for text, want := range map[string]bool{
		"bob@example.com": true, "Mail BOB@Example.com.": true, "550 <bob@example.com>: no": true, "'bob@example.com'": true,
		"/done?email=bob%40example.com&x=1": true, "jimbob@example.com, bob@example.com": true,

		"jimbob@example.com": false, "jim.bob@example.com": false, "o'bob@example.com": false, "ébob@example.com": false,
		"bob@example.com.au": false, "bob@example.community": false, "jimbob%40example.com": false, "bob": false,
	} {
		if have := Address("bob@example.com").in(text); have != want {
			t.Errorf("in(%q) = %v", text, have)
		}
	}
}

func TestAnAddressIsReadAsPeoplePasteIt(t *testing.T) {
	for _, text := range []string{" BOB@example.com\r\n", `"bob@example.com"`, "'bob@example.com'", "mailto:bob@example.com", `"Sample, Bob" <Bob@example.com>`} {
		if have, err := ParseAddress(text); have != "bob@example.com" {
			t.Errorf("ParseAddress(%q) = %q, %v", text, have, err)
		}
	}
	for _, text := range []string{"", "bob", "@example.com", "bob@", "a@example.com, b@example.com"} {
		if have, err := ParseAddress(text); err == nil {
			t.Errorf("ParseAddress(%q) = %q", text, have)
		}
	}
}
