package search

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/db/dbtest"
)

// sell stores a sale with an order, or changes its buyer.
func sell(tx *db.Tx, sale int64, name, email string) error {
	if err := tx.Exec(`INSERT INTO sales VALUES (?, '{}') ON CONFLICT DO UPDATE SET facts = '{}'`, sale); err != nil {
		return err
	}
	return tx.Exec(`REPLACE INTO orders (sale, id, status, amount, amount_refunded, net, currency, livemode, created,
		fulfilled, name, email, details) VALUES (?1, 'ord_' || ?1, 'paid', 1, 0, 1, 'usd', 0, ?1, 1, ?2, ?3, '{}')`, sale, name, email)
}

func indexAll(t testing.TB, d *db.DB) {
	for {
		now, err := readActivity(d.Read(t.Context()))
		if err != nil {
			t.Fatal(err)
		}
		if !now.behind {
			return
		}
		dbtest.Write(t, d, indexSome)
	}
}

func find(t testing.TB, d *db.DB, text string) *Found {
	found, err := Find(d.Read(t.Context()), text)
	if err != nil {
		t.Fatalf("search for %q: %v", text, err)
	}
	return found
}

func TestAnyWordOfANameIsFoundBeforeAndAfterIndexing(t *testing.T) {
	buyers := []struct {
		name, email string
		foundBy     []string
	}{
		{"María García López", "", []string{"García", "garcia", "LOPEZ maria", "Garci\u0301a", "garc"}},
		{"José Müller", "", []string{"muller", "Mueller", "MÜLLER", "jose m"}},
		{"山田太郎", "", []string{"太郎", "山田", "山田 太郎", "田太"}},
		{"佐藤 花子", "", []string{"佐藤花子", "花子"}},
		{"スズキ イチロー", "", []string{"ｽｽﾞｷ", "すずき", "イチロー"}},
		{"김민준", "", []string{"민준", "김"}},
		{"Siobhán O’Brien", "", []string{"O'Brien", "obrien", "o brien", "Brien", "O´Brien"}},
		{"Anna Smith-Berg", "", []string{"berg", "smith-berg", "smithberg", "Anna Smith"}},
		{"Łukasz Sørensen", "", []string{"lukasz", "sorensen", "soerensen"}},
		{"Jürgen Weiß", "", []string{"WEISS", "weiß"}},
		{"Işık İnce", "", []string{"isik", "IŞIK", "ince"}},
		{"Νίκος Παπάς", "", []string{"ΝΙΚΟΣ", "παπας"}},
		{"Пётр Иванов", "", []string{"петр", "ИВАН"}},
		{"مُحَمَّد أحمد", "", []string{"محمد", "احمد"}},
		{"Hubert Wolfeschlegelsteinhausenbergerdorff", "", []string{"wolfeschlegelsteinhausenbergerdorff"}},
		{"", "Ada.Lovelace+shop@example.com", []string{"ada.lovelace+shop@EXAMPLE.com", "ada.lovelace", "lovelace", "adalovelace", "ada.lovelace@exa"}},
	}
	d := dbtest.New(t)
	for i, buyer := range buyers {
		dbtest.Write(t, d, func(tx *db.Tx) error { return sell(tx, int64(i+1), buyer.name, buyer.email) })
	}
	for _, when := range []string{"before indexing", "after indexing"} {
		for i, buyer := range buyers {
			for _, text := range buyer.foundBy {
				if found := find(t, d, text); !slices.Equal(found.Sales, []int64{int64(i + 1)}) || !found.Single {
					t.Errorf("%s, %q finds the sales %v, want %d alone", when, text, found.Sales, i+1)
				}
			}
		}
		for _, text := range []string{"arcia", "maria muller", "example", "ada@example.com", `" OR *`, "NOT", "%", "@", "=", "\xff\x00"} {
			if found := find(t, d, text); len(found.Sales) > 0 {
				t.Errorf("%s, %q finds the sales %v", when, text, found.Sales)
			}
		}
		indexAll(t, d)
	}
}

func TestSearchIsRightHoweverFarBehindTheIndexIs(t *testing.T) {
	d, random := dbtest.New(t), rand.New(rand.NewPCG(1, 4))
	names := []string{"Ada", "Bo", "Cy", ""}
	var nameOf []string // by sale, less one
	for range 40 {
		dbtest.Write(t, d, func(tx *db.Tx) error {
			for range random.IntN(100) {
				i := min(random.IntN(2*len(nameOf)+1), len(nameOf))
				if i == len(nameOf) {
					nameOf = append(nameOf, "")
				}
				nameOf[i] = names[random.IntN(len(names))]
				if err := sell(tx, int64(i+1), nameOf[i], ""); err != nil {
					return err
				}
			}
			return nil
		})
		for range random.IntN(3) {
			dbtest.Write(t, d, indexSome)
		}
		var want []int64
		for i, name := range slices.Backward(nameOf) {
			if name == "Ada" {
				want = append(want, int64(i+1))
			}
		}
		if have := find(t, d, "ada").Sales; !slices.Equal(have, want) {
			t.Fatalf("found %v, want %v", have, want)
		}
	}
	dbtest.Write(t, d, func(tx *db.Tx) error {
		return tx.Exec(`INSERT INTO search_index (search_index) VALUES ('integrity-check')`)
	})
}

func TestWordsThatASaleHasLostLeaveTheFile(t *testing.T) {
	d := dbtest.New(t)
	const sales = 3 * MaxMatches
	sellEveryOther := func(first int64, name string) {
		dbtest.Write(t, d, func(tx *db.Tx) error {
			for sale := first; sale <= sales; sale += 2 {
				if err := sell(tx, sale, name, ""); err != nil {
					return err
				}
			}
			return nil
		})
	}
	// A token is stored without the start that it shares with the one before it.
	tokenIsInFile := func() bool {
		conns := db.Open(d.Path)
		defer conns.Close()
		if _, err := conns.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`); err != nil {
			t.Fatal(err)
		}
		file, err := os.ReadFile(d.Path)
		if err != nil {
			t.Fatal(err)
		}
		return bytes.Contains(file, bytes.ToLower([]byte(token("quillfeather")[3:])))
	}
	sellEveryOther(1, "Quillfeather")
	sellEveryOther(2, "Neighbour")
	indexAll(t, d)
	if found := find(t, d, "quill"); len(found.Sales) != MaxMatches || !found.TooMany || !tokenIsInFile() {
		t.Fatalf("at first, %d sales are found", len(found.Sales))
	}

	sellEveryOther(1, "")
	if err := DropOutdated(t.Context(), d); err != nil {
		t.Fatal(err)
	}
	if tokenIsInFile() || len(find(t, d, "quill").Sales) > 0 || len(find(t, d, "neighbour").Sales) != MaxMatches {
		t.Error("the name is still in the index, or the neighbour's is gone")
	}
}

var benchmarkSales = flag.Int64("sales", 50_000, "how many sales BenchmarkFind searches")

// BenchmarkFind is at its worst in that all buyers share one word, and two common words never meet.
func BenchmarkFind(b *testing.B) {
	d := dbtest.New(b)
	given, family := []string{"María", "John", "太郎", "Anna"}, []string{"García", "Smith", "山田", "Müller"}
	dbtest.Write(b, d, func(tx *db.Tx) error {
		for sale := int64(1); sale <= *benchmarkSales; sale++ {
			name := given[sale%4] + " Sample " + family[sale%4]
			if err := sell(tx, sale, name, fmt.Sprintf("buyer%d@example.com", sale)); err != nil {
				return err
			}
		}
		return nil
	})
	began := time.Now()
	indexAll(b, d)
	b.Logf("indexed %d sales in %v", *benchmarkSales, time.Since(began))
	for _, text := range []string{"s", "sample", "maria garcia", "maria smith", "buyer7@example.com", "sample buyer777", "nobody"} {
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				find(b, d, text)
			}
		})
	}
}
