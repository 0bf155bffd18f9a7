package config

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestFormsOfALine(t *testing.T) {
	for line, want := range map[string]string{
		`A=pa$$;word#1 # a comment`:   `pa$$;word#1`,
		`A='Shop #1'`:                 `Shop #1`,
		`A="Shop #1" # the "name"`:    `Shop #1`,
		`A="# 1"#comment`:             `# 1`,
		`A="C:\new\paidonce.db"`:      `C:\new\paidonce.db`,
		`A="C:\templates\"`:           `C:\templates\`,
		`A=C:\templates\`:             `C:\templates\`,
		`A="Jo's \"best\" tea"`:       `Jo's "best" tea`,
		`A="say \"hi\""`:              `say "hi"`,
		`A='say \"hi\"'`:              `say \"hi\"`,
		`A=Jo's "best" tea ; coffee`:  `Jo's "best" tea ; coffee`,
		"A=`pass`word":                "`pass`word",
		`A=%(B)s=${B}`:                `%(B)s=${B}`,
		"A=\ue000\ue001":              "\ue000\ue001",
		`A=value # one # two`:         `value`,
		"A=value\t# after a tab":      `value`,
		"\u00a0A\u00a0=\u00a0x\u00a0": `x`,
		`  export a = value `:         `value`,
		`A: value`:                    `value`,
		"A=\"two\nlines\"":            "two\nlines",
		"A=old\na=new":                `new`,
		"A=old\nA=":                   ``,
		"A=old\nA= # to do":           `old`,
		"A=\nA= #to-do-some-day":      ``,
		"A=\nA=# to do":               ``,
		`A=#1`:                        `#1`,
		`A=""`:                        ``,
	} {
		// The next line shows that a value ends where it should.
		have, err := parseFile(".env", line+"\nB=\"next\"")
		if err != nil || !maps.Equal(have, Vars{"A": want, "B": "next"}) {
			t.Errorf("%q reads as %q, %v; want %q", line, have, err, want)
		}
	}
}

func TestAnyCharacterAnywhereInAPassword(t *testing.T) {
	for c := '!'; c <= '~'; c++ {
		for _, shape := range []string{"_pass", "pa_ss", "pass_", "_pa_ss", "_pass_", "___pass___"} {
			password := strings.ReplaceAll(shape, "_", string(c))
			for _, quote := range []string{``, `'`, `"`} {
				opensQuote := quote == "" && strings.ContainsAny(password[:1], `'"`)
				if opensQuote || quote == string(c) {
					continue
				}
				line := "A=" + quote + password + quote + " # mine"
				if have, err := parseFile(".env", line); err != nil || have["A"] != password {
					t.Errorf("%s reads as %q, %v", line, have, err)
				}
			}
		}
	}
}

func TestLinesThatCannotBeRead(t *testing.T) {
	for _, line := range []string{`=hush`, `hush`, `A B=hush`, `[hush]`, `A="hush`, `A='hush"`, `A="hush" more`, `A= 'hush`} {
		_, err := parseFile(".env", "# mine\n"+line+"\nB=\"2\"\n")
		if message := fmt.Sprint(err); !strings.HasPrefix(message, "line 2 of .env ") || strings.Contains(message, "hush") {
			t.Errorf("%s gave: %v", line, err)
		}
	}
}

func TestFileSizeLimit(t *testing.T) {
	largest := "PAIDONCE_SHOP_NAME=Tea\n#"
	largest += strings.Repeat("-", maxFile-len(largest))
	if c, err := load(t, largest); err != nil || c.ShopName != "Tea" {
		t.Errorf("the largest file gave: %v", err)
	}
	if _, err := load(t, largest+"-"); !strings.Contains(fmt.Sprint(err), "larger than 64 KiB") {
		t.Errorf("one byte more gave: %v", err)
	}
}
