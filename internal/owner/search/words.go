package search

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"paidonce/internal/ledger"
)

const (
	maxName    = 200 // characters of a name that count
	maxLetters = 20  // of a word
	maxWords   = 12  // of a search

	// wholeMark begins a word that is found only in full, such as an email address. Other words are found by their start.
	wholeMark = "="
)

var (
	apostrophes = strings.NewReplacer("’", "'", "‘", "'", "ʼ", "'", "ʻ", "'", "`", "'", "´", "'", "′", "'", "＇", "'")

	// Unicode does not take these letters apart into a plain letter and an accent.
	plainLetters = strings.NewReplacer(
		"ø", "o", "ł", "l", "đ", "d", "ð", "d", "ħ", "h", "ı", "i", "ə", "e", "æ", "ae", "œ", "oe", "þ", "th")

	// People who lack these letters often write them out, as in Mueller.
	writtenOut = strings.NewReplacer("ä", "ae", "ö", "oe", "ü", "ue", "ø", "oe", "å", "aa")
)

// fold takes from a text all that people leave out or vary when they type it: letter case, accents, the width of
// characters, the shape of an apostrophe, and the choice between katakana and hiragana.
func fold(text string) string {
	text = norm.NFKD.String(apostrophes.Replace(text))
	text = strings.Map(func(r rune) rune {
		switch {
		case unicode.In(r, unicode.Mn, unicode.Cf):
			return -1
		case 'ァ' <= r && r <= 'ヶ':
			return r - 'ァ' + 'ぁ'
		}
		return r
	}, text)
	return plainLetters.Replace(norm.NFC.String(cases.Fold().String(text)))
}

// split returns the runs of letters and digits in a text.
func split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.Mc) })
}

// typedWords splits a folded text as a search is split. An apostrophe does not end a word.
func typedWords(folded string) []string { return split(strings.ReplaceAll(folded, "'", "")) }

// joined returns only the letters and digits of a folded text.
func joined(folded string) string { return strings.Join(split(folded), "") }

// unspaced reports whether a letter is of a script that puts no spaces between the parts of a name.
func unspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// shorten returns at most the first n characters of a text.
func shorten(text string, n int) string {
	for i := range text {
		if n == 0 {
			return text[:i]
		}
		n--
	}
	return text
}

// words is what a sale can be found by.
type words []string

func (w *words) add(list ...string) {
	for _, word := range list {
		if word != "" {
			*w = append(*w, shorten(word, maxLetters))
		}
	}
}

// addName adds each word of a name. O'Brien-Berg gives o, brien, obrien, berg and obrienberg.
func (w *words) addName(name string) {
	name = norm.NFC.String(strings.ToLower(shorten(name, maxName)))
	for _, spelling := range slices.Compact([]string{name, writtenOut.Replace(name)}) {
		folded := fold(spelling)
		w.add(split(folded)...)
		w.add(typedWords(folded)...)
		for _, field := range strings.Fields(folded) {
			w.add(joined(field))
		}
		// Without spaces, a word may begin at any letter.
		letters := joined(folded)
		for i, letter := range letters {
			if unspaced(letter) {
				w.add(letters[i:])
			}
		}
	}
}

// addEmail adds an address in full, and the words of its first part.
func (w *words) addEmail(address string) {
	first, _, isAddress := strings.Cut(address, "@")
	if isAddress {
		*w = append(*w, wholeAddress(address))
		w.addName(first)
	}
}

// addCode adds something like an invoice's number, which is found in full whatever its case and punctuation.
func (w *words) addCode(code string) {
	if word := wholeCode(code); word != wholeMark {
		*w = append(*w, word)
	}
}

func wholeAddress(address string) string {
	return wholeMark + strings.ReplaceAll(ledger.Fold(address), " ", "")
}

func wholeCode(code string) string { return wholeMark + joined(fold(code)) }

// String returns the words as search_entries holds them.
func (w words) String() string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(w))), " ")
}

// A query is the ways in which a search can match. One way must match, with all of its words.
type query [][]string

func parseQuery(term string) query {
	if first, domain, isAddress := strings.Cut(term, "@"); isAddress && first != "" {
		if strings.Contains(domain, ".") {
			return query{{wholeAddress(term)}}
		}
		term = first // The address was not typed to its end.
	}
	var typed words
	typed.add(typedWords(fold(term))...)
	if len(typed) == 0 {
		return nil
	}
	ways := query{typed[:min(len(typed), maxWords)], {wholeCode(term)}}
	if key := ledger.ParseLicenseKey(term); key != "" {
		ways = append(ways, []string{wholeCode(key)})
	}
	return ways
}

// matches gives the answer that the index would give for a sale with these words.
func (ways query) matches(w words) bool {
	isMissing := func(typed string) bool {
		if strings.HasPrefix(typed, wholeMark) {
			return !slices.Contains(w, typed)
		}
		return !slices.ContainsFunc(w, func(word string) bool { return strings.HasPrefix(word, typed) })
	}
	return slices.ContainsFunc(ways, func(way []string) bool { return !slices.ContainsFunc(way, isMissing) })
}
