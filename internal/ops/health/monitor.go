package health

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/outbox/alert"
)

// These are counted in looks, which are ten seconds apart by default.
const (
	replicaPatience = 12 // without a confirmation, before the owner is told
	maxSyncPause    = 6  // between two requests to a Litestream that is failing
	refusalMemory   = 3  // for which a refused write counts as a full disk
	mailRetry       = 6  // after a mail that failed
)

// fullMailGap is the least time between two mails about a full disk.
const fullMailGap = 6 * time.Hour

// Monitor watches a server's disk and replica. In a command it is not run, and only reads the disk.
type Monitor struct {
	DB     *db.DB
	Alerts alert.Board
	Log    *slog.Logger
	Socket string        // Litestream's; empty without a replica
	Every  time.Duration // between two looks
	// MailNow mails the owner without writing to the database.
	MailNow func(context.Context, alert.Alert) error
	// RefusedAt returns when the disk last refused a write. It is nil in a command.
	RefusedAt func() time.Time

	diskLow, replicaBehind condition
}

// Pace returns the time between two looks, which follows the pace of retries.
func Pace(retryBase time.Duration) time.Duration {
	return min(max(5*retryBase, 250*time.Millisecond), 10*time.Second)
}

// Run watches until ctx ends. Each watch has a goroutine, so that a Litestream
// or a mail server that hangs holds up no other.
func (m *Monitor) Run(ctx context.Context) {
	var watches sync.WaitGroup
	watches.Go(func() { m.watchDisk(ctx) })
	watches.Go(func() { m.mailWhenFull(ctx) })
	watches.Go(func() { m.watchReplica(ctx) })
	watches.Wait()
}

func (m *Monitor) watchDisk(ctx context.Context) {
	for {
		// On a full disk this is bound to fail, and the owner is being told of that.
		if err := db.KeepRoom(ctx, m.DB); err != nil && ctx.Err() == nil && !m.full() {
			m.Log.Error("cannot keep room in reserve", "error", err)
		}
		if err := m.judgeDisk(ctx); err != nil {
			m.Log.Error("cannot look at the disk", "error", err)
		}
		if clock.Sleep(ctx, m.Every) != nil {
			return
		}
	}
}

func (m *Monitor) judgeDisk(ctx context.Context) error {
	disk, err := ReadDisk(m.DB.Path)
	if err != nil {
		return err
	}
	low := disk.Low()
	if m.diskLow.holds.Load() {
		// The log comes and goes, and without this margin each time would be another mail.
		low = disk.Free < disk.Needed()+db.MaxLog
	}
	m.report(ctx, &m.diskLow, low, alert.Alert{Kind: alert.DiskLow, Text: disk.Shortage() + " " + DiskFix})
	return nil
}

// full reports whether the disk has no room, or has just refused a write.
func (m *Monitor) full() bool {
	if m.RefusedAt != nil && time.Since(m.RefusedAt()) < refusalMemory*m.Every {
		return true
	}
	space, err := db.Measure(m.DB.Path)
	return err == nil && space.Full()
}

// Unsaved returns the alert of a full disk while there is one. It cannot be stored like the others.
func (m *Monitor) Unsaved() []alert.Alert {
	if !m.full() {
		return nil
	}
	return []alert.Alert{{
		Kind:   alert.DiskFull,
		ShowAt: m.DB.Now(),
		Text: "The disk is full or refuses writes. Webhooks that cannot be stored are refused, " +
			"and Stripe retries them for up to three days. " + DiskFix,
	}}
}

func (m *Monitor) mailWhenFull(ctx context.Context) {
	for {
		wait := m.Every
		for _, a := range m.Unsaved() {
			wait = m.announce(ctx, a)
		}
		if clock.Sleep(ctx, wait) != nil {
			return
		}
	}
}

// announce logs and mails an alert that cannot be stored, and returns how long to wait before doing so again.
func (m *Monitor) announce(ctx context.Context, a alert.Alert) time.Duration {
	m.Log.Error(a.Kind.Title(), "advice", a.Text)
	if !m.Alerts.Mail {
		return fullMailGap
	}
	if err := m.MailNow(ctx, a); err != nil {
		m.Log.Error("cannot mail the owner", "alert", a.Kind, "error", err)
		return mailRetry * m.Every
	}
	return fullMailGap
}

func (m *Monitor) watchReplica(ctx context.Context) {
	if m.Socket == "" {
		if err := forgetReplica(m.DB.Path); err != nil {
			m.Log.Error("cannot forget the replica", "error", err)
		}
		m.report(ctx, &m.replicaBehind, false, alert.Alert{Kind: alert.ReplicaBehind})
		return
	}
	// The last confirmation outlives a restart, so that a server which keeps restarting still tells.
	replica := Replica{Database: m.DB.Path, Socket: m.Socket, Confirmed: time.Now()}
	if known, err := FindReplica(m.DB.Path); err == nil && known != nil {
		replica.Confirmed = known.Confirmed
	}
	m.note(replica)

	for pause := m.Every; ; {
		if m.confirm(ctx, &replica) {
			pause = m.Every
		} else {
			// An attempt can fill the disk with a snapshot that does not fit, so they become rarer.
			pause = min(2*pause, maxSyncPause*m.Every)
		}
		if clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// confirm asks Litestream once, and reports whether the replica is up to date.
func (m *Monitor) confirm(ctx context.Context, replica *Replica) bool {
	patience := replicaPatience * m.Every
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	asked := time.Now()
	err := replica.Sync(asking)
	switch {
	case err == nil:
		replica.Confirmed = asked
		m.note(*replica)
		m.report(ctx, &m.replicaBehind, false, alert.Alert{Kind: alert.ReplicaBehind})
	case ctx.Err() == nil && time.Since(replica.Confirmed) >= patience:
		text := replica.Lag(err) + " " + ReplicaFix
		m.report(ctx, &m.replicaBehind, true, alert.Alert{Kind: alert.ReplicaBehind, Text: text})
	}
	return err == nil
}

// flushTime is how long a server that has lost its files waits for Litestream.
const flushTime = 5 * time.Second

// Flush gets the last changes into the replica, if there is one, while Litestream can still read them.
func (m *Monitor) Flush(ctx context.Context) {
	if m.Socket == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, flushTime)
	defer cancel()
	replica := Replica{Database: m.DB.Path, Socket: m.Socket}
	if err := replica.Sync(ctx); err != nil {
		m.Log.Warn("the last changes may not have reached the replica", "error", err)
	}
}

func (m *Monitor) note(replica Replica) {
	if err := replica.save(); err != nil {
		m.Log.Error("cannot note the state of the replica", "error", err)
	}
}

// A condition is a trouble that has an alert for as long as it lasts.
type condition struct {
	holds  atomic.Bool
	stored bool // the database agrees with holds
}

// report raises or ends a condition's alert. It writes only when the condition
// changes, and if that write fails the next report tries again.
func (m *Monitor) report(ctx context.Context, c *condition, holds bool, a alert.Alert) {
	if c.holds.Swap(holds) != holds {
		c.stored = false
		if holds {
			m.Log.Error(a.Kind.Title(), "advice", a.Text)
		} else {
			m.Log.Info("the trouble is over", "alert", a.Kind)
		}
	}
	if c.stored {
		return
	}
	err := m.store(ctx, holds, a)
	c.stored = err == nil
	if err != nil && ctx.Err() == nil && !db.Unwritable(err) {
		m.Log.Error("cannot record an alert", "alert", a.Kind, "error", err)
	}
}

func (m *Monitor) store(ctx context.Context, holds bool, a alert.Alert) error {
	if holds {
		return m.DB.Write(ctx, func(tx *db.Tx) error {
			a.ShowAt, a.MailAt = tx.Now, tx.Now
			return m.Alerts.Raise(tx, a)
		})
	}
	raised, err := db.Maybe(alert.Get(m.DB.Read(ctx), a.ID()))
	if raised == nil {
		return err
	}
	return m.DB.Write(ctx, func(tx *db.Tx) error { return alert.End(tx, a.ID()) })
}
