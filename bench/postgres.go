//go:build linux

package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// nobody is the user and group that PostgreSQL runs as when we are root, which it refuses to be.
const nobody = 65534

// postgres is a throwaway cluster with PostgreSQL's default settings, so fsync
// and synchronous_commit are on. It listens only on a socket in its private directory.
type postgres struct {
	*process
	bin, dir string
}

func findPostgres(ctx context.Context) (bin string, err error) {
	initdb := "initdb"
	// pg_config also comes with the client library alone.
	if bin, err := output(exec.CommandContext(ctx, "pg_config", "--bindir")); err == nil {
		if path, err := exec.LookPath(filepath.Join(bin, initdb)); err == nil {
			initdb = path
		}
	}
	if initdb, err = exec.LookPath(initdb); err != nil {
		return "", fmt.Errorf("PostgreSQL %w (neither pg_config nor PATH leads to initdb)", errNotInstalled)
	}
	initdb, err = filepath.EvalSymlinks(initdb)
	return filepath.Dir(initdb), err
}

func startPostgres(ctx context.Context) (_ *postgres, err error) {
	pg := &postgres{}
	if pg.bin, err = findPostgres(ctx); err != nil {
		return nil, err
	}
	if pg.dir, err = os.MkdirTemp("", "paidonce-bench-pg-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			remove(pg.dir)
		}
	}()
	if os.Geteuid() == 0 {
		if err := os.Chown(pg.dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	if _, err := output(pg.command("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C")); err != nil {
		return nil, err
	}
	cmd := pg.command("postgres", "-D", "data", "-k", pg.dir, "-c", "listen_addresses=")
	pg.process, err = startProcess(ctx, cmd, filepath.Join(pg.dir, "log"), func() error { return pg.exec("SELECT 1") })
	if err != nil {
		return nil, err
	}
	return pg, nil
}

func (pg *postgres) close() {
	pg.stop()
	remove(pg.dir)
}

// command runs one of PostgreSQL's programs, out of reach of the user's PG* variables.
func (pg *postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(pg.bin, program), args...)
	cmd.Dir, cmd.Env = pg.dir, []string{"LC_ALL=C"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (pg *postgres) url(database string) string {
	return "postgres:///" + database + "?user=postgres&host=" + url.QueryEscape(pg.dir)
}

func (pg *postgres) psql(database, sql string) (string, error) {
	return output(pg.command("psql", "-XAt", "-c", sql, pg.url(database)))
}

// exec runs a statement about the cluster as a whole.
func (pg *postgres) exec(sql string) error {
	_, err := pg.psql("postgres", sql)
	return err
}

// number runs a query that yields one integer.
func (pg *postgres) number(database, sql string) (int, error) {
	out, err := pg.psql(database, sql)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(out)
}
