package file

import (
	"context"
	"time"

	"paidonce/internal/db"
)

// sweepRetry is how soon a sweep that failed is tried again.
const sweepRetry = time.Minute

// use keeps a version from being swept away until release is called.
func (s *Store) use(version int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users[version]++
}

func (s *Store) release(version int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users[version]--
	if s.users[version] > 0 {
		return
	}
	delete(s.users, version)
	if s.awaited[version] {
		delete(s.awaited, version)
		s.sweepSoon()
	}
}

// awaitIfUsed reports whether a version is in use. If it is, its last release starts another sweep.
func (s *Store) awaitIfUsed(version int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users[version] == 0 {
		return false
	}
	s.awaited[version] = true
	return true
}

func (s *Store) sweepSoon() {
	select {
	case s.abandoned <- struct{}{}:
	default: // one is due already
	}
}

// Run removes the versions that nobody needs, until ctx ends. It begins with any that a crash left behind.
func (s *Store) Run(ctx context.Context) {
	for {
		var retry <-chan time.Time
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("cannot remove the old versions of files", "error", err)
			retry = time.After(sweepRetry)
		}
		select {
		case <-s.abandoned:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) sweep(ctx context.Context) error {
	versions, err := db.All(s.db.Read(ctx), db.Self[int64], `SELECT seq FROM file_versions WHERE NOT current`)
	if err != nil {
		return db.Wrap(err, "list the old versions")
	}
	for _, version := range versions {
		if s.awaitIfUsed(version) {
			continue
		}
		if err := s.remove(ctx, version); err != nil {
			return db.Wrap(err, "remove version %d", version)
		}
	}
	return nil
}

// remove deletes a version, a few chunks to a write.
func (s *Store) remove(ctx context.Context, version int64) error {
	for writes := 1; ; writes++ {
		var done bool
		err := s.db.Write(ctx, func(tx *db.Tx) (err error) {
			done, err = removeSome(tx, version)
			return err
		})
		if done || err != nil {
			return err
		}
		// Deleted pages are zeroed, and so pass through the log as an upload's do.
		if writes%writesPerCheckpoint == 0 {
			if err := s.checkpoint(ctx); err != nil {
				return err
			}
		}
	}
}

func removeSome(tx *db.Tx, version int64) (done bool, err error) {
	// Its upload may have finished since it was listed.
	current, err := db.Value[bool](tx, `SELECT current FROM file_versions WHERE seq = ?`, version)
	if current || err != nil {
		return true, err
	}
	removed, err := tx.Change(`DELETE FROM file_chunks
		WHERE rowid IN (SELECT rowid FROM file_chunks WHERE version = ? LIMIT ?)`, version, chunksPerWrite)
	if removed > 0 || err != nil {
		return false, err
	}
	return true, tx.Exec(`DELETE FROM file_versions WHERE seq = ?`, version)
}
