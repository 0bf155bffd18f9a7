package doctor

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"paidonce/internal/db"
	"paidonce/internal/ops/health"
)

func checkDisk(_ context.Context, s setup) []Finding {
	// The server makes the folders that are missing.
	folder := db.NearestFolder(s.Config.DB)
	disk, err := health.ReadDisk(s.Config.DB)
	if err == nil {
		err = writable(folder)
	}
	if err != nil {
		return []Finding{Disk.problem(
			"The folder "+folder+" cannot be written: "+sentence(err),
			"Put PAIDONCE_DB in a folder that belongs to the user who runs paidonce.",
		)}
	}
	return []Finding{judgeDisk(disk)}
}

func judgeDisk(disk health.Disk) Finding {
	free := humanize.Bytes(uint64(disk.Free))
	switch {
	case disk.Low():
		return Disk.problem(disk.Shortage(), health.DiskFix)
	case disk.Free < disk.Database+disk.Needed():
		return Disk.note(free+" is free, too little for a backup on the same disk.", health.DiskFix)
	default:
		return Disk.ok("%s is free.", free)
	}
}

// checkReplica finds nothing if the server last ran without Litestream.
func checkReplica(ctx context.Context, s setup) []Finding {
	replica, err := health.FindReplica(s.Config.DB)
	if err != nil {
		return []Finding{Replica.problem(sentence(err), "Run this as the user who runs paidonce.")}
	}
	if replica == nil {
		return nil
	}
	began := time.Now()
	if err := replica.Sync(ctx); err != nil {
		return []Finding{Replica.problem(replica.Lag(err), health.ReplicaFix)}
	}
	return []Finding{Replica.ok("It holds every change (confirmed in %s).", time.Since(began).Round(time.Millisecond))}
}
