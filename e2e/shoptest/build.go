package shoptest

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// TestMain sets these: the module's root, and a folder for what this run builds.
var rootDir, buildDir string

// Binary builds the real program, once, and returns its path.
var Binary = sync.OnceValue(func() string { return build("paidonce", "build") })

// rootTestBinary builds the root's tests, once, and returns their path. They can act as a server.
var rootTestBinary = sync.OnceValue(func() string {
	args := []string{"test", "-c", "-vet=off"}
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	return build("paidonce.test", args...)
})

// build runs the go command on the root package. It leaves out the data for
// debuggers, which is much of the linker's work. Stack traces do not need it.
func build(name string, args ...string) string {
	DependOnSources()
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	path := filepath.Join(buildDir, name)
	cmd := exec.Command("go", append(args, "-ldflags=-s -w", "-o", path, ".")...)
	cmd.Dir = rootDir
	if out, err := cmd.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %v\n%s", cmd, err, out))
	}
	return path
}

// DependOnSources is for a test that builds a program. Go reuses a test's result
// until something that the test imported or opened changes, and cannot see what
// a compiler in another process read. Listing a folder ties the result to the
// size and time of each file in it, so this lists all of the module's folders.
func DependOnSources() {
	err := filepath.WalkDir(rootDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != rootDir && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		panic(err)
	}
}
