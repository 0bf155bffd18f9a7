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
	jobs, err := job.Count(q, d.Now())
	if jobs.Dead > 0 {
		findings = append(findings, Database.note(fmt.Sprintf("Jobs that were given up on: %d.", jobs.Dead), "See why at /admin, mend the cause, and retry them."))
	}
	if err != nil {
		return findings, err
	}
	verdict, err := db.Value[string](q, `PRAGMA quick_check(1)`)
	if err == nil && verdict != "ok" {
		err = errors.New("it is damaged")
	}
	return findings, err
}

// leastFree leaves room for the write-ahead log and for some days of events.
const leastFree = 100e6

func checkDisk(_ context.Context, s setup) []Finding {
	// The server makes the folders that are missing.
	folder := filepath.Dir(s.Config.DB)
	for _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) && folder != filepath.Dir(folder); _, err = os.Stat(folder) {
		folder = filepath.Dir(folder)
	}
	free, err := freeBytes(folder)
	if err == nil {
		err = writable(folder)
	}
	if err != nil {
		return []Finding{Disk.problem("The folder "+folder+" cannot be written: "+sentence(err), "Put PAIDONCE_DB in a folder that belongs to the user who runs paidonce.")}
	}
	var size uint64
	if info, err := os.Stat(s.Config.DB); err == nil {
		size = uint64(info.Size())
	}
	return []Finding{judgeDisk(free, size)}
}

func judgeDisk(free, database uint64) Finding {
	const fix = "Delete old backups, shorten PAIDONCE_KEEP, or enlarge the disk (on Fly.io: fly volumes extend)."
	switch amount := humanize.Bytes(free); {
	case free < leastFree:
		return Disk.problem("Only "+amount+" is free. On a full disk every webhook is refused.", fix)
	case free < database+leastFree:
		return Disk.note(amount+" is free, too little for a backup on the same disk.", fix)
	default:
		return Disk.ok("%s is free.", amount)
	}
}
