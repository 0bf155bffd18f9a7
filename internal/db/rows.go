package db

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// All runs a query and scans each row into the fields of a T.
func All[T any](q Querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		all = append(all, *new(T))
		if err := rows.Scan(fields(&all[len(all)-1])...); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

// One is All for a query of one row. It returns ErrNotFound if there is none.
func One[T any](q Querier, fields func(*T) []any, query string, args ...any) (T, error) {
	all, err := All(q, fields, query, args...)
	if err == nil && len(all) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return *new(T), err
	}
	return all[0], nil
}

// Maybe turns the result of looking for one row into nil if there is none.
func Maybe[T any](v T, err error) (*T, error) {
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &v, nil
}

// Value is One for a query of one column.
func Value[T any](q Querier, query string, args ...any) (T, error) {
	return One(q, Self[T], query, args...)
}

// Self scans a row of one column into the T itself.
func Self[T any](v *T) []any { return []any{v} }

// Null stores the empty string as NULL, which partial indexes leave out.
func Null[S ~string](s S) any {
	if s == "" {
		return nil
	}
	return string(s)
}

type scanner func(src any) error

func (s scanner) Scan(src any) error { return s(src) }

// Text scans a nullable column, reading NULL as the empty string.
func Text[S ~string](s *S) sql.Scanner {
	return scanner(func(src any) error {
		var text sql.NullString
		err := text.Scan(src)
		*s = S(text.String)
		return err
	})
}

// Time scans a column of Unix milliseconds, reading NULL and 0 as the zero time.
func Time(t *time.Time) sql.Scanner {
	return scanner(func(src any) error {
		var ms sql.NullInt64
		err := ms.Scan(src)
		if ms.Int64 != 0 {
			*t = time.UnixMilli(ms.Int64).UTC()
		}
		return err
	})
}

// JSON stores and scans V as JSON text. To scan, V must be a pointer.
type JSON struct{ V any }

// Value implements driver.Valuer.
func (j JSON) Value() (driver.Value, error) {
	text, err := json.Marshal(j.V, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(text), err
}

// Scan implements sql.Scanner.
func (j JSON) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("scan %T as JSON", src)
	}
	return json.Unmarshal([]byte(text), j.V)
}

// Wrap adds what was being done to an error. It returns nil for nil.
func Wrap(err error, doing string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(doing, args...), err)
}

// Each is All for more rows than memory should hold.
func Each[T any](q Querier, fields func(*T) []any, query string, visit func(T) error) error {
	rows, err := q.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return rows.Err()
}
