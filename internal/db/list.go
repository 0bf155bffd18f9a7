package db

import "strings"

// MaxLimit is the most rows that one page holds.
const MaxLimit = 100

// Page selects part of a list.
type Page struct {
	Limit int    // at most MaxLimit; zero means that
	After string // the ID of the last row of the page before
}

// List is one page of rows.
type List[T any] struct {
	Data    []T  `json:"data"`
	HasMore bool `json:"has_more"`
}

// Where collects the conditions of a query.
type Where struct {
	conditions []string
	Args       []any
}

// Add adds a condition, which must be constant text.
func (w *Where) Add(condition string, args ...any) {
	w.conditions = append(w.conditions, condition)
	w.Args = append(w.Args, args...)
}

// Equal requires a column to hold a value, unless the value is empty.
func (w *Where) Equal(column, value string) {
	if value != "" {
		w.Add(column+" = ?", value)
	}
}

func (w *Where) String() string {
	if len(w.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(w.conditions, " AND ")
}

// Paged runs a SELECT with conditions and an order, and returns the first page.
// The caller turns page.After into one of the conditions.
// (A bare parameter as the limit would have SQLite plan the query again each time.)
func Paged[T any](q Querier, fields func(*T) []any, selectFrom string, where Where, orderBy string, page Page) (List[T], error) {
	limit := page.Limit
	if limit <= 0 || limit > MaxLimit {
		limit = MaxLimit
	}
	rows, err := All(q, fields, selectFrom+where.String()+" ORDER BY "+orderBy+" LIMIT ? + 0", append(where.Args, limit+1)...)
	return List[T]{Data: rows[:min(limit, len(rows))], HasMore: len(rows) > limit}, err
}
