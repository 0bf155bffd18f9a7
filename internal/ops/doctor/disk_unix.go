//go:build linux || darwin || freebsd

package doctor

import "golang.org/x/sys/unix"

func freeBytes(folder string) (uint64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(folder, &stat)
	return uint64(stat.Bavail) * uint64(stat.Bsize), err //nolint:unconvert // their types differ by system
}

func writable(path string) error { return unix.Access(path, unix.R_OK|unix.W_OK) }
