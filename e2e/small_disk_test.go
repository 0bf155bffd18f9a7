//go:build linux

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"paidonce/e2e/shoptest"
	"paidonce/internal/db"
	"paidonce/internal/demo/stripesim"
)

// smallDisk is a real file system that a test can fill.
type smallDisk struct {
	t      *testing.T
	folder string
}

func mountSmallDisk(t *testing.T, megabytes int) smallDisk {
	d := smallDisk{t, must(os.MkdirTemp("", "paidonce-disk-"))}
	t.Cleanup(func() { os.Remove(d.folder) })
	err := unix.Mount("tmpfs", d.folder, "tmpfs", 0, fmt.Sprintf("size=%dm", megabytes))
	need(t, err == nil, "the right to mount a tmpfs")
	t.Cleanup(func() { _ = unix.Unmount(d.folder, unix.MNT_DETACH) })
	return d
}

func (d smallDisk) database() string { return filepath.Join(d.folder, "shop.db") }

func (d smallDisk) resize(megabytes int) {
	if err := unix.Mount("", d.folder, "", unix.MS_REMOUNT, fmt.Sprintf("size=%dm", megabytes)); err != nil {
		d.t.Fatal(err)
	}
}

// fill takes all of the free room but so many bytes, as another program might.
func (d smallDisk) fill(but int64) {
	file := must(os.CreateTemp(d.folder, "filler"))
	defer file.Close()
	written, err := io.Copy(file, rand.Reader)
	if !errors.Is(err, unix.ENOSPC) {
		d.t.Fatal(err)
	}
	if err := file.Truncate(max(written-but, 0)); err != nil {
		d.t.Fatal(err)
	}
}

// bulkyEvent returns an event of about 40 kB that does not compress.
func (s *testShop) bulkyEvent() stripesim.Event {
	padding := make([]byte, 20_000)
	_, _ = rand.Read(padding) // it never fails
	return shoptest.Edited(s.T, s.Payment(rand.Text()), "{", fmt.Sprintf(`{"padding":"%x",`, padding))
}

// sendUntilRefused returns the first event that gets a 503. The write-ahead log may have room when the disk has none.
func (m machine) sendUntilRefused(acked *ackedEvents) (e stripesim.Event) {
	m.until("an event to be refused", func() bool {
		e = m.bulkyEvent()
		return errors.Is(acked.deliver(m.Sim, m.address, e), errNotAcked)
	})
	return e
}

func TestTheOwnerHearsOfAFillingDiskAndOfAFullOne(t *testing.T) {
	t.Parallel()
	disk := mountSmallDisk(t, 1000)
	s := stoppedShop(t, setup{Mail: true, Vars: map[string]string{"PAIDONCE_DB": disk.database()}})
	m := s.serveWatched(s.Command("serve"))
	m.sell(neighbourBuyer)
	m.awaitCalm()

	disk.resize(30)
	m.awaitTrouble("disk_low", "The disk is filling up")
	wantText(t, s.Run("doctor").Stdout, "problem  disk")
	if free, needed := m.metric("paidonce_disk_free_bytes"), m.metric("paidonce_disk_needed_bytes"); free >= needed {
		t.Errorf("the metrics have %v free of %v needed", free, needed)
	}

	disk.fill(0)
	var acked ackedEvents
	refused := m.sendUntilRefused(&acked)
	m.awaitTrouble("disk_full", "The disk is full")

	disk.resize(1000)
	if err := acked.deliver(s.Sim, m.address, refused); err != nil {
		t.Error(err)
	}
	m.awaitCalm()

	// A stopped server has removed the files that a reader needs, and there is no room to make them again.
	m.halt()
	disk.resize(30)
	disk.fill(0)
	wantText(t, s.Run("status").Stdout, "The disk is full")
}

// The disk is full and the log holds pages that the database has no room for, so nothing at all can be written.
func TestPruningMakesRoomOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := mountSmallDisk(t, 120)
	s := stoppedShop(t, setup{Vars: map[string]string{"PAIDONCE_DB": disk.database()}})
	m := s.serveAlone()
	var acked ackedEvents
	const events = 120
	for range events {
		if err := acked.deliver(s.Sim, m.address, s.bulkyEvent()); err != nil {
			t.Fatal(err)
		}
	}
	m.settleAt(events)
	m.until("the reserve to follow the database", func() bool {
		return must(db.Measure(disk.database())).Reserve > events*60_000
	})
	if err := m.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = m.cmd.Wait() // it reports the kill
	disk.fill(0)

	s.Vars["PAIDONCE_KEEP"] = "1s"
	m = s.serveAlone()
	conns := s.openFile(disk.database())
	m.until("every payload to be pruned", func() bool {
		var left int
		return conns.QueryRow(`SELECT count(*) FROM payloads`).Scan(&left) == nil && left == 0
	})
	conns.Close()
	// As Stripe does, the test sends again what was refused.
	for range events {
		e := s.bulkyEvent()
		m.until("room for an event", func() bool { return acked.deliver(s.Sim, m.address, e) == nil })
	}
	m.halt()

	disk.resize(1000)
	s.Start()
	if err := acked.allStored(s); err != nil {
		t.Error(err)
	}
	s.wantIntactFile()
}

func TestTheOwnerHearsThatLitestreamHasNoRoomForItsSnapshot(t *testing.T) {
	t.Parallel()
	needLitestream(t)
	disk := mountSmallDisk(t, 40)
	s := newTestShop(t, setup{Mail: true, Vars: map[string]string{
		"PAIDONCE_DB": disk.database(),
		"REPLICA_URL": "file://" + t.TempDir(),
	}})
	conns := s.openFile(disk.database())
	must(conns.Exec(`CREATE TABLE bulk AS SELECT randomblob(8e6)`))
	conns.Close()
	s.Stop()
	disk.fill(3e6)

	m := s.serveWatched(s.entrypoint())
	m.awaitTrouble("replica_behind", "The replica is behind")
	wantText(t, s.Run("status").Stdout, "Litestream says")
	if status, _ := m.get("/api/orders"); status != http.StatusOK {
		t.Errorf("the API answers %d", status)
	}
	disk.resize(1000)
	m.awaitCalm()
}
