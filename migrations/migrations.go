// Package migrations holds the schema as goose migrations. A released
// migration is never edited: add another.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"

	"github.com/pressly/goose/v3"
)

// FS holds the migration files.
//
//go:embed *.sql
var FS embed.FS

func provider(conns *sql.DB) (*goose.Provider, error) {
	return goose.NewProvider(goose.DialectSQLite3, conns, FS, goose.WithDisableGlobalRegistry(true))
}

// Up applies the migrations that a database lacks.
func Up(ctx context.Context, conns *sql.DB) error {
	p, err := provider(conns)
	if err != nil {
		return err
	}
	_, err = p.Up(ctx)
	return err
}

// Check reports whether a database has every migration. It returns an error for
// a database of another program or of a newer paidonce, but not for an empty
// one. It writes nothing.
func Check(ctx context.Context, conns *sql.DB) (current bool, err error) {
	var hasTables, versioned, ours bool
	err = conns.QueryRowContext(ctx, `SELECT
		EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'table'
			AND name NOT IN ('goose_db_version', 'sqlite_sequence') AND name NOT GLOB '_litestream*'),
		EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'goose_db_version'),
		EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'sale_ids')`).Scan(&hasTables, &versioned, &ours)
	if err != nil {
		return false, err
	}
	var version int64
	if versioned {
		err := conns.QueryRowContext(ctx, `SELECT coalesce(max(version_id), 0) FROM goose_db_version`).Scan(&version)
		if err != nil {
			return false, err
		}
	}
	p, err := provider(conns)
	if err != nil {
		return false, err
	}
	sources := p.ListSources()
	latest := sources[len(sources)-1].Version
	if version > latest {
		return false, fmt.Errorf("it was written by a newer paidonce (schema %d; this one knows %d) and was left untouched. "+
			"Upgrade paidonce", version, latest)
	}
	if hasTables && (!versioned || !ours) {
		return false, errors.New("it is not a paidonce database, and was left untouched")
	}
	return version == latest, nil
}
