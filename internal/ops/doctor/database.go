package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/job"
	"paidonce/internal/shop"
	"paidonce/migrations"
)

const restoreFix = "If PAIDONCE_DB names the right file, stop the server and run `paidonce restore` with your latest backup."

func checkDatabase(ctx context.Context, s setup) (findings []Finding) {
	path := s.Config.DB
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return []Finding{Database.note("There is no database at "+path+" yet.",
			"The server's first start makes it. If one has run, run this in its folder or with its PAIDONCE_DB.")}
	} else if err == nil {
		err = writable(path)
	}
	if err != nil {
		return []Finding{Database.problem(path+" cannot be written: "+sentence(err), "Set PAIDONCE_DB to a file that belongs to the user who runs paidonce.")}
	} else if info.IsDir() {
		return []Finding{Database.problem(path+" is a folder.", "Set PAIDONCE_DB to a file, such as "+filepath.Join(path, "paidonce.db")+".")}
	}
	if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		findings = append(findings, Database.note("Other users of this machine can open "+path+".", "Run: chmod 600 "+path+"*"))
	}

	d := &db.DB{Pool: db.NewPool(db.Open(path, "query_only(1)")), Now: time.Now}
	defer d.Pool.Close()
	contents, err := checkContents(ctx, d, s.Config)
	findings = append(findings, contents...)
	switch {
	case ctx.Err() != nil && err != nil:
		return append(findings, Database.note("There was no time to read all of "+path+".", "Give a longer --timeout, or run `paidonce backup`, which checks it all."))
	case db.DiskFailed(err):
		return append(findings, Database.problem(path+" cannot be read: "+sentence(err), "See whether its disk is full or failing."))
	case err != nil:
		return append(findings, Database.problem(path+" cannot be used: "+sentence(err), restoreFix))
	}
	return append(findings, Database.ok("%s is sound (%s).", path, humanize.Bytes(uint64(info.Size()))))
}

func checkContents(ctx context.Context, d *db.DB, c *config.Config) (findings []Finding, err error) {
	// What follows reads only columns of the first schema, so it also works before an upgrade.
	if _, err := migrations.Check(ctx, d.Pool.DB); err != nil {
		return nil, err
	}
	q := d.Read(ctx)
	if used, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'shop')`); !used || err != nil {
		return nil, err
	}
	state, err := shop.ReadState(q)
	if err != nil {
		return nil, err
	}
	if err := shop.CheckKey(c, state.Mode); err != nil {
		mismatch := settingProblem(err)
		findings = append(findings, Database.problem(mismatch.Text, mismatch.Fix))
	}
	missing, err := checkChannels(q, c)
	findings = append(findings, missing...)
	if err != nil {
		return findings, err
	}
	unlinked, err := checkPages(q, c, state)
	findings = append(findings, unlinked...)
	if err != nil {
		return findings, err
	}
	jobs, err := job.Count(q, d.Now())
	if jobs.Dead > 0 {
		findings = append(findings, Database.note(fmt.Sprintf("Jobs that were given up on: %d.", jobs.Dead), "See why at /admin, mend the cause, and retry them."))
	}
	if err != nil {
		return findings, err
	}
	// quick_check would pass indexes that disagree with their tables, which is how a bad replica is damaged.
	verdict, err := db.Value[string](q, `PRAGMA integrity_check(1)`)
	if err == nil && verdict != "ok" {
		err = errors.New("it is damaged")
	}
	return findings, err
}
