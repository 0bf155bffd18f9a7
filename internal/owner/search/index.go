package search

// The index holds a token for every start of every word. So FTS5 never has to merge the lists of all words that begin
// alike, and one letter is as quick to find as a whole name. A token is a digest, because FTS5 copies parts of tokens
// into the keys of its pages, where they can outlast the sale's erasure.

import (
	"crypto/sha256"
	"encoding/base32"
	"slices"
	"strings"

	"paidonce/internal/db"
)

// token is part of the stored format. Its 50 bits make a false match about one in 100 million searches at a million orders.
func token(word string) string {
	digest := sha256.Sum256([]byte(word))
	return base32.HexEncoding.EncodeToString(digest[:7])[:10]
}

// tokensOf returns the tokens of a sale's stored words. FTS5 needs the same ones again to delete the sale.
func tokensOf(stored string) string {
	var starts []string
	for _, word := range strings.Fields(stored) {
		starts = append(starts, word)
		if strings.HasPrefix(word, wholeMark) {
			continue
		}
		for end := range word {
			if end > 0 {
				starts = append(starts, word[:end])
			}
		}
	}
	slices.Sort(starts)
	var tokens []string
	for _, start := range slices.Compact(starts) {
		tokens = append(tokens, token(start))
	}
	return strings.Join(tokens, " ")
}

// index replaces what the index holds of some sales.
func index(tx *db.Tx, sales []int64) error {
	entries, err := readEntries(tx, sales)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := replaceWords(tx, e.sale, e.words().String()); err != nil {
			return db.Wrap(err, "index sale %d", e.sale)
		}
	}
	return nil
}

func replaceWords(tx *db.Tx, sale int64, current string) error {
	old, err := db.Value[string](tx, `SELECT coalesce((SELECT words FROM search_entries WHERE sale = ?), '')`, sale)
	if err != nil || old == current {
		return err
	}
	if old != "" {
		err := tx.Exec(`INSERT INTO search_index (search_index, rowid, tokens) VALUES ('delete', ?, ?)`, sale, tokensOf(old))
		if err != nil {
			return err
		}
	}
	if current == "" {
		return tx.Exec(`DELETE FROM search_entries WHERE sale = ?`, sale)
	}
	if err := tx.Exec(`REPLACE INTO search_entries (sale, words) VALUES (?, ?)`, sale, current); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO search_index (rowid, tokens) VALUES (?, ?)`, sale, tokensOf(current))
}

// lookUp returns up to limit of the sales that the index has for a query, newest first. Outdated ones are left out.
func lookUp(q db.Querier, ways query, outdated []int64, limit int) ([]int64, error) {
	var alternatives []string
	for _, way := range ways {
		var tokens []string
		for _, word := range way {
			tokens = append(tokens, token(word))
		}
		alternatives = append(alternatives, "("+strings.Join(tokens, " AND ")+")")
	}
	sales, err := db.All(q, db.Self[int64], `SELECT rowid FROM search_index
		WHERE search_index MATCH ? AND +rowid NOT IN (SELECT value FROM json_each(?)) ORDER BY rowid DESC LIMIT ? + 0`,
		strings.Join(alternatives, " OR "), db.JSON{V: outdated}, limit)
	return sales, db.Wrap(err, "search the index")
}

// matchingSales returns the sales whose words match, newest first and at most limit of them. It reads the sales that
// the index does not cover one by one, so it misses nothing however far behind the index is.
func matchingSales(q db.Querier, ways query, limit int) ([]int64, error) {
	// The backlog is read before the index, so that a sale that is indexed in between is in both and not in neither.
	behind, err := readBacklog(q)
	if err != nil {
		return nil, err
	}
	sales, err := lookUp(q, ways, behind.outdated, limit)
	if err != nil {
		return nil, err
	}
	found := 0
	for batch := range behind.newestFirst() {
		entries, err := readEntries(q, batch)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if ways.matches(e.words()) {
				sales = append(sales, e.sale)
				found++
			}
		}
		if found >= limit {
			break
		}
	}
	sales = newestFirst(sales)
	return sales[:min(len(sales), limit)], nil
}

// newestFirst sorts sales, and drops the repeats.
func newestFirst(sales []int64) []int64 {
	slices.Sort(sales)
	slices.Reverse(sales)
	return slices.Compact(sales)
}
