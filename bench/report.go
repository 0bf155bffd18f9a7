//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// A metric is one row of the report.
type metric struct {
	title          string
	decimals       int
	higherIsBetter bool
}

var (
	acknowledged = metric{"acknowledged a second", 0, true}
	finished     = metric{"finished orders a second", 0, true}
	p50          = metric{"p50, ms", 1, false}
	p99          = metric{"p99, ms", 1, false}
	alone        = metric{"one sender alone, ms an event", 3, false}
	idleMemory   = metric{"idle RSS, MB", 0, false}
	peakMemory   = metric{"peak RSS, MB", 0, false}
	disk         = metric{"disk, bytes an order", 0, false}

	metrics = []metric{acknowledged, finished, p50, p99, alone, idleMemory, peakMemory, disk}
)

// figures are what one turn measured.
type figures map[metric]float64

// A result is all of one contender's turns.
type result struct {
	contender
	turns []figures
}

func (r result) median(m metric) (median float64, measured bool) {
	var values []float64
	for _, f := range r.turns {
		if value, ok := f[m]; ok {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return 0, false
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2, true
}

const footnote = `
A ratio is against the best peer in its row; above 1x, paidonce is ahead.
Each event became exactly one order, except at the ceiling, which stores nothing.
RSS leaves out PostgreSQL's own processes, and disk leaves out write-ahead logs.
`

func report(out io.Writer, results []result) error {
	return printTable(out, rowsOf(results, metrics), footnote)
}

// rowsOf returns a row of tab-separated cells for each metric, below a header.
func rowsOf(results []result, metrics []metric) []string {
	header := []string{""}
	for _, r := range results {
		header = append(header, r.name)
	}
	rows := []string{strings.Join(append(header, "ratio"), "\t")}
	for _, m := range metrics {
		row := []string{m.title}
		for _, r := range results {
			cell := "-"
			if value, ok := r.median(m); ok {
				cell = fmt.Sprintf("%.*f", m.decimals, value)
			}
			row = append(row, cell)
		}
		rows = append(rows, strings.Join(append(row, ratio(m, results)), "\t"))
	}
	return rows
}

// printTable aligns rows of tab-separated cells.
func printTable(out io.Writer, rows []string, footnote string) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if _, err := io.WriteString(table, strings.Join(rows, "\n")+"\n"+footnote); err != nil {
		return err
	}
	return table.Flush()
}

// ratio says how many times better paidonce is than the peer that does best on m.
func ratio(m metric, results []result) string {
	i := slices.IndexFunc(results, func(r result) bool { return r.role == subject })
	if i < 0 {
		return "-"
	}
	ours, _ := results[i].median(m)
	var least float64
	var best string
	for _, r := range results {
		theirs, ok := r.median(m)
		if !ok || r.role != peer {
			continue
		}
		lead := theirs / ours
		if m.higherIsBetter {
			lead = ours / theirs
		}
		if best == "" || lead < least {
			least, best = lead, r.name
		}
	}
	if best == "" {
		return "-"
	}
	return fmt.Sprintf("%.2fx %s", least, best)
}
