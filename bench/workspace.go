//go:build linux

package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

//go:embed peers/node/*.cjs peers/node/package*.json
var nodePeers embed.FS

// errNotInstalled marks a missing program, for which a peer is skipped.
var errNotInstalled = errors.New("is not installed")

// A workspace is a temporary directory and what has been built or started in
// it. Each part is made when it is first asked for.
type workspace struct {
	dir      string
	binaries map[string]string // by Go package
	nodeDir  string
	postgres *postgres
}

// newWorkspace takes the path of a prebuilt paidonce, or "" to build one.
func newWorkspace(paidonce string) (*workspace, error) {
	w := &workspace{binaries: map[string]string{}}
	var err error
	if paidonce != "" {
		if w.binaries[module], err = filepath.Abs(paidonce); err != nil {
			return nil, err
		}
	}
	var disk unix.Statfs_t
	if unix.Statfs(os.TempDir(), &disk) == nil && disk.Type == unix.TMPFS_MAGIC {
		log.Printf("warning: %s is in memory, so fsync costs nothing; set TMPDIR to a directory on a disk", os.TempDir())
	}
	w.dir, err = os.MkdirTemp("", "paidonce-bench-")
	return w, err
}

func (w *workspace) close() {
	if w.postgres != nil {
		w.postgres.close()
	}
	remove(w.dir)
}

// build compiles a Go command and returns its path.
func (w *workspace) build(ctx context.Context, pkg string) (string, error) {
	if binary, ok := w.binaries[pkg]; ok {
		return binary, nil
	}
	binary := filepath.Join(w.dir, path.Base(pkg))
	cmd := exec.CommandContext(ctx, "go", "build", "-o", binary, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := output(cmd); err != nil {
		return "", err
	}
	w.binaries[pkg] = binary
	return binary, nil
}

// prepareNode installs the Node peers and starts their PostgreSQL.
func (w *workspace) prepareNode(ctx context.Context) error {
	if w.nodeDir != "" {
		return nil
	}
	for _, program := range []string{"node", "npm"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s %w", program, errNotInstalled)
		}
	}
	var err error
	if w.postgres, err = startPostgres(ctx); err != nil {
		return err
	}
	if err := os.CopyFS(w.dir, nodePeers); err != nil {
		return err
	}
	install := exec.CommandContext(ctx, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	install.Dir = filepath.Join(w.dir, "peers", "node")
	if _, err := output(install); err != nil {
		return err
	}
	w.nodeDir = install.Dir
	return nil
}

// output runs cmd and returns what it printed. An error quotes its stderr.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}

func remove(dir string) {
	if err := os.RemoveAll(dir); err != nil {
		log.Print("warning: ", err)
	}
}
