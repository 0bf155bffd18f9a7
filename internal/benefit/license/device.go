package license

import (
	"crypto/sha256"
	"strconv"
	"time"

	"golang.org/x/text/unicode/norm"

	"paidonce/internal/db"
	"paidonce/internal/job/history"
	"paidonce/internal/ledger"
	"paidonce/internal/text"
)

// MaxDeviceName is the most characters in a device's name.
const MaxDeviceName = 200

// Device takes one of a licence's seats.
type Device struct {
	Seq         int64
	Name        string // empty if its buyer was erased
	ActivatedAt time.Time
}

// Digest is what a device is recognised by, in any letter case and spacing.
type Digest [sha256.Size]byte

// digestOf differs from one licence to the next, so an erased name cannot be found under another.
func digestOf(license, device string) Digest {
	return sha256.Sum256([]byte(license + " " + norm.NFC.String(ledger.Fold(text.Line(device)))))
}

// SeatsTaken returns how many devices a licence has.
func SeatsTaken(q db.Querier, license string) (int64, error) {
	taken, err := db.Value[int64](q, `SELECT count(*) FROM devices WHERE license = ?`, license)
	return taken, db.Wrap(err, "count the devices of licence %s", license)
}

// placeOf returns a device's place among a licence's devices, from 1 for the earliest, or 0 if it is not one of them.
func placeOf(q db.Querier, license string, device Digest) (int64, error) {
	place, err := db.Value[int64](q, `SELECT count(*) FROM devices
		WHERE license = ?1 AND seq <= (SELECT seq FROM devices WHERE license = ?1 AND digest = ?2)`,
		license, device[:])
	return place, db.Wrap(err, "look for a device of licence %s", license)
}

func addDevice(tx *db.Tx, license, device string) error {
	digest := digestOf(license, device)
	err := tx.Exec(`INSERT INTO devices (license, digest, name, activated_ms)
		SELECT id, ?, iif(erased, NULL, ?), ? FROM licenses WHERE id = ?`,
		digest[:], text.Line(device), tx.Now.UnixMilli(), license)
	return db.Wrap(err, "add a device to licence %s", license)
}

func removeDevice(tx *db.Tx, license string, device Digest) error {
	err := tx.Exec(`DELETE FROM devices WHERE license = ? AND digest = ?`, license, device[:])
	return db.Wrap(err, "remove a device from licence %s", license)
}

// Devices returns a page of a licence's devices, newest first. page.After is a device's Seq.
func Devices(q db.Querier, license string, page db.Page) (db.List[Device], error) {
	var where db.Where
	where.Add("license = ?", license)
	if page.After != "" {
		last, err := strconv.ParseInt(page.After, 10, 64)
		if err != nil {
			return db.List[Device]{}, db.ErrNotFound
		}
		where.Add("seq < ?", last)
	}
	fields := func(d *Device) []any { return []any{&d.Seq, db.Text(&d.Name), db.Time(&d.ActivatedAt)} }
	devices, err := db.Paged(q, fields, `SELECT seq, name, activated_ms FROM devices`, where, "seq DESC", page)
	return devices, db.Wrap(err, "list the devices of licence %s", license)
}

// FreeSeat removes a device at the owner's wish, and reports whether it was still there.
func FreeSeat(tx *db.Tx, l License, device int64) (bool, error) {
	freed, err := tx.Change(`DELETE FROM devices WHERE license = ? AND seq = ?`, l.ID, device)
	if freed == 0 || err != nil {
		return false, db.Wrap(err, "free a seat of licence %s", l.ID)
	}
	return true, history.Add(tx, history.Sale, l.Sale, history.Action, "The owner freed a seat of a licence.")
}

// Erase removes the names of a sale's devices, and keeps later ones from being stored. The devices go on working.
func Erase(tx *db.Tx, sale int64) error {
	if err := tx.Exec(`UPDATE licenses SET erased = 1 WHERE sale = ?`, sale); err != nil {
		return db.Wrap(err, "mark the licences of sale %d as erased", sale)
	}
	err := tx.Exec(`UPDATE devices SET name = NULL
		WHERE name IS NOT NULL AND license IN (SELECT id FROM licenses WHERE sale = ?)`, sale)
	return db.Wrap(err, "erase the devices of sale %d", sale)
}

// EraseName removes the name of one device.
func EraseName(tx *db.Tx, device int64) error {
	return db.Wrap(tx.Exec(`UPDATE devices SET name = NULL WHERE seq = ?`, device), "erase device %d", device)
}
