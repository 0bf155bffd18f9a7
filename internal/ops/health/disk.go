// Package health watches what the data rests on, the disk and the replica, and
// tells the owner when either is in trouble.
package health

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"paidonce/internal/db"
)

// DiskFix is what the owner can do about a disk that is filling.
const DiskFix = "Enlarge the disk (on Fly.io: fly volumes extend), or delete old backups from it. " +
	"A shorter PAIDONCE_KEEP makes room for new events inside the database."

// leastNeeded is room for a write-ahead log of twice its usual size, and for some days of events.
const leastNeeded = 2*db.MaxLog + 40_000_000

// Disk is the database's disk at one moment.
type Disk struct {
	db.Space
	Replicated bool // Litestream needs room on it too
}

// ReadDisk looks at the disk of the database at path. It writes nothing.
func ReadDisk(path string) (Disk, error) {
	space, err := db.Measure(path)
	if err != nil {
		return Disk{}, err
	}
	replica, err := FindReplica(path)
	return Disk{Space: space, Replicated: replica != nil}, err
}

// Needed returns the room that the disk should have.
func (d Disk) Needed() int64 {
	data := d.Database + d.Log
	if d.Replicated {
		// At each start Litestream writes a snapshot of about a quarter of this size, and keeps it for some
		// minutes. Half leaves room for two starts.
		return leastNeeded + data/2
	}
	return leastNeeded + data/10
}

// Low reports whether the owner should make room.
func (d Disk) Low() bool { return d.Free < d.Needed() }

// Shortage tells the owner how low the disk is, and what will come of it.
func (d Disk) Shortage() string {
	text := fmt.Sprintf("The disk is down to %s free, and should have %s. On a full disk every webhook is refused.",
		humanize.Bytes(uint64(d.Free)), humanize.Bytes(uint64(d.Needed())))
	if d.Replicated {
		text += " The replica stops before that."
	}
	return text
}
