//go:build linux || darwin || freebsd

package doctor

import "golang.org/x/sys/unix"

func writable(path string) error { return unix.Access(path, unix.R_OK|unix.W_OK) }
