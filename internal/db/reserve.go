package db

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
)

// Deleting rows takes room: the deletions go to the write-ahead log, and the
// log can be reused only once the database has grown to take what is in it. So
// a server keeps a file of no content beside the database, and gives that up
// when the disk is full.
const (
	reserveSuffix = "-reserve"
	reserveStep   = 1 << 20
	maxReserve    = 16 << 20
	// maxGrowth is how much the log may hold that the database has no room for yet. The reserve covers that.
	maxGrowth = maxReserve / 2
	// leftFree is the room that the reserve never takes.
	leftFree = 4 << 20
)

// KeepRoom keeps a database able to recover from a full disk. It tops up the
// reserve, and moves the log into the database before SQLite would if the log
// is outgrowing the reserve or the disk. It does not hold up writes.
func KeepRoom(ctx context.Context, d *DB) error {
	size, err := Size(d.Read(ctx))
	if err != nil {
		return err
	}
	space, err := Measure(d.Path)
	if err != nil {
		return err
	}
	wanted := min(2*size+reserveStep, maxReserve) // A small database needs less.
	missing := min(wanted-space.Reserve, space.Free-leftFree)
	if missing >= reserveStep {
		err = growReserve(d.Path, missing)
	}
	if size-space.Database > maxGrowth || space.Free < MaxLog {
		_, checkpointErr := d.Pool.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`)
		err = errors.Join(err, Wrap(checkpointErr, "move the log into the database"))
	}
	return err
}

func growReserve(path string, by int64) error {
	file, err := os.OpenFile(resolve(path)+reserveSuffix, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// Zeros would take no room on a file system that compresses.
	_, err = io.CopyN(file, rand.Reader, by)
	return errors.Join(err, file.Close())
}

// SpendReserve frees all of the reserve of the database at path.
func SpendReserve(path string) error { return shrinkReserve(path, 0) }

// spendReserveIfFull lets a server start on a full disk. All of the reserve
// goes, because closing a database moves its log into it.
func spendReserveIfFull(path string) error {
	space, err := Measure(path)
	if err != nil || !space.Full() {
		return err
	}
	return SpendReserve(path)
}

// MakeRoomToOpen frees a little of the reserve if the disk is full. Even
// reading a database takes room, for the log's index.
func MakeRoomToOpen(path string) error {
	space, err := Measure(path)
	if err != nil || !space.Full() {
		return err
	}
	return shrinkReserve(path, max(space.Reserve-reserveStep, 0))
}

func shrinkReserve(path string, to int64) error {
	err := os.Truncate(resolve(path)+reserveSuffix, to)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return Wrap(err, "free the reserve")
}
