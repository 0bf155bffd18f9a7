//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/demo/stripesim"
)

const (
	trickleEvery = 10 * time.Millisecond
	bulkLimit    = time.Hour
)

func (t *trial) timeExport(ctx context.Context) error { return t.timeCommand(ctx, nil, "export") }

func (t *trial) timeBackup(ctx context.Context) error {
	file := filepath.Join(t.dir, "backup.db")
	defer remove(file)
	return t.timeCommand(ctx, nil, "backup", file)
}

// timeErase checks the file afterwards, since an erasure rewrites pages behind SQLite's back.
func (t *trial) timeErase(ctx context.Context) error {
	email, err := sqliteValue[string](t.useSQLite(), samples["email"]+" LIMIT 1")
	if err != nil {
		return err
	}
	if err := t.timeCommand(ctx, nil, "erase", email); err != nil {
		return err
	}
	verdict, err := sqliteValue[string](t.useSQLite(), "PRAGMA integrity_check(1)")
	if err == nil && verdict != "ok" {
		return fmt.Errorf("the database is damaged: %s", verdict)
	}
	t.note("integrity after erase", "%s", verdict)
	return err
}

// timePrune has every payload pruned at once, as the server does when it starts.
func (t *trial) timePrune(ctx context.Context) error {
	if err := clock.Sleep(ctx, time.Second); err != nil {
		return err
	}
	if _, err := t.restart(ctx, "PAIDONCE_KEEP=1s"); err != nil {
		return err
	}
	err := t.timeBeside(ctx, "prune", t.process, func() (bool, error) {
		text, err := os.ReadFile(t.logPath)
		return bytes.Contains(text, []byte("pruned old payloads")), err
	})
	_, restartErr := t.restart(ctx)
	return errors.Join(err, restartErr)
}

// timeImport loads Checkout purchases, some of them refunded, at the rate that a live account may read.
func (t *trial) timeImport(ctx context.Context) error {
	sim, env, err := startStripe(100)
	if err != nil {
		return err
	}
	defer sim.Close()
	sim.SetSilent(true)
	imported := min(t.orders, maxImported)
	for n := range imported {
		mailbox, name := sampleBuyer(n)
		sale := sim.Checkout(stripesim.Checkout{Buyer: stripesim.Buyer{Email: mailbox + "@example.com", Name: name}, OrderID: newReference()})
		if n%50 == 0 {
			sim.Refund(sale.PaymentIntent, 0)
		}
	}
	t.sent += imported
	return t.timeCommand(ctx, env, "import")
}

// timeCommand runs one of paidonce's commands beside the server, with its settings plus env.
func (t *trial) timeCommand(ctx context.Context, env []string, args ...string) error {
	cmd := exec.Command(t.cmd.Path, args...)
	cmd.Dir, cmd.Env = t.cmd.Dir, slices.Concat(t.cmd.Env, env)
	p, err := startProcess(ctx, cmd, filepath.Join(t.dir, "output"), func() error { return nil })
	if err != nil {
		return err
	}
	defer remove(p.logPath)
	defer p.stop()
	return t.timeBeside(ctx, args[0], p, func() (bool, error) {
		select {
		case <-p.exited:
			if !cmd.ProcessState.Success() {
				return true, p.explain(errors.New(cmd.ProcessState.String()))
			}
			return true, nil
		default:
			return false, nil
		}
	})
}

// timeBeside trickles webhooks in until p's work is done, and checks that each became an order.
func (t *trial) timeBeside(ctx context.Context, title string, p *process, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, bulkLimit)
	defer cancel()
	stripe, err := dial(ctx, t.addr)
	if err != nil {
		return err
	}
	var peakMB float64
	var slowest time.Duration
	began := time.Now()
	for over := false; !over; t.sent++ {
		if m, err := p.memory(); err == nil { // A command may just have exited.
			peakMB = max(peakMB, m.peakMB)
		}
		webhook, sent := newRequest(newEvent(newReference())), time.Now()
		if err := stripe.send(webhook); err != nil {
			return fmt.Errorf("a webhook beside it: %w", err)
		}
		slowest = max(slowest, time.Since(sent))
		if err := clock.Sleep(ctx, trickleEvery); err != nil {
			return err
		}
		if over, err = done(); err != nil {
			return err
		}
	}
	t.note(title, "%.1f s, %.0f MB, %.0f ms", time.Since(began).Seconds(), peakMB, ms(slowest))
	return t.await(ctx, finishLimit, t.finished)
}
