package doctor

import (
	"io/fs"
	"os"
)

// writable looks only at a file's read-only attribute, which means nothing on a folder.
func writable(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() && info.Mode().Perm()&0o200 == 0 {
		return fs.ErrPermission
	}
	return err
}
