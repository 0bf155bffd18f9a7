// Package db is how packages reach SQLite: a pool for reads and one function
// for writes. The root's store provides both.
package db

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"
)

// ErrNotFound reports that a query for one row found none.
var ErrNotFound = errors.New("not found")

// MaxBatch is the most writes that share a transaction. It
// bounds how long a commit takes.
const MaxBatch = 256

// MaxLog is the most bytes that the write-ahead log takes, unless a reader keeps it from being reused.
const MaxLog = 80_000_000

// DB is the handle that every package is given.
type DB struct {
	Path string // of the file
	Pool *Pool

	// Write runs fn once, in a transaction, and returns when that is on disk. If
	// fn returns an error, all that it did is undone. Other writes wait while fn
	// runs, so it must never wait on the network.
	Write func(ctx context.Context, fn func(tx *Tx) error) error

	// Changed returns a channel that this process's next commit closes.
	Changed func() <-chan struct{}

	Now func() time.Time
}

// Read returns the read pool, with queries bound to ctx.
func (d *DB) Read(ctx context.Context) Querier { return reader{ctx, d.Pool} }

// A Querier is the read pool or a transaction.
type Querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// statements prepares each query once. Queries are built from constants, so
// there are few.
type statements struct {
	on     preparer
	byText sync.Map
}

func (s *statements) get(query string) (*sql.Stmt, error) {
	if stmt, ok := s.byText.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	kept, raced := s.byText.LoadOrStore(query, stmt)
	if raced {
		stmt.Close()
	}
	return kept.(*sql.Stmt), nil
}

func (s *statements) query(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	stmt, err := s.get(query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args...)
}

// Pool is the read-only connections.
type Pool struct {
	*sql.DB
	statements statements
}

// NewPool wraps read-only connections.
func NewPool(conns *sql.DB) *Pool { return &Pool{DB: conns, statements: statements{on: conns}} }

type reader struct {
	ctx  context.Context
	pool *Pool
}

func (r reader) Query(query string, args ...any) (*sql.Rows, error) {
	return r.pool.statements.query(r.ctx, query, args)
}

// Tx is the writer's connection, inside a transaction. It takes no context:
// interrupting one write would roll back its neighbours.
type Tx struct {
	Now        time.Time // when the transaction began
	statements statements
}

// NewTx wraps the writer's connection.
func NewTx(conn *sql.Conn) *Tx { return &Tx{statements: statements{on: conn}} }

// Query implements Querier.
func (tx *Tx) Query(query string, args ...any) (*sql.Rows, error) {
	return tx.statements.query(context.Background(), query, args)
}

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) error {
	_, err := tx.exec(query, args)
	return err
}

// Change runs a statement and returns how many rows it changed.
func (tx *Tx) Change(query string, args ...any) (int64, error) {
	res, err := tx.exec(query, args)
	if err != nil {
		return 0, err
	}
	return res.RowsAffected()
}

// Insert runs an INSERT and returns the new row's seq, or 0 if it added none.
func (tx *Tx) Insert(query string, args ...any) (int64, error) {
	res, err := tx.exec(query, args)
	if err != nil {
		return 0, err
	}
	if n, err := res.RowsAffected(); n == 0 || err != nil {
		return 0, err
	}
	return res.LastInsertId()
}

func (tx *Tx) exec(query string, args []any) (sql.Result, error) {
	stmt, err := tx.statements.get(query)
	if err != nil {
		return nil, err
	}
	return stmt.Exec(args...)
}

// Close releases the prepared statements, before the connection is closed.
func (tx *Tx) Close() {
	for _, stmt := range tx.statements.byText.Range {
		stmt.(*sql.Stmt).Close()
	}
}
