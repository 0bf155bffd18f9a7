//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	minOrders, maxOrders = 1000, 10_000_000
	maxImported          = 100_000 // the simulated Stripe holds them all in memory
	intakeEvents         = 20_000
	starts               = 5
)

// A trial is a server with a database of one size, and the figures taken from it.
type trial struct {
	*server
	workspace      *workspace
	orders         int
	titles, values []string
}

// A step takes some of a trial's figures.
type step struct {
	name string
	run  func(*trial, context.Context) error
}

// Steps that add orders or remove payloads come after those that they would distort.
var steps = []step{
	{"pages", (*trial).timePages}, {"start", (*trial).timeStart}, {"export", (*trial).timeExport}, {"backup", (*trial).timeBackup},
	{"erase", (*trial).timeErase}, {"prune", (*trial).timePrune}, {"intake", (*trial).timeIntake}, {"import", (*trial).timeImport},
}

const scaleFootnote = `
A route is visited with (n) filters, matching and not. Each counts with the median of 5 visits.
Bulk work shows its time, its peak RSS, and the slowest answer to a webhook every 10 ms beside it.
An import is of as many sales as there are orders, but at most 100,000.
`

// scaleScenario takes the same figures from databases of different sizes.
func scaleScenario(flags *flag.FlagSet) func(context.Context, *workspace) error {
	sizes := []int{minOrders, 1_000_000}
	flags.Func("orders", "comma-separated `sizes` of the database (default 1000,1000000)", func(s string) error {
		sizes = nil
		for field := range strings.SplitSeq(s, ",") {
			n, err := strconv.Atoi(strings.TrimSpace(field))
			if err != nil || n < minOrders || n > maxOrders {
				return fmt.Errorf("want numbers from %d to %d", minOrders, maxOrders)
			}
			sizes = append(sizes, n)
		}
		return nil
	})
	keep := flags.String("keep", "", "keep each filled database in this `directory`, and begin with a copy of one that is there")
	var names []string
	for _, s := range steps {
		names = append(names, s.name)
	}
	chosen := onlyFlag(flags, names)

	return func(ctx context.Context, w *workspace) error {
		var rows []string
		for _, orders := range sizes {
			t := &trial{workspace: w, orders: orders}
			if err := t.run(ctx, *keep, chosen); err != nil {
				return fmt.Errorf("%d orders: %w", orders, err)
			}
			if rows == nil {
				rows = t.titles
			}
			for i, value := range t.values {
				rows[i] += "\t" + value
			}
		}
		return printTable(os.Stdout, rows, scaleFootnote)
	}
}

func (t *trial) run(ctx context.Context, keep string, chosen func(string) bool) (err error) {
	if t.server, err = startPaidonce(ctx, t.workspace); err != nil {
		return err
	}
	defer t.close()
	if err := t.prepare(ctx, keep); err != nil {
		return t.explain(err)
	}
	bytes, err := t.diskBytes()
	if err != nil {
		return err
	}
	t.note("orders", "%d", t.orders)
	t.note("disk", "%d bytes an order", bytes/t.orders)
	for _, s := range steps {
		if !chosen(s.name) {
			continue
		}
		syscall.Sync() // The last step's writes must not slow this one's.
		if err := s.run(t, ctx); err != nil {
			return t.explain(fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return nil
}

// prepare gives the server its orders, from the directory keep if they are there.
func (t *trial) prepare(ctx context.Context, keep string) error {
	if keep == "" {
		return fill(ctx, t.server, t.orders)
	}
	from, to := filepath.Join(keep, fmt.Sprintf("orders-%d.db", t.orders)), t.useSQLite()
	if _, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(os.MkdirAll(keep, 0o700), fill(ctx, t.server, t.orders)); err != nil {
			return err
		}
		from, to = to, from
	}
	t.stop() // which leaves the database as one file
	if _, err := output(exec.CommandContext(ctx, "cp", "--", from, to)); err != nil {
		return err
	}
	t.sent = t.orders
	return t.runPaidonce(ctx, t.workspace)
}

// note records a figure, and logs it since a large trial is long.
func (t *trial) note(title, format string, args ...any) {
	value := fmt.Sprintf(format, args...)
	log.Printf("%-30s %s", title, value)
	t.titles, t.values = append(t.titles, title), append(t.values, value)
}

func (t *trial) restart(ctx context.Context, env ...string) (time.Duration, error) {
	t.stop()
	began := time.Now()
	err := t.runPaidonce(ctx, t.workspace, env...)
	return time.Since(began), err
}

func (t *trial) timeStart(ctx context.Context) (err error) {
	times := make([]time.Duration, starts)
	for i := range times {
		if times[i], err = t.restart(ctx); err != nil {
			return err
		}
	}
	slices.Sort(times)
	t.note("start-up", "%.0f ms, worst %.0f", percentileMS(times, 50), percentileMS(times, 100))
	return nil
}

func (t *trial) timeIntake(ctx context.Context) error {
	sales = max(sales, t.orders) // New IDs must sort after those of a kept database.
	l, took, err := t.deliver(ctx, newRequests(intakeEvents), connections)
	if err != nil {
		return err
	}
	t.note(acknowledged.title, "%.0f", intakeEvents/l.took.Seconds())
	t.note(finished.title, "%.0f", intakeEvents/took.Seconds())
	return nil
}
