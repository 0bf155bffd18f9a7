package db

import (
	"bytes"
	"hash/crc32"
	"io"
	"io/fs"
	"time"
)

// A file that is copied over the database, as cp does it, leaves the path and
// the inode as they were. But SQLite writes to the database only in a
// checkpoint, and records each checkpoint in the log's index before it begins.
// So content that has changed while that record has not was written by another
// program. See sqlite.org/walformat.html for the index.
const (
	saltOffset      = 32  // changes when the log starts over
	movedOffset     = 96  // how many frames checkpoints have moved into the database
	attemptedOffset = 128 // how many they have set out to move
	indexHeaderSize = 136

	// sampleSize is how much of the database is compared. It takes in the first page of every table.
	sampleSize = 1 << 20
)

// checkpoints is the index's record of checkpoints.
type checkpoints struct {
	salt             [8]byte
	moved, attempted [4]byte
}

// sample is the database's content while no checkpoint was under way.
type sample struct {
	checkpoints checkpoints
	modified    time.Time
	size        int64
	checksum    uint32
}

// checkContent looks for a copy that was written over the database, which info describes.
func (g *Guard) checkContent(info fs.FileInfo) error {
	before, err := g.readCheckpoints()
	if err != nil {
		return err
	}
	if before.moved != before.attempted {
		return g.checkHeader() // The content is changing, or a checkpoint was cut short.
	}
	if last := g.sample; last != nil && last.checkpoints == before && last.modified.Equal(info.ModTime()) {
		return nil
	}

	current, err := g.takeSample(before)
	if err != nil {
		return err
	}
	after, err := g.readCheckpoints()
	if err != nil || after != before {
		return err
	}
	if last := g.sample; last != nil && last.checkpoints == before {
		if last.size != current.size || last.checksum != current.checksum {
			return &LostError{g.database.path, overwritten}
		}
	}
	g.sample = current
	return g.checkHeader()
}

func (g *Guard) readCheckpoints() (c checkpoints, err error) {
	header, err := g.index.read(0, indexHeaderSize)
	if err != nil {
		return c, err
	}
	if len(header) < indexHeaderSize {
		return c, &LostError{g.index.path, overwritten}
	}
	copy(c.salt[:], header[saltOffset:])
	copy(c.moved[:], header[movedOffset:])
	copy(c.attempted[:], header[attemptedOffset:])
	return c, nil
}

func (g *Guard) takeSample(at checkpoints) (*sample, error) {
	info, err := g.database.file.Stat()
	if err != nil {
		return nil, err
	}
	checksum := crc32.NewIEEE()
	if _, err := io.Copy(checksum, io.NewSectionReader(g.database.file, 0, sampleSize)); err != nil {
		return nil, err
	}
	return &sample{checkpoints: at, modified: info.ModTime(), size: info.Size(), checksum: checksum.Sum32()}, nil
}

// checkHeader tells a backup from a database that is in use, by the versions in its header.
func (g *Guard) checkHeader() error {
	const versionsOffset = 18
	withLog := []byte{2, 2}
	versions, err := g.database.read(versionsOffset, len(withLog))
	if err == nil && !bytes.Equal(versions, withLog) {
		return &LostError{g.database.path, overwritten}
	}
	return err
}
