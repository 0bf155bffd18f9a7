package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"paidonce/internal/db"
	"paidonce/migrations"
)

const (
	readConnections = 4

	// Stripe and a buyer wait for a webhook's commit, and nobody for the
	// worker's. So during a burst the worker's writes wait for a lull, except for
	// a trickle that keeps orders coming far faster than Stripe can sell.
	lull         = 3 * time.Millisecond
	trickleEvery = 20 * time.Millisecond
	trickle      = 10
)

// store is the SQLite file: one writer and a pool of readers.
type store struct {
	*db.DB

	writer *sql.DB
	conn   *sql.Conn
	tx     *db.Tx

	urgent, background chan *write
	changed            atomic.Pointer[chan struct{}]
	closing, closed    chan struct{}
}

type write struct {
	fn   func(*db.Tx) error
	done chan error
}

// openStore opens the database at path, creating and migrating it as needed.
func openStore(ctx context.Context, path string, now func() time.Time) (_ *store, err error) {
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	s := &store{urgent: make(chan *write, db.MaxBatch), background: make(chan *write, 2*db.MaxBatch),
		closing: make(chan struct{}), closed: make(chan struct{})}
	s.changed.Store(new(make(chan struct{})))

	readers := db.Open(path, "query_only(1)", "cache_size(-500)")
	readers.SetMaxOpenConns(readConnections)
	readers.SetMaxIdleConns(readConnections)
	s.writer = db.Open(path,
		"synchronous(FULL)", "fullfsync(1)", // each commit outlives a power cut, which is what a 200 promises
		"secure_delete(ON)", // erasing a buyer must leave no trace
		"page_size(8192)", "cache_size(-6000)", "temp_store(MEMORY)",
		// A checkpoint stalls one commit, so they are rare: after 64 MB of log.
		"wal_autocheckpoint(8000)", "journal_size_limit(80000000)")
	s.writer.SetMaxOpenConns(1)
	defer func() {
		if err != nil {
			readers.Close()
			s.writer.Close()
			err = fmt.Errorf("open %s: %w", path, err)
		}
	}()

	// Checked through a reader, since the writer's pragmas would already touch the file.
	if err := migrations.Check(ctx, readers); err != nil {
		return nil, err
	}
	// The file remembers its journal mode, which must be set after its page size.
	var journal string
	if err := s.writer.QueryRowContext(ctx, `PRAGMA journal_mode = WAL`).Scan(&journal); err != nil {
		return nil, err
	} else if journal != "wal" {
		return nil, errors.New("its file system cannot hold a write-ahead log; put PAIDONCE_DB on a local disk")
	}
	if err := migrations.Up(ctx, s.writer); err != nil {
		return nil, err
	}
	if s.conn, err = s.writer.Conn(context.Background()); err != nil {
		return nil, err
	}
	s.tx = db.NewTx(s.conn)
	s.DB = &db.DB{Pool: db.NewPool(readers), Now: now,
		Write:   func(ctx context.Context, fn func(*db.Tx) error) error { return s.submit(ctx, s.urgent, fn) },
		Changed: func() <-chan struct{} { return *s.changed.Load() },
	}
	go s.run()
	return s, nil
}

// createPrivate makes an empty file that only its owner can read, unless there
// is one. SQLite gives the -wal and -shm files the same mode.
func createPrivate(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil // closing it here would drop the locks that SQLite holds on it
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// Close finishes the transaction under way and closes the file.
func (s *store) Close() error {
	close(s.closing)
	<-s.closed
	s.tx.Close()
	return errors.Join(s.Pool.Close(), s.conn.Close(), s.writer.Close())
}

// writeBehind is Write for the worker: it gives way to webhooks.
func (s *store) writeBehind(ctx context.Context, fn func(*db.Tx) error) error {
	return s.submit(ctx, s.background, fn)
}

var errClosed = errors.New("the database is closed")

// submit queues a write and waits for its commit. Once it is queued ctx no
// longer counts, since the caller must learn whether it happened.
func (s *store) submit(ctx context.Context, queue chan *write, fn func(*db.Tx) error) error {
	w := &write{fn, make(chan error, 1)}
	select {
	case queue <- w:
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closed:
		return errClosed
	}
	select {
	case err := <-w.done:
		return err
	case <-s.closed:
		if len(w.done) > 0 {
			return <-w.done
		}
		return errClosed
	}
}

// run is the one writer. It commits whatever is waiting in one transaction and
// never holds that back for more: under load, writes gather during the previous fsync.
func (s *store) run() {
	defer close(s.closed)
	var (
		background              = s.background // nil during a burst
		lulled                  = time.NewTimer(lull)
		lastUrgent, lastTrickle time.Time
	)
	for {
		select {
		case w := <-s.urgent:
			if time.Since(lastUrgent) < lull {
				background = nil
			}
			batch := take([]*write{w}, s.urgent, db.MaxBatch)
			if time.Since(lastTrickle) > trickleEvery {
				batch, lastTrickle = take(batch, s.background, trickle), time.Now()
			}
			s.commit(batch, nil)
			lastUrgent = time.Now()
			lulled.Reset(lull)
		case <-lulled.C:
			background = s.background
		case w := <-background:
			s.commit([]*write{w}, background)
		case <-s.closing:
			return
		}
	}
}

// take moves up to n waiting writes from a queue to a batch.
func take(batch []*write, queue chan *write, n int) []*write {
	for range min(n, len(queue)) {
		batch = append(batch, <-queue)
	}
	return batch
}

// commit answers each write of a batch. If one fails, it alone is dropped and
// the others run again, which is cheaper than a savepoint around every one.
func (s *store) commit(batch []*write, more chan *write) {
	for len(batch) > 0 {
		culprit, err := s.transact(&batch, more)
		if culprit >= 0 {
			batch[culprit].done <- err
			batch = slices.Delete(batch, culprit, culprit+1)
			continue
		}
		for _, w := range batch {
			w.done <- err
		}
		if err == nil {
			close(*s.changed.Swap(new(make(chan struct{}))))
		}
		return
	}
}

// transact runs a batch in one transaction, and adds to it from more for as long
// as nothing urgent waits. If a write fails it returns that write's index, and otherwise -1.
func (s *store) transact(batch *[]*write, more chan *write) (culprit int, err error) {
	if err := s.tx.Exec(`BEGIN IMMEDIATE`); err != nil {
		return -1, err
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
		if err != nil {
			_ = s.tx.Exec(`ROLLBACK`) // fails only if SQLite has rolled back by itself
		}
	}()
	s.tx.Now = s.Now()
	for culprit = 0; culprit < len(*batch); culprit++ {
		if err := (*batch)[culprit].fn(s.tx); err != nil {
			return culprit, err
		}
		if culprit == len(*batch)-1 && len(*batch) < db.MaxBatch && len(s.urgent) == 0 {
			*batch = take(*batch, more, 1)
		}
	}
	return -1, s.tx.Exec(`COMMIT`)
}
