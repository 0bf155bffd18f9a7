package export

import (
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"strings"

	"paidonce/internal/text"
)

type cell struct{ column, value string }

// writeCSV writes rows for a spreadsheet. cells must give the same columns for every row, and for the zero T.
func writeCSV[T any](w io.Writer, rows iter.Seq2[*T, error], cells func(*T) []cell) error {
	// Without a byte order mark, Excel misreads every accent.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	sheet := csv.NewWriter(w)
	sheet.UseCRLF = true
	var record []string
	for _, c := range cells(new(T)) {
		record = append(record, c.column)
	}
	if err := sheet.Write(record); err != nil {
		return err
	}
	for row, err := range rows {
		if err != nil {
			return err
		}
		for i, c := range cells(row) {
			record[i] = c.value
		}
		if err := sheet.Write(record); err != nil {
			return err
		}
	}
	sheet.Flush()
	return sheet.Error()
}

var (
	// formula matches where a spreadsheet could start one: at the beginning of a
	// cell, or after a semicolon, which it takes for a separator in much of Europe.
	formula = regexp.MustCompile(`(^|;)([\pZ\pC"]*[-=+@－＝＋＠])`)

	// lossyNumber matches text that a spreadsheet would change by taking it for a number. It
	// drops a leading zero and every digit after the fifteenth, and reads 12E3 as 12000.
	lossyNumber = regexp.MustCompile(`^(?:0\d+|\d{16,}|\d+[eE]\d+)$`)
)

// defuse makes text safe to open in a spreadsheet or print in a terminal. It puts the text on
// one line, and adds an apostrophe before anything that could start a formula or would lose
// digits, so that =1+1 becomes '=1+1 and the postal code 02134 becomes '02134.
func defuse[S ~string](value S) string {
	line := text.Line(value)
	switch {
	case lossyNumber.MatchString(line):
		return "'" + line
	case strings.ContainsAny(line, "-=+@－＝＋＠"):
		return formula.ReplaceAllString(line, "$1'$2")
	}
	return line
}
