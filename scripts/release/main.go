// Command release builds paidonce's archives and their checksums. Run it from
// the repository's root: go run ./scripts/release -version v1.2.3
package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

// extras are the patterns of the files that go beside the binary.
var extras = []string{"README.md", "LICENSE*", ".env.example", "docs/*.*"}

var validVersion = regexp.MustCompile(`^\w[\w.+-]*$`)

func main() {
	version := flag.String("version", "dev", "the name of this release, such as v1.2.3")
	targets := flag.String("targets", strings.Join(allTargets, ","), "the systems to build for")
	out := flag.String("out", "dist", "the folder for the archives")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := release(*version, strings.Fields(strings.ReplaceAll(*targets, ",", " ")), *out); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func release(version string, targets []string, out string) error {
	if !validVersion.MatchString(version) {
		return fmt.Errorf("%q is not a version like v1.2.3", version)
	}
	if len(targets) == 0 || slices.ContainsFunc(targets, func(t string) bool { return !slices.Contains(allTargets, t) }) {
		return fmt.Errorf("-targets takes one or more of %s", strings.Join(allTargets, ","))
	}
	if _, err := os.Stat("fly.toml"); err != nil {
		return errors.New("run this from the repository's root")
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var checksums []byte
	for _, target := range targets {
		name, sum, err := build(version, target, out)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sum, name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "checksums.txt"), checksums, 0o644)
}

// build writes one target's archive, and returns its name and its SHA-256.
func build(version, target, out string) (name string, sum []byte, err error) {
	stage, err := os.MkdirTemp("", "paidonce-release-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)

	system, arch, _ := strings.Cut(target, "/")
	name = strings.Join([]string{"paidonce", version, system, arch}, "_")
	folder := filepath.Join(stage, name)
	program, suffix, pack := "paidonce", ".tar.gz", packTar
	if system == "windows" {
		program, suffix, pack = "paidonce.exe", ".zip", packZip
	}
	compile := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X paidonce/internal/cli.release="+version, "-o", filepath.Join(folder, program), ".")
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := compile.Run(); err != nil {
		return "", nil, fmt.Errorf("go build: %w", err)
	}
	if err := copyExtras(folder); err != nil {
		return "", nil, err
	}

	archive, err := os.Create(filepath.Join(out, name+suffix))
	if err != nil {
		return "", nil, err
	}
	hash := sha256.New()
	err = errors.Join(pack(io.MultiWriter(archive, hash), os.DirFS(stage)), archive.Close())
	return name + suffix, hash.Sum(nil), err
}

func copyExtras(folder string) error {
	for _, pattern := range extras {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return err
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			to := filepath.Join(folder, path)
			if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, text, 0o644)); err != nil {
				return err
			}
		}
	}
	return nil
}

func packTar(w io.Writer, files fs.FS) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	return errors.Join(archive.AddFS(files), archive.Close(), compressed.Close())
}

func packZip(w io.Writer, files fs.FS) error {
	archive := zip.NewWriter(w)
	return errors.Join(archive.AddFS(files), archive.Close())
}
