package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"paidonce/internal/db"
)

const (
	readConnections = 4

	// Stripe and a buyer wait for a webhook's commit, and nobody waits for the
	// worker's. So the worker's writes wait until no urgent write has come for a lull.
	lull = 3 * time.Millisecond
	// While there is no lull, a few of them still ride along with the urgent ones:
	// 500 a second, which is far more orders than Stripe lets a shop take. They go
	// together, because they change the same pages and each commit writes those anew.
	trickleEvery = 20 * time.Millisecond
	trickleSize  = 10

	// guardEvery is how often an idle server checks that it still has its files.
	guardEvery = time.Second
)

// store is the SQLite file: one writer and a pool of readers.
type store struct {
	*db.DB
	log *slog.Logger

	writer *sql.DB
	conn   *sql.Conn
	tx     *db.Tx

	urgent, background chan *write
	trickleLeft        int // how many more background writes may join urgent ones
	changed            atomic.Pointer[chan struct{}]
	closing, closed    chan struct{}

	guard       *db.Guard                 // nil in a command
	loss        *db.LostError             // once the guard has found one, nothing more is written
	lost        chan struct{}             // closed then
	lastRefusal atomic.Pointer[time.Time] // when the disk last refused a write
}

// write is one caller's part of a transaction.
type write struct {
	fn   func(*db.Tx) error
	err  error // what fn returned
	done chan error
}

// openStore opens the database at path, which db.Migrate has brought up to date.
func openStore(ctx context.Context, path string, log *slog.Logger, now func() time.Time) (*store, error) {
	s, err := connect(ctx, path, log, now)
	if err != nil {
		return nil, err
	}
	go s.run()
	return s, nil
}

// openGuardedStore is openStore for a server. No write succeeds once the files have been deleted or replaced.
func openGuardedStore(ctx context.Context, path string, log *slog.Logger, now func() time.Time) (*store, error) {
	s, err := connect(ctx, path, log, now)
	if err != nil {
		return nil, err
	}
	// The first read makes the files that are to be guarded.
	_, err = db.Size(s.tx)
	if err == nil {
		s.guard, err = db.NewGuard(path)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), s.disconnect())
	}
	go s.run()
	return s, nil
}

func connect(ctx context.Context, path string, log *slog.Logger, now func() time.Time) (*store, error) {
	s := &store{
		log:        log,
		urgent:     make(chan *write, db.MaxBatch),
		background: make(chan *write, 2*db.MaxBatch),
		closing:    make(chan struct{}),
		closed:     make(chan struct{}),
		lost:       make(chan struct{}),
	}
	s.changed.Store(new(make(chan struct{})))

	s.writer = db.Open(path,
		"synchronous(FULL)", "fullfsync(1)", // each commit outlives a power cut, which is what a 200 promises
		"secure_delete(ON)", // erasing a buyer must leave no trace
		"cache_size(-6000)", "temp_store(MEMORY)",
		// A checkpoint stalls one commit, so they are rare: after 64 MB of log.
		"wal_autocheckpoint(8000)", fmt.Sprintf("journal_size_limit(%d)", db.MaxLog))
	var err error
	if s.conn, err = s.writer.Conn(ctx); err != nil {
		s.writer.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	s.tx = db.NewTx(s.conn)

	readers := db.Open(path, "query_only(1)", "cache_size(-500)", "checkpoint_fullfsync(1)")
	readers.SetMaxOpenConns(readConnections)
	readers.SetMaxIdleConns(readConnections)
	s.DB = &db.DB{
		Path:    path,
		Pool:    db.NewPool(readers),
		Write:   func(ctx context.Context, fn func(*db.Tx) error) error { return s.submit(ctx, s.urgent, fn) },
		Changed: func() <-chan struct{} { return *s.changed.Load() },
		Now:     now,
	}
	return s, nil
}

// Close finishes the transaction under way and closes the file. If that was
// deleted or replaced, it saves what it can, and its error says so.
func (s *store) Close() error {
	close(s.closing)
	<-s.closed
	err := s.checkFiles(nil)
	if s.loss != nil {
		err = s.guard.Rescue(s.loss)
	}
	return errors.Join(err, s.disconnect())
}

func (s *store) disconnect() error {
	s.tx.Close()
	return errors.Join(s.Pool.Close(), s.conn.Close(), s.writer.Close(), s.guard.Close())
}

// refusedAt returns when the disk last refused a write, or the zero time.
func (s *store) refusedAt() time.Time {
	return *cmp.Or(s.lastRefusal.Load(), new(time.Time))
}

// checkFiles returns an error unless a restart would find all that has been
// committed. outcome is how the last transaction ended.
func (s *store) checkFiles(outcome error) error {
	if s.loss != nil {
		return s.loss
	}
	return s.noteLoss(s.guard.Check(outcome))
}

// noteLoss returns the guard's verdict, and signals it if it is a loss.
func (s *store) noteLoss(err error) error {
	if loss, ok := errors.AsType[*db.LostError](err); ok {
		s.loss = loss
		close(s.lost)
	}
	return err
}

// writeBehind is Write for the worker: it gives way to webhooks.
func (s *store) writeBehind(ctx context.Context, fn func(*db.Tx) error) error {
	return s.submit(ctx, s.background, fn)
}

var errClosed = errors.New("the database is closed")

// submit queues a write and waits for its commit. Once the write is queued,
// ctx is ignored, because the caller must learn whether it happened.
func (s *store) submit(ctx context.Context, queue chan *write, fn func(*db.Tx) error) error {
	w := &write{fn: fn, done: make(chan error, 1)}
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

// run is the one writer. It commits whatever is waiting in one transaction, and
// never waits for more: under load, writes gather during the previous fsync.
func (s *store) run() {
	defer close(s.closed)
	background := s.background // nil until the next lull
	var lastTrickle time.Time
	lulled := time.NewTimer(lull)
	patrol := time.NewTicker(guardEvery)
	defer patrol.Stop()
	for {
		select {
		case w := <-s.urgent:
			if time.Since(lastTrickle) > trickleEvery {
				s.trickleLeft, lastTrickle = trickleSize, time.Now()
			}
			s.commit(w, s.nextUrgent)
			s.trickleLeft = 0
			background = nil
			lulled.Reset(lull)
		case <-lulled.C:
			background = s.background
		case w := <-background:
			s.commit(w, s.nextBackground)
		case <-patrol.C:
			_ = s.checkFiles(nil) // it signals a loss, and the next write meets any other error
		case <-s.closing:
			return
		}
	}
}

// nextUrgent returns another write for a transaction that someone is waiting for, or nil.
func (s *store) nextUrgent() *write {
	switch {
	case len(s.urgent) > 0:
		return <-s.urgent
	case len(s.background) > 0 && s.trickleLeft > 0:
		s.trickleLeft--
		return <-s.background
	}
	return nil
}

// nextBackground returns another write for a transaction of the worker's, or
// nil. Such a transaction ends as soon as an urgent write is waiting.
func (s *store) nextBackground() *write {
	if len(s.urgent) > 0 || len(s.background) == 0 {
		return nil
	}
	return <-s.background
}

// commit runs a write, and those that next returns, in one transaction. It
// answers them only when that transaction has ended.
func (s *store) commit(first *write, next func() *write) {
	err := s.begin()
	s.tx.Now = s.Now()
	var batch []*write
	for w := first; w != nil; w = next() {
		if err == nil {
			err = s.apply(w)
		}
		batch = append(batch, w)
		if len(batch) == db.MaxBatch {
			break
		}
	}
	if err == nil {
		err = s.tx.Exec(`COMMIT`)
	}
	if err != nil {
		_ = s.tx.Exec(`ROLLBACK`) // this fails only if SQLite has rolled back by itself
	}
	if db.DiskFailed(err) {
		s.lastRefusal.Store(new(time.Now()))
	}
	// Only a check after the commit shows that it went to the right files.
	err = cmp.Or(s.checkFiles(cmp.Or(err, first.err)), err)
	if err == nil {
		close(*s.changed.Swap(new(make(chan struct{}))))
	}
	for _, w := range batch {
		w.done <- cmp.Or(w.err, err)
	}
}

func (s *store) begin() error {
	if s.loss != nil {
		return s.loss
	}
	if err := s.noteLoss(s.guard.CheckDatabase()); err != nil {
		return err
	}
	return s.tx.Exec(`BEGIN IMMEDIATE`)
}

// apply runs one write inside a savepoint, so that if it fails it is undone and
// its neighbours are not. An error means that the whole transaction is lost.
func (s *store) apply(w *write) error {
	if err := s.tx.Exec(`SAVEPOINT write`); err != nil {
		return err
	}
	w.err = s.call(w.fn)
	if w.err != nil {
		if err := s.tx.Exec(`ROLLBACK TO write`); err != nil {
			// After some errors, such as a full disk, SQLite rolls everything back by itself.
			return fmt.Errorf("the transaction was rolled back: %w", w.err)
		}
	}
	return s.tx.Exec(`RELEASE write`)
}

// call turns a panic in a write into that write's error.
func (s *store) call(fn func(*db.Tx) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			s.log.Error("write panicked", "panic", p, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return fn(s.tx)
}
