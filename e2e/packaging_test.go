package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"paidonce/e2e/shoptest"
	"paidonce/internal/config"
)

func TestReleaseArchiveRunsFromAnyFolder(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("tar")
	need(t, err == nil && runtime.GOOS != "windows", "tar")
	shoptest.DependOnSources()
	dist, elsewhere := t.TempDir(), t.TempDir()
	run := func(dir, program string, args ...string) string {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s %v: %v\n%s", program, args, err, out)
		}
		return string(out)
	}
	run("..", "go", "run", "./scripts/release", "-version", "v1.2.3", "-targets", runtime.GOOS+"/"+runtime.GOARCH, "-out", dist)

	name := "paidonce_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
	archive := filepath.Join(dist, name+".tar.gz")
	wantText(t, string(must(os.ReadFile(filepath.Join(dist, "checksums.txt")))), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(must(os.ReadFile(archive))), name))
	run(dist, "tar", "xzf", archive)
	program := filepath.Join(dist, name, "paidonce")
	wantText(t, run(elsewhere, program, "version"), "paidonce v1.2.3 (")
	wantText(t, run(elsewhere, program, "version", "--json"), `"version": "v1.2.3"`)
	wantText(t, run(elsewhere, program, "demo", "--once"), "orders")
}

func TestFlyTomlAgreesWithTheServer(t *testing.T) {
	t.Parallel()
	keys := config.Vars{}
	for _, m := range regexp.MustCompile(`(?m)^ *(\w+) = (.*)$`).FindAllStringSubmatch(string(must(os.ReadFile("../fly.toml"))), -1) {
		keys[m[1]] = m[2]
	}
	c := must(config.Parse(keys))
	if len(c.Unknown) > 0 || c.Addr != ":"+keys["internal_port"] || c.MetricsAddr != ":"+keys["port"] || strconv.Quote(filepath.Dir(c.DB)) != keys["destination"] {
		t.Errorf("[env] does not match the ports and the volume: %v", keys)
	}
	if wait := time.Duration(must(strconv.Atoi(keys["kill_timeout"]))) * time.Second; wait <= shoptest.DrainTime {
		t.Errorf("kill_timeout of %s cuts the drain short", wait)
	}
}
