package db

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Space is a database's files and the room beside them, in bytes.
type Space struct {
	Free     int64
	Database int64
	Log      int64
	Reserve  int64
}

// leastFree is the room below which a disk counts as full.
const leastFree = 2 << 20

// Full reports whether the disk has no room to speak of.
func (s Space) Full() bool { return s.Free < leastFree }

// Measure looks at the disk of the database at path, which need not exist yet. It writes nothing.
func Measure(path string) (Space, error) {
	path = resolve(path)
	free, err := freeBytes(NearestFolder(path))
	return Space{
		Free:     free,
		Database: fileSize(path),
		Log:      fileSize(path + logSuffix),
		Reserve:  fileSize(path + reserveSuffix),
	}, Wrap(err, "measure the disk of %s", path)
}

// fileSize returns 0 for a file that is not there.
func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Size returns the size that the database's file will have once its log has been moved into it.
func Size(q Querier) (int64, error) {
	size, err := Value[int64](q, `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`)
	return size, Wrap(err, "read the database's size")
}

// NearestFolder returns the folder of a path or, if that is yet to be made, the nearest one above it.
func NearestFolder(path string) string {
	folder := filepath.Dir(path)
	_, err := os.Stat(folder)
	if errors.Is(err, fs.ErrNotExist) && folder != path {
		return NearestFolder(folder)
	}
	return folder
}

// SyncFolder makes the names in a folder outlive a power cut.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
